//! A million sets while nothing happens: finding them after a restart, and idle CPU.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::footprint::filled;
use crate::load::cpu_time;
use crate::report::Report;
use crate::rivals::Store;

const SETS: usize = 1_000_000;
const IDLE: Duration = Duration::from_secs(4);

pub fn run(report: &mut Report) {
    let mut servers = [Store::Expset, Store::SortedSet].map(|store| filled(store, SETS, 1).0);
    let [(serving, found), (plain_serving, _)] = servers.each_mut().map(|server| {
        server.ok("SAVE");
        server.kill();
        let started = Instant::now();
        server.restart();
        let serving = started.elapsed();
        harness::eventually("the scan", || {
            server.field_of("INFO expset", "expset_scanning").is_none_or(|scanning| scanning == "0")
        });
        (serving.as_secs_f64(), started.elapsed().as_secs_f64())
    });
    assert_eq!(servers[0].stat("tracked_keys"), SETS as i64);
    let before = servers.each_ref().map(cpu_time);
    sleep(IDLE);
    let [ours, plain] = [0, 1]
        .map(|index| (cpu_time(&servers[index]) - before[index]) / IDLE.as_secs_f64() * 100.0);
    report.table("A million sets", " | With the module | Without");
    report.row(&format!("Idle, of one core | {ours:.2}% | {plain:.2}%"));
    report.row(&format!("From a restart until it serves | {serving:.2} s | {plain_serving:.2} s"));
    report.row(&format!(
        "From a restart until every set is found | {found:.2} s, {:.1}x the time until it serves | ",
        found / serving
    ));
    report.row(&format!("CPU until then | {:.2} s | {:.2} s", before[0], before[1]));
}
