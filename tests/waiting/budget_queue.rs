//! The queue for budgets, on one key and over several.

use harness::Server;

use crate::waiting::waiter::{Waiter, await_waiters, frozen, is_grant};

/// Each key has a limit of 10 in 60 seconds.
fn request(keys: &str, weight: u32, options: &str) -> String {
    let count = keys.split(' ').count();
    format!(
        "EXPSET.MALLOW {count} {keys} {options} {}",
        format!("WEIGHT {weight} 10 60 ").repeat(count)
    )
}

fn wait(server: &Server, keys: &str, weight: u32) -> Waiter {
    Waiter::start(server, &request(keys, weight, "WAIT inf"))
}

#[track_caller]
fn spend(server: &Server, key: &str, weight: u32, id: &str) {
    assert!(is_grant(&server.ok(&request(key, weight, &format!("ID {id}")))), "{key} {id}");
}

/// The `retry_ms` of a small call, which has to be refused.
#[track_caller]
fn retry_ms(server: &Server, key: &str) -> i64 {
    let reply = server.ok(&request(key, 1, ""));
    assert!(!is_grant(&reply), "{reply}");
    reply.items()[1].int()
}

#[test]
fn a_waiter_passes_when_the_window_has_moved_on_and_is_recorded_then() {
    let server = frozen().timer_off().start();
    server.ok("EXPSET.MALLOW 1 k COST 2 2 1 3 60");
    let waiters =
        [(); 2].map(|()| Waiter::start(&server, "EXPSET.MALLOW 1 k WAIT inf COST 1 2 1 3 60"));
    server.set_clock(999);
    server.await_heartbeats();
    waiters[0].assert_waiting(&server);
    server.set_clock(1000);
    assert_eq!(waiters[0].granted().to_string(), "[1 0 [[1 0 1000 1000] [3 0 59000 60000]]]");
    server.set_clock(60_000);
    assert_eq!(waiters[1].granted().to_string(), "[1 0 [[1 0 1000 1000] [2 0 1000 60000]]]");
}

#[test]
fn small_calls_do_not_starve_a_large_one() {
    let server = frozen().start();
    spend(&server, "k", 3, "early");
    server.set_clock(10_000);
    spend(&server, "k", 3, "late");
    let (large, small) = (wait(&server, "k", 9), wait(&server, "k", 1));
    assert!(retry_ms(&server, "k") >= 60_000);
    for call in ["EXPSET.ALLOW k 10 60 WEIGHT 1", "EXPSET.ALLOW k 99 60 WEIGHT 1 PEEK"] {
        let reply = server.ok(call).items();
        assert!(reply[0].int() == 0 && reply[2].int() >= 60_000, "{call}: {reply:?}");
    }
    assert!(!is_grant(&server.ok(&request("k", 1, "PEEK"))));
    server.set_clock(60_000);
    assert!(retry_ms(&server, "k") >= 10_000);
    small.assert_waiting(&server);
    server.set_clock(70_000);
    assert_eq!(large.granted().to_string(), "[1 0 [[9 0 60000 60000]]]");
    assert_eq!(small.granted().to_string(), "[1 0 [[10 0 60000 60000]]]");
}

#[test]
fn force_a_repeat_and_an_amount_of_0_pass_the_queue() {
    let server = frozen().start();
    spend(&server, "k", 3, "r");
    let waiter = wait(&server, "k", 10);
    server.check(
        "EXPSET.ALLOW k 10 60 WEIGHT 3 ID r => [1 7 0 60000]
         EXPSET.ALLOW k 10 60 WEIGHT 0 => [1 7 0 60000]
         EXPSET.ALLOW k 10 60 WEIGHT 1 FORCE => [1 6 0 60000]
         EXPSET.MALLOW 1 k ID r WAIT inf WEIGHT 3 10 60 => [1 0 [[4 0 60000 60000]]]
         EXPSET.MALLOW 1 k WAIT inf WEIGHT 0 10 60 => [1 0 [[4 0 60000 60000]]]
         EXPSET.MALLOW 1 k FORCE WEIGHT 1 10 60 => [1 0 [[5 0 60000 60000]]]",
    );
    waiter.assert_waiting(&server);
}

