//! The queue for leases: who is served next, and what wakes a waiter.

use std::sync::Mutex;

use harness::{Server, Setup, T0};

use crate::waiting::waiter::{CONTESTS, Waiter, advance, await_waiters, frozen, is_grant};

fn wait(server: &Server, arguments: &str) -> Waiter {
    Waiter::start(server, &format!("EXPSET.ACQUIRE {arguments} WAIT inf"))
}

#[test]
fn waiters_for_a_member_are_served_as_they_arrived() {
    let server = frozen().start();
    let mut token = server.ok("EXPSET.ACQUIRE k job 9 h0 WAIT inf").int();
    let waiters =
        Vec::from_iter((1..=20).map(|n| wait(&server, &format!("k job {n} h{n} VALUE v{n}"))));
    for (n, waiter) in (1..).zip(&waiters) {
        server.check(&format!(
            "EXPSET.RELEASE k job h{} => 0
             EXPSET.HOLDERS k job WITHPTTL => [h{n} {n}000]
             EXPSET.GET k job => v{n}",
            n - 1
        ));
        token += 1;
        assert_eq!(waiter.granted().int(), token);
        await_waiters(&server, 20 - n);
    }
}

#[test]
fn waiters_for_room_are_served_as_they_arrived_and_only_as_many_as_fit() {
    let server = frozen().start();
    server.ok("EXPSET.MADD k a 9 b 9 c 9");
    let waiters =
        ["z", "y", "x", "w"].map(|name| wait(&server, &format!("k {name} 60 h{name} MAXCARD 3")));
    server.check("EXPSET.REM k a b\nEXPSET.MEMBERS k ~> [c y z]");
    assert!(waiters[0].granted().int() < waiters[1].granted().int());
    server.check("EXPSET.POP k => c\nEXPSET.MEMBERS k ~> [x y z]");
    waiters[2].granted();
    waiters[3].assert_waiting(&server);
}

/// ionelmc/python-redis-lock#104
#[test]
fn an_owner_that_releases_and_retakes_goes_behind_the_waiter() {
    let server = frozen().start();
    let retakes = [
        "EXPSET.RELEASE k job owner\nEXPSET.ACQUIRE k job 9 again => nil",
        "MULTI\nEXPSET.RELEASE k job owner\nEXPSET.ACQUIRE k job 9 again\nEXEC => [0 nil]",
        "MULTI\nDEL k\nEXPSET.ACQUIRE k job 9 again WAIT 5\nEXEC => [1 nil]",
        r#"EVAL "redis.call('EXPSET.REM', 'k', 'job') return redis.call('EXPSET.ACQUIRE', 'k', 'job', 9, 'again')" 0 => nil"#,
    ];
    for retake in retakes {
        server.check("DEL k\nEXPSET.ACQUIRE k job 9 owner");
        let waiter = wait(&server, "k job 9 next");
        server.check(retake);
        waiter.granted();
        server.check("EXPSET.HOLDERS k job => [next]");
    }
}

#[test]
fn a_newcomer_takes_only_the_room_that_the_waiters_leave() {
    let server = frozen().start();
    server.ok("EXPSET.MADD k a 9 b 9");
    let waiter = wait(&server, "k first 9 h1 MAXCARD 2");
    server.check(
        "MULTI
         EXPSET.REM k a b
         EXPSET.ACQUIRE k second 9 h2 MAXCARD 2
         EXPSET.ACQUIRE k third 9 h3 MAXCARD 2
         EXEC",
    );
    waiter.granted();
    server.check("EXPSET.MEMBERS k => [first second]");
}

#[test]
fn a_newcomer_does_not_win_the_race_for_a_lapsed_lease() {
    // With so slow a heartbeat, the newcomer is nearly always the first to see the deadline pass.
    let server = Setup::frozen().config("hz 2").start();
    server.ok("EXPSET.ACQUIRE k job 1000 dead");
    let waiter = wait(&server, "k job 9 next");
    server.set_clock(1_000_000);
    server.check("EXPSET.ACQUIRE k job 9 newcomer => nil");
    waiter.granted();
}

#[test]
fn a_waiter_holds_up_nobody_who_asks_for_something_else() {
    let server = frozen().start();
    server.check("EXPSET.ACQUIRE k job-1 9 a\nEXPSET.ACQUIRE k job-2 9 b");
    let stuck = [wait(&server, "k job-1 9 c MAXCARD 9"), wait(&server, "k small 9 d MAXCARD 1")];
    let behind = wait(&server, "k job-2 9 e MAXCARD 9");
    server.check("EXPSET.ACQUIRE k job-3 9 f MAXCARD 9\nEXPSET.RELEASE k job-2 b");
    behind.granted();
    server.check(
        "EXPSET.MEMBERS k => [job-1 job-2 job-3]
         SELECT 1
         EXPSET.ACQUIRE k job-1 9 g
         EXPSET.RELEASE k job-1 g => 0",
    );
    stuck.iter().for_each(|waiter| waiter.assert_waiting(&server));
}

