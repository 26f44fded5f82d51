//! Builds the small libraries that `clock.rs` and `callgrind.rs` preload.

use std::process::Command;

fn main() {
    for name in ["sdallocx", "fixed_seeds"] {
        let source = format!("src/{name}.c");
        println!("cargo::rerun-if-changed={source}");
        let library = format!("{}/{name}.so", std::env::var("OUT_DIR").unwrap());
        let built = Command::new("cc").args(["-shared", "-fPIC", &source, "-o", &library]).status();
        assert!(built.expect("cc is missing: `make test` installs it").success());
    }
}
