//! `PUBLISH` and `STREAM`: what is announced, and what happens when it cannot be.

use harness::{Client, Server, Setup, T0, eventually};

fn subscribe(server: &Server) -> Client {
    let subscriber = server.connect();
    subscriber.ok("PSUBSCRIBE __expset@*");
    subscriber
}

/// All the messages so far, each as `channel payload`.
fn messages(publisher: &Client, subscriber: &Client) -> Vec<String> {
    publisher.ok("PUBLISH __expset@end end");
    let all = std::iter::repeat_with(|| subscriber.receive().texts()[2..].join(" "));
    all.take_while(|message| message != "__expset@end end").collect()
}

/// For counting visits: a scan that came upon a key later would have it tried a second time.
fn past_its_first_scan(rules: &str) -> Server {
    let server = Setup::frozen().rules(rules).start();
    server.await_info("expset_scanning", "0");
    server
}

#[test]
fn an_expiry_is_streamed_and_published_in_its_own_database() {
    let server = Setup::frozen().rules("room:* PUBLISH STREAM left").start();
    let subscriber = subscribe(&server);
    server.check("SELECT 2\nEXPSET.ADD room:1 alice 1\nEXPSET.ADD silent bob 1");
    server.set_clock(1500);
    server.check("KEYS * ~> [left]");
    let fields = &server.ok("XRANGE left - +").items()[0].items()[1];
    assert_eq!(
        fields.to_string(),
        format!(r#"[key room:1 member alice expired_at "{}" reason expired]"#, T0 + 1000)
    );
    assert_eq!(messages(&server, &subscriber), ["__expset@2__:room:1 alice"]);
    let counters = ["expired_members", "events_streamed", "events_published", "events_lost"];
    assert_eq!(counters.map(|name| server.stat(name)), [2, 1, 1, 0]);
}

#[test]
fn every_write_that_comes_upon_an_expiry_announces_it_once() {
    let (deadlines, window) = ("EXPSET.MADD k a 1 b 9", "EXPSET.TOUCH k a 1\nZADD k +inf b");
    let expired = format!("k a {} expired", T0 + 1000);
    let cases = [
        (deadlines, "EXPSET.ADD k a 5", &expired),
        (deadlines, "EXPSET.ADD k a 5 XX", &expired),
        (deadlines, "EXPSET.MADD k a 5 a 6", &expired),
        (deadlines, "EXPSET.REM k a a", &expired),
        (deadlines, "EXPSET.ADDAT k a 1.5e9", &expired),
        (
            "EXPSET.MADD k b 9 c 9",
            "EXPSET.ADDAT k b 1.5e9",
            &"k b 1500000000000 expired".to_owned(),
        ),
        (deadlines, "EXPSET.ADD k c 1 MAXCARD 1 TRIM", &format!("k b {} trimmed", T0 + 9000)),
        (window, "EXPSET.TOUCH k a 1", &expired),
        (window, "EXPSET.TOUCH k c 60", &expired),
        (window, "EXPSET.ALLOW k 5 60", &expired),
        ("EXPSET.ADD k a 1", "EXPSET.ADD k c 5", &expired),
        ("EXPSET.ADD k a 1", "EXPSET.TOUCH k c 5", &expired),
    ];
    let server = Setup::frozen().timer_off().rules("k PUBLISH STREAM left").start();
    let subscriber = subscribe(&server);
    for (before, write, event) in cases {
        server.set_clock(0);
        server.check(&format!("FLUSHALL\n{before}"));
        server.set_clock(1000);
        server.check(&format!("{write}\n{write}"));
        assert_eq!(server.events("left"), [event.as_str()], "{write}");
        assert_eq!(messages(&server, &subscriber).len(), 1, "{write}");
    }
}

#[test]
fn renewals_removals_and_native_commands_announce_nothing() {
    let server = Setup::frozen().rules("* STREAM left").start();
    server.check(
        "EXPSET.MADD k renewed 1 removed 1 popped 0.5 native 1 witness 0.999 early 1.001
         EXPSET.ADD k renewed 5
         EXPSET.REM k removed
         EXPSET.POP k
         ZREM k native
         EXPSET.ADD deleted a 1
         DEL deleted
         EXPSET.ADD own-ttl a 1
         PEXPIRE own-ttl 500",
    );
    server.set_clock(1000);
    server.await_info("expset_tracked_keys", "1");
    server.check("ZRANGE k 1 -1 ~> [early renewed]");
    assert_eq!(server.events("left"), [format!("k witness {} expired", T0 + 999)]);
}

#[test]
fn nothing_is_announced_early_on_the_real_clock() {
    let server = Setup::default().rules("k* STREAM left").start();
    server.load(
        (0..2000)
            .map(|n| format!("EXPSET.ADD k{} m{n} {}", n % 20, f64::from(n % 300 + 1) / 1000.0)),
    );
    server.check("XLEN left ~> 2000");
    for entry in server.ok("XRANGE left - +").items().iter().map(|entry| entry.items()) {
        let written: i64 = entry[0].text().split('-').next().unwrap().parse().unwrap();
        assert!(written >= entry[1].field("expired_at").text().parse().unwrap());
    }
}

#[test]
fn a_blocked_consumer_group_wakes_up() {
    let server = Setup::frozen().rules("k STREAM left").start();
    server.check("XGROUP CREATE left workers $ MKSTREAM\nEXPSET.ADD k alice 1");
    let worker = server.connect();
    worker.send("XREADGROUP GROUP workers one BLOCK 0 STREAMS left >");
    server.await_info("blocked_clients", "1");
    server.set_clock(1000);
    assert!(worker.receive().to_string().contains("key k member alice"));
}

#[test]
fn subscribers_on_a_replica_get_each_message_once() {
    let (primary, replica) = Setup::default().rules("k PUBLISH STREAM left").start_pair();
    let subscriber = subscribe(&replica);
    primary.check("EXPSET.MADD k a 0.01 b 0.02\nEXISTS k ~> 0");
    assert_eq!(messages(&primary, &subscriber), ["__expset@0__:k a", "__expset@0__:k b"]);
    assert_eq!(replica.events("left"), primary.events("left"));
}

#[test]
fn a_subscribed_resp3_writer_gets_its_reply_whole() {
    let server = Setup::frozen().rules("k PUBLISH").start();
    let client = server.connect();
    client.check("HELLO 3\nEXPSET.ADD k a 9\nSUBSCRIBE __expset@0__:k");
    let mut replies = [client.run("EXPSET.ADD k b 9 MAXCARD 1 TRIM GET"), client.receive()]
        .map(|reply| reply.to_string());
    replies.sort();
    assert_eq!(replies, [">message[__expset@0__:k a]", "a"]);
}

#[test]
fn maxlen_trims_the_stream() {
    let server = Setup::default().rules("k STREAM left MAXLEN 150").start();
    server.fill("k", 1000, 1_500_000_000_000);
    server.check("EXISTS k ~> 0");
    assert!((150..300).contains(&server.ok("XLEN left").int()));
}

#[test]
fn members_wait_unseen_for_a_stream_of_the_wrong_type() {
    let server = past_its_first_scan("k PUBLISH STREAM left");
    let subscriber = subscribe(&server);
    server.check("SET left text\nEXPSET.ADD k a 1");
    for retry in 0..5 {
        server.set_clock(1000 + retry * 100);
        server.await_info("expset_eviction_errors", &(retry + 1).to_string());
    }
    server.await_heartbeats();
    server.check("EXPSET.CARD k => 0\nZCARD k => 2\nDEL left");
    assert_eq!(
        ["key_visits", "lag_ms", "events_published"].map(|name| server.stat(name)),
        [5, 400, 0]
    );
    assert_eq!(server.log().matches("eviction has to wait").count(), 1);
    server.set_clock(1500);
    server.check("EXISTS k ~> 0");
    assert_eq!((server.events("left").len(), server.stat("events_lost")), (1, 0));
    assert_eq!(messages(&server, &subscriber).len(), 1);
}

#[test]
fn after_a_minute_the_timer_gives_up_on_each_member() {
    let server = past_its_first_scan("k* STREAM left");
    server.check("SET left text\nEXPSET.MADD k%s%n a 1 b 1 later 30");
    server.set_clock(1000);
    server.await_info("expset_eviction_errors", "1");
    server.set_clock(60_900);
    server.await_info("expset_eviction_errors", "2");
    server.check("ZCARD k%s%n => 4");
    server.set_clock(61_000);
    server.check("ZRANGE k%s%n 1 -1 ~> [later]");
    server.set_clock(90_000);
    server.check("EXISTS k%s%n ~> 0\nGET left => text");
    assert_eq!(
        ["expired_members", "events_lost", "events_streamed"].map(|name| server.stat(name)),
        [3, 3, 0]
    );
    assert_eq!(server.log().matches("key 'k%s%n': members left unstreamed").count(), 1);
}

#[test]
fn a_clients_write_goes_ahead_and_the_loss_is_counted() {
    let server = Setup::frozen().timer_off().rules("k STREAM left").start();
    server.check("SET left text");
    server.fill("k", 200, T0);
    server.check("EXPSET.ADD k new 5 => 1\nZCARD k => 2");
    assert_eq!(server.stat("events_lost"), 200);
    assert_eq!(server.log().matches("members left unstreamed").count(), 1);
}

#[test]
fn a_stream_that_fills_up_mid_batch_gets_no_duplicates() {
    let server = Setup::frozen().rules("k STREAM left").start();
    server.check(
        "XADD left 18446744073709551615-18446744073709551613 x y\nEXPSET.MADD k a 1 b 1 c 1",
    );
    server.set_clock(1000);
    server.check("ZRANGE k 1 -1 ~> [c]\nXLEN left => 3");
    assert_eq!((server.stat("events_streamed"), server.stat("events_lost")), (2, 0));
}

#[test]
fn a_stream_name_that_matches_the_rule_is_left_alone() {
    let server = past_its_first_scan("room:* ADOPT ms DEADLINE STREAM room:left");
    server.check(&format!("ZADD room:1 {T0} a\nKEYS * ~> [room:left]"));
    server.await_heartbeats();
    assert_eq!(
        ["events_streamed", "key_visits", "tracked_keys"].map(|name| server.stat(name)),
        [1, 1, 0]
    );
}

#[test]
fn a_set_that_is_its_own_stream_is_evicted_in_the_end() {
    let server = Setup::frozen().rules("k STREAM k").start();
    server.fill("k", 1, T0);
    eventually("the first attempt", || server.stat("eviction_errors") > 0);
    server.set_clock(60_000);
    server.check("DBSIZE ~> 0");
    assert_eq!(server.stat("events_lost"), 1);
}

#[test]
fn a_key_without_the_tag_that_its_stream_needs_is_evicted_unstreamed() {
    let server = Setup::frozen().rules("room:* STREAM left:{}").start();
    server.check("EXPSET.ADD room:{17}:1 a 1\nEXPSET.ADD room:18 a 1");
    server.set_clock(1000);
    server.check("KEYS * ~> [left:{17}]");
    assert_eq!((server.stat("events_streamed"), server.stat("events_lost")), (1, 1));
}

#[test]
fn each_entry_renews_the_streams_ttl() {
    let server = Setup::frozen().rules("k:* STREAM left:{} TTL 60 MAXLEN 10").start();
    server.check("EXPSET.MADD k:{1} a 1 b 31");
    for (time, entries) in [(1000, 1), (31_000, 2)] {
        server.set_clock(time);
        server.check(&format!("XLEN left:{{1}} ~> {entries}\nPTTL left:{{1}} => 60000"));
    }
    server.set_clock(91_001);
    server.check("EXISTS left:{1} => 0");
}
