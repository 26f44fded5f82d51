//! Format 2 as it is stored: records are never members, and never outlive theirs.

use std::collections::BTreeMap;

use harness::{Client, Setup, T0};

use crate::native::headers::with_plain_replica;

/// Two names with one hash, and the score of their values.
const TWINS: [&str; 2] = ["u17d5f883cbd7", "u72ecd80cc746"];
const TWINS_SCORE: &str = "8009764501954346";
const BAND: std::ops::Range<f64> = 8e15..8e15 + (1u64 << 49) as f64;

/// Checks a set that only `EXPSET.*` has written against the format, and counts its records.
pub fn assert_well_formed(server: &Client, key: &str) -> usize {
    let stored = server.ok(&format!("ZRANGE {key} 1 -1 WITHSCORES")).texts();
    let entries = stored.chunks(2).map(|pair| (pair[0].as_str(), pair[1].parse::<f64>().unwrap()));
    let (records, members): (BTreeMap<_, _>, BTreeMap<_, _>) =
        entries.partition(|(_, score)| BAND.contains(score));
    let (mut valued, mut latest) = (Vec::new(), BTreeMap::new());
    for record in records.keys() {
        let (length, rest) = record[2..].split_once(':').unwrap();
        let (member, rest) = rest.split_at(length.parse().unwrap());
        assert!(members.contains_key(member), "{record:?} has outlived its member: {stored:?}");
        if record.starts_with("\x1ev") {
            assert!(!valued.contains(&member), "{member} has two values: {stored:?}");
            valued.push(member);
        } else {
            let time: f64 = rest.split_once(':').unwrap().0.parse().unwrap();
            latest.entry(member).and_modify(|latest| *latest = time.max(*latest)).or_insert(time);
        }
    }
    assert!(latest.iter().all(|(member, time)| members[member] == *time), "{stored:?}");
    records.len()
}

#[test]
fn a_set_becomes_format_2_with_its_first_value_or_named_holder() {
    Setup::frozen().start().check(&format!(
        r#"EXPSET.ADD k alice 30
           EXPSET.ADD k alice 30 NX VALUE no HOLDER no => 0
           EXPSET.UPDATE k nobody no => 0
           EXPSET.RELEASE k alice no => -1
           EXPSET.ADDAT k bob 1.5e9 VALUE no HOLDER no => 0
           ZRANGE k 0 -1 WITHSCORES => [__expset__ "-1000000000000000" alice "{due}"]
           EXPSET.UPDATE k alice busy
           ZSCORE k __expset__ => "-1501000000000000"
           EXPSET.ADD k alice inf HOLDER tab
           ZSCORE k __expset__ => "-1503000000000000"
           ZRANGE k 1 -1 => [\x1ev5:alicebusy \x1eh5:alice{due}: \x1eh5:aliceinf:tab alice]
           ZCOUNT k 8259769127293694 8259769127293694 => 1
           ZCOUNT k 8259769127293695 8259769127293695 => 2
           EXPSET.TOUCH w a 60 HOLDER tab
           EXPSET.TOUCH w a 30
           ZSCORE w __expset__ => "-1502000000030000""#,
        due = T0 + 30_000
    ));
}

#[test]
fn no_released_command_shows_or_counts_a_record() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD k gone 1 VALUE x HOLDER h
         EXPSET.ADD k a 5 VALUE x HOLDER h
         EXPSET.ADD k pinned inf VALUE x HOLDER h
         ZADD k 9e15 above 7e15 below 5 low
         COPY k twin
         EXPSET.TOUCH w a 60 VALUE x HOLDER h",
    );
    server.set_clock(1000);
    let all = ["a", "above", "below", "low", "pinned"];
    for listing in ["RANDMEMBER k 99", "UNION 1 k", "INTER 2 k twin", "DIFF 2 k missing"] {
        assert_eq!(server.ok(&format!("EXPSET.{listing}")).sorted(), all, "{listing}");
    }
    let mut drawn = server.ok("EXPSET.RANDMEMBER k -500").sorted();
    drawn.dedup();
    assert_eq!(drawn, all);
    assert_eq!(server.ok("EXPSET.SCAN k 0 COUNT 99").items()[1].sorted(), all);
    let info = server.ok("EXPSET.INFO k");
    let counts =
        ["live", "expired", "persistent", "next_expiry_ms"].map(|name| info.field(name).int());
    assert_eq!(counts, [5, 1, 4, 4000]);
    server.check(
        "EXPSET.CARD k => 5
         EXPSET.INTERCARD 2 k twin => 5
         EXPSET.MEMBERS k => [a pinned above below low]
         EXPSET.MEMBERS k LIMIT 2 2 => [above below]
         EXPSET.MEMBERS k REV LIMIT 1 3 => [below above pinned]
         EXPSET.ADD k b 9 MAXCARD 5 => 0
         EXPSET.ADD k b 9 MAXCARD 6 => 1
         EXPSET.POP k 99 => [a b pinned above below low]
         EXPSET.CARD k => 0
         EXPSET.CARD w WITHIN 30 => 1
         EXPSET.ALLOW w 2 60 => [1 0 0 60000]
         EXPSET.ALLOW w 2 60 => [0 0 59000 60000]
         EXPSET.GET w a => x",
    );
}

