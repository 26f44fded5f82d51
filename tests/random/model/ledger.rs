//! The model of budgets: for each key, a plain list of its calls.

use std::collections::BTreeMap;

use super::commands::{list, seconds};

/// Every clause has a limit with this window, so no set's own window ever changes.
pub const LONGEST: i64 = 1000;

struct Call {
    time: i64,
    amount: i64,
    id: Option<String>,
}

/// A key whose name starts with `w` is weighted.
#[derive(Clone)]
pub struct Clause {
    pub key: &'static str,
    pub amount: i64,
    /// Each is the most that a window may hold, and the window.
    pub limits: Vec<(i64, i64)>,
}

#[derive(Clone)]
pub struct Request {
    pub clauses: Vec<Clause>,
    pub id: Option<String>,
    /// `PEEK`, `FORCE` or nothing.
    pub mode: &'static str,
}

pub fn is_weighted(key: &str) -> bool {
    key.starts_with('w')
}

impl Clause {
    fn words(&self) -> String {
        let limits = self.limits.iter().map(|(max, window)| format!(" {max} {}", seconds(*window)));
        let option = if is_weighted(self.key) { "WEIGHT" } else { "COST" };
        format!("{option} {}{}", self.amount, String::from_iter(limits))
    }
}

impl Request {
    fn options(&self) -> String {
        self.id.iter().fold(self.mode.into(), |mode, id| format!("{mode} ID {id}"))
    }

    pub fn mallow(&self, wait: &str) -> String {
        let keys = Vec::from_iter(self.clauses.iter().map(|clause| clause.key));
        let clauses = Vec::from_iter(self.clauses.iter().map(Clause::words));
        let (count, options) = (keys.len(), self.options());
        format!("EXPSET.MALLOW {count} {} {options} {wait} {}", keys.join(" "), clauses.join(" "))
    }

    /// For a request with one clause.
    pub fn allow(&self) -> String {
        let clause = &self.clauses[0];
        format!("EXPSET.ALLOW {} {} {}", clause.key, clause.words(), self.options())
    }
}

/// What a request is told.
pub struct Verdict {
    allowed: bool,
    /// For each limit: the most it may hold, and the four numbers of `MALLOW`'s reply.
    limits: Vec<(i64, [i64; 4])>,
}

impl Verdict {
    pub fn retry_ms(&self) -> i64 {
        let waits = self.limits.iter().map(|(_, [_, wait, ..])| *wait);
        waits.max_by_key(|wait| *wait as u64).unwrap()
    }

    pub fn as_mallow_reply(&self) -> String {
        let limits = self.limits.iter().map(|(_, numbers)| list(numbers.map(|n| n.to_string())));
        format!("[{} {} {}]", u8::from(self.allowed), self.retry_ms(), list(limits))
    }

    pub fn as_allow_reply(&self) -> String {
        let room = self.limits.iter().map(|(max, [used, ..])| (max - used).max(0)).min().unwrap();
        let reset = self.limits.iter().map(|(_, [.., reset])| reset).max().unwrap();
        format!("[{} {room} {} {reset}]", u8::from(self.allowed), self.retry_ms())
    }
}

#[derive(Default)]
pub struct Ledger {
    pub now: i64,
    calls: BTreeMap<&'static str, Vec<Call>>,
}

impl Ledger {
    fn within(&self, key: &str, window: i64) -> &[Call] {
        let calls = self.calls.get(key).map_or(&[][..], Vec::as_slice);
        &calls[calls.partition_point(|call| call.time + window <= self.now)..]
    }

    pub fn sum(&self, key: &str, window: i64) -> i64 {
        self.within(key, window).iter().map(|call| call.amount).sum()
    }

    /// What `CARD` gives.
    pub fn members(&self, key: &str) -> i64 {
        if is_weighted(key) {
            self.within(key, LONGEST).len() as i64
        } else {
            self.sum(key, LONGEST)
        }
    }

    pub fn is_repeat(&self, request: &Request) -> bool {
        let has_id = |clause: &Clause| {
            self.within(clause.key, LONGEST).iter().any(|call| call.id == request.id)
        };
        request.id.is_some() && request.clauses.iter().any(has_id)
    }

    fn usage(&self, clause: &Clause, max: i64, window: i64) -> [i64; 4] {
        let (calls, used) = (self.within(clause.key, window), self.sum(clause.key, window));
        let ages_out = |call: Option<&Call>| call.map_or(0, |call| call.time + window - self.now);
        let mut excess = used + clause.amount - max;
        let wait = match excess {
            ..=0 => 0,
            _ if clause.amount > max => -1,
            _ => ages_out(calls.iter().find(|call| {
                excess -= call.amount;
                excess <= 0
            })),
        };
        [used, wait, ages_out(calls.first()), ages_out(calls.last())]
    }

    /// The verdict of the limits alone, as things stand.
    pub fn judge(&self, request: &Request) -> Verdict {
        let limits = Vec::from_iter(request.clauses.iter().flat_map(|clause| {
            clause.limits.iter().map(|(max, window)| (*max, self.usage(clause, *max, *window)))
        }));
        Verdict { allowed: limits.iter().all(|(_, [_, wait, ..])| *wait == 0), limits }
    }

    pub fn record(&mut self, request: &Request) {
        for Clause { key, amount, .. } in &request.clauses {
            let call = Call { time: self.now, amount: *amount, id: request.id.clone() };
            self.calls
                .entry(key)
                .or_default()
                .extend((is_weighted(key) || *amount > 0).then_some(call));
        }
    }

    pub fn call(&mut self, request: &Request) -> Verdict {
        let is_repeat = self.is_repeat(request);
        let allowed = is_repeat || self.judge(request).allowed;
        if !is_repeat && (request.mode == "FORCE" || allowed && request.mode != "PEEK") {
            self.record(request);
        }
        let mut verdict = Verdict { allowed, ..self.judge(request) };
        if allowed {
            verdict.limits.iter_mut().for_each(|(_, [_, wait, ..])| *wait = 0);
        }
        verdict
    }

    pub fn settle(&mut self, key: &'static str, id: &str, amount: i64) -> bool {
        let calls = self.calls.entry(key).or_default();
        let is_it = |call: &Call| call.time + LONGEST > self.now && call.id.as_deref() == Some(id);
        let Some(at) = calls.iter().rposition(is_it) else { return false };
        calls[at].amount = amount;
        match amount {
            0 if is_weighted(key) => calls[at].id = None,
            0 => _ = calls.remove(at),
            _ => {}
        }
        true
    }
}
