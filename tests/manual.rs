//! The manual tells the truth: its examples run, and it covers every command, config and field.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use harness::{Server, Setup};

use crate::operations::metadata::command_names;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// One `redis-cli`, and so one connection.
struct Console {
    process: Child,
    /// What was last printed in the place of each placeholder.
    printed_for: BTreeMap<&'static str, String>,
}

impl Console {
    const PLACEHOLDERS: [&str; 3] = ["<epoch>", "<inbox>", "<ms>"];

    fn open(server: &Server) -> Self {
        let mut cli = server.cli();
        cli.args(["-p", &server.port().to_string(), "--no-raw"]);
        let process = cli.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { process, printed_for: BTreeMap::new() }
    }

    fn fill_in(&self, text: &str) -> String {
        self.printed_for.iter().fold(text.into(), |text, (name, value)| text.replace(name, value))
    }

    /// What the command prints, and what it should.
    fn run(&mut self, command: &str, expected: &str) -> (String, String) {
        let (command, mut output) = (self.fill_in(command), Vec::new());
        writeln!(self.process.stdin.as_mut().unwrap(), "{command}\nECHO the-end").unwrap();
        while !output.ends_with(b"\"the-end\"\n") {
            let mut byte = [0];
            self.process.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
            output.extend(byte);
        }
        let output = String::from_utf8(output).unwrap();
        // After a slow command it prints the time, as in `(0.51s)`.
        let lines = output.lines().filter(|line| *line != "\"the-end\"" && !line.ends_with("s)"));
        let output = Vec::from_iter(lines).join("\n");
        for name in Self::PLACEHOLDERS {
            if let Some((before, _)) = expected.split_once(name) {
                let rest = output.chars().skip(before.len());
                self.printed_for.insert(name, rest.take_while(char::is_ascii_hexdigit).collect());
            }
        }
        (output, self.fill_in(expected))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// In a `console` block, `> ` starts a command and the lines after it are what `redis-cli` prints.
/// Each block gets an empty server, whose clock only a line like `# 15 seconds later` moves.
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
            // A watch would otherwise be told of that step back.
            if block.contains("EXPSET.WATCH") {
                server.await_heartbeats();
            }
            let mut console = Console::open(&server);
            for (command, printed) in
                block.split("\n> ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, "")))
            {
                if let Some(wait) = command.strip_prefix("# ") {
                    let seconds: i64 = wait.split_once(" second").unwrap().0.parse().unwrap();
                    server.set_clock(server.now() - harness::T0 + seconds * 1000);
                } else {
                    let (output, expected) = console.run(command, printed);
                    assert_eq!(output.trim_end(), expected, "{}: {command}", page.display());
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
        let has = |start| {
            [' ', '\n'].iter().any(|end| commands.contains(&format!("\n{start}{name}{end}")))
        };
        assert!(has(""), "{name} has no syntax line");
        assert!(has("> "), "{name} has no example");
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
