//! Real servers on loopback, for the tests, the soak and the benchmark.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `REDIS_SERVER` | the server to start (default: `redis-server` on `PATH`) |
//! | `EXPSET_MODULE` | the library to load (default: a release build, made on demand) |
//! | `EXPSET_VALGRIND` | if set, each server runs under valgrind and must come out clean |
//! | `EXPSET_PATIENCE` | how many seconds to poll before a test fails (default: 60) |

mod callgrind;
mod client;
mod clock;
mod cluster;
mod feed;
mod reply;
mod server;
mod valgrind;

use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

pub use client::{Client, pack};
pub use clock::T0;
pub use cluster::Cluster;
pub use feed::{FeedReader, Progress, View, view_of};
pub use reply::Reply;
pub use server::{Server, Setup, module_path};

/// Long enough for a loaded machine. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `attempt` succeeds, or panics with its last complaint.
#[track_caller]
pub fn poll<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let seconds = std::env::var("EXPSET_PATIENCE").map(|seconds| seconds.parse().unwrap());
    let (patience, started) = (seconds.map_or(PATIENCE, Duration::from_secs), Instant::now());
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(started.elapsed() < patience, "timed out: {complaint}"),
        }
        std::thread::sleep(Duration::from_millis(3));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    poll(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

pub fn unix_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// Says why a case cannot run on this server, past the test runner's capture.
pub fn skip(why: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {why}\n", thread.name().unwrap_or("?"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
