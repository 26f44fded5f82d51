//! The feed: what it adds to writes, the cost of a snapshot, and how promptly a reader hears.

use harness::{Reply, Server, Setup, unix_ms};

use crate::lateness;
use crate::load::{PIPELINE, Pipe, listings, member, visits};
use crate::report::Report;
use crate::rivals::{Store, lua};
use crate::workload::{Workload, cells};

const SIZE: usize = 1000;

/// The same entry as expset's. It is spared looking for a member that is stored but has expired.
const LUA_JOIN: &str = "local joined = redis.call('ZADD', KEYS[1], now + ARGV[2] * 1000, ARGV[1])
    if joined == 1 then
        redis.call('XADD', KEYS[2], 'MAXLEN', '~', 100000, '*',
            'key', KEYS[1], 'event', 'joined', 'at', now, 'member', ARGV[1])
    end
    return joined";

/// The keys that start with `k` go to the stream `feed`, which a reader has made.
pub fn fed_server() -> Server {
    let server = Setup::default().rules("k* FEED feed").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    server
}

/// Members from `first` on join `k`, and are taken out again after each round.
fn joins(server: &Server, first: usize, join: impl Fn(&str) -> String) -> Workload<'_> {
    let members = Vec::from_iter((first..first + 2 * PIPELINE).map(member));
    let undo = format!("ZREM k {}", members.join(" "));
    Workload::new(server, members.iter().map(|member| join(member))).undone_by([undo])
}

pub fn run(report: &mut Report) {
    commands(report);
    lateness::run(report, "a blocked `XREAD`", fed_server, |reader| {
        let mut id = reader.ok("EXPSET.SNAPSHOT k feed").items()[0].text();
        move || {
            let reply = reader.ok(&format!("XREAD BLOCK 0 STREAMS feed {id}"));
            let entries =
                Vec::from_iter(reply.items()[0].items()[1].items().iter().map(Reply::items));
            id = entries.last().unwrap()[0].text();
            entries.iter().map(|entry| entry[1].field("member").text()).collect()
        }
    });
}

fn commands(report: &mut Report) {
    report.table("Under a `FEED` rule, 1,000 members", "Command | Against | expset | The other");
    let (fed, unfed, plain) = (&fed_server(), &Store::Expset.start(), &Store::SortedSet.start());
    let (visits, now) = (visits(SIZE), unix_ms());
    let adds =
        |store: Store| visits.iter().map(move |(n, ttl)| store.add("k", &member(*n), *ttl, now));
    for (store, server) in [(Store::Expset, fed), (Store::Expset, unfed), (Store::SortedSet, plain)]
    {
        Pipe::to(server).run(adds(store));
    }

    let mut heartbeats = [fed, unfed].map(|server| Workload::new(server, adds(Store::Expset)));
    report.row(&format!("A heartbeat | one with no rule | {}", cells(&mut heartbeats)));
    assert_eq!(fed.ok("XLEN feed").int(), SIZE as i64, "a heartbeat must write no entry");

    let mut lists = ["EXPSET.SNAPSHOT k feed", "EXPSET.MEMBERS k"]
        .map(|line| Workload::new(fed, vec![line.to_owned(); listings(SIZE)]));
    report.row(&format!("`SNAPSHOT` | `MEMBERS` | {}", cells(&mut lists)));

    let script = lua(plain, &["k", "feed"], LUA_JOIN);
    let mut joins = [(fed, "EXPSET.ADD k"), (plain, &script)]
        .map(|(server, command)| joins(server, SIZE, |member| format!("{command} {member} 7200")));
    report.row(&format!("A join | Lua | {}", cells(&mut joins)));
    assert!(fed.ok("XLEN feed").int() > 5 * SIZE as i64, "every round must write entries");
}
