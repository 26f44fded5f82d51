//! The report, for a person.

use std::fmt::{Display, Formatter, Result};

use indicatif::{HumanBytes, HumanCount};

use crate::findings::{Leak, Leaks, Verdict};
use crate::printable;
use crate::proposal::{Proposal, Saving, Suggestion};
use crate::report::{Age, Pattern, Report};
use crate::scores::{DAY, HOUR, MINUTE, YEAR};

const BAR_WIDTH: u64 = 30;

pub struct Page<'a> {
    pub report: &'a Report,
    /// How many patterns each section lists.
    pub top: usize,
}

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let Report { nodes, module, sorted_sets, patterns, warnings, .. } = self.report;
        let (sets, with) =
            (counted(*sorted_sets, "sorted set"), if *module { "with" } else { "without" });
        writeln!(
            out,
            "Read {sets} on {}, {with} the module. Nothing was changed.",
            nodes.join(", ")
        )?;
        warnings.iter().try_for_each(|warning| writeln!(out, "WARNING: {warning}"))?;
        let plain = patterns.iter().filter(|pattern| pattern.verdict != Verdict::Expiring);
        let (proposed, rest): (Vec<_>, Vec<_>) =
            plain.partition(|pattern| pattern.suggestion.proposal.is_some());
        let (asked, others): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|pattern| pattern.suggestion.question.is_some());
        self.section(out, "Safe to adopt", &proposed)?;
        self.section(out, "For you to decide", &asked)?;
        self.section(out, "No rule proposed", &others)?;
        self.largest_sets(out)?;
        self.closing(out, !proposed.is_empty(), !asked.is_empty())
    }
}

impl Page<'_> {
    fn section(&self, out: &mut Formatter<'_>, title: &str, patterns: &[&Pattern]) -> Result {
        if !patterns.is_empty() {
            writeln!(out, "\n== {title}")?;
        }
        patterns.iter().take(self.top).try_for_each(|pattern| write_pattern(out, pattern))?;
        match patterns.len().saturating_sub(self.top) {
            0 => Ok(()),
            rest => writeln!(out, "\nAnd {}: see --top.", counted(rest as u64, "smaller pattern")),
        }
    }

    fn largest_sets(&self, out: &mut Formatter<'_>) -> Result {
        let sets = &self.report.largest_expiring_sets;
        if !sets.is_empty() {
            writeln!(out, "\n== The largest expiring sets\n")?;
            writeln!(out, "{:>13} {:>13} {:>11} {:>3}  key", "live", "expired", "memory", "db")?;
        }
        for set in sets {
            let [live, expired] =
                [set.live, set.expired].map(|count| HumanCount(count).to_string());
            let memory = HumanBytes(set.bytes).to_string();
            writeln!(
                out,
                "{live:>13} {expired:>13} {memory:>11} {:>3}  \"{}\"",
                set.database, set.key
            )?;
        }
        Ok(())
    }

    fn closing(&self, out: &mut Formatter<'_>, has_proposals: bool, has_questions: bool) -> Result {
        if !has_proposals && !has_questions {
            return writeln!(out, "\nThere is no rule to propose.");
        }
        writeln!(out, "\n== Before you adopt\n")?;
        writeln!(out, "A rule deletes members. Preview it with EXPSET.INFO.")?;
        if has_questions {
            writeln!(
                out,
                "\nIf code acts on a set's members when they fall due, as with a queue or a lease, a rule\n\
                 would delete its work. Nor adopt a set whose old members are meant to stay, as a timeline's\n\
                 are. For any other pattern, run again with --safe 'PATTERN' to get its rule."
            )?;
        }
        if !self.report.rules.is_empty() {
            let rules = printable::escaped(self.report.rules.as_bytes());
            writeln!(
                out,
                "\nThe safe DEADLINE rules, as a line for redis.conf. In redis-cli, put CONFIG SET before it.\n\
                 It replaces all rules, so put those that you have at its front:"
            )?;
            writeln!(out, "\n  expset.rules \"{rules}\"")?;
        }
        Ok(())
    }
}

