//! What it costs to sweep out the values of members that a native `ZREM` has removed.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::Server;

use crate::load::{Pipe, cpu_time, member};
use crate::report::Report;

const MEMBERS: usize = 100_000;
const REMOVALS: u32 = 60;
const PERIOD: Duration = Duration::from_millis(100);

pub fn run(report: &mut Report) {
    report.table(
        "Ten native `ZREM`s a second on a set with 100,000 values",
        "Share of the main thread | Small sets swept meanwhile, of 2 | Orphans left in the large set, of 60",
    );
    report.row(&cells(&Server::start()));
}

fn cells(server: &Server) -> String {
    let add = |n| format!("EXPSET.ADD large {} 3600 VALUE status:{n:09}", member(n));
    Pipe::to(server).run((0..MEMBERS).map(add));
    // One sorts before the large set, and one after it.
    let small = ["a", "z"];
    for key in small {
        server.check(&format!("EXPSET.ADD {key} a 3600 VALUE x\nEXPSET.ADD {key} b 3600"));
    }
    server.await_info("expset_scanning", "0");
    let (cpu, started) = (cpu_time(server), Instant::now());
    for n in 0..REMOVALS {
        server.check(&format!("ZREM large {} => 1", member(n as usize)));
        if n == REMOVALS / 2 {
            server.load(small.map(|key| format!("ZREM {key} a")));
        }
        sleep((PERIOD * (n + 1)).saturating_sub(started.elapsed()));
    }
    let share = (cpu_time(server) - cpu) / started.elapsed().as_secs_f64();
    let entries = |key: &str| server.ok(&format!("ZCARD {key}")).int() as usize;
    let swept = small.iter().filter(|key| entries(key) == 2).count();
    let orphans = entries("large") - 1 - 2 * (MEMBERS - REMOVALS as usize);
    format!("{:.1}% | {swept} | {orphans}", share * 100.0)
}
