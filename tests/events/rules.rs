//! `expset.rules`, and the sets that they adopt.

use harness::{Server, Setup, T0, pack};

#[test]
fn a_preview_shows_what_a_rule_would_do_and_changes_nothing() {
    let server = Setup::frozen().start();
    server.check(
        "ZADD z 1893455000 old 1893455990.5 recent -1 forever
         EXPSET.INFO z adopt S window 60 => [source preview kind window unit s window_ms 60000 live 2 expired 1 persistent 1 next_expiry_ms 50500]
         EXPSET.INFO z ADOPT ms DEADLINE => [source preview kind deadline unit ms window_ms 0 live 3 expired 0 persistent 3 next_expiry_ms -1]
         EXPSET.INFO missing ADOPT ms DEADLINE => nil
         ZCARD z => 3
         CONFIG SET expset.rules 'z ADOPT s WINDOW 60'
         ZRANGE z 0 -1 ~> [forever recent]
         EXPSET.INFO z => [source rule kind window unit s window_ms 60000 live 2 expired 0 persistent 1 next_expiry_ms 50500]",
    );
}

#[test]
fn an_adopted_set_keeps_its_layout_its_scores_and_its_ttl() {
    let server =
        Setup::frozen().rules("d:* ADOPT s DEADLINE GRACE 1; w:* ADOPT us WINDOW 60").start();
    server.check(
        r#"EXPSET.ADD d:1 a 1.25 => 1
           ZADD d:1 1893456100.5 native
           EXPIRE d:1 500
           ZRANGE d:1 0 -1 WITHSCORES => [a 1893456001.25 native 1893456100.5]
           EXPSET.PTTL d:1 a => 2250
           EXPSET.TOUCH w:1 a 60 => 1
           ZRANGE w:1 0 -1 WITHSCORES => [a "1893456000000000"]
           EXPSET.TOUCH w:1 a 30 => -fixes its window at 60 seconds
           EXPSET.TOUCH w:new a 90 => -fixes its window
           EXPSET.ADD w:new a 1 => -EXPSET.TOUCH
           EXPSET.TOUCH d:new a 1 => -EXPSET.ADD"#,
    );
    server.set_clock(3000);
    server.check("ZRANGE d:1 0 -1 ~> [native]\nTTL d:1 => 497");
}

#[test]
fn plain_writes_to_an_adopted_set_are_noticed() {
    let server = Setup::frozen().rules("a:* ADOPT ms DEADLINE").start();
    server.await_info("expset_scanning", "0");
    server.check(&format!(
        "ZADD source {T0} a
         ZADD a:added {T0} a
         ZADD a:lowered {} a
         ZINCRBY a:lowered -9999 a
         ZRANGESTORE a:ranged source 0 -1
         ZINTERSTORE a:intersected 1 source
         COPY source a:copied
         KEYS * ~> [source]",
        T0 + 9999
    ));
}

#[test]
fn a_header_outranks_a_rule_until_the_set_has_no_live_member() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD k a 1
         CONFIG SET expset.rules 'k ADOPT s WINDOW 60'
         EXPSET.ADD k b 1 => 1",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.ADD k c 1 => -EXPSET.TOUCH
         ZCARD k => 3
         EXPSET.TOUCH k c 60 => 1
         ZRANGE k 0 -1 => [c]",
    );
}

#[test]
fn ignore_and_db_carve_out_exceptions() {
    let server = Setup::frozen().rules("k:keep IGNORE; k:* DB 1 ADOPT s DEADLINE").start();
    server.check(
        "ZADD k:other-db 1.5e9 a
         SELECT 1
         ZADD k:keep 1.5e9 a
         ZADD k:go 1.5e9 a
         KEYS * ~> [k:keep]
         SELECT 0
         EXPSET.CARD k:other-db => -WRONGTYPE",
    );
}

#[test]
fn a_swap_brings_sets_under_a_rule_for_their_new_database() {
    let server = Setup::frozen().rules("k DB 1 ADOPT s DEADLINE").start();
    server.await_info("expset_scanning", "0");
    server.check("ZADD k 1.5e9 a\nSWAPDB 0 1\nSELECT 1\nDBSIZE ~> 0");
}

#[test]
fn removing_a_rule_stops_eviction() {
    let server = Setup::frozen().rules("k ADOPT ms DEADLINE").start();
    server.check("EXPSET.ADD k a 1\nCONFIG SET expset.rules ''");
    server.set_clock(1000);
    server.await_info("expset_tracked_keys", "0");
    server.check("ZCARD k => 1");
}

