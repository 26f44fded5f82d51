//! Builds the small library that `clock.rs` preloads.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/sdallocx.c");
    let library = format!("{}/sdallocx.so", std::env::var("OUT_DIR").unwrap());
    let built =
        Command::new("cc").args(["-shared", "-fPIC", "src/sdallocx.c", "-o", &library]).status();
    assert!(built.expect("cc is missing: `make test` installs it").success());
}
