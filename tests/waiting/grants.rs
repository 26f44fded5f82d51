//! What others see of a grant: the AOF, replicas, feeds, streams, links and keyspace events.

use std::fs;

use harness::{Server, Setup};

use crate::native::headers::with_plain_replica;
use crate::waiting::waiter::{CONTESTS, Waiter, advance, await_waiters, frozen, is_grant};

const RULES: &str = "k FEED feed STREAM left LINK data";

/// The names of the commands that `act` adds to the AOF.
fn written_by(server: &Server, act: impl FnOnce()) -> Vec<String> {
    let aof = || {
        server.await_info("aof_buffer_length", "0");
        fs::read(server.path("appendonlydir/appendonly.aof.1.incr.aof")).unwrap()
    };
    let before = aof().len();
    act();
    let (aof, mut parser) = (aof(), redis::Parser::new());
    let mut added = &aof[before..];
    let commands = std::iter::from_fn(|| parser.parse_value(&mut added).ok());
    commands.map(|command| harness::Reply(command).items()[0].text().to_uppercase()).collect()
}

#[track_caller]
fn assert_one_native_transaction(commands: &[String]) {
    let (first, last) = (commands.first().unwrap(), commands.last().unwrap());
    let inner = &commands[1..commands.len() - 1];
    let is_native_write =
        |name: &String| name.starts_with(['Z', 'X', 'H']) || name == "UNLINK" || name == "DEL";
    assert!(
        first == "MULTI" && last == "EXEC" && inner.iter().all(is_native_write),
        "{commands:?}"
    );
}

/// The grant has to evict and announce the last owner, clear its link, and then add and announce.
fn hand_over_a_lapsed_lease(server: &Server) -> impl FnOnce() {
    server.check(
        "EXPSET.SNAPSHOT k feed\nEXPSET.ACQUIRE k job 1 dead VALUE old\nHSET data job x other y",
    );
    let waiter = Waiter::start(server, "EXPSET.ACQUIRE k job 9 next VALUE new WAIT inf");
    move || {
        advance(server, 1000);
        waiter.granted();
    }
}

fn grant_on_three_keys(server: &Server) -> impl FnOnce() {
    server.check("EXPSET.ALLOW a 10 1 WEIGHT 10\nEXPSET.ALLOW b 10 60 WEIGHT 1");
    let waiter = Waiter::start(
        server,
        "EXPSET.MALLOW 3 a b c ID r WAIT inf WEIGHT 5 10 1 WEIGHT 5 10 60 COST 2 9 60",
    );
    move || {
        advance(server, 1000);
        waiter.granted();
    }
}

#[test]
fn a_grant_is_one_transaction_of_native_commands() {
    let mut server = frozen().timer_off().aof().rules(RULES).start();
    assert_one_native_transaction(&written_by(&server, hand_over_a_lapsed_lease(&server)));
    assert_one_native_transaction(&written_by(&server, grant_on_three_keys(&server)));
    let digest = server.digest();
    server.restart();
    assert_eq!(server.digest(), digest);
}

#[test]
fn waiting_writes_nothing() {
    let server = frozen().aof().start();
    for contest in &CONTESTS {
        server.check(&format!("FLUSHALL\n{}", contest.take));
        let wait_in_vain = || {
            assert!(!is_grant(&server.ok(&contest.request("next", "0.02"))));
        };
        assert_eq!(written_by(&server, wait_in_vain), [""; 0]);
    }
}

#[test]
fn a_replica_without_the_module_agrees() {
    for setup in [frozen(), frozen().timer_off()] {
        with_plain_replica(setup.rules(RULES), |server| {
            hand_over_a_lapsed_lease(server)();
            grant_on_three_keys(server)();
            server.check("EXPSET.SETTLE b r 2 => 1\nEXPSET.SETTLE c r 5 => 1\nSELECT 3");
            for contest in &CONTESTS {
                server.check(&format!("DEL {{b}}\n{}", contest.take));
                let client = server.connect();
                client.ok("SELECT 3");
                let waiter = Waiter::start_on(client, server, &contest.request("next", "inf"));
                server.load(
                    [contest.give_back, "SELECT 0", "INCR after", "SELECT 3"].map(Into::into),
                );
                waiter.granted();
            }
        });
    }
}

