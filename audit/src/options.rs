//! The command line.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, value_parser};

use crate::patterns::Glob;

/// Finds the sorted sets that leak, and proposes expset rules for the safe ones. It only reads.
#[derive(Parser)]
#[command(version, after_help = "The password may be in REDISCLI_AUTH instead of the URL.")]
pub struct Options {
    /// redis://[user:password@]host[:port][/database], rediss://... for TLS, or unix:///path
    pub url: String,

    /// Look only at the keys that match, as one pattern. May be repeated
    #[arg(long = "match", value_name = "GLOB", value_parser = Glob::parse)]
    pub globs: Vec<Glob>,

    /// Name a pattern as safe to adopt: its members are meant to go, and no code acts on them when
    /// they fall due. May be repeated
    #[arg(long, value_name = "PATTERN", value_parser = Glob::parse)]
    pub safe: Vec<Glob>,

    /// Print JSON, with every pattern
    #[arg(long)]
    pub json: bool,

    /// How many patterns, and how many expiring sets, to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub top: usize,

    /// The most commands to send in a second
    #[arg(long, value_name = "N", default_value = "300000")]
    pub rate: NonZeroU32,

    /// How long to wait for a connection or a reply
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,

    /// The ACL user, if the URL names none
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,

    /// Trust this certificate authority, in place of the system's
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    pub cacert: Option<PathBuf>,

    /// The client's certificate
    #[arg(long, value_name = "FILE", requires = "key", help_heading = "TLS")]
    pub cert: Option<PathBuf>,

    /// The client's private key
    #[arg(long, value_name = "FILE", requires = "cert", help_heading = "TLS")]
    pub key: Option<PathBuf>,

    /// Do not check the server's certificate
    #[arg(long, help_heading = "TLS")]
    pub insecure: bool,
}

impl Options {
    /// Exits if they are wrong.
    pub fn read() -> Self {
        let options = Self::parse();
        // Its rule could reach keys that were never read.
        let unread = options.safe.iter().find(|safe| !options.globs.contains(safe));
        if let Some(safe) = unread.filter(|_| !options.globs.is_empty()) {
            let message = format!("--safe {safe} must be one of the --match globs");
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        options
    }
}