#[test]
fn a_settlement_moves_the_waiters_turn_either_way() {
    let server = frozen().start();
    spend(&server, "k", 5, "early");
    server.set_clock(10_000);
    spend(&server, "k", 4, "late");
    let waiter = wait(&server, "k", 6);
    server.ok("EXPSET.SETTLE k late 7");
    server.set_clock(60_000);
    server.await_heartbeats();
    server.ok("EXPSET.SETTLE k late 5");
    waiter.assert_waiting(&server);
    server.check("MULTI\nEXPSET.SETTLE k late 1\nEXPSET.ALLOW k 10 60 WEIGHT 9");
    assert!(!is_grant(&server.ok("EXEC").items()[1]));
    waiter.granted();
    server.check("EXPSET.SUM k => 7");
}

#[test]
fn removing_counted_calls_wakes_a_waiter() {
    let server = frozen().start();
    for remove in ["EXPSET.POP k", "ZPOPMAX k", "ZREMRANGEBYRANK k 0 1", "EXPSET.SETTLE k r 1"] {
        server.check("DEL k\nEXPSET.ALLOW k 2 60 COST 2 ID r");
        let waiter = Waiter::start(&server, "EXPSET.MALLOW 1 k WAIT inf COST 1 2 60");
        server.ok(remove);
        waiter.granted();
    }
}

#[test]
fn those_behind_a_waiter_that_leaves_go_at_once() {
    let server = frozen().start();
    for leave in [
        "CLIENT KILL ID #",
        "CLIENT UNBLOCK #",
        "CLIENT UNBLOCK # ERROR",
        "EXPSET.SETTLE k large 0",
    ] {
        server.ok("DEL k");
        spend(&server, "k", 5, "r");
        let large = Waiter::start(&server, &request("k", 10, "ID large WAIT inf"));
        let small = wait(&server, "k", 1);
        server.check(&leave.replace('#', &large.id.to_string()));
        small.granted();
        spend(&server, "k", 4, "after");
    }
}

#[test]
fn an_id_that_is_recorded_by_another_call_ends_its_wait() {
    let server = frozen().start();
    spend(&server, "k", 10, "full");
    let ahead = wait(&server, "k", 1);
    let waiter = Waiter::start(&server, &request("k", 4, "ID r WAIT inf"));
    server.ok(&request("k", 4, "ID r FORCE"));
    waiter.granted();
    ahead.assert_waiting(&server);
    server.check("EXPSET.SUM k => 14");
}

#[test]
fn a_throttled_user_does_not_stop_the_organisation() {
    let server = frozen().start();
    spend(&server, "org", 7, "soon");
    server.set_clock(30_000);
    spend(&server, "alice", 10, "late");
    // Both keys refuse it, and alice's for longer.
    let alice = wait(&server, "org alice", 5);
    spend(&server, "org bob", 2, "bob");
    assert!(retry_ms(&server, "alice") >= 60_000);
    server.set_clock(90_000);
    alice.granted();
    server.check("EXPSET.SUM org => 5\nEXPSET.SUM alice => 5");
}

#[test]
fn a_waiter_that_moves_to_another_line_keeps_just_the_room_that_it_needs() {
    let server = frozen().start();
    spend(&server, "a", 10, "first");
    let waiter = wait(&server, "a b", 8);
    server.set_clock(30_000);
    spend(&server, "b", 5, "second");
    // It is in the line of b from that moment, and what a holds now will have aged out by then.
    server.check("EXPSET.ALLOW a 99 60 WEIGHT 1 => [1 88 0 60000]");
    server.set_clock(60_000);
    assert_eq!(retry_ms(&server, "b"), 30_000);
    spend(&server, "a", 2, "fits");
    // A stream of small calls would starve the waiter.
    assert_eq!(retry_ms(&server, "a"), 30_000);
    server.set_clock(90_000);
    waiter.granted();
    spend(&server, "b", 2, "after");
}

