//! Random writes to every kind of set, with values, holders and links, each checked against the model.

use harness::{Reply, unix_ms, view_of};

use super::audit::{self, UNLINKED_FIELD};
use super::{Job, run_all};
use crate::keys::{self, Kind, link_of};
use crate::model::{Hold, Model};
use crate::router::{Command, Router, command};
use crate::span::Span;
use crate::tally::WRITES;
use crate::topology::Topology;

const WINDOW_SECONDS: i64 = 3;
const MAX_MEMBERS: u32 = 150;

enum Write {
    Add(Hold),
    Update { member: String, value: String },
    Release { member: String, holder: String },
    Remove(String),
    PopAll,
    Delete,
}

struct Set {
    kind: Kind,
    model: Model,
}

fn random_value() -> String {
    // A long one turns a listpack into a skiplist.
    format!("v{}", fastrand::u8(..4)).repeat(if fastrand::u8(..50) == 0 { 60 } else { 1 })
}

impl Set {
    fn is_small(&self) -> bool {
        matches!(self.kind, Kind::Booth | Kind::Desk)
    }

    fn random_write(&self) -> Write {
        let member = format!("m{}", fastrand::u32(..if self.is_small() { 2 } else { MAX_MEMBERS }));
        let holder = format!("h{}", fastrand::u8(..3));
        let has_records = self.kind != Kind::Adopted;
        match fastrand::u8(..100) {
            0..10 => Write::Remove(member),
            10..20 if has_records && self.kind != Kind::Linked => Write::Release { member, holder },
            20..30 if has_records => Write::Update { member, value: random_value() },
            30..50 if self.is_small() => Write::PopAll,
            // A shared feed is documented to miss a `DEL` in a half-migrated slot.
            50..55 if self.kind == Kind::Booth => Write::Delete,
            _ => {
                let ttl = match self.kind {
                    Kind::Window => WINDOW_SECONDS * 1000,
                    _ => fastrand::i64(1..fastrand::choice([100, 3000, 30_000]).unwrap()),
                };
                Write::Add(Hold {
                    member,
                    holder: if has_records && fastrand::bool() { holder } else { String::new() },
                    deadline: Span::exactly(unix_ms() + ttl),
                    value: (has_records && fastrand::bool()).then(random_value),
                })
            }
        }
    }

    fn command(&self, write: &Write) -> Command {
        let key = &self.model.key;
        let plain = command(&match write {
            Write::Add(hold) => self.add_line(hold),
            Write::Update { member, value } => format!("EXPSET.UPDATE {key} {member} {value}"),
            Write::Release { member, holder } => format!("EXPSET.RELEASE {key} {member} {holder}"),
            Write::Remove(member) => format!("EXPSET.REM {key} {member}"),
            Write::PopAll => format!("EXPSET.POP {key} {MAX_MEMBERS} WITHVALUES"),
            Write::Delete => format!("DEL {key}"),
        });
        if self.kind == Kind::Linked { with_link(plain, write) } else { plain }
    }

    /// Every write carries its own time, so the model knows each deadline exactly.
    fn add_line(&self, Hold { member, holder, deadline, value }: &Hold) -> String {
        let (key, deadline) = (&self.model.key, deadline.latest);
        let mut line = match self.kind {
            Kind::Adopted => format!("ZADD {key} {deadline} {member}"),
            Kind::Window => {
                let seen = deadline - WINDOW_SECONDS * 1000;
                format!("EXPSET.TOUCH {key} {member} {WINDOW_SECONDS} PAT {seen}")
            }
            _ => format!("EXPSET.PADDAT {key} {member} {deadline}"),
        };
        line.extend((!holder.is_empty()).then(|| format!(" HOLDER {holder}")));
        line.extend(value.as_ref().map(|value| format!(" VALUE {value}")));
        line
    }

    fn follow(&mut self, write: Write, reply: &Reply, now: Span) {
        let model = &mut self.model;
        match write {
            Write::Add(hold) => {
                model.add(hold, (self.kind != Kind::Adopted).then(|| reply.int() == 1), now);
            }
            Write::Update { member, value } => model.update(&member, value, reply.int() == 1, now),
            Write::Release { member, holder } => model.release(&member, &holder, reply.int(), now),
            Write::Remove(member) => model.remove(&member, reply.int() == 1, now),
            Write::PopAll => {
                model.check_listing(&view_of(reply), now);
                model.clear();
            }
            Write::Delete => model.clear(),
        }
    }
}

/// A script, so that a member and its field come together. It declares both keys, so it is refused
/// while they are on different nodes, where a write is documented to leave the field behind.
fn with_link(plain: Command, write: &Write) -> Command {
    let add_field = "if redis.call('ZSCORE', KEYS[1], ARGV[3]) then redis.call('HSET', KEYS[2], ARGV[3], 1) end";
    let script = format!(
        "redis.call('HSET', KEYS[2], '{UNLINKED_FIELD}', 1) local reply = redis.call(unpack(ARGV)) {} return reply",
        if matches!(write, Write::Add(_)) { add_field } else { "" }
    );
    let key = &plain[1];
    [vec!["EVAL".into(), script, "2".into(), key.clone(), link_of(key)], plain].concat()
}

pub struct Writer(Vec<Set>);

impl Writer {
    pub fn new(owner: usize) -> Self {
        let sets = |(kind, prefix)| {
            keys::named(prefix, owner).map(move |key| Set { kind, model: Model::new(key) })
        };
        Self(Kind::ALL.into_iter().flat_map(sets).collect())
    }
}

impl Job for Writer {
    /// At most one write for each set, since a redirection can change their order. The small sets
    /// often rest, or the next write would hide what the last one did to their readers.
    fn step(&mut self, router: &mut Router) {
        let sets = self.0.iter_mut().filter(|set| !set.is_small() || fastrand::u8(..8) == 0);
        let writes: Vec<_> = sets.map(|set| (set.random_write(), set)).collect();
        let commands: Vec<_> = writes.iter().map(|(write, set)| set.command(write)).collect();
        let (replies, now) = run_all(router, &commands);
        for ((write, set), reply) in writes.into_iter().zip(replies) {
            if let Some(reply) = reply {
                set.follow(write, &reply, now);
                WRITES.add(1);
            }
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        for Set { kind, model } in &self.0 {
            for server in topology.copies_of(&model.key) {
                audit::check_set(server, model);
                if *kind == Kind::Linked {
                    audit::check_link(server, &model.key);
                }
            }
        }
    }
}
