//! Waiting for leases and budgets by inbox, and `WAITERS`.

use harness::{Server, Setup, T0};

use super::reader::Reader;
use crate::waiting::waiter::{CONTESTS, Contest, Waiter, advance, await_waiters, frozen, is_grant};

fn wait(reader: &Reader, contest: &Contest, name: &str, seconds: &str) {
    reader.check(&format!("{} => WAITING", contest.request(name, &format!("{seconds} INBOX @"))));
}

/// The `reply` in the next message, which must be for that holder or ID.
#[track_caller]
fn outcome(reader: &Reader, name: &str) -> harness::Reply {
    let message = reader.next().items();
    let [.., own, reply, waited] = &message[..] else { panic!() };
    assert!(own.text() == name && waited.int() >= 0, "{message:?}");
    reply.clone()
}

fn taken(server: &Server, contest: &Contest) -> Reader {
    server.check(&format!("DEL {{b}}\n{}", contest.take));
    Reader::open(server)
}

#[test]
fn a_call_is_answered_now_if_it_can_be_and_otherwise_by_one_message() {
    let server = frozen().start();
    let reader = Reader::open(&server);
    reader.check(&format!(
        "EXPSET.ACQUIRE k job 9 first WAIT 9 INBOX @ => {T0}000
         expset.acquire k job 5 next inbox @ value v wait inf => WAITING
         EXPSET.MALLOW 2 a b ID r1 WAIT 9 INBOX @ COST 1 1 60 WEIGHT 2 9 60 => [1 0 [[1 0 60000 60000] [2 0 60000 60000]]]
         EXPSET.MALLOW 2 b a ID r2 WAIT inf INBOX @ WEIGHT 2 9 60 COST 1 1 60 => WAITING
         EXPSET.MALLOW 1 a ID never WAIT inf INBOX @ COST 2 1 60 => [0 -1 [[1 -1 60000 60000]]]
         EXPSET.RECEIVE @ => []"
    ));
    advance(&server, 9000);
    reader.expect(&[&format!("acquire k job next {}000", T0 + 9000)]);
    server.check("EXPSET.MEMBERS k WITHPTTL WITHVALUES => [job 5000 v]");
    advance(&server, 51_000);
    reader.expect(&["mallow b r2 [1 0 [[2 0 60000 60000] [1 0 60000 60000]]]"]);
    reader.expect_nothing();
    assert_eq!(server.stat("inbox_bytes"), 1024);
}

#[test]
fn blocked_clients_and_inboxes_stand_in_the_same_lines() {
    let server = frozen().start();
    for contest in &CONTESTS {
        let reader = taken(&server, contest);
        wait(&reader, contest, "first", "inf");
        let second = Waiter::start(&server, &contest.request("second", "inf"));
        wait(&reader, contest, "third", "inf");
        let give_back = |name| server.ok(&contest.give_back.replace("owner", name));
        give_back("owner");
        assert!(is_grant(&outcome(&reader, "first")));
        second.assert_waiting(&server);
        give_back("first");
        second.granted();
        assert_eq!(reader.receive(), []);
        give_back("second");
        assert!(is_grant(&outcome(&reader, "third")));
    }
}

#[test]
fn a_resend_to_the_same_inbox_keeps_its_place_its_arguments_and_its_timeout() {
    let server = frozen().start();
    for contest in &CONTESTS {
        let (reader, other) = (taken(&server, contest), Reader::open(&server));
        wait(&reader, contest, "first", "inf");
        wait(&reader, contest, "second", "inf");
        server.check(
            &reader.fill_in(&format!("{} => WAITING", contest.request("first", "0.001 INBOX @"))),
        );
        assert_eq!(server.stat("waiting"), 2);
        wait(&other, contest, "first", "inf");
        reader.expect_nothing();
        server.ok(contest.give_back);
        assert!(is_grant(&outcome(&reader, "first")) && is_grant(&outcome(&other, "first")));
        reader.expect_nothing();
        drop(reader);
        await_waiters(&server, 0);
    }
}

