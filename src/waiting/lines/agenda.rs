//! When each key's waiters need another look. It is kept by key, so that a command can serve the
//! waiters on its own keys and no others.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::index::Index;
use crate::format::time::Millis;
use crate::server::Ticket;
use crate::tables::KeyId;

#[derive(Default)]
pub struct Agenda {
    alarms: Index<(KeyId, Millis)>,
    /// When a key may next have room for those under a `MAXCARD`.
    room_counts: BTreeMap<KeyId, Millis>,
    /// Passes over all of a key's heads, after a change that could have freed any of them.
    passes: BTreeMap<KeyId, Pass>,
    /// When a key's own TTL runs out, which starts a pass.
    key_ttls: BTreeMap<KeyId, Millis>,
    /// For the timer: when it has to visit a key. That may be too early, but never too late.
    visits: BTreeMap<KeyId, Millis>,
    visits_by_time: BTreeSet<(Millis, KeyId)>,
    /// The keys whose visit is due. They take turns, so that a crowd on one holds up no other.
    busy: VecDeque<KeyId>,
}

#[derive(Clone, Copy, Default)]
struct Pass {
    next: Ticket,
    /// Starting over at each change could starve the last heads, so another pass follows this one.
    again: bool,
}

impl Agenda {
    /// Alarms with this time are in order of arrival.
    pub const AT_ONCE: Millis = Millis::MIN;

    pub fn move_alarm(
        &mut self,
        key: KeyId,
        ticket: Ticket,
        old: Option<Millis>,
        new: Option<Millis>,
    ) {
        if let Some(old) = old {
            self.alarms.remove((key, old), ticket);
        }
        if let Some(new) = new {
            self.alarms.insert((key, new), ticket);
            self.visit_by(key, new);
        }
    }

    /// A waiter whose time has come, and that has yet to be woken.
    pub fn ringing(&self, key: KeyId, now: Millis) -> Option<Ticket> {
        self.alarms.lists((key, Self::AT_ONCE + 1), (key, now)).next().map(|(_, ticket)| ticket)
    }

    pub fn first_awake(&self, key: KeyId) -> Option<Ticket> {
        self.alarms.first((key, Self::AT_ONCE))
    }

    pub fn count_room_by(&mut self, key: KeyId, time: Millis) {
        let planned = self.room_counts.entry(key).or_insert(time);
        *planned = time.min(*planned);
        self.visit_by(key, time);
    }

    /// True once for each count that is due.
    pub fn take_room_count(&mut self, key: KeyId, now: Millis) -> bool {
        take_if_due(&mut self.room_counts, key, now)
    }

    pub fn start_pass(&mut self, key: KeyId) {
        let pass = self.passes.entry(key).or_default();
        pass.again = pass.next > 0;
        self.visit_by(key, Self::AT_ONCE);
    }

    pub fn plan_pass(&mut self, key: KeyId, time: Millis) {
        self.key_ttls.insert(key, time);
        self.visit_by(key, time);
    }

    /// True once for each planned pass that is due.
    pub fn take_planned_pass(&mut self, key: KeyId, now: Millis) -> bool {
        take_if_due(&mut self.key_ttls, key, now)
    }

    /// The next head in the key's pass, unless that came later than `not_after`.
    pub fn next_in_pass(
        &mut self,
        key: KeyId,
        heads: &Index<KeyId>,
        not_after: Ticket,
    ) -> Option<Ticket> {
        let pass = self.passes.get_mut(&key)?;
        let mut head = heads.list_from(key, pass.next).next();
        if head.is_none() && pass.again {
            (*pass, head) = (Pass::default(), heads.first(key));
        }
        match head {
            Some(head) if head > not_after => return None,
            Some(head) => pass.next = head + 1,
            None => _ = self.passes.remove(&key),
        }
        head
    }

    /// When the key next has work.
    pub fn next_work(&self, key: KeyId) -> Option<Millis> {
        let alarm = self.alarms.lists((key, Self::AT_ONCE), (key, Millis::MAX)).next();
        let pass = self.passes.contains_key(&key).then_some(Self::AT_ONCE);
        let [count, ttl] =
            [&self.room_counts, &self.key_ttls].map(|times| times.get(&key).copied());
        [alarm.map(|((_, time), _)| time), count, ttl, pass].into_iter().flatten().min()
    }

    /// For a key that nobody waits on any more.
    pub fn forget(&mut self, key: KeyId) {
        self.room_counts.remove(&key);
        self.key_ttls.remove(&key);
        self.passes.remove(&key);
        if let Some(time) = self.visits.remove(&key) {
            self.visits_by_time.remove(&(time, key));
        }
        if self.visits.is_empty() {
            self.busy = VecDeque::new();
        }
    }

    fn visit_by(&mut self, key: KeyId, time: Millis) {
        let planned = self.visits.entry(key).or_insert(Millis::MAX);
        if time < *planned {
            self.visits_by_time.remove(&(std::mem::replace(planned, time), key));
            self.visits_by_time.insert((time, key));
        }
    }

    /// The key whose turn it is with the timer. It keeps getting turns until [`Self::end_visit`].
    pub fn next_visit(&mut self, now: Millis) -> Option<KeyId> {
        if self.visits_by_time.first().is_some_and(|(time, _)| *time <= now)
            && let Some((_, key)) = self.visits_by_time.pop_first()
        {
            self.visits.insert(key, Self::AT_ONCE);
            self.busy.push_back(key);
        }
        let key = self.busy.pop_front()?;
        self.busy.push_back(key);
        Some(key)
    }

    /// For when the key that [`Self::next_visit`] gave has nothing more to do for now.
    pub fn end_visit(&mut self) {
        let Some(key) = self.busy.pop_back() else { return };
        self.visits.remove(&key);
        if let Some(time) = self.next_work(key) {
            self.visit_by(key, time);
        }
    }

    pub fn first_visit(&self) -> Option<Millis> {
        let planned = self.visits_by_time.first().map(|(time, _)| *time);
        if self.busy.is_empty() { planned } else { Some(Self::AT_ONCE) }
    }
}

fn take_if_due(times: &mut BTreeMap<KeyId, Millis>, key: KeyId, now: Millis) -> bool {
    times.get(&key).is_some_and(|time| *time <= now) && times.remove(&key).is_some()
}
