//! A semaphore whose slots free themselves when a holder dies.
//!
//! Run it with `cargo run --example semaphore`. It connects to `REDIS_URL`.

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use redis::{Connection, RedisResult};

/// A holder's name must be unique: acquiring under a live name renews that slot.
struct Semaphore {
    connection: Connection,
    key: String,
    slots: u32,
    lease: Duration,
}

impl Semaphore {
    /// False while every slot is taken.
    fn acquire(&mut self, holder: &str) -> RedisResult<bool> {
        self.add(holder).arg("MAXCARD").arg(self.slots).query(&mut self.connection)
    }

    /// False once the lease has run out: stop working, since another may have the slot.
    fn renew(&mut self, holder: &str) -> RedisResult<bool> {
        self.add(holder).arg("XX").query(&mut self.connection)
    }

    /// False if the lease had already run out.
    fn release(&mut self, holder: &str) -> RedisResult<bool> {
        redis::cmd("EXPSET.REM").arg(&self.key).arg(holder).query(&mut self.connection)
    }

    fn add(&self, holder: &str) -> redis::Cmd {
        let mut command = redis::cmd("EXPSET.ADD");
        command.arg(&self.key).arg(holder).arg(self.lease.as_secs_f64());
        command
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("REDIS_URL").unwrap_or_else(|_| "redis://127.0.0.1:6390".into());
    let mut semaphore = Semaphore {
        connection: redis::Client::open(url)?.get_connection()?,
        key: format!("example:semaphore:{}", process::id()),
        slots: 2,
        lease: Duration::from_secs(2),
    };

    check("alice acquires", semaphore.acquire("alice")?, true);
    check("bob acquires", semaphore.acquire("bob")?, true);
    check("carol acquires", semaphore.acquire("carol")?, false);

    println!("bob hangs, alice keeps renewing, carol keeps trying");
    let deadline = Instant::now() + Duration::from_secs(10);
    while !semaphore.acquire("carol")? {
        assert!(semaphore.renew("alice")?, "alice lost her slot");
        assert!(Instant::now() < deadline, "bob's slot never came free");
        thread::sleep(Duration::from_millis(50));
    }
    println!("carol got bob's slot");

    check("bob renews", semaphore.renew("bob")?, false);
    check("alice releases", semaphore.release("alice")?, true);
    check("bob acquires", semaphore.acquire("bob")?, true);
    check("bob releases", semaphore.release("bob")?, true);
    check("carol releases", semaphore.release("carol")?, true);
    Ok(())
}

fn check(step: &str, outcome: bool, expected: bool) {
    println!("{step}: {}", if outcome { "ok" } else { "refused" });
    assert_eq!(outcome, expected, "{step}");
}
