//! Passwords, ACLs and TLS, and one clear line when it cannot get in.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use harness::Setup;
use tempfile::TempDir;

use crate::support::*;

/// The `ACL SETUSER` line of the manual.
fn documented_user() -> &'static str {
    include_str!("../../docs/audit.md")
        .lines()
        .find(|line| line.starts_with("ACL SETUSER"))
        .unwrap()
}

#[test]
fn the_documented_user_is_enough_and_each_missing_permission_is_named() {
    let server = Setup::frozen().start();
    server.load([
        leaking("tokens:1"),
        "EXPSET.ADD room a 60".into(),
        "SELECT 2".into(),
        leaking("tokens:2"),
    ]);
    let url = url(&server).replace("//", "//audit:secret@");
    server.ok(documented_user());
    assert_eq!(json(&[&url])["sorted_sets"], 3);
    for needed in [
        "info",
        "scan",
        "time",
        "select",
        "zcard",
        "zscore",
        "zrange",
        "zcount",
        "pttl",
        "memory|usage",
        "expset.rule",
        "expset.info",
    ] {
        server.ok(&format!("{} -{needed}", documented_user()));
        assert_fails(&[&url], &format!("its ACL needs +{needed}"));
    }
    server.ok(&format!("{} resetkeys %R~tokens:*", documented_user()));
    assert_fails(&[&url], "its ACL needs %R~*");
    assert_eq!(json(&[&url, "--match", "tokens:*"])["sorted_sets"], 2);
}

#[test]
fn a_password_comes_from_the_url_or_the_environment_and_is_never_shown() {
    let server = plain_server();
    server.check("ACL SETUSER ann on '>p@ss/1' ~* +@all\nCONFIG SET requirepass hunter2");
    let with = |login: &str| url(&server).replace("//", &format!("//{login}@"));
    assert!(!text(&[&with(":hunter2")]).contains("hunter2"));
    text(&[&with("ann:p%40ss%2F1")]);
    let mut from_environment = command(&[&url(&server), "--user", "ann"]);
    assert!(from_environment.env("REDISCLI_AUTH", "p@ss/1").output().unwrap().status.success());

    assert_fails(&[&url(&server)], "needs a password");
    assert_fails(&[&with("ann")], "a user needs a password");
    assert!(!assert_fails(&[&with("ann:hunter2")], "password was refused").contains("hunter2"));
    assert!(!assert_fails(&[&with("ann:hunter2/x")], "percent-encoded").contains("hunter2"));
}

#[test]
fn an_address_needs_no_scheme() {
    let server = Setup::default().without_module().config("unixsocket socket").start();
    server.ok("ZADD top 1 a");
    for address in
        [&format!("127.0.0.1:{}", server.port()), server.path("socket").to_str().unwrap()]
    {
        assert_eq!(json(&[address])["sorted_sets"], 1);
    }
}

#[test]
fn a_server_that_is_down_silent_or_something_else_gets_one_line() {
    let folder = TempDir::new().unwrap();
    assert_fails(&[folder.path().join("socket").to_str().unwrap()], "cannot connect to");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let web_server = thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        (listener, socket)
    });
    assert_fails(&[&address], "does not answer as Redis does");
    let _still_open = web_server.join().unwrap();
    assert_fails(&[&address, "--timeout", "1"], "no answer in time");
}

#[test]
fn a_server_without_memory_usage_is_read_all_the_same() {
    let server = Setup::frozen().without_module().config("rename-command MEMORY \"\"").start();
    server.load([leaking("tokens:1")]);
    let report = audit_naming(&server, &["tokens:*"]);
    assert_eq!(report["rules"], "tokens:* ADOPT s DEADLINE");
    assert!(report["warnings"][0].as_str().unwrap().contains("no MEMORY USAGE"));
}

#[test]
fn it_sends_no_faster_than_its_rate() {
    let server = plain_server();
    server.load((0..100).map(|n| scores(&format!("top:{n}"), [1])));
    let started = Instant::now();
    text(&[&url(&server), "--rate", "1000"]);
    // Each set takes six commands.
    assert!(started.elapsed() >= Duration::from_millis(600));
}

#[test]
fn tls_with_a_private_authority_and_a_client_certificate() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let certify = |name: &str, extra: &str| {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
            -keyout {name}.key -out {name}.crt {extra}"
        );
        let made =
            Command::new("openssl").args(words.split_whitespace()).current_dir(&folder).output();
        assert!(made.as_ref().unwrap().status.success(), "{made:?}");
    };
    certify("ca", "");
    certify(
        "node",
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    let (ca, cert, key) = (file("ca.crt"), file("node.crt"), file("node.key"));
    // On the real clock, by which the certificates are valid.
    let server = Setup::default().without_module().start();
    server.ok("ZADD top 1 a");
    // The harness's connection stays open while its port turns to TLS.
    server.ok("CONFIG SET port 0");
    server.ok(&format!(
        "CONFIG SET tls-ca-cert-file {ca} tls-cert-file {cert} tls-key-file {key} tls-port {}",
        server.port()
    ));
    let (plain, secure) = (url(&server), url(&server).replace("redis:", "rediss:"));

    for trust in [&["--cacert", &ca][..], &["--insecure"]] {
        let report = json(&[&[&secure, "--cert", &cert, "--key", &key], trust].concat());
        assert_eq!(report["sorted_sets"], 1);
    }
    assert_fails(&[&secure, "--cert", &cert, "--key", &key], "--cacert");
    assert_fails(&[&secure, "--cacert", &ca], "--cert and --key");
    assert_fails(&[&secure, "--cacert", &file("none")], "cannot read");
    assert_fails(&[&plain], "rediss://");
    assert_fails(&[&plain, "--cacert", &ca], "rediss://");
}