#[test]
fn a_scan_in_pages_finds_every_member_with_its_value() {
    let server = Setup::frozen().start();
    server.load((0..300).map(|n| format!("EXPSET.ADD k m{n} 9 VALUE m{n} HOLDER h")));
    let (mut cursor, mut found) = ("0".to_owned(), harness::View::new());
    while found.is_empty() || cursor != "0" {
        let page = server.ok(&format!("EXPSET.SCAN k {cursor} COUNT 7 WITHVALUES")).items();
        cursor = page[0].text();
        found.extend(harness::view_of(&page[1]));
    }
    assert!(
        found.len() == 300 && found.iter().all(|(member, value)| Some(member) == value.as_ref())
    );
}

#[test]
fn members_with_equal_hashes_keep_their_own_records() {
    let [a, b] = TWINS;
    for entries in [128, 0] {
        let server =
            Setup::frozen().config(&format!("zset-max-listpack-entries {entries}")).start();
        server.check(&format!(
            "EXPSET.ADD k {a} 1 VALUE first HOLDER h
             EXPSET.ADD k {b} 9 HOLDER h => 1
             EXPSET.GET k {b} => nil
             EXPSET.ADD k {b} 8 VALUE second HOLDER other
             ZCOUNT k {TWINS_SCORE} {TWINS_SCORE} => 2
             EXPSET.UPDATE k {a} changed
             EXPSET.MEMBERS k WITHVALUES => [{a} changed {b} second]
             EXPSET.HOLDERS k {a} WITHPTTL => [h 1000]
             EXPSET.RELEASE k {a} other => -1
             COPY k removed
             EXPSET.REM removed {b}
             EXPSET.MEMBERS removed WITHVALUES => [{a} changed]
             EXPSET.HOLDERS removed {a} => [h]
             COPY k orphaned
             EXPSET.UPDATE orphaned {a} again
             ZREM orphaned {a}"
        ));
        server.set_clock(2000);
        for key in ["k", "orphaned"] {
            server.check(&format!(
                "ZCARD {key} ~> 5
                 EXPSET.GET {key} {b} => second
                 EXPSET.HOLDERS {key} {b} => [other h]"
            ));
        }
    }
}

#[test]
fn a_name_that_a_record_has_reads_moves_and_removes_nothing() {
    let server = Setup::frozen().start();
    let (value, holder) = ("\x1ev1:ax", "\x1eh1:ainf:h");
    server.check(&format!(
        "EXPSET.ADD k a inf VALUE x HOLDER h
         EXPSET.TOUCH w a 9 VALUE x
         SADD plain {value} {holder}
         EXPSET.MADD lookalikes a inf {value} 9 {holder} 9"
    ));
    let before = server.digest();
    for name in [value, holder] {
        server.check(&format!(
            "EXPSET.MISMEMBER k {name} => [0]
             EXPSET.TTL k {name} => -2
             EXPSET.GET k {name} => nil
             EXPSET.HOLDERS k {name} => []
             EXPSET.REM k {name} => 0
             EXPSET.RELEASE k {name} '' => -1
             EXPSET.UPDATE k {name} y => 0
             EXPSET.ADD k {name} 9 => -record
             EXPSET.ADD k {name} 9 MAXCARD 1 TRIM => -record
             EXPSET.MADD k b 9 {name} 9 => -record"
        ));
        server.run(&format!("EXPSET.ADDAT k {name} 1.5e9"));
    }
    server.check(&format!(
        "EXPSET.TOUCH w {value} 60 => -record
         EXPSET.INTERCARD 2 plain k => 0
         EXPSET.INTER 2 k lookalikes => [a]
         EXPSET.ADD lookalikes a 5 VALUE x => -record
         EXPSET.UPDATE lookalikes a x => -record
         EXPSET.ADD lookalikes a inf HOLDER h => -record"
    ));
    assert_eq!(server.ok("EXPSET.DIFF 2 plain k").items().len(), 2);
    assert_eq!(server.digest(), before);

    // Outside the band such a name is a member like any other.
    server.check(&format!(
        "EXPSET.ADD lookalikes {value} 9 VALUE own
         EXPSET.MGET lookalikes a {value} => [nil own]
         EXPSET.REM lookalikes a => 1
         EXPSET.CARD lookalikes => 2"
    ));
}

