//! The steady state: members join at an even rate, and expire a second later.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::Server;

use crate::load::{Pipe, cpu_time, member};
use crate::report::{Report, grouped};
use crate::rivals::Store;
use crate::workload::cells_of;

const KEYS: usize = 1000;
/// Waking for a request costs both servers alike, so a shorter one would bring the ratio towards 1.
const PERIOD_MS: usize = 10;
const WARM_UP_SECONDS: usize = 2;
const SECONDS: usize = 3;

pub fn run(report: &mut Report) {
    report.table(
        "Adding and evicting together, ttl 1 s, over 1,000 keys",
        "Members a second | expset | hash fields | Stored over live, each",
    );
    for rate in [1000, 20_000] {
        let servers = [Store::Expset, Store::Hash].map(Store::start);
        let [ours, theirs] = costs(&servers, rate);
        // A store that falls behind has done less work for its time.
        let stored = |server: &Server, evicted: &str| {
            let evicted: usize = server.info(evicted).parse().unwrap();
            ((WARM_UP_SECONDS + SECONDS) * rate - evicted) as f64 / rate as f64
        };
        report.row(&format!(
            "{} | {} | {:.2}x, {:.2}x",
            grouped(rate),
            cells_of(&[&ours, &theirs]),
            stored(&servers[0], "expset_expired_members"),
            stored(&servers[1], "expired_subkeys")
        ));
    }
}

/// The command for each server that adds member `n` to a key, for `ttl` ms.
fn join(key: usize, n: usize, ttl: usize) -> [String; 2] {
    let (key, member) = (format!("key:{key:08}"), member(n));
    [
        format!("EXPSET.ADD {key} {member} {}", ttl as f64 / 1000.0),
        format!("HSETEX {key} PX {ttl} FIELDS 1 {member} 1"),
    ]
}

/// Writes to both servers every [`PERIOD_MS`]. Returns their CPU time per member in each second, in ns.
fn costs(servers: &[Server; 2], rate: usize) -> [Vec<f64>; 2] {
    let (mut pipes, per_ms) = (servers.each_ref().map(Pipe::to), rate / 1000);
    let (mut random, started) = (fastrand::Rng::with_seed(1), Instant::now());
    let mut costs = [Vec::new(), Vec::new()];
    for second in 0..WARM_UP_SECONDS + SECONDS {
        let before = servers.each_ref().map(cpu_time);
        for ms in (second * 1000..(second + 1) * 1000).step_by(PERIOD_MS) {
            sleep(Duration::from_millis(ms as u64).saturating_sub(started.elapsed()));
            // The ttls are staggered, so that members fall due in every ms, not once in a period.
            let joins = (ms * per_ms..(ms + PERIOD_MS) * per_ms)
                .map(|n| join(random.usize(..KEYS), n, 1000 + n / per_ms - ms));
            let joins = Vec::from_iter(joins);
            // Whichever goes first finds a cold core, so they take turns.
            let first = ms / PERIOD_MS % 2;
            for index in [first, 1 - first] {
                pipes[index].run(joins.iter().map(|join| join[index].clone()));
            }
        }
        for (index, costs) in costs.iter_mut().enumerate().filter(|_| second >= WARM_UP_SECONDS) {
            costs.push((cpu_time(&servers[index]) - before[index]) * 1e9 / rate as f64);
        }
    }
    costs
}
