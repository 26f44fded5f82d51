//! How long after its deadline a client hears of a member's expiry.

use std::time::SystemTime;

use harness::{Client, Server};

use crate::load::fill_ahead;
use crate::report::{Report, quantile};

const EXPIRIES: i64 = 30_000;
const PER_MS: i64 = 10;

/// The keys are `k0` to `k999`. `listen` returns a function that waits for the next members to go.
pub fn run<Next: FnMut() -> Vec<String>>(
    report: &mut Report,
    listener: &str,
    start: impl Fn() -> Server,
    listen: impl FnOnce(Client) -> Next,
) {
    let (server, first) = fill_ahead(1000, start, |first| {
        (0..EXPIRIES)
            .map(move |n| format!("EXPSET.PADDAT k{} {n} {}", n % 1000, first + n / PER_MS))
    });
    let (mut next, mut lateness) = (listen(server.connect()), Vec::new());
    while lateness.len() < EXPIRIES as usize {
        let members = next();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0;
        let deadline = |member: &String| first + member.parse::<i64>().unwrap() / PER_MS;
        lateness.extend(members.iter().map(|member| now - deadline(member) as f64));
    }
    table(report, &format!("{listener} has the expiry"), &lateness);
}

pub fn table(report: &mut Report, until: &str, lateness: &[f64]) {
    report.table("Lateness", "From the deadline until | Earliest | Median | p99 | Latest");
    let cell = |fraction| format!("{:.1} ms", quantile(lateness, fraction));
    report.row(&format!("{until} | {}", [0.0, 0.5, 0.99, 1.0].map(cell).join(" | ")));
}
