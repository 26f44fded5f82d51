//! Replicas follow their primary's rules, so that a promoted one goes on as it did.
//!
//! A primary sends its rules when a replica attaches and when they change. It also repeats them,
//! because it does not hear of a replica that attaches to one of its replicas.

use crate::config;
use crate::error::Quoted;
use crate::format::time::Millis;
use crate::server::{Context, Timer, log_notice, log_warning, server_info};
use crate::state::{self, Received, State, may_write};

const REPEAT_PERIOD: Millis = 10_000;

/// For each heartbeat, and each change of role or rules.
pub(super) fn refresh(state: &mut State, ctx: &Context, rules_changed: bool) {
    let rules = &mut state.primary_rules;
    ctx.listen_to_primary(!ctx.is_primary());
    if ctx.is_primary() {
        rules.received = None;
        rules.differ &= !rules_changed;
        let is_old = (ctx.live_time() - rules.sent_at).abs() >= REPEAT_PERIOD;
        rules.is_owed |= rules_changed || (is_old && config::rule_count() > 0);
        if rules.is_owed && may_write(ctx) {
            ctx.start_timer(Timer::Rules, 0);
        }
    } else if let Some(Received { text, digest }) = &rules.received {
        let differ = *digest != Some(config::rules_digest());
        if differ && !rules.differ {
            let (own, theirs) = (Quoted::new(&config::rules_text()), Quoted::new(text));
            log_warning(&format!(
                "this replica keeps its rules, {own}, but its primary has {theirs}"
            ));
        }
        rules.differ = differ;
    }
}

/// For the timer.
pub fn send(ctx: &Context) {
    if !may_write(ctx) {
        return;
    }
    // The server counts whatever is replicated as a change to be saved.
    if server_info(c"replication", c"connected_slaves").is_some_and(|count| count != "0") {
        ctx.tell_replicas(&config::rules_text());
    }
    state::with(|state| {
        (state.primary_rules.is_owed, state.primary_rules.sent_at) = (false, ctx.live_time());
    });
}

pub fn receive(text: &[u8]) {
    let before = state::with(|state| state.primary_rules.received.take());
    let own = Some(config::rules_digest());
    let follows = config::rule_count() == 0 || before.as_ref().is_some_and(|old| old.digest == own);
    let digest = match before {
        Some(old) if old.text == text => old.digest,
        _ => {
            // A new difference is logged too.
            state::with(|state| state.primary_rules.differ = false);
            let complain = |why: &_| log_warning(&format!("cannot use the primary's rules: {why}"));
            config::digest_of_rules(text).inspect_err(complain).ok()
        }
    };
    if follows && digest.is_some() && digest != own && config::set_rules(text).is_ok() {
        log_notice(&format!("took {} rules from the primary", config::rule_count()));
    }
    let received = Received { text: text.to_vec(), digest };
    state::with(|state| state.primary_rules.received = Some(received));
}
