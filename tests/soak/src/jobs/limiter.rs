//! Weighted rate limits, against a log of the calls that they recorded.

use std::ops::RangeInclusive;

use super::{Job, audit, run_all};
use crate::keys;
use crate::router::{Router, command};
use crate::span::Span;
use crate::tally::{WRITES, WRONG_LIMITS};
use crate::topology::Topology;

const LIMIT: i64 = 50_000;
const WINDOW_SECONDS: i64 = 3;
const MAX_WEIGHT: i64 = 2000;

struct Log {
    key: String,
    /// Each call's deadline and weight.
    calls: Vec<(Span, i64)>,
}

impl Log {
    fn used(&self, now: Span) -> RangeInclusive<i64> {
        now.live_weight(self.calls.iter().copied())
    }

    fn follow(&mut self, weight: i64, mode: &str, allowed: bool, now: Span) {
        let used = self.used(now);
        let right =
            if allowed { used.start() + weight <= LIMIT } else { used.end() + weight > LIMIT };
        if !right {
            WRONG_LIMITS.found(format!(
                "{} WEIGHT {weight}{mode}: {allowed}, with {used:?} used",
                self.key
            ));
        }
        self.calls.retain(|(deadline, _)| deadline.maybe_after(now));
        if mode == " FORCE" || (allowed && mode != " PEEK") {
            self.calls.push((now.plus(WINDOW_SECONDS * 1000), weight));
        }
    }
}

pub struct Limiter(Vec<Log>);

impl Limiter {
    pub fn new() -> Self {
        Self(keys::named("tokens", 0).map(|key| Log { key, calls: Vec::new() }).collect())
    }
}

impl Job for Limiter {
    fn step(&mut self, router: &mut Router) {
        let call = |log: &Log| {
            let weight = fastrand::i64(0..=MAX_WEIGHT);
            let mode = match fastrand::u8(..50) {
                0 => " FORCE",
                1..10 => " PEEK",
                _ => "",
            };
            let line =
                format!("EXPSET.ALLOW {} {LIMIT} {WINDOW_SECONDS} WEIGHT {weight}{mode}", log.key);
            (command(&line), (weight, mode))
        };
        let (commands, calls): (Vec<_>, Vec<_>) = self.0.iter().map(call).unzip();
        let (replies, now) = run_all(router, &commands);
        for ((log, (weight, mode)), reply) in self.0.iter_mut().zip(calls).zip(replies) {
            if let Some(reply) = reply {
                log.follow(weight, mode, reply.items()[0].int() == 1, now);
                WRITES.add(1);
            }
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        for log in &self.0 {
            for server in topology.copies_of(&log.key) {
                audit::check_sum(server, &log.key, |now| log.used(now));
            }
        }
    }
}
