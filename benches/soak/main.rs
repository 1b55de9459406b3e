//! `cargo bench --bench soak [-- mix|kills|upgrade]`: the release binary under long use, under
//! kills, and in an upgrade. It fails at the first wrong reply. `SOAK_MINUTES` sets how long the
//! mix runs.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
mod command_kills;
#[cfg(target_os = "linux")]
mod gauges;
#[cfg(target_os = "linux")]
mod kills;
#[cfg(target_os = "linux")]
mod mix;
#[cfg(target_os = "linux")]
mod rounds;
#[cfg(target_os = "linux")]
mod side_rounds;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod upgrade;

#[cfg(target_os = "linux")]
fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, trial) in [
        ("kills", kills::kills as fn()),
        ("kills", command_kills::kills),
        ("upgrade", upgrade::upgrade),
        ("mix", mix::mix),
    ] {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            trial();
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the soak runs on Linux only")
}
