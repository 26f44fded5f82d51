//! What a watch is told of native commands and of the server's own doings.

use harness::Setup;

use super::reader::Reader;
use crate::waiting::waiter::{advance, frozen};

#[test]
fn whatever_cannot_be_told_member_by_member_gives_a_snapshot() {
    let server = frozen().start();
    for (change, members) in [
        ("ZADD k 2e12 c", "a nil b nil c nil"),
        ("ZINCRBY k 5000 a", "b nil a nil"),
        ("ZREM k a", "b nil"),
        ("ZPOPMAX k", "a nil"),
        ("ZREMRANGEBYRANK k 0 1", "b nil"),
        ("EVAL \"redis.call('ZREM', 'k', 'b')\" 0", "a nil"),
        ("MULTI\nZREM k a\nEXPSET.ADD k c 3\nEXEC", "b nil c nil"),
        ("DEL k", ""),
        ("UNLINK k", ""),
        ("RENAME k elsewhere", ""),
        ("MOVE k 1", ""),
        ("RENAME other k", "z nil"),
        ("COPY other k REPLACE", "z nil"),
        ("PEXPIRE k 0", ""),
        ("FLUSHDB", ""),
        ("FLUSHALL ASYNC", ""),
        ("MULTI\nFLUSHDB\nEXPSET.ADD k c 3\nEXEC", "c nil"),
        ("SWAPDB 0 1", ""),
        ("CONFIG SET expset.rules 'j PUBLISH'", "a nil b nil"),
        ("SAVE\nEXPSET.REM k a\nDEBUG RELOAD NOSAVE", "a nil b nil"),
    ] {
        eprintln!("after {change}");
        server.check("FLUSHALL\nEXPSET.MADD k a 1 b 2\nEXPSET.ADD other z 9");
        let reader = Reader::open(&server);
        reader.watch("k", "a nil b nil");
        server.check(change);
        let expected = format!("[snapshot k [{members}]]");
        while reader.next().to_string() != expected {}
        server.ok("EXPSET.ADD k next 999");
        while !reader.next().to_string().contains("next") {}
    }
}

#[test]
fn a_set_that_arrives_at_a_missing_key_is_told_before_its_changes() {
    let server = frozen().start();
    for arrive in
        ["RENAME other k", "COPY other k", "SELECT 1\nEXPSET.MADD k y 9 z 9\nMOVE k 0\nSELECT 0"]
    {
        server.check("FLUSHALL\nEXPSET.MADD other y 9 z 9");
        let reader = Reader::open(&server);
        reader.watch("k", "");
        server.load(arrive.lines().chain(["EXPSET.REM k y"]).map(Into::into));
        reader.expect_after_snapshots("snapshot k [z nil]");
    }
}

#[test]
fn an_adopted_set_is_watched_through_native_writes_until_its_rule_goes() {
    let server = frozen().rules("k ADOPT ms DEADLINE").start();
    let reader = Reader::open(&server);
    reader.watch("k", "");
    server.ok(&format!("ZADD k {} a", harness::T0 + 1000));
    reader.expect(&["snapshot k [a nil]"]);
    server.ok("EXPSET.ADD k b 9");
    advance(&server, 1000);
    reader.expect(&["joined k b", "expired k a"]);
    server.ok("CONFIG SET expset.rules ''");
    reader.expect(&["ended k WRONGTYPE"]);
}

#[test]
fn a_key_that_comes_to_hold_anything_else_ends_the_watch() {
    let server = frozen().start();
    let over_a_set = [
        "SET k x",
        "SUNIONSTORE k plain",
        "ZUNIONSTORE k 1 other",
        "RENAME plain k",
        "ZREM k __expset__",
    ];
    let where_none_is = [
        "SET k x",
        "HSET k f v",
        "LPUSH k x",
        "SADD k x",
        "XADD k * f v",
        "ZADD k 1 x",
        "RENAME plain k",
    ];
    for (members, changes) in [("a nil", &over_a_set[..]), ("", &where_none_is)] {
        for change in changes {
            eprintln!("after {change}");
            server.check("FLUSHALL\nSADD plain x\nEXPSET.ADD other z 9");
            if !members.is_empty() {
                server.ok("EXPSET.ADD k a 9");
            }
            let reader = Reader::open(&server);
            reader.watch("k", members);
            server.ok(change);
            reader.expect_after_snapshots("ended k WRONGTYPE");
            reader.check("EXPSET.UNWATCH k @ => 0\nEXPSET.WATCH k @ => -WRONGTYPE");
        }
    }
    // Hearing of those must not set off Valkey's bug.
    server.check("FLUSHALL\nSET moved x\nMOVE moved 1\nSET stays x\nSELECT 0\nKEYS * => [stays]");
}

#[test]
fn a_key_ttl_is_told_even_if_the_server_is_slow_to_act_on_it() {
    let server = frozen().start();
    server.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    for is_set_first in [true, false] {
        server.check("DEL k\nEXPSET.ADD k a 999");
        let reader = Reader::open(&server);
        if is_set_first {
            server.ok("EXPIRE k 5");
        }
        reader.watch("k", "a nil");
        if !is_set_first {
            server.ok("EXPIRE k 5");
            reader.expect(&["snapshot k [a nil]"]);
        }
        advance(&server, 5001);
        reader.expect_after_snapshots("snapshot k []");
    }
}

#[test]
fn a_key_that_maxmemory_evicts_is_told() {
    let server = frozen().start();
    server.ok("EXPSET.ADD k a 999");
    let reader = Reader::open(&server);
    reader.watch("k", "a nil");
    server.ok("CONFIG SET maxmemory-policy allkeys-random maxmemory 1");
    reader.expect(&["snapshot k []"]);
}

#[test]
fn a_set_that_is_owed_its_header_in_a_pause_is_not_taken_for_a_plain_one() {
    let server = frozen().aof().start();
    server.ok("EXPSET.MADD k a 1 b 2");
    let reader = Reader::open(&server);
    reader.watch("k", "a nil b nil");
    server.check("MULTI\nZREMRANGEBYRANK k 0 1\nCLIENT PAUSE 9999999 WRITE\nEXEC");
    server.await_heartbeats();
    server.ok("CLIENT UNPAUSE");
    reader.expect(&["snapshot k [b nil]"]);
}

#[test]
fn many_native_writes_to_a_large_set_give_each_watcher_few_snapshots() {
    let server = Setup::default().start();
    server.fill("k", 10_000, 4_000_000_000_000);
    let readers = [(); 4].map(|()| Reader::open(&server));
    for reader in &readers {
        reader.check("EXPSET.WATCH k @");
        reader.next();
    }
    (0..200).for_each(|n| _ = server.ok(&format!("ZADD k 5e12 native{n}")));
    for reader in &readers {
        assert_eq!(reader.next().items()[2].items().len(), 2 * 10_200);
        assert_eq!(reader.receive(), []);
    }
}
