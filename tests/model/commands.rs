//! Draws a command, applies it to the model, and says what the server should reply.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::world::{NEVER, Set, Stored, World};

pub const RULES: &str =
    "loud:* STREAM left; s:* ADOPT s DEADLINE GRACE 0.05; us:* ADOPT us WINDOW 0.3";
const KEYS: [&str; 6] = ["loud:1", "loud:2", "quiet:1", "quiet:2", "s:1", "us:1"];
/// `ALLOW` makes up its members' names, so its keys are only ever counted.
const LIMITED_KEYS: [&str; 2] = ["rate:1", "us:rate"];
const DURATIONS: [i64; 7] = [1, 10, 50, 100, 300, 300, 1000];

#[derive(Debug)]
pub enum Expected {
    Reply(String),
    AnyOrder(Vec<String>),
    Scan(Vec<String>),
    Sample { from: Vec<String>, count: usize },
}

type Step = (String, Expected);

fn step(command: String, reply: impl ToString) -> Step {
    (command, Expected::Reply(reply.to_string()))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(" "))
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

fn from(origin: i64, deadline: i64) -> i64 {
    if deadline == NEVER { -1 } else { deadline - origin }
}

fn rule_for(key: &str) -> Option<Set> {
    match key.split(':').next() {
        Some("s") => Some(Set { is_window: false, window: 50, ..Set::default() }),
        Some("us") => Some(Set { is_window: true, window: 300, ..Set::default() }),
        _ => None,
    }
}

pub fn random_command(world: &mut World, random: &mut Rng) -> Step {
    let key = random.choice(KEYS).unwrap();
    let mut draw = Draw { world, random, key };
    match draw.random.u8(0..100) {
        0..22 => draw.add(),
        22..40 => draw.touch(),
        40..46 => draw.add_many(),
        46..50 => draw.remove(),
        50..52 => draw.pop(),
        52..58 => draw.native(),
        58..68 => draw.allow(),
        68..82 => draw.members(),
        82..94 => draw.ask(),
        _ => draw.combine(),
    }
}

struct Draw<'a> {
    world: &'a mut World,
    random: &'a mut Rng,
    key: &'a str,
}

