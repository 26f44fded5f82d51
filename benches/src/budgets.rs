//! Call IDs, settlements and several keys, beside a plain weighted call and beside Lua.

use harness::Server;

use crate::footprint::bytes_per_key;
use crate::load::{PIPELINE, Pipe, visits};
use crate::report::{Report, nanos};
use crate::rivals::{Store, lua};
use crate::workload::{Workload, costs};
use crate::{token_load, weights};

/// No case comes near it.
const HIGH_LIMIT: u64 = 1_000_000_000_000;
const ESTIMATE: u64 = 1000;
const FEW: usize = 1000;
const MANY: usize = 100_000;

/// Each budget is a sorted set of IDs by time, and a hash of their weights. `USED` is its sum.
const LUA_RESERVE: &str = "local id, weight, limit, window = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] * 1000
    for k = 1, #KEYS, 2 do
        local times, weights, used = KEYS[k], KEYS[k + 1], 0
        for _, old in ipairs(redis.call('ZRANGEBYSCORE', times, '-inf', now - window)) do
            redis.call('HINCRBY', weights, 'total', 0 - redis.call('HGET', weights, old))
            redis.call('HDEL', weights, old)
            redis.call('ZREM', times, old)
        end
        if redis.call('HEXISTS', weights, id) == 1 then return 1 end
        USED
        if used + weight > limit then return 0 end
    end
    for k = 1, #KEYS, 2 do
        redis.call('ZADD', KEYS[k], now, id)
        redis.call('HSET', KEYS[k + 1], id, weight)
        redis.call('HINCRBY', KEYS[k + 1], 'total', weight)
        redis.call('PEXPIRE', KEYS[k], window)
        redis.call('PEXPIRE', KEYS[k + 1], window)
    end
    return 1";
const LUA_WINDOW_SUM: &str =
    "local ids = redis.call('ZRANGEBYSCORE', times, now - window + 1, '+inf')
    if #ids > 0 then
        for _, each in ipairs(redis.call('HMGET', weights, unpack(ids))) do used = used + each end
    end";
const LUA_RUNNING_TOTAL: &str = "used = tonumber(redis.call('HGET', weights, 'total')) or 0";
const LUA_SETTLE: &str = "for k = 2, #KEYS, 2 do
        local reserved = redis.call('HGET', KEYS[k], ARGV[1])
        if reserved then
            redis.call('HSET', KEYS[k], ARGV[1], ARGV[2])
            redis.call('HINCRBY', KEYS[k], 'total', ARGV[2] - reserved)
        end
    end";

/// Twenty-six bytes, like a ULID.
fn id(n: usize) -> String {
    format!("{n:026}")
}

fn reserve(key: &str, n: usize) -> String {
    format!("EXPSET.ALLOW {key} {HIGH_LIMIT} 3600 WEIGHT {ESTIMATE} ID {}", id(n))
}

fn settle(key: &str, n: usize, amount: usize) -> String {
    format!("EXPSET.SETTLE {key} {} {amount}", id(n))
}

fn settled_calls(key: String, calls: usize) -> impl Iterator<Item = String> {
    (0..calls).flat_map(move |n| [reserve(&key, n), settle(&key, n, 100 + n % 800)])
}

pub fn run(report: &mut Report) {
    with_ids(report);
    six_keys(report);
    memory(report);
    token_load::run(report);
}

/// A set of settled calls, which is named by its size.
struct Log<'s> {
    server: &'s Server,
    key: String,
    calls: usize,
}

impl<'s> Log<'s> {
    fn fill(server: &'s Server, calls: usize) -> Self {
        Pipe::to(server).run(settled_calls(calls.to_string(), calls));
        Self { server, key: calls.to_string(), calls }
    }

    /// Keys and IDs for a round of new calls, and the commands that make those IDs new again.
    /// A small set is copied afresh so that it does not grow. All the rounds add little to a large one.
    fn new_calls(&self) -> (Vec<(String, usize)>, Vec<String>) {
        let (key, ids) = (&self.key, self.calls..self.calls + PIPELINE);
        if self.calls >= MANY {
            let refunds = ids.clone().map(|n| settle(key, n, 0)).collect();
            return (ids.map(|n| (key.clone(), n)).collect(), refunds);
        }
        let copy = |n: usize| format!("{key}:{}", n % 3);
        let copying = (0..3).map(|n| format!("COPY {key} {} REPLACE", copy(n))).collect();
        (ids.map(|n| (copy(n), n)).collect(), copying)
    }

