//! Feeds and links in a cluster: their slots, and a migration that parts them from their set.

use harness::{Cluster, FeedReader, Server, Setup, eventually};

use crate::events::feed_readers::{converge, reading};

const RULES: &str = "room:* FEED feed:{room:*} LINK data:{room:*}; stray:* FEED feed:* LINK data:*";

/// The set, its feed and its link, in a slot of node 0 that no other case uses.
fn room(cluster: &Cluster, taken: &mut impl Iterator<Item = u32>) -> [String; 3] {
    let key = taken.map(|n| format!("room:{n}")).find(|key| cluster.slot(key) < 5000).unwrap();
    let [feed, data] = ["feed", "data"].map(|name| format!("{name}:{{{key}}}"));
    cluster.nodes[0].check(&format!(
        "EXPSET.MADD {key} a 9999 b 9999 c 9999
         HSET {data} a 1 b 2 c 3"
    ));
    [key, feed, data]
}

fn await_more(node: &Server, stat: &str, than: i64) {
    eventually(stat, || node.stat(stat) > than);
}

/// A reader's check fails on the new node. A consumer group has only the `reset` to go by.
#[track_caller]
fn assert_told(reader: &mut FeedReader, target: &Server, key: &str, feed: &str) {
    eventually("a reset", || target.feed(feed).contains(&format!("{key} reset")));
    assert!(converge(reader, target, key).contains(&"check failed"));
}

/// One cluster serves all the cases, since starting it is most of the work.
#[test]
fn no_node_writes_outside_its_slots_and_no_reader_drifts() {
    let cluster = Cluster::start(Setup::default().rules(RULES), false);
    let mut numbers = 0..;
    let mut next_room = || room(&cluster, &mut numbers);
    a_name_in_another_slot_is_skipped(&cluster);
    for moved_first in [1, 2] {
        the_timer_waits_for_a_key_that_has_moved(&cluster, next_room(), moved_first);
    }
    for moved_first in 0..3 {
        a_write_goes_ahead_and_ends_in_a_reset(&cluster, next_room(), moved_first);
    }
    a_set_that_goes_after_its_feed_has_moved_is_a_reset(&cluster, next_room(), "DEL @");
    a_set_that_goes_after_its_feed_has_moved_is_a_reset(&cluster, next_room(), "EXPSET.POP @ 9");
    a_set_born_on_the_target_is_a_reset(&cluster, next_room());
    an_emptied_set_starts_afresh_while_its_feed_is_away(&cluster, next_room());
    an_atomic_migration_keeps_the_feed_going(&cluster, next_room());
}

#[test]
fn the_timer_gives_up_on_a_feed_or_a_link_that_stays_away_for_a_minute() {
    let cluster = Cluster::start(Setup::frozen().rules(RULES), false);
    let (source, target, mut numbers) = (&cluster.nodes[0], &cluster.nodes[1], 0..);
    for (moved_first, loss) in [(1, "events_lost"), (2, "link_errors")] {
        let keys = room(&cluster, &mut numbers);
        let [key, feed, data] = &keys;
        source.ok(&format!("EXPSET.MADD {key} a 1 b 30"));
        let mut reader = reading(source, key, feed);
        let slot = cluster.begin_migration(key, 0, 1);
        cluster.migrate_key(&keys[moved_first], 0, 1);
        let lost = source.stat(loss);
        for wait in [1000, 59_900] {
            let errors = source.stat("eviction_errors");
            cluster.advance_clocks(wait);
            await_more(source, "eviction_errors", errors);
            source.check(&format!("ZCARD {key} => 4"));
        }
        assert_eq!(source.stat(loss), lost);
        // Each member gets its own minute.
        for (wait, left) in [(100, "[b c]"), (29_000, "[c]")] {
            cluster.advance_clocks(wait);
            source.check(&format!("ZRANGE {key} 1 -1 ~> {left}"));
        }
        assert_eq!(source.stat(loss), lost + 2);
        finish(&cluster, &keys, moved_first, slot);
        let fields = if loss == "link_errors" { "[a b c]" } else { "[c]" };
        target.check(&format!("HKEYS {data} => {fields}"));
        assert_told(&mut reader, target, key, feed);
    }
}

