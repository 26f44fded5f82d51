//! `expset-audit` finds the sorted sets that leak, and proposes expset rules for the safe ones.
//!
//! It walks the keys twice. The first walk reads only names, and learns an ordered list of globs
//! from them. The second measures each set, and counts it under the first glob that matches, just
//! as the module picks a rule. So the figures under a glob are those of the keys that its rule
//! would get, and no key that the rule would reach goes unseen.

mod error;
mod findings;
mod options;
mod patterns;
mod printable;
mod proposal;
mod report;
mod scores;
mod server;
mod survey;
mod text;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use error::{Error, Result};
use options::Options;
use report::Report;
use server::{Deployment, Endpoint};

fn main() -> ExitCode {
    match run(&Options::read()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("expset-audit: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let endpoint = Endpoint::new(options)?;
    let mut deployment = Deployment::discover(&endpoint)?;
    let survey = survey::take(&mut deployment, options)?;
    let report = Report::new(&deployment, survey, endpoint.database);
    let output = if options.json {
        serde_json::to_string_pretty(&report).expect("a report's maps have text keys") + "\n"
    } else {
        text::Page { report: &report, top: options.top }.to_string()
    };
    match io::stdout().write_all(output.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the report: {error}")))
        }
        _ => Ok(()),
    }
}
