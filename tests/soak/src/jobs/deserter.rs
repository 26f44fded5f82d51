//! A waiter whose inbox ends before its turn comes. A grant to it would reach nobody.

use super::{Job, answer, inbox, lasting, unique_name, until_it_runs};
use crate::keys::TAGS;
use crate::router::{EntryPort, Router, command, ran};
use crate::tally::{DESERTIONS, LEAKED_INBOXES, OVERFULL, UNHEARD};
use crate::topology::Topology;

pub struct Deserter(pub EntryPort);

impl Job for Deserter {
    fn step(&mut self, router: &mut Router) {
        let key = format!("deserted:{}", fastrand::choice(TAGS).unwrap());
        let lease = format!("{key} {}", unique_name());
        let mut run = |line: String| until_it_runs(|| answer(router, &command(&line)));
        run(format!("EXPSET.ACQUIRE {lease} 999 owner")).int();

        let mut own_router = Router::new(&self.0);
        let wait = format!("EXPSET.ACQUIRE {lease} 999 deserter {}", inbox::wait_by_inbox());
        let reply = own_router.run(command(&wait)).expect("a connection was lost");
        if reply.matches("WAITING") {
            DESERTIONS.add(1);
        } else if ran(&command(&wait), &reply) {
            OVERFULL.found(format!("{wait}: {reply}"));
        }
        if fastrand::bool() {
            // Opening another inbox ends the first.
            own_router.run_beside(&own_router.last_inbox(), &command("EXPSET.INBOX"));
        } else {
            own_router.disconnect();
        }
        let still_waiting = || {
            let waiters = run(format!("EXPSET.WAITERS {key}"));
            (!waiters.items().is_empty()).then(|| waiters.to_string())
        };
        if let Some(waiters) = lasting(still_waiting) {
            LEAKED_INBOXES.found(format!("{key} still has {waiters}"));
        }

        run(format!("EXPSET.RELEASE {lease} owner"));
        if run(format!("EXPSET.ACQUIRE {lease} 0.05 next")).matches("nil") {
            UNHEARD.found(format!("{lease} was granted after its inbox had ended"));
        }
    }

    fn audit(&mut self, _: &dyn Topology) {}
}
