//! How much of a token budget a gateway gets to use. The server's clock is moved by hand, so ten
//! minutes take a moment, and every run gives the same figures.

use harness::{Server, Setup};

use crate::report::Report;
use crate::rivals::shell;

const LIMIT: i64 = 100_000;
const WINDOW_MS: i64 = 60_000;
const WINDOWS: i64 = 10;
const STEP_MS: usize = 250;
/// A call uses 24% of its estimate on average, and never more than all of it.
const ESTIMATE: i64 = 4000;
const USE: std::ops::RangeInclusive<i64> = 100..=1820;
const MOST_IN_FLIGHT: usize = 100;
const USERS: usize = 10;

#[derive(Clone, Copy)]
enum Way {
    ReserveOnly,
    PeekThenForce,
    ReserveThenSettle,
}

struct Call {
    id: usize,
    started: i64,
    ends: i64,
    tokens: i64,
}

impl Call {
    /// The organisation's limit is the tight one.
    fn budgets(&self) -> [(String, i64); 3] {
        let user = format!("user:{}", self.id % USERS);
        [(user, LIMIT / 2), ("org".into(), LIMIT), ("model".into(), 2 * LIMIT)]
    }

    fn mallow(&self, server: &Server, option: &str, weight: i64) -> bool {
        let keys = self.budgets().map(|(key, _)| key).join(" ");
        let clauses = self.budgets().map(|(_, limit)| format!("WEIGHT {weight} {limit} 60"));
        let reply = server.ok(&format!("EXPSET.MALLOW 3 {keys} {option} {}", clauses.join(" ")));
        reply.items()[0].int() == 1
    }

    fn begin(&self, server: &Server, way: Way) -> bool {
        match way {
            Way::ReserveOnly => self.mallow(server, "", ESTIMATE),
            Way::PeekThenForce => self.mallow(server, "PEEK", ESTIMATE),
            Way::ReserveThenSettle => self.mallow(server, &format!("ID {}", self.id), ESTIMATE),
        }
    }

    fn finish(&self, server: &Server, way: Way) {
        let settle = |(key, _)| format!("EXPSET.SETTLE {key} {} {}", self.id, self.tokens);
        match way {
            Way::ReserveOnly => {}
            Way::PeekThenForce => _ = self.mallow(server, "FORCE", self.tokens),
            Way::ReserveThenSettle => server.load(self.budgets().map(settle)),
        }
    }
}

/// The calls that were let through, when there is always another that wants to start.
fn admitted(way: Way, mean_ms: i64) -> Vec<Call> {
    let (server, mut random) = (Setup::frozen().start(), fastrand::Rng::with_seed(1));
    let (mut done, mut in_flight) = (Vec::new(), Vec::<Call>::new());
    for now in (0..WINDOWS * WINDOW_MS).step_by(STEP_MS) {
        server.set_clock(now);
        let ended = in_flight.extract_if(.., |call| call.ends <= now);
        done.extend(ended.inspect(|call| call.finish(&server, way)));
        while in_flight.len() < MOST_IN_FLIGHT {
            let (id, ends) = (done.len() + in_flight.len(), now + random.i64(1..2 * mean_ms));
            let call = Call { id, started: now, ends, tokens: random.i64(USE) };
            if !call.begin(&server, way) {
                break;
            }
            in_flight.push(call);
        }
    }
    done.into_iter().chain(in_flight).collect()
}

pub fn run(report: &mut Report) {
    shell("scripts/deps.sh faketime");
    report.table(
        "Tokens really used, of 100,000 a minute, by calls that estimate 4,000 and use 960 on average",
        "Way | A call takes about | Over ten minutes | In the fullest 60 s",
    );
    for (name, way) in [
        ("Reserve the estimate", Way::ReserveOnly),
        ("`PEEK`, then `FORCE`", Way::PeekThenForce),
        ("Reserve, then `SETTLE`", Way::ReserveThenSettle),
    ] {
        for seconds in [1, 10] {
            let calls = admitted(way, seconds * 1000);
            let share = |from: i64, span: i64| {
                let within =
                    calls.iter().filter(|call| (from..from + span).contains(&call.started));
                let tokens: i64 = within.map(|call| call.tokens).sum();
                100.0 * tokens as f64 / (LIMIT * span / WINDOW_MS) as f64
            };
            let fullest =
                calls.iter().map(|call| share(call.started, WINDOW_MS)).fold(0.0, f64::max);
            let mean = share(0, WINDOWS * WINDOW_MS);
            report.row(&format!("{name} | {seconds} s | {mean:.0}% | {fullest:.0}%"));
        }
    }
}
