//! Values, holders, the feed and weights, at a usual size and at ten times that.

use harness::Server;

use crate::feed::{fed_server, joins};
use crate::growth::evict;
use crate::load::{Pipe, member, visits};
use crate::report::{Report, grouped};
use crate::values::value;
use crate::weights;
use crate::workload::{Workload, cells};

/// The larger comes first, so that the ratios are of it to the usual size.
const SIZES: [usize; 2] = [500_000, 50_000];

/// A server for each size, which `fill` has filled.
struct Pair([(Server, usize); 2]);

impl Pair {
    fn filled(start: fn() -> Server, fill: impl Fn(&Server, usize)) -> Self {
        Self(SIZES.map(|size| {
            let server = start();
            fill(&server, size);
            (server, size)
        }))
    }

    /// With a window set `k`, each of whose members `write` has added.
    fn written(start: fn() -> Server, write: Line) -> Self {
        Self::filled(start, |server, size| Pipe::to(server).run((0..size).map(|n| write(n, 0))))
    }

    fn compare(&self, name: &str, workload: impl Fn(&Server, usize) -> Workload<'_>) -> String {
        let mut workloads = self.0.each_ref().map(|(server, size)| workload(server, *size));
        format!("{name} | {}", cells(&mut workloads))
    }

    fn compare_on_members(&self, name: &str, line: Line) -> String {
        self.compare(name, |server, size| {
            let visits = visits(size).into_iter().take(100_000);
            Workload::new(server, visits.map(|(n, number)| line(n, number)))
        })
    }

    /// A row for each size. Narrowing the window makes every member due but one.
    fn evictions(self, name: &str) -> [String; 2] {
        self.0.map(|(server, size)| {
            server.check(
                "CONFIG SET expset.active-expire no
                 ZADD k +inf survivor
                 EXPSET.TOUCH k last 0.001",
            );
            format!("{name} | {} | {}", grouped(size), evict(&server, size))
        })
    }
}

/// A command for member `n`, and a number that differs from one visit to the next.
type Line = fn(n: usize, number: i64) -> String;

fn touch(n: usize) -> String {
    format!("EXPSET.TOUCH k {} 3600", member(n))
}

pub fn run(report: &mut Report) {
    let [large, usual] = SIZES.map(grouped);
    report.table("Ten times the members", &format!("Command | {large} | {usual}"));
    let evictions = [values(report), holders(report), feed(report)].concat();
    weighted(report);
    report.table(
        "Evicting all but one",
        "With | Members | Drained in | Longest slice | Longest wait",
    );
    evictions.iter().for_each(|row| report.row(row));
    holders_of_one_member(report);
}

fn values(report: &mut Report) -> [String; 2] {
    let write: Line = |n, number| format!("{} VALUE {}", touch(n), value(number));
    let pair = Pair::written(Server::start, write);
    report.row(&pair.compare_on_members("`TOUCH ... VALUE`", write));
    report.row(&pair.compare_on_members("`GET`", |n, _| format!("EXPSET.GET k {}", member(n))));
    pair.evictions("A value each")
}

fn holders(report: &mut Report) -> [String; 2] {
    let write: Line = |n, _| format!("{} HOLDER tab-0", touch(n));
    let pair = Pair::written(Server::start, write);
    report.row(&pair.compare_on_members("`TOUCH ... HOLDER`", write));
    pair.evictions("A holder each")
}

fn feed(report: &mut Report) -> [String; 2] {
    let pair = Pair::written(fed_server, |n, _| touch(n));
    report.row(&pair.compare("A join, with a feed", |server, size| {
        joins(server, size, |member| format!("EXPSET.TOUCH k {member} 3600"))
    }));
    pair.evictions("A feed")
}

fn weighted(report: &mut Report) {
    let pair = Pair::filled(Server::start, |server, size| weights::fill(server, "k", size));
    report.row(
        &pair.compare("A weighted call, allowed", |server, _| weights::allowed(server, "k", 1)),
    );
    report
        .row(&pair.compare("A weighted call, refused", |server, _| weights::refused(server, "k")));
}

fn holders_of_one_member(report: &mut Report) {
    report.table("Ten times the holders of a member", "Command | 1,000 | 100 | 10");
    let server = Server::start();
    let mut workloads = [1000, 100, 10].map(|holders| {
        let renew = |(n, ttl)| format!("EXPSET.ADD k{holders} a {} HOLDER tab-{n}", ttl / 1000);
        Pipe::to(&server).run((0..holders).map(|n| renew((n, 3_600_000))));
        Workload::new(&server, visits(holders).into_iter().map(renew))
    });
    report.row(&format!("`ADD ... HOLDER` | {}", cells(&mut workloads)));
}
