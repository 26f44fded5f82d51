//! Every way that an inbox, or a blocked `RECEIVE`, can end. These also run under valgrind.

use harness::{Server, Setup, pack, skip};

use super::reader::{Reader, await_nothing_left};
use crate::waiting::waiter::{advance, frozen};

/// With a watch, a wait of each kind, and nothing to read.
fn busy(server: &Server, first: &str) -> Reader {
    server.check("FLUSHALL\nEXPSET.ACQUIRE lock job 999 owner\nEXPSET.ALLOW rate 2 999 ID owner");
    let reader = Reader::after(server, first);
    reader.watch("k", "");
    reader.check(
        "EXPSET.ACQUIRE lock job 999 next WAIT inf INBOX @ => WAITING
         EXPSET.MALLOW 1 rate ID next WAIT inf INBOX @ COST 2 2 999 => WAITING",
    );
    reader
}

/// Nothing is granted for it, and it keeps nobody out.
fn assert_ended(server: &Server, name: &str) {
    server.check(&format!(
        "EXPSET.WATCH k {name} ~> -NOINBOX
         EXPSET.RELEASE lock job owner
         EXPSET.CARD lock => 0
         EXPSET.ALLOW rate 2 999 => [1 0 0 999000]"
    ));
}

#[test]
fn with_its_connection() {
    let server = frozen().start();
    for (is_blocked, has_unread) in [(false, false), (false, true), (true, false), (true, true)] {
        for end in ["", "CLIENT KILL ID #", "ACL DELUSER leaver"] {
            server.ok("ACL SETUSER leaver on nopass ~* +@all");
            let reader = busy(&server, "AUTH leaver x");
            let id = if is_blocked {
                reader.block(&server)
            } else {
                reader.client.ok("CLIENT ID").int()
            };
            let (name, end) = (reader.name.clone(), end.replace('#', &id.to_string()));
            let change = if has_unread { "EXPSET.ADD k a 9" } else { "PING" };
            server.load([change, &end].into_iter().filter(|line| !line.is_empty()).map(Into::into));
            drop(reader);
            await_nothing_left(&server);
            assert_ended(&server, &name);
        }
    }
}

#[test]
fn at_once_so_that_the_very_next_command_grants_it_nothing() {
    let server = frozen().start();
    for end in ["CLIENT KILL USER leaver", "ACL DELUSER leaver"] {
        server.ok("ACL SETUSER leaver on nopass ~* +@all");
        let _reader = busy(&server, "AUTH leaver x");
        server.load(
            [end, "EXPSET.RELEASE lock job owner", "EXPSET.SETTLE rate owner 0"].map(Into::into),
        );
        server.check("DBSIZE => 0");
        await_nothing_left(&server);
    }
}

#[test]
fn with_a_second_inbox() {
    let server = frozen().start();
    let reader = busy(&server, "PING");
    assert_ne!(reader.client.ok("EXPSET.INBOX").text(), reader.name);
    reader.check("EXPSET.RECEIVE @ => -NOINBOX");
    assert_eq!(["inboxes", "watches", "waiting"].map(|name| server.stat(name)), [1, 0, 0]);
    assert_ended(&server, &reader.name);
}

#[test]
fn when_a_delivery_or_a_grant_finds_another_user() {
    let server = frozen().start();
    server.check("ACL SETUSER alice on nopass ~* +@all\nACL SETUSER bob on nopass ~* +@all");
    for change in ["AUTH bob x", "RESET"] {
        for find in ["EXPSET.RECEIVE @ WAIT 9 => -NOINBOX", "EXPSET.RELEASE lock job owner => 0"] {
            let reader = busy(&server, "AUTH alice x");
            reader.check(&format!("{change}\n{find}"));
            await_nothing_left(&server);
            reader.check("AUTH alice x\nEXPSET.RECEIVE @ => -NOINBOX");
            assert_ended(&server, &reader.name);
        }
    }
}

