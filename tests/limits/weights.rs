//! `ALLOW` with `WEIGHT`, `PEEK` and `FORCE`, and `SUM`.

use fastrand::Rng;
use harness::{Cluster, Server, Setup, T0};

use crate::native::headers::with_plain_replica;

const MAX_WEIGHT: i128 = 1_000_000_000_000;
const WINDOWS: [i64; 3] = [10, 100, 1000];

/// The plain list of calls that the module must agree with: each one's time and weight.
#[derive(Default)]
struct Calls(Vec<(i64, i128)>);

impl Calls {
    fn sum(&self, window: i64, now: i64) -> i128 {
        self.0.iter().filter(|(time, _)| time + window > now).map(|(_, weight)| weight).sum()
    }

    fn passes(&self, limits: &[(i128, i64)], weight: i128, now: i64) -> bool {
        limits.iter().all(|(max, window)| self.sum(*window, now) + weight <= *max)
    }

    /// The reply to the call, and its `retry_ms`.
    fn allow(
        &mut self,
        limits: &[(i128, i64)],
        weight: i128,
        mode: &str,
        now: i64,
    ) -> (String, i64) {
        let allowed = self.passes(limits, weight, now);
        if mode == "FORCE" || (allowed && mode != "PEEK") {
            self.0.push((self.0.last().map_or(now, |(time, _)| now.max(*time)), weight));
        }
        let room = limits.iter().map(|(max, window)| (max - self.sum(*window, now)).max(0)).min();
        let deadlines = self.0.iter().flat_map(|(time, _)| WINDOWS.map(|window| time + window));
        let retry = match allowed {
            true => 0,
            false => deadlines
                .filter(|at| *at > now && self.passes(limits, weight, *at))
                .min()
                .map_or(-1, |at| at - now),
        };
        let reset = self.0.last().map_or(0, |(time, _)| (time + WINDOWS[2] - now).max(0));
        (format!("[{} {} {retry} {reset}]", u8::from(allowed), room.unwrap()), retry)
    }
}

fn agrees_with_a_list_of_calls(setup: Setup, seed: u64) {
    let (server, mut random) = (setup.config("hz 500").start(), Rng::with_seed(seed));
    let (mut calls, mut now, mut latest, mut retries) = (Calls::default(), 0, 0, 0);
    for step in 0..3000 {
        let scale = if step / 500 % 2 == 0 { 100 } else { MAX_WEIGHT };
        // The longest window comes every time, so the set's own never changes.
        let limits = &[(3 * scale, 10), (8 * scale, 100), (25 * scale, 1000)][random.usize(..3)..];
        let mode = random.choice(["", "", "", "PEEK", "FORCE"]).unwrap();
        let weight = match random.u8(..10) {
            0 => 0,
            1 if mode == "FORCE" => MAX_WEIGHT.min(30 * scale),
            1 => scale,
            _ => random.i128(1..=scale),
        };
        let words: String =
            limits.iter().map(|(max, ms)| format!("{max} {} ", *ms as f64 / 1e3)).collect();
        let command = format!("EXPSET.ALLOW k {words} WEIGHT {weight}");
        let (reply, retry) = calls.allow(limits, weight, mode, now);
        let within = random.choice(WINDOWS).unwrap();
        server.check(&format!(
            "{command} {mode} => {reply}\nEXPSET.SUM k WITHIN {} => {}",
            within as f64 / 1e3,
            calls.sum(within, now)
        ));
        if retry > 0 && random.u8(..10) == 0 {
            for (time, verdict) in [(now + retry - 1, 0), (now + retry, 1)] {
                server.set_clock(time);
                assert_eq!(server.ok(&format!("{command} PEEK")).items()[0].int(), verdict);
            }
            (now, retries) = (now + retry, retries + 1);
        } else if random.u8(..4) == 0 {
            let step = random.choice([1, 1, 9, 40, 300, -3]).unwrap();
            // A step back revives what the timer has yet to remove, so none is taken over a deadline.
            let revives =
                |(time, _): &(i64, _)| (now + step + 1..=latest).contains(&(time + WINDOWS[2]));
            // Past the shortest window, the calls are given new times. `clock.rs` tests that.
            let redates = latest - (now + step) > WINDOWS[0];
            now += if redates || calls.0.iter().any(revives) { step.abs() } else { step };
            server.set_clock(now);
        }
        latest = latest.max(now);
        calls.0.retain(|(time, _)| time + 2 * WINDOWS[2] > now);
    }
    assert!(retries > 20, "{retries}");
}