fn write_pattern(out: &mut Formatter<'_>, pattern: &Pattern) -> Result {
    let (keys, members) = (counted(pattern.keys, "key"), counted(pattern.members, "member"));
    write!(out, "\n{}\n  {keys}, {members}, {}", pattern.pattern, HumanBytes(pattern.bytes))?;
    for (count, what) in
        [(pattern.keys_with_ttl, "with a key TTL"), (pattern.expiring_keys, "expiring already")]
    {
        if count > 0 {
            write!(out, ", {} {what}", HumanCount(count))?;
        }
    }
    if pattern.keys > 1 || pattern.largest_key != pattern.pattern {
        write!(out, ". The largest is \"{}\"", pattern.largest_key)?;
    }
    writeln!(out, ".\n  {}", pattern.reason)?;
    if let Some(unit) = pattern.unit {
        let kind = match pattern.verdict {
            Verdict::Deadlines => "Deadlines",
            Verdict::Sightings => "Sightings",
            _ => "Times",
        };
        writeln!(out, "  {kind} in {}:", unit.name())?;
        write_histogram(out, &pattern.ages)?;
    }
    pattern.leak.iter().try_for_each(|leak| write_leak(out, leak))?;
    let Suggestion { proposal, question } = &pattern.suggestion;
    if let Some(question) = question {
        write_savings(out, &question.frees, pattern.members)?;
        writeln!(out, "  {}", question.text)?;
    }
    proposal.iter().try_for_each(|proposal| write_proposal(out, proposal, pattern.members))
}

fn write_leak(out: &mut Formatter<'_>, leak: &Leak) -> Result {
    let (members, age) = (counted(leak.members, "member"), duration(leak.older_than));
    match leak.leaks {
        Leaks::Yes => writeln!(out, "  It leaks: {members} fell due over {age} ago."),
        Leaks::Maybe => writeln!(out, "  It may leak: it keeps {members} from over {age} ago."),
        Leaks::No => writeln!(
            out,
            "  Nothing leaks: members from over {age} ago are gone, or will go with their key."
        ),
    }
}

fn write_histogram(out: &mut Formatter<'_>, ages: &[Age]) -> Result {
    let most = ages.iter().map(|age| age.members).max().unwrap_or(0);
    for age in ages.iter().filter(|age| age.members > 0) {
        let span = match age.until {
            ..0 => format!("over {} ago", duration(-age.until)),
            0 => "in the last minute".to_owned(),
            _ => format!("up to {} ahead", duration(age.until)),
        };
        let bar = "#".repeat((age.members * BAR_WIDTH).div_ceil(most) as usize);
        writeln!(out, "    {span:<22} {:>13} {bar}", HumanCount(age.members).to_string())?;
    }
    Ok(())
}

fn write_savings(out: &mut Formatter<'_>, savings: &[Saving], of_members: u64) -> Result {
    for Saving { window, members, bytes } in savings.iter().filter(|saving| saving.members > 0) {
        let subject = window.map_or("A rule".into(), |window| {
            format!("A window of {} ({window})", duration(window))
        });
        let (share, members) = (members * 100 / of_members.max(1), counted(*members, "member"));
        writeln!(
            out,
            "    {subject} would free {members} ({share}%), about {}.",
            HumanBytes(*bytes)
        )?;
    }
    Ok(())
}

fn write_proposal(out: &mut Formatter<'_>, proposal: &Proposal, of_members: u64) -> Result {
    write_savings(out, &proposal.frees, of_members)?;
    writeln!(out, "  Rule: {}", proposal.rule)?;
    if !proposal.exceptions.is_empty() {
        writeln!(
            out,
            "    Its glob matches other patterns' keys. Put first: {}",
            proposal.exceptions.join("; ")
        )?;
    }
    if let Some(rule) = &proposal.rule_in_force {
        writeln!(out, "    These keys have a rule already, and only the first counts: \"{rule}\"")?;
    }
    Ok(())
}

fn duration(seconds: i64) -> String {
    let units = [(YEAR, "year"), (DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")];
    let (length, name) =
        units.into_iter().find(|(length, _)| seconds % length == 0).unwrap_or((1, "second"));
    counted((seconds / length) as u64, name)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
