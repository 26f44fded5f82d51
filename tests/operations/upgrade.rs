//! The two ways to change the module's version, as `docs/operations.md` gives them.
//! One member falls due before each, one during it and one after, and all three are announced.
//! These load today's module again. `releases.rs` goes between it and the last release.

use harness::{Server, Setup};

const RULES: &str = "k STREAM left";

fn announce_the_first(server: &Server) {
    server.check("EXPSET.MADD k before 1 during 2 after 3");
    server.set_clock(1000);
    server.check("XLEN left ~> 1");
}

fn assert_all_are_announced(server: &Server) {
    server.set_clock(3000);
    server.check("EXISTS k ~> 0");
    let member = |event: &String| event.split(' ').nth(1).unwrap().to_owned();
    let members: Vec<_> = server.events("left").iter().map(member).collect();
    assert_eq!(members, ["before", "during", "after"]);
    assert_eq!(server.stat("events_lost"), 0);
    assert!(server.log().contains("expset: loaded with 1 rules"));
}

#[test]
fn by_failover() {
    let (primary, replica) = Setup::frozen().rules(RULES).start_pair();
    announce_the_first(&primary);
    replica.catch_up_with(&primary);
    primary.ok("FAILOVER");
    primary.set_clock(2000);
    replica.await_info("role", "master");
    assert_all_are_announced(&replica);
}

#[test]
fn by_restart() {
    let mut server = Setup::frozen().rules(RULES).aof().start();
    announce_the_first(&server);
    server.kill();
    server.set_clock(2000);
    server.restart();
    assert_all_are_announced(&server);
}
