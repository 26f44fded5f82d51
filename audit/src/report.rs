//! The result of an audit. `--json` prints it as it is, and the text is made from it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::findings::{Ages, Amount, Judgement, Verdict, judge};
use crate::printable;
use crate::scores::{DAY, HOUR, MINUTE, MOMENTS, SKEW, Unit};
use crate::server::Deployment;
use crate::survey::{ExpiringSet, Group, Survey};

/// The module takes no more. Leaving out the last rules is safe, as exceptions come first.
const MOST_RULES: usize = 256;
const MOST_RULE_BYTES: usize = 64 * 1024;
const WINDOWS: [i64; 5] = [MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY];

#[derive(Serialize)]
pub struct Report {
    /// Those that were read.
    pub nodes: Vec<String>,
    pub module: bool,
    pub sorted_sets: u64,
    /// The most memory first.
    pub patterns: Vec<Pattern>,
    /// The rules that need no choice of window, with their exceptions, as a value for `expset.rules`.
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
    pub proposal: Option<Proposal>,
}

/// The members whose times are in a span, in seconds from now.
#[derive(Serialize)]
pub struct Age {
    pub after: Option<i64>,
    pub until: i64,
    pub members: u64,
}

#[derive(Serialize)]
pub struct Proposal {
    /// It ends in `...` where the window is the user's to choose.
    pub rule: String,
    /// Rules that must come first, since the glob reaches into other patterns.
    pub exceptions: Vec<String>,
    /// A rule that these keys have already, and which would hide a later one.
    pub rule_in_force: Option<String>,
    pub frees: Vec<Saving>,
}

#[derive(Serialize)]
pub struct Saving {
    /// In seconds. `None` for deadlines.
    pub window: Option<i64>,
    pub members: u64,
    pub bytes: u64,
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
        let groups = survey.groups.iter().filter(|group| group.tally.keys > 0);
        let mut patterns: Vec<_> = groups.map(|group| Pattern::new(group, &writer)).collect();
        let rules = writer.ready_rules(&patterns);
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
        let judgement = judge(glob, tally);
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
            proposal: writer.proposal(group, &judgement),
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

struct RuleWriter<'a> {
    groups: &'a [Group],
    /// If only one was read, a rule must keep out of the others.
    database: Option<i64>,
}

impl RuleWriter<'_> {
    fn rule(&self, group: &Group, clause: &str) -> String {
        match self.database {
            Some(database) => format!("{} DB {database} {clause}", group.glob),
            None => format!("{} {clause}", group.glob),
        }
    }

    fn proposal(&self, group: &Group, judgement: &Judgement) -> Option<Proposal> {
        let unit = judgement.unit?;
        let (kind, windows) = match (judgement.verdict, judgement.usual_window) {
            (Verdict::Deadlines, _) => ("DEADLINE".to_owned(), vec![None]),
            (Verdict::Sightings, usual) => {
                let window = usual.map_or("...".to_owned(), |seconds| seconds.to_string());
                (format!("WINDOW {window}"), WINDOWS.map(Some).to_vec())
            }
            _ => return None,
        };
        let saving = |window: Option<i64>| {
            let Amount { members, bytes } =
                group.tally.times(unit).ages.ending_in(..=-window.unwrap_or(0));
            Saving { window, members, bytes: bytes.round() as u64 }
        };
        Some(Proposal {
            rule: self.rule(group, &format!("ADOPT {} {kind}", unit.name())),
            exceptions: group
                .reaches
                .iter()
                .map(|other| self.rule(&self.groups[*other], "IGNORE"))
                .collect(),
            rule_in_force: group.tally.rule_in_force.as_deref().map(printable::escaped),
            frees: windows.into_iter().map(saving).collect(),
        })
    }

    /// `patterns` are those of the groups that have keys, in the groups' order.
    fn ready_rules(&self, patterns: &[Pattern]) -> String {
        let (mut rules, mut exceptions) = (Vec::new(), BTreeSet::<&String>::new());
        let groups: Vec<_> = self.groups.iter().filter(|group| group.tally.keys > 0).collect();
        for (group, pattern) in groups.into_iter().zip(patterns).rev() {
            let ignore = self.rule(group, "IGNORE");
            match &pattern.proposal {
                Some(proposal) if pattern.verdict == Verdict::Deadlines => {
                    exceptions.extend(&proposal.exceptions);
                    rules.push(proposal.rule.clone());
                }
                _ if exceptions.contains(&ignore) => rules.push(ignore),
                _ => {}
            }
        }
        let mut bytes = 0;
        let fits = |rule: &String| {
            bytes += rule.len() + "; ".len();
            bytes <= MOST_RULE_BYTES
        };
        rules.into_iter().rev().take(MOST_RULES).take_while(fits).collect::<Vec<_>>().join("; ")
    }
}

impl From<ExpiringSet> for LargeSet {
    fn from(ExpiringSet { live, key, database, expired, bytes }: ExpiringSet) -> Self {
        Self { key: printable::escaped(&key), database, live, expired, bytes }
    }
}
