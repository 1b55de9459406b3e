//! Asks a Linux linker for two things that keep a running Longarm small. Either may be left out.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// The first glibc that loads packed relocations.
const NEEDED_GLIBC: [u32; 2] = [2, 36];
/// The starts of the names of the functions that everyday calls run, one a line.
/// `cargo bench --bench hot_functions` writes it.
const HOT_FUNCTIONS: &str = "benches/hot_functions/list.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    pack_relocations();
    if variable("CARGO_CFG_TARGET_OS") == "linux" && variable("PROFILE") == "release" {
        group_hot_functions(&PathBuf::from(variable("OUT_DIR")))?;
    }
    Ok(())
}

/// Unpacked, they are over 2 MiB that every start reads.
fn pack_relocations() {
    let is_for_this_system = variable("HOST") == variable("TARGET");
    if is_for_this_system && glibc_version().is_some_and(|version| version >= NEEDED_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// Linux maps code 64 KiB at a time. Scattered, the sixth of it that runs brings in three quarters.
fn group_hot_functions(folder: &Path) -> io::Result<()> {
    let sections: String = fs::read_to_string(HOT_FUNCTIONS)?
        .lines()
        .map(|start| format!(".text.{start}* .text.unlikely.{start}*\n"))
        .collect();
    let script = folder.join("hot_functions.ld");
    let text = format!("SECTIONS {{ .text.hot : {{ *({sections}) }} }} INSERT BEFORE .text;");
    fs::write(&script, text)?;
    let argument = format!("-T{}", script.display());
    if links_with(&argument, folder)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Tries `argument` on an empty program, since mold and gold do not take such a script.
fn links_with(argument: &str, folder: &Path) -> io::Result<bool> {
    let source = folder.join("empty.rs");
    fs::write(&source, "fn main() {}")?;
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let status = Command::new(variable("RUSTC"))
        .args(flags.split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg(format!("-Clink-arg={argument}"))
        .args(["--target", &variable("TARGET"), "--out-dir"])
        .args([folder, &source])
        .stderr(Stdio::null())
        .status()?;
    Ok(status.success())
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

/// One of those that Cargo sets for every build script.
fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
