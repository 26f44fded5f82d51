//! Pipelined load, and the server's CPU time under it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use harness::{Server, pack, unix_ms};

pub const PIPELINE: usize = 256;
const ROUND: Duration = Duration::from_millis(15);

/// Of all its threads, in seconds.
pub fn cpu_time(server: &Server) -> f64 {
    let seconds = |name| server.field_of("INFO cpu", name).unwrap().parse::<f64>().unwrap();
    seconds("used_cpu_user") + seconds("used_cpu_sys")
}

pub fn used_memory(server: &Server) -> f64 {
    server.field_of("INFO memory", "used_memory").unwrap().parse().unwrap()
}

/// A connection that sends commands in batches, and skips over the replies.
pub struct Pipe {
    socket: TcpStream,
    replies: Vec<u8>,
}

impl Pipe {
    pub fn to(server: &Server) -> Self {
        Self { socket: server.connect().into_socket(), replies: vec![0; 1 << 18] }
    }

    /// The closing `PING` marks the end of the replies.
    pub fn batch(lines: impl IntoIterator<Item = String>) -> Vec<u8> {
        let lines = lines.into_iter().chain(["PING".to_owned()]);
        lines.flat_map(|line| pack(&line.split(' ').collect::<Vec<_>>())).collect()
    }

    pub fn send(&mut self, batch: &[u8]) {
        self.socket.write_all(batch).unwrap();
    }

    pub fn await_replies(&mut self) {
        const END: &[u8] = b"+PONG\r\n";
        let mut tail = Vec::new();
        while !tail.ends_with(END) {
            let count = self.socket.read(&mut self.replies).unwrap();
            let replies = &self.replies[..count];
            assert!(
                count > 0 && !(tail.is_empty() && replies[0] == b'-'),
                "{}",
                replies.escape_ascii()
            );
            tail.extend(&replies[count.saturating_sub(END.len())..]);
        }
    }

    pub fn run(&mut self, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        while lines.peek().is_some() {
            self.send(&Self::batch(lines.by_ref().take(PIPELINE)));
            self.await_replies();
        }
    }
}

/// A server filled with members that are not yet due, and the deadline that `fill` was given.
/// Where `allowance` ms are too few for that, it starts again with twice as many.
pub fn fill_ahead<Lines: Iterator<Item = String>>(
    mut allowance: i64,
    start: impl Fn() -> Server,
    fill: impl Fn(i64) -> Lines,
) -> (Server, i64) {
    const TIME_TO_GET_READY: i64 = 300;
    loop {
        let server = start();
        let deadline = unix_ms() + allowance;
        Pipe::to(&server).run(fill(deadline));
        if unix_ms() + TIME_TO_GET_READY < deadline {
            return (server, deadline);
        }
        allowance *= 2;
    }
}

/// Commands that are sent round and round.
pub struct Workload<'s> {
    server: &'s Server,
    pipe: Pipe,
    batches: Vec<Vec<u8>>,
    depth: usize,
    sent: usize,
    /// The server's CPU time per command in each round, in nanoseconds.
    pub costs: Vec<f64>,
}

impl<'s> Workload<'s> {
    pub fn new(server: &'s Server, lines: Vec<String>) -> Self {
        let depth = PIPELINE.min(lines.len());
        let batches = lines.chunks_exact(depth).map(|lines| Pipe::batch(lines.to_vec())).collect();
        Self { server, pipe: Pipe::to(server), batches, depth, sent: 0, costs: Vec::new() }
    }

    fn round(&mut self) -> f64 {
        let (cpu, started, sent) = (cpu_time(self.server), Instant::now(), self.sent);
        while started.elapsed() < ROUND {
            self.pipe.send(&self.batches[self.sent % self.batches.len()]);
            self.pipe.await_replies();
            self.sent += 1;
        }
        (cpu_time(self.server) - cpu) * 1e9 / ((self.sent - sent) * self.depth) as f64
    }
}

/// Each round runs every workload once. The first only warms up.
pub fn interleave(workloads: &mut [Workload<'_>], rounds: usize) {
    for round in 0..=rounds {
        for workload in workloads.iter_mut() {
            let cost = workload.round();
            workload.costs.extend((round > 0).then_some(cost));
        }
    }
}

/// Every number below `size` at least twice, shuffled, each with a ttl of one to two hours in ms.
/// So going round again never writes the score that a member already has, which would be free.
pub fn visits(size: usize) -> Vec<(usize, i64)> {
    let mut random = fastrand::Rng::with_seed(1);
    let distinct = size.min(200_000);
    let spread = (0..(2 * distinct).max(16 * PIPELINE)).map(|n| n % distinct * (size / distinct));
    let mut visits: Vec<_> = spread.map(|n| (n, random.i64(3_600_000..7_200_000))).collect();
    random.shuffle(&mut visits);
    visits
}

/// Twelve bytes.
pub fn member(n: usize) -> String {
    format!("user:{n:07}")
}
