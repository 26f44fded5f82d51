//! Pipelined load on servers with IO threads, which run some of a module's callbacks.

use harness::{Cluster, Server, Setup};

fn threaded() -> Setup {
    let setup = Setup::default().config("io-threads 3").config("io-threads-do-reads yes");
    setup.config("appendonly yes").rules("k:* PUBLISH STREAM left:{} MAXLEN 100")
}

/// `tag` keeps every key on this node.
fn assert_survives_load(server: &Server, tag: &str) {
    // Valkey leaves its threads idle until it is busier than a test can make it.
    server.run("CONFIG SET events-per-io-thread 0");
    server.run("CONFIG SET io-threads-always-active yes");
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let client = server.connect();
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..150 {
                    client.load((0..32).map(|step| {
                        let (n, other) = (random.u16(..2000), random.u16(..2000));
                        match step % 5 {
                            0 => format!("EXPSET.ADD k:{tag}{n} m 0.02"),
                            1 => format!("EXPSET.ADD k:{tag}{n} x 0.02 MAXCARD 1 TRIM GET"),
                            2 => format!("EXPSET.TOUCH w:{tag}{n} m 0.02"),
                            3 => format!("EXPSET.UNION 2 k:{tag}{n} w:{tag}{other}"),
                            _ => format!("SET text:{tag} {n}"),
                        }
                    }));
                }
            });
        }
    });
    server.check("DBSIZE ~> 2");
    assert_eq!(server.stat("tracked_keys"), 0);
}

#[test]
fn one_server() {
    assert_survives_load(&threaded().start(), "{b}");
}

#[test]
fn a_cluster() {
    assert_survives_load(&Cluster::start(threaded(), false).nodes[0], "{b}");
}
