//! Malformed and extreme commands, hand-made headers and rule strings, against a live server.

use fastrand::Rng;
use harness::{Reply, Server, Setup, pack};

use crate::inbox::reader::{Reader, await_nothing_left};
use crate::operations::metadata::command_names;
use crate::waiting::waiter::await_waiters;

const KEYS: &[&str] = &["a", "b", "adopted", "loud", "left", "text", "plain", "", "{}", "%s\0"];
const MEMBERS: &[&str] = &["x", "y", "z", "__expset__", "", "1", "GET", "\r\n"];
/// Names that are stored, or nearly, as the records of `x` and as weighted calls.
const LOOKALIKES: &[&str] = &[
    "\x1ev1:xy",
    "\x1ev1:x",
    "\x1ev9:x",
    "\x1ev",
    "\x1eh1:xinf:y",
    "\x1eh1:x",
    "\x1eh1:x-1:",
    "\x1eh1:x99999999999999999999:y",
    "0000000000000000:0:1",
    "0000000000000001:9:0",
    "ffffffffffffffff:340282366920938463463374607431768211455:1000000000000",
];
/// The scores of the records of `x`, the ends of their band, and two times.
const SCORES: &[&str] = &[
    "8213078289593518",
    "8213078289593519",
    "8e15",
    "8562949953421311",
    "8562949953421312",
    "1.5e12",
    "4e12",
];
const NUMBERS: &[&str] =
    &["0", "1", "1", "2", "3", "0.001", "0.01", "60", "1.5e9", "1.5e12", "4e9", "4e12"];
const EXTREMES: &[&str] = &[
    "-1",
    "-0",
    "inf",
    "-inf",
    "nan",
    "Infinity",
    "1e308",
    "1e999",
    "5e-324",
    "999999999.9999",
    "315619200",
    "253402300799.999",
    "253402300799999",
    "2147483647",
    "2147483648",
    "4294967296",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
    "-1000001",
    "0x10",
    "1,5",
    " 1 ",
    "",
    "\u{661}",
    "1\0",
];
const OPTIONS: &[&str] = &[
    "NX",
    "XX",
    "GT",
    "LT",
    "MAXCARD #",
    "MAXCARD # TRIM",
    "GET",
    "AT #",
    "PAT #",
    "COST #",
    "REV",
    "WITHIN #",
    "LIMIT # #",
    "LIMIT #",
    "WITHPTTL",
    "WITHPTIME",
    "MATCH [",
    "COUNT #",
    "ADOPT s DEADLINE GRACE #",
    "# #",
    "VALUE @",
    "HOLDER @",
    "VALUE @ HOLDER @",
    "WITHVALUES",
    "WEIGHT #",
    "WEIGHT # FORCE",
    "PEEK",
    "FORCE",
    "ID @",
    "WAIT #",
    "WITHEPOCH",
    "COST # # #",
    "WEIGHT # # #",
];
const CLAUSES: &[&str] = &[
    "ADOPT s DEADLINE",
    "ADOPT ms WINDOW #",
    "ADOPT us DEADLINE GRACE #",
    "ADOPT",
    "PUBLISH",
    "STREAM left",
    "STREAM text",
    "STREAM a MAXLEN #",
    "STREAM {}",
    "FEED left",
    "FEED b MAXLEN #",
    "FEED *",
    "FEED {}",
    "LINK plain",
    "LINK b",
    "LINK *d",
    "LINK text",
    "IGNORE",
    "DB #",
    "DB 0",
    "; *",
    "; [a-\\",
    ";",
    "\\",
];
const HEADERS: &[&str] = &[
    "-1e15",
    "-1000000000000001",
    "-1000000000060000",
    "-1000315619200000",
    "-1000315619200001",
    "-999999999999999",
    "-999999999999999.5",
    "-1500000000000000",
    "-1501000000000000",
    "-1503000000000000",
    "-1503000000060000",
    "-1504000000000000",
    "-1504000000060000",
    "-1505000000060000",
    "-inf",
    "1.5e12",
];
/// Commands that are nearly always accepted, so that the others meet records, weights and feeds.
const WELL_FORMED: &[&str] = &[
    "EXPSET.ADD $ @ # VALUE @ HOLDER @",
    "EXPSET.TOUCH $ @ # HOLDER @",
    "EXPSET.ALLOW $ 60 # WEIGHT #",
    "EXPSET.SNAPSHOT $ left",
    "EXPSET.ACQUIRE $ @ # @ MAXCARD # WAIT #",
    "EXPSET.ALLOW $ 60 # WEIGHT # ID @",
    "EXPSET.ALLOW $ 60 # ID @",
    "EXPSET.SETTLE $ @ #",
    "EXPSET.MALLOW 2 $ $ ID @ WEIGHT # 60 # COST 1 # #",
    "EXPSET.MALLOW 1 $ WAIT # WEIGHT # # # # #",
];
/// What follows the name of a well-formed command: a key, a member or a number for each letter.
const SHAPES: &[&str] = &[
    "k", "k", "km", "kmn", "kmn", "kmn", "kmnmn", "kn", "knn", "nk", "nkk", "kmm", "kk", "n",
    "kmnm", "nknn",
];

