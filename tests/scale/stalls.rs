//! A command does only the work that it was asked for. These count work; the benchmark times it.

use harness::{Setup, T0};

#[test]
fn adding_to_a_fully_expired_set_leaves_the_announcements_to_the_timer() {
    let server = Setup::frozen().timer_off().rules("* STREAM left").start();
    server.fill("k", 2000, T0);
    server.load((0..2000).map(|n| format!("EXPSET.TOUCH w m{n} 60")));
    server.check("EXPIRE k 1000");
    server.set_clock(60_000);
    server.check(
        "EXPSET.ADD k new 9 => 1
         EXPSET.ADD k m7 9 => 1
         EXPSET.MEMBERS k => [m7 new]
         TTL k => -1
         EXPSET.ALLOW w 2 10 => [1 1 0 10000]
         EXPSET.MEMBERS w LIMIT 1 1 => []
         XLEN left => 1
         CONFIG SET expset.active-expire yes
         XLEN left ~> 4000",
    );
    server.set_clock(70_000);
    server.check("KEYS * ~> [left]");
}

#[test]
fn a_renamed_persist_or_info_fails_nothing() {
    let setup = Setup::frozen().timer_off().rules("k STREAM left");
    let server = setup.config("rename-command PERSIST \"\"\nrename-command INFO status").start();
    server.fill("k", 300, T0);
    server.check(
        "EXPIRE k 1000
         EXPSET.ADD k new 0.001 => 1
         TTL k => -1
         XLEN left => 300
         SELECT 9
         ZADD adopted 1.5e9 a
         CONFIG SET expset.active-expire yes expset.rules 'adopted ADOPT s DEADLINE'
         DBSIZE ~> 0",
    );
}

#[test]
fn an_intersection_with_a_limit_stops_early_in_a_plain_set() {
    let server = Setup::frozen().start();
    server.fill("k", 6000, T0 + 1);
    server.load((0..5000).map(|n| format!("SADD plain m{n}")));
    server.load((0..6000).map(|n| format!("SADD larger m{n}")));
    let monitor = server.connect();
    monitor.check("MONITOR");
    server.check("EXPSET.INTERCARD 3 k plain larger LIMIT 1 => 1\nECHO end");
    let lines = std::iter::repeat_with(|| monitor.receive().text());
    let calls: String = lines.take_while(|line| !line.contains("ECHO")).collect();
    assert!(!calls.contains("SMEMBERS") && (1..100).contains(&calls.matches("\"m").count()));
    server.check("EXPSET.INTERCARD 2 k plain => 5000");
}

#[test]
fn the_scan_allocates_no_database() {
    let used = |setup: Setup| {
        let server = setup.config("databases 20000").start();
        server.check("SELECT 19999\nZADD k -1e15 __expset__ 9e12 a\nRENAME k j\nDEBUG RELOAD");
        server.await_heartbeats();
        server.info("used_memory").parse::<i64>().unwrap()
    };
    assert!(used(Setup::default()) < used(Setup::default().without_module()) + 2_000_000);
}
