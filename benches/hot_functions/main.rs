//! `cargo bench --bench hot_functions`: does some everyday work, and writes the functions that ran
//! to `list.txt`. `build.rs` has the linker put those together.
//!
//! A list that is out of date only costs memory.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod work;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() {
    work::write_list();
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() -> Result<(), &'static str> {
    Err("this runs only on Linux, on x86-64")
}
