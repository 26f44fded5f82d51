//! Key names are bytes, and a proposed rule reaches exactly the keys that it was measured on.

use harness::{Setup, T0};

use crate::support::*;

#[test]
fn no_name_disturbs_the_terminal_or_breaks_its_rule() {
    let server = Setup::frozen().start();
    let prefixes: [&[u8]; 10] = [
        b"two words",
        b"x; * ADOPT s WINDOW 1; y",
        b"st*r",
        b"wh?t[ab]",
        b"back\\",
        b"\"quoted' $HOME",
        b"\x1b[2J\x07red\r\nline",
        b"nul\0\xff\xfe",
        "gr\u{f6}\u{df}e\u{202e}\u{9b}".as_bytes(),
        b"\xac\xed\x00\x05t\x00\x0ajava",
    ];
    let [past, ahead] = [-DAY, 100].map(|offset| (T0 / 1000 + offset).to_string());
    let keys = prefixes.map(|prefix| [prefix, b":1"].concat());
    for key in &keys {
        server.run_bytes(&[b"ZADD", key, past.as_bytes(), b"a", ahead.as_bytes(), b"b"]);
        server.run_bytes(&[b"EXPSET.ADD", &[&b"live"[..], key].concat(), b"a", b"60"]);
    }
    let bystanders = ["star:1", "whata:1", "other"];
    server.load(bystanders.map(|key| scores(key, [1, 2, 1_200_000_000])));

    let (url, first) = (url(&server), audit(&server));
    let asked =
        first["patterns"].as_array().unwrap().iter().filter(|it| it["question"].is_object());
    let safe: Vec<_> = asked.map(|it| it["pattern"].as_str().unwrap()).collect();
    let page = text(&naming(&url, &safe));
    for output in [&page, &text(&[&url]), &text(&[&url, "--json"])] {
        let is_safe = |c: char| c == '\n' || c == ' ' || c.is_ascii_graphic() || c.is_alphabetic();
        assert!(output.chars().all(is_safe), "{output:?}");
    }
    // The server reads an inline command's quotes as it reads those of its config file.
    let line = page.lines().find(|line| line.starts_with("  expset.rules")).unwrap();
    server.send_packed(format!("CONFIG SET {line}\r\n").as_bytes());
    assert!(server.receive().matches("OK"));
    for key in &keys {
        harness::eventually("the eviction", || server.run_bytes(&[b"ZCARD", key]).int() == 1);
    }
    bystanders.iter().for_each(|key| server.check(&format!("EXPSET.RULE {key} => nil")));
}

#[test]
fn a_glob_that_reaches_into_another_pattern_comes_with_an_exception() {
    let server = Setup::frozen().start();
    for n in 0..30 {
        server.load([
            leaking(&format!("user:{n}")),
            scores(&format!("user:{n}:best"), [1, 2, 1_200_000_000]),
            leaking(&format!("user:{n}:jobs")),
        ]);
    }
    let report = audit_naming(&server, &["user:*"]);
    let rules = "user:*:best IGNORE; user:*:jobs IGNORE; user:* ADOPT s DEADLINE";
    assert_eq!(report["rules"], rules);
    assert!(
        text(&naming(&url(&server), &["user:*"]))
            .contains("Put first: user:*:best IGNORE; user:*:jobs IGNORE")
    );
    apply(&server, rules);
    server.await_info("expset_expired_members", "90");
    assert_eq!(pattern(&report, "user:*")["proposal"]["frees"][0]["members"], 90);
    server.check("ZCARD user:1 => 2\nZCARD user:1:best => 3\nZCARD user:1:jobs => 5");
}

#[test]
fn names_with_nothing_in_common_get_no_rule() {
    let server = plain_server();
    server.load(["17", "18", "''"].map(leaking));
    let report = audit_naming(&server, &["*"]);
    assert_eq!(pattern(&report, "*")["keys"], 3);
    assert_eq!(report["rules"], "");
}
