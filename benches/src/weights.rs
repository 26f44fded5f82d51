//! Limits by weight, beside a Lua script that sums its window.

use harness::Server;

use crate::footprint::bytes_per_key;
use crate::load::{PIPELINE, Pipe, member};
use crate::report::{Report, grouped};
use crate::rivals::{Store, lua};
use crate::workload::{Workload, cells};

/// No case comes near it.
const HIGH_LIMIT: u64 = 1_000_000_000_000;
const WEIGHT: u64 = 1000;

/// The usual sliding log, with the weight in each name. Its caller supplies the unique part.
const LUA_SUM: &str =
    "local limit, window, weight = tonumber(ARGV[1]), ARGV[2] * 1000, tonumber(ARGV[3])
    redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
    local used = 0
    for _, call in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
        used = used + tonumber(string.match(call, '^%d+'))
    end
    if used + weight > limit then return {0, limit - used} end
    redis.call('ZADD', KEYS[1], now, ARGV[3] .. ':' .. ARGV[4])
    redis.call('PEXPIRE', KEYS[1], window)
    return {1, limit - used - weight}";

fn allow(key: &str, limit: u64, weight: u64) -> String {
    format!("EXPSET.ALLOW {key} {limit} 3600 WEIGHT {weight}")
}

/// Stores `calls` calls in `key`.
pub fn fill(server: &Server, key: &str, calls: usize) {
    Pipe::to(server).run((0..calls).map(|_| allow(key, HIGH_LIMIT, WEIGHT)));
}

/// Calls that pass, spread over copies of `key` so that none grows by more than a tenth in a round.
fn passing<'s>(
    server: &'s Server,
    key: &str,
    call: impl Fn(&str, usize) -> String,
) -> Workload<'s> {
    let stored = server.ok(&format!("ZCARD {key}")).int() as usize;
    let copies = Vec::from_iter((0..10 * PIPELINE / stored + 1).map(|n| format!("{key}:{n}")));
    let undo = Vec::from_iter(copies.iter().map(|copy| format!("COPY {key} {copy} REPLACE")));
    Pipe::to(server).run(undo.clone());
    let calls = (0..PIPELINE).map(|n| call(&copies[n % copies.len()], n));
    // All the rounds together add little to a large set, and copying it would empty the caches.
    Workload::new(server, calls).undone_by(undo.into_iter().filter(|_| stored < 100_000))
}

pub fn allowed<'s>(server: &'s Server, key: &str, weight: u64) -> Workload<'s> {
    passing(server, key, |copy, _| allow(copy, HIGH_LIMIT, weight))
}

/// The limit is half of what is stored, so the time to retry lies in the middle of the set.
pub fn refused<'s>(server: &'s Server, key: &str) -> Workload<'s> {
    let limit = server.ok(&format!("EXPSET.SUM {key}")).int() as u64 / 2;
    Workload::new(server, vec![allow(key, limit, WEIGHT); PIPELINE])
}

pub fn run(report: &mut Report) {
    let [ours, plain] = &[Store::Expset, Store::SortedSet].map(Store::start);
    for (key, calls) in [("few", 100), ("some", 1000), ("other", 1000), ("many", 100_000)] {
        fill(ours, key, calls);
    }
    report.table("Limits by weight", "`ALLOW ... WEIGHT` | Against | expset | The other");
    let mut compare = |name: &str, rival: &str, mut workloads: [Workload<'_>; 2]| {
        report.row(&format!("{name} | {rival} | {}", cells(&mut workloads)));
    };
    let weights = [allowed(ours, "some", 1_000_000_000), allowed(ours, "other", 1)];
    compare("Allowed, a weight of 10^9", "a weight of 1", weights);
    let sizes = ["many", "few"];
    compare("Allowed, 100,000 stored", "100 stored", sizes.map(|key| allowed(ours, key, WEIGHT)));
    compare("Refused, 100,000 stored", "100 stored", sizes.map(|key| refused(ours, key)));

    let script = lua(plain, &["*"], LUA_SUM);
    let scripted = |key: &str, n| {
        format!("{} {HIGH_LIMIT} 3600 {WEIGHT} {}", script.replace('*', key), member(n))
    };
    Pipe::to(plain).run((PIPELINE..PIPELINE + 1000).map(|n| scripted("some", n)));
    let rivals = [allowed(ours, "some", WEIGHT), passing(plain, "some", scripted)];
    compare("Allowed, 1,000 stored", "Lua", rivals);
    memory(report);
}

fn memory(report: &mut Report) {
    const CALLS: usize = 1000;
    report.table("Memory, at 1,000 calls in a set", "Weight | Members per call | Bytes per call");
    for weight in [1, 1_000_000_000] {
        let server = Store::Expset.start();
        let fill =
            |key| (0..CALLS).map(move |_| allow(&format!("key:{key:08}"), HIGH_LIMIT, weight));
        let bytes = bytes_per_key(&server, 20, fill) / CALLS as f64;
        // One entry is the header.
        let members = (server.ok("ZCARD key:00000000").int() - 1) as f64 / CALLS as f64;
        report.row(&format!("{} | {members:.2} | {bytes:.0}", grouped(weight as usize)));
    }
}
