//! Random commands against a plain map, with the timer on and off.

mod commands;
mod world;

pub use commands::{Expected, RULES, random_command};
use harness::{Setup, T0};
pub use world::World;

fn agrees_with_the_model(setup: Setup, seed: u64) {
    let server = setup.rules(RULES).config("hz 500").start();
    let (mut world, mut random) = (World::new(T0), fastrand::Rng::with_seed(seed));
    for step in 0..15_000 {
        if step % 25 == 0 {
            world.advance_to(world.now + random.choice([1, 9, 10, 50, 100, 400]).unwrap());
            server.set_clock(world.now - T0);
        }
        let (command, expected) = random_command(&mut world, &mut random);
        let reply = server.run(&command);
        let agrees = match &expected {
            Expected::Reply(text) => reply.matches(text),
            Expected::AnyOrder(members) => reply.sorted() == *members,
            Expected::Scan(members) => reply.items()[1].sorted() == *members,
            Expected::Sample { from, count } => {
                reply.texts().len() == *count
                    && reply.texts().iter().all(|member| from.contains(member))
            }
        };
        assert!(
            agrees,
            "seed {seed}, step {step}: {command}\n expected: {expected:?}\n received: {reply}"
        );
    }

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
    let without_time = |event: String| {
        let words: Vec<_> = event.split(' ').collect();
        [words[0], words[1], words[3]].join(" ")
    };
    let mut events: Vec<_> = server.events("left").into_iter().map(without_time).collect();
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
