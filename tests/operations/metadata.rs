//! What the server knows about each command: arity, keys, docs and ACLs.

use harness::{Server, skip};

pub fn command_names(server: &Server) -> Vec<String> {
    server.ok("COMMAND LIST FILTERBY PATTERN expset.*").sorted()
}

#[test]
fn every_command_has_arity_flags_key_specs_and_docs() {
    let server = Server::start();
    let writers = [
        "add", "addat", "paddat", "madd", "touch", "allow", "update", "snapshot", "acquire",
        "mallow", "settle", "rem", "pop", "release",
    ];
    let since_0_4 = ["inbox", "receive", "watch", "unwatch", "waiters"];
    let since_0_3 = ["acquire", "mallow", "settle", "feedcheck"];
    let since_0_2 = [
        "update", "get", "mget", "release", "holders", "sum", "snapshot", "rule", "scankeys",
        "help",
    ];
    let names = command_names(&server);
    assert_eq!(names.len(), 41);
    for name in names {
        let position = writers.iter().position(|writer| name == format!("expset.{writer}"));
        let info = server.ok(&format!("COMMAND INFO {name}")).items()[0].items();
        let (flags, categories, specs) = (info[2].texts(), info[6].sorted(), info[8].items());
        let has = |flag: &str| flags.contains(&flag.to_owned());
        assert_eq!(
            (has("write"), has("readonly")),
            (position.is_some(), position.is_none()),
            "{name}"
        );
        assert_eq!(has("denyoom"), position.is_some_and(|position| position < 10), "{name}");
        let has_keys = !["expset.help", "expset.scankeys", "expset.inbox", "expset.receive"]
            .contains(&name.as_str());
        assert_eq!(
            specs.last().map(|spec| spec.field("flags").texts().remove(0)),
            has_keys.then(|| if has("write") { "RW" } else { "RO" }.to_owned()),
            "{name}"
        );
        if server.is_at_least(7, 2) {
            let expected =
                if has("write") { ["@sortedset", "@write"] } else { ["@read", "@sortedset"] };
            assert!(
                expected.iter().all(|category| categories.contains(&(*category).into())),
                "{name}"
            );
            let blocks =
                ["expset.acquire", "expset.mallow", "expset.receive"].contains(&name.as_str());
            assert_eq!(categories.contains(&"@blocking".into()), blocks, "{name}");
        }
        let docs = server.ok(&format!("COMMAND DOCS {name}")).field(&name);
        assert!(
            docs.field("summary").text().ends_with('.')
                && docs.field("complexity").text().contains("O(")
        );
        assert_eq!(docs.to_string().contains("type key"), has_keys, "{name}");
        let since = match &name["expset.".len()..] {
            short if since_0_4.contains(&short) => "0.4.0",
            short if since_0_3.contains(&short) => "0.3.0",
            short if since_0_2.contains(&short) => "0.2.0",
            _ => "0.1.0",
        };
        assert_eq!(docs.field("since").text(), since, "{name}");
        let extra =
            if ["expset.help", "expset.inbox"].contains(&name.as_str()) { "extra" } else { "" };
        server.check(&format!("{name} {extra} => -wrong number of arguments"));
    }
}

#[test]
fn keys_and_their_access_are_found() {
    Server::start().check(
        "COMMAND GETKEYSANDFLAGS EXPSET.ADD k GET 1 => [[k [RW update]]]
         COMMAND GETKEYSANDFLAGS EXPSET.SNAPSHOT k f => [[k [RO access]] [f [RW access update]]]
         COMMAND GETKEYSANDFLAGS EXPSET.REM k a => [[k [RW delete]]]
         COMMAND GETKEYSANDFLAGS EXPSET.POP k => [[k [RW access delete]]]
         COMMAND GETKEYSANDFLAGS EXPSET.CARD k => [[k [RO]]]
         COMMAND GETKEYSANDFLAGS EXPSET.INTERCARD 2 a b LIMIT 1 => [[a [RO access]] [b [RO access]]]",
    );
}

