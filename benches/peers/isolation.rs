//! Running a benchmark with no network but loopback.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

/// Runs `installer` from `scripts/`, and starts this program again in a network of its own. There
/// `compare` gets the folder that the installer printed last.
pub fn run(installer: &str, compare: impl FnOnce(&Path)) -> io::Result<()> {
    if let [flag, folder] = &env::args().skip(1).collect::<Vec<String>>()[..]
        && flag == "--isolated"
    {
        compare(Path::new(folder));
        return Ok(());
    }
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts");
    let installed = Command::new(scripts.join(installer))
        .stderr(Stdio::inherit())
        .output()?;
    assert!(installed.status.success(), "scripts/{installer} failed");
    let printed = String::from_utf8_lossy(&installed.stdout);
    Err(Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c"])
        .arg(r#"ip link set lo up && exec "$0" --isolated "$1""#)
        .arg(env::current_exe()?)
        .arg(printed.lines().last().unwrap())
        .exec())
}
