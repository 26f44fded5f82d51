//! A reader of one key's feed that does what the manual says, and checks every entry against its view.

use std::collections::BTreeMap;

use redis::Value;

use crate::Reply;

/// Each member, with its value if it has one.
pub type View = BTreeMap<String, Option<String>>;

type Id = (u64, u64);

#[derive(Debug, PartialEq)]
pub enum Progress {
    Snapshot,
    /// This many entries were read, other keys' included. With none, the reader has caught up.
    Read(usize),
    /// The view is no longer to be trusted, for this reason. The next step takes a snapshot.
    Stale(&'static str),
    /// The slot is half migrated, and nothing has changed.
    TryAgain,
    /// An entry did not follow from the view, which must never happen.
    Drifted(String),
}

#[derive(Clone, Copy)]
struct Position {
    id: Id,
    epoch: i64,
}

pub struct FeedReader {
    key: String,
    feed: String,
    position: Option<Position>,
    view: View,
}

trait Run: FnMut(&[&[u8]]) -> Option<Reply> {}
impl<F: FnMut(&[&[u8]]) -> Option<Reply>> Run for F {}

/// Reads a flat `WITHVALUES` listing.
pub fn view_of(listing: &Reply) -> View {
    listing.items().chunks(2).map(|pair| (pair[0].text(), pair[1].optional_text())).collect()
}

impl FeedReader {
    pub fn new(key: &str, feed: &str) -> Self {
        let (key, feed) = (key.into(), feed.into());
        Self { key, feed, position: None, view: View::new() }
    }

    pub fn view(&self) -> Option<&View> {
        self.position.map(|_| &self.view)
    }

    /// Makes the next step take a snapshot.
    pub fn forget(&mut self) {
        self.position = None;
    }

    /// Takes a snapshot if there is no view, or else reads up to `count` entries without blocking.
    /// `run` sends one command over RESP2. Its `None` is a lost connection, or a failover.
    pub fn step(
        &mut self,
        count: usize,
        mut run: impl FnMut(&[&[u8]]) -> Option<Reply>,
    ) -> Progress {
        let (Ok(progress) | Err(progress)) = match self.position {
            None => self.snapshot(&mut run),
            Some(position) => self.read(position, count, &mut run),
        };
        if matches!(progress, Progress::Stale(_) | Progress::Drifted(_)) {
            self.forget();
        }
        progress
    }

    fn snapshot(&mut self, run: &mut impl Run) -> Result<Progress, Progress> {
        let command = ["EXPSET.SNAPSHOT", &self.key, &self.feed, "WITHVALUES", "WITHEPOCH"];
        let reply = ask(run, &command)?.items();
        self.position = Some(Position { id: parse_id(&reply[0]), epoch: reply[2].int() });
        self.view = view_of(&reply[1]);
        Ok(Progress::Snapshot)
    }

    fn read(
        &mut self,
        from: Position,
        count: usize,
        run: &mut impl Run,
    ) -> Result<Progress, Progress> {
        let (count, id) = (count.to_string(), format!("{}-{}", from.id.0, from.id.1));
        let reply = ask(run, &["XREAD", "COUNT", &count, "STREAMS", &self.feed, &id])?;
        let check = ["EXPSET.FEEDCHECK", "1", &self.feed, &from.epoch.to_string(), &id];
        if ask(run, &check)?.items()[0].int() == 0 {
            return Err(Progress::Stale("check failed"));
        }
        let entries = match reply.0 {
            Value::Nil => Vec::new(),
            _ => reply.items()[0].items()[1].items(),
        };
        for entry in entries.iter().map(Reply::items) {
            if entry[1].field("key").text() == self.key {
                self.apply(&entry[1])?;
            }
            self.position = Some(Position { id: parse_id(&entry[0]), ..from });
        }
        Ok(Progress::Read(entries.len()))
    }

    fn apply(&mut self, fields: &Reply) -> Result<(), Progress> {
        let event = fields.field("event").text();
        if event == "reset" {
            return Err(Progress::Stale("reset"));
        }
        let member = fields.field("member").text();
        let value = fields.optional_field("value").map(|value| value.text());
        let had = self.view.remove(&member);
        let (follows, stays) = match event.as_str() {
            "joined" => (had.is_none(), true),
            "updated" => (value.is_some() && had.as_ref().is_some_and(|old| *old != value), true),
            "removed" | "expired" | "trimmed" => (had.as_ref() == Some(&value), false),
            _ => (false, false),
        };
        if !follows {
            return Err(Progress::Drifted(format!("{fields}, but the view had {had:?}")));
        }
        if stays {
            self.view.insert(member, value);
        }
        Ok(())
    }
}

fn ask(run: &mut impl Run, words: &[&str]) -> Result<Reply, Progress> {
    match run(&words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>()) {
        None => Err(Progress::Stale("connection lost")),
        Some(reply) if reply.matches("-TRYAGAIN") => Err(Progress::TryAgain),
        Some(reply) if reply.is_error() => Err(Progress::Stale("no feed")),
        Some(reply) => Ok(reply),
    }
}

fn parse_id(id: &Reply) -> Id {
    let text = id.text();
    let (ms, sequence) = text.split_once('-').unwrap();
    (ms.parse().unwrap(), sequence.parse().unwrap())
}