#[test]
fn leases_budgets_and_feed_checks_name_their_keys_and_options() {
    let server = Server::start();
    server.check(
        "COMMAND GETKEYS EXPSET.ACQUIRE k m 1 h WAIT 1 => [k]
         COMMAND GETKEYS EXPSET.SETTLE k id 1 => [k]
         COMMAND GETKEYS EXPSET.MALLOW 2 a b ID c COST 1 1 1 COST 1 1 1 => [a b]
         COMMAND GETKEYS EXPSET.FEEDCHECK 2 a b 1 0-0 1 0-0 => [a b]",
    );
    for (name, tokens) in [
        ("acquire", "MAXCARD VALUE WAIT INBOX"),
        ("allow", "COST WEIGHT PEEK FORCE ID"),
        ("mallow", "ID PEEK FORCE WAIT INBOX COST WEIGHT"),
        ("snapshot", "WITHVALUES WITHEPOCH"),
    ] {
        let docs = server.ok(&format!("COMMAND DOCS expset.{name}")).to_string();
        assert!(tokens.split(' ').all(|token| docs.contains(&format!("token {token}"))), "{docs}");
    }
}

#[test]
fn every_key_of_a_budget_needs_permission() {
    Server::start().check(
        "ACL SETUSER worker on nopass +@all ~ours %R~theirs
         AUTH worker x
         EXPSET.ACQUIRE theirs m 1 h WAIT inf => -NOPERM
         EXPSET.SETTLE theirs r 1 => -NOPERM
         EXPSET.MALLOW 2 ours theirs COST 1 1 9 COST 1 1 9 => -NOPERM
         EXPSET.MALLOW 2.0 ours theirs COST 1 1 9 COST 1 1 9 => -NOPERM
         EVAL \"return redis.call('EXPSET.MALLOW', '1.0', 'theirs', 'COST', 1, 1, 9)\" 0 => -permission
         EXPSET.FEEDCHECK 2.0 theirs secret 1 0-0 1 0-0 => -NOPERM
         EXPSET.FEEDCHECK 1 theirs 1 0-0 => [0]
         DBSIZE => 0",
    );
}

#[test]
fn key_permissions_are_exact() {
    let server = Server::start();
    server.check(
        "EXPSET.ADD ours a 100
         EXPSET.ADD secret a 100
         ACL SETUSER reader on nopass +@all %R~ours
         ACL SETUSER writer on nopass +@all %W~ours
         AUTH reader x
         EXPSET.MEMBERS ours => [a]
         EXPSET.INTER 1 ours => [a]
         EXPSET.ADD ours b 1 => -NOPERM
         EXPSET.POP ours => -NOPERM
         EXPSET.MEMBERS secret => -NOPERM
         EXPSET.UNION 2 ours secret => -NOPERM
         EXPSET.UNION 2.0 ours secret => -NOPERM
         EXPSET.UNION ' 2' ours secret => -NOPERM
         EXPSET.UNION 0.2e1 ours secret => -NOPERM
         EXPSET.UNION +2 ours secret => -NOPERM
         EXPSET.DIFF 02 secret ours => -NOPERM
         EXPSET.INTERCARD 2e0 ours secret LIMIT 1 => -NOPERM
         EXPSET.INTERCARD 1.0 ours LIMIT 1 => 1
         EVAL \"return redis.call('EXPSET.UNION', '1.0', 'secret')\" 0 => -permission
         EVAL \"return redis.call('EXPSET.UNION', '1.0', 'ours')\" 0 => [a]
         EXPSET.UNION 2147483647 ours secret => -numkeys
         AUTH writer x
         EXPSET.ADD ours b 100 MAXCARD 1 TRIM => 1
         EXPSET.ADD ours c 100 MAXCARD 1 TRIM GET => -NOPERM
         EXPSET.TOUCH ours c 100 MAXCARD 1 TRIM ' get ' => -NOPERM
         EVAL \"return redis.call('EXPSET.ADD', 'ours', 'c', 9, 'MAXCARD', 1, 'TRIM', 'GET')\" 0 => -permission
         EXPSET.MEMBERS ours => -NOPERM
         EXPSET.POP ours => -NOPERM
         EXPSET.REM ours b => 1",
    );
}