fn a_name_in_another_slot_is_skipped(cluster: &Cluster) {
    let node = &cluster.nodes[0];
    let on_node = |n: &u32| {
        ["stray", "feed", "data"].iter().all(|name| cluster.slot(&format!("{name}:{n}")) < 5000)
    };
    let n = (0..).find(on_node).unwrap();
    node.check(&format!(
        "XGROUP CREATE feed:{n} g $ MKSTREAM
         HSET data:{n} a 1 b 2
         EXPSET.SNAPSHOT stray:{n} feed:{n} => -CROSSSLOT
         EXPSET.MADD stray:{n} a 9999 b 0.001 => 2
         EXPSET.REM stray:{n} a => 1
         EXISTS stray:{n} ~> 0
         XLEN feed:{n} => 0
         HLEN data:{n} => 2
         DEL feed:{n}
         DEL data:{n}
         DBSIZE => 0"
    ));
    assert!(node.stat("events_lost") > 0 && node.stat("link_errors") > 0);
    assert!(node.log().contains(&format!("key 'stray:{n}'")));
}

fn finish(cluster: &Cluster, keys: &[String; 3], moved_first: usize, slot: i64) {
    cluster.nodes[0].check(&format!("CLUSTER COUNTKEYSINSLOT {slot} => 2"));
    cluster.nodes[1].check(&format!("CLUSTER COUNTKEYSINSLOT {slot} => 1"));
    (0..3).filter(|n| *n != moved_first).for_each(|n| cluster.migrate_key(&keys[n], 0, 1));
    cluster.end_migration(slot, 1);
    cluster.nodes[0].check(&format!("CLUSTER COUNTKEYSINSLOT {slot} => 0"));
}

fn the_timer_waits_for_a_key_that_has_moved(
    cluster: &Cluster,
    keys: [String; 3],
    moved_first: usize,
) {
    let (source, target, [key, feed, data]) = (&cluster.nodes[0], &cluster.nodes[1], &keys);
    let mut reader = reading(source, key, feed);
    let (errors, lost) = (source.stat("eviction_errors"), source.stat("events_lost"));
    let slot = cluster.begin_migration(key, 0, 1);
    cluster.migrate_key(&keys[moved_first], 0, 1);
    source.ok(&format!("ZADD {key} 1.5e12 a"));
    await_more(source, "eviction_errors", errors);
    source.check(&format!("ZCARD {key} => 4"));
    finish(cluster, &keys, moved_first, slot);
    target.check(&format!("HKEYS {data} ~> [b c]"));
    converge(&mut reader, target, key);
    assert!(target.feed(feed).contains(&format!("{key} expired a")));
    assert_eq!(source.stat("events_lost"), lost);
}

fn a_write_goes_ahead_and_ends_in_a_reset(
    cluster: &Cluster,
    keys: [String; 3],
    moved_first: usize,
) {
    let (source, target, [key, feed, _]) = (&cluster.nodes[0], &cluster.nodes[1], &keys);
    let mut reader = reading(source, key, feed);
    let slot = cluster.begin_migration(key, 0, 1);
    cluster.migrate_key(&keys[moved_first], 0, 1);
    let (node, asking) = if moved_first == 0 { (target, "ASKING") } else { (source, "PING") };
    node.check(&format!(
        "{asking}\nEXPSET.ADD {key} d 9999 => 1\n{asking}\nEXPSET.REM {key} a => 1"
    ));
    if moved_first < 2 {
        node.check(&format!("{asking}\nEXPSET.SNAPSHOT {key} {feed} => -TRYAGAIN"));
    }
    finish(cluster, &keys, moved_first, slot);
    assert_told(&mut reader, target, key, feed);
}

