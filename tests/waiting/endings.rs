//! Every way that a wait can end, for a lease and for a budget. These also run under valgrind.

use std::time::{Duration, Instant};

use harness::{Server, pack};

use crate::waiting::waiter::{CONTESTS, Contest, Waiter, advance, await_waiters, frozen, is_grant};

/// Runs `test` for each contest. No ending may leave a waiter.
fn for_each_contest(server: &Server, test: impl Fn(&Contest)) {
    for contest in &CONTESTS {
        test(contest);
        await_waiters(server, 0);
        assert_eq!(server.info("blocked_clients"), "0");
    }
}

fn queue_behind(server: &Server, contest: &Contest) -> Waiter {
    Waiter::start(server, &contest.request("last", "inf"))
}

/// The connection has had one reply, and goes on working.
fn assert_in_step(waiter: &Waiter) {
    waiter.client.check("ECHO step => step");
}

#[test]
fn by_a_grant_or_a_timeout() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        let (patient, started) = (contest.queue(&server, "inf"), Instant::now());
        assert_eq!((server.stat("waiting"), server.info("blocked_clients")), (1, "1".into()));
        let refusal = server.ok(&contest.request("brief", "0.1"));
        assert!(started.elapsed() >= Duration::from_millis(100));
        assert_eq!(refusal, server.ok(&contest.request("brief", "1").replace(" WAIT 1", "")));
        server.ok(contest.give_back);
        patient.granted();

        // The wall clock is not what it times out by.
        let served = contest.queue(&server, "999");
        advance(&server, 2_000_000);
        served.granted();
        [patient, served].iter().for_each(assert_in_step);
    });
    for kind in ["lease", "limit"] {
        let counts =
            ["grants", "refusals", "timeouts"].map(|what| server.stat(&format!("{kind}_{what}")));
        assert_eq!(counts, [4, 1, 1]);
    }
}

#[test]
fn by_a_timeout_while_the_clock_steps_back() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        server.check(&format!("DEL {{b}}\n{}", contest.take));
        let client = server.connect();
        client.send(&contest.request("next", "0.3"));
        harness::eventually("the call to arrive", || {
            server.ok("CLIENT LIST").text().contains("cmd=expset.")
        });
        advance(&server, -3_600_000);
        assert!(!is_grant(&client.receive()));
    });
}

#[test]
fn by_the_deletion_of_its_user_and_never_as_another() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        server.check(&format!(
            "ACL SETUSER leaver reset on nopass ~* +@all\nDEL {{b}}\n{}",
            contest.take
        ));
        let client = server.connect();
        client.ok("AUTH leaver x");
        let _waiter = Waiter::start_on(client, &server, &contest.request("next", "inf"));
        server.ok("ACL SETUSER leaver resetkeys");
        server.load(["ACL DELUSER leaver", contest.give_back].map(Into::into));
        server.check("EXPSET.SUM {b} => 0");
    });
}

#[test]
fn by_client_unblock() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        let (first, second) = (contest.queue(&server, "inf"), queue_behind(&server, contest));
        server.check(&format!(
            "CLIENT UNBLOCK {} => 1\nCLIENT UNBLOCK {} ERROR => 1",
            first.id, second.id
        ));
        first.refused();
        second.fails(&["UNBLOCKED"]);
        server.check(&format!("{}\nEXPSET.SUM {{b}} => 0", contest.give_back));

        // In the very turn of the loop in which it is served.
        let served = contest.queue(&server, "inf");
        server.load([contest.give_back.into(), format!("CLIENT UNBLOCK {}", served.id)]);
        served.granted();
        [first, second, served].iter().for_each(assert_in_step);
    });
}

#[test]
fn by_a_connection_that_goes() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        let (closed, last) = (contest.queue(&server, "50"), queue_behind(&server, contest));
        drop(closed);
        await_waiters(&server, 1);
        server.ok(contest.give_back);
        last.granted();

        // The server frees a waiter's state only at the end of the turn.
        for end in ["CLIENT KILL ID #", "CLIENT UNBLOCK #", "CLIENT UNBLOCK # ERROR"] {
            let (ended, last) = (contest.queue(&server, "inf"), queue_behind(&server, contest));
            server.load([end.replace('#', &ended.id.to_string()), contest.give_back.into()]);
            last.granted();
        }

        server.ok("ACL SETUSER leaver on nopass ~* +@all");
        let client = server.connect();
        client.ok("AUTH leaver x");
        let _deleted = Waiter::start_on(client, &server, &contest.request("gone", "inf"));
        server.ok("ACL DELUSER leaver");
    });
}

#[test]
fn by_a_grant_or_a_release_for_the_same_holder_or_id() {
    let server = frozen().start();
    let wait = |arguments| Waiter::start(&server, &format!("EXPSET.ACQUIRE {arguments} WAIT inf"));
    server.ok("EXPSET.MADD k a 100 b 100");
    let [first, resent, elsewhere] = ["k a 9 h", "k a 9 h", "k b 9 h"].map(wait);
    server.check("EXPSET.RELEASE k a stranger => -1\nEXPSET.RELEASE k a h => -1");
    first.refused();
    resent.refused();
    elsewhere.assert_waiting(&server);
    server.ok("EXPSET.ADD k b 9 HOLDER h");
    elsewhere.granted();

    for_each_contest(&server, |contest| {
        let (first, between) = (contest.queue(&server, "inf"), queue_behind(&server, contest));
        let resent = Waiter::start(&server, &contest.request("next", "inf"));
        server.ok(contest.give_back);
        first.granted();
        resent.granted();
        between.assert_waiting(&server);
        server.ok(&contest.give_back.replace("owner", "next"));
        between.granted();
    });
}

