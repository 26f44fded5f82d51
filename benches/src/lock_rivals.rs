//! Hand-overs a second, beside redis-py's `Lock` and etcd's lock. `locks.py` is the client of all three.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::report::{Report, grouped};
use crate::rivals::{Store, shell};

pub fn run(report: &mut Report) {
    shell("scripts/deps.sh python etcd; source scripts/clients/tools.sh; prepare_python");
    report.table(
        "Four Python processes that take one lock in a loop",
        "Lock | Writes are | Hand-overs a second | Grants a second, with an owner's retakes",
    );
    for (durability, fsync) in [("synced to disk", "always"), ("logged, not synced", "no")] {
        let setup = Store::Expset.setup().config("appendonly yes");
        let server = setup.config(&format!("appendfsync {fsync}")).start();
        let etcd = Etcd::start(&server.path("etcd"), fsync == "always");
        for (name, lock, port) in [
            ("expset", "expset", server.port()),
            ("redis-py's `Lock`, polling every 100 ms, its default", "redis-py", server.port()),
            ("redis-py's `Lock`, polling every 1 ms", "redis-py-1ms", server.port()),
            ("etcd, one node, through its HTTP gateway", "etcd", etcd.port),
        ] {
            let rates = shell(&format!(
                "source scripts/clients/tools.sh; \"$venv/bin/python\" benches/locks.py {lock} {port}"
            ));
            let cells = rates.split_whitespace().map(|rate| grouped(rate.parse().unwrap()));
            report.row(&format!("{name} | {durability} | {}", Vec::from_iter(cells).join(" | ")));
        }
    }
}

struct Etcd {
    process: Child,
    port: u16,
}

impl Etcd {
    fn start(folder: &Path, syncs: bool) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let [clients, peers] = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let log = folder.with_extension("log");
        let process = Command::new("etcd")
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .args(["--initial-cluster", &format!("default={peers}"), "--data-dir"])
            .arg(folder)
            .args((!syncs).then_some("--unsafe-no-fsync"))
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let etcd = Self { process, port: ports[0] };
        harness::poll(|| match std::fs::read_to_string(&log).unwrap() {
            text if text.contains("ready to serve client requests") => Ok(()),
            text => Err(format!("etcd to start:\n{text}")),
        });
        etcd
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
