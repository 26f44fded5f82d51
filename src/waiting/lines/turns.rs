//! What a change to a key wakes, and whose turn it is then.

use super::agenda::Agenda;
use super::table::{Line, Lines};
use crate::clock::{Micros, Now};
use crate::db::Db;
use crate::format::time::{Deadline, Millis};
use crate::server::Ticket;
use crate::tables::KeyId;

/// How many alarms one step takes in.
const ALARMS_PER_STEP: usize = 256;

/// A small piece of the work of serving waiters.
pub enum Step {
    Try(Ticket),
    /// Count the key's live members, for [`Lines::room_counted`].
    CountRoom(KeyId),
    /// It needed no server, and is done.
    Done,
}

impl Lines {
    /// For a change that is known member by member. Each has its new deadline, or `None` if it left.
    pub fn members_changed<'m>(
        &mut self,
        key: KeyId,
        members: impl Iterator<Item = (&'m [u8], Option<Deadline>)>,
    ) {
        self.catch_up(key);
        let mut earliest = Millis::MAX;
        for (member, deadline) in members {
            let time = deadline.map_or(Agenda::AT_ONCE, Deadline::or_max);
            earliest = earliest.min(time);
            if let Some(head) = self.lines.first((key, self.member_line(member)))
                && self.all[&head].alarm.is_none_or(|alarm| time < alarm)
            {
                self.set_alarm(head, Some(time));
            }
        }
        self.note_change(key, earliest);
        // Any write moves the time at which a budget has room.
        self.lines.first((key, Line::Budget)).into_iter().for_each(|head| self.wake(head));
    }

    /// For any other change.
    pub fn key_changed(&mut self, key: KeyId) {
        self.note_change(key, Agenda::AT_ONCE);
        self.agenda.start_pass(key);
    }

    /// A key TTL frees nobody until it has run out.
    pub fn key_expires(&mut self, key: KeyId, time: Millis) {
        self.agenda.plan_pass(key, time.saturating_add(1));
    }

    fn note_change(&mut self, id: KeyId, room_at: Millis) {
        self.changes += 1;
        if let Some(key) = self.keys.get_mut(id) {
            key.changed = self.changes;
        }
        if self.largest_maxcard_without_room(id).is_some() {
            self.agenda.count_room_by(id, room_at);
        }
    }

    /// For a change to any number of keys, such as a flush. The timer gets round to them all.
    pub fn all_changed(&mut self) {
        self.changes += 1;
        self.all_changed = (self.len() > 0).then_some((0, self.changes));
    }

    /// Passes [`Self::all_changed`] on to one key, unless the key has heard of it.
    fn catch_up(&mut self, id: KeyId) {
        let changes = self.all_changed.map_or(0, |(_, changes)| changes);
        if self.keys.get(id).is_some_and(|key| key.changed < changes) {
            self.key_changed(id);
        }
    }

    /// Wakes the next few heads in turn, in case something has changed that raises no event.
    pub fn poll(&mut self, count: usize) {
        let (key, ticket) = self.last_polled;
        let heads = Vec::from_iter(self.heads.after(key, ticket).take(count));
        self.last_polled = heads.get(count - 1).copied().unwrap_or_default();
        heads.into_iter().for_each(|(_, head)| self.wake(head));
    }

    /// For the timer. `None` if no waiter on any key could pass.
    pub fn next_step(&mut self, now: Millis) -> Option<Step> {
        if let Some((next, changes)) = self.all_changed {
            let key = self.keys.first_from(next);
            key.into_iter().for_each(|key| self.catch_up(key));
            self.all_changed = key.and_then(|key| Some((key.checked_add(1)?, changes)));
        }
        let Some(key) = self.agenda.next_visit(now) else {
            return self.all_changed.map(|_| Step::Done);
        };
        self.step_on(key, now).or_else(|| {
            self.agenda.end_visit();
            Some(Step::Done)
        })
    }

    /// For a command on `key`. `None` once all whom it could overtake have had their turn.
    pub fn step_ahead_of_command(&mut self, key: KeyId, now: Millis) -> Option<Step> {
        self.catch_up(key);
        // These two can refuse the command, and one of their other keys may have changed.
        let ahead = [self.claims.first(key), self.lines.first((key, Line::Budget))];
        let outdated = ahead.into_iter().flatten().find(|ticket| self.is_outdated(*ticket, now));
        outdated.map(Step::Try).or_else(|| self.step_on(key, now))
    }

    fn is_outdated(&self, ticket: Ticket, now: Millis) -> bool {
        let waiter = &self.all[&ticket];
        let mut keys = waiter.keys.iter().filter_map(|key| self.keys.get(*key));
        waiter.alarm.is_some_and(|alarm| alarm <= now)
            || keys.any(|key| key.changed > waiter.seen_changes)
    }

    /// All who may be able to pass are woken first, so that the earliest of them gets the first try.
    fn step_on(&mut self, key: KeyId, now: Millis) -> Option<Step> {
        if self.agenda.take_planned_pass(key, now) {
            self.key_changed(key);
        }
        for woken in 1.. {
            let Some(ticket) = self.agenda.ringing(key, now) else { break };
            self.wake(ticket);
            if woken == ALARMS_PER_STEP {
                return Some(Step::Done);
            }
        }
        if self.agenda.take_room_count(key, now) {
            return Some(Step::CountRoom(key));
        }
        let awake = self.agenda.first_awake(key);
        let in_pass = self.agenda.next_in_pass(key, &self.heads, awake.unwrap_or(Ticket::MAX));
        in_pass.or(awake).map(Step::Try)
    }

    pub fn key_name(&self, key: KeyId) -> Option<(Db, &[u8])> {
        self.keys.name(key)
    }

    /// Wakes the head of each line whose `MAXCARD` leaves room beside `live` members. The others
    /// need another count at `next_change`.
    pub fn room_counted(&mut self, key: KeyId, live: usize, next_change: Millis) {
        let mut line = (key, Line::Room(live));
        while let Some((next, head)) = self.next_line_of_key(line) {
            self.wake(head);
            line = next;
        }
        if self.lines.lists((key, Line::Room(0)), (key, Line::Room(live))).next().is_some() {
            self.agenda.count_room_by(key, next_change);
        }
    }

    fn next_line_of_key(&self, line: (KeyId, Line)) -> Option<((KeyId, Line), Ticket)> {
        self.lines.after(line, Ticket::MAX).next().filter(|((key, _), _)| *key == line.0)
    }

    pub(super) fn largest_maxcard_without_room(&self, key: KeyId) -> Option<usize> {
        match self.lines.lists((key, Line::Room(0)), (key, Line::Room(usize::MAX))).next_back()? {
            ((_, Line::Room(maxcard)), _) => Some(maxcard),
            _ => None,
        }
    }

    pub fn first_timed_out(&self, now: Micros) -> Option<Ticket> {
        self.timeouts.first().filter(|(time, _)| *time <= now).map(|(_, ticket)| *ticket)
    }

    /// How long it is until the timer has a waiter to try.
    pub fn delay_to_next_step(&self, now: Millis) -> Option<Millis> {
        let time = self.all_changed.map(|_| now).or(self.agenda.first_visit())?;
        Some(time.saturating_sub(now).max(0))
    }

    pub fn delay_to_next_timeout(&self, now: Now) -> Option<Millis> {
        self.timeouts.first().map(|(time, _)| now.millis_until(*time))
    }
}
