//! The result of an audit. `--json` prints it as it is, and the text is made from it.

use std::cmp::Reverse;

use serde::Serialize;

use crate::findings::known::{self, Advice};
use crate::findings::{Ages, Leak, Verdict, judge};
use crate::printable;
use crate::proposal::{RuleWriter, Suggestion};
use crate::scores::{MOMENTS, SKEW, Unit};
use crate::server::Deployment;
use crate::survey::{ExpiringSet, Group, Survey};

#[derive(Serialize)]
pub struct Report {
    /// Those that were read.
    pub nodes: Vec<String>,
    pub module: bool,
    pub sorted_sets: u64,
    /// The most memory first.
    pub patterns: Vec<Pattern>,
    /// The safe rules that need no choice of window, with their exceptions, as a value for `expset.rules`.
    pub rules: String,
    pub largest_expiring_sets: Vec<LargeSet>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Pattern {
    pub pattern: String,
    pub keys: u64,
    pub members: u64,
    pub bytes: u64,
    pub keys_with_ttl: u64,
    pub expiring_keys: u64,
    pub largest_key: String,
    pub verdict: Verdict,
    pub reason: &'static str,
    pub unit: Option<Unit>,
    pub ages: Vec<Age>,
    pub leak: Option<Leak>,
    #[serde(flatten)]
    pub suggestion: Suggestion,
}

/// The members whose times are in a span, in seconds from now.
#[derive(Serialize)]
pub struct Age {
    pub after: Option<i64>,
    pub until: i64,
    pub members: u64,
}

#[derive(Serialize)]
pub struct LargeSet {
    pub key: String,
    pub database: i64,
    pub live: u64,
    pub expired: u64,
    pub bytes: u64,
}

impl Report {
    pub fn new(deployment: &Deployment, survey: Survey, database: Option<i64>) -> Self {
        let (sources, mut warnings) = (&deployment.sources, deployment.warnings());
        let writer = RuleWriter { groups: &survey.groups, database };
        let groups: Vec<_> = survey.groups.iter().filter(|group| group.tally.keys > 0).collect();
        let mut patterns: Vec<_> =
            groups.iter().map(|group| Pattern::new(group, &writer)).collect();
        let suggestions = patterns.iter().map(|pattern| &pattern.suggestion);
        let rules = writer.ready_rules(groups.into_iter().zip(suggestions));
        warnings.extend(survey.groups.iter().filter_map(|group| warning(group, &survey.groups)));
        patterns.sort_by_key(|pattern| Reverse((pattern.bytes, pattern.members)));
        if survey.stranded > 0 {
            warnings.push(format!(
                "Nothing evicts from the expiring sets on a node without the module. There are {}.",
                survey.stranded
            ));
        }
        let largest = survey.largest.into_sorted_vec().into_iter();
        Self {
            nodes: sources.iter().map(|source| source.node.address.clone()).collect(),
            module: sources.iter().any(|source| source.node.info.has_module()),
            sorted_sets: patterns.iter().map(|pattern| pattern.keys).sum(),
            patterns,
            rules,
            largest_expiring_sets: largest.map(|Reverse(set)| set.into()).collect(),
            warnings,
        }
    }
}

impl Pattern {
    fn new(group: &Group, writer: &RuleWriter) -> Self {
        let Group { glob, tally, .. } = group;
        let judgement = judge(glob, tally, group.is_named_safe);
        let leak = Leak::of(tally, &judgement);
        let suggestion = leak.as_ref().and_then(|leak| writer.suggest(group, &judgement, leak));
        Self {
            pattern: glob.to_string(),
            keys: tally.keys,
            members: tally.members,
            bytes: tally.bytes,
            keys_with_ttl: tally.keys_with_ttl,
            expiring_keys: tally.expiring_keys,
            largest_key: printable::escaped(&tally.largest.1),
            verdict: judgement.verdict,
            reason: judgement.reason,
            unit: judgement.unit,
            ages: judgement.unit.map(|unit| histogram(&tally.times(unit).ages)).unwrap_or_default(),
            leak,
            suggestion: suggestion.unwrap_or_default(),
        }
    }
}

fn histogram(ages: &Ages) -> Vec<Age> {
    let (mut rows, mut after) = (Vec::new(), None);
    // That moment serves only to tell deadlines from sightings.
    for until in MOMENTS.into_iter().filter(|moment| *moment != SKEW) {
        let members = ages.ending_in(after.map_or(i64::MIN, |after| after + 1)..=until).members;
        rows.push(Age { after: after.replace(until), until, members });
    }
    rows
}

/// Of a rule that does harm now, or of a `--safe` that had no effect.
fn warning(group: &Group, groups: &[Group]) -> Option<String> {
    let Group { glob, tally, is_named_safe, reaches } = group;
    match known::advice(glob) {
        Some(Advice::Never(reason)) if tally.adopted_keys > 0 => {
            Some(format!("A rule has adopted sets under {glob}. {reason}"))
        }
        Some(Advice::Never(reason)) if *is_named_safe => {
            Some(format!("--safe {glob} is ignored. {reason}"))
        }
        _ if !is_named_safe || tally.keys > 0 => None,
        _ if reaches.is_empty() => Some(format!("--safe {glob} matches no sorted set.")),
        _ => {
            let others: Vec<_> =
                reaches.iter().map(|other| groups[*other].glob.to_string()).collect();
            Some(format!(
                "--safe {glob} has no keys of its own. They are under {}.",
                others.join(", ")
            ))
        }
    }
}

impl From<ExpiringSet> for LargeSet {
    fn from(ExpiringSet { live, key, database, expired, bytes }: ExpiringSet) -> Self {
        Self { key: printable::escaped(&key), database, live, expired, bytes }
    }
}
