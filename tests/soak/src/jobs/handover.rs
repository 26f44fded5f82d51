//! One owner and one waiter. Under contention the next call would hide a wake-up that was missed.

use std::time::Duration;

use super::{Job, answer, inbox, unique_name, until_it_runs};
use crate::keys;
use crate::router::{EntryPort, Router, command};
use crate::tally::{ASLEEP, GRANTS, STALE_TOKENS};
use crate::topology::Topology;

const WAYS_TO_FREE: [&str; 5] = [
    "EXPSET.RELEASE $ @ owner",
    "EXPSET.REM $ @",
    "EXPSET.ADD $ @ 0.01 XX HOLDER owner",
    "ZREM $ @",
    "UNLINK $",
];

pub struct Handover {
    keys: Vec<String>,
    entry: EntryPort,
}

impl Handover {
    pub fn new(entry: &EntryPort) -> Self {
        Self { keys: keys::named("handover", 0).collect(), entry: entry.clone() }
    }
}

impl Job for Handover {
    fn step(&mut self, router: &mut Router) {
        let (key, member) = (fastrand::choice(&self.keys).unwrap(), unique_name());
        let run = |router: &mut Router, line: &str| {
            let command = command(&line.replace('$', key).replace('@', &member));
            until_it_runs(|| answer(router, &command))
        };
        let owners_token = run(router, "EXPSET.ACQUIRE $ @ 999 owner").int();
        let free = fastrand::choice(WAYS_TO_FREE).unwrap();
        let reply = std::thread::scope(|scope| {
            let wait = format!("EXPSET.ACQUIRE $ @ 0.05 next {}", inbox::either_way_to_wait());
            let (mut own_router, run) = (Router::new(&self.entry), &run);
            let waiter = scope.spawn(move || run(&mut own_router, &wait));
            std::thread::sleep(Duration::from_millis(5));
            run(router, free);
            waiter.join().unwrap()
        });
        if reply.matches("nil") {
            return ASLEEP.found(format!("{key} {member}, after {free}"));
        } else if reply.int() <= owners_token {
            STALE_TOKENS.found(format!("{key}: {reply} after {owners_token}"));
        }
        GRANTS.add(1);
    }

    fn audit(&mut self, _: &dyn Topology) {}
}
