//! The commands that only read.

use std::collections::BTreeSet;

use super::commands::{Draw, Expected, KEYS, Step, from, list, row, seconds, step, word};
use super::world::NEVER;

fn shown_time(option: &str, now: i64, window: i64, deadline: i64) -> Option<i64> {
    match option {
        "WITHPTTL" => Some(from(now, deadline)),
        "WITHPTIME" => Some(from(window, deadline)),
        _ => None,
    }
}

impl Draw<'_> {
    pub fn members(&mut self) -> Step {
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
        let (values, width) = self.with_values();
        let page =
            members.into_iter().skip(offset).take(usize::try_from(count).unwrap_or(usize::MAX));
        let page = page.map(|(member, deadline)| {
            row(&set, &member, shown_time(with, now, window, deadline), width)
        });
        let options = format!("{option} {values} {reverse} LIMIT {offset} {count} {with}");
        step(format!("EXPSET.MEMBERS {} {options}", self.key), list(page))
    }

    pub fn ask(&mut self) -> Step {
        let (key, set, member, now) = (self.key, self.set(), self.member(), self.world.now);
        let deadline = set.members.get(&member).map(|member| set.deadline(member.stored()));
        let rounded = |millis: i64| if millis < 0 { millis } else { (millis + 500) / 1000 };
        match self.random.u8(0..5) {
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
            _ => step(
                format!("EXPSET.PEXPIRETIME {key} {member}"),
                deadline.map_or(-2, |at| from(0, at)),
            ),
        }
    }

    pub fn sample(&mut self) -> Step {
        let (key, set, (option, width)) = (self.key, self.set(), self.with_values());
        let mut rows: Vec<_> =
            set.members.keys().map(|member| row(&set, member, None, width)).collect();
        rows.sort();
        if self.random.bool() {
            return (
                format!("EXPSET.SCAN {key} 0 COUNT 1000 {option}"),
                Expected::Scan { rows, width },
            );
        }
        let asked = self.random.choice([-9isize, -1, 0, 1, 3, 99]).unwrap();
        let most = if asked < 0 && !rows.is_empty() { usize::MAX } else { rows.len() };
        let count = asked.unsigned_abs().min(most);
        (
            format!("EXPSET.RANDMEMBER {key} {asked} {option}"),
            Expected::Sample { rows, width, count },
        )
    }

    pub fn values(&mut self) -> Step {
        let (key, set, members) = (self.key, self.set(), [(); 3].map(|()| self.member()));
        let values = members.clone().map(|member| word(set.value(&member)).to_owned());
        match self.random.bool() {
            true => step(format!("EXPSET.GET {key} {}", members[0]), &values[0]),
            false => step(format!("EXPSET.MGET {key} {}", members.join(" ")), list(values)),
        }
    }

    pub fn holders(&mut self) -> Step {
        let (set, member, now) = (self.set(), self.member(), self.world.now);
        let with = self.random.choice(["", "WITHPTTL", "WITHPTIME"]).unwrap();
        let holders = set.members.get(&member).into_iter().flat_map(|member| &member.holders);
        let mut holders: Vec<_> =
            holders.map(|(name, stored)| (set.deadline(*stored), name)).collect();
        holders.sort();
        let rows = holders.into_iter().map(|(deadline, name)| {
            row(&set, word(Some(name)), shown_time(with, now, set.window, deadline), 1)
        });
        step(format!("EXPSET.HOLDERS {} {member} {with}", self.key), list(rows))
    }

    pub fn combine(&mut self) -> Step {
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
