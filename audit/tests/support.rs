//! Runs the command, and fills sorted sets around a stopped clock.

use std::process::{Command, Output};

use harness::{Server, Setup, T0};
use serde_json::Value;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

pub fn plain_server() -> Server {
    Setup::frozen().without_module().start()
}

pub fn url(server: &Server) -> String {
    format!("redis://127.0.0.1:{}", server.port())
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_expset-audit"));
    command.env_remove("REDISCLI_AUTH").args(arguments);
    command
}

#[track_caller]
pub fn text(arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = command(arguments).output().unwrap();
    // No progress bar either, as this is no terminal.
    assert_eq!(String::from_utf8_lossy(&stderr), "");
    assert!(status.success());
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["--json"]].concat())).unwrap()
}

#[track_caller]
pub fn audit(server: &Server) -> Value {
    json(&[&url(server)])
}

/// The arguments for an audit in which those patterns are named as safe.
pub fn naming<'a>(url: &'a str, safe: &[&'a str]) -> Vec<&'a str> {
    safe.iter().flat_map(|pattern| ["--safe", pattern]).chain([url]).collect()
}

#[track_caller]
pub fn audit_naming(server: &Server, safe: &[&str]) -> Value {
    json(&naming(&url(server), safe))
}

#[track_caller]
pub fn assert_warns(report: &Value, parts: &[&str]) {
    let warnings = report["warnings"].to_string();
    assert!(parts.iter().all(|part| warnings.contains(part)), "no {parts:?} in {warnings}");
}

/// The command must fail with one line, which says that.
#[track_caller]
pub fn assert_fails(arguments: &[&str], saying: &str) -> String {
    let Output { status, stdout, stderr } = command(arguments).output().unwrap();
    let line = String::from_utf8(stderr).unwrap();
    assert!(line.contains(saying), "no '{saying}' in: {line}");
    assert_eq!((status.code(), stdout.len(), line.lines().count()), (Some(1), 0, 1), "{line}");
    line
}

#[track_caller]
pub fn pattern<'a>(report: &'a Value, glob: &str) -> &'a Value {
    let found =
        report["patterns"].as_array().unwrap().iter().find(|found| found["pattern"] == glob);
    found.unwrap_or_else(|| panic!("no {glob} in {report:#}"))
}

/// A `ZADD` of a member for each offset, in seconds from the stopped clock.
pub fn times(key: &str, unit: &str, offsets: impl IntoIterator<Item = i64>) -> String {
    let per_second = [("s", 1), ("ms", 1000), ("us", 1_000_000)];
    let per_second = per_second.iter().find(|(name, _)| *name == unit).unwrap().1;
    scores(key, offsets.into_iter().map(|offset| (T0 / 1000 + offset) * per_second))
}

pub fn scores(key: &str, scores: impl IntoIterator<Item = i64>) -> String {
    let pairs = scores.into_iter().enumerate().map(|(index, score)| format!(" {score} m{index}"));
    format!("ZADD {key}{}", pairs.collect::<String>())
}

/// Three of its five members have expired.
pub fn leaking(key: &str) -> String {
    times(key, "s", [-40 * DAY, -2 * DAY, -90, 600, 2 * HOUR])
}

/// Waits until the rules have taken all that they will.
pub fn apply(server: &Server, rules: &str) {
    let reply = server.run_bytes(&[b"CONFIG", b"SET", b"expset.rules", rules.as_bytes()]);
    assert!(!reply.is_error(), "{reply}");
    server.await_heartbeats();
    server.await_info("expset_scanning", "0");
    server.await_info("expset_lag_ms", "0");
}
