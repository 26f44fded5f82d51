//! The queue for budgets under random load, with lists of calls in place of a server.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::lines::{Budget, Lines, NEWCOMER, Obstacle, Recipient, Refusal, Request, Step, Waiter};
use crate::budget::{Ahead, Clause, Limit};
use crate::clock::{MICROS_PER_MILLI, Now};
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::server::{
    Access, Args, Caller, Command, Context, EntryPoint, Handler, Keys, Replies, Ticket,
};

const LONGEST_WINDOW: Millis = 200;

/// Each key's limits. The first is an organisation's, and the last three are its users'.
const LIMITS: [&[(u128, Millis)]; 6] = [
    &[(30, 10)],
    &[(20, 20), (60, 100)],
    &[(40, 50)],
    &[(12, LONGEST_WINDOW)],
    &[(12, 30), (20, LONGEST_WINDOW)],
    &[(12, 70)],
];

struct NeverRun;

impl Handler for NeverRun {
    fn run(_: &mut Context, _: Args<'_>, _: &mut Replies) -> Result<()> {
        unreachable!()
    }
}

static COMMAND: Command = Command {
    name: c"",
    summary: c"",
    complexity: c"",
    since: c"",
    arity: 1,
    fast: false,
    access: Access::Wait,
    keys: Keys::None,
    args: &[],
    run: EntryPoint::of::<NeverRun>(),
};

/// Each key, and what the call counts there.
type Call = Vec<(u8, u128)>;

fn clause(key: u8, amount: u128) -> Clause {
    let limits = LIMITS[key as usize].iter().map(|&(max, window)| Limit { max, window });
    Clause { amount, weighted: true, limits: limits.collect() }
}

#[derive(Default)]
struct World {
    now: Millis,
    lines: Lines,
    logs: [Vec<(Millis, u128)>; LIMITS.len()],
    /// Each with the time by which it must have been served.
    waiting: BTreeMap<Ticket, (Call, Millis)>,
    last_ticket: Ticket,
    served: usize,
    refused_for_a_claim: usize,
}

impl World {
    fn used(&self, key: u8, window: Millis, at: Millis) -> u128 {
        let live = self.logs[key as usize].iter().rev().take_while(|(time, _)| time + window > at);
        live.map(|(_, amount)| amount).sum()
    }

    fn fits(&self, key: u8, amount: u128, at: Millis) -> bool {
        LIMITS[key as usize]
            .iter()
            .all(|(max, window)| self.used(key, *window, at) + amount <= *max)
    }

    fn judge(&mut self, call: &Call, ticket: Ticket) -> Option<Refusal> {
        let now = Now { wall: self.now, monotonic: self.now * MICROS_PER_MILLI };
        let mut refusal = None::<Refusal>;
        for (index, &(key, amount)) in call.iter().enumerate() {
            let id = self.lines.find_key(0, &[key]);
            let ahead = id.map_or_else(Ahead::default, |id| self.lines.ahead(id, ticket, now));
            let used = |window| Ok(self.used(key, window, self.now));
            let kept_out = ahead.keeps_out(amount, self.now, used).unwrap();
            self.refused_for_a_claim += usize::from(kept_out.is_some() && ahead.line.is_none());
            let room_at = (self.now..).find(|at| self.fits(key, amount, *at));
            let until = room_at.filter(|at| *at > self.now).map(Deadline::At).max(kept_out);
            if until > refusal.map(|refusal| refusal.until) {
                let obstacle = Obstacle::Budget(index as u8);
                refusal = until.map(|until| Refusal { obstacle, until });
            }
        }
        refusal
    }

    fn record(&mut self, call: &Call) {
        for &(key, amount) in call {
            self.logs[key as usize].push((self.now, amount));
            if let Some(id) = self.lines.find_key(0, &[key]) {
                self.lines.members_changed(id, std::iter::empty());
            }
        }
    }

    fn take(&mut self, step: Step) {
        let Step::Try(ticket) = step else { return };
        let call = self.waiting[&ticket].0.clone();
        if let Some(refusal) = self.judge(&call, ticket) {
            return self.lines.refused(ticket, refusal, refusal.until.or_max());
        }
        self.record(&call);
        self.leave(ticket);
        self.served += 1;
    }

