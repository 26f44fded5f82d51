//! `ALLOW`, by cost.

use super::commands::{Draw, Step, rule_for, seconds, step};
use super::world::Stored;

/// `ALLOW` makes up its members' names, so its keys are only ever counted.
const LIMITED_KEYS: [&str; 2] = ["rate:1", "us:rate"];

impl Draw<'_> {
    pub fn allow(&mut self) -> Step {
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
        if cost > 0 {
            set.window = set.window.max(longest);
        }
        let passes =
            |at| limits.iter().all(|(most, window)| set.within(*window, at).len() + cost <= *most);
        let retry = (0..).find(|wait| passes(now + wait)).unwrap();
        if retry == 0 && cost > 0 {
            for _ in 0..cost {
                set.hold(&self.random.u64(..).to_string(), "", Stored::Time(now));
            }
        }
        let room = limits
            .iter()
            .map(|(most, window)| most.saturating_sub(set.within(*window, now).len()))
            .min();
        let reset = set.within(longest, now).last().map_or(0, |(_, deadline)| deadline - now);
        self.world.put(self.key, set);
        step(command, format!("[{} {} {retry} {reset}]", u8::from(retry == 0), room.unwrap()))
    }
}