#[test]
fn add_and_a_repeat_pass_the_queue() {
    let server = frozen().start();
    let first = server.ok("EXPSET.ACQUIRE k job 9 owner").int();
    let waiter = wait(&server, "k job 9 next");
    server.check(&format!(
        "EXPSET.ACQUIRE k job 9 owner WAIT inf => {}
         MULTI
         EXPSET.RELEASE k job owner
         EXPSET.ADD k job 9 NX HOLDER barger
         EXEC => [0 1]
         EXPSET.HOLDERS k job => [barger]",
        first + 1
    ));
    waiter.assert_waiting(&server);
}

#[test]
fn a_lease_is_handed_over_at_its_deadline_without_eviction() {
    let server = frozen().timer_off().start();
    server.ok("EXPSET.ACQUIRE k job 10 owner");
    let waiters = [wait(&server, "k job 30 next"), wait(&server, "k slot 5 last MAXCARD 1")];
    server.set_clock(5000);
    server.ok("EXPSET.ADD k job 10 XX HOLDER owner");
    server.set_clock(14_999);
    server.await_heartbeats();
    waiters[0].assert_waiting(&server);
    server.set_clock(15_000);
    assert_eq!(waiters[0].granted().int(), (T0 + 15_000) * 1000);
    server.check("EXPSET.MEMBERS k WITHPTTL => [job 30000]\nEXPSET.ADD k job 1 XX HOLDER next");
    server.set_clock(16_000);
    waiters[1].granted();
}

#[test]
fn whatever_frees_a_member_wakes_its_waiter() {
    for setup in [frozen(), frozen().timer_off()] {
        let server = setup.start();
        for (free, then_ms) in [
            ("EXPSET.REM k job", 0),
            ("EXPSET.POP k", 0),
            ("EXPSET.ADDAT k job 1.5e9 HOLDER owner", 0),
            ("EXPSET.ADD k new 999 MAXCARD 2 TRIM", 0),
            ("EXPSET.ADD k job 1 LT HOLDER owner", 1000),
            ("ZREM k job", 0),
            ("ZADD k 1.5e12 job", 0),
            ("ZINCRBY k -99000 job", 1000),
            ("ZREMRANGEBYRANK k 0 1", 0),
            ("ZREMRANGEBYSCORE k -inf +inf", 0),
            ("EVAL \"redis.call('ZREM', 'k', 'job')\" 0", 0),
        ] {
            server.check("DEL k\nEXPSET.ACQUIRE k job 100 owner\nEXPSET.ADD k other inf");
            let waiter = wait(&server, "k job 9 next");
            server.check(free);
            advance(&server, then_ms);
            eprintln!("after {free}");
            waiter.granted();
            server.check("EXPSET.HOLDERS k job WITHPTTL => [next 9000]");
        }
    }
}

#[test]
fn whatever_takes_the_key_away_wakes_its_waiter() {
    for setup in [frozen(), frozen().timer_off()] {
        let server = setup.start();
        for (remove, then_ms) in [
            ("DEL {b}", 0),
            ("UNLINK {b}", 0),
            ("RENAME {b} elsewhere", 0),
            ("MOVE {b} 1", 0),
            ("PEXPIRE {b} 5", 6),
            ("FLUSHDB", 0),
            ("FLUSHALL ASYNC", 0),
            ("SWAPDB 0 1", 0),
            ("ZUNIONSTORE {b} 1 missing", 0),
            ("MULTI\nSET {b} x\nDEL {b}\nEXEC", 0),
            ("DEBUG RELOAD NOSAVE", 0),
        ] {
            for contest in &CONTESTS {
                server.check("FLUSHALL\nSAVE");
                let waiter = contest.queue(&server, "inf");
                server.check(remove);
                advance(&server, then_ms);
                eprintln!("after {remove}");
                waiter.granted();
                server.check("EXPSET.CARD {b} => 1");
            }
        }
    }
}

#[test]
fn a_waiter_follows_the_name_when_another_set_takes_it() {
    let server = frozen().start();
    for replace in [
        "RENAME new k",
        "COPY new k REPLACE",
        "MOVE new 1\nSELECT 1\nRENAME new k\nSELECT 0\nSWAPDB 0 1",
    ] {
        server.check("FLUSHALL\nEXPSET.MADD k a 100 b 100\nEXPSET.ADD new b 1");
        let waiters = [wait(&server, "k a 9 ha"), wait(&server, "k b 9 hb")];
        server.check(replace);
        waiters[0].granted();
        waiters[1].assert_waiting(&server);
        advance(&server, 1000);
        waiters[1].granted();
    }
}

#[test]
fn a_waiter_is_served_in_its_own_database_and_protocol_before_its_next_command() {
    let server = frozen().start();
    for contest in &CONTESTS {
        server.check(&format!("FLUSHALL\nSELECT 7\n{}", contest.take));
        let client = server.connect();
        client.check("HELLO 3\nSELECT 7");
        let waiter = Waiter::start_on(client, &server, &contest.request("next", "inf"));
        waiter.client.send("EXPSET.SUM {b}");
        server.ok(contest.give_back);
        waiter.granted();
        assert_eq!(waiter.client.receive(), server.ok("EXPSET.SUM {b}"));
        server.check("DBSIZE => 1\nSELECT 0\nDBSIZE => 0");
    }
}

