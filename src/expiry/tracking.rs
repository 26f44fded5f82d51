//! Putting a set into the schedule.

use std::sync::Arc;

use crate::config;
use crate::expiry::schedule::{Lane, SetInfo};
use crate::expiry::timer::Growth;
use crate::format::time::Deadline;
use crate::rules::Rule;
use crate::set::SetView;
use crate::state;

/// What the schedule keeps of a set, which is under `rule`.
pub fn info(set: &mut SetView<'_, '_>, rule: Option<&Arc<Rule>>, is_watched: bool) -> SetInfo {
    // Without a header, native readers see a late member. With a rule or a watch, others do.
    let prompt = set.header().is_none() || rule.is_some_and(|rule| rule.has_effect()) || is_watched;
    let lane = if prompt { Lane::Prompt } else { Lane::Lazy };
    SetInfo { size: set.key().probable_len(), header: set.header(), lane }
}

/// Makes sure that the timer visits the set by `deadline`.
pub fn track(set: &mut SetView<'_, '_>, deadline: Deadline, growth: Growth) {
    let key = set.name().bytes();
    let rule = set.header().and_then(|_| config::rule_for(set.key().context().db(), key));
    let is_watched = state::is_watched(set.key().context(), key);
    let info = info(set, rule.as_ref(), is_watched);
    state::with(|state| state.track(set.key().context(), key, deadline, info, growth));
}

pub fn track_as_found(set: &mut SetView<'_, '_>) {
    let deadline = set.first_work();
    track(set, deadline, Growth::Found);
}
