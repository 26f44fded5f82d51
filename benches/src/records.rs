//! Large sets whose members have values, holders or a feed, and members with many holders.

use harness::Server;

use crate::feed::fed_server;
use crate::growth::evict;
use crate::load::{Pipe, member, visits};
use crate::report::Report;
use crate::values::value;
use crate::workload::{Workload, cells};

const MEMBERS: usize = 200_000;

pub fn run(report: &mut Report) {
    report.table("Evicting 200,000 members", "With | Drained in | Longest slice | Longest wait");
    for (name, server, options) in [
        ("A value each", Server::start(), format!(" VALUE {}", value(0))),
        ("A holder each", Server::start(), " HOLDER tab-0".into()),
        ("A feed", fed_server(), String::new()),
    ] {
        let touch = |n| format!("EXPSET.TOUCH k {} 3600{options}", member(n));
        Pipe::to(&server).run((0..MEMBERS).map(touch));
        // Narrowing the window makes every member due but one.
        server.check(
            "CONFIG SET expset.active-expire no
             ZADD k +inf survivor
             EXPSET.TOUCH k last 0.001",
        );
        report.row(&format!("{name} | {}", evict(&server, MEMBERS)));
    }
    holders_of_one_member(report);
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