#[test]
fn one_throttled_user_cannot_close_the_organisation() {
    let server = frozen().start();
    server.ok("EXPSET.ALLOW org 100 1 COST 100");
    let call = |user: &str| format!("EXPSET.MALLOW 2 org {user} WAIT 600 COST 1 100 1 COST 1 2 60");
    let waiters = [(); 10].map(|()| Waiter::start(&server, &call("alice")));
    for (minute, served) in (0..).zip(waiters.chunks(2)) {
        for second in [1, 2, 30, 60] {
            server.set_clock(minute * 60_000 + second * 1000);
            assert!(is_grant(&server.ok(&call(&format!("user:{minute}:{second}")))));
            assert!(is_grant(&server.ok("EXPSET.ALLOW org 100 1 COST 50")));
        }
        served.iter().for_each(|waiter| _ = waiter.granted());
    }
}

#[test]
fn a_call_is_not_told_to_wait_longer_than_the_waiter_ahead_of_it_will() {
    let server = frozen().start();
    server.ok("EXPSET.ALLOW k 10 3600 WEIGHT 5");
    let _waiter = Waiter::start(&server, "EXPSET.MALLOW 1 k WAIT 600 WEIGHT 10 10 3600");
    let retry =
        |weight| server.ok(&format!("EXPSET.ALLOW k 10 3600 WEIGHT {weight}")).items()[2].int();
    assert!((1..=600_000).contains(&retry(1)));
    assert_eq!(retry(6), 3_600_000);
}

#[test]
fn a_refund_of_any_of_its_keys_ends_a_wait_even_at_maxmemory() {
    let server = frozen().start();
    spend(&server, "a", 10, "full");
    let waiters = ["r1", "r2"]
        .map(|id| Waiter::start(&server, &request("a b", 4, &format!("ID {id} WAIT inf"))));
    server.check(
        "EXPSET.SETTLE a r1 3 => 0
         EXPSET.SETTLE other r1 0 => 0
         CONFIG SET maxmemory 1
         EXPSET.SETTLE a full 9 => -OOM
         EXPSET.SETTLE b r1 0 => 0",
    );
    assert_eq!(waiters[0].refused().items()[1].int(), 60_000);
    waiters[1].assert_waiting(&server);
    server.check("EXPSET.SETTLE a r2 0 => 0\nEXPSET.SETTLE a full 0 => 1\nEXPSET.SUM a => 0");
    waiters[1].refused();
}

#[test]
fn places_rank_by_arrival_so_opposite_orders_do_not_deadlock() {
    let server = frozen().start();
    spend(&server, "a", 10, "a");
    let first = wait(&server, "a b", 8);
    server.set_clock(30_000);
    spend(&server, "b", 10, "b");
    // It has its place on b before the first waiter has one there.
    let second = wait(&server, "b a", 8);
    server.set_clock(60_000);
    server.await_heartbeats();
    server.set_clock(90_000);
    first.granted();
    second.assert_waiting(&server);
    server.set_clock(150_000);
    second.granted();
    await_waiters(&server, 0);
}

#[test]
fn an_error_in_a_key_where_it_has_no_place_ends_the_wait_and_charges_nothing() {
    let server = frozen().start();
    spend(&server, "a", 10, "r");
    let waiter = wait(&server, "a b c", 1);
    server.check("SET c text\nEXPSET.SETTLE a r 0");
    waiter.fails(&["WRONGTYPE"]);
    server.check("EXPSET.SUM a => 0\nEXISTS b => 0");
}

#[test]
fn a_peek_that_comes_before_the_timer_does_not_delay_a_grant() {
    let server = frozen().start();
    server.ok("EXPSET.ALLOW k 10 60 WEIGHT 10 ID owner");
    let waiter = Waiter::start(&server, "EXPSET.MALLOW 1 k WAIT inf WEIGHT 10 10 60");
    server.check("MULTI\nEXPSET.SETTLE k owner 0\nEXPSET.ALLOW k 10 60 WEIGHT 1 PEEK\nEXEC");
    waiter.granted();
}

#[test]
fn no_refusal_says_never_for_a_waiter_that_has_yet_to_be_tried() {
    let server = frozen().start();
    spend(&server, "k", 10, "full");
    let waiters = ["r", "other", "r"]
        .map(|id| Waiter::start(&server, &request("k", 1, &format!("ID {id} WAIT inf"))));
    server.ok("EXPSET.SETTLE k r 0");
    assert_eq!([0, 2].map(|n| waiters[n].refused().items()[1].int()), [60_000; 2]);
}