#[test]
fn nothing_waits_in_a_transaction_or_a_script() {
    let server = frozen().start();
    for contest in &CONTESTS {
        let request = contest.request("next", "inf");
        let script = format!("EVAL 'return redis.call(unpack(ARGV))' 0 {request}");
        server.check(&format!("FLUSHALL\n{}\nMULTI\n{request}", contest.take));
        assert!(!is_grant(&server.ok("EXEC").items()[0]) && !is_grant(&server.ok(&script)));
        assert_eq!(server.stat("waiting"), 0);
        server.ok(contest.give_back);
        assert!(is_grant(&server.ok(&script)));
    }
}

#[test]
fn deadlines_and_timeouts_pass_on_the_real_clock() {
    let server = Setup::default().timer_off().config("hz 1").start();
    let (mut last, mut sum) = (server.ok("EXPSET.ACQUIRE k job 0.005 h").int(), 0);
    server.ok("EXPSET.ADD k held inf");
    for n in 0..25 {
        let token = server.ok(&format!("EXPSET.ACQUIRE k job 0.005 h{n} WAIT inf")).int();
        assert!(token / 1000 >= last / 1000 + 4, "{token} came early after {last}");
        server.check("EXPSET.ACQUIRE k held 1 h WAIT 0.002 => nil");
        sum += server.ok("EXPSET.MALLOW 1 rate WAIT inf COST 1 1 0.005").items()[0].int();
        last = token;
    }
    assert_eq!(sum, 25);
}

#[test]
fn contending_clients_never_share_a_slot_with_io_threads() {
    let server = Setup::default().config("io-threads 2").config("io-threads-do-reads yes").start();
    // Valkey leaves its threads idle until it is busier than a test can make it.
    server.run("CONFIG SET events-per-io-thread 0");
    server.run("CONFIG SET io-threads-always-active yes");
    let lock_tokens = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for worker in 0..8 {
            let (client, lock_tokens) = (server.connect(), &lock_tokens);
            scope.spawn(move || {
                for round in 0..25 {
                    let name = format!("{worker}:{round}");
                    client
                        .ok(&format!("EXPSET.ACQUIRE slots {name} 999 {name} MAXCARD 3 WAIT inf"))
                        .int();
                    assert!(client.ok("EXPSET.CARD slots").int() <= 3);
                    let token =
                        client.ok(&format!("EXPSET.ACQUIRE locks job 999 {name} WAIT inf")).int();
                    lock_tokens.lock().unwrap().push(token);
                    let spend =
                        format!("EXPSET.MALLOW 1 budget ID {name} WAIT inf WEIGHT 6 10 999");
                    client.check(&format!("EXPSET.RELEASE locks job {name} => 0"));
                    assert!(is_grant(&client.ok(&spend)));
                    client.check(&format!(
                        "EXPSET.SUM budget => 6
                         EXPSET.SETTLE budget {name} 0 => 1
                         EXPSET.RELEASE slots {name} {name} => 0"
                    ));
                }
            });
        }
    });
    assert!(lock_tokens.into_inner().unwrap().is_sorted_by(|a, b| a < b));
    await_waiters(&server, 0);
}

#[test]
fn a_claim_can_be_kept_on_a_key_that_has_gone() {
    let server = frozen().start();
    server.ok("EXPSET.ALLOW a 1 10");
    let first = Waiter::start(&server, "EXPSET.MALLOW 2 a b WAIT inf COST 1 1 10 COST 1 1 15");
    server.ok("EXPSET.ALLOW b 1 15");
    advance(&server, 10_000);
    server.check("EXISTS a ~> 0");
    let second = Waiter::start(&server, "EXPSET.MALLOW 1 a WAIT inf COST 1 1 10");
    advance(&server, 5000);
    first.granted();
    advance(&server, 10_000);
    second.granted();
}

#[test]
fn a_newcomer_does_not_overtake_when_the_keys_own_ttl_has_just_run_out() {
    let server = Setup::frozen().config("hz 1\ndynamic-hz no").start();
    server.check("DEBUG SET-ACTIVE-EXPIRE 0\nEXPSET.ACQUIRE k job 999 owner");
    let waiter = Waiter::start(&server, "EXPSET.ACQUIRE k job 999 next WAIT inf");
    server.ok("PEXPIRE k 5");
    advance(&server, 6);
    server.check("EXPSET.ACQUIRE k job 999 newcomer => nil\nEXPSET.HOLDERS k job => [next]");
    advance(&server, 1);
    waiter.granted();
}

#[test]
fn nothing_waits_on_a_writable_replica() {
    let (_primary, replica) = Setup::default().config("replica-read-only no").start_pair();
    replica.check("EXPSET.ACQUIRE k job 999 owner\nEXPSET.ACQUIRE k job 999 next WAIT inf => nil");
}
