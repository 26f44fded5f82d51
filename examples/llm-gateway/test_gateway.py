"""Runs the gateway in uvicorn, on a server from the package's own pytest fixture."""

import asyncio
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest
import uvicorn
from redis import Redis

import model
from expset import Expset
from gateway import Plan, create_app

TOKENS, RUNNING = "llm:{acme}:tokens", "llm:{acme}:running"
ALICE, BOB = "llm:{acme}:requests:alice", "llm:{acme}:requests:bob"
PATIENT = Plan(timeout=timedelta(seconds=30))


@pytest.fixture
def client(expset_url, monkeypatch):
    monkeypatch.setenv("REDIS_URL", expset_url)
    with Redis.from_url(expset_url) as client:
        yield client


@pytest.fixture
def sets(client):
    return Expset(client)


@contextmanager
def serve(complete=model.complete, **changes):
    app = create_app(replace(PATIENT, **changes), complete)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=url, timeout=30, trust_env=False) as http:
                yield http
        finally:
            server.should_exit = True
            thread.join()


def ask(send, user="alice", max_tokens=100):
    return send(
        "POST",
        "/v1/completions",
        json={"prompt": "one two three", "max_tokens": max_tokens},
        headers={"Authorization": f"Bearer {user}-key"},
    )


def await_state(sets, tokens, running=0):
    deadline = time.monotonic() + 30
    while (state := (sets.sum(TOKENS), sets.card(RUNNING))) != (tokens, running):
        assert time.monotonic() < deadline, state
        time.sleep(0.01)


async def stalling(prompt, max_tokens):
    yield "first"
    await asyncio.Event().wait()


def test_the_most_is_reserved_and_what_was_used_is_settled(sets):
    with serve() as http:
        reply = ask(http.request)
        await_state(sets, tokens=6)
    assert reply.text == "three\ntwo\none\n"
    assert reply.headers["RateLimit"] == '"requests";r=19;t=60, "user";r=497;t=60, "org";r=897;t=60'


def test_a_client_that_hangs_up_settles_every_budget_and_frees_its_slot(sets):
    with serve(stalling) as http:
        with ask(http.stream) as reply:
            lines = reply.iter_lines()
            assert next(lines) == "first"
            await_state(sets, tokens=103, running=1)
        await_state(sets, tokens=4)
    assert (sets.sum(f"{TOKENS}:alice"), sets.sum(ALICE)) == (4, 1)


def test_a_user_over_the_limit_gets_429_and_costs_the_organisation_nothing(sets):
    with serve(requests_per_user=1) as http:
        replies = [ask(http.request, user) for user in ("alice", "alice", "bob")]
        await_state(sets, tokens=12)
    assert [reply.status_code for reply in replies] == [200, 429, 200]
    assert 0 < int(replies[1].headers["Retry-After"]) <= 60


def test_what_can_never_pass_is_not_told_to_retry(sets):
    with serve() as http:
        assert ask(http.request, max_tokens=1000).status_code == 400
        assert ask(http.request, max_tokens=-1).status_code == 422
        assert ask(http.request, "nobody").status_code == 401
    assert sets.sum(ALICE) == 0


def test_a_call_beyond_the_cap_gets_429_and_a_refund(sets):
    brief = timedelta(milliseconds=50)
    with serve(stalling, calls_at_once=1, wait_for_slot=brief) as http, ask(http.stream):
        second = ask(http.request, "bob")
        await_state(sets, tokens=103, running=1)
    assert (second.status_code, second.headers["Retry-After"], sets.sum(BOB)) == (429, "1", 0)


def test_a_model_that_fails_is_charged_what_it_used(sets):
    async def broken(prompt, max_tokens):
        yield "first"
        raise OSError

    with serve(broken) as http:
        with pytest.raises(httpx.RemoteProtocolError):
            ask(http.request)
        await_state(sets, tokens=4)


@pytest.mark.parametrize(("when_down", "status"), [("refuse", 503), ("allow", 200)])
def test_the_plan_chooses_what_happens_when_the_server_is_down(client, sets, when_down, status):
    with serve(when_down=when_down, timeout=timedelta(seconds=0.3)) as http:
        client.client_pause(60_000, all=False)
        try:
            replies = [ask(http.request) for _ in range(2)]
        finally:
            client.client_unpause()
        assert [reply.status_code for reply in replies] == [status, status]
        assert "RateLimit" not in replies[0].headers
        await_state(sets, tokens=0)
