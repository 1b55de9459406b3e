//! `longarm confine`: restricts itself with Landlock and seccomp, then becomes the given program.
//!
//! Landlock can only grant. To leave a path out, its neighbours are granted one by one.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use serde::{Deserialize, Serialize};

use super::paths::{SandboxPaths, is_in_any};
use super::seccomp::{FIRST_X32_CALL, calls_from_filter, datagram_pairs};
use super::wrapped::SandboxMounts;
use crate::gate::is_within;

/// The first version that covers renaming and truncating. Newer rights are not relied on.
const NEEDED_ABI: ABI = ABI::V3;
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/shm",
];

/// What the server tells `longarm confine` to allow.
#[derive(Serialize, Deserialize)]
struct Rules {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    network: bool,
}

/// Whether the kernel's Landlock is new enough to be the whole sandbox.
pub(super) fn is_supported() -> bool {
    file_ruleset().and_then(Ruleset::create).is_ok()
}

/// Writes the rules for [`confine`] to a file in the scratch folder, and gives its path.
pub(super) fn write_rules(paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<PathBuf> {
    let mut left_out = paths.hidden.clone();
    // Besides `DEVICES`, it holds the owner's other terminals.
    left_out.push(PathBuf::from("/dev"));

    let mut readable = vec![mounts.scratch.to_owned()];
    grant_except(Path::new("/"), &left_out, &mut readable);
    readable.extend(paths.shown().filter(|it| it.to_str().is_some()).cloned());

    let mut writable = Vec::new();
    for folder in &paths.writable {
        grant_except(folder, &left_out, &mut writable);
    }
    writable.extend(DEVICES.map(PathBuf::from));
    writable.push(mounts.temp.to_owned());
    writable.extend(mounts.terminal.map(Path::to_owned));
    for name in mounts.writable_files {
        writable.push(mounts.scratch.join(name));
    }

    let rules = Rules {
        readable,
        writable,
        network: paths.network,
    };
    // A chat's shells share the folder, and each has rules of its own.
    let rules = serde_json::to_vec(&rules)?;
    let mut file = tempfile::NamedTempFile::with_prefix_in("paths-", mounts.scratch)?;
    file.write_all(&rules)?;
    let file = file.into_temp_path().keep()?;
    Ok(file)
}

/// Restricts this process by the rules in `rules_file`, and then runs `command` in its place.
///
/// With no file, `command` is bubblewrap. Then only abstract sockets (X11, D-Bus) are cut off,
/// which bubblewrap cannot do while the network is on.
pub fn confine(rules_file: Option<&Path>, command: &[OsString]) -> Result<Infallible> {
    match rules_file {
        Some(file) => {
            let rules: Rules = serde_json::from_slice(&fs::read(file)?)?;
            restrict_files(&rules)?;
            drop_capabilities()?;
            seccompiler::apply_filter(&socket_filter(&rules)?)?;
            seccompiler::apply_filter(&calls_from_filter(FIRST_X32_CALL))?;
        }
        None => restrict_abstract_sockets()?,
    }
    become_program(command)
}

/// As [`confine`], by the rules for a command that may change nothing.
pub fn confine_read_only(rules_file: &Path, command: &[OsString]) -> Result<Infallible> {
    super::read_only::linux::restrict(rules_file)?;
    drop_capabilities()?;
    become_program(command)
}

fn become_program(command: &[OsString]) -> Result<Infallible> {
    let (program, arguments) = command.split_first().context("no program was named")?;
    let error = Command::new(program).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}

/// Adds to `granted` the fewest paths that cover `path` without covering anything `left_out`.
pub(super) fn grant_except(path: &Path, left_out: &[PathBuf], granted: &mut Vec<PathBuf>) {
    // The rules travel as JSON, which cannot hold a path that is not UTF-8.
    if is_in_any(path, left_out) || path.to_str().is_none() {
        return;
    }
    if !left_out.iter().any(|hidden| is_within(hidden, path)) {
        granted.push(path.to_owned());
        return;
    }
    let Ok(entries) = fs::read_dir(path) else {
        return;
    };
    for entry in entries.flatten() {
        // Granting a link would grant its target, which may be hidden.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_except(&entry.path(), left_out, granted);
        }
    }
}

fn file_ruleset() -> Result<Ruleset, landlock::RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(NEEDED_ABI))
}

/// Also cuts off abstract sockets and signals, where the kernel can.
fn restrict_files(rules: &Rules) -> Result<()> {
    let read = AccessFs::from_read(NEEDED_ABI);
    let make_devices = AccessFs::MakeBlock | AccessFs::MakeChar;
    let write = AccessFs::from_all(NEEDED_ABI) & !make_devices;
    file_ruleset()?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::AbstractUnixSocket | Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(&rules.readable, read))?
        .add_rules(path_beneath_rules(&rules.writable, write))?
        .restrict_self()?;
    Ok(())
}

pub(super) fn restrict_abstract_sockets() -> Result<()> {
    Ruleset::default()
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .restrict_self()?;
    Ok(())
}

/// Drops the calling thread's. Root's would reach past Landlock, into other processes' environments
/// for one.
pub(super) fn drop_capabilities() -> Result<()> {
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    set_capabilities(None, none)?;
    Ok(())
}

/// Refuses Unix sockets, or all sockets if the network is off.
///
/// Unix sockets lead to D-Bus, Docker and tmux, which would act outside the sandbox. io_uring is
/// refused too, since it would bypass the filter.
fn socket_filter(rules: &Rules) -> Result<BpfProgram> {
    // A system call with no rules matches whatever its arguments are.
    let mut socket_rules = Vec::new();
    if rules.network {
        let unix_family = libc::AF_UNIX.unsigned_abs().into();
        let is_unix =
            SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, unix_family)?;
        socket_rules.push(SeccompRule::new(vec![is_unix])?);
    }
    let refused = BTreeMap::from([
        (libc::SYS_socket, socket_rules),
        (libc::SYS_socketpair, datagram_pairs()?),
        (libc::SYS_io_uring_setup, Vec::new()),
    ]);
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refuse, architecture)?;
    Ok(filter.try_into()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_left_out_by_granting_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["home/hidden", "home/code", "opt/tool"] {
            fs::create_dir_all(at(name)).unwrap();
        }
        std::os::unix::fs::symlink(at("home/hidden"), at("home/link")).unwrap();

        let mut granted = Vec::new();
        grant_except(folder.path(), &[at("home/hidden")], &mut granted);
        granted.sort();
        assert_eq!(granted, [at("home/code"), at("opt")]);
    }
}
