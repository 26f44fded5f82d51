//! Says what the sets under one glob are. A wrong rule deletes data, so any doubt means no rule.

use serde::Serialize;

use super::known::{self, Advice};
use super::tally::{Ages, Tally};
use crate::patterns::Glob;
use crate::scores::{HOUR, MINUTE, Reading, SKEW, Unit, YEAR};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Deadlines,
    Sightings,
    /// Times, but it is not clear what they say.
    Unclear,
    Mixed,
    KnownProgram,
    Queue,
    Timeline,
    Geo,
    Numbers,
    Expiring,
}

pub struct Judgement {
    pub verdict: Verdict,
    /// Of the scores, if they are times.
    pub unit: Option<Unit>,
    pub reason: &'static str,
    /// `None` if no rule could fit the sets.
    pub reading: Option<Reading>,
    /// Scores cannot show this. It takes a known program, or the user's word.
    pub is_safe: bool,
}

impl Judgement {
    fn new(verdict: Verdict, unit: Option<Unit>, reason: &'static str) -> Self {
        Self { verdict, unit, reason, reading: None, is_safe: false }
    }
}

pub fn judge(glob: &Glob, tally: &Tally, is_named_safe: bool) -> Judgement {
    if tally.plain_keys() == 0 {
        return Judgement::new(Verdict::Expiring, None, "These are expiring sets already.");
    }
    let (name, unit) = (Name::of(glob), common_unit(tally));
    match (known::advice(glob), unit) {
        (Some(Advice::Never(reason)), _) => Judgement::new(Verdict::KnownProgram, unit, reason),
        (Some(Advice::Safe(program)), Some(_)) if program.wrote(tally) => {
            let verdict = match program.reading {
                Reading::Deadlines => Verdict::Deadlines,
                Reading::Sightings { .. } => Verdict::Sightings,
            };
            let reading = Some(program.reading);
            Judgement { verdict, unit, reason: program.reason, reading, is_safe: true }
        }
        (_, Some(unit)) => judge_times(&name, tally, unit, is_named_safe),
        (_, None) => judge_others(&name, tally),
    }
}

/// The unit of nearly all the sets, if a rule in it would leave the others alone.
fn common_unit(tally: &Tally) -> Option<Unit> {
    let telling = time_keys(tally) + tally.position_keys + tally.number_keys;
    Unit::ALL.into_iter().find(|unit| {
        let times = tally.times(*unit);
        times.keys > 0 && times.keys * 10 >= telling * 9 && times.bystanders == 0
    })
}

fn time_keys(tally: &Tally) -> u64 {
    Unit::ALL.iter().map(|unit| tally.times(*unit).keys).sum()
}

fn judge_others(name: &Name, tally: &Tally) -> Judgement {
    let but_for_micros = time_keys(tally) - tally.times(Unit::Micros).keys;
    let (verdict, reason) = if tally.position_keys > 0 && but_for_micros + tally.number_keys == 0 {
        (Verdict::Geo, "GEO sets: the scores are positions, though they can pass for microseconds.")
    } else if time_keys(tally) > 0 && !name.has_any(&known::LEADERBOARD_WORDS) {
        (
            Verdict::Mixed,
            "Only some hold times, or their units differ. Take them apart with --match, or by database.",
        )
    } else if Unit::ALL.iter().any(|unit| tally.times(*unit).bystanders > 0) {
        (
            Verdict::Numbers,
            "Leaderboards or other numbers, of which a rule would take some for times and delete them.",
        )
    } else {
        (Verdict::Numbers, "Leaderboards or other numbers: the scores are not times.")
    };
    Judgement::new(verdict, None, reason)
}

fn judge_times(name: &Name, tally: &Tally, unit: Unit, is_safe: bool) -> Judgement {
    if unit == Unit::Micros && (name.has_any(&known::GEO_WORDS) || !is_clock_driven(tally)) {
        let reason = "Probably GEO sets: positions can pass for microseconds, and nothing shows that these are times.";
        return Judgement::new(Verdict::Geo, None, reason);
    }
    if !is_safe && name.has_any(&known::LEADERBOARD_WORDS) {
        let reason = "Named like leaderboards, whose points can pass for times.";
        return Judgement::new(Verdict::Numbers, None, reason);
    }
    if name.words.is_empty() {
        let reason = "The names share no word that a rule could match. Group them with --match.";
        return Judgement::new(Verdict::Unclear, Some(unit), reason);
    }
    let (verdict, reading, reason) = judge_ages(&tally.times(unit).ages);
    let (verdict, reason) = if !is_safe && name.is_of_a_queue() {
        (Verdict::Queue, "Named like a queue: a job would be deleted just as it fell due.")
    } else if !is_safe && name.has_any(&known::TIMELINE_WORDS) {
        (
            Verdict::Timeline,
            "Named like a timeline or a list of followers, which is not meant to expire.",
        )
    } else {
        (verdict, reason)
    };
    Judgement { verdict, unit: Some(unit), reason, reading, is_safe }
}

/// New York's positions, for one, read as microseconds in 2026. But they do not end at this hour.
fn is_clock_driven(tally: &Tally) -> bool {
    tally.latest_micros.is_some_and(|latest| latest.abs() <= HOUR as f64)
        || tally.round_micros_keys * 2 > tally.times(Unit::Micros).keys
}

/// A sighting lies ahead only if a writer's clock is wrong. Deadlines that are being written lie
/// ahead in numbers like those that have just passed, however many have piled up before them.
fn judge_ages(ages: &Ages) -> (Verdict, Option<Reading>, &'static str) {
    let sightings = Some(Reading::Sightings { usual_window: None });
    let ahead = ages.ending_in(SKEW + 1..).members;
    let last_minute = ages.ending_in(0..=SKEW).members;
    let last_hour = ages.ending_in(-MINUTE..=SKEW).members;
    let are_several = ahead >= 5 || ahead * 10 >= ages.ending_in(..).members;
    if ahead == 0 {
        (
            Verdict::Sightings,
            sightings,
            "No score lies ahead, so they say when a member was seen, or are deadlines that have all passed.",
        )
    } else if ages.ending_in(YEAR + 1..).members * 2 > ahead {
        (
            Verdict::Unclear,
            None,
            "Scores are spread over years to come, so they may be points and not times.",
        )
    } else if are_several && ahead * 10 >= last_minute && ahead * 50 >= last_hour {
        (
            Verdict::Deadlines,
            Some(Reading::Deadlines),
            "Scores lie ahead, as deadlines do, and as a queue's due times do.",
        )
    } else {
        // A window suits both, since it only keeps a member past its deadline.
        (
            Verdict::Unclear,
            sightings,
            "Very few scores lie ahead: these are deadlines, or sightings from a wrong clock.",
        )
    }
}

struct Name {
    spelling: String,
    words: Vec<String>,
}

impl Name {
    fn of(glob: &Glob) -> Self {
        Self { spelling: glob.to_string(), words: glob.words() }
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.as_str()))
    }

    fn is_of_a_queue(&self) -> bool {
        self.has_any(&known::QUEUE_WORDS)
            || known::QUEUE_ENDINGS.iter().any(|ending| self.spelling.ends_with(ending))
    }
}
