//! Thousands of waiters: what they cost, counted in native calls, and that they hold up nobody else.

use harness::{Client, Server, Setup};

use crate::waiting::waiter::{await_waiters, frozen};

const CROWD: usize = 5000;

/// The inbox lasts as long as the connection.
fn crowd(server: &Server, count: usize, call: impl Fn(usize, &str) -> String) -> Client {
    let client = server.connect();
    let wait = format!("WAIT inf INBOX {}", client.ok("EXPSET.INBOX").text());
    let replies = client.pipeline((0..count).map(|n| call(n, &wait)));
    assert!(replies.iter().all(|reply| reply.matches("WAITING")));
    client
}

#[test]
fn a_change_that_wakes_a_crowd_refuses_no_newcomer_that_has_room() {
    let server = frozen().start();
    server.load((0..CROWD).map(|n| format!("EXPSET.ACQUIRE k m{n} 999 owner")));
    let _crowd =
        crowd(&server, CROWD, |n, wait| format!("EXPSET.ACQUIRE k m{n} 9 h MAXCARD 999999 {wait}"));
    for n in 0..20 {
        let newcomer = format!("EXPSET.ACQUIRE k free{n} 9 h MAXCARD 1000000");
        assert!(server.pipeline(["EXPIRE k 9999".into(), newcomer])[1].int() > 0);
    }
    assert_eq!(server.stat("waiting"), CROWD as i64);
}

#[test]
fn a_newcomer_does_not_overtake_a_crowd_that_has_yet_to_be_served() {
    let server = frozen().config("expset.slice-us 1").start();
    server.load((0..CROWD).map(|n| format!("EXPSET.ACQUIRE k m{n} 999 owner")));
    let _crowd = crowd(&server, CROWD, |n, wait| format!("EXPSET.ACQUIRE k m{n} 9 h {wait}"));
    server.check(&format!(
        "MULTI
         DEL k
         EXPSET.ACQUIRE k m{} 9 newcomer
         EXPSET.ACQUIRE k other 9 newcomer MAXCARD {CROWD}
         EXEC => [1 nil nil]
         CONFIG SET expset.slice-us 1000",
        CROWD - 1
    ));
    await_waiters(&server, 0);
    server.check(&format!("EXPSET.CARD k => {CROWD}"));
}

#[test]
fn a_release_tries_only_the_maxcards_that_have_room() {
    let server = Setup::frozen().config("hz 1\ndynamic-hz no").start();
    server.load((0..CROWD + 20).map(|n| format!("EXPSET.ACQUIRE k m{n} 999 owner")));
    let _crowd = crowd(&server, CROWD, |n, wait| {
        format!("EXPSET.ACQUIRE k w{n} 999 h MAXCARD {} {wait}", n + 1)
    });
    server.ok("CONFIG RESETSTAT");
    server.load((0..20).map(|n| format!("EXPSET.RELEASE k m{n} owner")));
    // Each try counts the set's records at least once.
    let stats = server.field_of("INFO commandstats", "cmdstat_zcount").unwrap();
    let counts: usize = stats.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(counts < CROWD, "{counts}");
    server.check(&format!("EXPSET.RELEASE k m20 owner\nEXPSET.ISMEMBER k w{} => 1", CROWD - 1));
    assert_eq!(server.stat("waiting"), CROWD as i64 - 1);
}

#[test]
fn a_command_serves_others_for_only_a_slice() {
    let server = frozen().config("expset.slice-us 1").start();
    server.load((0..10).map(|_| "EXPSET.ALLOW k 100000 60 COST 10000".into()));
    let _crowd = crowd(&server, 1000, |n, wait| {
        format!("EXPSET.MALLOW 1 k ID r{n} {wait} COST 100 100000 60")
    });
    server.check("MULTI\nDEL k\nEXPSET.ALLOW k 100000 60\nEXPSET.SUM k");
    let replies = server.ok("EXEC").items();
    assert_eq!((replies[1].items()[0].int(), replies[2].int()), (0, 100));
    server.check("CONFIG SET expset.slice-us 1000\nEXPSET.SUM k ~> 100000");
}

#[test]
fn a_crowd_is_served_after_a_write_pause_and_with_one_holder() {
    let server = Setup::default().start();
    server.ok("EXPSET.ACQUIRE k job 999 owner");
    let _same = Vec::from_iter(
        (0..300).map(|_| crowd(&server, 1, |_, wait| format!("EXPSET.ACQUIRE k job 999 h {wait}"))),
    );
    let _room =
        crowd(&server, CROWD, |n, wait| format!("EXPSET.ACQUIRE k m{n} 999 h MAXCARD 1 {wait}"));
    server.check("MULTI\nDEL k\nCLIENT PAUSE 100 WRITE\nEXEC");
    await_waiters(&server, CROWD);
    server.check("EXPSET.MEMBERS k => [job]");
    assert_eq!(server.stat("lease_grants"), 301);
}

#[test]
fn neither_a_key_ttl_nor_the_heartbeat_gets_a_free_lease_refused() {
    let server = Setup::frozen().start();
    server.load((0..3000).map(|n| format!("EXPSET.ACQUIRE k m{n} 999 owner")));
    let _crowd =
        crowd(&server, 3000, |n, wait| format!("EXPSET.ACQUIRE k m{n} 9 h MAXCARD 5000 {wait}"));
    server.await_heartbeats();
    for n in 0..200 {
        let newcomer = format!("EXPSET.ACQUIRE k free{n} 9 h MAXCARD 5000");
        assert!(server.pipeline(["EXPIRE k 9999".into(), newcomer])[1].int() > 0);
    }
}
