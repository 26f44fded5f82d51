//! What a client asks of the limiter.

use crate::format::header::{Features, Header};
use crate::format::time::Millis;
use crate::server::{Str, Ticket};

pub struct Limit {
    pub max: u128,
    pub window: Millis,
}

/// The part of a request that concerns one key.
pub struct Clause<'a> {
    pub key: &'a Str,
    /// The cost or the weight.
    pub amount: u128,
    pub weighted: bool,
    pub limits: Vec<Limit>,
}

impl Clause<'_> {
    pub(super) fn longest_window(&self) -> Millis {
        self.limits.iter().map(|limit| limit.window).max().unwrap_or(0)
    }

    pub(super) fn shortest_window(&self) -> Millis {
        self.limits.iter().map(|limit| limit.window).min().unwrap_or(0)
    }

    /// For a new set.
    pub(super) fn header(&self) -> Header {
        Header::new(
            self.longest_window(),
            if self.weighted { Features::WEIGHTS } else { Features::NONE },
        )
    }

    /// A cost of 0 has no member to store.
    pub(super) fn leaves_a_trace(&self) -> bool {
        self.weighted || self.amount > 0
    }

    pub fn could_never_pass(&self) -> bool {
        self.limits.iter().any(|limit| limit.could_never_pass(self.amount))
    }
}

impl Limit {
    pub(super) fn could_never_pass(&self, amount: u128) -> bool {
        self.max == 0 || self.max < amount
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Records the call if it passes.
    Charge,
    /// Never writes.
    Peek,
    /// Records it whether or not it passes.
    Force,
}

pub struct Request<'r, 'a> {
    pub clauses: &'r [Clause<'a>],
    pub id: Option<&'a [u8]>,
    pub mode: Mode,
    /// Its place among the waiters.
    pub ticket: Ticket,
    /// Whether the answer is to say when each window's oldest call ages out, which costs a seek.
    pub wants_oldest: bool,
}
