//! What to do about a pattern: a rule if it is safe, and if not, a question.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::findings::{Amount, Judgement, Leak, Leaks};
use crate::printable;
use crate::scores::{DAY, HOUR, MINUTE, Reading};
use crate::survey::Group;

/// The module takes no more. Leaving out the last rules is safe, as exceptions come first.
const MOST_RULES: usize = 256;
const MOST_RULE_BYTES: usize = 64 * 1024;
const WINDOWS: [i64; 5] = [MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY];

/// A pattern has at most one of the two, and neither if nothing leaks.
#[derive(Default, Serialize)]
pub struct Suggestion {
    pub proposal: Option<Proposal>,
    pub question: Option<Question>,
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

/// It holds no rule, so that there is none to paste by mistake.
#[derive(Serialize)]
pub struct Question {
    pub text: &'static str,
    pub frees: Vec<Saving>,
}

#[derive(Serialize)]
pub struct Saving {
    /// In seconds. `None` for deadlines.
    pub window: Option<i64>,
    pub members: u64,
    pub bytes: u64,
}

pub struct RuleWriter<'a> {
    pub groups: &'a [Group],
    /// If only one was read, a rule must keep out of the others.
    pub database: Option<i64>,
}

impl RuleWriter<'_> {
    fn rule(&self, group: &Group, clause: &str) -> String {
        match self.database {
            Some(database) => format!("{} DB {database} {clause}", group.glob),
            None => format!("{} {clause}", group.glob),
        }
    }

    pub fn suggest(&self, group: &Group, judgement: &Judgement, leak: &Leak) -> Option<Suggestion> {
        if leak.leaks == Leaks::No {
            return None;
        }
        let unit = judgement.unit?;
        // Even a known program's window is a setting, which the server does not show.
        let (kind, windows) = match judgement.reading? {
            Reading::Deadlines => ("DEADLINE", vec![None]),
            Reading::Sightings { usual_window: None } => ("WINDOW ...", WINDOWS.map(Some).to_vec()),
            Reading::Sightings { usual_window } => ("WINDOW ...", vec![usual_window]),
        };
        let saving = |window: Option<i64>| {
            let Amount { members, bytes } =
                group.tally.times(unit).ages.ending_in(..=-window.unwrap_or(0));
            Saving { window, members, bytes: bytes.round() as u64 }
        };
        let frees = windows.into_iter().map(saving).collect();
        if !judgement.is_safe {
            let text = "Does any code act on these members when they fall due?";
            return Some(Suggestion { proposal: None, question: Some(Question { text, frees }) });
        }
        let exceptions =
            group.reaches.iter().map(|other| self.rule(&self.groups[*other], "IGNORE"));
        let proposal = Proposal {
            rule: self.rule(group, &format!("ADOPT {} {kind}", unit.name())),
            exceptions: exceptions.collect(),
            rule_in_force: group.tally.rule_in_force.as_deref().map(printable::escaped),
            frees,
        };
        Some(Suggestion { proposal: Some(proposal), question: None })
    }

    /// The proposals that need no window. `suggestions` are in the groups' order.
    pub fn ready_rules<'a>(
        &self,
        suggestions: impl DoubleEndedIterator<Item = (&'a Group, &'a Suggestion)>,
    ) -> String {
        let (mut rules, mut exceptions) = (Vec::new(), BTreeSet::<&String>::new());
        for (group, suggestion) in suggestions.rev() {
            let ignore = self.rule(group, "IGNORE");
            match &suggestion.proposal {
                Some(proposal) if proposal.frees.iter().all(|saving| saving.window.is_none()) => {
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
