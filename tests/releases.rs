//! Upgrades from each released module to today's and rollbacks from there, with live data.
//! `scripts/test-upgrade.sh` builds the released modules, and runs these tests.

use harness::{Server, Setup, T0, module_path};

use crate::feed_readers::{converge, reading_by_xinfo};

/// What version 0.1.0 understands.
const FIRST_RULES: &str = "k STREAM left; adopted ADOPT ms DEADLINE";
const LATER_RULES: &str = "k STREAM left FEED feed LINK fields; adopted ADOPT ms DEADLINE";

fn released(version: &str) -> String {
    let folder = std::env::var("EXPSET_RELEASES").expect("`make test-upgrade` runs this test");
    format!("{folder}/libexpset_{}.so", version.replace('.', "_"))
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Failover,
    Restart,
    InPlace,
}

const WAYS: [Way; 3] = [Way::Failover, Way::Restart, Way::InPlace];

/// A primary and its replica, which both have an AOF.
struct Site {
    primary: Server,
    replica: Server,
    rules: &'static str,
}

impl Site {
    fn start(module: &str, rules: &'static str) -> Self {
        let (primary, replica) = Setup::frozen().module(module).rules(rules).aof().start_pair();
        Self { primary, replica, rules }
    }

    fn pass(&self, ms: i64) {
        for server in [&self.primary, &self.replica] {
            server.set_clock(server.now() - T0 + ms);
        }
    }

    fn assert_replica_agrees(&self) {
        self.replica.catch_up_with(&self.primary);
        assert_eq!(self.replica.digest(), self.primary.digest());
    }

    /// Takes both servers to `module`, as `docs/operations.md` says. That takes one second.
    fn change_to(&mut self, module: &str, way: Way) {
        self.restart_replica(module);
        self.primary.ok("CONFIG SET expset.active-expire no");
        match way {
            Way::Failover => {
                self.primary.ok("FAILOVER");
                self.replica.await_info("role", "master");
                self.primary.await_info("master_failover_state", "no-failover");
                std::mem::swap(&mut self.primary, &mut self.replica);
                self.pass(1000);
                self.restart_replica(module);
            }
            Way::Restart => {
                self.pass(1000);
                self.primary.restart_with_module(module);
            }
            Way::InPlace => {
                self.primary.check("MODULE UNLOAD expset ~> OK");
                self.pass(1000);
                let load = format!("MODULE LOADEX {module} CONFIG expset.rules '{}'", self.rules);
                self.primary.ok(&load);
            }
        }
        for server in [&self.primary, &self.replica] {
            assert_eq!(server.ok("MODULE LIST").to_string().matches(module).count(), 1);
            server.await_info("expset_scanning", "0");
        }
    }

    fn restart_replica(&mut self, module: &str) {
        // After a full sync, a server has no usable AOF until it has rewritten it.
        self.replica.await_info("aof_rewrite_scheduled", "0");
        self.replica.await_info("aof_rewrite_in_progress", "0");
        self.replica.restart_with_module(module);
        self.replica.follow(&self.primary);
    }
}

fn write_format_1(server: &Server, step: usize) {
    server.check(&format!(
        "EXPSET.MADD k before{step} 1 during{step} 2 after{step} 3 stays{step} 999 => 4
         EXPSET.TOUCH window m{step} 4 => 1
         EXPSET.ALLOW counted 9 999 COST 2
         ZADD adopted {} m{step}",
        server.now() + 2000
    ));
}

fn check_format_1(server: &Server, step: usize) {
    let steps = step + 1;
    server.check(&format!(
        "XLEN left ~> {}
         EXISTS adopted ~> 0
         ZCARD k => {}
         EXPSET.PTTL k stays{step} => 996000
         EXPSET.MEMBERS window WITHPTTL => [m{step} 1000]
         ZCARD window ~> 2
         EXPSET.CARD counted => {}",
        3 * steps,
        1 + steps,
        2 * steps
    ));
    let member = |event: &String| event.split(' ').nth(1).unwrap().to_owned();
    let expected =
        (0..steps).flat_map(|n| ["before", "during", "after"].map(|at| format!("{at}{n}")));
    assert_eq!(Vec::from_iter(server.events("left").iter().map(member)), Vec::from_iter(expected));
    assert_eq!(server.stat("events_lost"), 0);
}

fn write_format_2(server: &Server, step: usize) {
    server.check(&format!(
        "EXPSET.ADD room alice 2 HOLDER phone VALUE v{step}
         EXPSET.ADD room alice 4 HOLDER laptop
         EXPSET.ADD room bob 2 HOLDER tab VALUE gone
         EXPSET.ALLOW weighted 999 999 WEIGHT 100
         HSET fields during{step} x stays{step} x"
    ));
}

