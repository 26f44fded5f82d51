//! Who may use an inbox, and where. Bad input changes nothing and never blocks.

use harness::{Setup, skip};

use super::reader::Reader;
use crate::waiting::waiter::frozen;

const USES: [&str; 4] = [
    "EXPSET.WATCH k @",
    "EXPSET.UNWATCH k @",
    "EXPSET.ACQUIRE k job 9 h WAIT 9 INBOX @",
    "EXPSET.MALLOW 1 rate ID r WAIT 9 INBOX @ COST 1 1 9",
];

#[test]
fn only_its_connection_receives_and_only_its_user_and_database_add() {
    let server = frozen().start();
    server.check("ACL SETUSER alice on nopass ~* +@all\nACL SETUSER bob on nopass ~* +@all");
    let reader = Reader::after(&server, "AUTH alice x");
    for stranger in ["AUTH bob x", "PING", "AUTH alice x\nSELECT 1"] {
        let client = Reader::after(&server, stranger).client;
        for command in USES.iter().chain(&["EXPSET.RECEIVE @ WAIT 9"]) {
            client.check(&reader.fill_in(&format!("{command} => -NOINBOX")));
        }
    }
    server.check(&reader.fill_in(
        "DBSIZE => 0\nAUTH alice x\nEXPSET.RECEIVE @ => -NOINBOX\nEXPSET.WATCH k @ => OK",
    ));
    reader.expect(&["snapshot k []"]);
}

#[test]
fn a_user_hears_nothing_of_a_key_that_it_may_no_longer_read() {
    let server = frozen().start();
    for revoke in ["resetkeys ~other", "resetkeys ~other %W~k", "resetkeys ~other (+get ~k)"] {
        for change in ["EXPSET.ADD k secret 9", "ZADD k 2e12 secret"] {
            server.check("ACL SETUSER alice reset on nopass ~* +@all\nFLUSHALL\nEXPSET.ADD k a 9");
            let reader = Reader::after(&server, "AUTH alice x");
            reader.watch("k", "a nil");
            reader.watch("other", "");
            server.check(&format!("{change}\nEXPSET.ADD k more 9\nACL SETUSER alice {revoke}"));
            reader.expect(&["ended k NOPERM"]);
            server.ok("EXPSET.ADD other b 9");
            reader.expect(&["joined other b"]);
            reader.check("EXPSET.WATCH k @ => -NOPERM");
        }
    }
}

#[test]
fn watching_needs_only_its_commands_and_read_permission() {
    let server = frozen().start();
    server.check(
        "ACL SETUSER viewer on nopass %R~room:* +expset.inbox +expset.watch +expset.receive
         EXPSET.ADD room:1 a 9 VALUE v",
    );
    let reader = Reader::after(&server, "AUTH viewer x");
    reader.watch("room:1", "a v");
    server.check("ACL LOG => []\nACL SETUSER viewer -expset.watch\nEXPSET.REM room:1 a");
    reader.expect(&["ended room:1 NOPERM"]);
}

#[test]
fn a_user_who_is_kept_to_one_database_is_served_there() {
    let server = frozen().start();
    if server.run("ACL SETUSER alice on nopass ~* +@all db=0,2").is_error() {
        return skip("this server has no permissions by database");
    }
    let reader = Reader::after(&server, "AUTH alice x\nSELECT 2");
    reader.watch("k", "");
    reader.check("EXPSET.ACQUIRE j job 9 owner\nEXPSET.ACQUIRE j job 9 h WAIT 9 INBOX @\nEXPSET.RELEASE j job owner");
    assert!(reader.next().items()[4].int() > 0);
    server.check("ACL SETUSER alice resetdbs db=0\nSELECT 2\nEXPSET.ADD k secret 9");
    reader.check("SELECT 0");
    reader.expect(&["ended k NOPERM"]);
}

#[test]
fn no_inbox_is_used_in_a_transaction_a_script_or_on_a_replica() {
    let (server, replica) = Setup::default().config("replica-read-only no").start_pair();
    let reader = Reader::open(&server);
    for command in USES.iter().chain(&["EXPSET.INBOX", "EXPSET.RECEIVE @ WAIT 9"]) {
        reader.check(&format!("MULTI\n{command}"));
        assert!(reader.client.run("EXEC").to_string().contains("in MULTI or in a script"));
        reader
            .check(&format!("EVAL 'return redis.call(unpack(ARGV))' 0 {command} => -in a script"));
    }
    reader.check("DBSIZE => 0\nEXPSET.RECEIVE @ => []");
    replica.check("EXPSET.INBOX => -READONLY");
}

#[test]
fn bad_input_gets_a_clear_error() {
    let server = frozen().start();
    let reader = Reader::open(&server);
    reader.check(
        "EXPSET.RECEIVE '' WAIT 9 => -NOINBOX
         EXPSET.RECEIVE zz WAIT 9 => -NOINBOX
         EXPSET.RECEIVE @0 WAIT 9 => -NOINBOX
         EXPSET.RECEIVE @ WAIT => -missing seconds
         EXPSET.RECEIVE @ WAIT 0 => -for ever or not at all
         EXPSET.RECEIVE @ WAIT -1 => -positive
         EXPSET.RECEIVE @ WAIT nan => -not a number
         EXPSET.RECEIVE @ WAIT 1 WAIT 1 => -no more arguments
         EXPSET.RECEIVE @ 5 => -expected WAIT
         EXPSET.WATCH @ k => -NOINBOX
         EXPSET.ACQUIRE k job 9 h INBOX @ => -INBOX needs WAIT
         EXPSET.ACQUIRE k job 9 h WAIT 1 INBOX => -a name after INBOX
         EXPSET.ACQUIRE k job 9 h WAIT 1 INBOX @ INBOX @ => -given twice
         EXPSET.ACQUIRE k job 9 h WAIT 1 INBOX ended => -NOINBOX
         EXPSET.MALLOW 1 k WAIT 1 INBOX @ COST 1 1 1 => -INBOX needs an ID
         EXPSET.MALLOW 1 k ID r INBOX @ COST 1 1 1 => -INBOX needs WAIT
         EXPSET.MALLOW 1 k ID r PEEK WAIT 1 INBOX @ COST 1 1 1 => -cannot go with PEEK
         DBSIZE => 0",
    );
    reader.check(&format!("EXPSET.RECEIVE ' {} ' ' wait ' 1e-3 => []", reader.name.to_uppercase()));
    assert_eq!((server.stat("watches"), server.stat("waiting")), (0, 0));
}
