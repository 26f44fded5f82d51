//! What a call asks of one key's budget, and whether earlier waiters keep it out. No server calls.

use crate::error::Result;
use crate::format::time::{Deadline, Millis};

#[derive(Clone)]
pub struct Limit {
    pub max: u128,
    pub window: Millis,
}

impl Limit {
    pub fn could_never_pass(&self, amount: u128) -> bool {
        self.max == 0 || self.max < amount
    }
}

/// The part of a call that concerns one key.
#[derive(Clone)]
pub struct Clause {
    /// The cost or the weight.
    pub amount: u128,
    pub weighted: bool,
    pub limits: Vec<Limit>,
}

impl Clause {
    pub fn longest_window(&self) -> Millis {
        self.limits.iter().map(|limit| limit.window).max().unwrap_or(0)
    }

    pub fn shortest_window(&self) -> Millis {
        self.limits.iter().map(|limit| limit.window).min().unwrap_or(0)
    }

    /// A cost of 0 has no member to store.
    pub fn leaves_a_trace(&self) -> bool {
        self.weighted || self.amount > 0
    }

    pub fn could_never_pass(&self) -> bool {
        self.limits.iter().any(|limit| limit.could_never_pass(self.amount))
    }
}

/// The earlier waiters that a call has to respect on one key. There are at most two.
#[derive(Default)]
pub struct Ahead {
    /// The key is closed until the head of its line is due, or times out.
    pub line: Option<Deadline>,
    pub claim: Option<Claim>,
}

/// Room that is kept for a waiter which has left this key's line for another's.
pub struct Claim {
    pub clause: Clause,
    pub due: Millis,
    /// When the waiter is due or times out.
    pub ends: Deadline,
}

impl Ahead {
    /// Until when a call of `amount` is kept out. `used_within` gives what the key has recorded in
    /// the last so many ms.
    pub fn keeps_out(
        &self,
        amount: u128,
        now: Millis,
        mut used_within: impl FnMut(Millis) -> Result<u128>,
    ) -> Result<Option<Deadline>> {
        if amount == 0 {
            return Ok(None);
        }
        let Some(Claim { clause, due, ends }) = &self.claim else { return Ok(self.line) };
        for limit in &clause.limits {
            // The part of the past that will still be in the window when the claimant is due.
            let overlap = limit.window - (due - now).max(0);
            if overlap > 0
                && used_within(overlap)?.saturating_add(amount + clause.amount) > limit.max
            {
                return Ok(self.line.max(Some(*ends)));
            }
        }
        Ok(self.line)
    }
}