#[test]
fn by_an_error_at_the_grant() {
    let server = frozen().timer_off().start();
    for_each_contest(&server, |contest| {
        for (spoil, code, mend) in [
            ("CONFIG SET maxmemory 1", "OOM", "CONFIG SET maxmemory 0"),
            (
                "CONFIG SET min-replicas-to-write 1",
                "NOREPLICAS",
                "CONFIG SET min-replicas-to-write 0",
            ),
            ("ACL SETUSER worker resetkeys ~other", "NOPERM", ""),
            ("ACL SETUSER worker resetkeys %R~*", "NOPERM", ""),
            ("ACL SETUSER worker -expset.acquire -expset.mallow", "NOPERM", ""),
            ("SET {b} text", "WRONGTYPE", ""),
            ("ZUNIONSTORE {b} 1 plain", "WRONGTYPE", ""),
        ] {
            server.check(&format!(
                "ACL SETUSER worker reset on nopass ~* +@all\nZADD plain 1 a\nDEL {{b}}\n{}",
                contest.take
            ));
            let waiters = ["next", "last"].map(|name| {
                let client = server.connect();
                client.ok("AUTH worker x");
                Waiter::start_on(client, &server, &contest.request(name, "inf"))
            });
            server.ok(spoil);
            let before = server.digest();
            advance(&server, 100_000);
            waiters.iter().for_each(|waiter| waiter.fails(&[code]));
            assert_eq!(server.digest(), before, "{spoil}");
            waiters.iter().for_each(assert_in_step);
            server.check(mend);
        }
    });
}

#[test]
fn by_a_set_of_another_kind() {
    let server = frozen().start();
    for_each_contest(&server, |contest| {
        let waiter = contest.queue(&server, "inf");
        server.check("EXPSET.TOUCH other a 100\nRENAME other {b}");
        waiter.fails(&["ERR"]);
        server.check("EXPSET.MEMBERS {b} => [a]");
    });
}

/// No event tells that a pause has ended. The module asks again by a timer, which needs a moving clock.
fn run_clock_until_served(server: &Server) {
    harness::eventually("the waiter to be served", || {
        advance(server, 1);
        server.stat("waiting") == 0
    });
}

/// A replicated write during a pause aborts a server that has an AOF.
#[test]
fn not_by_a_write_pause_though_a_timeout_still_comes() {
    let server = frozen().aof().start();
    for_each_contest(&server, |contest| {
        let patient = contest.queue(&server, "inf");
        let (brief, before) = (server.connect(), server.digest());
        brief.send(&contest.request("brief", "0.5"));
        let has_arrived = || {
            server.stat("waiting") + server.stat("lease_timeouts") + server.stat("limit_timeouts")
        };
        let counted = 2 + i64::from(contest.take.contains("ALLOW"));
        harness::eventually("the call to arrive", || has_arrived() >= counted);
        server.ok("CLIENT PAUSE 9999999 WRITE");
        advance(&server, 100_000);
        assert!(!is_grant(&brief.receive()));
        server.await_heartbeats();
        patient.assert_waiting(&server);
        assert_eq!(server.digest(), before);
        server.ok("CLIENT UNPAUSE");
        run_clock_until_served(&server);
        patient.granted();

        // The pause begins between the release and the grant, and ends by itself.
        let waiter = contest.queue(&server, "inf");
        server.check(&format!("MULTI\n{}\nCLIENT PAUSE 1000 WRITE\nEXEC", contest.give_back));
        waiter.assert_waiting(&server);
        advance(&server, 1001);
        run_clock_until_served(&server);
        waiter.granted();
    });
}

#[test]
fn by_a_demotion() {
    let (mut server, primary) = (frozen().start(), frozen().without_module().start());
    for contest in &CONTESTS {
        let waiter = contest.queue(&server, "inf");
        server.follow(&primary);
        waiter.fails(&["UNBLOCKED"]);
        await_waiters(&server, 0);
        server.check(&format!(
            "DBSIZE => 0\n{} => -READONLY\nREPLICAOF NO ONE",
            contest.request("late", "inf")
        ));
        server.reconnect();
    }
}

#[test]
fn by_a_shutdown() {
    let server = frozen().start();
    let waiter = CONTESTS[0].queue(&server, "50");
    waiter.client.send_packed(&pack(&["PING"]));
    server.ok("EXPSET.ALLOW rate 1 60");
    let _budget =
        Waiter::start(&server, "EXPSET.MALLOW 2 rate other WAIT inf COST 1 1 60 COST 1 1 60");
    await_waiters(&server, 2);
    // Stopping it checks its log, and under valgrind its memory.
    drop(server);
}
