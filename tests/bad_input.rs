//! Each refusal names its cause and changes nothing.

use harness::{Server, Setup};

#[test]
fn refusals_name_the_cause() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD s a 10\nEXPSET.TOUCH w a 10");
    let before = server.digest();
    server.check(
        r"EXPSET.ADD s b => -wrong number of arguments
          EXPSET.ADD s b 0 => -invalid ttl '0': must be a positive
          EXPSET.ADD s b -5 => -must be a positive
          EXPSET.ADD s b nan => -not a number
          EXPSET.ADD s b 10s => -invalid ttl '10s': not a number
          EXPSET.ADD s b 1893456010 => -is it a unix time?
          EXPSET.ADDAT s b 60 => -is it a ttl?
          EXPSET.ADDAT s b 1893456010000 => -milliseconds instead of seconds?
          EXPSET.PADDAT s b 1893456010 => -seconds instead of milliseconds?
          EXPSET.ADD s b 10 NX XX => -NX and XX
          EXPSET.ADD s b 10 NX GT => -only one of
          EXPSET.ADD s b 10 GT LT => -only one of
          EXPSET.ADD s b 10 EX => -at 'EX': expected NX
          EXPSET.ADD s b 10 MAXCARD => -missing MAXCARD
          EXPSET.ADD s b 10 MAXCARD 0 => -at least 1
          EXPSET.ADD s b 10 MAXCARD 1 MAXCARD 2 => -given twice
          EXPSET.ADD s b 10 TRIM => -TRIM needs MAXCARD
          EXPSET.ADD s b 10 MAXCARD 1 GET => -GET needs
          EXPSET.MADD s b 10 c => -missing the last member's ttl
          EXPSET.MADD s b 10 c 0 => -must be a positive
          EXPSET.TOUCH w b inf => -must be finite
          EXPSET.TOUCH w b 400000000 => -at most ten years
          EXPSET.TOUCH w b 5 GT => -at 'GT'
          EXPSET.TOUCH w b 5 AT 1 => -is it a ttl?
          EXPSET.TOUCH w b 5 AT 1893456000 PAT 1893456000000 => -given twice
          EXPSET.ALLOW w 5 10 3 => -missing window
          EXPSET.ALLOW w COST 1 => -missing a limit and a window
          EXPSET.ALLOW w 5 10 9 60 COST 6 => -more than a limit
          EXPSET.ALLOW w 99999 10 COST 10001 => -at most 10000
          EXPSET.POP s -1 => -at least 0
          EXPSET.POP s 1 2 => -no more arguments
          EXPSET.MEMBERS s LIMIT 1 => -missing LIMIT count
          EXPSET.MEMBERS s LIMIT 0 1.5 => -not a whole number
          EXPSET.MEMBERS s WITHPTTL WITHPTIME => -given twice
          EXPSET.MEMBERS missing WITHSCORES => -at 'WITHSCORES'
          EXPSET.CARD w 5 => -expected WITHIN
          EXPSET.RANDMEMBER s -1000001 => -at least -1000000
          EXPSET.SCAN s x => -invalid cursor
          EXPSET.SCAN s 0 COUNT 0 => -at least 1
          EXPSET.INTER 0 s => -invalid numkeys
          EXPSET.UNION 1 s w => -no more arguments
          EXPSET.DIFF 3 s w => -fewer than numkeys
          EXPSET.INTERCARD 1 s LIMIT -1 => -at least 0
          EXPSET.INFO s ADOPT sec DEADLINE => -expected s, ms or us",
    );
    assert_eq!(server.digest(), before);
}

