//! Leases that wait their turn, beside locks made of native commands and beside polling.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use harness::{Client, Server, eventually};

use crate::load::cpu_time;
use crate::report::Report;
use crate::rivals::Store;
use crate::workload::{ROUNDS, in_turns};
use crate::{lateness, lock_rivals};

/// In each round.
pub const HAND_OVERS: usize = 250;

/// It frees the lock if the caller owns it, and wakes one waiter.
const LUA_RELEASE: &str = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return -1 end
    redis.call('DEL', KEYS[1], KEYS[2])
    redis.call('LPUSH', KEYS[2], 1)
    redis.call('PEXPIRE', KEYS[2], 1000)
    return 0";

pub fn run(report: &mut Report) {
    hand_over_cost(report);
    dead_owner(report);
    fairness(report);
    lock_rivals::run(report);
}

fn unique_holder() -> String {
    format!("{:016x}", fastrand::u64(..))
}

enum Lock {
    Expset,
    Native { release_sha: String },
}

/// Connections that pass one lock round. The first owns it, and the rest wait in order.
pub struct Ring {
    server: Server,
    lock: Lock,
    workers: VecDeque<(Client, String)>,
}

impl Ring {
    pub fn new(store: Store, waiters: usize) -> Self {
        let server = store.start();
        let lock = match store {
            Store::Expset => Lock::Expset,
            _ => {
                let sha = server.run_bytes(&[b"SCRIPT", b"LOAD", LUA_RELEASE.as_bytes()]);
                Lock::Native { release_sha: sha.text() }
            }
        };
        let mut ring = Self { server, lock, workers: VecDeque::new() };
        for blocked in 0..=waiters {
            ring.join(ring.server.connect());
            let is_queued = || ring.server.info("blocked_clients") == blocked.to_string();
            eventually("a worker to queue", is_queued);
            if blocked == 0 && store == Store::Expset {
                ring.workers[0].0.receive().int();
            }
        }
        ring
    }

    fn join(&mut self, client: Client) {
        let holder = unique_holder();
        match self.lock {
            Lock::Expset => client.send(&format!("EXPSET.ACQUIRE jobs job 600 {holder} WAIT 600")),
            Lock::Native { .. } if set_nx(&client, &holder) => {}
            Lock::Native { .. } => client.send("BLPOP signal 600"),
        }
        self.workers.push_back((client, holder));
    }

    /// The owner releases, the first waiter gets the lock, and the old owner queues again.
    fn hand_over(&mut self) {
        let (owner, holder) = self.workers.pop_front().unwrap();
        let (next, next_holder) = &self.workers[0];
        match &self.lock {
            Lock::Expset => {
                assert_eq!(owner.ok(&format!("EXPSET.RELEASE jobs job {holder}")).int(), 0);
                next.receive().int();
            }
            Lock::Native { release_sha } => {
                let release = format!("EVALSHA {release_sha} 2 job signal {holder}");
                assert_eq!(owner.ok(&release).int(), 0);
                next.receive();
                assert!(set_nx(next, next_holder));
            }
        }
        self.join(owner);
    }

    /// The server's CPU time for each hand-over, in nanoseconds.
    pub fn round(&mut self) -> f64 {
        let before = cpu_time(&self.server);
        (0..HAND_OVERS).for_each(|_| self.hand_over());
        (cpu_time(&self.server) - before) * 1e9 / HAND_OVERS as f64
    }
}

fn set_nx(client: &Client, holder: &str) -> bool {
    client.ok(&format!("SET job {holder} NX EX 600")).matches("OK")
}

fn hand_over_cost(report: &mut Report) {
    report.table("Server CPU for a hand-over", "Waiters | Against | expset | The other");
    let mut compare = |name: &str, [mut ours, mut theirs]: [Ring; 2]| {
        report.row(&format!("{name} | {}", in_turns(ROUNDS, || ours.round(), || theirs.round())));
    };
    let stores = [Store::Expset, Store::SortedSet];
    compare("10 | `SET NX`, a Lua release and `BLPOP`", stores.map(|store| Ring::new(store, 10)));
    compare("1,000 | 10 waiters", [1000, 10].map(|waiters| Ring::new(Store::Expset, waiters)));
}

/// No owner ever releases, so each call waits for the deadline of the one before.
fn dead_owner(report: &mut Report) {
    const GRANTS: usize = 300;
    let (server, mut lateness) = (Store::Expset.start(), Vec::new());
    let mut deadline = None;
    while lateness.len() < GRANTS {
        let ttl = fastrand::u32(5..20) as f64 / 1000.0;
        server.ok(&format!("EXPSET.ACQUIRE jobs job {ttl} {} WAIT 10", unique_holder())).int();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0;
        lateness.extend(deadline.map(|deadline| now - deadline as f64));
        deadline = Some(server.ok("EXPSET.PEXPIRETIME jobs job").int()).filter(|time| *time > 0);
    }
    lateness::table(report, "the next waiter has a dead owner's lease", &lateness);
}

fn fairness(report: &mut Report) {
    report.table(
        "30 workers on 3 slots for 3 s, each holding a slot for 20 ms",
        "Way | Fewest grants | Most | Most over fewest | Longest wait | Commands for a grant",
    );
    for (name, option) in [("`WAIT`", " WAIT 60"), ("Polling every 10 ms or so", "")] {
        let server = Store::Expset.start();
        let (port, end) = (server.port(), Instant::now() + Duration::from_secs(3));
        let workers = [(); 30].map(|()| std::thread::spawn(move || contend(port, option, end)));
        let waits = workers.map(|worker| worker.join().unwrap());
        let grants = waits.each_ref().map(Vec::len);
        let (fewest, most) = (*grants.iter().min().unwrap(), *grants.iter().max().unwrap());
        let stats = server.info("cmdstat_expset.acquire");
        let calls: f64 = stats.split(['=', ',']).nth(1).unwrap().parse().unwrap();
        report.row(&format!(
            "{name} | {fewest} | {most} | {:.2}x | {} ms | {:.1}",
            most as f64 / fewest as f64,
            waits.iter().flatten().max().unwrap().as_millis(),
            calls / grants.iter().sum::<usize>() as f64
        ));
    }
}

/// Returns how long it waited for each grant.
fn contend(port: u16, option: &str, end: Instant) -> Vec<Duration> {
    let (client, mut waits) = (Client::connect(port), Vec::new());
    while Instant::now() < end {
        let (asked, holder) = (Instant::now(), unique_holder());
        let acquire = format!("EXPSET.ACQUIRE slots {holder} 30 {holder} MAXCARD 3{option}");
        while client.ok(&acquire).matches("nil") {
            std::thread::sleep(Duration::from_millis(fastrand::u64(5..=15)));
        }
        waits.push(asked.elapsed());
        std::thread::sleep(Duration::from_millis(20));
        client.ok(&format!("EXPSET.RELEASE slots {holder} {holder}"));
    }
    waits
}
