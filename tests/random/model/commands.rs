//! Draws a command, applies it to the model, and says what the server should reply.

use fastrand::Rng;
use harness::Reply;

use super::world::{NEVER, Set, World};

pub const RULES: &str =
    "loud:* STREAM left; s:* ADOPT s DEADLINE GRACE 0.05; us:* ADOPT us WINDOW 0.3";
/// Only the keys that end in `:held` are given values and holders, so that the others stay in format 1.
pub const KEYS: [&str; 6] = ["loud:1", "loud:held", "quiet:1", "quiet:held", "s:1", "us:1"];
const DURATIONS: [i64; 7] = [1, 10, 50, 100, 300, 300, 1000];

#[derive(Debug)]
pub enum Expected {
    Reply(String),
    AnyOrder(Vec<String>),
    /// Sorted rows, each of `width` words.
    Scan {
        rows: Vec<String>,
        width: usize,
    },
    Sample {
        rows: Vec<String>,
        width: usize,
        count: usize,
    },
}

impl Expected {
    pub fn is_met_by(&self, reply: &Reply) -> bool {
        let rows_of = |reply: &Reply, width: usize| {
            let words: Vec<_> = reply.items().iter().map(Reply::to_string).collect();
            let mut rows: Vec<_> = words.chunks(width).map(|row| row.join(" ")).collect();
            rows.sort();
            rows
        };
        match self {
            Self::Reply(text) => reply.matches(text),
            _ if reply.is_error() => false,
            Self::AnyOrder(members) => reply.sorted() == *members,
            Self::Scan { rows, width } => rows_of(&reply.items()[1], *width) == *rows,
            Self::Sample { rows, width, count } => {
                let drawn = rows_of(reply, *width);
                drawn.len() == *count && drawn.iter().all(|row| rows.contains(row))
            }
        }
    }
}

pub type Step = (String, Expected);

pub fn step(command: String, reply: impl ToString) -> Step {
    (command, Expected::Reply(reply.to_string()))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(" "))
}

/// A string as both a command and a reply write it.
pub fn word(text: Option<&str>) -> &str {
    match text {
        None => "nil",
        Some("") => "\"\"",
        Some(text) => text,
    }
}

pub fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

pub fn from(origin: i64, deadline: i64) -> i64 {
    if deadline == NEVER { -1 } else { deadline - origin }
}

pub fn rule_for(key: &str) -> Option<Set> {
    match key.split(':').next() {
        Some("s") => Some(Set { is_window: false, window: 50, ..Set::default() }),
        Some("us") => Some(Set { is_window: true, window: 300, ..Set::default() }),
        _ => None,
    }
}

pub fn random_command(world: &mut World, random: &mut Rng) -> Step {
    let keys = if random.u8(0..3) == 0 { &["loud:held", "quiet:held"][..] } else { &KEYS };
    let key = random.choice(keys).unwrap();
    let mut draw = Draw { world, random, key };
    match draw.random.u8(0..120) {
        0..26 => draw.add(),
        26..50 => draw.touch(),
        50..55 => draw.add_many(),
        55..59 => draw.update(),
        59..62 => draw.remove(),
        62..64 => draw.pop(),
        64..69 => draw.release(),
        69..75 => draw.native(),
        75..84 => draw.allow(),
        84..96 => draw.members(),
        96..104 => draw.ask(),
        104..108 => draw.sample(),
        108..111 => draw.values(),
        111..116 => draw.holders(),
        _ => draw.combine(),
    }
}

pub struct Draw<'a> {
    pub world: &'a mut World,
    pub random: &'a mut Rng,
    pub key: &'a str,
}

impl Draw<'_> {
    /// A few members come up often, so that they gather holders.
    pub fn member(&mut self) -> String {
        let choices = if self.random.bool() { 3 } else { 30 };
        format!("m{}", self.random.u8(0..choices))
    }

    pub fn holder(&mut self) -> &'static str {
        self.random.choice(["", "h1", "h2", "h3"]).unwrap()
    }

    /// The long one turns a listpack into a skiplist.
    pub fn value(&mut self) -> String {
        match self.random.u8(0..100) {
            0 => "long".repeat(20),
            _ => self.random.choice(["", "v1", "v2", "v3"]).unwrap().into(),
        }
    }

    /// The option, or nothing, and the number of words that it gives each member.
    pub fn with_values(&mut self) -> (&'static str, usize) {
        self.random.choice([("", 1), ("WITHVALUES", 2)]).unwrap()
    }

    pub fn duration(&mut self) -> i64 {
        self.random.choice(DURATIONS).unwrap()
    }

    pub fn set(&self) -> Set {
        self.world.sets.get(self.key).cloned().unwrap_or_default()
    }

    /// The set to add to, or the error for adding to it.
    pub fn open(&self, window: i64) -> Result<Set, &'static str> {
        let new = Set { is_window: window > 0, window, ..Set::default() };
        match self.world.sets.get(self.key).cloned().or(rule_for(self.key)).unwrap_or(new) {
            set if set.is_window == (window > 0) => Ok(set),
            set if set.is_window => Err("-EXPSET.TOUCH"),
            _ => Err("-EXPSET.ADD"),
        }
    }
}

/// A member's words in a listing, with its value after them if `width` asks for it.
pub fn row(set: &Set, member: &str, time: Option<i64>, width: usize) -> String {
    let value = (width > 1).then(|| word(set.value(member)).to_owned());
    let words = [Some(member.to_owned()), time.map(|time| time.to_string()), value];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
