//! `RULE`, `SCANKEYS`, `HELP`, the rules' digest and the warning about a shadowed rule.

use harness::{Client, Server, Setup};

use crate::operations::metadata::command_names;

#[test]
fn rule_names_what_applies_to_a_key_that_need_not_exist() {
    let rules = "room:0 IGNORE; room:*  feed f:{room:*} STREAM left:{} LINK a:* LINK b DB 0";
    Setup::default().rules(rules).start().check(
        "EXPSET.RULE other => nil
         EXPSET.RULE room:0 => [number 1 rule room:0 IGNORE stream nil feed nil links []]
         HELLO 3
         EXPSET.RULE room:{7} => {number 2 rule room:* feed f:{room:*} STREAM left:{} LINK a:* LINK b DB 0 stream left:{7} feed f:{room:{7}} links [a:{7} b]}
         SELECT 1
         EXPSET.RULE room:1 => nil
         DBSIZE => 0",
    );
}

fn scan_keys(client: &Client, options: &str) -> Vec<String> {
    let (mut cursor, mut keys) = ("0".to_owned(), Vec::new());
    loop {
        let page = client.ok(&format!("EXPSET.SCANKEYS {cursor} {options}")).items();
        cursor = page[0].text();
        keys.extend(page[1].texts());
        if cursor == "0" {
            keys.sort();
            keys.dedup();
            return keys;
        }
    }
}

#[test]
fn scankeys_finds_only_expiring_sets_on_a_replica_too() {
    let (primary, replica) =
        Setup::frozen().timer_off().rules("adopted* ADOPT s DEADLINE").start_pair();
    primary.check(
        "DEBUG POPULATE 500
         EXPSET.ADD timed a 9
         EXPSET.ADD forever a inf VALUE v
         ZADD adopted 2e9 a
         ZADD adopted:expired 1.5e9 a
         SET adopted:text x
         ZADD points 5 a",
    );
    replica.catch_up_with(&primary);
    for server in [&primary, &replica] {
        assert_eq!(scan_keys(server, ""), ["adopted", "forever", "timed"]);
        assert_eq!(scan_keys(server, "count 1e3 match *e[dr]"), ["adopted", "forever", "timed"]);
        assert_eq!(scan_keys(server, "MATCH t*"), ["timed"]);
    }
    primary.check(
        "EXPSET.SCANKEYS x => -invalid cursor\nEXPSET.SCANKEYS 0 TYPE set => -expected MATCH",
    );
}

#[test]
fn scankeys_shows_no_more_than_scan_would() {
    let server = Server::start();
    server.check(
        r#"EXPSET.ADD ours a 99
           EXPSET.ADD secret a 99
           ACL SETUSER no-scan on nopass ~* +@all -scan
           ACL SETUSER tenant on nopass ~ours +@all
           AUTH no-scan x
           EXPSET.SCANKEYS 0 => -NOPERM
           EVAL "return redis.call('EXPSET.SCANKEYS', 0)" 0 => -permission
           AUTH tenant x"#,
    );
    assert_eq!(scan_keys(&server, ""), ["ours"]);
    let renamed = Setup::default().config("rename-command SCAN \"\"").start();
    renamed.check("EXPSET.ADD k a 9 => 1\nEXPSET.SCANKEYS 0 => -refused");
}

#[test]
fn help_has_every_commands_syntax() {
    let server = Server::start();
    let lines = server.ok("EXPSET.HELP").texts();
    for name in command_names(&server) {
        let is_its_line = |line: &&String| line.split(' ').next() == Some(&name.to_uppercase());
        assert_eq!(lines.iter().filter(is_its_line).count(), 1, "{name}");
    }
    for syntax in [
        "EXPSET.MADD key member ttl [member ttl ...]",
        "EXPSET.HOLDERS key member [WITHPTTL|WITHPTIME]",
        "EXPSET.INFO key [ADOPT (s|ms|us) (DEADLINE [GRACE seconds]|WINDOW seconds)]",
    ] {
        assert!(lines.iter().any(|line| line == syntax), "{syntax} is not in {lines:#?}");
    }
}

#[test]
fn the_digest_is_equal_where_the_rules_mean_the_same() {
    let server = Setup::default().rules("a:* PUBLISH STREAM left").start();
    let other = Server::start();
    let digest = || other.stat("rules_digest");
    assert_ne!(digest(), server.stat("rules_digest"));
    other.ok("CONFIG SET expset.rules ' a:*  stream left maxlen 1e6 publish ;'");
    assert_eq!(digest(), server.stat("rules_digest"));
    other.check("CONFIG SET expset.rules 'a:* STREAM' => -missing");
    assert_eq!(digest(), server.stat("rules_digest"));
}

#[test]
fn a_shadowed_rule_is_accepted_with_a_warning() {
    let server = Setup::default().rules("a:* DB 1 IGNORE; a:1 PUBLISH; a:* PUBLISH").start();
    assert!(!server.log().contains("shadowed"));
    server.ok("CONFIG SET expset.rules 'a:* PUBLISH; b IGNORE; a:%s:* IGNORE'");
    assert!(
        server
            .log()
            .contains("rule 3 'a:%s:* IGNORE' is shadowed and never applies: rule 1 'a:* PUBLISH'")
    );
}

#[test]
fn a_name_that_is_probably_a_mistake_is_accepted_with_a_warning() {
    let warnings = |server: &Server, name: &str| {
        let log = server.log();
        log.lines()
            .filter(|line| line.contains(" # <module> expset: rule") && line.contains(name))
            .count()
    };
    let server = Setup::default().rules("a:* STREAM left FEED feed:*; b:* STREAM left").start();
    assert_eq!(warnings(&server, ""), 0);
    for (rules, name) in [
        ("room:* STREAM left:*", "left:*"),
        ("a:* FEED mixed; b:* STREAM mixed", "mixed"),
        ("a:* STREAM tagged:{}; b:* FEED tagged:{}", "tagged:{}"),
    ] {
        server.ok(&format!("CONFIG SET expset.rules '{rules}'"));
        assert_eq!(warnings(&server, name), 1, "{rules}");
        assert_eq!(warnings(&Setup::default().rules(rules).start(), name), 1, "{rules}");
    }
}
