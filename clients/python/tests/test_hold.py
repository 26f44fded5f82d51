import signal
from datetime import timedelta

import pytest
from servers import until

from expset import HoldLostError, HoldRefusedError

TTL, HOUR = timedelta(seconds=3), timedelta(hours=1)


def test_a_hold_outlives_its_ttl_and_is_released(sets, key):
    with sets.hold(key, "a", TTL, value="busy") as hold:
        first = sets.pexpiretime(key, "a")
        until(lambda: sets.pexpiretime(key, "a") > first + TTL)
        assert (sets.holders(key, "a"), sets.get(key, "a")) == ([hold.holder], "busy")
    assert not hold.lost.is_set() and sets.card(key) == 0


def test_holds_share_a_member_unless_it_is_a_lease(every_client, key):
    sets = every_client()
    with sets.hold(key, "a", HOUR, nx=True, holder="first"):
        with sets.hold(key, "a", HOUR):
            assert len(sets.holders(key, "a")) == 2
        with pytest.raises(HoldRefusedError), sets.hold(key, "a", HOUR, nx=True):
            pass
        with pytest.raises(HoldRefusedError), sets.hold(key, "b", HOUR, maxcard=1):
            pass
        assert (sets.members(key), sets.holders(key, "a")) == (["a"], ["first"])


def test_a_block_that_fails_still_releases(sets, key):
    with pytest.raises(KeyError), sets.hold(key, "a", HOUR):
        raise KeyError
    assert sets.card(key) == 0


def test_a_lease_that_another_took_is_lost_and_left_alone(sets, key):
    with pytest.raises(HoldLostError), sets.hold(key, "job", TTL, nx=True) as lease:
        sets.rem(key, "job")
        sets.add(key, "job", HOUR, nx=True, holder="other")
        until(lease.lost.is_set)
    assert sets.holders(key, "job") == ["other"]


def test_a_loss_since_the_last_renewal_is_reported(sets, key):
    with pytest.raises(HoldLostError), sets.hold(key, "a", HOUR):
        sets.rem(key, "a")


def test_a_hold_is_lost_while_its_renewal_hangs(connect, mode, start, key):
    server = start()
    sets = connect(mode, server, socket_timeout=None)
    with pytest.raises(HoldLostError), sets.hold(key, "a", timedelta(seconds=0.3)) as hold:
        server.process.send_signal(signal.SIGSTOP)
        try:
            until(hold.lost.is_set)
        finally:
            server.process.send_signal(signal.SIGCONT)
