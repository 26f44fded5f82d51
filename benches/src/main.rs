//! expset beside what a user would pick instead. `docs/performance.md` has the method and results.
//!
//! Arguments name the sections to run (default: all). `REDIS_SERVER` is the server under test, and
//! `VALKEY_SERVER` a second one for its hash-field expiry.

mod commands;
mod footprint;
mod growth;
mod keeping_up;
mod load;
mod mass_expiry;
mod plot;
mod report;
mod rivals;

use std::time::Instant;

use report::Report;

type Section = fn(&mut Report);

const SECTIONS: [(&str, Section); 5] = [
    ("commands", commands::run),
    ("mass-expiry", mass_expiry::run),
    ("keeping-up", keeping_up::run),
    ("footprint", footprint::run),
    ("growth", growth::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    let (mut report, started) = (Report::new(), Instant::now());
    for (number, (name, run)) in (1..).zip(SECTIONS) {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            eprintln!("[{number}/{}] {name}, at {} s", SECTIONS.len(), started.elapsed().as_secs());
            run(&mut report);
        }
    }
    eprintln!(
        "Done in {} s. Tables and plots are in {}",
        started.elapsed().as_secs(),
        report.folder().display()
    );
}
