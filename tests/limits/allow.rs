//! Limits: `ALLOW`, and `MAXCARD` under contention.

use harness::{Client, Server, Setup};

#[test]
fn the_window_slides() {
    let server = Setup::frozen().timer_off().start();
    server.check("EXPSET.ALLOW k 2 10 => [1 1 0 10000]");
    server.set_clock(4000);
    server.check(
        "EXPSET.ALLOW k 2 10 => [1 0 0 10000]
         EXPSET.ALLOW k 2 10 => [0 0 6000 10000]
         EXPSET.ALLOW k 2 10 COST 2 => [0 0 10000 10000]",
    );
    server.set_clock(9999);
    server.check("EXPSET.ALLOW k 2 10 => [0 0 1 4001]");
    server.set_clock(10_000);
    server.check("EXPSET.ALLOW k 2 10 => [1 0 0 10000]");
}

#[test]
fn all_limits_pass_or_nothing_is_written() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ALLOW k 3 1 5 60 COST 3 => [1 0 0 60000]");
    server.set_clock(1000);
    let before = server.digest();
    server.check(
        "EXPSET.ALLOW k cost 3 3 1 5 60 => [0 2 59000 59000]
         EXPSET.ALLOW k 3 3600 PEEK => [0 0 59000 59000]
         EXPSET.ALLOW k 3 1 5 60 COST 0 => [1 2 0 59000]
         EXPSET.ALLOW missing 3 1 COST 0 => [1 3 0 0]",
    );
    assert_eq!(server.digest(), before);
}

#[test]
fn the_set_keeps_the_longest_window_it_was_given() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.ALLOW k 10000 60 COST 9998 => [1 2 0 60000]
         EXPSET.ALLOW k 10000 1 => [1 1 0 1000]",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.CARD k => 9999
         EXPSET.ALLOW k 1 1 => [1 0 0 1000]",
    );
}

#[test]
fn an_adopted_log_can_be_limited_within_its_rules_window() {
    Setup::frozen().rules("limit:* ADOPT us WINDOW 60").start().check(
        "ZADD limit:1 1893455999000001 native
         EXPSET.ALLOW limit:1 2 10 => [1 0 0 10000]
         EXPSET.ALLOW limit:1 2 10 => [0 0 9001 10000]
         EXPSET.ALLOW limit:1 2 61 => -fixes its window at 60 seconds
         ZCARD limit:1 => 2",
    );
}

/// The sum of what `attempt` returns, over 8 clients that each call it 200 times.
fn contend(server: &Server, attempt: fn(&Client, String) -> i64) -> i64 {
    let clients = (0..8).map(|id| {
        let client = server.connect();
        std::thread::spawn(move || {
            (0..200).map(|n| attempt(&client, format!("{id}:{n}"))).sum::<i64>()
        })
    });
    clients.collect::<Vec<_>>().into_iter().map(|client| client.join().unwrap()).sum()
}

#[test]
fn concurrent_clients_never_get_past_a_limit() {
    let server = Server::start();
    assert_eq!(
        contend(&server, |client, _| client.ok("EXPSET.ALLOW rate 500 3600").items()[0].int()),
        500
    );
    assert_eq!(
        contend(&server, |client, id| client
            .ok(&format!("EXPSET.ADD slots {id} 3600 MAXCARD 7"))
            .int()),
        7
    );
    let over_the_cap = contend(&server, |client, id| {
        client.ok(&format!("EXPSET.ADD logins {id} 3600 MAXCARD 5 TRIM"));
        (client.ok("EXPSET.CARD logins").int() > 5).into()
    });
    assert_eq!(over_the_cap, 0);
}
