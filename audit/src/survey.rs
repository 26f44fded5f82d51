//! The two walks over the keys.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::error::Result;
use crate::findings::{Tally, known};
use crate::options::Options;
use crate::patterns::{Glob, Learner};
use crate::server::{self, Contents, Deployment, Node, PAGE, SortedSet, Source};

pub struct Survey {
    /// A key counts in the first whose glob matches.
    pub groups: Vec<Group>,
    /// The smallest is on top.
    pub largest: BinaryHeap<Reverse<ExpiringSet>>,
    /// Sets with a header, on a node without the module.
    pub stranded: u64,
}

pub struct Group {
    pub glob: Glob,
    pub is_named_safe: bool,
    pub tally: Tally,
    /// The earlier groups that have keys which this glob matches too.
    pub reaches: BTreeSet<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpiringSet {
    pub live: u64,
    pub key: Vec<u8>,
    pub database: i64,
    pub expired: u64,
    pub bytes: u64,
}

pub fn take(deployment: &mut Deployment, options: &Options) -> Result<Survey> {
    let mut wanted = match &options.globs[..] {
        [] => learn_globs(deployment)?,
        globs => globs.to_vec(),
    };
    // Narrower patterns keep their keys: to vouch for `user:*` is not to vouch for `user:*:jobs`.
    for safe in &options.safe {
        let wider = wanted.iter().position(|glob| glob.narrowness() < safe.narrowness());
        wanted.insert(wider.unwrap_or(wanted.len()), safe.clone());
    }
    let is_wanted =
        |key: &&[u8]| options.globs.is_empty() || wanted.iter().any(|glob| glob.matches(key));
    let mut survey = Survey::new(known::globs().chain(&wanted).cloned(), &options.safe);
    walk(deployment, "Measuring", |node, database, keys| {
        let keys: Vec<_> = keys.iter().map(Vec::as_slice).filter(is_wanted).collect();
        for (key, set) in keys.iter().zip(server::measure(node, &keys)?) {
            if let Some(set) = set {
                survey.count(key, &set);
                survey.rank(key, database, &set, options.top);
            }
        }
        Ok(())
    })?;
    Ok(survey)
}

/// The last of them matches every key.
fn learn_globs(deployment: &mut Deployment) -> Result<Vec<Glob>> {
    let mut learner = Learner::default();
    walk(deployment, "Reading names", |_, _, keys| {
        keys.iter().for_each(|key| learner.add(key));
        Ok(())
    })?;
    Ok([learner.globs(), vec![Glob::everything()]].concat())
}

fn walk(
    deployment: &mut Deployment,
    title: &'static str,
    mut visit: impl FnMut(&mut Node, i64, &[Vec<u8>]) -> Result<()>,
) -> Result<()> {
    let databases = deployment.sources.iter().flat_map(|source| &source.databases);
    let progress = progress_bar(title, databases.map(|(_, keys)| keys).sum());
    for Source { node, databases } in &mut deployment.sources {
        for &(database, mut keys_left) in &*databases {
            node.select(database)?;
            let mut cursor = Some(0);
            while let Some(current) = cursor {
                let (next, keys) = node.scan(current)?;
                visit(node, database, &keys)?;
                cursor = (next != 0).then_some(next);
                // The server does not say how many keys of other types it passed over.
                let passed = keys_left.min(if next == 0 { u64::MAX } else { PAGE as u64 });
                keys_left -= passed;
                progress.inc(passed);
            }
        }
    }
    Ok(())
}

/// It shows only on a terminal.
fn progress_bar(title: &'static str, keys: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% of {human_len} keys");
    ProgressBar::new(keys)
        .with_style(style.expect("the template is valid"))
        .with_message(title)
        .with_finish(ProgressFinish::AndClear)
}

impl Survey {
    fn new(globs: impl Iterator<Item = Glob>, safe: &[Glob]) -> Self {
        let mut seen = BTreeSet::new();
        let groups = globs.filter(|glob| seen.insert(glob.clone())).map(|glob| Group {
            is_named_safe: safe.contains(&glob),
            glob,
            tally: Tally::default(),
            reaches: BTreeSet::new(),
        });
        Self { groups: groups.collect(), largest: BinaryHeap::new(), stranded: 0 }
    }

    fn count(&mut self, key: &[u8], set: &SortedSet) {
        let groups = self.groups.iter_mut().enumerate();
        let mut matching = groups.filter(|(_, group)| group.glob.matches(key));
        let Some((first, group)) = matching.next() else { return };
        group.tally.add(key, set);
        matching.for_each(|(_, later)| _ = later.reaches.insert(first));
        self.stranded += u64::from(matches!(set.contents, Contents::Stranded));
    }

    fn rank(&mut self, key: &[u8], database: i64, set: &SortedSet, top: usize) {
        if let Contents::Expiring { live, expired } = set.contents {
            let (key, bytes) = (key.to_vec(), set.bytes);
            self.largest.push(Reverse(ExpiringSet { live, key, database, expired, bytes }));
            if self.largest.len() > top {
                self.largest.pop();
            }
        }
    }
}
