//! Pipelined load, and the server's CPU time under it.

use std::io::{Read, Write};
use std::net::TcpStream;

use harness::{Server, pack, unix_ms};

pub const PIPELINE: usize = 256;

/// Of its main thread, in seconds.
pub fn cpu_time(server: &Server) -> f64 {
    let info = server.ok("INFO cpu").text();
    let seconds = info.lines().filter_map(|line| line.split_once("_main_thread:"));
    seconds.map(|(_, seconds)| seconds.parse::<f64>().unwrap()).sum()
}

/// The CPU time that `act` takes the server, in nanoseconds for each of `count` things that it does.
pub fn cost(server: &Server, count: usize, act: impl FnOnce()) -> f64 {
    let before = cpu_time(server);
    act();
    (cpu_time(server) - before) * 1e9 / count as f64
}

/// The longest that one command takes during `act`, in ms and at least 0.1, from `SLOWLOG`.
pub fn slowest_command(server: &Server, act: impl FnOnce()) -> f64 {
    server.check("CONFIG SET slowlog-log-slower-than 100 slowlog-max-len 100000\nSLOWLOG RESET");
    act();
    let entries = server.ok("SLOWLOG GET -1").items();
    entries.iter().map(|entry| entry.items()[2].int()).fold(100, i64::max) as f64 / 1000.0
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

/// How many listings of a set make a batch. One of a large set is work enough.
pub fn listings(size: usize) -> usize {
    (PIPELINE * 100 / size).clamp(1, PIPELINE)
}

/// Twelve bytes.
pub fn member(n: usize) -> String {
    format!("user:{n:07}")
}
