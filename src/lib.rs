//! expset: a Redis module that gives each member of a set its own lifetime.
//!
//! Calls go down this list, and `model` is used by all:
//! `commands`, `eviction`, `set`, `config` and `stats`, `server`. See `docs/design.md`.

mod commands;
mod config;
mod eviction;
mod model;
mod server;
mod set;
mod stats;

use std::ffi::CStr;

use model::time::Millis;
use server::{Command, Context, Event, KeyEvent, Loader, Module, Str};

struct Expset;

server::export_module!(Expset);

impl Module for Expset {
    const NAME: &'static CStr = c"expset";
    /// As `MODULE LIST` shows it: 1.2.3 is 10203.
    const VERSION: i32 = number(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + number(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + number(env!("CARGO_PKG_VERSION_PATCH"));
    const COMMANDS: &'static [Command] = commands::TABLE;

    fn register_configs(loader: &Loader<Self>) -> bool {
        config::register(loader)
    }

    fn on_loaded() {
        // Rules do not survive an unload, and their absence is otherwise silent.
        server::log_notice(&format!("loaded with {} rules", config::rule_count()));
    }

    fn before_command(ctx: &mut Context, args: &[&Str]) {
        eviction::run_repairs_for(ctx, args);
    }

    fn after_command(ctx: &mut Context) {
        eviction::run_repairs(ctx);
    }

    fn on_event(ctx: &Context, event: Event) {
        eviction::on_event(ctx, event);
    }

    fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
        eviction::on_key_event(ctx, event, key);
    }

    fn info(now: Millis) -> Vec<(&'static CStr, u64)> {
        eviction::gauges(now).into_iter().chain(stats::counters()).collect()
    }

    fn reset() {
        eviction::reset();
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
