//! Measures a page of sorted sets, in work that does not grow with their sizes.
//!
//! There are three rounds of pipelines: each set's size, then its lowest and highest score, then a
//! `ZCOUNT` for each of the edges that lie between those two.

use std::collections::HashMap;

use redis::{Cmd, Value};
use serde::de::IgnoredAny;

use super::node::Node;
use crate::error::Result;
use crate::scores::{Edges, Scores};

const HEADER: &str = "__expset__";
/// Every format's header has a score below this.
const HIGHEST_HEADER: f64 = -1e15;
/// Members come along with their scores, so sets with large members are read a few at a time.
const MEMBER_BYTES_AT_ONCE: u64 = 1 << 20;

pub struct SortedSet {
    pub members: u64,
    pub bytes: u64,
    pub key_ttl_ms: Option<i64>,
    pub has_header: bool,
    /// The text of the expset rule that decides for it now.
    pub rule: Option<Vec<u8>>,
    pub contents: Contents,
}

pub enum Contents {
    Plain {
        scores: Box<Scores>,
        /// Going by its first and last member.
        holds_sidekiq_jobs: bool,
    },
    Expiring {
        live: u64,
        expired: u64,
    },
    /// It has a header, on a node without the module.
    Stranded,
}

struct Outline<'a> {
    /// Its place among the keys.
    place: usize,
    key: &'a [u8],
    members: u64,
    bytes: u64,
    key_ttl_ms: Option<i64>,
    has_header: bool,
    rule: Option<Vec<u8>>,
}

/// One item for each key, which is `None` if the key has gone.
pub fn measure(node: &mut Node, keys: &[&[u8]]) -> Result<Vec<Option<SortedSet>>> {
    let outlines = outline(node, keys)?;
    let mut contents = read_expiring(node, &outlines)?;
    let plain: Vec<_> = outlines.iter().filter(|set| !contents.contains_key(&set.place)).collect();
    let largest_member = plain.iter().map(|set| set.bytes / set.members).max().unwrap_or(0);
    for batch in plain.chunks((MEMBER_BYTES_AT_ONCE / largest_member.max(1)).max(1) as usize) {
        contents.extend(read_scores(node, batch)?);
    }
    let mut sets: Vec<_> = keys.iter().map(|_| None).collect();
    for Outline { place, members, bytes, key_ttl_ms, has_header, rule, .. } in outlines {
        let contents = contents.remove(&place);
        sets[place] = contents.map(|contents| SortedSet {
            members,
            bytes,
            key_ttl_ms,
            has_header,
            rule,
            contents,
        });
    }
    Ok(sets)
}

fn command(words: &[&str], key: &[u8], arguments: &[&str]) -> Cmd {
    let mut command = Cmd::with_capacity(5, key.len() + 32);
    command.arg(words).arg(key).arg(arguments);
    command
}

fn outline<'a>(node: &mut Node, keys: &[&'a [u8]]) -> Result<Vec<Outline<'a>>> {
    let (tells_memory, has_module) = (node.tells_memory, node.info.has_module());
    let mut ask_each = |is_possible: bool, words: &[&str], arguments: &[&str]| {
        if !is_possible {
            return Ok(vec![Value::Nil; keys.len()].into_iter());
        }
        let commands: Vec<_> = keys.iter().map(|key| command(words, key, arguments)).collect();
        node.ask_of_keys(&commands).map(Vec::into_iter)
    };
    let sizes =
        ask_each(true, &["ZCARD"], &[])?.zip(ask_each(tells_memory, &["MEMORY", "USAGE"], &[])?);
    let marks =
        ask_each(true, &["ZSCORE"], &[HEADER])?.zip(ask_each(has_module, &["EXPSET.RULE"], &[])?);
    let ttls = ask_each(true, &["PTTL"], &[])?;
    let mut outlines = Vec::with_capacity(keys.len());
    for (place, (((members, bytes), (header, rule)), ttl)) in sizes.zip(marks).zip(ttls).enumerate()
    {
        let Value::Int(members @ 1..) = members else { continue };
        outlines.push(Outline {
            place,
            key: keys[place],
            members: members as u64,
            bytes: node.parse::<Option<u64>>(bytes)?.unwrap_or(0),
            key_ttl_ms: node.parse::<Option<i64>>(ttl)?.filter(|ttl| *ttl >= 0),
            has_header: node
                .parse::<Option<f64>>(header)?
                .is_some_and(|score| score <= HIGHEST_HEADER),
            rule: node.parse(field(&rule, "rule"))?,
        });
    }
    Ok(outlines)
}