#[test]
fn a_bad_value_is_refused_whole() {
    Setup::default().rules("old PUBLISH").start().check(&format!(
        "CONFIG SET expset.rules 'a PUBLISH; b ADOPT sec DEADLINE' => -rule 2 'b ADOPT sec DEADLINE': syntax error at 'sec'
         CONFIG SET expset.rules '{}' => -at most 256 rules
         CONFIG SET expset.rules {} => -64 KiB
         CONFIG SET expset.rules 'new PUBLISH' expset.slice-us 0 => -between 1 and 1000000
         CONFIG GET expset.rules => [expset.rules old PUBLISH]",
        "k IGNORE;".repeat(257),
        "k".repeat(70_000),
    ));
}

#[test]
fn configs_survive_a_rewrite_and_a_restart() {
    let mut server = Server::start();
    let rules = b"\"odd\\ \xff#* ADOPT ms DEADLINE;\n k:*  adopt s window 0.5 stream left:{} ;";
    assert!(!server.run_bytes(&[b"CONFIG", b"SET", b"expset.rules", rules]).is_error());
    server.check("CONFIG SET expset.slice-us 250 expset.active-expire no\nCONFIG REWRITE");
    server.restart();
    assert_eq!(server.ok("CONFIG GET expset.rules").field("expset.rules").bytes(), rules);
    server.check(
        r#"CONFIG GET expset.slice-us => [expset.slice-us "250"]
           CONFIG GET expset.active-expire => [expset.active-expire no]
           EXPSET.ADD k:1 a 1 => -EXPSET.TOUCH
           CONFIG SET expset.rules ''
           CONFIG REWRITE"#,
    );
    server.restart();
    server.check("EXPSET.ADD k:1 a 1 => 1");
}

#[test]
fn a_rule_matches_what_keys_matches() {
    let server = Setup::frozen().start();
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |alphabet: &[u8], longest| -> Vec<u8> {
        (0..random.usize(1..=longest)).map(|_| *random.choice(alphabet).unwrap()).collect()
    };
    let mut keys: Vec<_> =
        (0..60).map(|_| word(b"aabc]^-\\*\0\xe9", 3)).chain([Vec::new()]).collect();
    keys.sort();
    keys.dedup();
    keys.iter().for_each(|key| _ = server.run_bytes(&[b"ZADD", key, b"1", b"a"]));
    let cards: Vec<u8> = keys.iter().flat_map(|key| pack(&[&b"EXPSET.CARD"[..], key])).collect();
    // A final backslash would escape the space after the pattern.
    for pattern in
        (0..1000).map(|_| word(b"abc**?[[]]^-\\\0\xe9", 6)).filter(|word| !word.ends_with(b"\\"))
    {
        let rule = [&pattern[..], b" ADOPT s DEADLINE"].concat();
        assert!(!server.run_bytes(&[b"CONFIG", b"SET", b"expset.rules", &rule]).is_error());
        let mut listed: Vec<_> =
            server.run_bytes(&[b"KEYS", &pattern]).items().iter().map(|key| key.bytes()).collect();
        listed.sort();
        server.send_packed(&cards);
        let adopted: Vec<_> =
            keys.iter().filter(|_| !server.receive().is_error()).cloned().collect();
        assert_eq!(adopted, listed, "{}", pattern.escape_ascii());
    }
}

#[test]
fn every_answer_and_eviction_agree_on_the_boundary_millisecond() {
    let rules =
        "s ADOPT s WINDOW 0.007; ms ADOPT ms DEADLINE GRACE 0.007; us ADOPT us WINDOW 0.007";
    let server = Setup::frozen().rules(rules).config("hz 500").start();
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..60 {
        let stored = round * 1000 + random.i64(0..900);
        let micros = if round % 2 == 0 { 0 } else { random.i64(1..1000) };
        let whole = T0 + stored;
        let (key, score) = match round % 3 {
            0 => ("s", format!("{}.{:03}{micros:03}", whole / 1000, whole % 1000)),
            1 => ("ms", format!("{whole}.{micros:03}")),
            _ => ("us", format!("{whole}{micros:03}")),
        };
        let deadline = stored + 7 + i64::from(micros > 0);
        server.set_clock(deadline - 1);
        // An expired companion shows that the timer has looked, a millisecond too early.
        server.check(&format!(
            "ZADD {key} +inf never {score} a {} companion
             ZSCORE {key} companion ~> nil
             EXPSET.ISMEMBER {key} a => 1
             EXPSET.CARD {key} => 2
             EXPSET.PTTL {key} a => 1
             CONFIG SET expset.active-expire no",
            score.replacen("18", "17", 1)
        ));
        server.set_clock(deadline);
        server.check(&format!(
            "EXPSET.ISMEMBER {key} a => 0
             EXPSET.CARD {key} => 1
             EXPSET.PTTL {key} a => -2
             CONFIG SET expset.active-expire yes
             ZCARD {key} ~> 1"
        ));
    }
}
