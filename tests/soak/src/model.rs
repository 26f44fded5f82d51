//! What one set must hold. Each method takes the server's reply to a command, checks it, and follows it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use harness::View;

use crate::span::Span;
use crate::tally::{LOST, REVIVED, WRONG_DATA};

#[derive(Debug, Default)]
struct Member {
    /// Each one's deadline.
    holders: BTreeMap<String, Span>,
    /// There is more than one only if a write may have come too late to store its value.
    possible_values: Vec<Option<String>>,
}

impl Member {
    fn deadline(&self) -> Span {
        self.holders.values().copied().fold(Span::default(), Span::max)
    }
}

pub struct Hold {
    pub member: String,
    pub holder: String,
    pub deadline: Span,
    pub value: Option<String>,
}

pub struct Model {
    pub key: String,
    members: BTreeMap<String, Member>,
}

impl Model {
    pub fn new(key: String) -> Self {
        Self { key, members: BTreeMap::new() }
    }

    pub fn deadline(&self, member: &str) -> Span {
        self.members.get(member).map(Member::deadline).unwrap_or_default()
    }

    /// `joined` is `None` if the command does not tell.
    pub fn add(&mut self, hold: Hold, joined: Option<bool>, now: Span) {
        let in_time = hold.deadline.surely_after(now);
        if let Some(joined) = joined.filter(|joined| *joined || in_time) {
            self.check_live(&hold.member, !joined, now);
        }
        let member = self.members.entry(hold.member).or_default();
        if joined != Some(false) {
            *member = Member { holders: BTreeMap::new(), possible_values: vec![None] };
        }
        member.holders.insert(hold.holder, hold.deadline);
        if hold.value.is_some() {
            if in_time {
                member.possible_values.clear();
            }
            member.possible_values.push(hold.value);
        }
    }

    pub fn update(&mut self, name: &str, value: String, was_live: bool, now: Span) {
        self.check_live(name, was_live, now);
        if let Some(member) = self.members.get_mut(name).filter(|_| was_live) {
            member.possible_values = vec![Some(value)];
        }
    }

    pub fn release(&mut self, name: &str, holder: &str, remaining: i64, now: Span) {
        let holders = &mut self.members.entry(name.into()).or_default().holders;
        let deadline = holders.remove(holder).unwrap_or_default();
        let others = now.live_weight(holders.values().map(|deadline| (*deadline, 1)));
        let right = match remaining {
            -1 => !deadline.surely_after(now),
            _ => deadline.maybe_after(now) && others.contains(&remaining),
        };
        if !right {
            let key = &self.key;
            WRONG_DATA.found(format!("RELEASE {key} {name} {holder} gave {remaining} at {now:?}: {deadline:?}, {holders:?}"));
        }
    }

    pub fn remove(&mut self, name: &str, was_live: bool, now: Span) {
        self.check_live(name, was_live, now);
        self.members.remove(name);
    }

    pub fn clear(&mut self) {
        self.members.clear();
    }

    pub fn possible_count(&self, now: Span) -> RangeInclusive<i64> {
        now.live_weight(self.members.values().map(|member| (member.deadline(), 1)))
    }

    /// `shown` is every live member.
    pub fn check_listing(&self, shown: &View, now: Span) {
        for name in self.members.keys().filter(|name| !shown.contains_key(*name)) {
            self.check_live(name, false, now);
        }
        for (name, value) in shown {
            self.check_live(name, true, now);
            if let Some(member) = self.members.get(name)
                && !member.possible_values.contains(value)
            {
                WRONG_DATA.found(format!("{} {name} has {value:?}: {member:?}", self.key));
            }
        }
    }

    pub fn check_holders(&self, name: &str, shown: &[String], now: Span) {
        let Some(Member { holders, .. }) = self.members.get(name) else { return };
        let may_hold = |holder| holders.get(holder).is_some_and(|time| time.maybe_after(now));
        let mut must_hold = holders.iter().filter(|(_, time)| time.surely_after(now));
        if !(shown.iter().all(may_hold) && must_hold.all(|(holder, _)| shown.contains(holder))) {
            WRONG_DATA.found(format!("{} {name} has {shown:?} at {now:?}: {holders:?}", self.key));
        }
    }

    fn check_live(&self, name: &str, live: bool, now: Span) {
        let deadline = self.deadline(name);
        let what = || format!("{} {name} at {now:?}, due {deadline:?}", self.key);
        if live && !deadline.maybe_after(now) {
            REVIVED.found(what());
        } else if !live && deadline.surely_after(now) {
            LOST.found(what());
        }
    }
}
