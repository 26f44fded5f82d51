//! How cost and stalls grow with the size of a set, and with the number of sets.

use std::time::Duration;

use harness::{Server, unix_ms};

use crate::footprint::filled;
use crate::load::{Pipe, member, slowest_command, visits};
use crate::mass_expiry::Drain;
use crate::plot::{self, Axis, Line};
use crate::report::{Report, grouped, nanos, quantile};
use crate::rivals::Store;
use crate::workload::{Workload, costs};

const KEY: &str = "key:00000000";

pub fn run(report: &mut Report) {
    one_set(report);
    many_sets(report);
}

/// The time to evict, the longest slice and the longest that a client waited.
pub fn evict(server: &Server, members: usize) -> String {
    server.ok("CONFIG SET expset.active-expire yes");
    let drain = Drain::watch(server, Duration::from_secs(120), |client| {
        client.stat("expired_members") as usize >= members
    });
    let slice = server.stat("longest_slice_us") as f64 / 1000.0;
    let took = drain.took.expect("the drain did not finish").as_secs_f64();
    format!("{took:.2} s | {slice:.1} ms | {:.1} ms", quantile(&drain.latencies, 1.0))
}

fn one_set(report: &mut Report) {
    let labels = ["`ADD`", "bare `ZADD`", "`ISMEMBER`", "`CARD`"];
    report.table(
        "One set, growing",
        &format!(
            "Members | {} | Evicting all but one | Longest slice | Longest wait",
            labels.join(" | ")
        ),
    );
    let mut lines = labels.map(|label| Line { label: label.replace('`', ""), points: Vec::new() });
    for size in [1, 10, 100, 1000, 100_000, 1_000_000] {
        let ([ours, plain], visits, now) = (
            [Store::Expset, Store::SortedSet].map(|store| filled(store, 1, size).0),
            visits(size),
            unix_ms(),
        );
        let adds = |store: Store| {
            visits.iter().map(move |(n, ttl)| store.add(KEY, &member(*n), *ttl, now))
        };
        let reads = |index: usize| {
            visits
                .iter()
                .map(move |(n, _)| Store::Expset.reads(KEY, &member(*n), now)[index].clone())
        };
        let costs = costs([
            Workload::new(&ours, adds(Store::Expset)),
            Workload::new(&plain, adds(Store::SortedSet)),
            Workload::new(&ours, reads(0)),
            Workload::new(&ours, reads(1)),
        ]);
        lines.iter_mut().zip(costs).for_each(|(line, cost)| line.points.push((size as f64, cost)));
        ours.check("CONFIG SET expset.active-expire no\nFLUSHALL");
        Pipe::to(&ours).run(
            Store::Expset
                .fill(KEY.into(), 0..size, now)
                .chain([format!("ZADD {KEY} +inf survivor")]),
        );
        let cells = costs.map(nanos).join(" | ");
        report.row(&format!("{} | {cells} | {}", grouped(size), evict(&ours, size)));
    }
    let axes = [
        Axis { label: "members in the set", logarithmic: true },
        Axis { label: "server CPU per command, ns", logarithmic: false },
    ];
    plot::draw(&report.folder().join("cost.svg"), "Cost against the size of the set", axes, &lines);
}

fn many_sets(report: &mut Report) {
    report.table(
        "More and more sets",
        "Sets | `ADD` | bare `ZADD` | Slowest write while filling | The same, bare | Evicting all | Longest slice | Longest wait",
    );
    for keys in [30_000, 300_000] {
        let ([ours, plain], now) = ([Store::Expset, Store::SortedSet].map(Store::start), unix_ms());
        let add =
            |store: Store, key: usize, ttl| store.add(&format!("key:{key:08}"), "a", ttl, now);
        // A schedule that stopped to resize would show here.
        let slowest =
            [(Store::Expset, &ours), (Store::SortedSet, &plain)].map(|(store, server)| {
                let fill = || Pipe::to(server).run((0..keys).map(|key| add(store, key, 3_600_000)));
                format!("{:.1} ms", slowest_command(server, fill))
            });
        let adds =
            |store: Store| visits(keys).into_iter().map(move |(key, ttl)| add(store, key, ttl));
        let costs = costs([
            Workload::new(&ours, adds(Store::Expset)),
            Workload::new(&plain, adds(Store::SortedSet)),
        ]);
        ours.ok("CONFIG SET expset.active-expire no");
        Pipe::to(&ours).run((0..keys).map(|key| format!("ZADD key:{key:08} {now} a")));
        let cells = costs.map(nanos).join(" | ");
        report.row(&format!(
            "{} | {cells} | {} | {}",
            grouped(keys),
            slowest.join(" | "),
            evict(&ours, keys)
        ));
    }
}
