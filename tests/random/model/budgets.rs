//! IDs, settlements, several keys and waiters, with resends, against the [`Ledger`].

use fastrand::Rng;
use harness::{Server, Setup};

use super::commands::seconds;
use super::ledger::{Clause, LONGEST, Ledger, Request, is_weighted};
use crate::native::headers::with_plain_replica;
use crate::waiting::waiter::{Waiter, await_waiters, frozen, is_grant};

const KEYS: [&str; 4] = ["weighted:1", "weighted:2", "counted:1", "counted:2"];

fn scale(key: &str) -> i64 {
    if is_weighted(key) { 1000 } else { 4 }
}

fn random_request(random: &mut Rng, step: usize) -> Request {
    let mut keys = KEYS;
    random.shuffle(&mut keys);
    let count = random.choice([1, 1, 1, 2, 3]).unwrap();
    let clause = |key| {
        let unit = scale(key);
        let limits = [(unit, 10), (2 * unit, 100), (4 * unit, LONGEST)][random.usize(..3)..].into();
        let amount = if count == 1 && random.u8(..12) == 0 { 0 } else { random.i64(1..=unit) };
        Clause { key, amount, limits }
    };
    Request {
        clauses: keys.into_iter().take(count).map(clause).collect(),
        id: (random.u8(..5) > 0).then(|| format!("r{step}")),
        mode: random.choice(["", "", "", "", "", "", "PEEK", "FORCE"]).unwrap(),
    }
}

struct Budgets<'s> {
    server: &'s Server,
    ledger: Ledger,
    /// Each waits on one key.
    queue: Vec<(Request, Waiter)>,
    waits_granted: usize,
}

impl Budgets<'_> {
    /// When the last of the waiters at the head of this request's queues could pass.
    fn queue_ahead_of(&self, request: &Request) -> Option<i64> {
        let head = |clause: &Clause| {
            let (waiting, _) =
                self.queue.iter().find(|(waiting, _)| waiting.clauses[0].key == clause.key)?;
            (clause.amount > 0).then(|| self.ledger.judge(waiting).retry_ms())
        };
        let passes = request.mode == "FORCE" || self.ledger.is_repeat(request);
        request.clauses.iter().filter(|_| !passes).filter_map(head).max()
    }

    fn own_wait(&self, request: &Request) -> i64 {
        if self.ledger.is_repeat(request) { 0 } else { self.ledger.judge(request).retry_ms() }
    }

    fn ask(&mut self, request: &Request, by_allow: bool) {
        let command = if by_allow { request.allow() } else { request.mallow("") };
        if let Some(ahead) = self.queue_ahead_of(request) {
            let reply = self.server.ok(&command);
            let retry_ms = reply.items()[if by_allow { 2 } else { 1 }].int();
            let soonest = ahead.max(self.own_wait(request));
            return assert!(
                !is_grant(&reply) && retry_ms >= soonest,
                "{command}: {reply}, not {soonest}"
            );
        }
        let verdict = self.ledger.call(request);
        let reply = if by_allow { verdict.as_allow_reply() } else { verdict.as_mallow_reply() };
        self.server.check(&format!("{command} => {reply}"));
    }

    fn wait(&mut self, request: Request) {
        let (command, wait) = (request.mallow("WAIT inf"), self.own_wait(&request));
        if wait == 0 && self.queue_ahead_of(&request).is_none() {
            self.server
                .check(&format!("{command} => {}", self.ledger.call(&request).as_mallow_reply()));
        } else if request.clauses.len() == 1 {
            self.queue.push((request, Waiter::start(self.server, &command)));
        } else if self.queue.is_empty() {
            // `src/waiting/simulation.rs` has such calls among others. Here it waits alone.
            let waiter = Waiter::start(self.server, &command);
            self.advance(wait - 1);
            waiter.assert_waiting(self.server);
            self.advance(1);
            assert_eq!(waiter.granted().to_string(), self.ledger.call(&request).as_mallow_reply());
        }
    }

    fn advance(&mut self, millis: i64) {
        self.ledger.now += millis;
        self.server.set_clock(self.ledger.now);
    }

    fn serve(&mut self) {
        for (request, waiter) in std::mem::take(&mut self.queue) {
            if self.own_wait(&request) == 0 && self.queue_ahead_of(&request).is_none() {
                self.ledger.call(&request);
                waiter.granted();
                self.waits_granted += 1;
            } else {
                self.queue.push((request, waiter));
            }
        }
        await_waiters(self.server, self.queue.len());
    }
}

/// Settles in the model, and returns the line of a script that checks the server.
fn settle(ledger: &mut Ledger, key: &'static str, id: &str, amount: i64) -> String {
    format!("EXPSET.SETTLE {key} {id} {amount} => {}", u8::from(ledger.settle(key, id, amount)))
}

fn count(ledger: &Ledger, key: &str, window: i64) -> String {
    let (sum, members) = (ledger.sum(key, window), ledger.members(key));
    format!("EXPSET.SUM {key} WITHIN {} => {sum}\nEXPSET.CARD {key} => {members}", seconds(window))
}

fn assert_nothing_is_left(server: &Server, now: i64) {
    server.set_clock(now + LONGEST);
    server.check("CONFIG SET expset.active-expire yes\nDBSIZE ~> 0");
}

