//! Waiting by inbox, the memory of watches and waits, and what crowds of waiters cost.

use std::time::{Duration, Instant};

use harness::{Client, Server, eventually};

use crate::inbox::Inbox;
use crate::leases::{HAND_OVERS, Ring};
use crate::load::{Pipe, cost, slowest_command, used_memory};
use crate::report::{Report, median};
use crate::rivals::Store;
use crate::watching::keys;
use crate::workload::{ROUNDS, in_turns};

const MANY: usize = 100_000;
const CROWDS: [usize; 2] = [5000, 500];
const CROWD_ROUNDS: usize = 5;

pub fn run(report: &mut Report) {
    report.table("Waiting", "Server CPU for | Against | expset | The other | Target");
    hand_overs(report);
    crowds(report);
    room_for_a_crowd(report);
    memory(report);
}

/// Sixteen bytes.
fn holder(n: usize) -> String {
    format!("{n:016}")
}

/// Holders that pass one lock round over two connections, as in the client packages.
struct InboxRing {
    server: Server,
    inbox: Inbox,
    waiters: usize,
    owner: usize,
}

impl InboxRing {
    fn new(waiters: usize) -> Self {
        let server = Server::start();
        let ring = Self { inbox: Inbox::open(&server), server, waiters, owner: 0 };
        Pipe::to(&ring.server).run((0..=waiters).map(|n| ring.acquire(n)));
        ring.inbox.send_receive();
        ring
    }

    fn acquire(&self, n: usize) -> String {
        format!("EXPSET.ACQUIRE jobs job 600 {} {}", holder(n), self.inbox.wait())
    }

    fn round(&mut self) -> f64 {
        let owners = self.owner..self.owner + HAND_OVERS;
        self.owner = owners.end;
        cost(&self.server, HAND_OVERS, || {
            for owner in owners {
                self.server.check(&format!("EXPSET.RELEASE jobs job {} => 0", holder(owner)));
                assert_eq!(self.inbox.await_reply("acquire"), 1);
                self.inbox.send_receive();
                assert!(self.server.ok(&self.acquire(owner + self.waiters + 1)).matches("WAITING"));
            }
        })
    }
}

fn hand_overs(report: &mut Report) {
    let (mut few, mut blocked) = (InboxRing::new(10), Ring::new(Store::Expset, 10));
    let cells = in_turns(ROUNDS, || few.round(), || blocked.round());
    report.row(&format!(
        "A hand-over by inbox, with 10 waiters | to a blocked client | {cells} | 1.3x"
    ));
    let mut many = InboxRing::new(MANY);
    let cells = in_turns(ROUNDS, || many.round(), || few.round());
    report.row(&format!(
        "A hand-over, with 100,000 waiters in one inbox | 10 waiters | {cells} | 2x"
    ));
}

/// Connections that block for a lease, and are then all served.
struct Crowd {
    server: Server,
    clients: Vec<Client>,
}

impl Crowd {
    fn new(size: usize) -> Self {
        let server = Server::start();
        Self { clients: (0..size).map(|_| server.connect()).collect(), server }
    }

    /// `lease` gives each client's member and holder, and `free` makes room for all of them.
    fn round(&self, lease: fn(usize) -> (usize, usize), free: &str) -> f64 {
        let Self { server, clients } = self;
        server.ok("DEL k");
        let take = |n| format!("EXPSET.ACQUIRE k m{} 600 owner", lease(n).0);
        Pipe::to(server).run((0..clients.len()).map(take));
        cost(server, 1, || {
            for (n, client) in clients.iter().enumerate() {
                let (member, holder) = lease(n);
                client.send(&format!("EXPSET.ACQUIRE k m{member} 600 h{holder} WAIT 600"));
            }
            eventually("all to wait", || server.stat("waiting") == clients.len() as i64);
            server.check(free);
            clients.iter().for_each(|client| _ = client.receive().int());
        })
    }
}

/// A full semaphore, on which calls wait with every lower `MAXCARD`. Each call of the function that is
/// returned is a round of hand-overs of its last slot.
fn distinct_maxcards(slots: usize) -> impl FnMut() -> f64 {
    const HAND_OVERS: usize = 50;
    let (server, mut owner) = (Server::start(), 0);
    let inbox = Inbox::open(&server);
    let acquire = |member: String, maxcard: usize, inbox: &Inbox| {
        format!("EXPSET.ACQUIRE k {member} 600 h MAXCARD {maxcard} {}", inbox.wait())
    };
    let mut pipe = Pipe::to(&server);
    pipe.run((1..slots).map(|n| acquire(format!("stays:{n}"), slots, &inbox)));
    pipe.run([acquire(holder(owner), slots, &inbox)]);
    pipe.run((1..slots).map(|n| acquire(format!("waits:{n}"), n, &inbox)));
    move || {
        cost(&server, HAND_OVERS, || {
            for _ in 0..HAND_OVERS {
                assert!(server.ok(&acquire(holder(owner + 1), slots, &inbox)).matches("WAITING"));
                server.check(&format!("EXPSET.RELEASE k {} h => 0", holder(owner)));
                inbox.read("acquire", 1);
                owner += 1;
            }
        })
    }
}

