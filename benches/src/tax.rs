//! What the module adds to commands that are not its own.

use harness::{Setup, eventually, unix_ms};

use crate::load::{Pipe, member, visits};
use crate::report::Report;
use crate::rivals::{Store, valkey};
use crate::workload::{Workload, cells};

const SIZE: usize = 1000;

pub fn run(report: &mut Report) {
    report.table("Other commands", "Command | With the module | Without");
    let increment = |n, by| format!("ZINCRBY leaderboard:weekly:scores {} {}", by % 100, member(n));
    let set = |n, value| format!("SET {} value:{value}", member(n));
    let rule = |n| format!("app{n}:* ADOPT ms DEADLINE; *tag{n}:*:entries ADOPT ms WINDOW 60");
    let rules = Vec::from_iter((0..128).map(rule)).join("; ");
    let redis = Setup::default;
    compare(report, "`ZINCRBY`, 1,000 members", redis(), "", increment);
    compare(report, "The same, under 256 rules that do not match", redis(), &rules, increment);
    compare(report, "`SET`", redis(), "", set);
    compare(report, "`SET`, on Valkey", valkey(), "", set);
}

fn compare(
    report: &mut Report,
    name: &str,
    setup: Setup,
    rules: &str,
    command: fn(usize, i64) -> String,
) {
    let servers = [setup.clone().rules(rules).start(), setup.without_module().start()];
    let mut workloads = servers.each_ref().map(|server| {
        // A module that tracks no set could take short cuts that it cannot take in use.
        let deadline = unix_ms() + 3_600_000;
        let sets = (0..SIZE).flat_map(|n| Store::Expset.fill(format!("room:{n}"), 0..1, deadline));
        let lines = || visits(SIZE).into_iter().map(|(n, number)| command(n, number));
        Pipe::to(server).run(sets.chain(lines()));
        Workload::new(server, lines())
    });
    eventually("the sets to be tracked", || servers[0].stat("tracked_keys") == SIZE as i64);
    servers[0].await_info("expset_scanning", "0");
    report.row(&format!("{name} | {}", cells(&mut workloads)));
}
