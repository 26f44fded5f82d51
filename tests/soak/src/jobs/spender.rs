//! Budgets over three keys, with IDs, waits, resends and settlements, against a log of the calls.

use std::ops::RangeInclusive;

use super::{Job, LONG_WAIT, answer, audit, inbox, unique_name, until_it_runs};
use crate::router::{Command, Router, command};
use crate::span::Span;
use crate::tally::{ASLEEP, RESENDS, SETTLEMENTS, WRITES, WRONG_LIMITS};
use crate::topology::Topology;

const WINDOW_SECONDS: i64 = 1;
/// Each key's name, option and limit, and the most that a call takes of it.
const BUDGETS: [(&str, &str, i64, i64); 3] =
    [("calls", "COST", 80, 3), ("user", "WEIGHT", 40_000, 2000), ("org", "WEIGHT", 50_000, 2500)];

struct Call {
    id: String,
    deadline: Span,
    /// In each key. A 0 has been refunded.
    amounts: [i64; 3],
    /// A copy may still be on its way, which a refund would let be charged again.
    hung_up: bool,
}

pub struct Spender {
    keys: [String; 3],
    calls: Vec<Call>,
}

impl Spender {
    pub fn new(tag: &str) -> Self {
        Self { keys: BUDGETS.map(|(name, ..)| format!("{name}:{tag}")), calls: Vec::new() }
    }

    fn used(&self, key: usize, now: Span) -> RangeInclusive<i64> {
        now.live_weight(self.calls.iter().map(|call| (call.deadline, call.amounts[key])))
    }

    fn mallow(&self, id: &str, amounts: [i64; 3], wait: Option<String>) -> Command {
        let wait = wait.map(|options| format!(" {options}")).unwrap_or_default();
        let clauses = BUDGETS.iter().zip(amounts).map(|((_, option, limit, _), amount)| {
            format!(" {option} {amount} {limit} {WINDOW_SECONDS}")
        });
        command(&format!(
            "EXPSET.MALLOW 3 {} ID {id}{wait}{}",
            self.keys.join(" "),
            String::from_iter(clauses)
        ))
    }

    fn reserve(&mut self, router: &mut Router) {
        let (id, amounts) = (unique_name(), BUDGETS.map(|(.., most)| fastrand::i64(1..=most)));
        let waits = fastrand::bool();
        let command = self.mallow(&id, amounts, waits.then(inbox::either_way_to_wait));
        let hung_up = waits && fastrand::u8(..5) == 0;
        let (verdicts, now) = Span::of(|| {
            if hung_up {
                router.send_and_hang_up(&self.mallow(
                    &id,
                    amounts,
                    Some(format!("WAIT {LONG_WAIT}")),
                ));
            }
            let mut send = || until_it_runs(|| answer(router, &command)).items()[0].int() == 1;
            let allowed = send();
            (allowed, (allowed && fastrand::u8(..4) == 0).then(send))
        });
        let (allowed, repeat) = verdicts;
        let deadline = now.plus(WINDOW_SECONDS * 1000);
        let fits = |key: usize, used: i64| used + amounts[key] <= BUDGETS[key].2;
        let right = match allowed {
            true => (0..3).all(|key| fits(key, *self.used(key, now).start())),
            false => !(0..3).all(|key| fits(key, *self.used(key, now).end())),
        };
        if !right || repeat == Some(false) && deadline.surely_after(now) {
            WRONG_LIMITS.found(format!("{command:?}: {allowed}, and then {repeat:?}"));
        } else if waits && !allowed {
            ASLEEP.found(format!("{command:?}"));
        }
        WRITES.add(1);
        RESENDS.add(usize::from(hung_up) + usize::from(repeat.is_some()));
        self.calls.retain(|call| call.deadline.plus(200).maybe_after(now));
        self.calls.extend(allowed.then_some(Call { id, deadline, amounts, hung_up }));
    }

    fn settle(&mut self, router: &mut Router) {
        let Some(call) = fastrand::choice(&mut self.calls) else { return };
        let key = fastrand::usize(..3);
        let most = BUDGETS[key].3;
        let amount = fastrand::i64(-most / 3..=most).max(call.hung_up.into());
        let command = command(&format!("EXPSET.SETTLE {} {} {amount}", self.keys[key], call.id));
        let (reply, now) = Span::of(|| until_it_runs(|| answer(router, &command)));
        let is_known = call.amounts[key] > 0;
        let right = match reply.int() {
            1 => is_known && call.deadline.maybe_after(now),
            _ => !(is_known && call.deadline.surely_after(now)),
        };
        if !right {
            WRONG_LIMITS
                .found(format!("{command:?}: {reply}, with {:?} at {now:?}", call.deadline));
        }
        call.amounts[key] = amount * reply.int();
        SETTLEMENTS.add(1);
    }
}

impl Job for Spender {
    fn step(&mut self, router: &mut Router) {
        self.reserve(router);
        self.settle(router);
    }

    fn audit(&mut self, topology: &dyn Topology) {
        for (index, key) in self.keys.iter().enumerate() {
            for server in topology.copies_of(key) {
                audit::check_sum(server, key, |now| self.used(index, now));
            }
        }
    }
}
