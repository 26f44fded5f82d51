//! An upgrade from the last release to today's module, and a rollback, with live data.
//! `scripts/test/upgrade.sh` builds the released module, and runs this test.

use harness::{Server, Setup, T0, module_path};

use crate::events::feed_readers::{converge, reading};

const RULES: &str = "k STREAM left FEED feed LINK fields; adopted ADOPT ms DEADLINE";

#[derive(Clone, Copy, Debug)]
enum Way {
    Failover,
    Restart,
}

/// A primary and its replica, which both have an AOF.
struct Site {
    primary: Server,
    replica: Server,
}

impl Site {
    fn start(module: &str) -> Self {
        let (primary, replica) = Setup::frozen().module(module).rules(RULES).aof().start_pair();
        Self { primary, replica }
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

fn write_format_3(server: &Server, step: usize) {
    server.check(&format!(
        "EXPSET.ALLOW budget 1000 999 WEIGHT 400 ID call{step}
         EXPSET.ACQUIRE locks job{step} 999 owner"
    ));
}

fn check_format_3(server: &Server, step: usize) {
    server.check(&format!(
        "EXPSET.SETTLE budget call{step} 100 => 1
         EXPSET.SUM budget => {}
         EXPSET.ACQUIRE locks job{step} 999 other => nil",
        100 * (step + 1)
    ));
}

/// Each module carries on from what the one before it wrote, and the old one has the last word.
#[test]
#[ignore = "needs the released module"]
fn from_the_last_release_and_back() {
    let old = std::env::var("EXPSET_RELEASED").expect("`make test-upgrade` runs this test");
    for way in [Way::Failover, Way::Restart] {
        let mut site = Site::start(&old);
        let mut reader = reading(&site.primary, "k", "feed");
        for (step, module) in [module_path(), &old].into_iter().enumerate() {
            println!("{way:?}, to {module}");
            for write in [write_format_1, write_format_2, write_format_3] {
                write(&site.primary, step);
            }
            site.pass(1000);
            site.primary.check(&format!("ZSCORE k before{step} ~> nil"));
            site.change_to(module, way);
            site.pass(1000);
            for check in [check_format_1, check_format_2, check_format_3] {
                check(&site.primary, step);
            }
            converge(&mut reader, &site.primary, "k");
            site.assert_replica_agrees();
        }
        write_format_1(&site.primary, 2);
        site.pass(3000);
        check_format_1(&site.primary, 2);
    }
}
