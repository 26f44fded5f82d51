//! Keys that well-known programs write, and words that give a key's purpose away.
//!
//! No list of dangerous keys is complete, so a key that is missing here is not thereby safe. A name
//! is enough to rule a set out. To rule it in, the sets must also look like that program's.

use std::sync::LazyLock;

use super::tally::Tally;
use crate::patterns::Glob;
use crate::scores::{DAY, Reading, SKEW, Unit};

pub enum Advice {
    Never(&'static str),
    Safe(SafeProgram),
}

/// Its scores are in seconds, and it does nothing with an old member but remove it.
pub struct SafeProgram {
    pub reading: Reading,
    pub reason: &'static str,
    /// What every set must show, beside its name and unit.
    evidence: fn(&Tally) -> bool,
}

impl SafeProgram {
    pub fn wrote(&self, tally: &Tally) -> bool {
        let times = tally.times(Unit::Seconds);
        let is_ahead = times.ages.ending_in(SKEW + 1..).members > 0;
        times.keys == tally.plain_keys()
            && (self.reading == Reading::Deadlines || !is_ahead)
            && (self.evidence)(tally)
    }
}

use Advice::{Never, Safe};

const RQ_FINISHED: Advice = Safe(SafeProgram {
    reading: Reading::Deadlines,
    reason: "rq's finished jobs: an entry goes up to 1 s before its job, as in rq's own clean-up.",
    // The key has the program's name in it, and a job's id can be anything.
    evidence: |_| true,
});
const CHANNELS_GROUPS: Advice = Safe(SafeProgram {
    reading: Reading::Sightings { usual_window: Some(DAY) },
    reason: "channels_redis's groups: the window is your group_expiry, by default 86400.",
    evidence: |tally| tally.keys_with_ttl == tally.keys,
});
const SIDEKIQ_DEAD: Advice = Safe(SafeProgram {
    reading: Reading::Sightings { usual_window: Some(180 * DAY) },
    reason: "Sidekiq's dead jobs: the window is your dead_timeout_in_seconds, by default 15552000.",
    evidence: |tally| tally.sidekiq_keys == tally.plain_keys(),
});

const SIDEKIQ: Advice = Never("Sidekiq's queue: a job would be deleted just as it fell due.");
const BULLMQ: Advice = Never("BullMQ's queue: it would lose jobs, or never clean up after them.");
const CENTRIFUGO: Advice =
    Never("Centrifugo's presence drives its own clean-up, which would miss the work.");
const DISCOURSE: Advice =
    Never("Discourse's presence drives its own clean-up, which would miss the work.");
const REDISSON_LIMITER: Advice =
    Never("Redisson's rate limiter gets its permits back from here, and would lose them.");

/// The first that matches decides. A leading `*` allows for the application's own prefix.
const PROGRAMS: &[(&str, Advice)] = &[
    ("rq:finished:*", RQ_FINISHED),
    ("rq:scheduled:*", Never("rq's queue: a job would be deleted just as it fell due.")),
    ("rq:wip:*", Never("rq finds abandoned jobs here, and would miss them.")),
    ("rq:*", Never("rq's own index: it would lose jobs, or never clean up after them.")),
    ("asgi:group:*", CHANNELS_GROUPS),
    ("asgi*", Never("channels_redis's undelivered messages, which it expires itself.")),
    ("schedule", SIDEKIQ),
    ("retry", SIDEKIQ),
    ("dead", SIDEKIQ_DEAD),
    ("asynq:*", Never("asynq's queue: it would lose tasks, or not recover them after a crash.")),
    ("saq:*", Never("SAQ's queue: a scheduled job would be deleted just as it fell due.")),
    ("arq:*", Never("arq's queue: a deferred job would be deleted just as it fell due.")),
    ("bull:*", BULLMQ),
    ("{bull*", BULLMQ),
    ("*:*:marker", Never("BullMQ's marker wakes a worker for a delayed job, which would be late.")),
    (
        "*:__heartbeats__",
        Never("Dramatiq finds dead workers here, and would not deliver their messages again."),
    ),
    ("*:*.XQ", Never("Dramatiq finds old dead letters here, and would never delete their bodies.")),
    (
        "*_kombu.binding_deadlines",
        Never("Kombu, as in Celery, finds expired bindings here, and would never remove them."),
    ),
    (
        "*unacked_index",
        Never("Kombu, as in Celery, finds lost messages here, and would not deliver them again."),
    ),
    (
        "*session*:expirations",
        Never("Spring Session's index drives its own clean-up, which would miss the work."),
    ),
    ("*.presence.expire.*", CENTRIFUGO),
    ("*.presence.user.expire.*", CENTRIFUGO),
    ("*_presence_channels", DISCOURSE),
    ("*_presence_*_zlist", DISCOURSE),
    (
        "*tag:*:entries",
        Never(
            "Laravel's cache tags: an item can outlive its score, and flushing the tag would miss it.",
        ),
    ),
    ("redisson_*", Never("Redisson's own index drives its clean-up, which would miss the work.")),
    (
        "*{*}*:timeout",
        Never("Redisson finds a semaphore's expired permits here, and would never give them back."),
    ),
    ("*{*}*:permits", REDISSON_LIMITER),
    ("*{*}*:permits:*", REDISSON_LIMITER),
];

pub const QUEUE_WORDS: [&str; 15] = [
    "queue",
    "queues",
    "job",
    "jobs",
    "task",
    "tasks",
    "schedule",
    "scheduled",
    "scheduler",
    "delayed",
    "delay",
    "retry",
    "retries",
    "due",
    "unacked",
];
/// BullMQ's sets end so, under any prefix.
pub const QUEUE_ENDINGS: [&str; 4] = [":completed", ":failed", ":repeat", ":waiting-children"];
pub const LEADERBOARD_WORDS: [&str; 8] = [
    "leaderboard",
    "leaderboards",
    "highscore",
    "highscores",
    "scoreboard",
    "score",
    "scores",
    "points",
];
pub const TIMELINE_WORDS: [&str; 8] =
    ["timeline", "timelines", "history", "archive", "followers", "following", "friends", "likes"];
pub const GEO_WORDS: [&str; 5] = ["geo", "location", "locations", "position", "positions"];

static GLOBS: LazyLock<Vec<Glob>> = LazyLock::new(|| {
    PROGRAMS
        .iter()
        .map(|(glob, _)| Glob::parse(glob).expect("the table's globs are valid"))
        .collect()
});

pub fn globs<'a>() -> impl Iterator<Item = &'a Glob> {
    GLOBS.iter()
}

pub fn advice(glob: &Glob) -> Option<&'static Advice> {
    GLOBS.iter().position(|known| known == glob).map(|index| &PROGRAMS[index].1)
}