fn a_set_that_goes_after_its_feed_has_moved_is_a_reset(
    cluster: &Cluster,
    keys: [String; 3],
    removal: &str,
) {
    let (source, target, [key, feed, _]) = (&cluster.nodes[0], &cluster.nodes[1], &keys);
    let mut reader = reading(source, key, feed);
    let slot = cluster.begin_migration(key, 0, 1);
    cluster.migrate_key(feed, 0, 1);
    source.ok(&removal.replace('@', key));
    let rest = source.ok(&format!("CLUSTER GETKEYSINSLOT {slot} 9")).texts();
    rest.iter().for_each(|key| cluster.migrate_key(key, 0, 1));
    cluster.end_migration(slot, 1);
    assert_told(&mut reader, target, key, feed);
    target.check(&format!("EXISTS {key} ~> 0"));
}

fn a_set_born_on_the_target_is_a_reset(cluster: &Cluster, keys: [String; 3]) {
    let (source, target, [key, feed, data]) = (&cluster.nodes[0], &cluster.nodes[1], &keys);
    source.check(&format!("EXPSET.POP {key} 9\nHSET {data} d 1"));
    let mut reader = reading(source, key, feed);
    let slot = cluster.begin_migration(key, 0, 1);
    source.check(&format!("EXPSET.ADD {key} d 9999 => -ASK"));
    target.check(&format!("ASKING\nEXPSET.ADD {key} d 9999 => 1"));
    finish(cluster, &keys, 0, slot);
    assert_told(&mut reader, target, key, feed);
}

fn an_emptied_set_starts_afresh_while_its_feed_is_away(cluster: &Cluster, keys: [String; 3]) {
    let (source, [key, feed, data]) = (&cluster.nodes[0], &keys);
    reading(source, key, feed);
    let slot = cluster.begin_migration(key, 0, 1);
    cluster.migrate_key(feed, 0, 1);
    source.check(&format!(
        "HSET {data} kept 1
         EXPSET.POP {key} 3
         EXPSET.TOUCH {key} a 9999 => 1
         EXPSET.ISMEMBER {key} a => 1
         EXPSET.POP {key} => a
         EXPSET.ADD {key} b 9999 => 1
         EXPSET.ADD {key} c 9999 => 1"
    ));
    finish(cluster, &keys, 1, slot);
}

fn an_atomic_migration_keeps_the_feed_going(cluster: &Cluster, [key, feed, data]: [String; 3]) {
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    let mut reader = reading(source, &key, &feed);
    if cluster.begin_atomic_migration(&key, 0, 1) {
        source.run(&format!("EXPSET.ADD {key} d 9999 VALUE x"));
        target.check(&format!("EXPSET.ADD {key} a 0.001 XX ~> 1\nHLEN {data} ~> 2"));
        converge(&mut reader, target, &key);
        source.check("DBSIZE ~> 0");
    }
}

#[test]
fn a_write_creates_a_missing_stream_unless_its_slot_is_migrating() {
    let cluster = Cluster::start(Setup::default().rules("* STREAM left:{}"), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    let trim = |key: &str, member: &str| format!("EXPSET.ADD {key} {member} 999 MAXCARD 1 TRIM");
    source.check(&[trim("{b}", "a"), trim("{b}", "b"), "XLEN left:{b} => 1".into()].join("\n"));
    assert_eq!(source.stat("events_lost"), 0);
    // The set goes first, and its stream is still on the source.
    let slot = cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("{b}", 0, 1);
    target.check(&format!("ASKING\n{}\nCLUSTER COUNTKEYSINSLOT {slot} => 1", trim("{b}", "c")));
    assert_eq!(target.stat("events_lost"), 1);
    cluster.migrate_key("left:{b}", 0, 1);
    cluster.end_migration(slot, 1);
    target.check(&format!("{}\nXLEN left:{{b}} => 2", trim("{b}", "d")));
}
