//! The memory of inboxes and the size of replies are bounded.

use harness::{Server, Setup};

use crate::inbox::reader::{Reader, await_nothing_left};
use crate::waiting::waiter::frozen;

/// Watches keys until the inbox takes no more, and returns the error.
fn fill(reader: &Reader) -> String {
    let watch = |n| reader.fill_in(&format!("EXPSET.WATCH {n:0>2000} @"));
    let mut replies =
        (0..).flat_map(|batch| reader.client.pipeline((0..100).map(|n| watch(batch * 100 + n))));
    replies.find(|reply| reply.is_error()).unwrap().to_string()
}

fn as_user(server: &Server, user: &str) -> Reader {
    server.ok(&format!("ACL SETUSER {user} on nopass ~* +@all"));
    Reader::after(server, &format!("AUTH {user} x"))
}

#[test]
fn an_inbox_a_user_and_all_together_each_meet_a_limit() {
    let server = frozen().config("expset.inbox-memory 4mb").start();
    let readers = ["a", "a", "a", "b", "b", "c"].map(|user| as_user(&server, user));
    let errors = readers.each_ref().map(fill);
    let whose = ["this inbox", "", "this user's inboxes", "this inbox", "", "all inboxes"];
    for (error, whose) in errors.iter().zip(whose) {
        assert!(error.starts_with(&format!("-INBOXFULL {whose}")), "{error}");
    }
    assert!((4_190_000..=4 << 20).contains(&server.stat("inbox_bytes")));
    let clients = [(); 3].map(|()| server.connect());
    assert!(clients.iter().any(|client| client.run("EXPSET.INBOX").matches("-INBOXFULL")));
    drop((readers, clients));
    await_nothing_left(&server);
}

#[test]
fn a_full_inbox_refuses_a_wait_but_has_room_for_every_outcome() {
    let server = frozen().config("expset.inbox-memory 1mb").start();
    let reader = Reader::open(&server);
    reader.check("EXPSET.ACQUIRE k job 9 owner\nEXPSET.ACQUIRE k job 9 next WAIT inf INBOX @");
    fill(&reader);
    reader.check(&format!(
        "EXPSET.ACQUIRE k job 9 late VALUE {} WAIT inf INBOX @ => -INBOXFULL
         EXPSET.ACQUIRE k free 9 late WAIT inf INBOX @
         CONFIG SET expset.inbox-memory 0
         EXPSET.RELEASE k job owner",
        "x".repeat(3000)
    ));
    reader.expect_after_snapshots("acquire k job next");
    assert_eq!(server.stat("waiting"), 0);
}

#[test]
fn a_reader_that_never_reads_costs_a_bounded_amount_and_gets_one_snapshot() {
    let server = frozen().config("maxmemory 40mb").start();
    server.await_heartbeats();
    let (reader, value) = (Reader::open(&server), "x".repeat(10_000));
    reader.watch("quiet", "");
    reader.watch("busy", "");
    server.ok("EXPSET.ADD quiet a 9");
    // More than maxmemory in all.
    server.load((0..6000).map(|n| format!("EXPSET.ADD busy m 9 VALUE {n}{value}")));
    assert!(server.stat("inbox_bytes") < 10_000 && server.stat("snapshots_forced") == 1);
    reader.expect(&["joined quiet a", &format!("snapshot busy [m 5999{value}]")]);
    server.ok("EXPSET.REM busy m");
    reader.expect(&["removed busy m"]);
}

#[test]
fn under_maxmemory_inboxes_leave_most_of_it_to_the_data() {
    let server = Setup::default().config("maxmemory 64mb").start();
    server.await_heartbeats();
    let readers = ["a", "a", "b", "b", "c"].map(|user| as_user(&server, user));
    readers.iter().for_each(|reader| _ = fill(reader));
    assert!((15 << 20..=16 << 20).contains(&server.stat("inbox_bytes")));
    assert!(server.number("used_memory") < 24 << 20);
    server.check("SET k v => OK");
}

#[test]
fn a_reply_is_bounded_in_messages_and_bytes_but_splits_none() {
    let server = frozen().start();
    let (reader, large) = (Reader::open(&server), "x".repeat(600_000));
    reader.watch("k", "");
    server.load((0..1500).map(|n| format!("EXPSET.ADD k m{n} 9")));
    assert_eq!([(); 3].map(|()| reader.receive().len()), [1024, 476, 0]);
    server.load((0..3).map(|n| format!("EXPSET.UPDATE k m{n} {large}")));
    assert_eq!([(); 2].map(|()| reader.receive().len()), [2, 1]);
    reader.check("EXPSET.WATCH k @\nEXPSET.WATCH other @");
    let first = reader.receive();
    assert_eq!((first.len(), first[0].items()[2].items().len()), (1, 3000));
    reader.expect(&["snapshot other []"]);
}

#[test]
fn by_default_one_inbox_takes_well_over_100_000_watches_and_waits() {
    let server = frozen().start();
    let reader = Reader::open(&server);
    server.ok("EXPSET.ACQUIRE jobs job-7 999 owner");
    let calls = |n| {
        [
            format!("EXPSET.WATCH room:{n} @"),
            format!("EXPSET.ACQUIRE jobs job-7 9 {n:0>60} WAIT inf INBOX @"),
        ]
    };
    reader.client.load((0..1500).flat_map(calls).map(|call| reader.fill_in(&call)));
    assert!(server.stat("inbox_bytes") * 80 < 128 << 20, "for 120,000 of each");
    server.check("CONFIG GET expset.inbox-memory => [expset.inbox-memory \"536870912\"]");
}

#[test]
fn unread_changes_leave_room_for_a_lock() {
    let server = frozen().config("expset.inbox-memory 1mb").start();
    let readers = Vec::from_iter((0..60).map(|_| Reader::open(&server)));
    readers.iter().for_each(|reader| reader.watch("k", ""));
    let other = Reader::open(&server);
    other.check("EXPSET.ACQUIRE lock job 9 owner");
    for n in 0..90 {
        server.ok(&format!("EXPSET.ADD k m{n} 9"));
        other.check(&format!("EXPSET.ACQUIRE lock job 9 h{n} WAIT inf INBOX @ => WAITING"));
    }
    assert!(server.stat("snapshots_forced") > 0);
}

#[test]
fn watchers_share_the_changes_of_one_write() {
    let server = frozen().start();
    let readers = [(); 20].map(|()| Reader::open(&server));
    readers.iter().for_each(|reader| reader.watch("k", ""));
    let members = String::from_iter((0..20_000).map(|n| format!(" m{n} 9")));
    let before = server.number("used_memory");
    server.ok(&format!("EXPSET.MADD k{members}"));
    assert!(server.number("used_memory") - before < 8 << 20);
    (0..20_000).for_each(|n| readers[7].expect(&[&format!("joined k m{n}")]));
}

#[test]
fn a_set_that_has_grown_dear_is_not_read_for_all_its_watchers_at_once() {
    let server = Setup::default().start();
    server.fill("large", 50_000, 4_000_000_000_000);
    let readers = [(); 30].map(|()| Reader::open(&server));
    readers.iter().for_each(|reader| reader.watch("k", ""));
    server.check("RENAME large k");
    server.await_heartbeats();
    assert_eq!(readers[0].next().items()[2].items().len(), 100_000);
    // Each was queued at the price of an empty set.
    assert!(readers[1..].iter().all(|reader| reader.receive().is_empty()));
}
