//! The clients. Each has keys of its own, so it alone knows what they must hold.

mod audit;
mod contender;
mod deserter;
mod example;
mod handover;
mod inbox;
mod limiter;
mod readers;
mod rush;
mod spender;
mod watcher;
mod writer;

use std::time::{Duration, Instant};

use harness::Reply;
pub use inbox::check_no_inboxes;

use crate::keys::{self, Kind};
use crate::router::{Command, EntryPort, Router, ran};
use crate::span::Span;
use crate::topology::Topology;

const WRITERS: usize = 2;
const RUSHES: usize = 4;
/// How long each writer's watcher rests between two reads.
const WATCHERS_RESTS: [Duration; WRITERS] = [Duration::ZERO, Duration::from_secs(1)];
/// How long the timer, and a `reset`, may take on a busy machine.
const GRACE: Duration = Duration::from_secs(5);
/// In seconds. It outlasts any fault, so a wait that times out has been forgotten.
const LONG_WAIT: u32 = 30;

pub trait Job: Send {
    fn step(&mut self, router: &mut Router);

    /// No job is writing, no slot is moving, and the replicas have caught up.
    fn audit(&mut self, topology: &dyn Topology);
}

/// The jobs that must know the outcome of every write.
pub fn modelled(entry: &EntryPort) -> Vec<Box<dyn Job>> {
    let mut jobs: Vec<Box<dyn Job>> = vec![
        Box::new(example::Example::new()),
        Box::new(limiter::Limiter::new()),
        Box::new(handover::Handover::new(entry)),
        Box::new(deserter::Deserter(entry.clone())),
    ];
    jobs.extend(keys::TAGS.map(|tag| Box::new(spender::Spender::new(tag)) as _));
    jobs.extend((0..WRITERS).map(|owner| Box::new(writer::Writer::new(owner)) as _));
    jobs
}

/// The jobs that run through a kill.
pub fn others(entry: &EntryPort) -> Vec<Box<dyn Job>> {
    let keys = |owner| {
        let prefixes = Kind::ALL.iter().map(|(_, prefix)| *prefix).chain(["rush", "brief"]);
        prefixes.flat_map(move |prefix| keys::named(prefix, owner))
    };
    let readers = |owner| Box::new(readers::Readers::new(keys(owner), entry)) as Box<dyn Job>;
    let watcher = |owner: usize| {
        Box::new(watcher::Watcher::new(keys(owner).collect(), WATCHERS_RESTS[owner], entry)) as _
    };
    let rushes = (0..RUSHES).map(|owner| Box::new(rush::Rush::new(owner % WRITERS)) as _);
    let contenders = contender::Contest::all().into_iter().flat_map(contender::Contest::contenders);
    (0..WRITERS)
        .map(readers)
        .chain((0..WRITERS).map(watcher))
        .chain(rushes)
        .chain(contenders.map(|job| Box::new(job) as _))
        .collect()
}

/// A modelled job's pipeline. A command that was refused has no reply.
fn run_all(router: &mut Router, commands: &[Command]) -> (Vec<Option<Reply>>, Span) {
    let (replies, now) = Span::of(|| router.pipeline(commands));
    let replies = replies.expect("a connection was lost, and no server had been killed");
    let if_ran = |(command, reply)| ran(command, &reply).then_some(reply);
    (commands.iter().zip(replies).map(if_ran).collect(), now)
}

/// The reply, or the outcome of its wait, unless the command was refused or its connection lost.
fn answer(router: &mut Router, command: &Command) -> Option<Reply> {
    let reply = router.run(command.clone())?;
    inbox::outcome(router, command, reply).filter(|reply| ran(command, reply))
}

/// For commands that are safe to resend.
fn until_it_runs<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    harness::poll(|| attempt().ok_or_else(|| "a command to run".into()))
}

/// A holder or an ID.
fn unique_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Polls for [`GRACE`], and returns the last complaint if there still is one.
fn lasting(mut complaint: impl FnMut() -> Option<String>) -> Option<String> {
    let started = Instant::now();
    harness::poll(|| {
        let is_last = started.elapsed() > GRACE;
        match complaint() {
            Some(what) if !is_last => Err(what),
            outcome => Ok(outcome),
        }
    })
}
