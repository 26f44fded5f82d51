//! The manual tells the truth: its examples run, and it covers every command, config and field.

use std::fs;
use std::path::{Path, PathBuf};

use harness::Setup;

use crate::metadata::command_names;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// In a `console` block, `> ` starts a command and the lines after it are what `redis-cli` prints.
/// Each block gets an empty server, whose clock only a line like `# 15 seconds later` moves.
/// `<epoch>` stands for the number that was last printed in its place.
#[test]
fn every_example_prints_what_the_manual_says() {
    let pages = fs::read_dir(path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let (mut server, mut commands) = (Setup::frozen().config("hz 500").start(), 0);
    for page in pages.chain([path("README.md")]) {
        for block in fs::read_to_string(&page).unwrap().split("```console").skip(1) {
            let block = block.split("\n```").next().unwrap().replace("\n# ", "\n> # ");
            // The last fencing token outlives a flush.
            if block.contains("EXPSET.ACQUIRE") {
                server.restart();
            }
            server.check("FLUSHALL\nCONFIG SET expset.rules ''");
            server.set_clock(0);
            let mut epoch = String::new();
            for (command, printed) in
                block.split("\n> ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, "")))
            {
                if let Some(wait) = command.strip_prefix("# ") {
                    let seconds: i64 = wait.split_once(" second").unwrap().0.parse().unwrap();
                    server.set_clock(server.now() - harness::T0 + seconds * 1000);
                } else {
                    let mut cli = server.cli();
                    cli.args(["-p", &server.port().to_string(), "--no-raw"])
                        .args(shlex::split(&command.replace("<epoch>", &epoch)).unwrap());
                    let output = String::from_utf8(cli.output().unwrap().stdout).unwrap();
                    if let Some((before, _)) = printed.split_once("<epoch>") {
                        let rest = output.chars().skip(before.len());
                        epoch = rest.take_while(char::is_ascii_digit).collect();
                    }
                    let printed = printed.replace("<epoch>", &epoch);
                    assert_eq!(output.trim_end(), printed, "{}: {command}", page.display());
                    commands += 1;
                }
                server.await_info("expset_scanning", "0");
                server.await_info("expset_lag_ms", "0");
            }
        }
    }
    assert!(commands > 60, "only {commands} examples were found");
}

#[test]
fn every_command_config_and_info_field_is_documented() {
    let server = Setup::default().start();
    let commands = fs::read_to_string(path("docs/commands.md")).unwrap();
    for name in command_names(&server).iter().map(|name| name.to_uppercase()) {
        // Its reply is a list of the others.
        if name == "EXPSET.HELP" {
            assert!(commands.contains("\nEXPSET.HELP\n"));
            continue;
        }
        assert!(commands.contains(&format!("\n{name} ")), "{name} has no syntax line");
        assert!(commands.contains(&format!("\n> {name} ")), "{name} has no example");
    }
    let operations = fs::read_to_string(path("docs/operations.md")).unwrap();
    let (configs, info) =
        (server.ok("CONFIG GET expset.*").texts(), server.ok("INFO expset").text());
    let fields = info.lines().filter_map(|line| Some(line.split_once(':')?.0));
    for name in configs.iter().step_by(2).map(String::as_str).chain(fields) {
        assert!(
            operations.contains(&format!("| `{name}` |")),
            "{name} is not in docs/operations.md"
        );
    }
}
