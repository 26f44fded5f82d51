//! Random commands against a plain map, with the timer on and off.

mod adds;
mod allow;
mod budgets;
mod commands;
mod lease_queue;
mod ledger;
mod reads;
mod removals;
mod world;

pub use commands::{RULES, random_command};
use fastrand::Rng;
use harness::{Server, Setup, T0};
pub use world::World;

use crate::sets::records::assert_well_formed;

/// Moves the frozen clock on, and then checks the replies to 30 random commands.
pub fn play_round(server: &Server, world: &mut World, random: &mut Rng) {
    world.advance_to(world.now + random.choice([1, 9, 10, 50, 100, 400]).unwrap());
    server.set_clock(world.now - T0);
    // The timer can run between the pipelines.
    for _ in 0..3 {
        let steps: Vec<_> = (0..10).map(|_| random_command(world, random)).collect();
        let replies = server.pipeline(steps.iter().map(|(command, _)| command.clone()));
        for ((command, expected), reply) in steps.iter().zip(replies) {
            assert!(
                expected.is_met_by(&reply),
                "at {} ms: {command}\n expected: {expected:?}\n received: {reply}",
                world.now - T0
            );
        }
    }
}

fn agrees_with_the_model(setup: Setup, seed: u64) {
    let server = setup.rules(RULES).config("hz 500").start();
    let (mut world, mut random) = (World::new(T0), Rng::with_seed(seed));
    let mut records = 0;
    for _ in 0..500 {
        play_round(&server, &mut world, &mut random);
        records += assert_well_formed(&server, random.choice(["loud:held", "quiet:held"]).unwrap());
    }
    assert!(records > 1000, "{records}");

    // In the end the timer has evicted and announced exactly what the model did.
    world.advance_to(world.now + 10_000);
    server.set_clock(world.now - T0);
    server.ok("CONFIG SET expset.active-expire yes");
    server.await_info("expset_scanning", "0");
    harness::eventually("the last evictions", || {
        server.set_clock(server.now() + 1 - T0);
        server.stat("tracked_keys") == 0
    });
    let mut keys = server.ok("KEYS *:*").sorted();
    keys.retain(|key| !key.starts_with("plain"));
    assert!(keys.iter().eq(world.sets.keys()), "{keys:?}");
    // Narrowing a window moves deadlines, so `expired_at` may tell when eviction ran.
    let without_time = |entry: &harness::Reply| {
        let fields = &entry.items()[1];
        let words = ["key", "member", "reason"].map(|name| fields.field(name).text());
        format!(
            "{} {:?}",
            words.join(" "),
            fields.optional_field("value").map(|value| value.text())
        )
    };
    let mut events: Vec<_> =
        server.ok("XRANGE left - +").items().iter().map(without_time).collect();
    events.sort();
    world.announced.sort();
    assert!(events.len() > 100 && events == world.announced, "seed {seed}");
}

#[test]
fn with_the_timer_on() {
    agrees_with_the_model(Setup::frozen(), 1);
}

#[test]
fn with_the_timer_off() {
    agrees_with_the_model(Setup::frozen().timer_off(), 2);
}

#[test]
fn with_the_timer_on_and_skiplists() {
    agrees_with_the_model(Setup::frozen().config("zset-max-listpack-entries 0"), 3);
}

#[test]
fn with_the_timer_off_and_skiplists() {
    agrees_with_the_model(Setup::frozen().timer_off().config("zset-max-listpack-entries 0"), 4);
}
