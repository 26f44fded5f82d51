//! `ACQUIRE` without waiting: grants, repeats and fencing tokens.

use harness::{Server, Setup, T0};

use crate::waiting::waiter::{advance, frozen};

/// The first token under a frozen clock.
const FIRST: i64 = T0 * 1000;

fn token(server: &Server, arguments: &str) -> i64 {
    server.ok(&format!("EXPSET.ACQUIRE {arguments}")).int()
}

#[test]
fn a_lease_has_one_owner_until_it_is_released_or_lapses() {
    let server = frozen().timer_off().start();
    server.check(&format!(
        "EXPSET.ACQUIRE jobs job-7 30 a VALUE here => {FIRST}
         EXPSET.ACQUIRE jobs job-7 30 b => nil
         EXPSET.HOLDERS jobs job-7 WITHPTTL => [a 30000]
         EXPSET.GET jobs job-7 => here
         EXPSET.ADD jobs job-7 40 XX HOLDER b => 0
         EXPSET.ADD jobs job-7 40 XX HOLDER a => 1
         EXPSET.RELEASE jobs job-7 a => 0
         EXPSET.ACQUIRE jobs job-7 30 b => {}",
        FIRST + 1
    ));
    server.set_clock(29_999);
    server.check("EXPSET.ACQUIRE jobs job-7 30 c => nil");
    server.set_clock(30_000);
    server.check(&format!(
        "EXPSET.ACQUIRE jobs job-7 inf c => {}
         EXPSET.MEMBERS jobs WITHPTTL WITHVALUES => [job-7 -1 nil]
         EXPSET.HOLDERS jobs job-7 => [c]
         EXPSET.ADD jobs plain 30
         EXPSET.ACQUIRE jobs plain 30 d => nil",
        FIRST + 30_000_000
    ));
}

#[test]
fn it_stores_what_add_nx_stores() {
    let server = frozen().start();
    server.ok("EXPSET.ACQUIRE k job 30 h VALUE v MAXCARD 2");
    let acquired = server.digest();
    server.check("DEL k\nEXPSET.ADD k job 30 NX HOLDER h VALUE v");
    assert_eq!(server.digest(), acquired);
}

#[test]
fn each_call_has_its_own_maxcard() {
    let server = frozen().timer_off().start();
    server.check(
        "EXPSET.ACQUIRE slots a 10 ha MAXCARD 2
         EXPSET.ACQUIRE slots b 20 hb MAXCARD 2
         EXPSET.ACQUIRE slots c 30 hc MAXCARD 2 => nil
         EXPSET.ACQUIRE slots d 30 hd MAXCARD 3
         EXPSET.MEMBERS slots => [a b d]",
    );
    server.set_clock(20_000);
    server.check("EXPSET.ACQUIRE slots c 30 hc MAXCARD 2\nEXPSET.MEMBERS slots => [d c]");
}

/// mike-marcacci/node-redlock#369
#[test]
fn a_resend_is_granted_again_and_never_shortens_the_lease_or_changes_its_value() {
    let server = frozen().start();
    let first = token(&server, "k job 30 h VALUE first MAXCARD 1");
    assert_eq!(token(&server, "k job 5 h VALUE second MAXCARD 1"), first + 1);
    server.check("EXPSET.MEMBERS k WITHPTTL WITHVALUES => [job 30000 first]");
    server.set_clock(10_000);
    assert_eq!(token(&server, "k job 30 h"), first + 10_000_000);
    server.check(
        "EXPSET.MEMBERS k WITHPTTL WITHVALUES => [job 30000 first]
         EXPSET.ACQUIRE k bare 30 h
         EXPSET.ACQUIRE k bare 30 h VALUE late
         EXPSET.GET k bare => nil",
    );
}

#[test]
fn a_holder_that_has_lapsed_on_a_live_member_is_no_repeat() {
    let server = frozen().start();
    server.check("EXPSET.ACQUIRE k job 1 old\nEXPSET.ADD k job 60 HOLDER other");
    server.set_clock(1000);
    server.check("EXPSET.ACQUIRE k job 1 old => nil");
}

#[test]
fn a_late_duplicate_holds_the_lease_for_one_ttl() {
    let server = frozen().start();
    server.check(
        "EXPSET.ACQUIRE k job 30 h
         EXPSET.RELEASE k job h
         EXPSET.ACQUIRE k job 30 h
         EXPSET.PTTL k job => 30000",
    );
    server.set_clock(30_000);
    server.check("DBSIZE ~> 0");
}

/// swarthy/redis-semaphore#127
#[test]
fn a_worker_that_was_paused_past_its_lease_cannot_overwrite_the_next_owners_row() {
    let server = frozen().start();
    let paused = token(&server, "k row 1 paused");
    advance(&server, 1000);
    server.check("EXISTS k ~> 0");
    let next = token(&server, "k row 1 next");
    server.check(&format!(
        "ZADD fences GT CH {next} row => 1
         ZADD fences GT CH {paused} row => 0"
    ));
}

#[test]
fn tokens_rise_over_keys_databases_flushes_and_a_clock_that_steps_back() {
    let server = frozen().start();
    server.set_clock(60_000);
    let mut last = token(&server, "k job 1 first");
    server.set_clock(0);
    for (n, between) in
        ["DEL k", "FLUSHALL", "SELECT 3", "SWAPDB 0 3", "DEBUG RELOAD"].iter().enumerate()
    {
        server.ok(between);
        let next = token(&server, &format!("k job{n} 1 h{n}"));
        assert_eq!(next, last + 1, "after {between}");
        last = next;
    }
}

#[test]
fn tokens_rise_after_a_restart_once_the_clock_has_passed_them() {
    let mut server = frozen().aof().start();
    let before = token(&server, "k job 60 h");
    server.restart();
    server.set_clock(1);
    server.check("EXPSET.ACQUIRE k job 60 other => nil");
    assert!(before < token(&server, "k job 60 h"));
}

#[test]
fn a_token_is_the_real_clock_in_microseconds() {
    let server = Server::start();
    let (before, token, after) = (server.now(), token(&server, "k job 1 h"), server.now());
    assert!((before..=after).contains(&(token / 1000)) && token < 1 << 53, "{token}");
}

#[test]
fn a_refusal_writes_nothing_and_is_nil_in_both_protocols() {
    let server = Setup::frozen().aof().start();
    server.ok("EXPSET.ACQUIRE k job 30 a");
    let written = server.info("aof_current_size");
    server.check(
        "WATCH k
         EXPSET.ACQUIRE k job 30 b VALUE v => nil
         HELLO 3
         EXPSET.ACQUIRE k other 30 b MAXCARD 1 => nil
         MULTI
         EXEC => []",
    );
    assert_eq!(server.info("aof_current_size"), written);
}

#[test]
fn members_and_holders_are_bytes() {
    let server = frozen().start();
    let acquire =
        |holder: &[u8]| server.run_bytes(&[b"EXPSET.ACQUIRE", b"k", b"\0\xff", b"9", holder]);
    assert_eq!(acquire(b"WAIT").int(), FIRST);
    assert!(acquire(b"wait").matches("nil") && acquire(b"WAIT\0").matches("nil"));
    assert_eq!(acquire(b"WAIT").int(), FIRST + 1);
}
