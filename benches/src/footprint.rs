//! What sets cost while nothing happens: memory, idle CPU, and the scan after a restart.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::{Server, eventually, unix_ms};

use crate::load::{Pipe, cpu_time, used_memory};
use crate::report::{Report, grouped};
use crate::rivals::Store;

/// A server holding `keys` sets with 12-byte names, and the bytes that each took.
pub fn filled(store: Store, keys: usize, members: usize) -> (Server, f64) {
    let server = store.start();
    // The first command of each kind allocates its statistics.
    Pipe::to(&server).run(
        store.fill("warm-up".into(), 0..1, unix_ms() + 3_600_000).chain(["DEL warm-up".into()]),
    );
    let alone = || eventually("the writer to go", || server.info("connected_clients") == "1");
    alone();
    let (empty, deadline) = (used_memory(&server), unix_ms() + 3_600_000);
    // With the same members in every set, the luck of the server's hash seed would not average out.
    let fill = |key: usize| {
        store.fill(
            format!("key:{key:08}"),
            key * members..(key + 1) * members,
            deadline + key as i64,
        )
    };
    Pipe::to(&server).run((0..keys).flat_map(fill));
    alone();
    let each = (used_memory(&server) - empty) / keys as f64;
    (server, each)
}

pub fn run(report: &mut Report) {
    let stores = [vec![Store::Expset, Store::SortedSet], Store::native()].concat();
    let labels: Vec<_> = stores.iter().map(|store| store.label()).collect();
    report.table(
        "Bytes per member",
        &format!("Members in a set | {} | expset's extra bytes per set", labels.join(" | ")),
    );
    for (keys, members) in [(100_000, 1), (50_000, 10), (5000, 100), (2000, 200), (1, 1_000_000)] {
        let sizes: Vec<_> = stores.iter().map(|store| filled(*store, keys, members).1).collect();
        let cells: Vec<_> =
            sizes.iter().map(|size| format!("{:.0}", size / members as f64)).collect();
        // One set says nothing about so small a difference.
        let extra = if keys > 1 { format!("{:.0}", sizes[0] - sizes[1]) } else { String::new() };
        report.row(&format!("{} | {} | {extra}", grouped(members), cells.join(" | ")));
    }

    const IDLE: Duration = Duration::from_secs(10);
    let mut servers = [Store::Expset, Store::SortedSet].map(|store| filled(store, 1_000_000, 1).0);
    for server in &mut servers {
        server.ok("SAVE");
    }
    let restarts = servers.each_mut().map(|server| {
        server.kill();
        let started = Instant::now();
        server.restart();
        let serving = started.elapsed();
        eventually("the scan", || {
            server.field_of("INFO expset", "expset_scanning").is_none_or(|scanning| scanning == "0")
        });
        (serving.as_secs_f64(), started.elapsed().as_secs_f64())
    });
    assert_eq!(servers[0].stat("tracked_keys"), 1_000_000);
    let before = servers.each_ref().map(cpu_time);
    sleep(IDLE);
    let [ours, plain] = [0, 1]
        .map(|index| (cpu_time(&servers[index]) - before[index]) / IDLE.as_secs_f64() * 100.0);
    report.table("A million sets", " | With the module | Without");
    report.row(&format!("Idle, of one core | {ours:.2}% | {plain:.2}%"));
    report.row(&format!(
        "From a restart until it serves | {:.2} s | {:.2} s",
        restarts[0].0, restarts[1].0
    ));
    report.row(&format!(
        "From a restart until the scan has found every set | {:.2} s | ",
        restarts[0].1
    ));
}
