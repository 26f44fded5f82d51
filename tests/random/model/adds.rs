//! The commands that add a member or change one.

use super::commands::{Draw, Step, rule_for, seconds, step, word};
use super::world::{Set, Stored};

impl Draw<'_> {
    fn ttl(&mut self) -> (String, Stored) {
        if self.random.u8(0..25) == 0 {
            return ("inf".into(), Stored::Persistent(f64::INFINITY));
        }
        let ttl = self.duration();
        (seconds(ttl).to_string(), Stored::Time(self.world.now + ttl))
    }

    pub fn add(&mut self) -> Step {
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

    pub fn touch(&mut self) -> Step {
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

    /// The `HOLDER` and `VALUE` of a write. On an adopted set they are drawn seldom, being errors.
    fn extras(&mut self) -> (Option<&'static str>, Option<String>) {
        let allowed = self.key.ends_with(":held")
            || rule_for(self.key).is_some() && self.random.u8(0..20) == 0;
        let holder = (allowed && self.random.u8(0..3) > 0).then(|| self.holder());
        (holder, (allowed && self.random.bool()).then(|| self.value()))
    }

    fn admit(
        &mut self,
        mut command: String,
        mut set: Set,
        member: String,
        stored: Stored,
        condition: &str,
    ) -> Step {
        let cap = self.random.choice(["", "", "", "MAXCARD", "TRIM", "TRIM GET"]).unwrap();
        let most = if cap.is_empty() { usize::MAX } else { self.random.usize(1..6) };
        let (holder, value) = self.extras();
        let options = [
            Some(condition.to_owned()),
            (!cap.is_empty())
                .then(|| format!("MAXCARD {most} {}", cap.trim_start_matches("MAXCARD"))),
            holder.map(|_| format!("HOLDER {}", word(holder))),
            value.as_ref().map(|value| format!("VALUE {}", word(Some(value)))),
        ];
        options.iter().flatten().for_each(|option| command += &format!(" {option}"));
        if rule_for(self.key).is_some() && (value.is_some() || holder.is_some()) {
            return step(command, "-LINK");
        }
        let holder = holder.unwrap_or("");

        let was_live = set.members.contains_key(&member);
        let old = set.members.get(&member).and_then(|member| member.holders.get(holder));
        let (old, new) = (old.map(|old| set.deadline(*old)), set.deadline(stored));
        let full = !was_live && set.members.len() >= most;
        let accepted = !(full && cap == "MAXCARD")
            && condition.split(' ').all(|option| match option {
                "NX" => !was_live,
                "XX" => old.is_some(),
                "GT" => old.is_none_or(|old| new > old),
                "LT" => old.is_none_or(|old| new < old),
                _ => true,
            });
        let writes =
            accepted && old.map_or(new > self.world.now, |old| !set.is_window || new > old);
        let holds = accepted && (new > self.world.now || set.is_window && old.is_some());
        let displaced = (writes && full).then(|| set.ordered().remove(0).0);
        if let Some(displaced) = &displaced {
            self.world.depart(self.key, &mut set, displaced, "trimmed");
        }
        if writes {
            set.hold(&member, holder, stored);
        }
        if holds && value.is_some() {
            set.members.get_mut(&member).unwrap().value = value;
        }
        self.world.put(self.key, set);
        let conditional = !condition.is_empty() || cap == "MAXCARD";
        match cap {
            "TRIM GET" => step(command, word(displaced.as_deref())),
            _ => step(command, u8::from(holds && (conditional || !was_live))),
        }
    }

    pub fn add_many(&mut self) -> Step {
        let pairs: Vec<_> =
            (0..self.random.u8(1..25)).map(|_| (self.member(), self.ttl())).collect();
        let words: Vec<_> =
            pairs.iter().map(|(member, (ttl, _))| format!("{member} {ttl}")).collect();
        let command = format!("EXPSET.MADD {} {}", self.key, words.join(" "));
        let mut set = match self.open(0) {
            Ok(set) => set,
            Err(error) => return step(command, error),
        };
        let added =
            pairs.into_iter().filter(|(member, (_, stored))| set.hold(member, "", *stored)).count();
        self.world.put(self.key, set);
        step(command, added)
    }

    pub fn update(&mut self) -> Step {
        let (mut set, member, value) = (self.set(), self.member(), self.value());
        let command = format!("EXPSET.UPDATE {} {member} {}", self.key, word(Some(&value)));
        if rule_for(self.key).is_some() && !set.members.is_empty() {
            return step(command, "-LINK");
        } else if !self.key.ends_with(":held") {
            return self.values();
        }
        let updated = set.members.get_mut(&member).map(|member| member.value = Some(value));
        self.world.put(self.key, set);
        step(command, u8::from(updated.is_some()))
    }

    /// `ZADD`'s reply can tell when eviction ran, so a script hides it.
    pub fn native(&mut self) -> Step {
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
        set.hold(&member, "", stored);
        self.world.put(key, set);
        step(
            format!(
                "EVAL \"redis.call('ZADD', KEYS[1], ARGV[1], ARGV[2])\" 1 {key} {score} {member}"
            ),
            "nil",
        )
    }
}
