//! One connection. Commands are written as lines, quoted as in a shell.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::{PATIENCE, Reply, eventually, poll};

pub struct Client {
    socket: TcpStream,
    parser: RefCell<redis::Parser>,
}

/// A read with a timeout fails when a suspended process resumes, and the parser does not retry it.
struct Resuming<'a>(&'a TcpStream);

impl Read for Resuming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

pub fn pack(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut command = redis::Cmd::new();
    for word in words {
        command.arg(word.as_ref());
    }
    command.get_packed_command()
}

fn pack_line(line: &str) -> Vec<u8> {
    pack(&shlex::split(line).unwrap_or_else(|| panic!("bad quoting: {line}")))
}

impl Client {
    pub fn connect(port: u16) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { socket, parser: RefCell::default() }
    }

    /// For load that is not worth parsing.
    pub fn into_socket(self) -> TcpStream {
        self.socket
    }

    pub fn send(&self, line: &str) {
        self.send_packed(&pack_line(line));
    }

    pub fn send_packed(&self, commands: &[u8]) {
        (&self.socket).write_all(commands).unwrap();
    }

    #[track_caller]
    pub fn receive(&self) -> Reply {
        Reply(self.parser.borrow_mut().parse_value(Resuming(&self.socket)).unwrap())
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Reply {
        self.send(line);
        self.receive()
    }

    #[track_caller]
    pub fn run_bytes(&self, words: &[&[u8]]) -> Reply {
        self.send_packed(&pack(words));
        self.receive()
    }

    /// Runs a command that must not fail.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Reply {
        let reply = self.run(line);
        assert!(!reply.is_error(), "{line}: {reply}");
        reply
    }

    #[track_caller]
    pub fn pipeline(&self, lines: impl IntoIterator<Item = String>) -> Vec<Reply> {
        let commands: Vec<_> = lines.into_iter().map(|line| pack_line(&line)).collect();
        let mut replies = Vec::new();
        for batch in commands.chunks(1000) {
            self.send_packed(&batch.concat());
            replies.extend(batch.iter().map(|_| self.receive()));
        }
        replies
    }

    /// A pipeline in which nothing may fail.
    #[track_caller]
    pub fn load(&self, lines: impl IntoIterator<Item = String>) {
        assert_eq!(self.pipeline(lines).iter().find(|reply| reply.is_error()), None);
    }

    /// Makes a deadline set, in format 1, of the members `m0`, `m1`... with one deadline.
    pub fn fill(&self, key: &str, members: usize, deadline: i64) {
        for start in (0..members).step_by(1000) {
            // The timer may have deleted the set since the last batch, so each has the header.
            let mut words = ["ZADD", key, "-1e15", "__expset__"].map(String::from).to_vec();
            for member in start..members.min(start + 1000) {
                words.extend([deadline.to_string(), format!("m{member}")]);
            }
            self.send_packed(&pack(&words));
            assert!(!self.receive().is_error());
        }
    }

    /// Runs a script, each line of which is one of these (see [`Reply::matches`]):
    ///
    /// - `command`, which must not fail
    /// - `command => reply`
    /// - `command ~> reply`, which is polled
    #[track_caller]
    pub fn check(&self, script: &str) {
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Some((command, expected)) = line.split_once(" => ") {
                let reply = self.run(command);
                assert!(
                    reply.matches(expected),
                    "{command}\n expected: {expected}\n received: {reply}"
                );
            } else if let Some((command, expected)) = line.split_once(" ~> ") {
                poll(|| match self.run(command) {
                    reply if reply.matches(expected) => Ok(()),
                    reply => Err(format!("{line}, but still {reply}")),
                });
            } else {
                self.ok(line);
            }
        }
    }

    /// A field of `INFO`, or of another command that replies in its format.
    pub fn field_of(&self, command: &str, name: &str) -> Option<String> {
        let text = self.ok(command).text();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::to_owned)
    }

    #[track_caller]
    pub fn info(&self, name: &str) -> String {
        self.field_of("INFO everything", name).unwrap_or_else(|| panic!("INFO has no {name}"))
    }

    #[track_caller]
    pub fn await_info(&self, name: &str, expected: &str) {
        poll(|| match self.field_of("INFO everything", name) {
            Some(value) if value == expected => Ok(()),
            value => Err(format!("{name} is {value:?}, not {expected}")),
        });
    }

    /// A field of `INFO expset`, without its prefix.
    #[track_caller]
    pub fn stat(&self, name: &str) -> i64 {
        self.field_of("INFO expset", &format!("expset_{name}")).unwrap().parse().unwrap()
    }

    /// The server's clock.
    pub fn now(&self) -> i64 {
        let time: Vec<i64> =
            self.ok("TIME").texts().iter().map(|part| part.parse().unwrap()).collect();
        time[0] * 1000 + time[1] / 1000
    }

    /// A whole number in `INFO`.
    #[track_caller]
    pub fn number(&self, name: &str) -> i64 {
        self.info(name).parse().unwrap()
    }

    /// Gives the timer every chance to act, for tests which show that it does not.
    ///
    /// No server counts its cron runs, but only a cron run samples the memory in use. So this uses
    /// more and more memory, for a client's name, until the sample has moved three times.
    pub fn await_heartbeats(&self) {
        let probe = Self::connect(self.socket.peer_addr().unwrap().port());
        let sample = || {
            let info = probe.ok("INFO memory").text();
            let is_sampled = |line: &&str| line.starts_with("mem_fragmentation_bytes:");
            info.lines().find(is_sampled).unwrap().to_owned()
        };
        let mut name = String::new();
        for _ in 0..3 {
            let before = sample();
            eventually("a heartbeat", || {
                name += &"x".repeat(64);
                probe.ok(&format!("CLIENT SETNAME {name}"));
                sample() != before
            });
        }
    }

    /// A stream's entries, each as `key member expired_at reason`.
    pub fn events(&self, stream: &str) -> Vec<String> {
        let entries = self.ok(&format!("XRANGE {stream} - +")).items();
        let values = |entry: &Reply| {
            let fields = &entry.items()[1];
            ["key", "member", "expired_at", "reason"]
                .map(|name| fields.field(name).text())
                .join(" ")
        };
        entries.iter().map(values).collect()
    }

    /// A feed's entries, each as `key event member value`, as far as it has those fields.
    pub fn feed(&self, feed: &str) -> Vec<String> {
        let entries = self.ok(&format!("XRANGE {feed} - +")).items();
        let values = |entry: &Reply| {
            let fields = &entry.items()[1];
            let found = ["key", "event", "member", "value"].map(|name| fields.optional_field(name));
            found.iter().flatten().map(Reply::text).collect::<Vec<_>>().join(" ")
        };
        entries.iter().map(values).collect()
    }

    pub fn digest(&self) -> String {
        self.ok("DEBUG DIGEST").text()
    }
}