#[test]
fn a_bad_value_or_holder_changes_nothing_not_even_the_format() {
    let server = Setup::frozen().rules("adopted* ADOPT s DEADLINE; seen ADOPT s WINDOW 9").start();
    server.check("EXPSET.ADD s a 10\nEXPSET.TOUCH w a 10\nEXPSET.ADD adopted a 10");
    let (value, name) = ("v".repeat(1 << 20), "h".repeat(1 << 10));
    let before = server.digest();
    server.check(&format!(
        "EXPSET.ADD s b 10 VALUE => -missing
         EXPSET.ADD s b 10 HOLDER => -missing
         EXPSET.ADD s b 10 VALUE x VALUE y => -given twice
         EXPSET.ADD s b 10 HOLDER x HOLDER y => -given twice
         EXPSET.ADD s b 0 VALUE x HOLDER y => -must be a positive
         EXPSET.ADD w b 10 VALUE x => -EXPSET.TOUCH
         EXPSET.TOUCH s b 10 HOLDER x => -EXPSET.ADD
         EXPSET.ADD s __expset__ 10 VALUE x => -reserved
         EXPSET.ADD s b 10 MAXCARD 1 TRIM VALUE {value}v => -value is too long
         EXPSET.UPDATE s a {value}v => -value is too long
         EXPSET.TOUCH w b 60 VALUE x HOLDER {name}h => -is too long: the limit is 1024 bytes
         EXPSET.ADD adopted a 20 VALUE x => -LINK
         EXPSET.ADD adopted-new a 20 HOLDER x => -LINK
         EXPSET.UPDATE adopted a x => -LINK
         EXPSET.TOUCH seen a 9 VALUE x => -LINK
         EXPSET.UPDATE s a => -wrong number of arguments
         EXPSET.GET s a b => -wrong number of arguments
         EXPSET.MGET s => -wrong number of arguments
         EXPSET.RELEASE s a => -wrong number of arguments
         EXPSET.HOLDERS s a WITHVALUES => -at 'WITHVALUES'
         EXPSET.HOLDERS s a WITHPTTL WITHPTIME => -syntax error
         EXPSET.POP s WITHVALUES => -count
         EXPSET.RANDMEMBER s WITHVALUES => -count
         EXPSET.POP s 1 WITHVALUES x => -syntax error"
    ));
    assert_eq!(server.digest(), before);
    server.check(&format!("EXPSET.ADD s b 10 VALUE {value} HOLDER {name} => 1"));
    assert!(server.ok("EXPSET.GET s b").text() == value);
}

#[test]
fn input_as_people_type_it_gives_the_same_result() {
    Setup::frozen().start().check(
        "expset.add s a ' 10.0 ' ' nx ' MaxCard 5.0 => 1
         ExpSet.Members s limit 0.0 1e0 withPTTL => [a 10000]
         EXPSET.ADD s b 1e-05 => 1
         EXPSET.PTTL s b => 1",
    );
}

#[test]
fn users_bytes_are_escaped_in_errors() {
    let reply = Server::start().run_bytes(&[b"EXPSET.ADD", b"s", b"a", b"1\r\n+OK\0%s\xff"]);
    assert_eq!(reply.to_string(), r"-ERR invalid ttl '1\r\n+OK\x00%s\xff': not a number");
}

#[test]
fn keys_that_are_not_ours_are_never_touched() {
    let server = Server::start();
    server.check(
        "SET text x
         ZADD old 1500000000000 a
         ZADD wrong-score 5 __expset__ 1500000000000 a
         ZADD wrong-name -1e15 __expset 1500000000000 a
         ZADD fractional -1000000000000000.5 __expset__ 1500000000000 a",
    );
    let before = server.digest();
    let commands = [
        "ADD @ a 1",
        "ADDAT @ a 1.5e9",
        "MADD @ a 1",
        "TOUCH @ a 1",
        "ALLOW @ 1 1",
        "REM @ a",
        "POP @",
        "MEMBERS @",
        "CARD @",
        "ISMEMBER @ a",
        "MISMEMBER @ a",
        "TTL @ a",
        "RANDMEMBER @",
        "SCAN @ 0",
        "UNION 1 @",
        "INFO @",
        "ADD @ a 1 VALUE x HOLDER h",
        "UPDATE @ a x",
        "GET @ a",
        "MGET @ a",
        "RELEASE @ a ''",
        "HOLDERS @ a",
        "ALLOW @ 1 1 WEIGHT 1",
        "SUM @",
    ];
    for command in commands {
        server.check(&format!("EXPSET.{} => -WRONGTYPE Operation", command.replace('@', "text")));
        for key in ["old", "wrong-score", "wrong-name", "fractional"] {
            let refusal = server.run(&format!("EXPSET.{}", command.replace('@', key))).to_string();
            assert!(refusal.starts_with("-WRONGTYPE") && refusal.contains("ADOPT"), "{refusal}");
        }
    }
    server.check("DEBUG RELOAD");
    server.await_info("expset_scanning", "0");
    assert_eq!((server.digest(), server.stat("tracked_keys")), (before, 0));
}
