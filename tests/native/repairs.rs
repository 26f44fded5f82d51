//! A repair acts on the very value that needs it, wherever that has gone, and never on a healthy set.

use harness::{Server, Setup, T0};

use crate::native::headers::with_plain_replica;

const SOURCE: &str = "EXPSET.ADD src a 1 VALUE x HOLDER h";

/// With many heartbeats a second, what the module hears of late is soon over.
fn brisk() -> Setup {
    Setup::frozen().config("hz 500")
}

fn assert_whole(server: &Server, key: &str) {
    server.await_heartbeats();
    server.check(&format!("ZCARD {key} => 3\nEXPSET.MEMBERS {key} WITHVALUES => [m kept]"));
}

/// Each holds the member of [`SOURCE`] and nothing else, and still does after its deadline.
fn assert_plain(server: &Server, keys: &[&str]) {
    let check = |arrow| {
        keys.iter().for_each(|key| server.check(&format!("ZRANGE {key} 0 -1 {arrow} [a]")));
    };
    check("~>");
    server.check("EXPSET.ADD witness a 1");
    server.set_clock(server.now() - T0 + 1000);
    server.check("EXISTS witness ~> 0");
    check("=>");
}

#[test]
fn a_set_that_made_way_for_a_stores_result_stays_whole() {
    with_plain_replica(brisk(), |server| {
        server.check(SOURCE);
        let endings = ["DEL live", "UNLINK live", "PEXPIRE live -1", "SET live x", "MOVE live 1"];
        for (n, ending) in endings.iter().enumerate() {
            server.check(&format!(
                "DEL live
                 EXPSET.ADD live m 9 VALUE kept
                 MULTI
                 RENAME live old:{n}
                 ZUNIONSTORE live 1 src
                 {ending}
                 EXEC"
            ));
        }
        server.await_heartbeats();
        for n in 0..endings.len() {
            server.check(&format!("EXPSET.MEMBERS old:{n} WITHVALUES => [m kept]"));
        }
        assert_eq!(server.stat("headers_lost"), 0);
    });
}

#[test]
fn a_set_that_is_not_found_yet_is_not_taken_for_a_stores_result() {
    let failed_rename = ["MULTI", "ZUNIONSTORE tmp 1 src", "RENAMENX tmp dst", "DEL tmp", "EXEC"];
    with_plain_replica(Setup::frozen(), |server| {
        server.check(&format!("{SOURCE}\nEXPSET.ADD x m 9 VALUE kept"));
        for arrival in ["COPY x dst", "DEBUG RELOAD"] {
            server.load([arrival].into_iter().chain(failed_rename).map(String::from));
            assert_whole(server, "dst");
        }
    });
}

#[test]
fn a_result_is_followed_when_its_transaction_has_waited_out_a_write_pause() {
    with_plain_replica(Setup::frozen(), |server| {
        let client = server.connect();
        client.check(&format!("{SOURCE}\nMULTI\nZUNIONSTORE tmp 1 src\nRENAME tmp report"));
        client.check("COPY report copy\nEXPSET.ADD set a 1\nRENAME set renamed");
        server.ok("CLIENT PAUSE 3600000 WRITE");
        client.send("EXEC");
        server.await_info("blocked_clients", "1");
        server.await_heartbeats();
        server.ok("CLIENT UNPAUSE");
        assert!(!client.receive().is_error());
        assert_plain(server, &["report", "copy"]);
        server.check("EXISTS renamed ~> 0");
    });
}

#[test]
fn a_set_that_arrives_in_a_write_pause_is_found() {
    let server = Setup::frozen().start();
    let client = server.connect();
    server.check("EXPSET.ADD k a 1\nCLIENT PAUSE 3600000 WRITE");
    client.send("COPY k copy");
    server.await_info("blocked_clients", "1");
    server.await_heartbeats();
    server.ok("CLIENT UNPAUSE");
    assert_eq!(client.receive().int(), 1);
    server.set_clock(1000);
    server.check("DBSIZE ~> 0");
}

#[test]
fn what_arrives_over_a_key_of_another_type_is_followed() {
    let others = ["SET @ x", "RPUSH @ x", "SADD @ x", "HSET @ x y", "XADD @ * x y", "ZADD @ 1 x"];
    let arrivals = [
        "RENAME tmp @",
        "COPY tmp @ REPLACE",
        "EVAL \"redis.call('RESTORE', '@', 0, redis.call('DUMP', 'tmp'), 'REPLACE')\" 0",
    ];
    with_plain_replica(brisk(), |server| {
        server.check(SOURCE);
        let mut results = Vec::new();
        for (n, script) in
            others.iter().flat_map(|other| arrivals.map(|to| format!("{other}\n{to}"))).enumerate()
        {
            let [set, result] = ["set", "result"].map(|kind| format!("{kind}:{n}"));
            server.check(&format!(
                "DEL tmp\nEXPSET.ADD tmp a 1\n{}\nMULTI\nZUNIONSTORE tmp 1 src\n{}\nEXEC",
                script.replace('@', &set),
                script.replace('@', &result)
            ));
            results.push(result);
        }
        assert_plain(server, &Vec::from_iter(results.iter().map(String::as_str)));
        server.check("KEYS set:* ~> []");
    });
}

#[test]
fn a_store_over_a_key_of_another_type_is_stripped() {
    with_plain_replica(brisk(), |server| {
        server.check(&format!("{SOURCE}\nSET string x\nRPUSH list x"));
        server.check("ZUNIONSTORE string 1 src\nZRANGESTORE list src 0 -1");
        assert_plain(server, &["string", "list"]);
    });
}