#[test]
fn feeds_streams_and_links_see_a_grant_as_any_join() {
    let server = frozen().timer_off().rules(RULES).start();
    hand_over_a_lapsed_lease(&server)();
    let last = Waiter::start(&server, "EXPSET.ACQUIRE k job 9 last WAIT inf");
    server.check("EXPSET.ACQUIRE k job 20 next VALUE repeat\nEXPSET.RELEASE k job next");
    last.granted();
    assert_eq!(
        server.feed("feed"),
        [
            "k joined job old",
            "k expired job old",
            "k joined job new",
            "k removed job new",
            "k joined job"
        ]
    );
    assert_eq!(server.events("left"), ["k job 1893456001000 expired"]);
    server.check("HKEYS data => [other]");
}

#[test]
fn a_grant_wakes_a_feeds_reader_and_breaks_a_watch() {
    let server = frozen().timer_off().rules(RULES).config("notify-keyspace-events Kz").start();
    let hand_over = hand_over_a_lapsed_lease(&server);
    let (reader, listener) =
        (Waiter::start(&server, "XREAD BLOCK 0 STREAMS feed $"), server.connect());
    listener.ok("SUBSCRIBE __keyspace@0__:k");
    server.ok("WATCH k");
    hand_over();
    assert!(reader.client.receive().to_string().contains("event joined"));
    while listener.receive().texts()[2] != "zadd" {}
    server.check("MULTI\nEXEC => nil");
}

/// The user may run neither the native commands of a grant, nor touch the keys that it announces in.
#[test]
fn a_waiter_needs_only_its_own_command_and_key() {
    let server = frozen().rules("{b} FEED feed").start();
    server.check(
        "EXPSET.SNAPSHOT {b} feed
         ACL SETUSER worker on nopass ~{b} +expset.acquire +expset.mallow +client|id",
    );
    for contest in &CONTESTS {
        server.check(&format!("DEL {{b}}\n{}", contest.take));
        let client = server.connect();
        client.ok("AUTH worker x");
        let waiter = Waiter::start_on(client, &server, &contest.request("next", "inf"));
        server.ok(contest.give_back);
        waiter.granted();
    }
    assert_eq!(server.feed("feed").iter().filter(|entry| entry.contains("joined")).count(), 4);
    server.check("ACL LOG => []");
}

#[test]
fn a_failover_ends_the_waits_and_the_new_primary_goes_on() {
    let (primary, replica) = Setup::default().start_pair();
    let token = primary.ok("EXPSET.ACQUIRE k job 999 owner").int();
    primary.ok("EXPSET.ALLOW rate 1 999 ID owner");
    let requests =
        ["EXPSET.ACQUIRE k job 999 next WAIT inf", "EXPSET.MALLOW 1 rate WAIT inf COST 1 1 999"];
    let waiters = requests.map(|request| Waiter::start(&primary, request));
    primary.ok("FAILOVER");
    waiters.iter().for_each(|waiter| waiter.fails(&["UNBLOCKED"]));
    await_waiters(&primary, 0);
    replica.await_info("role", "master");
    let [lease, budget] = requests.map(|request| Waiter::start(&replica, request));
    replica.check("EXPSET.RELEASE k job owner => 0\nEXPSET.SETTLE rate owner 0 => 1");
    assert!(lease.granted().int() > token);
    budget.granted();
}

#[test]
fn the_servers_wait_counts_a_grant() {
    let (primary, replica) = Setup::default().start_pair();
    let waiter = CONTESTS[0].queue(&primary, "inf");
    primary.check("WAIT 1 0 => 1");
    replica.signal("STOP");
    primary.ok(CONTESTS[0].give_back);
    waiter.granted();
    waiter.client.check("WAIT 1 50 => 0");
    replica.signal("CONT");
    waiter.client.check("WAIT 1 0 => 1");
    replica.check("EXPSET.HOLDERS {b} job => [next]");
}

#[test]
fn the_servers_wait_counts_a_repeat_that_has_nothing_to_write() {
    let (primary, replica) = Setup::default().start_pair();
    primary.check("SET a 1\nWAIT 1 0 => 1");
    for call in ["EXPSET.ACQUIRE k job inf h", "EXPSET.MALLOW 1 rate ID r COST 1 9 999"] {
        replica.signal("STOP");
        primary.ok(call);
        let other = primary.connect();
        other.check(&format!("{call}\nWAIT 1 50 => 0"));
        replica.signal("CONT");
        other.check("WAIT 1 0 => 1");
    }
}
