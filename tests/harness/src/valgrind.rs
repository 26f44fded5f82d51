//! Running a server under valgrind, and judging its report.

use std::path::Path;
use std::process::Command;

pub fn is_on() -> bool {
    std::env::var_os("EXPSET_VALGRIND").is_some()
}

pub fn wrap(binary: &Path) -> Command {
    let mut command = Command::new("valgrind");
    command.args(["--leak-check=full", "--show-leak-kinds=definite", "--keep-debuginfo=yes"]);
    command.args(["--num-callers=40", "--child-silent-after-fork=yes"]).arg(binary);
    command
}

/// Every invalid access, and every leak or other error with the module on its stack.
pub fn faults(log: &str) -> Vec<String> {
    assert!(log.contains("ERROR SUMMARY"), "valgrind made no report:\n{log}");
    assert!(
        !log.contains("total heap usage: 0 allocs"),
        "valgrind cannot see this server's allocator"
    );
    let lines =
        log.lines().filter_map(|line| Some(line.strip_prefix("==")?.split_once("==")?.1.trim()));
    let report = lines.collect::<Vec<_>>().join("\n");
    let is_fault = |record: &&str| {
        let in_module =
            record.lines().any(|line| line.contains(" 0x") && line.contains("libexpset"));
        record.starts_with("Invalid ") || in_module
    };
    report.split("\n\n").filter(is_fault).map(str::to_owned).collect()
}
