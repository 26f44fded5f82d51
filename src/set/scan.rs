//! Going through a set's members with the server's cursor.

use super::view::SetView;
use crate::error::Result;
use crate::format::header::Features;
use crate::rules::Glob;
use crate::server::{Entry, OwnedStr, Str};

/// `ZSCAN` copies the records that it passes, values and all. So in a set with values it goes in
/// small steps, and the page ends early when they have added up to this.
const MAX_PAGE_BYTES: usize = 1024 * 1024;
const SMALL_STEP: usize = 8;

impl SetView<'_, '_> {
    /// The next cursor, and the live members among about `count` entries.
    pub fn scan(
        &mut self,
        cursor: &Str,
        count: usize,
        pattern: Option<&Str>,
    ) -> Result<(OwnedStr, Vec<Entry>)> {
        if !self.has_live() {
            return Ok((OwnedStr::integer(0), Vec::new()));
        }
        if !self.features().contains(Features::VALUES) {
            let (cursor, mut found) = self.key.scan(cursor, count, pattern)?;
            found.retain(|entry| self.is_live_member(entry));
            return Ok((cursor, found));
        }
        // The server would match the pattern against every value too, and show none of that cost.
        let glob = pattern.map(|pattern| Glob::new(pattern.bytes()));
        let matches =
            |entry: &Entry| glob.as_ref().is_none_or(|glob| glob.matches(entry.member.bytes()));
        let (mut cursor, mut found, mut passed, mut bytes) = (cursor.hold(), Vec::new(), 0, 0);
        loop {
            let entries;
            (cursor, entries) = self.key.scan(&cursor, SMALL_STEP.min(count), None)?;
            passed += entries.len().max(SMALL_STEP);
            bytes += entries.iter().map(|entry| entry.member.bytes().len()).sum::<usize>();
            found.extend(
                entries.into_iter().filter(|entry| self.is_live_member(entry) && matches(entry)),
            );
            if cursor.bytes() == b"0" || passed >= count || bytes >= MAX_PAGE_BYTES {
                return Ok((cursor, found));
            }
        }
    }

    fn is_live_member(&self, entry: &Entry) -> bool {
        self.is_live(entry.score) && self.is_member(&entry.member, entry.score)
    }
}
