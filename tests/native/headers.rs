//! Other people's commands on a set with a header: what is repaired, and what is counted.

use harness::{Server, Setup, T0};

/// Runs `test`, then checks that a replica without the module has ended with the same data.
pub fn with_plain_replica(setup: Setup, test: impl FnOnce(&Server)) {
    let (primary, replica) = (setup.start(), Setup::frozen().without_module().start());
    replica.follow(&primary);
    test(&primary);
    primary.ok("CONFIG SET expset.active-expire no");
    replica.catch_up_with(&primary);
    assert_eq!(replica.digest(), primary.digest());
}

fn repaired_and_lost(server: &Server) -> [i64; 2] {
    ["headers_repaired", "headers_lost"].map(|name| server.stat(name))
}

#[test]
fn the_result_of_a_store_is_a_plain_sorted_set() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check("EXPSET.ADD k a 1\nEXPSET.TOUCH w a 1\nZADD history 5 old");
        for (store, members) in [
            ("ZUNIONSTORE history 2 history k", "[old a]"),
            ("ZRANGESTORE archive k 0 -1", "[a]"),
            ("ZUNIONSTORE summed 2 k w", "[a]"),
            ("ZINTERSTORE common 2 k w AGGREGATE MAX", "[a]"),
            ("ZDIFFSTORE rest 2 k missing", "[a]"),
            ("ZUNIONSTORE negated 1 k WEIGHTS -1", "[a]"),
            ("ZUNIONSTORE zeroed 1 k WEIGHTS 0", "[a]"),
            ("ZRANGESTORE only-header k 0 0", "[]"),
        ] {
            let result = store.split(' ').nth(1).unwrap();
            server.check(&format!("{store}\nZRANGE {result} 0 -1 => {members}"));
        }
        server.check("ZADD named 5 __expset__\nZUNIONSTORE kept 1 named\nZCARD kept => 1");
        server.set_clock(1000);
        server.check("EXISTS k w ~> 0\nZRANGE history 0 -1 => [old a]\nZCARD archive => 1");
        assert_eq!(repaired_and_lost(server), [0, 0]);
    });
}

#[test]
fn a_result_is_followed_to_the_end_of_its_transaction() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            r#"EXPSET.ADD k a 1
               EXPSET.ADD other a 9
               MULTI
               ZUNIONSTORE scratch 1 k
               RENAME scratch renamed
               ZUNIONSTORE scratch 1 k
               RENAMENX scratch other
               DEL scratch
               ZUNIONSTORE reused 1 k
               DEL reused
               EXPSET.ADD reused b 9
               EXEC
               EVAL "redis.call('ZRANGESTORE', 't', 'k', 0, -1) redis.call('RENAME', 't', 'scripted')" 0
               ZRANGE renamed 0 -1 => [a]
               ZRANGE scripted 0 -1 => [a]
               EXPSET.MEMBERS reused => [b]
               EXPSET.MEMBERS other => [a]
               MULTI
               ZUNIONSTORE swapped 1 k
               SWAPDB 0 1
               EXEC
               SELECT 1
               ZRANGE swapped 0 -1 => [a]"#,
        );
    });
}

#[test]
fn a_result_is_followed_past_a_deletion_and_a_script() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            r#"EXPSET.ADD k a 1
               ZADD scratch 1 old
               MULTI
               DEL scratch
               ZUNIONSTORE scratch 1 k
               EVAL "return redis.call('ZCARD', 'scratch')" 0
               RENAME scratch built
               EXEC
               ZRANGE built 0 -1 => [a]"#,
        );
    });
}

#[test]
fn every_result_that_passes_through_one_scratch_key_is_followed() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check("EXPSET.ADD k a 1\nZADD out:1 1 old\nEXPSET.ADD out:2 old 1\nMULTI");
        server
            .load((0..40).flat_map(|n| ["ZUNIONSTORE t 1 k".into(), format!("RENAME t out:{n}")]));
        server.ok("EXEC");
        (0..40).for_each(|n| server.check(&format!("ZRANGE out:{n} 0 -1 => [a]")));
    });
}

