//! Files in format 1, as version 0.1.0 wrote them on Redis 7.0, stay readable.
//! `fixtures/format-1/README.md` says what they hold. Never write them again.

use harness::{Setup, T0};

fn assert_opens_whole(setup: Setup, file: &str) {
    let path = format!("{}/tests/fixtures/format-1/{file}", env!("CARGO_MANIFEST_DIR"));
    let server =
        setup.rules("adopted:s ADOPT s DEADLINE; adopted:us ADOPT us WINDOW 60").data(path).start();
    server.check(&format!(
        r"EXPSET.MEMBERS deadlines WITHPTTL => [soon 1500 later 3600000 never -1]
          EXPSET.MEMBERS window WITHPTIME => [earlier {} now {T0}]
          EXPSET.PTTL window earlier => 30000
          EXPSET.ALLOW limiter 3 10 => [0 0 10000 10000]
          EXPSET.CARD large => 200
          EXPSET.MEMBERS adopted:s WITHPTTL => [a 2250]
          EXPSET.MEMBERS adopted:us WITHPTTL => [a 60000]",
        T0 - 30_000
    ));
    server.set_clock(3_600_000);
    server.check("KEYS * ~> [deadlines]\nZRANGE deadlines 0 -1 ~> [__expset__ never]");
}

#[test]
fn an_rdb() {
    assert_opens_whole(Setup::frozen(), "dump.rdb");
}

#[test]
fn an_aof() {
    assert_opens_whole(Setup::frozen().aof(), "appendonlydir");
}
