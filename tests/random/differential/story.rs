//! Making up transactions, and applying each command to the model.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

use super::value::{SortedSet, State, Value};

pub type Databases = [BTreeMap<String, Value>; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    None,
    /// Writes are paused when `EXEC` arrives, so it runs long after its commands were queued.
    BeforeExec,
    /// The transaction itself pauses writes, so its repairs have to wait.
    AtTheEnd,
}

pub struct Transaction {
    pub lines: Vec<String>,
    pub pause: Pause,
}

pub struct Story {
    keys: [String; 3],
    transactions: Vec<Transaction>,
}

impl Story {
    pub fn tell(
        number: usize,
        model: &mut Databases,
        now: i64,
        late_arrivals: bool,
        random: &mut Rng,
    ) -> Self {
        let keys = ["a", "b", "c"].map(|name| format!("{name}{number}"));
        let (last, members) = (keys[0].clone(), 0);
        let mut teller =
            Teller { keys: &keys, model, now, late_arrivals, random, db: 0, last, members };
        let mut transactions = vec![teller.opening()];
        let count = teller.random.usize(1..4);
        transactions.extend((1..=count).map(|nth| teller.transaction(nth == count)));
        Self { keys, transactions }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.keys.iter()
    }

    pub fn transactions(&self) -> &[Transaction] {
        &self.transactions
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.transactions.iter().try_for_each(|Transaction { lines, pause }| {
            let note = if *pause == Pause::BeforeExec { " (sent in a write pause)" } else { "" };
            writeln!(f, "> {}{note}", lines.join("; "))
        })
    }
}

enum Command {
    Words(String),
    /// The database stays the same, and only a script can pass the payload on.
    DumpAndRestore {
        from: String,
        to: String,
    },
}

impl Command {
    fn lua(&self) -> String {
        match self {
            Self::Words(words) => format!("redis.pcall('{}')", words.replace(' ', "','")),
            Self::DumpAndRestore { from, to } => {
                format!("redis.call('RESTORE','{to}',0,redis.call('DUMP','{from}'),'REPLACE')")
            }
        }
    }

    fn line(&self) -> String {
        match self {
            Self::Words(words) => words.clone(),
            Self::DumpAndRestore { .. } => script(std::slice::from_ref(self)),
        }
    }
}

fn script(commands: &[Command]) -> String {
    format!("EVAL \"{}\" 0", commands.iter().map(Command::lua).collect::<Vec<_>>().join(" "))
}

struct Teller<'a> {
    keys: &'a [String; 3],
    model: &'a mut Databases,
    now: i64,
    late_arrivals: bool,
    random: &'a mut Rng,
    db: usize,
    /// The key that the last command wrote, which is the likeliest one for the next to take.
    last: String,
    /// No name is used twice, so no member meets the orphaned records of another.
    members: i64,
}

