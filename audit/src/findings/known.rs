//! Keys that well-known programs write, and words that give a key's purpose away.

use std::sync::LazyLock;

use crate::patterns::Glob;

pub enum Advice {
    Never(&'static str),
    /// Scores are in seconds. The text says what the figure rests on.
    Deadline(&'static str),
    Window(i64, &'static str),
}

use Advice::{Deadline, Never, Window};

const SIDEKIQ: Advice = Never("Sidekiq's queue: a job would be deleted just as it fell due.");
const BULLMQ: Advice = Never("BullMQ's queue: it would lose jobs, or never clean up after them.");
const CENTRIFUGO: Advice =
    Never("Centrifugo's presence drives its own clean-up, which would miss the work.");
const DISCOURSE: Advice =
    Never("Discourse's presence drives its own clean-up, which would miss the work.");

/// The first that matches decides. A leading `*` allows for the application's own prefix.
const PROGRAMS: [(&str, Advice); 18] = [
    (
        "rq:finished:*",
        Deadline(
            "rq's finished jobs: an entry goes up to 1 s before its job, as in rq's own clean-up.",
        ),
    ),
    ("rq:scheduled:*", Never("rq's queue: a job would be deleted just as it fell due.")),
    ("rq:wip:*", Never("rq finds abandoned jobs here, and would miss them.")),
    ("rq:*", Never("rq's own index: it would lose jobs, or never clean up after them.")),
    ("asgi:group:*", Window(86_400, "channels_redis's groups: the window is your group_expiry.")),
    ("asgi*", Never("channels_redis's undelivered messages, which it expires itself.")),
    ("schedule", SIDEKIQ),
    ("retry", SIDEKIQ),
    (
        "dead",
        Window(15_552_000, "Sidekiq's dead jobs: the window is your dead_timeout_in_seconds."),
    ),
    ("bull:*", BULLMQ),
    ("{bull*", BULLMQ),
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
pub const TIMELINE_WORDS: [&str; 4] = ["timeline", "timelines", "history", "archive"];
pub const GEO_WORDS: [&str; 5] = ["geo", "location", "locations", "position", "positions"];

static GLOBS: LazyLock<[Glob; PROGRAMS.len()]> = LazyLock::new(|| {
    PROGRAMS.map(|(glob, _)| Glob::parse(glob).expect("the table's globs are valid"))
});

pub fn globs<'a>() -> impl Iterator<Item = &'a Glob> {
    GLOBS.iter()
}

pub fn advice(glob: &Glob) -> Option<&'static Advice> {
    GLOBS.iter().position(|known| known == glob).map(|index| &PROGRAMS[index].1)
}
