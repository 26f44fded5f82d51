//! Says what the sets under one glob are. A wrong rule deletes data, so any doubt means no rule.

use serde::Serialize;

use super::known::{self, Advice};
use super::tally::{Ages, Tally};
use crate::patterns::Glob;
use crate::scores::{HOUR, MINUTE, SKEW, Unit, YEAR};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Deadlines,
    Sightings,
    /// Times, for which no rule can be proposed with confidence.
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
    /// A known program's default window, in seconds.
    pub usual_window: Option<i64>,
}

impl Judgement {
    fn new(verdict: Verdict, unit: Option<Unit>, reason: &'static str) -> Self {
        Self { verdict, unit, reason, usual_window: None }
    }
}

pub fn judge(glob: &Glob, tally: &Tally) -> Judgement {
    if tally.expiring_keys == tally.keys {
        return Judgement::new(Verdict::Expiring, None, "These are expiring sets already.");
    }
    let (name, unit) = (Name::of(glob), common_unit(tally));
    match (known::advice(glob), unit) {
        (Some(Advice::Never(reason)), _) => Judgement::new(Verdict::KnownProgram, unit, reason),
        (Some(Advice::Deadline(reason)), Some(Unit::Seconds)) => {
            Judgement::new(Verdict::Deadlines, unit, reason)
        }
        (Some(Advice::Window(seconds, reason)), Some(Unit::Seconds)) => Judgement {
            usual_window: Some(*seconds),
            ..Judgement::new(Verdict::Sightings, unit, reason)
        },
        (_, Some(unit)) => judge_times(&name, tally, unit),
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

fn judge_times(name: &Name, tally: &Tally, unit: Unit) -> Judgement {
    if unit == Unit::Micros && (name.has_any(&known::GEO_WORDS) || !is_clock_driven(tally)) {
        let reason = "Probably GEO sets: positions can pass for microseconds, and nothing shows that these are times.";
        return Judgement::new(Verdict::Geo, None, reason);
    }
    if name.has_any(&known::LEADERBOARD_WORDS) {
        let reason = "Named like leaderboards, whose points can pass for times.";
        return Judgement::new(Verdict::Numbers, None, reason);
    }
    let (verdict, reason) = if name.is_of_a_queue() {
        (Verdict::Queue, "Named like a queue: a job would be deleted just as it fell due.")
    } else if name.has_any(&known::TIMELINE_WORDS) {
        (Verdict::Timeline, "Named like a timeline, which is not meant to expire.")
    } else if name.words.is_empty() {
        (
            Verdict::Unclear,
            "The names share no word that a rule could match. Group them with --match.",
        )
    } else {
        judge_ages(&tally.times(unit).ages)
    };
    Judgement::new(verdict, Some(unit), reason)
}

/// New York's positions, for one, read as microseconds in 2026. But they do not end at this hour.
fn is_clock_driven(tally: &Tally) -> bool {
    tally.latest_micros.is_some_and(|latest| latest.abs() <= HOUR as f64)
        || tally.round_micros_keys * 2 > tally.times(Unit::Micros).keys
}

/// A sighting lies ahead only if a writer's clock is wrong. Deadlines that are being written lie
/// ahead in numbers like those that have just passed, however many have piled up before them.
fn judge_ages(ages: &Ages) -> (Verdict, &'static str) {
    let ahead = ages.ending_in(SKEW + 1..).members;
    let last_minute = ages.ending_in(0..=SKEW).members;
    let last_hour = ages.ending_in(-MINUTE..=SKEW).members;
    let are_several = ahead >= 5 || ahead * 10 >= ages.ending_in(..).members;
    if ahead == 0 {
        (
            Verdict::Sightings,
            "No score lies ahead, so they say when a member was seen, or are deadlines that have all passed.",
        )
    } else if ages.ending_in(YEAR + 1..).members * 2 > ahead {
        (
            Verdict::Unclear,
            "Scores are spread over years to come, so they may be points and not times.",
        )
    } else if are_several && ahead * 10 >= last_minute && ahead * 50 >= last_hour {
        (
            Verdict::Deadlines,
            "Scores lie ahead, as deadlines do. So do a queue's due times: never adopt a queue.",
        )
    } else {
        (
            Verdict::Unclear,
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
