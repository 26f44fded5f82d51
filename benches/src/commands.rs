//! The server's CPU time for each command.

use harness::{Server, unix_ms};

use crate::load::{PIPELINE, Pipe, listings, member, visits};
use crate::report::{Report, grouped};
use crate::rivals::{LUA_ADD, LUA_ALLOW, LUA_READS, Store, lua};
use crate::workload::{Workload, cells};

pub fn run(report: &mut Report) {
    let stores = [vec![Store::Expset, Store::SortedSet], Store::native()].concat();
    let servers: Vec<_> = stores.iter().map(|store| (*store, store.start())).collect();
    let (ours, plain) = (&servers[0].1, &servers[1].1);
    let rivals: Vec<_> = stores[1..].iter().map(|store| store.label()).chain(["Lua"]).collect();
    report.table("Commands", &format!("Command | Members | expset | {}", rivals.join(" | ")));
    for size in [100, 100_000] {
        let (visits, now) = (visits(size), unix_ms());
        let adds = |store: Store, key| {
            visits.iter().map(|(n, ttl)| store.add(key, &member(*n), *ttl, now)).collect::<Vec<_>>()
        };
        let mut compare =
            |name: &str, lines: &dyn Fn(Store) -> Vec<String>, scripted: Vec<String>| {
                let mut workloads: Vec<_> = servers
                    .iter()
                    .map(|(store, server)| Workload::new(server, lines(*store)))
                    .collect();
                workloads.push(Workload::new(plain, scripted));
                report.row(&format!("{name} | {} | {}", grouped(size), cells(&mut workloads)));
            };
        for (store, server) in &servers {
            server.ok("FLUSHALL");
            Pipe::to(server).run(adds(*store, "k"));
        }
        let script = lua(plain, &["k"], LUA_ADD);
        let scripted =
            visits.iter().map(|(n, ttl)| format!("{script} {} {}", member(*n), ttl / 1000));
        compare("`ADD`", &|store| adds(store, "k"), scripted.collect());
        for (index, name) in ["`ISMEMBER`", "`CARD`", "`MEMBERS`"].into_iter().enumerate() {
            let visits = &visits[..if index == 2 { listings(size) } else { visits.len() }];
            let reads = |store: Store| {
                visits
                    .iter()
                    .map(|(n, _)| store.reads("k", &member(*n), now)[index].clone())
                    .collect()
            };
            let script = lua(plain, &["k"], LUA_READS[index]);
            compare(
                name,
                &reads,
                visits.iter().map(|(n, _)| format!("{script} {}", member(*n))).collect(),
            );
        }
        let mut foreign = [ours, plain].map(|server| {
            Pipe::to(server).run(adds(Store::SortedSet, "other"));
            Workload::new(server, adds(Store::SortedSet, "other"))
        });
        let padding = " |".repeat(rivals.len() - 1);
        report.row(&format!(
            "`ZADD`, not our set | {} | {}{padding}",
            grouped(size),
            cells(&mut foreign)
        ));
    }
    limiter(report, ours, plain);
}

fn limiter(report: &mut Report, ours: &Server, plain: &Server) {
    report.table("Rate limiting", "`ALLOW` | expset | Lua");
    let script = lua(plain, &["k"], LUA_ALLOW);
    for (name, limit) in
        [("refused, at 100 an hour", "100 3600"), ("allowed, in a 10 ms window", "1000000 0.01")]
    {
        for server in [ours, plain] {
            server.ok("FLUSHALL");
        }
        let calls = 0..200 * PIPELINE;
        let mut workloads = [
            Workload::new(ours, calls.clone().map(|_| format!("EXPSET.ALLOW k {limit}"))),
            Workload::new(plain, calls.map(|n| format!("{script} {limit} {}", member(n)))),
        ];
        report.row(&format!("{name} | {}", cells(&mut workloads)));
    }
}
