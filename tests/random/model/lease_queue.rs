//! Leases with waiters and resends, against a list that is served from its head after every step.

use std::collections::BTreeMap;

use fastrand::Rng;
use harness::{Server, Setup};

use super::commands::{list, seconds};
use crate::waiting::waiter::{Waiter, await_waiters, frozen, is_grant};

#[derive(Clone)]
struct Request {
    member: String,
    holder: String,
    ttl: i64,
    max_card: usize,
}

impl Request {
    fn command(&self) -> String {
        let Self { member, holder, ttl, max_card } = self;
        format!("EXPSET.ACQUIRE k {member} {} {holder} MAXCARD {max_card}", seconds(*ttl))
    }
}

struct Leases {
    server: Server,
    now: i64,
    /// Each live member's deadline and holder.
    held: BTreeMap<String, (i64, String)>,
    queue: Vec<(Request, Waiter)>,
    last_token: i64,
    waits_granted: usize,
}

impl Leases {
    fn is_repeat(&self, request: &Request) -> bool {
        self.held.get(&request.member).is_some_and(|(_, holder)| *holder == request.holder)
    }

    fn try_grant(&mut self, request: &Request) -> bool {
        let is_free =
            !self.held.contains_key(&request.member) && self.held.len() < request.max_card;
        let granted = is_free || self.is_repeat(request);
        if granted {
            let (deadline, _) =
                self.held.entry(request.member.clone()).or_insert((0, request.holder.clone()));
            *deadline = (self.now + request.ttl).max(*deadline);
        }
        granted
    }

    fn acquire(&mut self, request: Request, waits: bool) {
        let command = request.command() + if waits { " WAIT inf" } else { "" };
        let granted = self.try_grant(&request);
        if waits && !granted {
            return self.queue.push((request, Waiter::start(&self.server, &command)));
        }
        let reply = self.server.ok(&command);
        assert_eq!(is_grant(&reply), granted, "{command}");
        if granted {
            assert!(reply.int() > self.last_token);
            self.last_token = reply.int();
        }
    }

    fn release(&mut self, request: &Request) {
        let held = self.is_repeat(request);
        let Request { member, holder, .. } = request;
        self.server
            .check(&format!("EXPSET.RELEASE k {member} {holder} => {}", if held { 0 } else { -1 }));
        self.held.retain(|_, (_, other)| other != holder);
        let ended = self.queue.extract_if(.., |(waiting, _)| waiting.holder == *holder);
        ended.for_each(|(_, waiter)| _ = waiter.refused());
    }

    fn serve(&mut self) {
        self.held.retain(|_, (deadline, _)| *deadline > self.now);
        let mut tokens = Vec::new();
        for (request, waiter) in std::mem::take(&mut self.queue) {
            match self.try_grant(&request) {
                true => tokens.push(waiter.granted().int()),
                false => self.queue.push((request, waiter)),
            }
        }
        self.waits_granted += tokens.len();
        tokens.sort_unstable();
        for token in tokens {
            assert!(token > std::mem::replace(&mut self.last_token, token));
        }
        await_waiters(&self.server, self.queue.len());
    }

    fn assert_server_agrees(&self) {
        let mut members =
            Vec::from_iter(self.held.iter().map(|(name, (deadline, _))| (deadline, name)));
        members.sort();
        let rows =
            members.iter().map(|(deadline, name)| format!("{name} {}", *deadline - self.now));
        self.server.check(&format!("EXPSET.MEMBERS k WITHPTTL => {}", list(rows)));
    }
}

fn agrees_with_the_model(setup: Setup, seed: u64) {
    let (mut random, mut sent) = (Rng::with_seed(seed), Vec::<Request>::new());
    let mut leases = Leases {
        server: setup.start(),
        now: 0,
        held: BTreeMap::new(),
        queue: Vec::new(),
        last_token: 0,
        waits_granted: 0,
    };
    for step in 0..1200 {
        let new = Request {
            member: format!("m{}", random.u8(..6)),
            holder: format!("h{step}"),
            ttl: random.choice([10, 50, 300]).unwrap(),
            max_card: random.choice([2, 3, 3, 99]).unwrap(),
        };
        let recent = random.choice(&sent[sent.len().saturating_sub(8)..]).unwrap_or(&new).clone();
        let waits = leases.queue.len() < 12 && random.u8(..4) > 0;
        match random.u8(..20) {
            0..7 => {
                sent.push(new.clone());
                leases.acquire(new, waits);
            }
            7..10 => leases.acquire(recent, waits),
            10..14 => leases.release(&recent),
            14..16 => {
                let command = random.choice(["EXPSET.REM", "ZREM"]).unwrap();
                leases.server.ok(&format!("{command} k {}", new.member));
                leases.held.remove(&new.member);
            }
            16 if !leases.queue.is_empty() => {
                leases.queue.remove(random.usize(..leases.queue.len()));
            }
            _ => {
                leases.now += random.choice([1, 9, 10, 40, 250]).unwrap();
                leases.server.set_clock(leases.now);
            }
        }
        leases.serve();
        leases.assert_server_agrees();
    }
    assert!(leases.waits_granted > 100, "{}", leases.waits_granted);
}

#[test]
fn with_the_timer_on() {
    agrees_with_the_model(frozen(), 1);
}

#[test]
fn with_the_timer_off() {
    agrees_with_the_model(frozen().timer_off(), 2);
}
