//! `cargo bench [-- server|shells|files|checkpoints|web|desktop|remote|link]`: the release
//! binary's speed and memory, with every reply checked.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
mod checkpoints;
#[cfg(target_os = "linux")]
mod desktop;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod remote;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod shells;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod timing;
#[cfg(target_os = "linux")]
mod web;

#[cfg(target_os = "linux")]
fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    println!("| Measure | Result | Target |\n|---|---|---|");
    for (name, group) in [
        ("server", server::server as fn()),
        ("shells", shells::shells),
        ("files", files::files),
        ("checkpoints", checkpoints::checkpoints),
        ("web", web::web),
        ("desktop", desktop::desktop),
        ("remote", remote::remote),
        ("link", link::link),
    ] {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            group();
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmark runs on Linux only")
}
