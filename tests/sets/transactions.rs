//! `MULTI`, scripts, `WATCH`, client-side caching and keyspace events.

use harness::{Client, Server, Setup, T0, skip};

#[test]
fn commands_run_in_transactions_scripts_and_functions() {
    let (primary, replica) = (Server::start(), Setup::default().without_module().start());
    replica.follow(&primary);
    let library = "#!lua name=presence
        redis.register_function('join', function(keys, args) return redis.call('EXPSET.ADD', keys[1], args[1], 99) end)
        redis.register_function{function_name='list', flags={'no-writes'},
            callback=function(keys) return redis.call('EXPSET.MEMBERS', keys[1]) end}";
    assert!(!primary.run_bytes(&[b"FUNCTION", b"LOAD", library.as_bytes()]).is_error());
    primary.check(
        r#"MULTI
           EXPSET.ADD k a 97
           EXPSET.MEMBERS k
           EXEC => [1 [a]]
           EVAL "return redis.call('EXPSET.ADD', KEYS[1], 'b', 98)" 1 k => 1
           FCALL join 1 k c => 1
           FCALL_RO list 1 k => [a b c]
           EVAL_RO "redis.setresp(3) return redis.call('EXPSET.MEMBERS', KEYS[1], 'REV')" 1 k => [c b a]
           EVAL_RO "return redis.call('EXPSET.POP', KEYS[1])" 1 k => -Write commands are not allowed"#,
    );
    replica.catch_up_with(&primary);
    assert_eq!(replica.digest(), primary.digest());
}

#[test]
fn the_clock_stands_still_in_a_transaction() {
    let server = Server::start();
    if !server.is_at_least(7, 2) {
        return skip("Redis 7.0 gives modules no frozen clock");
    }
    server
        .check("MULTI\nEXPSET.ADD k a 0.001\nDEBUG SLEEP 0.01\nEXPSET.PTTL k a\nEXEC => [1 OK 1]");
}

/// The keyspace events that `act` raises, after checking that `WATCH` and a cache agree with them.
fn effects(server: &Server, act: impl FnOnce()) -> String {
    let [watcher, cache, listener] = [(); 3].map(|()| server.connect());
    watcher.ok("WATCH k");
    cache.check("HELLO 3\nCLIENT TRACKING ON\nEXPSET.CARD k");
    listener.ok("SUBSCRIBE __keyspace@0__:k");
    act();
    let until_pong = |client: &Client| {
        client.send("PING");
        let replies = std::iter::repeat_with(|| client.receive());
        replies
            .take_while(|reply| !reply.to_string().to_uppercase().contains("PONG"))
            .collect::<Vec<_>>()
    };
    let events: Vec<_> =
        until_pong(&listener).iter().map(|message| message.texts().remove(2)).collect();
    assert_eq!(
        until_pong(&cache).len(),
        usize::from(!events.is_empty()),
        "invalidations for {events:?}"
    );
    watcher.check(if events.is_empty() { "MULTI\nEXEC => []" } else { "MULTI\nEXEC => nil" });
    events.join(" ")
}

#[test]
fn a_change_breaks_watch_invalidates_caches_and_raises_events_and_nothing_else_does() {
    let server = Setup::frozen().config("notify-keyspace-events Kzg").start();
    for (command, events) in [
        ("EXPSET.ADD k a 1 XX", ""),
        ("EXPSET.REM k a", ""),
        ("EXPSET.MADD k a 1 b 2 c 3", "zadd"),
        ("EXPSET.ADD k a 1", ""),
        ("EXPSET.ADD k a 9 NX", ""),
        ("EXPSET.ADD k d 9 MAXCARD 3", ""),
        ("EXPSET.ADDAT k d 1.5e9", ""),
        ("EXPSET.POP k 0", ""),
        ("EXPSET.MEMBERS k", ""),
        ("EXPSET.ADD k d 9 MAXCARD 3 TRIM", "zadd zrem"),
        ("EXPSET.REM k d", "zrem"),
        ("EXPSET.POP k 2", "zrem zrem del"),
        ("EXPSET.ALLOW k 1 1", "zadd"),
        ("EXPSET.ALLOW k 1 1", ""),
        ("EXPSET.TOUCH k a 2", "zadd zadd"),
        ("EXPSET.TOUCH k a 2", ""),
        (&format!("ZADD k {} later", T0 + 1000), "zadd"),
    ] {
        assert_eq!(effects(&server, || _ = server.ok(command)), events, "{command}");
    }
    for (time, events) in [(1000, ""), (2000, "zremrangebyscore"), (3000, "zremrangebyscore del")] {
        let evict = || {
            let visits = server.stat("key_visits");
            server.set_clock(time);
            server.await_info("expset_key_visits", &(visits + 1).to_string());
        };
        assert_eq!(effects(&server, evict), events, "at {time}");
    }
}
