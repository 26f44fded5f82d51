//! With large values and names, what a command holds, replicates and announces is bounded in bytes.

use std::io::Read;

use harness::{Server, Setup, T0};

use crate::native::headers::with_plain_replica;

const MIB: usize = 1 << 20;
const SIZE: usize = MIB / 4;
/// Of members, in a set of 40 MiB.
const COUNT: usize = 160;

fn large(n: usize) -> String {
    format!("{n:x<8}") + &"x".repeat(SIZE - 8)
}

fn run(server: &Server, line: &str) {
    assert!(!server.run_bytes(&Vec::from_iter(line.split(' ').map(str::as_bytes))).is_error());
}

/// The members `m0`, `m1`... with a large value each. `command` has `@` for the member.
fn add_values(server: &Server, count: usize, command: &str) {
    for n in 0..count {
        run(server, &format!("{} VALUE {}", command.replace('@', &format!("m{n}")), large(n)));
    }
}

#[test]
fn a_reply_that_outgrows_the_output_limit_is_dropped_early() {
    let setup = Setup::default().rules("values FEED feed");
    let server = setup.config("client-output-buffer-limit normal 2mb 0 0").start();
    add_values(&server, COUNT, "EXPSET.ADD values @ 9999");
    (0..COUNT).for_each(|n| run(&server, &format!("EXPSET.ADD names {} 9999", large(n))));
    for command in [
        &format!("MGET values{}", " m0".repeat(COUNT)),
        &format!("RANDMEMBER values -{COUNT} WITHVALUES"),
        &format!("RANDMEMBER values {} WITHVALUES", COUNT - 1),
        &format!("RANDMEMBER names -{COUNT}"),
        "MEMBERS values WITHVALUES",
        "MEMBERS values REV WITHPTTL WITHVALUES",
        "MEMBERS names",
        "MEMBERS names REV",
        "SNAPSHOT values feed WITHVALUES",
    ] {
        let growth = server.peak_growth(|| {
            let client = server.connect();
            client.send(&format!("EXPSET.{command}"));
            client.into_socket().read_to_end(&mut Vec::new()).expect("it was not dropped");
        });
        assert!(growth < 16 * MIB, "{command:.40} took {growth} bytes");
    }
}

#[test]
fn a_read_that_shows_no_value_holds_few() {
    let server = Server::start();
    add_values(&server, COUNT, "EXPSET.ADD k @ 9999");
    for command in ["MEMBERS k", "RANDMEMBER k 150", "UNION 1 k", "INTER 2 k k", "INFO k"] {
        let growth = server.peak_growth(|| _ = server.ok(&format!("EXPSET.{command}")));
        assert!(growth < 16 * MIB, "{command} took {growth} bytes");
    }
}

#[test]
fn a_scan_holds_few_values_at_once_and_still_finds_every_member() {
    let server = Server::start();
    add_values(&server, COUNT, "EXPSET.ADD k @ 9999");
    for (options, expected) in [("", COUNT), ("MATCH m7", 1), ("WITHVALUES", COUNT)] {
        let (mut cursor, mut found) = ("0".to_owned(), std::collections::BTreeSet::new());
        let growth = server.peak_growth(|| {
            loop {
                let page = server.ok(&format!("EXPSET.SCAN k {cursor} COUNT 1000 {options}"));
                let page = page.items();
                found.extend(page[1].texts().into_iter().filter(|text| text.starts_with('m')));
                cursor = page[0].text();
                if cursor == "0" {
                    break;
                }
            }
        });
        assert!(growth < 16 * MIB, "SCAN {options} took {growth} bytes");
        assert_eq!(found.len(), expected, "SCAN {options}");
    }
}

#[test]
fn a_removal_without_a_feed_holds_few_values_at_once() {
    let server = Server::start();
    let members: String = (0..COUNT).map(|n| format!(" m{n}")).collect();
    for removal in [format!("POP k {COUNT}"), format!("REM k{members}")] {
        add_values(&server, COUNT, "EXPSET.ADD k @ 9999");
        let growth = server.peak_growth(|| _ = server.ok(&format!("EXPSET.{removal}")));
        assert!(growth < 16 * MIB, "{removal:.20} took {growth} bytes");
        server.check("EXISTS k => 0");
    }
}