#[test]
fn what_has_expired_clashes_with_nothing_evicted_or_not() {
    let server = Setup::frozen().timer_off().start();
    let (value, stale) = ("\x1ev1:ax", format!("\x1eh1:b{}:lapses", T0 + 1000));
    server.check(&format!(
        "EXPSET.ADD k a 1 VALUE x
         EXPSET.ADD k b 1 HOLDER lapses
         EXPSET.ADD k b 9 HOLDER stays
         EXPSET.MADD lookalike a 9 {value} 1"
    ));
    server.set_clock(1000);
    server.check(&format!(
        "EXPSET.MADD k {value} 5 {stale} 6 => 2
         EXPSET.ADD k a 9 => 1
         EXPSET.ADD k b 9 HOLDER stays
         EXPSET.MGET k a b => [nil nil]
         EXPSET.CARD k => 4
         EXPSET.UPDATE lookalike a x => 1
         EXPSET.MEMBERS lookalike WITHVALUES => [a x]"
    ));
}

#[test]
fn a_member_in_the_band_stops_a_conversion() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD k a 9\nZADD k 8.1e15 native");
    let before = server.digest();
    server.check(
        "EXPSET.UPDATE k a x => -record
         EXPSET.ADD k b 9 HOLDER h => -record
         EXPSET.MEMBERS k => [a native]",
    );
    assert_eq!(server.digest(), before);
}

#[test]
fn empty_and_binary_names_and_values_stay_apart() {
    let every_byte: Vec<u8> = (0..=255).collect();
    let words: [&[u8]; 7] = [b"", b"1", b"1:", b":", b"inf:", b"\0\r\n\x1e", &every_byte];
    with_plain_replica(Setup::frozen(), |server| {
        for (member, value) in words.iter().zip(words.iter().rev()) {
            for holder in words {
                server.run_bytes(&[
                    b"EXPSET.ADD",
                    b"k",
                    member,
                    b"9",
                    b"HOLDER",
                    holder,
                    b"VALUE",
                    value,
                ]);
            }
        }
        let mut sorted = words.map(<[u8]>::to_vec);
        sorted.sort();
        for (member, value) in words.iter().zip(words.iter().rev()) {
            assert_eq!(server.run_bytes(&[b"EXPSET.GET", b"k", member]).bytes(), *value);
            let holders = server.run_bytes(&[b"EXPSET.HOLDERS", b"k", member]).items();
            assert!(holders.iter().map(|holder| holder.bytes()).eq(sorted.clone()));
            assert_eq!(server.run_bytes(&[b"EXPSET.RELEASE", b"k", member, value]).int(), 6);
        }
        server.check("EXPSET.CARD k => 7\nEXPSET.POP k 6\nZCARD k => 9");
    });
}

#[test]
fn records_go_with_their_member_by_every_path() {
    for rules in ["", "k STREAM left"] {
        with_plain_replica(Setup::frozen().timer_off().rules(rules), |server| {
            for (time, leave) in [
                (0, "EXPSET.REM k a"),
                (0, "EXPSET.POP k"),
                (0, "EXPSET.RELEASE k a h\nEXPSET.RELEASE k a ''"),
                (0, "EXPSET.ADD k c 9 MAXCARD 2 TRIM\nEXPSET.REM k c"),
                (0, "EXPSET.ADDAT k a 1.5e9\nEXPSET.ADDAT k a 1.5e9 HOLDER h"),
                (1000, "EXPSET.REM k a"),
                (1000, "EXPSET.MADD k a 1\nZREM k a"),
                (2000, "CONFIG SET expset.active-expire yes\nZSCORE k a ~> nil"),
            ] {
                server.set_clock(0);
                server.check(
                    "DEL k\nEXPSET.ADD k a 1 VALUE x HOLDER h\nEXPSET.ADD k a 1\nEXPSET.ADD k b 9",
                );
                server.set_clock(time);
                server.check(&format!("{leave}\nZRANGE k 0 -1 => [__expset__ b]"));
            }
        });
    }
}

#[test]
fn the_timer_bounds_a_batch_by_bytes_and_by_records() {
    let large = format!("VALUE {}", "x".repeat(200_000));
    let holders = (0..100).map(|n| format!("HOLDER h{n}")).collect();
    for options in [vec![large], holders] {
        let server = Setup::frozen().timer_off().start();
        server.ok("EXPSET.ADD k stays inf");
        server.load((0..40).flat_map(|n| {
            options.iter().map(move |option| format!("EXPSET.ADD k m{n} 1 {option}"))
        }));
        server.set_clock(2000);
        server.check("CONFIG SET expset.active-expire yes expset.slice-us 1000000\nZCARD k ~> 2");
        // Each visit is one batch, and so few members would otherwise fit in one.
        assert!(server.stat("key_visits") >= 4, "{}", server.stat("key_visits"));
        assert_eq!(server.stat("expired_members"), 40);
    }
}
