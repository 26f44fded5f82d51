//! expset beside what a user would pick instead. `docs/performance.md` has the method and results.
//!
//! Arguments name the sections to run (default: all). `REDIS_SERVER` is the server under test, and
//! `VALKEY_SERVER` a second one, for the rows that name Valkey. `EXPSET_BASELINE` is another build
//! of the module, whose instructions are then counted too.

mod budgets;
mod commands;
mod feed;
mod footprint;
mod growth;
mod inbox;
mod instructions;
mod keeping_up;
mod lateness;
mod leases;
mod load;
mod lock_rivals;
mod mass_expiry;
mod plot;
mod records;
mod report;
mod restart;
mod rivals;
mod steady;
mod sweep;
mod tax;
mod token_load;
mod values;
mod waiting;
mod watching;
mod weights;
mod workload;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use report::Report;

type Section = fn(&mut Report);

/// In the order of `docs/performance.md`.
const SECTIONS: &[(&str, Section)] = &[
    ("commands", commands::run),
    ("tax", tax::run),
    ("values", values::run),
    ("watching", watching::run),
    ("feed", feed::run),
    ("leases", leases::run),
    ("waiting", waiting::run),
    ("weights", weights::run),
    ("budgets", budgets::run),
    ("steady", steady::run),
    ("mass-expiry", mass_expiry::run),
    ("keeping-up", keeping_up::run),
    ("sweep", sweep::run),
    ("footprint", footprint::run),
    ("restart", restart::run),
    ("growth", growth::run),
    ("records", records::run),
    ("instructions", instructions::run),
];

fn main() -> ExitCode {
    let wanted = Vec::from_iter(std::env::args().skip(1));
    let names = Vec::from_iter(SECTIONS.iter().map(|(name, _)| *name));
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    let (mut report, started) = (Report::new(), Instant::now());
    let mut failed = Vec::new();
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            let section_started = Instant::now();
            if catch_unwind(AssertUnwindSafe(|| run(&mut report))).is_err() {
                failed.push(name);
            }
            eprintln!("\n[{name} took {} s]", section_started.elapsed().as_secs());
        }
    }
    eprintln!(
        "Done in {} s. Tables and plots are in {}",
        started.elapsed().as_secs(),
        report.folder().display()
    );
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These sections failed: {failed:?}");
    ExitCode::FAILURE
}
