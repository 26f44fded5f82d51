//! expset: a Redis module that gives each member of a set its own lifetime.
//!
//! `docs/design.md` starts with a map of the code. Calls go down it, and `tests/layers.rs` checks that.

mod args;
mod budget;
mod clock;
mod commands;
mod config;
mod db;
mod error;
mod expiry;
mod follow;
mod format;
mod inbox;
mod lease;
mod limit;
mod notify;
mod plan;
mod random;
mod rules;
mod served_slots;
mod server;
mod set;
mod state;
mod stats;
mod tables;
mod test_panic;
mod waiting;
mod write;

use std::ffi::CStr;

use error::Result;
use format::time::Millis;
use server::{
    ClientId, Command, Context, Event, KeyEvent, Loader, Module, Replies, Str, Ticket, Timer,
};
use state::Role;

/// In case something has changed that raises no event, such as a `SET` over a set. They are few
/// enough for any command to try them all before its own turn.
const WAITERS_POLLED_PER_HEARTBEAT: usize = 32;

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
        test_panic::read_environment();
        follow::server_events::watch_for_feeds(ctx);
        // A restart loses rules that were never saved, and their absence is otherwise silent.
        server::log_notice(&format!("loaded with {} rules", config::rule_count()));
    }

    fn on_heartbeat(ctx: &mut Context, period: Millis) {
        state::with(|state| {
            state.heartbeat(period);
            state.scan.look_for_arrivals();
            state.sweep_credit = expiry::sweep::credit_for(period);
            state.waiters.poll(WAITERS_POLLED_PER_HEARTBEAT);
            inbox::on_heartbeat(state, ctx);
            follow::server_events::refresh(state, ctx);
        });
        Self::after_command(ctx);
        notify::reset::retry_some(ctx);
        follow::maxmemory::on_heartbeat();
        follow::slots::on_heartbeat(ctx);
    }

    fn on_timer(ctx: &mut Context, timer: Timer) {
        match timer {
            Timer::Expiry => expiry::run_slice(ctx),
            Timer::Rules => follow::primary_rules::send(ctx),
            Timer::Waiters => {
                state::with(|state| state.stop_waiters_timer(ctx));
                // First, so that the waiters of an inbox that has ended make way.
                inbox::on_timer(ctx);
                waiting::on_timer(ctx);
            }
        }
        // Another timer for this would cost a millisecond.
        waiting::unblock_clients(ctx);
    }

    fn after_command(ctx: &mut Context) {
        follow::discover::inspect_arrivals(ctx);
        follow::repair::run_all(ctx);
        notify::reset::write_fresh(ctx);
    }

    fn on_event(ctx: &Context, event: Event) {
        follow::server_events::on_event(ctx, event);
    }

    fn on_unseen_load(ctx: &mut Context) {
        follow::server_events::on_unseen_load(ctx);
    }

    fn on_primary_message(ctx: &Context, rules: &[u8]) {
        follow::primary_rules::receive(rules);
        Self::on_event(ctx, Event::ConfigChanged);
    }

    fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
        follow::on_key_event(ctx, event, key);
    }

    fn on_unblocked(ctx: &mut Context, out: &mut Replies, ticket: Ticket) -> Option<Result<()>> {
        inbox::on_unblocked(ctx, out, &commands::DELIVERY, ticket)
            .or_else(|| Some(waiting::on_unblocked(ctx, ticket)?.map(|reply| out.send(reply))))
    }

    fn on_blocked_client_gone(ctx: &Context, ticket: Ticket) {
        inbox::on_reader_gone(ticket);
        waiting::leave(ctx, ticket);
    }

    fn on_disconnected(ctx: &Context, client: ClientId) {
        inbox::on_disconnected(ctx, client);
    }

    fn is_watched(name: &[u8]) -> bool {
        state::has_watches() && state::with(|state| state.inboxes.is_watched_anywhere(name))
    }

    fn info(now: Millis) -> Vec<(&'static CStr, u64)> {
        // There are none in the report of a crash while the state is in use.
        let gauges = state::try_with(|state| {
            let is_idle = state.role == Role::Idle;
            [
                (c"tracked_keys", state.schedule.due_len() as u64),
                (c"lag_ms", if is_idle { 0 } else { state.schedule.lag(now).unsigned_abs() }),
                (c"scanning", (state.role == Role::Unknown || state.is_scanning()).into()),
                (c"rules_differ", state.primary_rules.differ.into()),
                (c"allkeys_policy", follow::maxmemory::may_evict_sets().into()),
                (c"waiting", state.waiters.len() as u64),
                (c"inboxes", state.inboxes.len() as u64),
                (c"watches", state.inboxes.watch_count() as u64),
                (c"inbox_bytes", state.inboxes.bytes() as u64),
            ]
        });
        let digest = [(c"rules_digest", config::rules_digest())];
        gauges.into_iter().flatten().chain(stats::counters()).chain(digest).collect()
    }

    fn on_load_failed() {
        config::reset();
        test_panic::reset();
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
