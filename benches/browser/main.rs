//! `cargo bench --bench browser`: Longarm beside Playwright MCP on three jobs in real web apps,
//! over stdio, with each outcome checked.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../peers/client.rs"]
mod client;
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
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    if let [flag, folder] = &std::env::args().skip(1).collect::<Vec<String>>()[..]
        && flag == "--isolated"
    {
        measures::compare(folder.as_ref());
        return Ok(());
    }
    let installed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/web-apps"))
        .stderr(Stdio::inherit())
        .output()?;
    assert!(
        installed.status.success(),
        "the apps could not be installed"
    );
    let folder = String::from_utf8_lossy(&installed.stdout);
    Err(Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c"])
        .arg(r#"ip link set lo up && exec "$0" --isolated "$1""#)
        .arg(std::env::current_exe()?)
        .arg(folder.lines().last().unwrap())
        .exec())
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmark runs on Linux only")
}
