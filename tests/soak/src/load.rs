//! Runs each job on a thread of its own, and pauses them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::jobs::{self, Job};
use crate::keys::TAGS;
use crate::router::{EntryPort, Router};
use crate::topology::Topology;

/// Between two steps of a job. It is also when the job can be paused.
const BREATH: Duration = Duration::from_millis(2);

struct Worker {
    job: Box<dyn Job>,
    router: Router,
}

pub struct Load {
    modelled: Vec<Arc<Mutex<Worker>>>,
    others: Vec<Arc<Mutex<Worker>>>,
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
}

fn pause(workers: &[Arc<Mutex<Worker>>]) -> Vec<MutexGuard<'_, Worker>> {
    workers.iter().map(|worker| worker.lock().expect("a job has failed")).collect()
}

impl Load {
    pub fn start(entry: &EntryPort) -> Self {
        let (mut threads, stop) = (Vec::new(), Arc::<AtomicBool>::default());
        let mut spawn = |job| {
            let worker = Arc::new(Mutex::new(Worker { job, router: Router::new(entry) }));
            let (shared, stop) = (worker.clone(), stop.clone());
            threads.push(std::thread::spawn(move || {
                while !stop.load(Relaxed) {
                    if let Ok(Worker { job, router }) = shared.lock().as_deref_mut() {
                        job.step(router);
                    }
                    std::thread::sleep(BREATH);
                }
            }));
            worker
        };
        let modelled = jobs::modelled(entry).into_iter().map(&mut spawn).collect();
        let others = jobs::others(entry).into_iter().map(&mut spawn).collect();
        Self { modelled, others, threads, stop }
    }

    /// Replication is asynchronous, and a write that no replica has yet is not the module's to keep.
    /// So the jobs with a model wait while a server is killed. The others write and read on.
    pub fn without_modelled_writes(&self, kill: impl FnOnce()) {
        let mut paused = pause(&self.modelled);
        kill();
        paused.iter_mut().for_each(|worker| worker.router.disconnect());
    }

    /// It ends by closing every inbox, of which nothing may then be left.
    pub fn audit(&self, topology: &dyn Topology) {
        let mut paused = [pause(&self.modelled), pause(&self.others)];
        topology.await_replicas();
        for tag in TAGS {
            let [_, replica] = topology.copies_of(tag);
            jobs::check_no_inboxes(replica);
        }
        for worker in paused.iter_mut().flatten() {
            worker.job.audit(topology);
            worker.router.disconnect();
        }
        topology.nodes().iter().for_each(jobs::check_no_inboxes);
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let failed = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        assert!(failed == 0 || std::thread::panicking(), "a job has failed");
    }
}
