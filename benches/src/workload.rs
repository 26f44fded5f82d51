//! Pipelined commands that take turns, and the server's CPU time for each.

use std::time::{Duration, Instant};

use harness::Server;

use crate::load::{PIPELINE, Pipe, cpu_time};
use crate::report::{median, median_ratio, nanos};

const ROUND: Duration = Duration::from_millis(15);
pub const ROUNDS: usize = 15;

/// Commands that are sent round and round.
pub struct Workload<'s> {
    server: &'s Server,
    pipe: Pipe,
    batches: Vec<Vec<u8>>,
    depth: usize,
    sent: usize,
    undo: Option<Vec<String>>,
    /// The server's CPU time per command in each round, in nanoseconds.
    costs: Vec<f64>,
}

impl<'s> Workload<'s> {
    pub fn new(server: &'s Server, lines: impl IntoIterator<Item = String>) -> Self {
        let lines = Vec::from_iter(lines);
        let depth = PIPELINE.min(lines.len());
        let batches = lines.chunks_exact(depth).map(|lines| Pipe::batch(lines.to_vec())).collect();
        let pipe = Pipe::to(server);
        Self { server, pipe, batches, depth, sent: 0, undo: None, costs: Vec::new() }
    }

    /// For commands that add to a set: a round sends each at most once, then `undo`, unmeasured.
    pub fn undone_by(self, undo: impl IntoIterator<Item = String>) -> Self {
        Self { undo: Some(Vec::from_iter(undo)), ..self }
    }

    fn round(&mut self) -> f64 {
        let (cpu, started, sent) = (cpu_time(self.server), Instant::now(), self.sent);
        let most = if self.undo.is_some() { self.batches.len() } else { usize::MAX };
        while self.sent == sent || (started.elapsed() < ROUND && self.sent - sent < most) {
            self.pipe.send(&self.batches[self.sent % self.batches.len()]);
            self.pipe.await_replies();
            self.sent += 1;
        }
        let cost = (cpu_time(self.server) - cpu) * 1e9 / ((self.sent - sent) * self.depth) as f64;
        self.pipe.run(self.undo.iter().flatten().cloned());
        cost
    }
}

/// Each round runs every workload once. The first only warms up.
fn interleave(workloads: &mut [Workload<'_>]) {
    for round in 0..=ROUNDS {
        for workload in workloads.iter_mut() {
            let cost = workload.round();
            workload.costs.extend((round > 0).then_some(cost));
        }
    }
    // The cost of an error reply would be no measure of the command.
    for workload in workloads {
        assert_eq!(workload.server.info("total_error_replies"), "0");
    }
}

/// The median cost of each.
pub fn costs<const N: usize>(mut workloads: [Workload<'_>; N]) -> [f64; N] {
    interleave(&mut workloads);
    workloads.map(|workload| median(&workload.costs))
}

/// Runs the workloads, and returns [`cells_of`] their costs.
pub fn cells(workloads: &mut [Workload<'_>]) -> String {
    interleave(workloads);
    cells_of(&Vec::from_iter(workloads.iter().map(|workload| &workload.costs[..])))
}

/// [`cells_of`] the costs that two functions measure, a round at each call. The first only warms up.
pub fn in_turns(
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> String {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=rounds).map(|_| (ours(), theirs())).unzip();
    cells_of(&[&ours[1..], &theirs[1..]])
}

/// Each shows its median, and each after the first shows the first as a multiple of it.
pub fn cells_of(costs: &[&[f64]]) -> String {
    let others = costs[1..]
        .iter()
        .map(|other| format!("{} ({:.2}x)", nanos(median(other)), median_ratio(costs[0], other)));
    [nanos(median(costs[0]))].into_iter().chain(others).collect::<Vec<_>>().join(" | ")
}