fn crowds(report: &mut Report) {
    let [large, small] = CROWDS.map(Crowd::new);
    let mut compare = |name: &str, lease: fn(usize) -> (usize, usize), free: &str| {
        let cells =
            in_turns(CROWD_ROUNDS, || large.round(lease, free), || small.round(lease, free));
        report.row(&format!("5,000 blocked waiters, {name} | 500 | {cells} | about 10x"));
    };
    compare("served after a write pause", |n| (n, n), "MULTI\nDEL k\nCLIENT PAUSE 20 WRITE\nEXEC");
    compare("all with one holder", |_| (0, 0), "EXPSET.RELEASE k m0 owner");

    let [large, small] = CROWDS.map(distinct_maxcards);
    let cells = in_turns(CROWD_ROUNDS, large, small);
    report.row(&format!("A hand-over, among 5,000 distinct `MAXCARD`s | 500 | {cells} | 1 ms"));
}

/// In ms: the longest command, and the longest that a client waited for a reply.
fn stalls_when_room_comes() -> (f64, f64) {
    let (server, mut longest_wait) = (Server::start(), Duration::ZERO);
    let inbox = Inbox::open(&server);
    let fill = (0..10).map(|_| "EXPSET.ALLOW k 100000 600 COST 10000".to_owned());
    let wait = |n| format!("EXPSET.MALLOW 1 k ID r{n} {} COST 100 100000 600", inbox.wait());
    server.load(fill.chain((0..1000).map(wait)));
    assert_eq!(server.stat("waiting"), 1000);
    let longest_command = slowest_command(&server, || {
        // `UNLINK` frees the old calls on another thread. The `ALLOW` is the first to find the room.
        let mut lines = vec!["UNLINK k", "EXPSET.ALLOW k 100000 600"];
        while server.stat("waiting") > 0 {
            let sent = Instant::now();
            server.load(lines.iter().map(|line| line.to_string()));
            longest_wait = longest_wait.max(sent.elapsed());
            lines.retain(|line| *line != "UNLINK k");
        }
    });
    server.check("EXPSET.SUM k => 100000");
    (longest_command, longest_wait.as_secs_f64() * 1000.0)
}

fn room_for_a_crowd(report: &mut Report) {
    let (commands, waits): (Vec<_>, Vec<_>) = (0..3).map(|_| stalls_when_room_comes()).unzip();
    report.table(
        "Stalls",
        "When room comes for | Longest command | Longest wait | Target for a command",
    );
    report.row(&format!(
        "1,000 waiters of `COST 100` | {:.1} ms | {:.1} ms | about 1 ms, a slice",
        median(&commands),
        median(&waits)
    ));
}

type Open = fn(&Server, &[String]) -> Inbox;

fn waiting_on(server: &Server, keys: &[String]) -> Inbox {
    let inbox = Inbox::open(server);
    let wait = |(n, key)| format!("EXPSET.ACQUIRE {key} job 30 {} {}", holder(n), inbox.wait());
    Pipe::to(server).run((0..MANY).zip(keys.iter().cycle()).map(wait));
    inbox
}

fn memory(report: &mut Report) {
    report.table("The memory of 100,000 in one inbox", "Each | Bytes | Target");
    let keys = keys(MANY);
    // A server for each, since one that has had an inbox may keep room that the next would reuse.
    let mut measure = |name: &str, target: usize, keys: &[String], open: Open| {
        let server = &Server::start();
        Pipe::to(server).run(keys.iter().map(|key| format!("EXPSET.ACQUIRE {key} job 3600 owner")));
        let before = used_memory(server);
        let _inbox = open(server, keys);
        assert_eq!(server.stat("watches") + server.stat("waiting"), MANY as i64);
        let bytes = (used_memory(server) - before) / MANY as f64;
        report.row(&format!("{name} | {bytes:.0} | {target}"));
    };
    measure("A watch", 200, &keys, Inbox::watching);
    measure("A wait, all on one key", 600, &keys[..1], waiting_on);
    measure("A wait, with a key each", 600, &keys, waiting_on);
}
