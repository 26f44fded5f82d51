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

/// A command that blocked instead would never be answered.
#[test]
fn a_bad_lease_or_budget_changes_nothing_and_never_waits() {
    let server = Setup::frozen().rules("adopted ADOPT s DEADLINE").start();
    server.check(
        "EXPSET.ADD s a 10
         EXPSET.ALLOW c 1 10 ID r
         EXPSET.ALLOW w 1 10 WEIGHT 1 ID r",
    );
    let (value, holder, id) = ("v".repeat((1 << 20) + 1), "h".repeat(1025), "i".repeat(129));
    let before = server.digest();
    server.check(&format!(
        "EXPSET.ACQUIRE s a 10 => -wrong number of arguments
         EXPSET.ACQUIRE s a 0 h WAIT inf => -invalid ttl
         EXPSET.ACQUIRE s a 1893456010 h WAIT inf => -unix time
         EXPSET.ACQUIRE s a 10 '' WAIT inf => -holder
         EXPSET.ACQUIRE s a 10 {holder} WAIT inf => -too long
         EXPSET.ACQUIRE s a 10 h VALUE {value} WAIT inf => -too long
         EXPSET.ACQUIRE s __expset__ 10 h MAXCARD 1 WAIT inf => -reserved
         EXPSET.ACQUIRE s a 10 h MAXCARD 0 WAIT inf => -at least 1
         EXPSET.ACQUIRE s a 10 h MAXCARD 1 TRIM WAIT inf => -TRIM
         EXPSET.ACQUIRE s a 10 h NX WAIT inf => -syntax error
         EXPSET.ACQUIRE s a 10 h WAIT => -missing
         EXPSET.ACQUIRE s a 10 h WAIT 0 => -inf
         EXPSET.ACQUIRE s free 10 h WAIT 0.0 => -inf
         EXPSET.ACQUIRE s a 10 h WAIT -1 => -WAIT
         EXPSET.ACQUIRE s a 10 h WAIT nan => -WAIT
         EXPSET.ACQUIRE s a 10 h WAIT 5s => -WAIT
         EXPSET.ACQUIRE s a 10 h WAIT 9223372036854775807 => -WAIT
         EXPSET.ACQUIRE s a 10 h WAIT 1 WAIT 2 => -twice
         EXPSET.ACQUIRE c a 10 h WAIT inf => -window set
         EXPSET.ACQUIRE w a 10 h WAIT inf => -weighted set
         EXPSET.ACQUIRE adopted a 10 h WAIT inf => -adopted
         EXPSET.ALLOW c 9 99 ID => -missing
         EXPSET.ALLOW c 9 99 ID '' => -ID
         EXPSET.ALLOW c 9 99 ID {id} => -128
         EXPSET.ALLOW c 9 99 ID a ID b => -twice
         EXPSET.ALLOW c 9 99 WAIT 1 => -WAIT
         EXPSET.SETTLE w r => -wrong number of arguments
         EXPSET.SETTLE w r 1 2 => -wrong number of arguments
         EXPSET.SETTLE w r -1 => -at least 0
         EXPSET.SETTLE w r 1.5 => -whole number
         EXPSET.SETTLE missing r x => -number
         EXPSET.SETTLE w r 1000000000001 => -1000000000000
         EXPSET.SETTLE c r 10001 => -10000
         EXPSET.SETTLE w '' 1 => -ID
         EXPSET.SETTLE w {id} 1 => -128
         EXPSET.MALLOW 0 c WAIT inf COST 1 1 99 => -numkeys
         EXPSET.MALLOW 9 c COST 1 1 99 => -numkeys
         EXPSET.MALLOW 2 c c WAIT inf COST 1 1 99 COST 1 1 99 => -twice
         EXPSET.MALLOW 2 c w WAIT inf COST 1 1 99 => -ERR
         EXPSET.MALLOW 1 c WAIT inf COST 1 1 99 COST 1 1 99 => -ERR
         EXPSET.MALLOW 1 c WAIT inf 1 99 1 99 => -COST
         EXPSET.MALLOW 1 c WAIT inf COST 1 => -limit
         EXPSET.MALLOW 1 c WAIT inf COST 1 1 99 5 => -window
         EXPSET.MALLOW 1 c WAIT inf COST 1 -1 99 => -at least 0
         EXPSET.MALLOW 1 c WAIT inf COST 1 1 0 => -invalid window
         EXPSET.MALLOW 1 c WAIT inf COST 10001 99999 99 => -10000
         EXPSET.MALLOW 1 w WAIT inf WEIGHT 1000000000001 1e13 99 => -1000000000000
         EXPSET.MALLOW 1 c WAIT 0 COST 1 1 99 => -inf
         EXPSET.MALLOW 1 c PEEK WAIT inf COST 1 1 99 => -PEEK
         EXPSET.MALLOW 1 c WAIT inf FORCE COST 1 1 99 => -FORCE
         EXPSET.MALLOW 1 c PEEK FORCE COST 1 1 99 => -FORCE
         EXPSET.MALLOW 1 c ID '' WAIT inf COST 1 1 99 => -ID
         EXPSET.MALLOW 1 c ID {id} WAIT inf COST 1 1 99 => -128
         EXPSET.MALLOW 1 c ID a ID b WAIT inf COST 1 1 99 => -twice"
    ));
    assert_eq!(server.digest(), before);
    server.check(
        "expset.acquire s b ' 10.0 ' h maxcard 2.0 ' wait ' Infinity\nEXPSET.PTTL s b => 10000",
    );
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
         ZADD fractional -999999999999999.5 __expset__ 1500000000000 a",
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
        "ACQUIRE @ a 1 h WAIT inf",
        "ALLOW @ 1 1 ID r",
        "MALLOW 2 new @ WAIT inf COST 1 1 1 WEIGHT 1 1 1",
        "SETTLE @ r 1",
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
