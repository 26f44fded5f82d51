//! Telling a leak from a step, in the memory that a server holds at rest after each cycle.

/// The server keeps a pool of clients for modules' calls, of 18,208 bytes each on Redis 8.8. It adds
/// one for good when calls first nest deeper than before, and that can be in any cycle.
const LARGEST_STEP: usize = 40 * 1024;

/// Buffers come and go, so only a rise of the floor counts: the least that is held from then on.
/// A leak lifts it again and again, so one small rise is forgiven. The first sample only warms up,
/// and the last only confirms.
pub fn leaked_bytes(samples: &[usize]) -> usize {
    let floor = |from: usize| *samples[from..].iter().min().unwrap();
    let rises = Vec::from_iter((2..samples.len() - 1).map(|cycle| floor(cycle) - floor(cycle - 1)));
    let step = rises.iter().filter(|rise| **rise <= LARGEST_STEP).max();
    rises.iter().sum::<usize>() - step.unwrap_or(&0)
}

#[test]
fn a_leak_is_told_from_a_step_and_from_a_passing_buffer() {
    let leaked_kib =
        |kib: &[usize]| leaked_bytes(&Vec::from_iter(kib.iter().map(|n| n << 10))) >> 10;
    assert_eq!(leaked_kib(&[0, 900, 900, 917, 917, 917]), 0);
    assert_eq!(leaked_kib(&[0, 900, 990, 900, 900, 990]), 0);
    assert_eq!(leaked_kib(&[0, 900, 902, 904, 906]), 2);
    assert_eq!(leaked_kib(&[0, 900, 901, 919, 920, 921]), 2);
    assert_eq!(leaked_kib(&[0, 900, 900, 999, 999]), 99);
}
