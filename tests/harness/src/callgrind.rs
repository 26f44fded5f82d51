//! Counting the instructions that a server runs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Server;

/// Callgrind writes a profile at each `getcwd`, which a running server calls only when asked for `dir`.
pub fn wrap(binary: &Path) -> Command {
    let mut command = Command::new("valgrind");
    command.args(["--tool=callgrind", "--callgrind-out-file=profile", "--dump-before=getcwd"]);
    // The allocator's statistics and housekeeping go by the clock, so they are left out.
    command.args(["--toggle-collect=*mallctl", "--toggle-collect=*tcache_bin_flush_small"]);
    command.arg("--collect-atstart=yes");
    command.env("LD_PRELOAD", concat!(env!("OUT_DIR"), "/fixed_seeds.so"));
    command.args(["--dump-line=no", "--vgdb=no"]).arg(binary);
    command
}

/// The count since the last one.
pub fn take_count(server: &Server) -> usize {
    server.ok("CONFIG GET dir");
    let files = fs::read_dir(server.path("")).unwrap().map(|entry| entry.unwrap().path());
    let profiles = files.filter(|path| {
        path.file_stem().is_some_and(|stem| stem == "profile") && path.extension().is_some()
    });
    let count = |path| {
        let profile = fs::read_to_string(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let total = profile.lines().find_map(|line| line.strip_prefix("totals: "));
        total.unwrap().parse::<usize>().unwrap()
    };
    profiles.map(count).reduce(|sum, count| sum + count).expect("callgrind wrote no profile")
}
