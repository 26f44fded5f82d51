//! A wall clock that stands still until it is told to move, through libfaketime.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where a frozen clock starts: 2030-01-01, in unix ms.
pub const T0: i64 = 1_893_456_000_000;

pub fn set(folder: &Path, time: i64) {
    // Half a microsecond over, so that rounding cannot land in the millisecond before.
    let text = format!("{}.{:03}000500", time / 1000, time % 1000);
    fs::write(folder.join("clock.new"), text).unwrap();
    fs::rename(folder.join("clock.new"), folder.join("clock")).unwrap();
}

pub fn attach(command: &mut Command, folder: &Path, monotonic_too: bool) {
    // libc's malloc goes before a shared jemalloc, whose start-up deadlocks with libfaketime's.
    let allocator = concat!("libc.so.6 ", env!("OUT_DIR"), "/sdallocx.so");
    command
        .env("LD_PRELOAD", format!("{} {allocator}", library().display()))
        .env("FAKETIME_TIMESTAMP_FILE", folder.join("clock"))
        .envs([
            ("FAKETIME_FMT", "%s"),
            ("FAKETIME_NO_CACHE", "1"),
            ("DONT_FAKE_MONOTONIC", if monotonic_too { "0" } else { "1" }),
            ("TZ", "UTC"),
        ]);
}

/// The other build now and then gives the real time, when two threads ask at once.
fn library() -> PathBuf {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let places = [multiarch.as_str(), "/usr/lib64", "/usr/lib"];
    let mut paths = places.iter().map(|place| Path::new(place).join("faketime/libfaketimeMT.so.1"));
    paths.find(|path| path.exists()).expect("libfaketime is missing: `make test` installs it")
}
