//! Random native commands in short transactions and scripts, against a model of which values are
//! expiring sets afterwards and which are plain.
//!
//! A *story* is a few transactions on keys of its own. A round plays many stories, and then checks
//! every key twice: when the repairs are done, and when every deadline has passed.

mod story;
mod value;

use std::time::Duration;

use fastrand::Rng;
use harness::{Client, Server, Setup, T0, poll};

use story::{Databases, Pause, Story, Transaction};
use value::{Observed, Value};

const ROUNDS: i64 = 8;
const STORIES_PER_ROUND: usize = 150;
const ROUND_MS: i64 = 1_000_000;
/// Long enough for a few cron runs. Nothing fails if they do not come.
const PAUSE: Duration = Duration::from_millis(8);

/// `admin` is a second connection.
fn play(server: &Server, admin: &Client, transaction: &Transaction) {
    let lines = transaction.lines.iter().cloned();
    if transaction.pause == Pause::BeforeExec {
        server.pipeline(lines.take(transaction.lines.len() - 1));
        admin.ok("CLIENT PAUSE 3600000 WRITE");
        server.send("EXEC");
    } else {
        server.pipeline(lines);
    }
    if transaction.pause != Pause::None {
        std::thread::sleep(PAUSE);
        admin.ok("CLIENT UNPAUSE");
    }
    if transaction.pause == Pause::BeforeExec {
        server.receive();
    }
}

/// Waits until `judge` has nothing against any key, or shows the shortest stories that went wrong.
fn await_agreement(
    server: &Server,
    stories: &[Story],
    model: &Databases,
    judge: fn(&Value, &Observed) -> bool,
) {
    poll(|| {
        let mut wrong = Vec::new();
        for (db, values) in model.iter().enumerate() {
            server.ok(&format!("SELECT {db}"));
            let keys = || stories.iter().flat_map(|story| story.keys().map(move |k| (story, k)));
            let reads = keys().map(|(_, key)| format!("ZRANGE {key} 0 -1 WITHSCORES"));
            for ((story, key), reply) in keys().zip(server.pipeline(reads)) {
                let (expected, observed) = (values.get(key), Observed::from(&reply));
                if !expected.map_or(observed == Observed::Missing, |value| judge(value, &observed))
                {
                    wrong.push(format!(
                        "{story}key {key}, now in database {db}\n  \
                         the model has {expected:?}\n  the server has {reply}\n"
                    ));
                }
            }
        }
        wrong.sort_by_key(String::len);
        let shortest = wrong[..wrong.len().min(3)].join("\n");
        wrong.is_empty().then_some(()).ok_or(format!("{} keys are wrong:\n{shortest}", wrong.len()))
    });
}

#[test]
fn only_sets_expire_and_nothing_else_loses_a_member() {
    let seed = std::env::var("EXPSET_SEED").map_or(1, |seed| seed.parse().unwrap());
    let server = Setup::frozen().config("hz 500").start();
    let replicas = [Setup::frozen(), Setup::frozen().without_module()].map(|setup| setup.start());
    replicas.iter().for_each(|replica| replica.follow(&server));
    let (admin, late_arrivals) = (server.connect(), server.hears_of_arrivals_late());
    let assert_replicas_agree = || {
        for replica in &replicas {
            poll(|| {
                replica.catch_up_with(&server);
                (replica.digest() == server.digest())
                    .then_some(())
                    .ok_or("a replica differs".into())
            });
        }
    };
    let mut random = Rng::with_seed(seed);
    for round in 0..ROUNDS {
        let (mut model, now) = (Databases::default(), T0 + round * ROUND_MS);
        let stories: Vec<_> = (0..STORIES_PER_ROUND)
            .map(|number| Story::tell(number, &mut model, now, late_arrivals, &mut random))
            .collect();
        for transaction in stories.iter().flat_map(Story::transactions) {
            play(&server, &admin, transaction);
        }
        await_agreement(&server, &stories, &model, Value::agrees_once_repaired);
        assert_replicas_agree();
        server.set_clock((round + 1) * ROUND_MS);
        await_agreement(&server, &stories, &model, Value::agrees_once_expired);
        assert_replicas_agree();
        // Not `FLUSHALL`, which would also clear what the module wrongly remembers of these names.
        for (db, values) in model.iter().enumerate() {
            server.ok(&format!("SELECT {db}"));
            server.load(values.keys().map(|key| format!("DEL {key}")));
        }
    }
    assert!(server.stat("headers_repaired") > 50 && server.stat("expired_members") > 1000);
}
