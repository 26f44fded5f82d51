//! The commands that remove members and holders.

use super::commands::{Draw, Step, list, row, step, word};

impl Draw<'_> {
    pub fn remove(&mut self) -> Step {
        let (mut set, members) = (self.set(), [(); 3].map(|()| self.member()));
        let removed = members.iter().filter(|member| set.members.remove(*member).is_some()).count();
        self.world.put(self.key, set);
        step(format!("EXPSET.REM {} {}", self.key, members.join(" ")), removed)
    }

    pub fn pop(&mut self) -> Step {
        let (mut set, count) = (self.set(), self.random.choice([0, 1, 3, 99]).unwrap());
        let (option, width) = self.with_values();
        let popped: Vec<_> =
            set.ordered().into_iter().take(count).map(|(member, _)| member).collect();
        let reply = list(popped.iter().map(|member| row(&set, member, None, width)));
        set.members.retain(|member, _| !popped.contains(member));
        self.world.put(self.key, set);
        step(format!("EXPSET.POP {} {count} {option}", self.key), reply)
    }

    pub fn release(&mut self) -> Step {
        let (mut set, member, holder) = (self.set(), self.member(), self.holder());
        let holders = set.members.get_mut(&member).map(|member| &mut member.holders);
        let left = holders.and_then(|holders| holders.remove(holder).map(|_| holders.len() as i64));
        set.members.retain(|_, member| !member.holders.is_empty());
        self.world.put(self.key, set);
        step(
            format!("EXPSET.RELEASE {} {member} {}", self.key, word(Some(holder))),
            left.unwrap_or(-1),
        )
    }
}