#[test]
fn with_the_timer_on() {
    agrees_with_a_list_of_calls(Setup::frozen(), 1);
}

#[test]
fn with_the_timer_off_and_a_skiplist() {
    agrees_with_a_list_of_calls(
        Setup::frozen().timer_off().config("zset-max-listpack-entries 0"),
        2,
    );
}

/// Each starts as a set would be after a long life, as the format's page gives it.
#[test]
fn totals_pass_2_to_the_53_and_2_to_the_64() {
    let server = Setup::frozen().start();
    for total in [(1u128 << 53) - 2, (1 << 64) - 2] {
        server.check(&format!(
            "DEL k
             ZADD k -1504000000060000 __expset__ {T0} 00000000ffffffff:{total}:1
             EXPSET.ALLOW k 10 60 WEIGHT 3 => [1 6 0 60000]
             EXPSET.ALLOW k 10 60 WEIGHT 7 => [0 6 60000 60000]
             EXPSET.SUM k => 4
             ZRANGE k -1 -1 => [0000000100000000:{}:3]",
            total + 1
        ));
    }
    server.check(&format!(
        "ZADD k {T0} 0000000100000001:{}:1
         EXPSET.SUM k => 18446744073709551619
         EXPSET.ALLOW k 9007199254740993 60 WEIGHT 1 PEEK => [0 0 60000 60000]
         EXPSET.ALLOW new 9007199254740993 60 WEIGHT 1 => [1 9007199254740992 0 60000]",
        1u128 << 65
    ));
}

#[test]
fn peek_changes_nothing() {
    let server = Setup::frozen().timer_off().aof().config("notify-keyspace-events KA").start();
    server.check("EXPSET.ALLOW k 5 60 WEIGHT 4\nEXPSET.ALLOW counted 1 60\nEXPSET.ALLOW stale 1 1");
    server.set_clock(1000);
    let listener = server.connect();
    listener.ok("PSUBSCRIBE *");
    let state = || (server.digest(), server.info("aof_current_size"));
    let before = state();
    server.check(
        "WATCH k counted stale missing
         EXPSET.ALLOW k 5 3600 WEIGHT 1 PEEK => [1 1 0 59000]
         EXPSET.ALLOW k 5 60 peek weight 2.0 => [0 1 59000 59000]
         EXPSET.ALLOW counted 1 60 PEEK => [0 0 59000 59000]
         EXPSET.ALLOW stale 9 60 WEIGHT 2 PEEK => [1 9 0 0]
         EXPSET.ALLOW missing 9 60 7 1 PEEK => [1 7 0 0]
         MULTI
         EXEC => []
         PUBLISH end end",
    );
    assert_eq!((listener.receive().texts()[2].as_str(), state()), ("end", before));
}

#[test]
fn force_runs_up_a_debt_that_has_to_age_out() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.ALLOW k 10 60 WEIGHT 8 FORCE => [1 2 0 60000]
         EXPSET.ALLOW counted 2 60 COST 3 FORCE => [0 0 -1 60000]
         EXPSET.SUM counted => 3",
    );
    server.set_clock(20_000);
    server.check(
        "EXPSET.ALLOW k 10 60 WEIGHT 25 FORCE => [0 0 -1 60000]
         EXPSET.ALLOW k 10 60 WEIGHT 0 => [0 0 60000 60000]
         EXPSET.SUM k => 33
         EXPSET.CARD k => 2",
    );
    server.set_clock(80_000);
    server.check("EXISTS k counted ~> 0\nEXPSET.SUM k => 0");
}