fn read_expiring(node: &mut Node, outlines: &[Outline]) -> Result<HashMap<usize, Contents>> {
    let candidates: Vec<_> =
        outlines.iter().filter(|set| set.has_header || set.rule.is_some()).collect();
    if !node.info.has_module() {
        return Ok(candidates.iter().map(|set| (set.place, Contents::Stranded)).collect());
    }
    let commands: Vec<_> =
        candidates.iter().map(|set| command(&["EXPSET.INFO"], set.key, &[])).collect();
    let mut found = HashMap::new();
    for (set, info) in candidates.iter().zip(node.ask_of_keys(&commands)?) {
        if let (Value::Int(live), Value::Int(expired)) =
            (field(&info, "live"), field(&info, "expired"))
        {
            found.insert(
                set.place,
                Contents::Expiring { live: live as u64, expired: expired as u64 },
            );
        }
    }
    Ok(found)
}

fn read_scores(node: &mut Node, sets: &[&Outline]) -> Result<Vec<(usize, Contents)>> {
    let at_rank = |set: &Outline, rank| command(&["ZRANGE"], set.key, &[rank, rank, "WITHSCORES"]);
    let ends: Vec<_> =
        sets.iter().flat_map(|set| [at_rank(set, "0"), at_rank(set, "-1")]).collect();
    let ends = node.ask_of_keys(&ends)?;
    let edges = Edges::at(node.unix_ms()?);
    let spelled = edges.scores().map(|edge| edge.to_string());
    let (mut spans, mut counts) = (Vec::new(), Vec::new());
    for (set, ends) in sets.iter().zip(ends.chunks(2)) {
        let Some((lowest, highest)) = score_in(&ends[0]).zip(score_in(&ends[1])) else { continue };
        let inner = edges.between(lowest, highest);
        for edge in &spelled[inner.clone()] {
            counts.push(command(&["ZCOUNT"], set.key, &["-inf", edge]));
        }
        spans.push((set, lowest..=highest, ends.iter().all(is_sidekiq_job), inner.len()));
    }
    let mut counts = node.ask_of_keys(&counts)?.into_iter();
    let mut found = Vec::with_capacity(spans.len());
    for (set, span, holds_sidekiq_jobs, asked) in spans {
        let counts: Vec<Option<u64>> =
            node.parse(Value::Array(counts.by_ref().take(asked).collect()))?;
        if let Some(counts) = counts.into_iter().collect::<Option<Vec<_>>>() {
            let scores = Box::new(Scores::new(&edges, set.members, span, &counts));
            found.push((set.place, Contents::Plain { scores, holds_sidekiq_jobs }));
        }
    }
    Ok(found)
}

/// Of a reply `[member, score]`.
fn score_in(reply: &Value) -> Option<f64> {
    redis::from_redis_value_ref(reply.as_sequence()?.get(1)?).ok()
}

/// Of a reply `[member, score]`. It is asked here, so that no member need be kept.
fn is_sidekiq_job(reply: &Value) -> bool {
    let Some([Value::BulkString(member), _]) = reply.as_sequence() else { return false };
    serde_json::from_slice::<HashMap<String, IgnoredAny>>(member)
        .is_ok_and(|job| ["jid", "class", "args"].iter().all(|name| job.contains_key(*name)))
}

/// Of a flat map, or nil.
fn field(map: &Value, name: &str) -> Value {
    let is_wanted = |key: &Value| match key {
        Value::BulkString(key) => key == name.as_bytes(),
        Value::SimpleString(key) => key == name,
        _ => false,
    };
    let pair = map.as_map_iter().and_then(|mut pairs| pairs.find(|(key, _)| is_wanted(key)));
    pair.map_or(Value::Nil, |(_, value)| value.clone())
}