#[test]
fn a_rename_that_does_not_move_the_set_puts_no_header_on_its_target() {
    with_plain_replica(Setup::frozen(), |server| {
        for rest in ["RENAMENX k plain\nDEL k", "DEL k\nZADD k 1.5e12 old\nRENAME k plain"] {
            server.check(&format!(
                "ZADD plain 1.5e12 old
                 EXPSET.ADD k a 1
                 MULTI
                 ZREMRANGEBYSCORE k -inf 0
                 {rest}
                 EXEC
                 ZRANGE plain 0 -1 => [old]"
            ));
        }
    });
}

#[test]
fn a_set_that_was_just_renamed_is_repaired() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD k a 1");
    server.load(["RENAME k j", "ZREMRANGEBYSCORE j -inf 0"].map(String::from));
    server.check("EXPSET.MEMBERS j => [a]");
}

#[test]
fn a_refused_command_resets_no_feed() {
    let server = Setup::default().rules("k FEED f").start();
    server.check(
        "EXPSET.ADD k a 9999
         EXPSET.SNAPSHOT k f
         RENAME missing k => -no such key
         COPY missing k => 0",
    );
    server.await_heartbeats();
    server.check("XLEN f => 0");
}

#[test]
fn an_old_clean_up_job_leaves_the_set_expiring() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(&format!(
            "EXPSET.TOUCH w old 60 AT 1893455990
             EXPSET.TOUCH w new 60
             ZREMRANGEBYSCORE w -inf {} => 2
             ZSCORE w __expset__ => \"-1000000000060000\"
             EXPSET.MEMBERS w WITHPTTL => [new 60000]
             EXPSET.MADD k a 1 b 2 c 3
             ZREMRANGEBYRANK k 0 -3 => 2
             EXPSET.MEMBERS k => [b c]
             EXPSET.ADD forever a inf
             ZREMRANGEBYSCORE forever -inf 0
             EXPSET.MEMBERS forever => [a]
             MULTI
             ZREMRANGEBYSCORE k -inf 0
             EXPSET.CARD k
             EXEC => [1 2]
             EXPSET.ADD emptied a 1
             ZREMRANGEBYSCORE emptied -inf +inf
             EXISTS emptied => 0",
            T0 - 5000
        ));
        assert_eq!(repaired_and_lost(server), [4, 0]);
        server.set_clock(60_000);
        server.check("KEYS * ~> [forever]");
    });
}

#[test]
fn a_header_is_never_put_on_another_value() {
    with_plain_replica(Setup::frozen(), |server| {
        for replace in ["DEL k", "FLUSHDB", "SET k x\nUNLINK k", "ZADD j 1 x\nRENAME j k"] {
            server.check(&format!(
                "DEL k
                 EXPSET.ADD k a 1
                 MULTI
                 ZREMRANGEBYSCORE k -inf 0
                 {replace}
                 ZADD k {T0} x
                 EXEC
                 ZRANGE k 0 -1 => [x]"
            ));
        }
        // Some servers report the `RENAME` over `k` as they would one of `k`.
        let unsure = server.hears_of_arrivals_late().into();
        assert_eq!(repaired_and_lost(server), [0, unsure]);
        assert_eq!(server.stat("repairs_skipped"), unsure);
    });
}

#[test]
fn a_popped_or_overwritten_header_is_counted_and_one_removed_by_name_is_not() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            "EXPSET.MADD left a 1 b 1
             ZREM left __expset__
             ZREMRANGEBYRANK left 0 0
             ZRANGE left 0 -1 => [b]",
        );
        assert_eq!(repaired_and_lost(server), [0, 0]);
        server.check(
            "EXPSET.MADD popped a 1 b 1
             ZPOPMIN popped
             ZPOPMIN popped
             ZRANGE popped 0 -1 => [b]
             EXPSET.ADD overwritten a 1
             ZUNIONSTORE overwritten 1 overwritten
             ZRANGE overwritten 0 -1 => [a]",
        );
        assert_eq!(repaired_and_lost(server), [0, 2]);
        assert!(server.log().contains("key 'popped': no longer an expiring set"));
        assert_eq!(server.stat("tracked_keys"), 0);
    });
}

#[test]
fn a_repair_waits_out_a_write_pause() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            "EXPSET.ADD k a 1
             MULTI
             ZREMRANGEBYSCORE k -inf 0
             CLIENT PAUSE 3600000 WRITE
             EXEC
             CLIENT UNPAUSE
             ZCARD k ~> 2",
        );
    });
}
