//! Waiting by inbox, and the check that no inbox outlasts its reason.

use std::time::{Duration, Instant};

use harness::{Reply, Server};

use super::{GRACE, LONG_WAIT, lasting};
use crate::router::{Command, INBOX, Router, command};
use crate::tally::{INBOX_OUTCOMES, LEAKED_INBOXES, UNHEARD};

/// The options of a call that waits: by inbox or, as often, on a blocked connection.
pub fn either_way_to_wait() -> String {
    if fastrand::bool() { wait_by_inbox() } else { format!("WAIT {LONG_WAIT}") }
}

pub fn wait_by_inbox() -> String {
    format!("WAIT {LONG_WAIT} INBOX {INBOX}")
}

/// What `call` would have got by blocking, given its first `reply`. `None` if the inbox has ended.
pub fn outcome(router: &mut Router, call: &Command, reply: Reply) -> Option<Reply> {
    if !reply.matches("WAITING") {
        return Some(reply);
    }
    let (inbox, started) = (router.last_inbox(), Instant::now());
    let (key, name) = match call.iter().position(|word| word == "ID") {
        Some(option) => (&call[2], &call[option + 1]),
        None => (&call[1], &call[4]),
    };
    let mut has_left_the_queue = false;
    loop {
        if let [message, others @ ..] = &router.receive(&inbox, 0.2)?[..] {
            assert!(others.is_empty(), "{call:?} has more than one outcome: {message} {others:?}");
            return Some(reply_in(message, call));
        }
        if has_left_the_queue || started.elapsed() > Duration::from_secs(LONG_WAIT.into()) + GRACE {
            UNHEARD.found(format!("{call:?} has had no message on port {}", inbox.port));
            return None;
        }
        let waiters = router.run_beside(&inbox, &command(&format!("EXPSET.WAITERS {key}")))?;
        has_left_the_queue = !waiters.is_error() && !waiters.to_string().contains(name);
    }
}

fn reply_in(message: &Reply, call: &Command) -> Reply {
    let [_kind, names @ .., reply, _waited_ms] = &message.items()[..] else { panic!("{message}") };
    assert!(names.iter().all(|name| call.contains(&name.text())), "{call:?} was sent {message}");
    INBOX_OUTCOMES.add(1);
    let redis::Value::BulkString(error) = &reply.0 else { return reply.clone() };
    Reply(redis::Parser::new().parse_value(&[b"-", &error[..], b"\r\n"].concat()[..]).unwrap())
}

/// For a replica, and for a node whose clients have closed their inboxes.
pub fn check_no_inboxes(node: &Server) {
    let held = || {
        let counts = ["inboxes", "watches", "inbox_bytes"].map(|name| (name, node.stat(name)));
        counts.iter().any(|(_, count)| *count != 0).then(|| format!("{counts:?}"))
    };
    if let Some(counts) = lasting(held) {
        LEAKED_INBOXES.found(format!("{counts} on port {}", node.port()));
    }
}
