//! Has the linker put the code that most runs execute together, so that a start maps less of the binary.
//! `layout.ld` only orders functions: one that it does not name stays where it would have been.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    // cargo-lambda links with Zig. Other builds may have a linker that refuses such a script, as mold and gold do.
    if env::var("RUSTC_LINKER").is_ok_and(|linker| linker.contains("zigcc")) {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