impl Draw<'_> {
    fn member(&mut self) -> String {
        format!("m{}", self.random.u8(0..30))
    }

    fn duration(&mut self) -> i64 {
        self.random.choice(DURATIONS).unwrap()
    }

    fn ttl(&mut self) -> (String, Stored) {
        if self.random.u8(0..25) == 0 {
            return ("inf".into(), Stored::Persistent(f64::INFINITY));
        }
        let ttl = self.duration();
        (seconds(ttl).to_string(), Stored::Time(self.world.now + ttl))
    }

    fn set(&self) -> Set {
        self.world.sets.get(self.key).cloned().unwrap_or_default()
    }

    /// The set to add to, or the error for adding to it.
    fn open(&self, window: i64) -> Result<Set, &'static str> {
        let new = Set { is_window: window > 0, window, ..Set::default() };
        match self.world.sets.get(self.key).cloned().or(rule_for(self.key)).unwrap_or(new) {
            set if set.is_window == (window > 0) => Ok(set),
            set if set.is_window => Err("-EXPSET.TOUCH"),
            _ => Err("-EXPSET.ADD"),
        }
    }

    fn add(&mut self) -> Step {
        let (key, member) = (self.key, self.member());
        let at = self.world.now + self.random.i64(-100..300);
        let (command, stored) = match (self.random.u8(0..4), self.ttl()) {
            (0, _) => (format!("EXPSET.ADDAT {key} {member} {}", seconds(at)), Stored::Time(at)),
            (1, _) => (format!("EXPSET.PADDAT {key} {member} {at}"), Stored::Time(at)),
            (_, (ttl, stored)) => (format!("EXPSET.ADD {key} {member} {ttl}"), stored),
        };
        let condition =
            self.random.choice(["", "", "", "NX", "XX", "GT", "LT", "XX GT", "LT XX"]).unwrap();
        match self.open(0) {
            Ok(set) => self.admit(command, set, member, stored, condition),
            Err(error) => step(command, error),
        }
    }

    fn touch(&mut self) -> Step {
        let (member, at) = (self.member(), self.world.now + self.random.i64(-400..100));
        let window = if self.random.u8(0..8) == 0 { self.duration() } else { 300 };
        let command = format!("EXPSET.TOUCH {} {member} {} PAT {at}", self.key, seconds(window));
        let mut set = match self.open(window) {
            Err(error) => return step(command, error),
            Ok(set) if rule_for(self.key).is_some() && set.window != window => {
                return step(command, "-fixes");
            }
            Ok(set) => Set { window, ..set },
        };
        self.world.expire(self.key, &mut set);
        let condition = self.random.choice(["", "", "NX", "XX"]).unwrap();
        self.admit(command, set, member, Stored::Time(at.min(self.world.now)), condition)
    }

    fn admit(
        &mut self,
        command: String,
        mut set: Set,
        member: String,
        stored: Stored,
        condition: &str,
    ) -> Step {
        let cap = self.random.choice(["", "", "", "MAXCARD", "TRIM", "TRIM GET"]).unwrap();
        let most = if cap.is_empty() { usize::MAX } else { self.random.usize(1..6) };
        let command = match cap {
            "" => format!("{command} {condition}"),
            _ => format!(
                "{command} {condition} MAXCARD {most} {}",
                cap.trim_start_matches("MAXCARD")
            ),
        };
        let (old, new) =
            (set.members.get(&member).map(|old| set.deadline(*old)), set.deadline(stored));
        let full = old.is_none() && set.members.len() >= most;
        let accepted = !(full && cap == "MAXCARD")
            && condition.split(' ').all(|option| match option {
                "NX" => old.is_none(),
                "XX" => old.is_some(),
                "GT" => old.is_none_or(|old| new > old),
                "LT" => old.is_none_or(|old| new < old),
                _ => true,
            });
        let writes =
            accepted && old.map_or(new > self.world.now, |old| !set.is_window || new > old);
        let displaced = (writes && full).then(|| set.ordered().remove(0).0);
        if let Some(displaced) = &displaced {
            set.members.remove(displaced);
            self.world.announce(self.key, displaced, "trimmed");
        }
        if writes {
            set.members.insert(member.clone(), stored);
        }
        self.world.put(self.key, set);
        let live = self.set().members.contains_key(&member);
        let conditional = !condition.is_empty() || cap == "MAXCARD";
        match cap {
            "TRIM GET" => step(command, displaced.as_deref().unwrap_or("nil")),
            _ => {
                step(command, u8::from(live && if conditional { accepted } else { old.is_none() }))
            }
        }
    }

    fn add_many(&mut self) -> Step {
        let pairs: Vec<_> =
            (0..self.random.u8(1..25)).map(|_| (self.member(), self.ttl())).collect();
        let words: Vec<_> =
            pairs.iter().map(|(member, (ttl, _))| format!("{member} {ttl}")).collect();
        let command = format!("EXPSET.MADD {} {}", self.key, words.join(" "));
        let mut set = match self.open(0) {
            Ok(set) => set,
            Err(error) => return step(command, error),
        };
        let added = pairs
            .into_iter()
            .filter(|(member, (_, stored))| set.members.insert(member.clone(), *stored).is_none())
            .count();
        self.world.put(self.key, set);
        step(command, added)
    }

    fn remove(&mut self) -> Step {
        let (mut set, members) = (self.set(), [(); 3].map(|()| self.member()));
        let removed = members.iter().filter(|member| set.members.remove(*member).is_some()).count();
        self.world.put(self.key, set);
        step(format!("EXPSET.REM {} {}", self.key, members.join(" ")), removed)
    }

    fn pop(&mut self) -> Step {
        let (mut set, count) = (self.set(), self.random.choice([0, 1, 3, 99]).unwrap());
        let popped: Vec<_> =
            set.ordered().into_iter().take(count).map(|(member, _)| member).collect();
        set.members.retain(|member, _| !popped.contains(member));
        self.world.put(self.key, set);
        step(format!("EXPSET.POP {} {count}", self.key), list(popped))
    }

    /// `ZADD`'s reply can tell when eviction ran, so a script hides it.
    fn native(&mut self) -> Step {
        let (key, member) = (self.key, self.member());
        let Some(ruled) = rule_for(key) else {
            return match self.world.plain.remove(&member) {
                true => step(format!("SREM plain:1 {member}"), 1),
                false => step(
                    format!("SADD plain:1 {member}"),
                    u8::from(self.world.plain.insert(member)),
                ),
            };
        };
        let at = self.world.now + self.random.i64(-400..400);
        let (score, stored) = match self
            .random
            .choice([f64::INFINITY, 9e18, 7.0, -1.0, f64::NEG_INFINITY])
            .unwrap()
        {
            score if self.random.u8(0..3) == 0 => (score, Stored::Persistent(score)),
            _ if key.starts_with("us") => ((at * 1000) as f64, Stored::Time(at)),
            _ => (seconds(at), Stored::Time(at)),
        };
        let mut set = self.world.sets.get(key).cloned().unwrap_or(ruled);
        set.members.insert(member.clone(), stored);
        self.world.put(key, set);
        step(
            format!(
                "EVAL \"redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])\" 1 {key} {score} {member}"
            ),
            "nil",
        )
    }

    fn allow(&mut self) -> Step {
        self.key = self.random.choice(LIMITED_KEYS).unwrap();
        let (now, cost) = (self.world.now, self.random.usize(0..4));
        let limits: Vec<_> =
            (0..self.random.u8(1..3)).map(|_| (self.random.usize(3..9), self.duration())).collect();
        let words: Vec<_> =
            limits.iter().map(|(most, window)| format!("{most} {}", seconds(*window))).collect();
        let command = format!("EXPSET.ALLOW {} {} COST {cost}", self.key, words.join(" "));
        let longest = limits.iter().map(|(_, window)| *window).max().unwrap();
        let mut set = self.open(longest).unwrap();
        if rule_for(self.key).is_some() && longest > set.window {
            return step(command, "-fixes");
        }
        let passes =
            |at| limits.iter().all(|(most, window)| set.within(*window, at).len() + cost <= *most);
        let retry = (0..).find(|wait| passes(now + wait)).unwrap();
        if retry == 0 && cost > 0 {
            set.window = set.window.max(longest);
            set.members
                .extend((0..cost).map(|_| (self.random.u64(..).to_string(), Stored::Time(now))));
        }
        let room = limits
            .iter()
            .map(|(most, window)| most.saturating_sub(set.within(*window, now).len()))
            .min();
        let reset = set.within(longest, now).last().map_or(0, |(_, deadline)| deadline - now);
        self.world.put(self.key, set);
        step(command, format!("[{} {} {retry} {reset}]", u8::from(retry == 0), room.unwrap()))
    }

    fn members(&mut self) -> Step {
        let (set, now) = (self.set(), self.world.now);
        let within = (self.random.u8(0..4) == 0).then(|| self.duration());
        let option = within.map_or(String::new(), |window| format!("WITHIN {}", seconds(window)));
        if within.is_some() && !set.is_window && !set.members.is_empty() {
            return step(format!("EXPSET.MEMBERS {} {option}", self.key), "-EXPSET.TOUCH");
        }
        let window = within.unwrap_or(NEVER).min(set.window);
        let mut members = set.within(window, now);
        if self.random.u8(0..3) == 0 {
            return step(format!("EXPSET.CARD {} {option}", self.key), members.len());
        }
        let reverse = self.random.choice(["", "REV"]).unwrap();
        if !reverse.is_empty() {
            members.reverse();
        }
        let (offset, count) = (
            self.random.choice([0, 0, 1, 2, 5]).unwrap(),
            self.random.choice([-1, -1, 0, 1, 4]).unwrap(),
        );
        let with = self.random.choice(["", "WITHPTTL", "WITHPTIME"]).unwrap();
        let page =
            members.into_iter().skip(offset).take(usize::try_from(count).unwrap_or(usize::MAX));
        let page = page.map(|(member, deadline)| match with {
            "WITHPTTL" => format!("{member} {}", from(now, deadline)),
            "WITHPTIME" => format!("{member} {}", from(window, deadline)),
            _ => member,
        });
        step(
            format!("EXPSET.MEMBERS {} {option} {reverse} LIMIT {offset} {count} {with}", self.key),
            list(page),
        )
    }

    fn ask(&mut self) -> Step {
        let (key, set, member, now) = (self.key, self.set(), self.member(), self.world.now);
        let deadline = set.members.get(&member).map(|stored| set.deadline(*stored));
        let all: Vec<_> = set.members.keys().cloned().collect();
        let rounded = |millis: i64| if millis < 0 { millis } else { (millis + 500) / 1000 };
        match self.random.u8(0..7) {
            0 => step(format!("EXPSET.ISMEMBER {key} {member}"), u8::from(deadline.is_some())),
            1 => step(
                format!("EXPSET.MISMEMBER {key} {member} x"),
                format!("[{} 0]", u8::from(deadline.is_some())),
            ),
            2 => {
                step(format!("EXPSET.PTTL {key} {member}"), deadline.map_or(-2, |at| from(now, at)))
            }
            3 => step(
                format!("EXPSET.TTL {key} {member}"),
                deadline.map_or(-2, |at| rounded(from(now, at))),
            ),
            4 => step(
                format!("EXPSET.PEXPIRETIME {key} {member}"),
                deadline.map_or(-2, |at| from(0, at)),
            ),
            5 => (format!("EXPSET.SCAN {key} 0 COUNT 1000"), Expected::Scan(all)),
            _ => {
                let asked = self.random.isize(-3..4);
                let count = if asked < 0 && !all.is_empty() {
                    asked.unsigned_abs()
                } else {
                    all.len().min(asked.unsigned_abs())
                };
                (format!("EXPSET.RANDMEMBER {key} {asked}"), Expected::Sample { from: all, count })
            }
        }
    }

    fn combine(&mut self) -> Step {
        let keys = [self.key, self.random.choice(KEYS).unwrap(), "plain:1"];
        let mut keys = keys[..self.random.usize(1..=3)].to_vec();
        self.random.shuffle(&mut keys);
        let sets = keys.iter().map(|key| match self.world.sets.get(*key) {
            _ if *key == "plain:1" => self.world.plain.clone(),
            set => set.map(|set| set.members.keys().cloned().collect()).unwrap_or_default(),
        });
        let name = self.random.choice(["INTER", "INTERCARD", "UNION", "DIFF"]).unwrap();
        let combine = |a: BTreeSet<_>, b| match name {
            "UNION" => &a | &b,
            "DIFF" => &a - &b,
            _ => &a & &b,
        };
        let (command, members) = (
            format!("EXPSET.{name} {} {}", keys.len(), keys.join(" ")),
            sets.reduce(combine).unwrap(),
        );
        match name {
            "INTERCARD" => step(format!("{command} LIMIT 3"), members.len().min(3)),
            _ => (command, Expected::AnyOrder(members.into_iter().collect())),
        }
    }
}
