//! Window sets: `TOUCH`, `WITHIN`, and changing the window.

use harness::{Setup, T0};

#[test]
fn a_sighting_never_moves_a_member_backwards_or_into_the_future() {
    Setup::frozen().start().check(&format!(
        "EXPSET.TOUCH w a 60 AT 1893455990 => 1
         EXPSET.TOUCH w a 60 AT 1893455980 => 0
         EXPSET.TOUCH w a 60 AT 1893455000 XX => 1
         EXPSET.TOUCH w b 60 PAT {} => 1
         EXPSET.TOUCH w outside 60 PAT {} => 0
         EXPSET.TOUCH w b 60 NX => 0
         EXPSET.MEMBERS w REV WITHPTIME => [b {T0} a {}]
         EXPSET.PTTL w a => 50000
         EXPSET.TOUCH empty a 60 AT 1893455000 => 0
         EXISTS empty => 0",
        T0 + 5000,
        T0 - 60_000,
        T0 - 10_000
    ));
}

#[test]
fn within_narrows_the_window_for_one_read() {
    Setup::frozen().start().check(
        "EXPSET.TOUCH w old 60 AT 1893455970
         EXPSET.TOUCH w new 60
         EXPSET.CARD w WITHIN 30 => 1
         EXPSET.CARD w WITHIN 30.001 => 2
         EXPSET.MEMBERS w WITHIN 10 WITHPTTL => [new 10000]
         EXPSET.MEMBERS w WITHIN 9999 WITHPTTL => [old 30000 new 60000]",
    );
}

#[test]
fn narrowing_discards_for_good_and_widening_revives_nobody() {
    let server = Setup::frozen().timer_off().start();
    server.load((0..1000).map(|n| format!("EXPSET.TOUCH w m{n} 60 AT 1893455970")));
    server.check(
        "EXPSET.TOUCH w new 10 => 1
         EXPSET.MEMBERS w => [new]
         EXPSET.TOUCH w new 600 => 0
         EXPSET.MEMBERS w WITHPTTL => [new 600000]
         ZCARD w => 2",
    );
}

#[test]
fn the_timer_follows_a_narrowed_window() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.TOUCH w a 3600 AT 1893455970
         EXPSET.TOUCH w nobody 10 XX => 0
         EXISTS w ~> 0",
    );
}

#[test]
fn a_command_of_the_other_kind_names_the_right_one() {
    Setup::frozen().start().check(
        "EXPSET.ADD deadlines a 10
         EXPSET.TOUCH window a 10
         EXPSET.TOUCH deadlines a 10 => -EXPSET.ADD
         EXPSET.ALLOW deadlines 5 10 => -EXPSET.ADD
         EXPSET.CARD deadlines WITHIN 5 => -EXPSET.TOUCH
         EXPSET.MEMBERS deadlines WITHIN 5 => -EXPSET.TOUCH
         EXPSET.ADD window a 10 => -EXPSET.TOUCH
         EXPSET.MADD window a 10 => -EXPSET.TOUCH",
    );
}
