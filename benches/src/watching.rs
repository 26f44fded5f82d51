//! Watches, beside the feed and beside `PUBLISH`, and as they grow in number.

use std::thread::sleep;
use std::time::Duration;

use harness::{Server, Setup};

use crate::inbox::Inbox;
use crate::load::{PIPELINE, Pipe, cost, member};
use crate::report::Report;
use crate::workload::{ROUNDS, in_turns};

const FEW: usize = 100;
const MANY: usize = 100_000;
/// In each round. One reply has room for all their messages.
const CHANGES: usize = 4 * PIPELINE;

pub fn run(report: &mut Report) {
    report.table("Watching", "Server CPU for | Against | expset | The other | Target");
    joins(report);
    many_keys(report);
    many_inboxes(report);
}

/// Twelve bytes each.
pub fn keys(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("key:{n:08}")).collect()
}

fn joins(report: &mut Report) {
    let setup = Setup::default().config("appendonly yes\nappendfsync no");
    let (watched, fed) = (&setup.start(), &setup.rules("k FEED feed").start());
    fed.ok("EXPSET.SNAPSHOT k feed");
    for server in [watched, fed] {
        Pipe::to(server).run((0..1000).map(|n| format!("EXPSET.ADD k stays:{n} 3600")));
    }
    let inbox = Inbox::watching(watched, &["k".into()]);
    let join = |pipe: &mut Pipe| {
        pipe.run((0..CHANGES).map(|n| format!("EXPSET.ADD k {} 7200", member(n))));
    };
    let leave = format!("EXPSET.REM k {}", Vec::from_iter((0..CHANGES).map(member)).join(" "));
    let [mut to_watched, mut to_fed] = [watched, fed].map(Pipe::to);
    let cells = in_turns(
        ROUNDS,
        || {
            let cost = cost(watched, CHANGES, || join(&mut to_watched));
            inbox.read("joined", CHANGES);
            watched.ok(&leave);
            inbox.read("removed", CHANGES);
            cost
        },
        || {
            let cost = cost(fed, CHANGES, || join(&mut to_fed));
            fed.ok(&leave);
            cost
        },
    );
    assert!(fed.ok("XLEN feed").int() > CHANGES as i64, "the joins must write entries");
    report.row(&format!(
        "A join with one watcher, with the AOF on | one with a feed | {cells} | 0.6x"
    ));
}

/// Changes the values in random ones of `keys`, and reads the messages.
fn delivery_cost(server: &Server, inbox: &Inbox, keys: &[String]) -> f64 {
    let update =
        |_| format!("EXPSET.UPDATE {} a {}", fastrand::choice(keys).unwrap(), fastrand::u64(..));
    let mut pipe = Pipe::to(server);
    cost(server, CHANGES, || {
        pipe.run((0..CHANGES).map(update));
        inbox.read("updated", CHANGES);
    })
}

fn idle_cost(server: &Server) -> f64 {
    const IDLE: Duration = Duration::from_millis(400);
    cost(server, 1, || sleep(IDLE)) / IDLE.as_secs_f64()
}

/// Both servers have all the keys.
fn many_keys(report: &mut Report) {
    let (keys, [ours, other]) = (keys(MANY), &[(); 2].map(|()| Server::start()));
    for server in [ours, other] {
        Pipe::to(server).run(keys.iter().map(|key| format!("EXPSET.ADD {key} a 3600 VALUE 0")));
    }
    let many = Inbox::watching(ours, &keys);
    let cells = in_turns(5, || idle_cost(ours), || idle_cost(other));
    report.row(&format!("An idle second, with 100,000 watches | none | {cells} | 1.5x"));

    let few = Inbox::watching(other, &keys[..FEW]);
    let cells = in_turns(
        ROUNDS,
        || delivery_cost(ours, &many, &keys),
        || delivery_cost(other, &few, &keys[..FEW]),
    );
    report.row(&format!(
        "A delivered change, among 100,000 watched keys | among 100 | {cells} | 1.5x"
    ));
}

/// One change at a time, while every reader is waiting.
fn many_inboxes(report: &mut Report) {
    const READERS: usize = 100;
    const CHANGES: usize = 20;
    let (ours, plain) = (&Server::start(), &Setup::default().without_module().start());
    ours.ok("EXPSET.ADD k a 3600");
    let inboxes = [(); READERS].map(|()| Inbox::watching(ours, &["k".into()]));
    inboxes.iter().for_each(Inbox::send_receive);
    let subscribers = [(); READERS].map(|()| plain.connect());
    subscribers.iter().for_each(|subscriber| _ = subscriber.ok("SUBSCRIBE k"));
    let update = |_| {
        ours.ok(&format!("EXPSET.UPDATE k a {}", fastrand::u64(..)));
        inboxes.iter().for_each(|inbox| assert_eq!(inbox.await_reply("updated"), 1));
        inboxes.iter().for_each(Inbox::send_receive);
    };
    let publish = |_| {
        plain.ok(&format!("PUBLISH k {}", fastrand::u64(..)));
        subscribers.iter().for_each(|subscriber| _ = subscriber.receive());
    };
    let cells = in_turns(
        ROUNDS,
        || cost(ours, CHANGES, || (0..CHANGES).for_each(update)),
        || cost(plain, CHANGES, || (0..CHANGES).for_each(publish)),
    );
    report
        .row(&format!("One change, to 100 inboxes | `PUBLISH` to 100 subscribers | {cells} | 3x"));
}
