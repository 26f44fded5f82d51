//! Every list of work that the module has yet to do is bounded, and is served in turn.

use harness::{Server, Setup, eventually};

use crate::events::feed_readers::{converge, reading};

/// The names in one flood add up to three times this.
const MEMORY_BOUND: i64 = 8 << 20;
const NAME_LENGTH: usize = 500;
const NAMES_PER_SCRIPT: usize = 1000;
const SCRIPTS: usize = 50;

/// Runs `lua` for many new values of `name`, each a long one that starts with `room:`.
fn for_many_names(server: &Server, batch: usize, lua: &str) {
    server.ok(&format!(
        "EVAL \"for n = 1, {NAMES_PER_SCRIPT} do \
         local name = 'room:{batch}:' .. n .. string.rep('x', {NAME_LENGTH}) {lua} end\" 0"
    ));
}

#[track_caller]
fn assert_flood_is_bounded(server: &Server, lua: &str) {
    let before = server.number("used_memory");
    for batch in 0..SCRIPTS {
        for_many_names(server, batch, lua);
        let growth = server.number("used_memory") - before;
        assert!(growth < MEMORY_BOUND, "{growth} bytes after {batch} scripts of {lua}");
    }
}

const COPY_A_STRING: &str = "redis.call('COPY', 'string', name) redis.call('DEL', name)";

fn with_keys_in_many_databases() -> Server {
    let server = Setup::frozen().rules("room:* FEED feed").config("databases 256").start();
    server.load((0..256).rev().flat_map(|db| [format!("SELECT {db}"), "SET string x".into()]));
    server.await_info("expset_scanning", "0");
    server
}

#[test]
fn a_flood_of_copies_takes_bounded_memory_and_hides_no_arrival() {
    let server = with_keys_in_many_databases();
    let mut reader = reading(&server, "room:copy", "feed");
    server.check("EXPSET.ADD set a 1\nCONFIG SET expset.slice-us 1");
    for_many_names(&server, SCRIPTS, COPY_A_STRING);
    server.ok("COPY set room:copy");
    assert_flood_is_bounded(&server, COPY_A_STRING);
    server.ok("CONFIG SET expset.slice-us 1000");
    assert!(!converge(&mut reader, &server, "room:copy").is_empty());
    server.set_clock(1000);
    server.check("EXISTS room:copy ~> 0");
}

#[test]
fn a_set_that_is_copied_in_a_flood_is_evicted_while_the_flood_lasts() {
    let server = with_keys_in_many_databases();
    server.check("CONFIG SET expset.active-expire no\nEXPSET.ADD set a 1");
    server.set_clock(1000);
    for_many_names(&server, 0, COPY_A_STRING);
    // Whichever way the module sorts its work, one of these comes after the flood's names.
    server.check("MULTI\nCOPY set a\nCOPY set z\nCONFIG SET expset.active-expire yes\nEXEC");
    let mut batches = 1..;
    eventually("the copies to be evicted", || {
        for_many_names(&server, batches.next().unwrap(), COPY_A_STRING);
        server.ok("EXISTS a z").int() == 0
    });
}

#[test]
fn resets_that_cannot_be_written_take_bounded_memory() {
    let server = Setup::default().rules("room:* FEED feed").start();
    server.ok("SET feed text");
    for removal in ["redis.call('DEL', name)", "redis.call('EXPSET.REM', name, 'a')"] {
        assert_flood_is_bounded(
            &server,
            &format!("redis.call('EXPSET.ADD', name, 'a', 9999) {removal}"),
        );
    }
}

#[test]
fn sweeps_of_sets_that_have_gone_take_bounded_memory() {
    assert_flood_is_bounded(
        &Setup::default().timer_off().start(),
        "redis.call('EXPSET.ADD', name, 'a', 9999, 'VALUE', 'x') \
         redis.call('ZREM', name, 'a') redis.call('DEL', name)",
    );
}

#[test]
fn a_set_that_always_needs_a_sweep_gets_one_and_starves_no_other() {
    const MEMBERS: usize = 10_000;
    let server = Setup::default().config("expset.slice-us 1").start();
    server.load((0..MEMBERS).map(|n| format!("EXPSET.ADD busy m{n} 9999 VALUE x")));
    // Whichever way the module sorts its work, one of these comes after the busy set.
    let quiet = ["a", "z"];
    server.check("ZREM busy m0");
    for key in quiet {
        server.check(&format!("EXPSET.ADD {key} a inf VALUE x\nEXPSET.ADD {key} b inf"));
        server.ok(&format!("ZREM {key} a"));
    }
    let remove_another = || server.check("EXPSET.ADD busy again 9999 VALUE x\nZREM busy again");
    eventually("the quiet sets to be swept", || {
        remove_another();
        quiet.iter().all(|key| server.ok(&format!("ZCARD {key}")).int() == 2)
    });
    server.ok("CONFIG SET expset.slice-us 1000");
    eventually("the busy set's first orphan to go", || {
        remove_another();
        server.ok("ZSCORE busy \x1ev2:m0x").matches("nil")
    });
    server.check(&format!("ZCARD busy ~> {}", 1 + 2 * (MEMBERS - 1)));
}

#[test]
fn small_sets_are_swept_before_a_large_one_is_done() {
    const MEMBERS: usize = 4000;
    let server = Setup::default().timer_off().start();
    server.load((0..MEMBERS).map(|n| format!("EXPSET.ADD large m{n} 9999 VALUE x")));
    server.load((1..MEMBERS).map(|n| format!("ZREM large m{n}")));
    for key in ["a", "z"] {
        server.check(&format!("EXPSET.ADD {key} a inf VALUE x\nEXPSET.ADD {key} b inf"));
        server.ok(&format!("ZREM {key} a"));
    }
    let listener = server.connect();
    listener.ok("PSUBSCRIBE __keyevent@0__:*");
    server.check(
        "CONFIG SET notify-keyspace-events Ez expset.active-expire yes
         ZCARD large ~> 3
         ZCARD a ~> 2
         ZCARD z ~> 2
         PUBLISH __keyevent@0__:end end",
    );
    let keys = std::iter::repeat_with(|| listener.receive().texts().remove(3));
    assert_eq!(keys.take_while(|key| key != "end").last().unwrap(), "large");
}
