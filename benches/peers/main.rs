//! `cargo bench --bench peers`: Longarm beside other servers of its kind, over stdio, with every
//! reply checked.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
mod bugs;
#[cfg(target_os = "linux")]
mod client;
#[cfg(target_os = "linux")]
mod isolation;
#[cfg(target_os = "linux")]
mod measures;
#[cfg(target_os = "linux")]
mod servers;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../speed/timing.rs"]
mod timing;
#[cfg(target_os = "linux")]
mod turns;

/// Some peers report home, so the program starts itself again with no network but loopback.
#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    isolation::run("peers", |folder| {
        measures::compare(folder);
        turns::compare(folder);
    })
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmark runs on Linux only")
}
