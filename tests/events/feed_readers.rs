//! Readers that take a snapshot and apply the feed never drift from the set.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;
use harness::{Client, FeedReader, Progress, Setup, T0, View, poll, unix_ms, view_of};

use crate::native::headers::with_plain_replica;
use crate::random::model::{RULES, World, play_round, random_command};

/// Two keys have a feed each, and two share one.
const FED: [(&str, &str); 4] =
    [("loud:1", "feed:1"), ("loud:held", "feed:held"), ("quiet:1", "feed"), ("quiet:held", "feed")];

fn with_feeds(setup: Setup) -> Setup {
    let feeds = "loud:* STREAM left FEED feed:*; quiet:* FEED feed LINK plain:linked";
    setup.rules(&format!("{feeds}; {RULES}")).config("hz 500")
}

#[track_caller]
pub fn step(reader: &mut FeedReader, server: &Client, count: usize) -> Progress {
    let progress = reader.step(count, |words| Some(server.run_bytes(words)));
    assert!(!matches!(progress, Progress::Drifted(_)), "{progress:?}");
    progress
}

/// Reads to the end of the feed, and returns the reasons for any new snapshots.
#[track_caller]
pub fn catch_up(reader: &mut FeedReader, server: &Client) -> Vec<&'static str> {
    let mut reasons = Vec::new();
    loop {
        match step(reader, server, 1000) {
            Progress::Read(0) => return reasons,
            Progress::Stale(why) => reasons.push(why),
            progress => assert_ne!(progress, Progress::TryAgain),
        }
        assert!(reasons.len() < 9, "{reasons:?}");
    }
}

pub fn reading(server: &Client, key: &str, feed: &str) -> FeedReader {
    let mut reader = FeedReader::new(key, feed);
    assert_eq!(step(&mut reader, server, 1), Progress::Snapshot);
    reader
}

/// Reads until the view is the set, and returns the reasons for any new snapshots.
#[track_caller]
pub fn converge(reader: &mut FeedReader, server: &Client, key: &str) -> Vec<&'static str> {
    let mut reasons = Vec::new();
    poll(|| {
        reasons.extend(catch_up(reader, server));
        let set = server.run(&format!("EXPSET.MEMBERS {key} WITHVALUES"));
        let agrees = !set.is_error() && reader.view() == Some(&view_of(&set));
        agrees.then_some(()).ok_or(format!("{key} is {set}, not {:?}", reader.view()))
    });
    reasons
}

/// With the timer off a view also has expired members: exactly those that are still stored.
fn assert_view_is_the_model(view: &View, server: &Client, world: &World, key: &str) {
    let members = world.sets.get(key).into_iter().flat_map(|set| &set.members);
    assert!(
        members.into_iter().all(|(name, member)| view.get(name) == Some(&member.value)),
        "{key}"
    );
    let mut stored = server.ok(&format!("ZRANGE {key} 0 -1")).sorted();
    stored.retain(|name| name.starts_with('m'));
    assert!(view.keys().eq(&stored), "{key}: {view:?} is not {stored:?}");
}

fn readers_agree_with_the_model(timer_on: bool, seed: u64) {
    let setup = if timer_on { Setup::frozen() } else { Setup::frozen().timer_off() };
    with_plain_replica(with_feeds(setup), |server| {
        let (mut world, mut random) = (World::new(T0), Rng::with_seed(seed));
        let mut readers: Vec<_> =
            FED.repeat(4).iter().map(|(key, feed)| (*key, FeedReader::new(key, feed))).collect();
        for round in 0..120 {
            play_round(server, &mut world, &mut random);
            // The first eight never start again, so any error would stay in their views.
            if random.bool() {
                readers[random.usize(8..16)].1.forget();
            }
            for _ in 0..4 {
                let progress =
                    step(&mut readers[random.usize(0..16)].1, server, random.usize(1..50));
                assert!(!matches!(progress, Progress::Stale(_)), "{progress:?}");
            }
            let (key, reader) = &mut readers[round % 16];
            let reasons =
                if timer_on { converge(reader, server, key) } else { catch_up(reader, server) };
            assert_eq!(reasons, [""; 0]);
            assert_view_is_the_model(reader.view().unwrap(), server, &world, key);
        }
        let entries = [server.feed("feed"), server.feed("feed:held")].concat();
        for event in ["joined", "updated", "removed", "expired", "trimmed"] {
            assert!(entries.iter().filter(|entry| entry.contains(event)).count() > 10, "{event}");
        }
        assert_eq!(server.stat("events_lost"), 0);
    });
}

#[test]
fn with_the_timer_on() {
    readers_agree_with_the_model(true, 5);
}

#[test]
fn with_the_timer_off() {
    readers_agree_with_the_model(false, 6);
}

#[test]
fn on_the_real_clock_while_a_writer_and_the_timer_run() {
    let (server, done) = (with_feeds(Setup::default()).start(), &AtomicBool::new(false));
    std::thread::scope(|scope| {
        for (key, feed) in FED {
            let client = server.connect();
            scope.spawn(move || {
                let mut reader = reading(&client, key, feed);
                while !done.load(Relaxed) {
                    assert_eq!(catch_up(&mut reader, &client), [""; 0]);
                    let mut newcomer = reading(&client, key, feed);
                    client.ok(&format!("XREAD BLOCK 5 STREAMS {feed} $"));
                    assert_eq!(catch_up(&mut newcomer, &client), [""; 0]);
                }
                assert_eq!(converge(&mut reader, &client, key), [""; 0]);
            });
        }
        let (mut world, mut random) = (World::new(unix_ms()), Rng::with_seed(7));
        let writer = server.connect();
        let writing = scope.spawn(move || {
            for _ in 0..100 {
                world.advance_to(unix_ms());
                writer.pipeline((0..20).map(|_| random_command(&mut world, &mut random).0));
            }
        });
        let outcome = writing.join();
        done.store(true, Relaxed);
        outcome.unwrap();
    });
    assert!(server.stat("feed_entries") > 300);
}