#[test]
fn a_timeout_and_a_cancellation_give_the_ordinary_refusal() {
    let server = frozen().start();
    for contest in &CONTESTS {
        let reader = taken(&server, contest);
        let refusal = server.ok(&contest.request("x", "1").replace(" WAIT 1", ""));
        wait(&reader, contest, "brief", "0.05");
        let message = reader.next().items();
        assert!(message[message.len() - 2] == refusal && message[message.len() - 1].int() >= 50);
        wait(&reader, contest, "cancelled", "inf");
        server.ok(&contest.give_back.replace("owner", "cancelled"));
        assert_eq!(outcome(&reader, "cancelled"), refusal);
        server.check(&format!("{}\nEXPSET.SUM {{b}} => 0", contest.give_back));
    }
}

#[test]
fn waited_ms_never_promises_more_of_a_lease_than_there_is() {
    let server = Setup::default().start();
    let reader = Reader::open(&server);
    for n in 0..20 {
        server.check("DEL k\nEXPSET.ACQUIRE k job 999 owner");
        let sent_at = server.now();
        reader.check(&format!("EXPSET.ACQUIRE k job 60 h{n} WAIT inf INBOX @ => WAITING"));
        server.check("EXPSET.ADD k job 0.02 HOLDER owner");
        let waited = reader.next().items()[5].int();
        assert!(
            waited >= 10
                && sent_at + waited + 60_000 <= server.ok("EXPSET.PEXPIRETIME k job").int() + 1
        );
    }
}

#[test]
fn an_error_at_the_grant_travels_as_text() {
    let server = frozen().timer_off().start();
    for contest in &CONTESTS {
        for (spoil, code) in [
            ("CONFIG SET maxmemory 1", "OOM "),
            ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS "),
            ("ACL SETUSER worker resetkeys %R~*", "NOPERM "),
            ("ACL SETUSER worker -@write", "NOPERM "),
            ("ACL SETUSER worker resetkeys (+get ~*)", "NOPERM "),
            ("SET {b} text", "WRONGTYPE "),
        ] {
            server.check(&format!(
                "CONFIG SET maxmemory 0 min-replicas-to-write 0
                 ACL SETUSER worker reset on nopass ~* +@all\nDEL {{b}}\n{}",
                contest.take
            ));
            let reader = Reader::after(&server, "AUTH worker x");
            wait(&reader, contest, "next", "inf");
            server.ok(spoil);
            advance(&server, 100_000);
            let error = outcome(&reader, "next");
            assert!(!error.is_error() && error.text().starts_with(code), "{spoil}: {error}");
        }
    }
}

#[test]
fn waiters_lists_the_calls_on_a_key_and_nothing_else_of_them() {
    let server = frozen().start();
    let reader = Reader::open(&server);
    reader.check(
        "EXPSET.WAITERS k => []
         EXPSET.ACQUIRE k job 9 owner
         EXPSET.ACQUIRE k job 9 first VALUE v WAIT 500 INBOX @
         EXPSET.ALLOW secret 1 60
         EXPSET.MALLOW 2 secret open ID r WAIT inf INBOX @ COST 1 1 60 WEIGHT 7 9 60",
    );
    let _second = Waiter::start(&server, "EXPSET.ACQUIRE k slot 9 second MAXCARD 1 WAIT inf");
    let list = |arguments| {
        let rows = server.ok(&format!("EXPSET.WAITERS {arguments}")).items();
        Vec::from_iter(
            rows.iter().map(|row| row.to_string().split(" waited_ms").next().unwrap().to_owned()),
        )
    };
    let first = "[command acquire member job holder first value v maxcard nil id nil amount nil";
    let second = "[command acquire member slot holder second value nil maxcard 1 id nil amount nil";
    assert_eq!(list("k"), [first, second]);
    assert_eq!(list("k count 1.0"), [first]);
    assert_eq!(
        list("open"),
        ["[command mallow member nil holder nil value nil maxcard nil id r amount 7"]
    );
    let times = server.ok("EXPSET.WAITERS k").items();
    let total = times[0].field("waited_ms").int() + times[0].field("remaining_ms").int();
    assert!((499_999..=500_001).contains(&total) && times[1].field("remaining_ms").int() == -1);
    server.check(
        "EXPSET.WAITERS k COUNT -1 => -at least 0
         ACL SETUSER guest on nopass +@all %R~open %W~k
         AUTH guest x
         EXPSET.WAITERS open
         EXPSET.WAITERS k => -NOPERM
         SELECT 1
         EXPSET.WAITERS open => []",
    );
}