    fn prepared_by(
        &self,
        lines: impl Iterator<Item = String>,
        before: Vec<String>,
    ) -> Workload<'s> {
        Pipe::to(self.server).run(before.clone());
        Workload::new(self.server, lines).undone_by(before)
    }

    fn reserving(&self) -> Workload<'s> {
        let (calls, reset) = self.new_calls();
        self.prepared_by(calls.iter().map(|(key, n)| reserve(key, *n)), reset)
    }

    fn settling_new(&self) -> Workload<'s> {
        let (calls, mut reset) = self.new_calls();
        reset.extend(calls.iter().map(|(key, n)| reserve(key, *n)));
        self.prepared_by(calls.iter().map(|(key, n)| settle(key, *n, 240)), reset)
    }

    fn settling_any(&self) -> Workload<'s> {
        let settle = |(n, random)| settle(&self.key, n, 1 + random as usize % 999);
        Workload::new(self.server, visits(self.calls).into_iter().map(settle))
    }

    fn settling_oldest(&self) -> Workload<'s> {
        Workload::new(self.server, (1..=PIPELINE).map(|amount| settle(&self.key, 0, amount)))
    }

    fn refused(&self) -> Workload<'s> {
        weights::refused(self.server, &self.key)
    }
}

fn with_ids(report: &mut Report) {
    let server = &Store::Expset.start();
    weights::fill(server, "plain", FEW);
    let [few, many] = &[FEW, MANY].map(|calls| Log::fill(server, calls));
    report.table(
        "Sets of settled calls",
        "Command | 1,000 stored | `ALLOW ... WEIGHT` on a set without IDs | 100,000 stored | Over 1,000 stored",
    );
    for (name, workload) in [
        ("`ALLOW ... ID`", Log::reserving as fn(_) -> _),
        ("`SETTLE` of a new call", Log::settling_new),
        ("`SETTLE` of any call", Log::settling_any),
        ("`SETTLE` of the oldest", Log::settling_oldest),
        ("A refusal", Log::refused),
    ] {
        let plain = weights::allowed(server, "plain", ESTIMATE);
        let [few, plain, many] = costs([workload(few), plain, workload(many)]);
        report.row(&format!(
            "{name} | {} | {} ({:.2}x) | {} | {:.2}x",
            nanos(few),
            nanos(plain),
            few / plain,
            nanos(many),
            many / few
        ));
    }
}

/// Fills `keys` by `call`, and then measures more calls, from the same start in each round.
fn from_filled<'s>(
    server: &'s Server,
    keys: &[String],
    fill: impl Fn(usize) -> Vec<String>,
    call: impl Fn(usize) -> Vec<String>,
) -> Workload<'s> {
    const CALLS: usize = 36;
    let save = keys.iter().map(|key| format!("COPY {key} saved:{key}"));
    Pipe::to(server).run((0..FEW).flat_map(fill).chain(save));
    let restore = keys.iter().map(|key| format!("COPY saved:{key} {key} REPLACE"));
    Workload::new(server, (FEW..FEW + CALLS).flat_map(call)).undone_by(restore)
}

fn in_lua<'s>(server: &'s Server, used: &str) -> Workload<'s> {
    let keys = Vec::from_iter((0..6).flat_map(|n| [format!("times:{n}"), format!("weights:{n}")]));
    let names = Vec::from_iter(keys.iter().map(String::as_str));
    let settle = &lua(server, &names, LUA_SETTLE);
    let call = |used| {
        let reserve = lua(server, &names, &LUA_RESERVE.replace("USED", used));
        move |n| {
            let id = id(n);
            vec![
                format!("{reserve} {id} {ESTIMATE} {HIGH_LIMIT} 3600"),
                format!("{settle} {id} 240"),
            ]
        }
    };
    from_filled(server, &keys, call(LUA_RUNNING_TOTAL), call(used))
}

fn six_keys(report: &mut Report) {
    let [ours, summing, totalling] =
        &[Store::Expset, Store::SortedSet, Store::SortedSet].map(Store::start);
    let keys = Vec::from_iter((0..6).map(|n| format!("budget:{n}")));
    let clauses = format!(" WEIGHT {ESTIMATE} {HIGH_LIMIT} 3600").repeat(keys.len());
    let call = |n| {
        let reserve = format!("EXPSET.MALLOW 6 {} ID {}{clauses}", keys.join(" "), id(n));
        [reserve].into_iter().chain(keys.iter().map(|key| settle(key, n, 240))).collect()
    };
    let [ours, summing, totalling] = costs([
        from_filled(ours, &keys, call, call),
        in_lua(summing, LUA_WINDOW_SUM),
        in_lua(totalling, LUA_RUNNING_TOTAL),
    ]);
    report.table(
        "Reserving on six keys and settling, with 1,000 calls stored in each",
        "Against | expset | The other",
    );
    // Those costs are for each command. A call is seven of ours, or two scripts.
    let ours = 7.0 * ours;
    for (name, theirs) in [
        ("Lua that sums the window", 2.0 * summing),
        ("Lua with a running total, which allows one window for a key", 2.0 * totalling),
    ] {
        report.row(&format!(
            "{name} | {} | {} ({:.2}x)",
            nanos(ours),
            nanos(theirs),
            ours / theirs
        ));
    }
}

fn memory(report: &mut Report) {
    let fill = |key| settled_calls(format!("key:{key:08}"), FEW);
    let bytes = bytes_per_key(&Store::Expset.start(), 20, fill) / FEW as f64;
    report.table("Memory, at 1,000 calls in a set", "Call | Bytes");
    report.row(&format!("Settled, with an ID of 26 bytes | {bytes:.0}"));
}
