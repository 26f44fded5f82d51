//! Eviction under a steady load: how late it announces, what that costs, and whether writers can outrun it.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use harness::{Setup, eventually, unix_ms};

use crate::lateness;
use crate::load::{PIPELINE, Pipe, cpu_time};
use crate::report::{Report, grouped};
use crate::rivals::Store;

pub fn run(report: &mut Report) {
    promptness(report);
    announcing(report);
    report.table(
        "The fastest writer, ttl 1 s",
        "Writes | Per second | Stored over live, at worst | Longest slice",
    );
    outrun(report, "`ADD` to one key", |n, _| {
        ["EXPSET.ADD".into(), "k".into(), n.to_string(), "1".into()]
    });
    outrun(report, "`ADD` to a new key each time", |n, _| {
        ["EXPSET.ADD".into(), n.to_string(), "a".into(), "1".into()]
    });
    outrun(report, "`ZADD` under a rule", |n, now| {
        ["ZADD".into(), "adopted".into(), (now + 1000).to_string(), n.to_string()]
    });
}

fn promptness(report: &mut Report) {
    let start = || Setup::default().rules("k* PUBLISH STREAM left").start();
    lateness::run(report, "a subscriber", start, |subscriber| {
        subscriber.ok("PSUBSCRIBE __expset@0__:*");
        move || vec![subscriber.receive().texts()[3].clone()]
    });
}

fn announcing(report: &mut Report) {
    const MEMBERS: usize = 200_000;
    report.table("The cost of announcing", "Rule | CPU per expired member");
    for clauses in ["IGNORE", "PUBLISH", "STREAM left", "PUBLISH STREAM left"] {
        let server = Setup::default().timer_off().rules(&format!("k {clauses}")).start();
        Pipe::to(&server).run(Store::Expset.fill("k".into(), 0..MEMBERS, unix_ms()));
        server.ok("ZADD k +inf survivor");
        let cpu = cpu_time(&server);
        server.ok("CONFIG SET expset.active-expire yes");
        eventually("the drain", || server.ok("ZCARD k").int() == 2);
        report.row(&format!(
            "`{clauses}` | {} ns",
            grouped(((cpu_time(&server) - cpu) * 1e9) as usize / MEMBERS)
        ));
    }
}

/// Several connections each keep a full pipeline in flight, so that the server never waits.
fn outrun(report: &mut Report, name: &str, command: fn(usize, i64) -> [String; 4]) {
    const DURATION: Duration = Duration::from_secs(3);
    const TTL: Duration = Duration::from_secs(1);
    let server = Setup::default().rules("adopted ADOPT ms DEADLINE").start();
    let mut pipes: VecDeque<_> = (0..16).map(|_| Pipe::to(&server)).collect();
    let (closing_ping, started) = (Pipe::batch([]), Instant::now());
    pipes.iter_mut().for_each(|pipe| pipe.send(&closing_ping));
    let (mut sent, mut live_batches, mut worst) = (0, VecDeque::new(), 0.0_f64);
    while started.elapsed() < DURATION {
        let (mut batch, now) = (Vec::new(), unix_ms());
        for n in sent..sent + PIPELINE {
            batch.extend(b"*4\r\n");
            command(n, now)
                .iter()
                .for_each(|word| write!(batch, "${}\r\n{word}\r\n", word.len()).unwrap());
        }
        batch.extend(&closing_ping);
        pipes[0].await_replies();
        pipes[0].send(&batch);
        pipes.rotate_left(1);
        sent += PIPELINE;
        live_batches.push_back(Instant::now());
        if sent % (256 * PIPELINE) == 0 && started.elapsed() > TTL {
            let stored = sent - server.stat("expired_members") as usize;
            live_batches.retain(|written| written.elapsed() < TTL);
            worst = worst.max(stored as f64 / (live_batches.len() * PIPELINE) as f64);
        }
    }
    let (rate, slice) = (
        grouped(sent / DURATION.as_secs() as usize),
        server.stat("longest_slice_us") as f64 / 1000.0,
    );
    report.row(&format!("{name} | {rate} | {worst:.2}x | {slice:.1} ms"));
}