    fn leave(&mut self, ticket: Ticket) {
        self.lines.remove(ticket);
        self.waiting.remove(&ticket);
    }

    fn ask(&mut self, call: &Call) -> Option<Refusal> {
        let keys =
            Vec::from_iter(call.iter().filter_map(|(key, _)| self.lines.find_key(0, &[*key])));
        while let Some(step) =
            keys.iter().find_map(|key| self.lines.step_ahead_of_command(*key, self.now))
        {
            self.take(step);
        }
        let refusal = self.judge(call, NEWCOMER);
        if refusal.is_none() {
            self.record(call);
        }
        refusal
    }

    fn wait(&mut self, call: Call) {
        let Some(refusal) = self.ask(&call) else { return };
        let keys = call.iter().map(|(key, _)| [*key].into()).collect();
        let clauses = call.iter().map(|(key, amount)| clause(*key, *amount)).collect();
        let request = Request::Budget(Budget { keys, clauses, id: None });
        let caller = Caller { client: 0, user: Box::default() }.into();
        let recipient = Recipient { caller, command: &COMMAND, inbox: None };
        self.last_ticket += 1;
        self.lines.insert(self.last_ticket, Waiter::new(request, recipient, 0, 0, None));
        self.lines.refused(self.last_ticket, refusal, refusal.until.or_max());
        // Once the earlier ones have gone, each of its keys can keep it out for one window.
        let earlier = self.waiting.values().map(|(_, bound)| *bound).max().unwrap_or(self.now);
        let bound = earlier.max(self.now) + call.len() as Millis * LONGEST_WINDOW;
        self.waiting.insert(self.last_ticket, (call, bound));
    }

    /// A key may refuse a call that fits only if it has no room for it beside any two of its waiters.
    fn ask_for_one(&mut self, key: u8) {
        if self.ask(&vec![(key, 1)]).is_some() {
            let on_key =
                self.waiting.values().flat_map(|(call, _)| call).filter(|(own, _)| *own == key);
            let mut amounts = Vec::from_iter(on_key.map(|(_, amount)| *amount));
            amounts.sort_unstable();
            let wanted = amounts
                .iter()
                .rev()
                .take(2)
                .sum::<u128>()
                .max(amounts.last().map_or(0, |one| one + 1));
            assert!(
                !self.fits(key, wanted.max(1), self.now),
                "key {key} is closed at {}",
                self.now
            );
        }
    }

    fn tick(&mut self) {
        self.now += 1;
        while let Some(step) = self.lines.next_step(self.now) {
            self.take(step);
        }
        for (call, bound) in self.waiting.values() {
            assert!(self.now <= *bound, "{call:?} starves");
        }
    }
}

#[test]
fn nobody_starves_and_no_key_with_room_stays_closed() {
    let (mut served, mut refused_for_a_claim) = (0, 0);
    for seed in 0..40 {
        let (mut world, mut random) = (World::default(), Rng::with_seed(seed));
        let crowd = random.choice([1, 2, 4, 12]).unwrap();
        for _ in 0..4000 {
            world.tick();
            // Small calls keep some keys nearly full, which is what could starve a waiter.
            for key in
                (0..LIMITS.len() as u8).filter(|key| seed >> key & 1 == 1 || random.u8(..20) == 0)
            {
                world.ask_for_one(key);
            }
            if world.waiting.len() < crowd && random.u8(..10) == 0 {
                let mut keys = Vec::from_iter(0..LIMITS.len() as u8);
                random.shuffle(&mut keys);
                keys.truncate(random.usize(1..=3));
                world.wait(keys.into_iter().map(|key| (key, random.u128(1..=12))).collect());
            }
            if random.u16(..300) == 0
                && let Some(ticket) =
                    random.choice(world.waiting.keys().copied().collect::<Vec<_>>())
            {
                world.leave(ticket);
                world.tick();
            }
        }
        while !world.waiting.is_empty() {
            world.tick();
        }
        assert_eq!((world.lines.len(), world.lines.delay_to_next_step(world.now)), (0, None));
        served += world.served;
        refused_for_a_claim += world.refused_for_a_claim;
    }
    assert!(served > 1000 && refused_for_a_claim > 1000, "{served} and {refused_for_a_claim}");
}