impl Teller<'_> {
    fn opening(&mut self) -> Transaction {
        let mut lines = Vec::new();
        for db in [1, 0] {
            self.db = db;
            lines.push(format!("SELECT {db}"));
            for key in self.keys {
                match self.random.usize(..10 - 3 * (1 - db)) {
                    0..4 => lines.extend((0..2).filter_map(|_| self.add(key))),
                    4 => lines.extend(self.zadd(key)),
                    5 => lines.push(self.other_type(key)),
                    _ => {}
                }
            }
        }
        Transaction { lines, pause: Pause::None }
    }

    /// Only the last may end in a pause, since a later one could run before its repairs.
    fn transaction(&mut self, is_last: bool) -> Transaction {
        let mut lines = vec![format!("SELECT {}", self.db)];
        let length = self.random.usize(1..6);
        let commands: Vec<_> =
            std::iter::repeat_with(|| self.command()).flatten().take(length).collect();
        let mut pause = Pause::None;
        if length == 1 {
            lines.push(commands[0].line());
        } else if self.random.usize(..3) == 0 {
            lines.push(script(&commands));
        } else {
            pause = match self.random.usize(..30) {
                0 => Pause::BeforeExec,
                1 | 2 if is_last => Pause::AtTheEnd,
                _ => Pause::None,
            };
            lines.push("MULTI".into());
            lines.extend(commands.iter().map(Command::line));
            lines.extend((pause == Pause::AtTheEnd).then(|| "CLIENT PAUSE 3600000 WRITE".into()));
            lines.push("EXEC".into());
        }
        for values in self.model.iter_mut() {
            for key in self.keys {
                if let Some(Value::SortedSet(set)) = values.get_mut(key)
                    && set.state == State::OwedHeader
                {
                    set.state = State::Set;
                }
            }
        }
        Transaction { lines, pause }
    }

    fn any_key(&mut self) -> String {
        self.random.choice(self.keys).unwrap().clone()
    }

    /// `None` if the command that was drawn makes no sense on these keys.
    fn command(&mut self) -> Option<Command> {
        let from = if self.random.bool() { self.last.clone() } else { self.any_key() };
        let (to, (db, other_db)) = (self.any_key(), (self.db, 1 - self.db));
        let words = match self.random.usize(..32) {
            0..4 => self.rename(&from, &to, true),
            4 | 5 => self.rename(&from, &to, false),
            6..9 => {
                let (to_db, replace) = (self.random.usize(..2), self.random.bool());
                if (db, &from) != (to_db, &to) && (replace || !self.has(to_db, &to)) {
                    self.copy(&from, to_db, &to);
                }
                format!("COPY {from} {to} DB {to_db}{}", if replace { " REPLACE" } else { "" })
            }
            9 | 10 => {
                if !self.has(other_db, &from) {
                    self.copy(&from, other_db, &from);
                    self.model[db].remove(&from);
                }
                format!("MOVE {from} {other_db}")
            }
            11 | 12 => {
                self.model[db].get(&from)?;
                self.copy(&from, db, &to);
                return Some(Command::DumpAndRestore { from, to });
            }
            13 => {
                self.model.swap(0, 1);
                "SWAPDB 0 1".into()
            }
            14 | 15 => {
                self.db = other_db;
                format!("SELECT {other_db}")
            }
            16..22 => self.store(&from, &to)?,
            22..25 => self.remove_range(&from)?,
            25..28 => {
                self.model[db].remove(&from);
                format!("{} {from}", self.random.choice(["DEL", "UNLINK"])?)
            }
            28 => self.other_type(&from),
            29 => self.zadd(&from)?,
            _ => self.add(&from)?,
        };
        Some(Command::Words(words))
    }

    fn has(&self, db: usize, key: &str) -> bool {
        self.model[db].contains_key(key)
    }

    fn put(&mut self, db: usize, key: &str, value: Value) {
        self.model[db].insert(key.into(), value);
        self.last = key.into();
    }

    /// `None` if the key holds another type.
    fn sorted_set(&self, key: &str, if_missing: State) -> Option<SortedSet> {
        match self.model[self.db].get(key) {
            Some(Value::SortedSet(set)) => Some(set.clone()),
            Some(Value::OtherType) => None,
            None => Some(SortedSet::new(if_missing)),
        }
    }

    fn new_member(&mut self, set: &mut SortedSet) -> (String, i64) {
        self.members += 1;
        let (name, deadline) = (format!("m{}", self.members), self.now + 100_000 + self.members);
        set.members.insert(name.clone(), deadline as f64);
        (name, deadline)
    }

    fn add(&mut self, key: &str) -> Option<String> {
        let mut set = self.sorted_set(key, State::Set)?;
        set.state = match set.state {
            State::Set | State::OwedHeader => State::Set,
            State::NewlyArrived => State::NewlyArrived,
            State::SetOrHeadless => return None,
            _ => return Some(format!("EXPSET.ADD {key} refused 100")),
        };
        let (member, deadline) = self.new_member(&mut set);
        let mut words = format!("EXPSET.PADDAT {key} {member} {deadline}");
        if self.random.bool() {
            set.valued.get_or_insert_default().insert(member);
            words += " VALUE value";
        }
        self.put(self.db, key, Value::SortedSet(set));
        Some(words)
    }

    /// The score is a time, so that a header on the wrong value would cost it this member.
    fn zadd(&mut self, key: &str) -> Option<String> {
        let mut set = self.sorted_set(key, State::Plain)?;
        let (member, score) = self.new_member(&mut set);
        self.put(self.db, key, Value::SortedSet(set));
        Some(format!("ZADD {key} {score} {member}"))
    }

    fn other_type(&mut self, key: &str) -> String {
        let is_free = !self.has(self.db, key);
        self.put(self.db, key, Value::OtherType);
        match self.random.choice(["RPUSH", "SADD", "SET"]) {
            Some(command) if is_free => format!("{command} {key} x"),
            _ => format!("SET {key} x"),
        }
    }

    fn copy(&mut self, from: &str, to_db: usize, to: &str) {
        let Some(mut value) = self.model[self.db].get(from).cloned() else { return };
        if let Value::SortedSet(set) = &mut value {
            set.state = match set.state {
                State::OwedHeader => State::Headless,
                State::Set if self.late_arrivals => State::NewlyArrived,
                state => state,
            };
        }
        self.put(to_db, to, value);
    }

    fn rename(&mut self, from: &str, to: &str, replace: bool) -> String {
        if from != to && self.has(self.db, from) && (replace || !self.has(self.db, to)) {
            if self.late_arrivals {
                self.copy(from, self.db, to);
            } else {
                self.put(self.db, to, self.model[self.db][from].clone());
            }
            self.model[self.db].remove(from);
        }
        format!("RENAME{} {from} {to}", if replace { "" } else { "NX" })
    }

    /// It takes the header, and at times the first member too, but never the last one.
    fn remove_range(&mut self, key: &str) -> Option<String> {
        let mut set = self.sorted_set(key, State::Plain).filter(|set| !set.members.is_empty())?;
        let lowest = set.members.values().copied().reduce(f64::min)?;
        let some_remain = set.members.values().any(|score| *score > lowest);
        let up_to = if some_remain && self.random.bool() { lowest } else { 0.0 };
        let by_rank = up_to == 0.0 && set.state == State::Set && self.random.bool();
        set.members.retain(|_, score| *score > up_to);
        set.valued.iter_mut().for_each(|all| all.retain(|name| set.members.contains_key(name)));
        set.state = match set.state {
            State::Set => State::OwedHeader,
            State::NewlyArrived => State::SetOrHeadless,
            State::Stored => State::StoredUnmarked,
            state => state,
        };
        self.put(self.db, key, Value::SortedSet(set));
        Some(match by_rank {
            true => format!("ZREMRANGEBYRANK {key} 0 0"),
            false => format!("ZREMRANGEBYSCORE {key} -inf {up_to}"),
        })
    }

    /// The result always has a member, so whether it exists does not depend on when it is stripped.
    fn store(&mut self, from: &str, to: &str) -> Option<String> {
        let other = self.any_key();
        let (first, second) =
            (self.sorted_set(from, State::Plain)?, self.sorted_set(&other, State::Plain)?);
        let (mut members, mut sources) = (first.members, vec![first.state, second.state]);
        let words = match self.random.usize(..7) {
            kind @ 0..3 => {
                sources.pop();
                match kind {
                    0 => format!("ZRANGESTORE {to} {from} 0 -1"),
                    _ => format!("ZUNIONSTORE {to} 1 {from}"),
                }
            }
            3 => {
                for (name, score) in second.members {
                    *members.entry(name).or_default() += score;
                }
                format!("ZUNIONSTORE {to} 2 {from} {other}")
            }
            4 => {
                for (name, score) in second.members {
                    members.entry(name).and_modify(|own| *own = score.max(*own)).or_insert(score);
                }
                format!("ZUNIONSTORE {to} 2 {from} {other} AGGREGATE MAX")
            }
            5 => {
                members.retain(|name, _| second.members.contains_key(name));
                members.iter_mut().for_each(|(name, own)| *own = own.min(second.members[name]));
                format!("ZINTERSTORE {to} 2 {from} {other} AGGREGATE MIN")
            }
            _ => {
                members.retain(|name, _| !second.members.contains_key(name));
                // The second set's header takes the first's away, and leaves its records.
                if second.state != State::Plain {
                    sources.push(State::Headless);
                }
                format!("ZDIFFSTORE {to} 2 {from} {other}")
            }
        };
        if members.is_empty() {
            return None;
        }
        let is_whole = |state: &State| {
            matches!(state, State::Set | State::NewlyArrived | State::Stored | State::Plain)
        };
        let state =
            if sources.iter().all(is_whole) { State::Stored } else { State::StoredUnmarked };
        self.put(self.db, to, Value::SortedSet(SortedSet { state, members, valued: None }));
        Some(words)
    }
}