fn check_format_2(server: &Server, step: usize) {
    let steps = step + 1;
    server.check(&format!(
        "ZSCORE room bob ~> nil
         EXPSET.MEMBERS room WITHVALUES => [alice v{step}]
         EXPSET.HOLDERS room alice WITHPTTL => [laptop 1000]
         EXPSET.SUM weighted => {}
         HLEN fields => {steps}",
        100 * steps
    ));
}

/// Each module carries on from what the one before it wrote, and the old one has the last word.
fn up_and_back(version: &str, has_format_2: bool) {
    let old = released(version);
    for way in WAYS {
        let mut site = Site::start(&old, if has_format_2 { LATER_RULES } else { FIRST_RULES });
        let mut reader = has_format_2.then(|| reading_by_xinfo(&site.primary, "k", "feed"));
        for (step, module) in [module_path(), &old].into_iter().enumerate() {
            println!("{way:?}, to {module}");
            write_format_1(&site.primary, step);
            if has_format_2 {
                write_format_2(&site.primary, step);
            }
            site.pass(1000);
            site.primary.check(&format!("ZSCORE k before{step} ~> nil"));
            site.change_to(module, way);
            site.pass(1000);
            check_format_1(&site.primary, step);
            if let Some(reader) = &mut reader {
                check_format_2(&site.primary, step);
                converge(reader, &site.primary, "k");
            }
            site.assert_replica_agrees();
        }
        write_format_1(&site.primary, 2);
        site.pass(3000);
        check_format_1(&site.primary, 2);
    }
}

#[test]
#[ignore = "needs the released modules"]
fn from_0_1_0_and_back() {
    up_and_back("0.1.0", false);
}

#[test]
#[ignore = "needs the released modules"]
fn from_0_2_0_and_back() {
    up_and_back("0.2.0", true);
}

/// `write` gives `new` a format that `version` does not know, and a minute to live. `check` runs on
/// today's module, four seconds later. A second set in that format is due while `version` runs.
fn a_newer_set_is_left_alone(version: &str, write: &str, check: &str) {
    for way in WAYS {
        let mut site = Site::start(module_path(), FIRST_RULES);
        site.primary.check(write);
        site.primary.check(&write.replace(" new ", " due ").replace(" 60 ", " 2 "));
        let whole = site.primary.digest();
        site.primary.ok("EXPSET.ADD witness a 2");
        site.change_to(&released(version), way);
        site.pass(2000);
        site.primary.check(
            "EXISTS witness ~> 0
             EXPSET.CARD new => -WRONGTYPE
             EXPSET.ADD new a 9 => -WRONGTYPE
             EXPSET.ALLOW new 9 60 => -WRONGTYPE
             RENAME new away
             RENAME away new
             DEBUG RELOAD",
        );
        site.primary.await_info("expset_scanning", "0");
        site.primary.await_heartbeats();
        assert_eq!(
            (site.primary.digest(), site.primary.stat("tracked_keys")),
            (whole, 0),
            "{way:?}"
        );
        site.assert_replica_agrees();
        site.change_to(module_path(), way);
        site.primary.check(&format!("{check}\nEXISTS due ~> 0"));
        site.pass(60_000);
        site.primary.check("DBSIZE ~> 0");
        site.assert_replica_agrees();
    }
}

#[test]
#[ignore = "needs the released modules"]
fn version_0_1_0_keeps_a_format_2_set_whole() {
    a_newer_set_is_left_alone(
        "0.1.0",
        "EXPSET.ADD new alice 60 HOLDER tab VALUE busy",
        "EXPSET.MEMBERS new WITHVALUES => [alice busy]\nEXPSET.HOLDERS new alice => [tab]",
    );
}

#[test]
#[ignore = "needs the released modules"]
fn version_0_2_0_keeps_a_format_3_set_whole() {
    a_newer_set_is_left_alone(
        "0.2.0",
        "EXPSET.ALLOW new 1000 60 WEIGHT 7
         EXPSET.ALLOW new 1000 60 WEIGHT 400 ID first
         EXPSET.ALLOW new 1000 60 WEIGHT 50 ID second
         EXPSET.SETTLE new first 100 => 1",
        "EXPSET.SUM new => 157
         EXPSET.ALLOW new 1000 60 WEIGHT 400 ID first => [1 843 0 56000]
         EXPSET.SETTLE new second 0 => 1
         EXPSET.SUM new => 107",
    );
}
