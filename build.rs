//! Packs the program's relocations where the system can load them so.
//!
//! Unpacked, they are over 2 MiB that every start reads, and a tenth of an idle server's memory.

use std::env;
use std::process::Command;

/// The first glibc that loads packed relocations.
const NEEDED: [u32; 2] = [2, 36];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_for_this_system = env::var("HOST") == env::var("TARGET");
    if is_for_this_system && glibc_version().is_some_and(|version| version >= NEEDED) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<[u32; 2]> {
    let output = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?;
    let answer = String::from_utf8(output.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
