//! `cargo bench --bench browser`: Longarm beside Playwright MCP on three jobs in real web apps,
//! over stdio, with each outcome checked.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../peers/client.rs"]
mod client;
#[cfg(target_os = "linux")]
#[path = "../peers/isolation.rs"]
mod isolation;
#[cfg(target_os = "linux")]
mod jobs;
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

/// The program starts itself again with no network but loopback, where the apps' ports are free.
#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    isolation::run("web-apps", measures::compare)
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmark runs on Linux only")
}
