//! The stream holds each member exactly once, wherever the server dies.

use std::fs;

use harness::{Server, Setup, eventually};

const LONG_AGO: i64 = 1_500_000_000_000;
const AOF: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// It starts with the timer off, so that each test says when eviction runs.
fn durable_server(members: usize) -> Server {
    let server = Setup::default().aof().timer_off().rules("k STREAM left").start();
    server.fill("k", members, LONG_AGO);
    server
}

fn assert_each_is_stored_or_streamed(server: &Server, members: usize) {
    let streamed =
        server.events("left").into_iter().map(|event| event.split(' ').nth(1).unwrap().to_owned());
    let mut all: Vec<_> = streamed.chain(server.ok("ZRANGEBYSCORE k 0 +inf").texts()).collect();
    all.sort_by_key(|member| member[1..].parse::<usize>().unwrap());
    assert!(all.into_iter().eq((0..members).map(|n| format!("m{n}"))));
}

#[test]
fn kill_9_in_the_middle_of_evicting() {
    // On a busy machine a kill can come after the last member has gone. That one does not count.
    let mut kills_midway = 0;
    eventually("five kills in the middle", || {
        let mut server = durable_server(50_000);
        for _ in 0..5 {
            let goal = (server.ok("XLEN left").int() + 2000).min(50_000);
            server.ok("CONFIG SET expset.active-expire yes expset.slice-us 100");
            eventually("some eviction", || server.ok("XLEN left").int() >= goal);
            server.restart_with_repaired_aof();
            kills_midway += server.ok("EXISTS k").int();
        }
        server.check("CONFIG SET expset.active-expire yes\nEXISTS k ~> 0");
        assert_each_is_stored_or_streamed(&server, 50_000);
        kills_midway >= 5
    });
}

#[test]
fn an_aof_cut_inside_a_transaction() {
    // The cuts fall among the stream entries, in the removal, and just short of the end.
    for (command, past) in [("XADD", 0), ("ZREM", 9), ("EXEC", 2)] {
        let mut server = durable_server(1000);
        server.check("CONFIG SET expset.active-expire yes\nEXISTS k ~> 0");
        server.kill();
        let aof = fs::read_to_string(server.path(AOF)).unwrap().to_uppercase();
        let file = fs::File::options().write(true).open(server.path(AOF)).unwrap();
        file.set_len((aof.rfind(command).unwrap() + past) as u64).unwrap();
        server.restart();
        server.check("EXISTS k => 1");
        assert_each_is_stored_or_streamed(&server, 1000);
        server.check("CONFIG SET expset.active-expire yes\nEXISTS k ~> 0");
        assert_each_is_stored_or_streamed(&server, 1000);
    }
}

#[test]
fn a_repaired_aof_repeats_no_event_on_the_next_restart() {
    let mut server = durable_server(1000);
    server.check("CONFIG SET expset.active-expire yes\nEXISTS k ~> 0");
    server.kill();
    let file = fs::File::options().write(true).open(server.path(AOF)).unwrap();
    // This tears the last command before the `EXEC`.
    file.set_len(file.metadata().unwrap().len() - 18).unwrap();
    server.restart_with_repaired_aof();
    server.check("EXISTS k => 1\nCONFIG SET expset.active-expire yes\nEXISTS k ~> 0");
    server.restart();
    assert_each_is_stored_or_streamed(&server, 1000);
}

#[test]
fn members_that_fell_due_while_the_server_was_down_are_announced() {
    let mut server = Setup::frozen().rules("k STREAM left").start();
    server.check("EXPSET.MADD k a 1 b 9999\nSAVE");
    server.kill();
    server.set_clock(3_600_000);
    server.restart();
    server.check("XLEN left ~> 1");
    assert_eq!(server.events("left"), [format!("k a {} expired", harness::T0 + 1000)]);
}