#[test]
fn every_copy_of_a_stores_result_is_plain() {
    with_plain_replica(brisk(), |server| {
        server.check(&format!(
            r#"{SOURCE}
               MULTI
               ZUNIONSTORE result 1 src
               COPY result copied
               COPY copied moved DB 1
               EVAL "redis.call('RESTORE', 'restored', 0, redis.call('DUMP', 'result'))" 0
               ZUNIONSTORE second-hand 1 result
               ZINTERSTORE mixed 2 result src AGGREGATE MAX
               ZUNIONSTORE averaged 2 result src WEIGHTS 0.5 0.5
               COPY averaged averaged-copy
               SELECT 1
               MOVE moved 0
               SELECT 0
               EXEC"#
        ));
        let copies = ["copied", "moved", "restored", "second-hand", "mixed", "averaged-copy"];
        assert_plain(server, &[&["result", "averaged"], &copies[..]].concat());
    });
}

#[test]
fn a_dump_of_a_stores_result_is_plain_on_another_server() {
    let (source, target) = (Setup::frozen().start(), brisk().start());
    source.check(&format!("{SOURCE}\nMULTI\nZUNIONSTORE result 1 src\nDUMP result"));
    let dump = source.ok("EXEC").items()[1].bytes();
    assert!(!target.run_bytes(&[b"RESTORE", b"result", b"0", &dump]).is_error());
    assert_plain(&target, &["result"]);
}

/// The pause keeps the repair back.
fn store_and_pause(server: &Server) {
    server.check(&format!(
        "{SOURCE}\nMULTI\nZUNIONSTORE result 1 src\nCLIENT PAUSE 3600000 WRITE\nEXEC"
    ));
}

#[test]
fn a_result_that_was_not_stripped_before_a_crash_is_stripped_after_it() {
    for (setup, save) in [(Setup::frozen(), "SAVE"), (Setup::frozen().aof(), "PING")] {
        let mut server = setup.start();
        store_and_pause(&server);
        server.ok(save);
        server.restart();
        assert_plain(&server, &["result"]);
    }
}

#[test]
fn a_result_that_was_not_stripped_before_a_failover_is_stripped_after_it() {
    let (primary, early) = Setup::frozen().start_pair();
    store_and_pause(&primary);
    let late = Setup::frozen().start();
    late.follow(&primary);
    for replica in [early, late] {
        replica.catch_up_with(&primary);
        replica.ok("REPLICAOF NO ONE");
        assert_plain(&replica, &["result"]);
    }
}

#[test]
fn a_pop_from_a_stores_result_takes_the_same_member_on_a_replica() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            "EXPSET.ADD k a 1
             ZADD k -2e15 lower -5 higher
             MULTI
             ZUNIONSTORE result 1 k
             ZPOPMIN result
             EXEC
             ZRANGE result 0 -1 => [higher a]",
        );
    });
}

#[test]
fn a_set_that_leaves_while_it_is_owed_its_header_loses_nothing() {
    with_plain_replica(brisk(), |server| {
        server.check(
            "EXPSET.ADD k m 9 VALUE kept
             EXPSET.ADD moved m 9 VALUE kept
             MULTI
             ZREMRANGEBYSCORE k -inf 0
             COPY k copy DB 1
             ZREMRANGEBYSCORE moved -inf 0
             MOVE moved 1
             SWAPDB 0 2
             EXEC
             SELECT 2",
        );
        assert_whole(server, "k");
        server.set_clock(9000);
        server.check("EXISTS k ~> 0\nSELECT 1\nZCARD copy => 2\nZCARD moved => 2");
        assert!(server.stat("repairs_skipped") > 0);
        assert!(server.log().contains("key 'moved'"));
    });
}

#[test]
fn a_command_repairs_only_its_own_keys() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD ro a 9\nEXPSET.ADD other a 9");
    let header_after = |command: &str| {
        server.check(&format!(
            "ZCARD ro ~> 2\nMULTI\nZREMRANGEBYSCORE ro -inf 0\n{command}\nZCOUNT ro -inf 0"
        ));
        let replies = server.ok("EXEC").items();
        assert!(!replies[1].is_error(), "{command}: {}", replies[1]);
        replies[2].int()
    };
    for command in [
        "EVAL_RO \"return redis.call('EXPSET.ISMEMBER', 'other', 'ro')\" 1 other",
        "EXPSET.MGET other a ro",
        "EXPSET.SCAN other 0 MATCH ro",
        "EXPSET.SCANKEYS 0 MATCH ro COUNT 1",
        "EXPSET.ADD other ro 9 VALUE ro HOLDER ro",
        "EXPSET.REM other ro",
    ] {
        assert_eq!(header_after(command), 0, "{command}");
    }
    for command in ["EXPSET.CARD ro", "EXPSET.INTER 2 other ro", "EXPSET.ADD ro a 9"] {
        assert_eq!(header_after(command), 1, "{command}");
    }
}

#[test]
fn a_command_that_waited_out_a_write_pause_is_repaired_before_the_next_one() {
    let server = Setup::default().config("hz 1\ndynamic-hz no").start();
    let client = server.connect();
    for _ in 0..5 {
        server.check("EXPSET.ADD k a 999\nCLIENT PAUSE 3600000 WRITE");
        client.send("ZREMRANGEBYSCORE k -inf 0");
        server.await_info("blocked_clients", "1");
        server.ok("CLIENT UNPAUSE");
        assert_eq!(client.receive().int(), 1);
        client.check("ZCARD k => 2");
    }
}
