//! The README's example: `ADD`, `MEMBERS` and `CARD` on one key.

use harness::Reply;

use super::{Job, audit, run_all};
use crate::keys::ONLINE;
use crate::model::{Hold, Model};
use crate::router::{Router, command};
use crate::span::Span;
use crate::tally::{EXAMPLES, LOST, REVIVED};
use crate::topology::Topology;

pub struct Example(Model);

fn run(router: &mut Router, line: &str) -> Option<(Reply, Span)> {
    let (mut replies, now) = run_all(router, &[command(line)]);
    Some((replies.pop()??, now))
}

impl Example {
    pub fn new() -> Self {
        Self(Model::new(ONLINE.into()))
    }

    /// It stops at a refusal, so it never reads from a former primary that lacks its write.
    fn play(&mut self, router: &mut Router) -> Option<()> {
        let (member, ttl) = (format!("user{}", fastrand::u8(..)), fastrand::i64(1..=5));
        let (joined, now) = run(router, &format!("EXPSET.ADD {ONLINE} {member} {ttl}"))?;
        let hold =
            Hold { member, holder: String::new(), deadline: now.plus(ttl * 1000), value: None };
        self.0.add(hold, Some(joined.int() == 1), now);

        let (members, now) = run(router, &format!("EXPSET.MEMBERS {ONLINE}"))?;
        self.0.check_listing(&members.texts().into_iter().map(|name| (name, None)).collect(), now);

        let (count, now) = run(router, &format!("EXPSET.CARD {ONLINE}"))?;
        let possible = self.0.possible_count(now);
        if !possible.contains(&count.int()) {
            let error = if count.int() < *possible.start() { &LOST } else { &REVIVED };
            error.found(format!("CARD {ONLINE} is {count}, not in {possible:?}"));
        }
        Some(())
    }
}

impl Job for Example {
    fn step(&mut self, router: &mut Router) {
        EXAMPLES.add(self.play(router).is_some().into());
    }

    fn audit(&mut self, topology: &dyn Topology) {
        topology.copies_of(ONLINE).iter().for_each(|server| audit::check_set(server, &self.0));
    }
}