#[test]
fn a_removal_or_a_replacement_replicates_no_value() {
    // Each starts with a header, `stays`, and `m0` and `m1` with their values, due in one second.
    let cases = [
        (0, "EXPSET.REM k m0 m1", 2),
        (0, "EXPSET.POP k 2", 2),
        (0, "EXPSET.RELEASE k m0 ''", 4),
        (0, "EXPSET.ADDAT k m0 1.5e9", 4),
        (0, "EXPSET.ADD k new 9 MAXCARD 3 TRIM", 5),
        (0, "EXPSET.UPDATE k m0 small", 6),
        (0, "EXPSET.ADD k m0 9 VALUE small", 6),
        (0, "EXPSET.ADD k m0 9", 6),
        (0, "EXPSET.ADD k m0 9 HOLDER h", 8),
        (0, "ZREM k m0\nEXPSET.ADD k m0 9", 5),
        (0, "ZREM k m0 m1\nCONFIG SET expset.active-expire yes", 2),
        (0, "ZUNIONSTORE result 1 k\nZCARD result ~> 3", 6),
        (1000, "EXPSET.MADD k m0 9 m1 9", 4),
        (1000, "CONFIG SET expset.active-expire yes", 2),
    ];
    with_plain_replica(Setup::frozen(), |server| {
        for (wait, script, entries_left) in cases {
            server.check("CONFIG SET expset.active-expire no\nDEL k\nEXPSET.ADD k stays inf");
            add_values(server, 2, "EXPSET.ADD k @ 1");
            server.set_clock(server.now() - T0 + wait);
            let before = server.number("master_repl_offset");
            server.check(&format!("{script}\nZCARD k ~> {entries_left}"));
            let replicated = server.number("master_repl_offset") - before;
            assert!((1..2000).contains(&replicated), "{script} replicated {replicated} bytes");
            // The next case would hide a difference on the replica.
            server.ok(&format!("COPY k after:{before}"));
        }
    });
}

#[test]
fn a_removal_spares_a_strangers_entry_at_its_records_score() {
    with_plain_replica(Setup::frozen(), |server| {
        // This is the score of alice's value, from the example in `docs/design.md`.
        server.check("EXPSET.ADD k bob 9 VALUE x\nZADD k 8259769127293694 stranger");
        for removal in ["EXPSET.REM k alice", "EXPSET.UPDATE k alice small\nEXPSET.POP k"] {
            run(server, &format!("EXPSET.ADD k alice 1 VALUE {}", large(0)));
            server.check(&format!("{removal}\nZCARD k => 4\nZCOUNT k 8e15 8.6e15 => 2"));
        }
    });
}

#[test]
fn a_write_announces_few_bytes_of_what_has_expired_and_the_timer_the_rest() {
    const EXPIRED: usize = 40;
    let writes = [
        ("EXPSET.ADD k @ 1", "EXPSET.ADD k new 9"),
        ("EXPSET.ADD k @ 1", "EXPSET.MADD k new 9 m7 9"),
        ("EXPSET.TOUCH k @ 1", "EXPSET.TOUCH k new 1"),
        ("EXPSET.TOUCH k @ 1", "EXPSET.ALLOW k 9 1"),
    ];
    let server = Setup::frozen().rules("k STREAM left").start();
    for ((fill, write), survivor) in writes.iter().flat_map(|case| [(case, false), (case, true)]) {
        server.check("FLUSHALL\nCONFIG SET expset.active-expire no");
        add_values(&server, EXPIRED, fill);
        if survivor {
            server.ok("ZADD k +inf survivor");
        }
        server.set_clock(server.now() - T0 + 1000);
        server.ok(write);
        let bytes = server.ok("XLEN left").int() as usize * SIZE;
        assert!(bytes <= 2 * MIB, "{write} announced {bytes} bytes");
        server.check(&format!("CONFIG SET expset.active-expire yes\nXLEN left ~> {EXPIRED}"));
    }
}
