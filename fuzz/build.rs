//! The test suite's helpers, which this crate borrows, expect the variables that Cargo gives to chatport's own tests.

fn main() {
    println!(
        "cargo::rustc-env=CARGO_MANIFEST_DIR={}/..",
        env!("CARGO_MANIFEST_DIR")
    );
    println!("cargo::rustc-env=CARGO_BIN_EXE_chatport=chatport");
}
