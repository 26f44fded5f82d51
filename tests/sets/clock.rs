//! The server's clock stepping both ways.

use harness::{Setup, T0};

use crate::native::headers::with_plain_replica;

const HOUR: i64 = 3_600_000;

#[test]
fn a_step_forwards_is_noticed_with_no_client_touching_the_set() {
    let server = Setup::frozen().start();
    server.ok("EXPSET.MADD k a 3000 b 9000");
    server.set_clock(HOUR);
    server.check("ZRANGE k 1 -1 ~> [b]");
}

#[test]
fn after_a_step_backwards_nothing_goes_early_and_new_members_go_on_time() {
    let server = Setup::frozen().start();
    server.ok("EXPSET.ADD old a 0.05");
    server.set_clock(-HOUR);
    server.ok("EXPSET.ADD new a 0.05");
    server.set_clock(-HOUR + 50);
    server.check(&format!("KEYS * ~> [old]\nEXPSET.PTTL old a => {HOUR}"));
    server.set_clock(50);
    server.check("DBSIZE ~> 0");
}

#[test]
fn a_clock_that_was_never_set_refuses_members_that_would_never_expire() {
    let server = Setup::frozen().start();
    server.set_clock(HOUR - T0);
    server.check(
        "EXPSET.ADD k a 1 => -the server's clock\nEXPSET.TOUCH k a 1 => -the server's clock",
    );
}

#[test]
fn a_call_from_a_clock_that_was_ahead_locks_a_limit_for_one_window_at_most() {
    for amount in ["WEIGHT", "COST"] {
        with_plain_replica(Setup::frozen(), |server| {
            server.set_clock(HOUR);
            server.ok(&format!("EXPSET.ALLOW partly 10 60 {amount} 1"));
            server.load((0..500).map(|_| format!("EXPSET.ALLOW spent 1000 60 {amount} 2")));
            server.set_clock(0);
            // A peek writes nothing itself, though the timer may mend the set after it.
            let (before, peek) =
                (server.digest(), format!("EXPSET.ALLOW spent 1000 60 {amount} 1 PEEK"));
            server.check(&format!("MULTI\n{peek}\nDEBUG DIGEST"));
            assert_eq!(server.ok("EXEC").items()[1].text(), before);
            server.check(&format!(
                "EXPSET.ALLOW partly 10 60 {amount} 9 => [1 0 0 60000]
                 EXPSET.ALLOW spent 1000 60 {amount} 1 => [0 0 60000 60000]
                 EXPSET.SUM partly => 10
                 EXPSET.SUM spent => 1000"
            ));
            server.set_clock(59_999);
            server.check(&format!("EXPSET.ALLOW partly 10 60 {amount} 1 => [0 0 1 1]"));
            server.set_clock(60_000);
            server.check(&format!(
                "EXPSET.ALLOW partly 10 60 {amount} 10 => [1 0 0 60000]
                 EXISTS spent ~> 0"
            ));
        });
    }
}

#[test]
fn a_step_backwards_leaves_earlier_calls_their_times_in_every_window() {
    for amount in ["WEIGHT", "COST"] {
        let server = Setup::frozen().start();
        let allow = |n: i64| format!("EXPSET.ALLOW k 10 1 20 60 {amount} {n}");
        for (time, n) in [(0, 8), (20_000, 4), (30_000, 4)] {
            server.set_clock(time);
            server.ok(&allow(n));
        }
        server.set_clock(10_000);
        server.check(&format!("{} => [0 2 1000 60000]", allow(3)));
        server.set_clock(11_000);
        server.check(&format!("{} => [1 1 0 60000]", allow(3)));
        for (time, sum) in [(59_999, 19), (60_000, 11), (70_000, 3), (71_000, 0)] {
            server.set_clock(time);
            server.check(&format!("EXPSET.SUM k => {sum}"));
        }
    }
}

#[test]
fn no_time_in_a_reply_is_longer_than_the_window_while_a_log_is_being_mended() {
    let server = Setup::frozen().timer_off().start();
    server.set_clock(HOUR);
    server.ok("EXPSET.ALLOW k 10 60 WEIGHT 10");
    server.set_clock(0);
    server.check("EXPSET.MALLOW 1 k PEEK WEIGHT 1 10 60 => [0 60000 [[10 60000 60000 60000]]]");
}
