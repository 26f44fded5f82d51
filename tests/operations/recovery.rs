//! A panic in the module fails one piece of work, and the server and all other sets go on.

use harness::{Server, Setup, T0};

const FAILS: &str = "-internal error in expset";

fn start() -> Server {
    Setup::frozen().rules("* STREAM left").panic_on_key("bad").start()
}

fn panics(server: &Server) -> usize {
    server.log().matches("recovered from a panic").count()
}

/// The set `bad` still has its one member. Under another name it works, and so does the timer.
fn assert_recovered(server: &Server) {
    assert!(panics(server) > 0);
    server.check("ZCARD bad => 2\nRENAME bad good\nEXPSET.ADD good new 1 => 1");
    server.set_clock(server.now() - T0 + 1000);
    server.check("KEYS * ~> [left]");
    assert_eq!(server.stat("tracked_keys"), 0);
}

#[test]
fn a_command_that_panics_gets_one_error_and_changes_nothing() {
    let server = start();
    server.fill("bad", 1, T0 + 1000);
    server.ok("EXPSET.ADD other a 1");
    let before = server.digest();
    for command in [
        "CARD bad",
        "MEMBERS bad WITHVALUES",
        "ADD bad a 9 VALUE x",
        "REM bad m0",
        "POP bad",
        "UNION 2 other bad",
        "ACQUIRE bad a 9 holder WAIT inf",
        "MALLOW 2 limit bad COST 1 9 1 COST 1 9 1",
    ] {
        let earlier = panics(&server);
        server.check(&format!("EXPSET.{command} => {FAILS}\nEXPSET.MEMBERS other => [a]"));
        assert!(panics(&server) > earlier, "{command}");
        assert_eq!(server.digest(), before, "{command}");
    }
    assert_recovered(&server);
}

#[test]
fn a_transaction_and_a_script_go_on_after_a_panic_and_are_replicated() {
    let (server, replica) = (start(), Setup::frozen().without_module().start());
    replica.follow(&server);
    server.fill("bad", 1, T0 + 1000);
    server.check("MULTI\nEXPSET.ADD k a 1\nEXPSET.ADD bad a 1\nEXPSET.ADD k b 1");
    let replies = server.run("EXEC").items();
    assert!(replies[0].matches("1") && replies[1].matches(FAILS) && replies[2].matches("1"));
    server.check(
        r#"EVAL "redis.pcall('EXPSET.POP', 'bad') return redis.call('EXPSET.ADD', 'k', 'c', 1)" 0 => 1"#,
    );
    assert_recovered(&server);
    replica.catch_up_with(&server);
    assert_eq!(replica.digest(), server.digest());
}

#[test]
fn a_panic_in_an_event_fails_neither_the_native_command_nor_later_events() {
    let server = start();
    server.check(
        "EXPSET.ADD source a 1
         EXPSET.ADD cleaned a 1
         MULTI
         COPY source bad
         COPY source copy
         ZREMRANGEBYSCORE cleaned -inf 0
         EXEC => [1 1 1]",
    );
    server.set_clock(1000);
    server.check("XLEN left ~> 3");
    assert_recovered(&server);
}

#[test]
fn a_scan_and_the_timer_pass_a_set_that_makes_them_panic() {
    let server = start();
    server.fill("bad", 1, T0 + 1000);
    server.load((0..500).map(|n| format!("EXPSET.ADD k{n} a 1")));
    let earlier = panics(&server);
    server.ok("DEBUG RELOAD");
    server.set_clock(1000);
    server.check("XLEN left ~> 500");
    server.await_info("expset_scanning", "0");
    server.await_info("expset_lag_ms", "0");
    // Work that panicked is dropped. It would otherwise fill the log.
    let after_the_scan = panics(&server);
    server.await_heartbeats();
    assert!(after_the_scan > earlier && panics(&server) == after_the_scan);
    assert_recovered(&server);
}
