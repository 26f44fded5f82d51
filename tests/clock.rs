//! The server's clock stepping both ways.

use harness::{Setup, T0};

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
