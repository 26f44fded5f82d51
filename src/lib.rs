//! expset: a Redis module that gives each member of a set its own lifetime.
//!
//! Calls go down this list. `docs/design.md` has the map.
//!
//! 1. `commands` and `active_expire`: the two ways in, clients and the timer
//! 2. `set`: an expiring set, and the one place where it changes
//! 3. `tracker`, `pending`, `config`, `stats`: what outlives a callback
//! 4. `server`: the module API, and all unsafe code
//! 5. `args`, `format`, `rules`, `schedule`, `error`: pure logic

mod active_expire;
mod args;
mod commands;
mod config;
mod error;
mod format;
mod pending;
mod rules;
mod schedule;
mod server;
mod set;
mod stats;
mod tracker;

use std::ffi::CStr;

use format::time::Millis;
use server::{Command, Context, Event, KeyEvent, Loader, Module, Str};

/// A database's number, as `SELECT` takes it.
type Db = i32;

struct Expset;

server::export_module!(Expset);

impl Module for Expset {
    const NAME: &'static CStr = c"expset";
    /// As `MODULE LIST` shows it: 1.2.3 is 10203.
    const VERSION: i32 = number(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + number(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + number(env!("CARGO_PKG_VERSION_PATCH"));
    const COMMANDS: &'static [Command] = commands::ALL;

    fn register_configs(loader: &Loader<Self>) -> bool {
        config::register(loader)
    }

    fn on_loaded(ctx: &Context) {
        active_expire::watch_for_feeds(ctx);
        // Rules do not survive an unload, and their absence is otherwise silent.
        server::log_notice(&format!("loaded with {} rules", config::rule_count()));
    }

    fn on_heartbeat(ctx: &mut Context, period: Millis) {
        active_expire::on_heartbeat(ctx, period);
    }

    fn on_timer(ctx: &mut Context) {
        active_expire::run_slice(ctx);
    }

    fn after_command(ctx: &mut Context) {
        active_expire::run_pending_work(ctx);
    }

    fn on_event(ctx: &Context, event: Event) {
        active_expire::on_event(ctx, event);
    }

    fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
        active_expire::on_key_event(ctx, event, key);
    }

    fn info(now: Millis) -> Vec<(&'static CStr, u64)> {
        let digest = [(c"rules_digest", config::rules_digest())];
        active_expire::gauges(now).into_iter().chain(stats::counters()).chain(digest).collect()
    }

    fn reset() {
        active_expire::reset();
        config::reset();
        stats::reset();
    }
}

const fn number(digits: &str) -> i32 {
    match i32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("cargo only accepts numeric versions"),
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..Default::default()
    }
}