#[test]
fn refusals_name_the_cause_and_change_nothing() {
    let server = Setup::frozen().rules("adopted ADOPT ms WINDOW 60").start();
    server.check("EXPSET.ALLOW k 10 60 WEIGHT 4\nEXPSET.ALLOW counted 10 60\nEXPSET.ADD s a 9");
    let before = server.digest();
    server.check(
        "EXPSET.ALLOW k 10 99 WEIGHT -1 => -invalid WEIGHT '-1': must be at least 0
         EXPSET.ALLOW k 10 99 WEIGHT 1.5 => -not a whole number
         EXPSET.ALLOW k 1e13 99 WEIGHT 1000000000001 => -at most 1000000000000
         EXPSET.ALLOW k 10 99 WEIGHT 1 COST 1 => -WEIGHT and COST
         EXPSET.ALLOW k 10 99 WEIGHT 1 PEEK FORCE => -PEEK and FORCE
         EXPSET.ALLOW k 99 9 10 99 WEIGHT 11 => -could never pass
         EXPSET.ALLOW k 10 99 WEIGHT 11 PEEK => -could never pass
         EXPSET.ALLOW adopted 10 60 WEIGHT 1 => -an adopted set cannot have weights
         EXPSET.ALLOW counted 10 99 WEIGHT 1 => -not a weighted set
         EXPSET.ALLOW s 10 99 WEIGHT 1 => -deadline set
         EXPSET.SUM s WITHIN 5 => -deadline set
         EXPSET.SUM s => 1",
    );
    let call = "0000000000000000:0:4";
    for command in [
        "ALLOW k 10 99",
        "TOUCH k a 99",
        "ADD k a 9",
        "POP k",
        "REM k @",
        "RELEASE k @ ''",
        "UPDATE k @ x",
    ] {
        server.check(&format!("EXPSET.{} => -is a weighted set", command.replace('@', call)));
    }
    assert_eq!(server.digest(), before);
}

#[test]
fn native_edits_cause_no_panic_and_no_negative_sum() {
    let (server, mut random) = (Setup::frozen().start(), Rng::with_seed(3));
    let (max, none) = (u128::MAX, "0000000000000000");
    let names = [
        "x".into(),
        format!("{none}:0:7"),
        format!("{none}:{max}:9"),
        format!("ffffffffffffffff:{max}:{}", u64::MAX),
    ];
    for step in 0..600 {
        server.set_clock(step * 7);
        let time = (T0 + step * 7 + random.i64(-99..99)) as f64 + 0.5;
        let score = random.choice([time, 1.0, f64::INFINITY]);
        server.run(&match random.u8(..4) {
            0 => "ZPOPMAX k".into(),
            1 => "ZREMRANGEBYRANK k 1 1".into(),
            _ => format!("ZADD k {} {}", score.unwrap(), random.choice(&names).unwrap()),
        });
        let reply = server.run("EXPSET.ALLOW k 20 0.5 WEIGHT 5 FORCE");
        if reply.matches("-WRONGTYPE") || step % 50 == 0 {
            server.ok("DEL k");
            continue;
        }
        assert!(reply.items()[1].int() >= 0 && reply.items()[2].int() >= -1, "{reply}");
        assert!(!server.ok("EXPSET.SUM k").to_string().contains('-'));
    }
}

fn spend(server: &Server) {
    server.check("EXPSET.ALLOW {b} 100 3600 WEIGHT 30\nEXPSET.ALLOW {b} 100 3600 WEIGHT 50");
}

fn assert_goes_on(server: &Server) {
    let verdicts = [21, 20].map(|weight| {
        server.ok(&format!("EXPSET.ALLOW {{b}} 100 3600 WEIGHT {weight}")).items()[0].int()
    });
    assert_eq!(verdicts, [0, 1]);
    server.check("EXPSET.SUM {b} => 100");
}

#[test]
fn a_weighted_set_survives_a_replica_a_restart_and_a_migration() {
    with_plain_replica(Setup::frozen(), spend);
    let mut server = Setup::default().aof().start();
    spend(&server);
    server.restart();
    assert_goes_on(&server);
    let cluster = Cluster::start(Setup::default(), false);
    spend(&cluster.nodes[0]);
    let slot = cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("{b}", 0, 1);
    cluster.end_migration(slot, 1);
    assert_goes_on(&cluster.nodes[1]);
}
