//! expset beside what a user would pick instead. `docs/performance.md` has the method and results.
//!
//! Arguments name the sections to run (default: all). `REDIS_SERVER` is the server under test, and
//! `VALKEY_SERVER` a second one, for the rows that name Valkey. `EXPSET_BASELINE` is another build
//! of the module, which `budgets`, `sweep` and `instructions` then measure too.

mod budgets;
mod commands;
mod feed;
mod footprint;
mod growth;
mod instructions;
mod keeping_up;
mod lateness;
mod leases;
mod load;
mod lock_rivals;
mod mass_expiry;
mod plot;
mod report;
mod restart;
mod rivals;
mod steady;
mod sweep;
mod tax;
mod tenfold;
mod token_load;
mod values;
mod weights;
mod workload;

use std::time::Instant;

use report::Report;

type Section = fn(&mut Report);

const SECTIONS: &[(&str, Section)] = &[
    ("commands", commands::run),
    ("steady", steady::run),
    ("tax", tax::run),
    ("mass-expiry", mass_expiry::run),
    ("keeping-up", keeping_up::run),
    ("footprint", footprint::run),
    ("restart", restart::run),
    ("growth", growth::run),
    ("values", values::run),
    ("feed", feed::run),
    ("weights", weights::run),
    ("leases", leases::run),
    ("budgets", budgets::run),
    ("tenfold", tenfold::run),
    ("sweep", sweep::run),
    ("instructions", instructions::run),
];

fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1));
    let names = Vec::from_iter(SECTIONS.iter().map(|(name, _)| *name));
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    let (mut report, started) = (Report::new(), Instant::now());
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            let section_started = Instant::now();
            run(&mut report);
            eprintln!("\n[{name} took {} s]", section_started.elapsed().as_secs());
        }
    }
    eprintln!(
        "Done in {} s. Tables and plots are in {}",
        started.elapsed().as_secs(),
        report.folder().display()
    );
}