#[test]
fn acl_categories_cover_the_commands() {
    let server = Server::start();
    if !server.is_at_least(7, 2) {
        return skip("Redis 7.0 gives module commands no ACL categories");
    }
    server.check(
        "ACL SETUSER reader on nopass ~* +@read
         ACL SETUSER no-zsets on nopass ~* +@all -@sortedset
         ACL SETUSER never-blocks on nopass ~* +@all -@blocking
         AUTH never-blocks x
         EXPSET.ACQUIRE k a 1 h => -NOPERM
         EXPSET.MALLOW 1 k COST 1 1 1 => -NOPERM
         EXPSET.SETTLE k r 1 => 0
         AUTH reader x
         EXPSET.MEMBERS k => []
         EXPSET.ADD k a 1 => -NOPERM
         AUTH no-zsets x
         EXPSET.MEMBERS k => -NOPERM",
    );
}

#[test]
fn module_list_shows_the_crates_version() {
    let parts = env!("CARGO_PKG_VERSION").split('.').map(|part| part.parse::<i64>().unwrap());
    let modules = Server::start().ok("MODULE LIST").items();
    let ours = modules.iter().find(|module| module.field("name").text() == "expset").unwrap();
    assert_eq!(ours.field("ver").int(), parts.fold(0, |version, part| version * 100 + part));
}

/// The AOF's client has no ACL user, and asking the server for its name would crash it.
#[test]
fn a_caller_without_a_user_may_read() {
    let mut server = harness::Setup::default().aof().start();
    server.kill();
    let command = harness::pack(&["EXPSET.ADD", "k", "a", "99", "MAXCARD", "1", "TRIM", "GET"]);
    std::fs::write(server.path("appendonlydir/appendonly.aof.1.incr.aof"), command).unwrap();
    server.restart();
    server.check("EXPSET.MEMBERS k => [a]");
}

#[test]
fn taking_a_category_from_all_takes_its_commands_on_every_server() {
    Server::start().check(
        "ACL SETUSER reader on nopass ~* +@all -@write
         ACL SETUSER writer on nopass ~* +@all -@read
         ACL SETUSER no-zsets on nopass ~* +@all -@sortedset
         ACL SETUSER no-zadd on nopass ~* +@all -zadd
         ACL SETUSER named on nopass %W~* +expset.add
         ACL SETUSER partly on nopass ~* +@all -@write '(+@write ~own:*)'
         AUTH named x
         EXPSET.ADD k a 99 => 1
         AUTH no-zadd x
         EXPSET.ADD k b 99 => 1
         AUTH reader x
         EXPSET.CARD k => 2
         EXPSET.ADD k c 99 => -NOPERM
         EXPSET.POP k => -NOPERM
         EXPSET.REM k a => -NOPERM
         EXPSET.SNAPSHOT k feed => -NOPERM
         EXPSET.ACQUIRE k c 99 h => -NOPERM
         EXPSET.MALLOW 1 limit COST 1 1 1 => -NOPERM
         EXPSET.MALLOW 1.0 limit COST 1 1 1 => -NOPERM
         EVAL \"return redis.call('EXPSET.POP', 'k')\" 0 => -permission
         AUTH writer x
         EXPSET.REM k a => 1
         EXPSET.MEMBERS k => -NOPERM
         EXPSET.CARD k => -NOPERM
         AUTH no-zsets x
         EXPSET.MEMBERS k => -NOPERM
         EXPSET.REM k b => -NOPERM
         AUTH partly x
         EXPSET.ADD own:1 a 99 => 1
         EXPSET.ADD k a 99 => -NOPERM
         EXPSET.MEMBERS k => [b]",
    );
}