#[test]
fn a_minute_after_its_last_receive_which_blocks_for_half_of_that_at_most() {
    let server = frozen().monotonic_clock_too().start();
    if server.log().contains("TSC") {
        return skip(
            "this server times itself by the processor's counter, which cannot be stopped",
        );
    }
    if server.is_valkey_from(9, 0) {
        return skip("this server binds a module straight to libc's clock, past libfaketime");
    }
    let reader = busy(&server, "PING");
    advance(&server, 59_000);
    reader.block(&server);
    advance(&server, 29_000);
    assert_eq!(server.info("blocked_clients"), "1");
    let pass_until = |field, value, most: i64| {
        let mut left = most;
        harness::eventually(field, || {
            advance(&server, left.min(200));
            left -= left.min(200);
            server.info(field) == value
        });
    };
    pass_until("blocked_clients", "0", 5000);
    assert_eq!(reader.client.receive().to_string(), "[]");
    server.set_clock(118_000);
    reader.check("EXPSET.WATCH k @ => OK");
    pass_until("expset_inboxes", "0", 5000);
    reader.check("EXPSET.RECEIVE @ => -NOINBOX");
    await_nothing_left(&server);
}

#[test]
fn when_the_node_stops_being_a_primary() {
    let (server, primary) = (Setup::default().start(), Setup::default().without_module().start());
    let (idle, blocked) = (busy(&server, "PING"), Reader::open(&server));
    blocked.block(&server);
    server.follow(&primary);
    assert!(blocked.client.receive().is_error());
    await_nothing_left(&server);
    server.ok("REPLICAOF NO ONE");
    idle.check("EXPSET.RECEIVE @ => -NOINBOX");
}

#[test]
fn client_unblock_ends_only_the_receive_and_loses_no_message() {
    let server = frozen().start();
    let reader = busy(&server, "PING");
    for (n, how) in ["", "ERROR", "", "ERROR"].into_iter().enumerate() {
        let unblock = format!("CLIENT UNBLOCK {} {how}", reader.block(&server));
        let change = format!("EXPSET.ADD k m{n} 9");
        // In the very turn of the loop in which a message comes, before or after it.
        server.load(if n < 2 { [change, unblock] } else { [unblock, change] });
        let reply = reader.client.receive();
        assert!(reply.matches(if how == "ERROR" { "-UNBLOCKED" } else { "[]" }) || n < 2);
        if !reply.to_string().contains("joined") {
            reader.expect(&[&format!("joined k m{n}")]);
        }
        reader.check("ECHO step => step\nEXPSET.RECEIVE @ => []");
    }
    drop(reader);
    await_nothing_left(&server);
}

#[test]
fn a_large_one_is_freed_bit_by_bit_and_granted_nothing_meanwhile() {
    let server = frozen().start();
    let reader = busy(&server, "PING");
    let calls = |n| {
        [format!("EXPSET.WATCH k{n} @"), format!("EXPSET.ACQUIRE lock job 9 h{n} WAIT inf INBOX @")]
    };
    reader.client.load((0..1500).flat_map(calls).map(|call| reader.fill_in(&call)));
    let kill = format!("CLIENT KILL ID {}", reader.client.ok("CLIENT ID").int());
    server.load([kill, "EXPSET.RELEASE lock job owner".into(), "EXPSET.ADD k1499 a 9".into()]);
    await_nothing_left(&server);
    server.check("EXPSET.CARD lock => 0");
}

#[test]
fn with_the_server() {
    let server = frozen().start();
    let (unread, blocked) = (busy(&server, "PING"), Reader::open(&server));
    server.ok("EXPSET.ADD k a 9 VALUE v");
    blocked.block(&server);
    blocked.client.send_packed(&pack(&["PING"]));
    assert_eq!(server.stat("inboxes"), 2);
    // Stopping it checks its log, and under valgrind its memory.
    drop((server, unread));
}

#[test]
fn not_with_a_panic_in_another_key() {
    let server = frozen().panic_on_key("bad").start();
    let (victim, other) = (Reader::open(&server), Reader::open(&server));
    victim.watch("bad", "");
    other.watch("good", "");
    server.check("EXPSET.ADD good a 9\nZADD bad -1e15 __expset__ 2e12 a");
    victim.check("EXPSET.RECEIVE @ WAIT 9 => -internal error\nEXPSET.RECEIVE @ => -NOINBOX");
    other.expect(&["joined good a"]);
}