fn agrees_on_several_keys(setup: Setup, seed: u64) {
    let (server, mut random, mut sent) = (&setup.start(), Rng::with_seed(seed), Vec::new());
    let mut budgets =
        Budgets { server, ledger: Ledger::default(), queue: Vec::new(), waits_granted: 0 };
    for step in 0..2000 {
        if sent.is_empty() || random.u8(..3) > 0 {
            sent.push(random_request(&mut random, step));
        }
        let back = random.choice([1, 1, 1, 1, 4, 30]).unwrap();
        let request = sent[random.usize(sent.len().saturating_sub(back)..sent.len())].clone();
        let earlier = random.choice(&sent[sent.len().saturating_sub(12)..]).unwrap();
        match (random.u8(..20), &earlier.id) {
            (0..5, _) if request.mode.is_empty() && budgets.queue.len() < 6 => {
                budgets.wait(request)
            }
            (0..11, _) => budgets.ask(&request, request.clauses.len() == 1 && random.bool()),
            (11..16, Some(id)) => {
                let key = random.choice(&earlier.clauses).unwrap().key;
                let amount = random.i64(-scale(key) / 2..2 * scale(key)).max(0);
                server.check(&settle(&mut budgets.ledger, key, id, amount));
                let is_refunded = |(waiting, _): &mut (Request, _)| {
                    amount == 0 && waiting.id == earlier.id && waiting.clauses[0].key == key
                };
                budgets.queue.extract_if(.., is_refunded).for_each(|(_, one)| _ = one.refused());
            }
            (16, _) if !budgets.queue.is_empty() => {
                budgets.queue.remove(random.usize(..budgets.queue.len()));
            }
            _ => budgets.advance(random.choice([1, 1, 9, 10, 40, 90, 200]).unwrap()),
        }
        budgets.serve();
        server.check(&count(
            &budgets.ledger,
            random.choice(KEYS).unwrap(),
            random.i64(1..1500).min(LONGEST),
        ));
    }
    assert!(budgets.waits_granted > 30, "{}", budgets.waits_granted);
    budgets.queue.clear();
    await_waiters(server, 0);
    assert_nothing_is_left(server, budgets.ledger.now);
}

#[test]
fn several_keys_with_the_timer_on() {
    agrees_on_several_keys(frozen(), 1);
}

#[test]
fn several_keys_with_the_timer_off_and_skiplists() {
    agrees_on_several_keys(frozen().timer_off().config("zset-max-listpack-entries 0"), 2);
}

/// One set that grows past 16^3 live calls and turns over, so its corrections span several levels.
fn agrees_on_a_large_set(server: &Server, seed: u64) {
    const KEY: &str = KEYS[0];
    let (mut ledger, mut random, mut most) = (Ledger::default(), Rng::with_seed(seed), 0);
    for round in 0..90 {
        let mut script = Vec::new();
        for n in round * 100..(round + 1) * 100 {
            // Most calls only have to pass, which spares the model a sum of its own for each.
            let clause =
                Clause { key: KEY, amount: random.i64(0..1000), limits: vec![(1 << 40, LONGEST)] };
            let id = (round > 2 && random.u8(..8) > 0).then(|| format!("r{n}"));
            let request = Request { clauses: vec![clause], id, mode: "" };
            script.push(request.allow());
            ledger.record(&request);
        }
        for _ in 0..40 {
            let id = format!("r{}", random.usize(..(round + 1) * 100));
            let amount = random.choice([0, 1, 500, 70_000]).unwrap();
            script.push(settle(&mut ledger, KEY, &id, amount));
        }
        for _ in 0..6 {
            // The limit is below what the window holds, so the time to retry lies anywhere in it.
            let window = random.i64(1..1500).min(LONGEST);
            let limits = vec![(random.i64(1..=ledger.sum(KEY, window).max(1)), window)];
            let id = Some(format!("r{}", random.usize(..(round + 1) * 500)));
            let request =
                Request { clauses: vec![Clause { key: KEY, amount: 1, limits }], id, mode: "PEEK" };
            script.push(format!(
                "{} => {}",
                request.mallow(""),
                ledger.call(&request).as_mallow_reply()
            ));
            script.extend(count(&ledger, KEY, window).lines().map(Into::into));
        }
        let lines = script.iter().map(|line| line.split_once(" => ").unwrap_or((line, "")));
        let replies = server.pipeline(lines.clone().map(|(command, _)| command.into()));
        for ((command, expected), reply) in lines.zip(replies) {
            let right =
                if expected.is_empty() { is_grant(&reply) } else { reply.matches(expected) };
            assert!(right, "round {round}: {command}\n expected: {expected}\n received: {reply}");
        }
        most = most.max(ledger.members(KEY));
        ledger.now += random.choice([0, 1, 20, 59]).unwrap();
        server.set_clock(ledger.now);
    }
    assert!(most > 4096 && ledger.now > LONGEST, "{most} calls by {} ms", ledger.now);
}

#[test]
fn a_large_set_with_the_timer_on_and_a_replica() {
    with_plain_replica(frozen(), |server| agrees_on_a_large_set(server, 3));
}

#[test]
fn a_large_set_with_the_timer_off() {
    let server = frozen().timer_off().start();
    agrees_on_a_large_set(&server, 4);
    assert_nothing_is_left(&server, server.now() - harness::T0);
}
