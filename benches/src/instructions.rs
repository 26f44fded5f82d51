//! The instructions that the whole server runs for each hot path, by callgrind, with the AOF on.
//! Unlike times, these hardly move on a busy machine.

use std::thread::{self, sleep};
use std::time::Duration;

use harness::{Server, Setup, unix_ms};

use crate::load::{Pipe, member};
use crate::report::{Report, grouped};
use crate::rivals::builds;

const CALLS: usize = 2000;
const RULES: &str = "adopted ADOPT ms DEADLINE; fed FEED feed; streamed:* STREAM left";
/// In 2017.
const LONG_AGO: i64 = 1_500_000_000_000;

/// A name, and a command that is sent once for each `n` below [`CALLS`]. In it, `<n>` is that number,
/// `<new>` the member with that number, `<old>` one of 100 members, and `<ttl>` one to two hours.
/// They run in this order on one server, so a row may rely on those above it.
const COMMANDS: &[(&str, &str)] = &[
    ("`ADD`, a new member", "EXPSET.ADD large <new> <ttl>"),
    ("`ADD`, a renewal among 2,000", "EXPSET.ADD large <new> <ttl>"),
    ("`ADD`, a renewal among 100", "EXPSET.ADD small <old> <ttl>"),
    ("`ADD`, a new key", "EXPSET.ADD key:<n> a <ttl>"),
    ("`TOUCH`, a new member", "EXPSET.TOUCH window <new> 3600"),
    ("`ADD` with a new `VALUE`", "EXPSET.ADD values <old> <ttl> VALUE status:<n>"),
    ("`ADD` with a `HOLDER`", "EXPSET.ADD holders <old> <ttl> HOLDER tab"),
    ("`ADD`, a join with a feed", "EXPSET.ADD fed <new> <ttl>"),
    ("`ISMEMBER`", "EXPSET.ISMEMBER large <new>"),
    ("`GET`", "EXPSET.GET values <old>"),
    ("`CARD`", "EXPSET.CARD large"),
    ("`MEMBERS`, 10 of them", "EXPSET.MEMBERS small LIMIT 0 10"),
    ("`MEMBERS`, 10 with values", "EXPSET.MEMBERS values LIMIT 0 10 WITHVALUES"),
    ("`REM`", "EXPSET.REM large <new>"),
    ("`REM` with a feed", "EXPSET.REM fed <new>"),
    ("`POP`", "EXPSET.POP window"),
    ("`ALLOW`, allowed", "EXPSET.ALLOW limit 2000 3600"),
    ("`ALLOW`, refused", "EXPSET.ALLOW limit 2000 3600"),
    ("`ALLOW` with a `WEIGHT`", "EXPSET.ALLOW budget 1000000 3600 WEIGHT 7"),
    ("`ZADD`, an adopted set", "ZADD adopted 9000000<ttl>00 <new>"),
    ("`ZADD`, not our set", "ZADD other <ttl> <new>"),
    ("`SET`", "SET string:<n> x"),
];

/// A name, and the key that member `<n>` expires from. Each key also has a member that stays.
const EVICTIONS: &[(&str, &str)] = &[
    ("Evicting, one member from each set", "due:<n>"),
    ("The same, with `STREAM`", "streamed:<n>"),
    ("Evicting from one large set", "due"),
    ("The same, with `STREAM`", "streamed:all"),
];

pub fn run(report: &mut Report) {
    let builds = builds();
    let counts: Vec<_> = thread::scope(|scope| {
        let threads = builds.iter().map(|(_, setup)| scope.spawn(|| count_all(setup.clone())));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let columns = Vec::from_iter(builds.iter().map(|(name, _)| *name)).join(" | ");
    report.table(
        "Instructions for each call or member, with the AOF on",
        &format!("Path | {columns}"),
    );
    for (row, (name, _)) in COMMANDS.iter().chain(EVICTIONS).enumerate() {
        let ours = counts[0][row];
        let baseline = counts[1..].iter().map(|other| {
            format!(" | {} ({:.3}x)", grouped(other[row] / CALLS), ours as f64 / other[row] as f64)
        });
        report.row(&format!("{name} | {}{}", grouped(ours / CALLS), String::from_iter(baseline)));
    }
}

fn count_all(setup: Setup) -> Vec<usize> {
    // Callgrind slows the server some fifty times. So it gets fewer cron runs and longer slices,
    // or their fixed costs would count that many times too much.
    let setup = setup.config("hz 1\ndynamic-hz no\nexpset.slice-us 100000");
    let setup = setup.config("appendonly yes\nappendfsync no\nslowlog-log-slower-than -1");
    let server = setup.rules(RULES).under_callgrind().start();
    server.ok("EXPSET.SNAPSHOT fed feed");
    server.await_info("expset_scanning", "0");
    let (mut pipe, mut random) = (Pipe::to(&server), fastrand::Rng::with_seed(1));
    let mut counts = Vec::new();
    for (_, command) in COMMANDS {
        let lines = Vec::from_iter((0..CALLS).map(|n| {
            let line = command.replace("<n>", &n.to_string()).replace("<new>", &member(n));
            let ttl = random.u32(3600..7200).to_string();
            line.replace("<old>", &member(n % 100)).replace("<ttl>", &ttl)
        }));
        counts.push(server.instructions(|| pipe.run(lines)));
    }
    counts.extend(EVICTIONS.iter().map(|(_, key)| count_eviction(&server, &mut pipe, key)));
    assert_eq!(server.info("total_error_replies"), "0");
    counts
}

fn count_eviction(server: &Server, pipe: &mut Pipe, key: &str) -> usize {
    server.check("FLUSHALL\nCONFIG SET expset.active-expire no");
    let (key, later) = (|n: usize| key.replace("<n>", &n.to_string()), unix_ms() + 3_600_000);
    pipe.run((0..CALLS).map(|n| {
        let due = LONG_AGO + n as i64;
        format!("ZADD {} -1e15 __expset__ {later} stays {due} {}", key(n), member(n))
    }));
    let expected = server.stat("expired_members") + CALLS as i64;
    let count = server.instructions(|| {
        server.ok("CONFIG SET expset.active-expire yes");
        // The polls are counted too, so they are few and cheap.
        while server.ok(&format!("ZCARD {}", key(CALLS - 1))).int() > 2 {
            sleep(Duration::from_millis(250));
        }
    });
    assert_eq!(server.stat("expired_members"), expected);
    count
}
