//! The memory that sets take.

use harness::{Server, eventually, unix_ms};

use crate::load::{Pipe, used_memory};
use crate::report::{Report, grouped};
use crate::rivals::Store;

/// Runs `fill` for the keys numbered below `keys`, and returns the bytes that each took.
pub fn bytes_per_key<Lines: Iterator<Item = String>>(
    server: &Server,
    keys: usize,
    fill: impl Fn(usize) -> Lines,
) -> f64 {
    let memory_after = |lines: &mut dyn Iterator<Item = String>| {
        Pipe::to(server).run(lines);
        eventually("the writer to go", || server.info("connected_clients") == "1");
        used_memory(server)
    };
    // The first command of each kind allocates its statistics.
    let empty = memory_after(&mut fill(0).take(2).chain(["FLUSHALL SYNC".into()]));
    (memory_after(&mut (0..keys).flat_map(fill)) - empty) / keys as f64
}

/// A server holding `keys` sets with 12-byte names, and the bytes that each took.
pub fn filled(store: Store, keys: usize, members: usize) -> (Server, f64) {
    let (server, deadline) = (store.start(), unix_ms() + 3_600_000);
    // With the same members in every set, the luck of the server's hash seed would not average out.
    let fill = |key: usize| {
        store.fill(
            format!("key:{key:08}"),
            key * members..(key + 1) * members,
            deadline + key as i64,
        )
    };
    let each = bytes_per_key(&server, keys, fill);
    (server, each)
}

pub fn run(report: &mut Report) {
    let stores = [vec![Store::Expset, Store::SortedSet], Store::native()].concat();
    let labels: Vec<_> = stores.iter().map(|store| store.label()).collect();
    report.table(
        "Bytes per member",
        &format!("Members in a set | {} | expset's extra bytes per set", labels.join(" | ")),
    );
    for (keys, members) in [(100_000, 1), (25_000, 10), (2500, 100), (1000, 200), (1, 1_000_000)] {
        let sizes: Vec<_> = stores.iter().map(|store| filled(*store, keys, members).1).collect();
        let cells: Vec<_> =
            sizes.iter().map(|size| format!("{:.0}", size / members as f64)).collect();
        // One set says nothing about so small a difference.
        let extra = if keys > 1 { format!("{:.0}", sizes[0] - sizes[1]) } else { String::new() };
        report.row(&format!("{} | {} | {extra}", grouped(members), cells.join(" | ")));
    }
}