struct Fuzzer(Rng);

impl Fuzzer {
    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        self.0.choice(words).unwrap()
    }

    fn number(&mut self) -> &'static str {
        let words = if self.0.u8(0..4) == 0 { EXTREMES } else { NUMBERS };
        self.pick(words)
    }

    fn member(&mut self) -> &'static str {
        let words = if self.0.u8(0..8) == 0 { LOOKALIKES } else { MEMBERS };
        self.pick(words)
    }

    /// One of the templates, with a number for each `#`, a member for `@` and a key for `$`.
    fn phrase(&mut self, templates: &[&'static str]) -> Vec<&'static str> {
        let words = self.pick(templates).split(' ');
        let fill = |word| match word {
            "#" => self.number(),
            "@" => self.member(),
            "$" => self.pick(KEYS),
            _ => word,
        };
        words.map(fill).collect()
    }

    /// Up to two of them.
    fn phrases(&mut self, templates: &[&'static str]) -> Vec<&'static str> {
        (0..self.0.u8(0..3)).flat_map(|_| self.phrase(templates)).collect()
    }

    fn command(&mut self, names: &[String]) -> Vec<Vec<u8>> {
        let key = self.pick(KEYS);
        let rule = [&[self.pick(&["*", "a", "adopted", "loud"])][..], &self.phrases(CLAUSES)]
            .concat()
            .join(" ");
        let words = match self.0.u8(0..100) {
            0..3 => vec!["CONFIG", "SET", "expset.rules", &rule],
            3..6 => vec![
                "ZADD",
                key,
                self.pick(HEADERS),
                "__expset__",
                self.number(),
                self.pick(MEMBERS),
            ],
            6..8 => vec!["ZADD", key, self.pick(HEADERS), self.pick(MEMBERS)],
            8..10 => vec!["DEL", key],
            10 => vec!["SADD", "plain", self.pick(MEMBERS)],
            11 => vec!["SET", "text", "x"],
            12..15 => vec!["ZADD", key, self.pick(SCORES), self.pick(LOOKALIKES)],
            15 => vec!["ZREM", key, self.member()],
            16..32 => self.phrase(WELL_FORMED),
            _ => {
                let mut words = vec![self.0.choice(names).unwrap().as_str()];
                words.extend(self.pick(SHAPES).chars().map(|letter| match letter {
                    'k' => self.pick(KEYS),
                    'm' => self.member(),
                    _ => self.number(),
                }));
                if self.0.bool() {
                    words.extend(self.phrases(OPTIONS));
                }
                words
            }
        };
        let mut words: Vec<Vec<u8>> = words.into_iter().map(Into::into).collect();
        if self.0.u8(0..20) == 0 && !words[0].starts_with(b"CONFIG") {
            let at = self.0.usize(1..words.len());
            words[at] = (0..self.0.usize(0..200)).map(|_| self.0.u8(..)).collect();
        }
        words
    }
}

/// Runs the commands in one transaction that ends with `end`, and returns a reply for each and for `end`.
fn transaction(server: &Server, commands: &[Vec<u8>], end: &str) -> (Vec<Reply>, Reply) {
    server.send_packed(&[pack(&["MULTI"]), commands.concat(), pack(&[end])].concat());
    server.receive();
    (commands.iter().map(|_| server.receive()).collect(), server.receive())
}

/// In one transaction, so that the timer cannot come between the digests around a command.
#[test]
fn nothing_crashes_and_a_refused_command_changes_nothing() {
    let server = Setup::default().start();
    let (names, mut fuzzer) = (command_names(&server), Fuzzer(Rng::with_seed(1)));
    let (mut refused, mut accepted, digest) = (0, 0, pack(&["DEBUG", "DIGEST"]));
    for batch in 0..2000 {
        let mut commands: Vec<_> = (0..50).map(|_| fuzzer.command(&names)).collect();
        // The wrong number of arguments would abort the transaction, so a rehearsal finds those.
        let packed: Vec<_> = commands.iter().map(|words| pack(words)).collect();
        let mut queued = transaction(&server, &packed, "DISCARD").0.into_iter();
        commands.retain(|_| !queued.next().unwrap().is_error());
        refused += packed.len() - commands.len();

        let mut steps = vec![digest.clone()];
        steps.extend(commands.iter().flat_map(|words| [pack(words), digest.clone()]));
        let replies = transaction(&server, &steps, "EXEC").1.items();
        assert_eq!(replies.len(), steps.len());
        for (words, around) in commands.iter().zip(replies.windows(3).step_by(2)) {
            let shown = || words.iter().map(|word| word.escape_ascii().to_string());
            let (before, reply, after) = (&around[0], &around[1], &around[2]);
            if reply.is_error() {
                let is_a_bug = reply.matches("-internal error") || reply.matches("-native command");
                assert!(before == after && !is_a_bug, "{:?}: {reply}", Vec::from_iter(shown()));
                refused += 1;
            } else {
                accepted += 1;
            }
        }
        if batch % 6 == 0 {
            server.ok("FLUSHALL");
        }
    }
    assert!(refused > 40_000 && accepted > 15_000, "{refused} refused, {accepted} accepted");
}

/// Outside a transaction, so that commands block. Each has a connection of its own, which is closed
/// some time later, whatever has become of its wait.
#[test]
fn nothing_crashes_or_is_left_waiting_among_waiters() {
    const WAITS: &[&str] = &[
        "EXPSET.ACQUIRE $ @ 60 @ MAXCARD 1 WAIT #",
        "EXPSET.ACQUIRE $ x # @ VALUE @ WAIT inf",
        "EXPSET.MALLOW 1 $ ID @ WAIT # COST 1 1 #",
        "EXPSET.MALLOW 2 $ $ WAIT inf WEIGHT 2 3 # WEIGHT 1 1 60",
    ];
    let server = Setup::default().aof().config("appendfsync no").start();
    let (names, mut fuzzer) = (command_names(&server), Fuzzer(Rng::with_seed(2)));
    let (mut waiters, mut most) = (Vec::from_iter((0..40).map(|_| server.connect())), 0);
    for round in 0..1500 {
        let waiter = server.connect();
        waiter.send_packed(&pack(&fuzzer.phrase(WAITS)));
        waiters[fuzzer.0.usize(..40)] = waiter;
        let commands = Vec::from_iter((0..4).map(|_| pack(&fuzzer.command(&names))));
        let (_, replies) = transaction(&server, &commands, "EXEC");
        assert!(!replies.to_string().contains("internal error"), "{replies}");
        most = most.max(server.stat("waiting"));
        if round % 100 == 0 {
            server.ok("FLUSHALL");
        }
    }
    assert!(most > 3, "{most}");
    drop(waiters);
    await_waiters(&server, 0);
    server.await_info("blocked_clients", "0");
}

#[test]
fn nothing_crashes_or_is_left_among_inboxes() {
    const CALLS: &[&str] = &[
        "EXPSET.WATCH $ inbox",
        "EXPSET.WATCH $ inbox",
        "EXPSET.UNWATCH $ inbox",
        "EXPSET.ACQUIRE $ @ # @ MAXCARD # WAIT # INBOX inbox",
        "EXPSET.ACQUIRE $ x 60 @ VALUE @ WAIT inf INBOX inbox",
        "EXPSET.MALLOW 2 $ $ ID @ WAIT # INBOX inbox COST 1 1 # COST 1 2 60",
        "EXPSET.MALLOW 3 $ $ $ ID @ WAIT inf INBOX inbox WEIGHT 2 3 # WEIGHT # # # WEIGHT 1 1 0.01",
    ];
    let server = Setup::default().aof().config("appendfsync no").start();
    let (names, mut fuzzer) = (command_names(&server), Fuzzer(Rng::with_seed(3)));
    let (mut readers, mut messages) = ([(); 4].map(|()| Reader::open(&server)), 0);
    for round in 0..1500 {
        let reader = &mut readers[fuzzer.0.usize(..4)];
        let mut words = |_| {
            let fill = |word| if word == "inbox" { reader.name.as_str() } else { word };
            pack(&Vec::from_iter(fuzzer.phrase(CALLS).into_iter().map(fill)))
        };
        let mut commands = Vec::from_iter((0..3).map(&mut words));
        commands.extend(
            (0..4)
                .map(|_| pack(&fuzzer.command(&names)))
                .map(|command| [pack(&["MULTI"]), command, pack(&["EXEC"])].concat()),
        );
        server.send_packed(&commands.concat());
        let (replies, received) = ([(); 15].map(|()| server.receive()), reader.receive());
        messages += received.len();
        for reply in replies.iter().chain(&received).map(Reply::to_string) {
            assert!(
                !reply.contains("internal error") && !reply.contains("native command"),
                "{reply}"
            );
        }
        if round % 20 == 0 {
            *reader = Reader::open(&server);
            server.ok("FLUSHALL");
        }
    }
    assert!(messages > 1000, "{messages}");
    drop(readers);
    await_nothing_left(&server);
}
