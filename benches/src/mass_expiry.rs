//! A million members fall due at once.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::{Client, Server, unix_ms};

use crate::load::{Pipe, fill_ahead, used_memory};
use crate::plot::{self, Axis, Line};
use crate::report::{Report, grouped, quantile};
use crate::rivals::Store;

const MEMBERS: usize = 1_000_000;
const TIME_TO_FILL: i64 = 3500;
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_micros(500);
const PINGS_PER_SAMPLE: usize = 20;

/// What a client saw from the deadline until the members were gone and their memory freed.
pub struct Drain {
    /// `None` if it was given up on.
    pub took: Option<Duration>,
    /// In ms.
    pub latencies: Vec<f64>,
    /// Seconds and megabytes.
    memory: Vec<(f64, f64)>,
}

impl Drain {
    /// A request falls due every half millisecond and is timed from then, so a stall counts for each
    /// one that it would have held up. One `PING` stands for all that are due when it is sent, as
    /// the server would answer separate clients in one pass.
    pub fn watch(server: &Server, patience: Duration, is_done: impl Fn(&Client) -> bool) -> Self {
        let mut drain = Self { took: None, latencies: Vec::new(), memory: Vec::new() };
        let (started, mut pipe, ping) = (Instant::now(), Pipe::to(server), Pipe::batch([]));
        while drain.took.is_none() && started.elapsed() < patience {
            drain.memory.push((started.elapsed().as_secs_f64(), used_memory(server) / 1e6));
            for _ in 0..PINGS_PER_SAMPLE {
                let due = |index: usize| started + PING_EVERY * index as u32;
                sleep(due(drain.latencies.len()).saturating_duration_since(Instant::now()));
                let sent = Instant::now();
                pipe.send(&ping);
                pipe.await_replies();
                let answered = Instant::now();
                let waiting = (drain.latencies.len()..).map(due).take_while(|due| *due <= sent);
                drain.latencies.extend(waiting.map(|due| (answered - due).as_secs_f64() * 1000.0));
            }
            if is_done(server)
                && server.field_of("INFO memory", "lazyfree_pending_objects").unwrap() == "0"
            {
                drain.took = Some(started.elapsed());
                drain.memory.push((started.elapsed().as_secs_f64(), used_memory(server) / 1e6));
            }
        }
        drain
    }

    /// The worst latency in each `span` of requests.
    fn latency_curve(&self, span: usize) -> Vec<(f64, f64)> {
        let seconds = |index: usize| (PING_EVERY * (index * span) as u32).as_secs_f64();
        self.latencies
            .chunks(span)
            .enumerate()
            .map(|(index, span)| (seconds(index), quantile(span, 1.0)))
            .collect()
    }
}

pub fn run(report: &mut Report) {
    let native = Store::native();
    report.table(
        "A million members due at once",
        "Keys | Store | Drained in | Client p99 | p99 over expset's | Longest wait | AOF bytes",
    );
    for keys in [1, 100_000] {
        // A set with no live member is simply unlinked, so the harder case is the yardstick.
        let mut cases = Vec::from_iter((keys == 1).then_some((Store::Expset, true)));
        cases.extend([Store::Expset].iter().chain(&native).map(|store| (*store, false)));
        let (mut drains, mut our_p99) = (Vec::new(), None);
        for (store, with_survivor) in cases {
            let (drain, aof_bytes) = drain(store, keys, with_survivor);
            let label = format!(
                "{}{}",
                store.label(),
                if with_survivor { ", one member stays" } else { "" }
            );
            let took = drain.took.map_or(format!("over {} s", GIVE_UP_AFTER.as_secs()), |took| {
                format!("{:.2} s", took.as_secs_f64())
            });
            let [p99, longest] = [0.99, 1.0].map(|fraction| quantile(&drain.latencies, fraction));
            let ratio = p99 / *our_p99.get_or_insert(p99);
            report.row(&format!(
                "{} | {label} | {took} | {p99:.1} ms | {ratio:.1}x | {longest:.1} ms | {}",
                grouped(keys),
                grouped(aof_bytes)
            ));
            drains.push((label, drain));
        }
        if keys > 1 {
            draw(report, &drains);
        }
    }
}

/// Also returns the bytes that the drain added to the AOF.
fn drain(store: Store, keys: usize, with_survivor: bool) -> (Drain, usize) {
    let start = || {
        let setup = store.setup().config("appendonly yes").config("appendfsync no");
        setup.config("auto-aof-rewrite-percentage 0").start()
    };
    let (server, deadline) = fill_ahead(TIME_TO_FILL, start, |deadline| {
        (0..keys)
            .flat_map(move |key| store.fill(format!("key:{key:08}"), 0..MEMBERS / keys, deadline))
    });
    if with_survivor {
        server.ok("EXPSET.ADD key:00000000 survivor inf");
    }
    let aof_size = || server.info("aof_current_size").parse::<usize>().unwrap();
    let aof_before = aof_size();
    sleep(Duration::from_millis(
        (deadline - unix_ms()).try_into().expect("filling ran past the deadline"),
    ));
    let drain = Drain::watch(&server, GIVE_UP_AFTER, |client| match with_survivor {
        true => client.ok("ZCARD key:00000000").int() == 2,
        false => client.ok("DBSIZE").int() == 0,
    });
    (drain, aof_size() - aof_before)
}

fn draw(report: &Report, drains: &[(String, Drain)]) {
    let lines = |points: &dyn Fn(&Drain) -> Vec<(f64, f64)>| -> Vec<_> {
        drains
            .iter()
            .map(|(label, drain)| Line { label: label.clone(), points: points(drain) })
            .collect()
    };
    let axes = |label| {
        [
            Axis { label: "seconds after the deadline", logarithmic: false },
            Axis { label, logarithmic: false },
        ]
    };
    let title = "A million members in 100,000 keys fall due";
    let memory = lines(&|drain| {
        drain.memory.iter().copied().step_by(1 + drain.memory.len() / 300).collect()
    });
    plot::draw(&report.folder().join("memory.svg"), title, axes("used memory, MB"), &memory);
    let latency = lines(&|drain| drain.latency_curve(200));
    plot::draw(
        &report.folder().join("latency.svg"),
        title,
        axes("slowest PING in each 100 ms, ms"),
        &latency,
    );
}
