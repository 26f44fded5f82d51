//! The instructions that the whole server runs for each hot path, by callgrind, with the AOF on.
//! Unlike times, these hardly move on a busy machine.

use std::thread::{self, sleep};
use std::time::Duration;

use harness::{Server, Setup, unix_ms};

use crate::inbox::Inbox;
use crate::load::{Pipe, member};
use crate::report::{Report, grouped};

const CALLS: usize = 2000;
/// The most that a path may run, as a multiple of the other build's count.
const TARGET: f64 = 1.02;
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
    (
        "`MALLOW` with an `ID`",
        "EXPSET.MALLOW 2 calls tokens ID <new> COST 1 2000 3600 WEIGHT 7 1000000 3600",
    ),
    ("`SETTLE`", "EXPSET.SETTLE tokens <new> 3"),
    ("`ACQUIRE`", "EXPSET.ACQUIRE leases <new> <ttl> holder"),
    ("`RELEASE`", "EXPSET.RELEASE leases <new> holder"),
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
    let other_build = std::env::var("EXPSET_BASELINE").ok().filter(|path| !path.is_empty());
    let other_build = other_build.map(|path| std::path::absolute(path).unwrap());
    let (ours, theirs) = thread::scope(|scope| {
        let setup = other_build.map(|path| Setup::default().module(path.to_str().unwrap()));
        let theirs = setup.map(|setup| scope.spawn(|| count_all(setup)));
        (count_all(Setup::default()), theirs.map(|thread| thread.join().unwrap()))
    });
    let other = theirs.as_ref().map(|_| format!(" | The other build (target: {TARGET}x)"));
    report.table(
        "Instructions for each call or member, with the AOF on",
        &format!("Path | expset{}", other.unwrap_or_default()),
    );
    for (row, (name, _)) in COMMANDS.iter().chain(EVICTIONS).enumerate() {
        let other = theirs.as_ref().map(|theirs| {
            format!(
                " | {} ({:.3}x)",
                grouped(theirs[row] / CALLS),
                ours[row] as f64 / theirs[row] as f64
            )
        });
        report.row(&format!(
            "{name} | {}{}",
            grouped(ours[row] / CALLS),
            other.unwrap_or_default()
        ));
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
    // The module has short cuts for a server on which nothing is watched.
    let inbox =
        server.has_command("expset.watch").then(|| Inbox::watching(&server, &["elsewhere".into()]));
    let (mut pipe, mut random) = (Pipe::to(&server), fastrand::Rng::with_seed(1));
    let mut counts = Vec::new();
    for (_, command) in COMMANDS {
        let lines = Vec::from_iter((0..CALLS).map(|n| {
            let line = command.replace("<n>", &n.to_string()).replace("<new>", &member(n));
            let ttl = random.u32(3600..7200).to_string();
            line.replace("<old>", &member(n % 100)).replace("<ttl>", &ttl)
        }));
        counts.push(server.instructions(|| pipe.run(lines)));
        inbox.iter().for_each(Inbox::discard_messages);
    }
    for (_, key) in EVICTIONS {
        counts.push(count_eviction(&server, &mut pipe, key));
        inbox.iter().for_each(Inbox::discard_messages);
    }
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
