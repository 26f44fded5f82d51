//! Workers that queue for locks and semaphores, through kills too, and compare notes afterwards.
//!
//! A worker sends two `ACQUIRE`s in one write. The first is always granted, and its token is a ticket:
//! it says when the second reached the queue, by the same count as the token of the grant.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Job, LONG_WAIT, inbox, lasting, unique_name, until_it_runs};
use crate::keys::{TAGS, tag_of};
use crate::router::{Command, Router, command, ran};
use crate::tally::{
    ASLEEP, GRANTS, LEAKED_WAITERS, OVERFULL, OVERTAKEN, RESENDS, STALE_TOKENS, WAITS,
};
use crate::topology::Topology;

const TTL_SECONDS: f64 = 0.2;

/// One lease, as far as a single primary vouches for it.
struct Turn {
    port: u16,
    ticket: i64,
    token: i64,
    /// From the grant's reply to the sending of a release that found it still held.
    held: Option<(Instant, Instant)>,
}

#[derive(Default)]
struct Notes {
    highest_token: i64,
    turns: Vec<Turn>,
}

pub struct Contest {
    key: String,
    /// With one slot it is a lock: all ask for the same member.
    slots: usize,
    notes: Mutex<Notes>,
}

impl Contest {
    /// A lock and a semaphore, in slots that are chosen afresh for each run of the load.
    pub fn all() -> [Arc<Self>; 2] {
        [("lock", 1), ("semaphore", 3)].map(|(name, slots)| {
            let key = format!("{name}:{}", fastrand::choice(TAGS).unwrap());
            Arc::new(Self { key, slots, notes: Mutex::default() })
        })
    }

    pub fn contenders(self: Arc<Self>) -> impl Iterator<Item = Contender> {
        (0..self.slots + 3).map(move |_| Contender(self.clone()))
    }

    fn member<'a>(&self, holder: &'a str) -> &'a str {
        if self.slots == 1 { "job" } else { holder }
    }

    fn acquire(&self, holder: &str, wait: &str) -> Command {
        let (Self { key, slots, .. }, member) = (self, self.member(holder));
        let cap = if *slots == 1 { String::new() } else { format!(" MAXCARD {slots}") };
        command(&format!("EXPSET.ACQUIRE {key} {member} {TTL_SECONDS} {holder}{cap} {wait}"))
    }

    fn check_order(&self, turns: &mut [Turn]) {
        turns.sort_by_key(|turn| (turn.port, turn.ticket));
        for pair in turns.windows(2) {
            if pair[0].port == pair[1].port && pair[0].token > pair[1].token {
                OVERTAKEN.found(format!(
                    "{}: ticket {} by {}",
                    self.key, pair[0].ticket, pair[1].ticket
                ));
            }
        }
    }

    fn check_room(&self, turns: &[Turn]) {
        let ends =
            |turn: &Turn| turn.held.map(|(from, to)| [(turn.port, from, 1), (turn.port, to, -1)]);
        let mut changes = Vec::from_iter(turns.iter().filter_map(ends).flatten());
        changes.sort();
        let mut holders = 0;
        for (port, _, change) in changes {
            holders += change;
            if holders > self.slots as isize {
                OVERFULL.found(format!("{} had {holders} holders on port {port}", self.key));
            }
        }
    }
}

pub struct Contender(Arc<Contest>);

impl Contender {
    /// `None` if the wait was cut short. A grant has a turn if one node gave both ticket and token.
    fn wait(&self, router: &mut Router, holder: &str) -> Option<Option<Turn>> {
        let contest = &self.0;
        let ticket =
            format!("EXPSET.ACQUIRE tickets:{} {holder} 0.001 {holder}", tag_of(&contest.key));
        let commands = [command(&ticket), contest.acquire(holder, &inbox::either_way_to_wait())];
        let highest = contest.notes.lock().unwrap().highest_token;
        let mut replies = router.pipeline(&commands)?;
        replies[1] = inbox::outcome(router, &commands[1], replies[1].clone())?;
        if !ran(&commands[1], &replies[1]) {
            return None;
        } else if replies[1].matches("nil") {
            ASLEEP.found(format!("{}: no grant in {LONG_WAIT} s", contest.key));
            return None;
        }
        // All the nodes share one clock here, so tokens have to rise from one to the next too.
        let token = replies[1].int();
        if token <= highest {
            STALE_TOKENS.found(format!("{}: {token} after {highest}", contest.key));
        }
        let mut notes = contest.notes.lock().unwrap();
        notes.highest_token = notes.highest_token.max(token);
        let port = router.sole_port().filter(|_| ran(&commands[0], &replies[0]));
        Some(port.map(|port| Turn { port, ticket: replies[0].int(), token, held: None }))
    }

    /// Works for a moment, and returns when it had finished, if it still held the lease on `port`.
    fn work_and_release(
        &self,
        router: &mut Router,
        holder: &str,
        port: Option<u16>,
    ) -> Option<Instant> {
        let Contest { key, slots, .. } = &*self.0;
        std::thread::sleep(Duration::from_millis(fastrand::u64(..8)));
        let (finished, member) = (Instant::now(), self.0.member(holder));
        let replies = router.pipeline(&[
            command(&format!("EXPSET.CARD {key}")),
            command(&format!("EXPSET.RELEASE {key} {member} {holder}")),
        ])?;
        if replies.iter().all(|reply| !reply.is_error())
            && (replies[0].int() > *slots as i64 || replies[1].int() > 0)
        {
            OVERFULL.found(format!(
                "{key} has {} members, and {} other holders",
                replies[0], replies[1]
            ));
        }
        (replies[1].matches("0") && router.sole_port() == port).then_some(finished)
    }
}

impl Job for Contender {
    fn step(&mut self, router: &mut Router) {
        let holder = unique_name();
        let hung_up = fastrand::u8(..20) == 0;
        if hung_up {
            router.send_and_hang_up(&self.0.acquire(&holder, &format!("WAIT {LONG_WAIT}")));
        }
        let mut sendings = usize::from(hung_up);
        let turn = until_it_runs(|| {
            sendings += 1;
            self.wait(router, &holder)
        });
        let granted = Instant::now();
        GRANTS.add(1);
        RESENDS.add(sendings - 1);
        let port = turn.as_ref().map(|turn| turn.port);
        // One worker in fifty dies with its lease.
        let finished =
            (fastrand::u8(..50) > 0).then(|| self.work_and_release(router, &holder, port));
        // A resend may be a repeat, which rightly passes the queue.
        if let Some(turn) = turn.filter(|_| sendings == 1) {
            WAITS.add((turn.token - turn.ticket > 1000).into());
            let held = finished.flatten().map(|finished| (granted, finished));
            self.0.notes.lock().unwrap().turns.push(Turn { held, ..turn });
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        let mut turns = std::mem::take(&mut self.0.notes.lock().unwrap().turns);
        self.0.check_order(&mut turns);
        self.0.check_room(&turns);
        // The first of a contest's workers to be audited has all the turns, and does this for the rest.
        for node in topology.nodes().iter().filter(|_| !turns.is_empty()) {
            let waiting = || Some(node.stat("waiting")).filter(|count| *count != 0);
            if let Some(count) = lasting(|| waiting().map(|count| count.to_string())) {
                LEAKED_WAITERS.found(format!("{count} on port {}", node.port()));
            }
        }
    }
}
