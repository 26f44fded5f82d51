//! Spaces out pipelines, so that the server's own clients come first.

use std::num::NonZeroU32;
use std::thread;
use std::time::{Duration, Instant};

const LONGEST_PIPELINE: u32 = 500;

pub struct Pace {
    commands_per_second: u32,
    next_turn: Instant,
}

impl Pace {
    pub fn new(commands_per_second: NonZeroU32) -> Self {
        Self { commands_per_second: commands_per_second.get(), next_turn: Instant::now() }
    }

    /// A low rate also makes for short pipelines.
    pub fn pipeline_length(&self) -> usize {
        (self.commands_per_second / 100).clamp(1, LONGEST_PIPELINE) as usize
    }

    /// Waits for a turn. Time lost to a slow server is not made up for with a burst.
    pub fn admit(&mut self, commands: usize) {
        thread::sleep(self.next_turn.saturating_duration_since(Instant::now()));
        let share = Duration::from_secs(commands as u64) / self.commands_per_second;
        self.next_turn = Instant::now() + share;
    }
}
