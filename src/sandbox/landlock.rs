//! `longarm confine`: restricts itself with Landlock and seccomp, then becomes the given program.
//!
//! Landlock can only grant. To leave a path out, its neighbours are granted one by one.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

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

use super::{SandboxMounts, SandboxPaths};
use crate::gate::is_within;

/// The first version that covers renaming and truncating. Newer rights are not relied on.
const NEEDED: ABI = ABI::V3;
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/shm",
];

#[derive(Serialize, Deserialize)]
struct Grants {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    network: bool,
}

pub fn is_supported() -> bool {
    file_rules().and_then(Ruleset::create).is_ok()
}

/// Writes what is to be granted to a file in the scratch folder, and names it.
pub fn describe(paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> io::Result<PathBuf> {
    // The rest of /dev holds the owner's other terminals.
    let left_out: Vec<PathBuf> = paths
        .hidden
        .iter()
        .cloned()
        .chain(["/dev".into()])
        .collect();
    let mut grants = Grants {
        readable: vec![mounts.scratch.into()],
        writable: Vec::new(),
        network: paths.network,
    };
    all_but(Path::new("/"), &left_out, &mut grants.readable);
    for folder in &paths.writable {
        all_but(folder, &left_out, &mut grants.writable);
    }
    grants.writable.extend(
        DEVICES
            .map(Path::new)
            .into_iter()
            .chain([mounts.temp])
            .chain(mounts.terminal)
            .map(Into::into),
    );
    grants.writable.extend(
        mounts
            .mailboxes
            .iter()
            .map(|mailbox| mounts.scratch.join(mailbox)),
    );
    let file = mounts.scratch.join("walls.json");
    std::fs::write(&file, serde_json::to_vec(&grants)?)?;
    Ok(file)
}

/// With no `walls`, only cuts off abstract sockets (X11, D-Bus), which bubblewrap cannot do while the network is on.
pub fn confine(paths: Option<&Path>, command: &[OsString]) -> Result<Infallible> {
    match paths {
        None => {
            Ruleset::default()
                .scope(Scope::AbstractUnixSocket)?
                .create()?
                .restrict_self()?;
        }
        Some(file) => {
            let grants: Grants = serde_json::from_slice(&std::fs::read(file)?)?;
            file_rules()?
                .set_compatibility(CompatLevel::BestEffort)
                .scope(Scope::AbstractUnixSocket | Scope::Signal)?
                .create()?
                .add_rules(path_beneath_rules(
                    &grants.readable,
                    AccessFs::from_read(NEEDED),
                ))?
                .add_rules(path_beneath_rules(
                    &grants.writable,
                    AccessFs::from_all(NEEDED) & !devices(),
                ))?
                .restrict_self()?;
            // Root's capabilities would reach past Landlock, into other processes' environments for one.
            let none = CapabilitySet::empty();
            set_capabilities(
                None,
                CapabilitySets {
                    effective: none,
                    permitted: none,
                    inheritable: none,
                },
            )?;
            seccompiler::apply_filter(&socket_filter(grants.network)?)?;
        }
    }
    let (program, arguments) = command.split_first().context("no program was named")?;
    Err(std::process::Command::new(program).args(arguments).exec())
        .with_context(|| format!("cannot run {}", program.display()))
}

fn file_rules() -> Result<Ruleset, landlock::RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(NEEDED))
}

fn devices() -> landlock::BitFlags<AccessFs> {
    AccessFs::MakeBlock | AccessFs::MakeChar
}

fn all_but(path: &Path, left_out: &[PathBuf], granted: &mut Vec<PathBuf>) {
    if left_out.iter().any(|hidden| is_within(path, hidden)) || path.to_str().is_none() {
        return;
    }
    if !left_out.iter().any(|hidden| is_within(hidden, path)) {
        return granted.push(path.to_owned());
    }
    // Granting a link would grant its target, which may be hidden.
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        all_but(&entry.path(), left_out, granted);
    }
}

/// Unix sockets lead to D-Bus, Docker and tmux, which would act outside the sandbox. io_uring would bypass the filter.
fn socket_filter(network: bool) -> Result<BpfProgram> {
    let family = |test, family: i32| {
        SeccompCondition::new(
            0,
            SeccompCmpArgLen::Dword,
            test,
            family.unsigned_abs().into(),
        )
    };
    let refused_sockets = if network {
        vec![SeccompRule::new(vec![family(
            SeccompCmpOp::Eq,
            libc::AF_UNIX,
        )?])?]
    } else {
        Vec::new()
    };
    let rules = BTreeMap::from([
        (libc::SYS_socket, refused_sockets),
        (libc::SYS_io_uring_setup, Vec::new()),
    ]);
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    Ok(SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?)
}
