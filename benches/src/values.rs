//! Values and holders, beside Lua over two keys and beside hash fields.

use harness::unix_ms;

use crate::footprint::bytes_per_key;
use crate::load::{Pipe, listings, member, visits};
use crate::report::{Report, grouped};
use crate::rivals::{Store, lua};
use crate::workload::{Workload, cells};

const SIZES: [usize; 2] = [20, 100_000];
const HOUR: i64 = 3_600_000;

/// A command that writes member `n` of `key`, for `ttl` ms.
type Write = fn(key: &str, n: usize, ttl: i64) -> String;

/// A sorted set of deadlines and a hash of values.
const LUA_VALUE: &str = "local old = redis.call('ZSCORE', KEYS[1], ARGV[1])
    redis.call('ZADD', KEYS[1], now + ARGV[2] * 1000, ARGV[1])
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
    return old and tonumber(old) > now and 0 or 1";

/// A sorted set of members, and one of holders for each. It is spared removing stale holders.
const LUA_HOLDER: &str = "local old = redis.call('ZSCORE', KEYS[1], ARGV[1])
    redis.call('ZADD', KEYS[2], now + ARGV[2] * 1000, ARGV[3])
    redis.call('ZADD', KEYS[1], redis.call('ZRANGE', KEYS[2], -1, -1, 'WITHSCORES')[2], ARGV[1])
    return old and tonumber(old) > now and 0 or 1";

/// Sixty bytes.
pub fn value(number: i64) -> String {
    format!("{number:060}")
}

fn add(key: &str, n: usize, ttl: i64) -> String {
    Store::Expset.add(key, &member(n), ttl, unix_ms())
}

/// Each ttl has its own value, so a renewal changes it.
fn add_value(key: &str, n: usize, ttl: i64) -> String {
    format!("{} VALUE {}", add(key, n, ttl), value(ttl))
}

fn set_field(key: &str, n: usize, ttl: i64) -> String {
    format!("HSETEX {key} EX {} FIELDS 1 {} {}", ttl / 1000, member(n), value(ttl))
}

/// One of two holders, by the ttl.
fn holder(ttl: i64) -> String {
    format!("tab-{}", ttl % 2)
}

fn add_holder(key: &str, n: usize, ttl: i64) -> String {
    format!("{} HOLDER {}", add(key, n, ttl), holder(ttl))
}

pub fn run(report: &mut Report) {
    report.table(
        "Values of 60 bytes, and holders",
        "Command | Members | Against | expset | The other",
    );
    SIZES.into_iter().for_each(|size| commands(report, size));
    memory(report);
}

fn commands(report: &mut Report, size: usize) {
    let [ours, plain] = &[Store::Expset, Store::Hash].map(Store::start);
    let visits = visits(size);
    // Every member is written with two ttls first, and so has both holders.
    let writes = |server, line: &dyn Fn(usize, i64) -> String| {
        Pipe::to(server).run((0..size).flat_map(|n| [line(n, HOUR), line(n, HOUR + 1)]));
        Workload::new(server, visits.iter().map(|(n, ttl)| line(*n, *ttl)))
    };
    let mut compare = |name: &str, rival: &str, mut workloads: [Workload<'_>; 2]| {
        report.row(&format!("{name} | {} | {rival} | {}", grouped(size), cells(&mut workloads)));
    };
    let renewals =
        |line: Write, key| Workload::new(ours, visits.iter().map(|(n, ttl)| line(key, *n, *ttl)));

    let script = lua(plain, &["deadlines", "data"], LUA_VALUE);
    let scripted = |n, ttl| format!("{script} {} {} {}", member(n), ttl / 1000, value(ttl));
    let with_value = writes(ours, &|n, ttl| add_value("values", n, ttl));
    compare("`ADD ... VALUE`", "Lua", [with_value, writes(plain, &scripted)]);
    let fields = writes(plain, &|n, ttl| set_field("values", n, ttl));
    compare("`ADD ... VALUE`", "`HSETEX`", [renewals(add_value, "values"), fields]);
    let bare = writes(ours, &|n, ttl| add("bare", n, ttl));
    compare("A heartbeat, with values", "one without", [renewals(add, "values"), bare]);

    let gets = |server, command| {
        Workload::new(
            server,
            visits.iter().map(|(n, _)| format!("{command} values {}", member(*n))),
        )
    };
    compare("`GET`", "`HGET`", [gets(ours, "EXPSET.GET"), gets(plain, "HGET")]);
    let lists = [(ours, "EXPSET.MEMBERS values WITHVALUES"), (plain, "HGETALL values")]
        .map(|(server, line)| Workload::new(server, vec![line.to_owned(); listings(size)]));
    compare("`MEMBERS WITHVALUES`", "`HGETALL`", lists);

    let script = lua(plain, &["held", "held:*"], LUA_HOLDER);
    let scripted = |n, ttl| {
        let member = member(n);
        format!("{} {member} {} {}", script.replace('*', &member), ttl / 1000, holder(ttl))
    };
    let with_holder = writes(ours, &|n, ttl| add_holder("held", n, ttl));
    compare("`ADD ... HOLDER`, one of two", "Lua", [with_holder, writes(plain, &scripted)]);
}

fn memory(report: &mut Report) {
    report.table(
        "Bytes per member",
        "Members in a set | With a value | Hash fields with a ttl | With one holder",
    );
    let ways: [(Store, Write); 3] =
        [(Store::Expset, add_value), (Store::Hash, set_field), (Store::Expset, add_holder)];
    for size in SIZES {
        let cells = ways.map(|(store, line)| {
            let server = store.start();
            let fill = |key: usize| {
                (key * size..(key + 1) * size).map(move |n| line(&format!("key:{key:08}"), n, HOUR))
            };
            format!(
                "{:.0}",
                bytes_per_key(&server, 40_000_usize.div_ceil(size), fill) / size as f64
            )
        });
        report.row(&format!("{} | {}", grouped(size), cells.join(" | ")));
    }
}
