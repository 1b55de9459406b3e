//! The rules by which `longarm confine` keeps a command read-only, inside bubblewrap or alone.
//!
//! A read-only mount still lets a program write to a named pipe, and connect to a socket. Landlock
//! stops the first and seccomp the second. Without bubblewrap, seccomp must also stop what Landlock
//! does not see, such as a change of a file's mode or times.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use serde::{Deserialize, Serialize};

use super::ReadOnlyView;
use crate::gate::is_within;
use crate::sandbox::landlock::grant_except;
use crate::sandbox::paths::is_in_any;
use crate::sandbox::seccomp::{calls_from_filter, datagram_pairs};
use crate::sandbox::wrapped::Wrapped;

const RULES_FILE: &str = "read-only.json";
const READABLE_DEVICES: [&str; 3] = ["/dev/zero", "/dev/random", "/dev/urandom"];

/// Ways out that no mount and no namespace closes.
const ALWAYS_REFUSED: [libc::c_long; 5] = [
    libc::SYS_socket,
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
];
/// It has this number on every architecture, and `libc` lacks it on some.
const SYS_FCHMODAT2: libc::c_long = 452;
/// `setxattrat`. It and all later calls are answered as an older kernel would.
const FIRST_UNKNOWN_CALL: u32 = 463;
/// These change a file's attributes, or what other processes have.
#[rustfmt::skip]
const REFUSED_ALONE: &[libc::c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_utimensat, libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd,
    libc::SYS_msgrcv, libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_semctl, libc::SYS_mq_open, libc::SYS_mq_unlink, libc::SYS_setpriority,
    libc::SYS_ioprio_set,
];
/// Older forms of the same, which newer architectures lack.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLD_REFUSED_ALONE: &[libc::c_long] = &[
    libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_REFUSED_ALONE: &[libc::c_long] = &[];
/// Their first argument names a process, and only 0, the caller, is allowed.
const ONLY_ON_ITSELF: [libc::c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
/// Others can set a file's flags through a descriptor that is open only for reading.
const HARMLESS_IOCTLS: [libc::Ioctl; 7] = [
    libc::TCGETS,
    libc::TIOCGWINSZ,
    libc::TIOCGPGRP,
    libc::FIONREAD,
    libc::FIONBIO,
    libc::FIOCLEX,
    libc::FIONCLEX,
];

/// What else confines the command.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    InBubblewrap,
    Alone,
}

/// What the server tells `longarm confine` to allow. The paths are as the command sees them.
#[derive(Serialize, Deserialize)]
struct Rules {
    setting: Setting,
    readable: Vec<PathBuf>,
    listable: Vec<PathBuf>,
    temp: PathBuf,
}

/// Says why not, if the kernel's Landlock is too old for its part.
pub fn check(setting: Setting) -> Result<(), &'static str> {
    match (ruleset(setting).and_then(Ruleset::create), setting) {
        (Ok(_), _) => Ok(()),
        (Err(_), Setting::InBubblewrap) => {
            Err("this kernel has no Landlock, which came with Linux 5.13")
        }
        (Err(_), Setting::Alone) => {
            Err("without bubblewrap, it takes the Landlock of Linux 6.12 or later")
        }
    }
}

/// Writes the rules to the folder `scratch`, and adds to `wrapped` the words that apply them.
/// `replaced` are the folders of which bubblewrap has its own.
pub fn add_to(
    wrapped: &mut Wrapped,
    setting: Setting,
    view: &ReadOnlyView,
    scratch: &Path,
    replaced: &[PathBuf],
) -> io::Result<()> {
    // Under bubblewrap, mounts hide these.
    let hidden: &[PathBuf] = match setting {
        Setting::InBubblewrap => &[],
        Setting::Alone => &view.guards.hidden,
    };
    let mut left_out = [hidden, replaced].concat();
    left_out.push(PathBuf::from("/dev"));
    left_out.extend(view.closed_home.clone());

    let mut readable = replaced.to_vec();
    grant_except(Path::new("/"), &left_out, &mut readable);
    for path in &view.readable {
        grant_except(path, hidden, &mut readable);
    }
    let shown = view.guards.shown();
    readable.extend(
        shown
            .filter(|file| is_in_any(file, &view.readable))
            .cloned(),
    );
    readable.extend(view.shell_temp.iter().map(|(folder, _)| folder.clone()));
    readable.extend(READABLE_DEVICES.map(PathBuf::from));

    // The right to list a folder passes to all below it, so it must hold no hidden folder.
    let holds_hidden_folder = |folder: &Path| {
        let mut below = hidden.iter().filter(|path| is_within(path, folder));
        below.any(|path| path.is_dir())
    };
    let mut listable = [&view.readable[..], &view.listable[..]].concat();
    listable.retain(|folder| folder.is_dir() && !holds_hidden_folder(folder));

    // The rules travel as JSON, which cannot hold a path that is not UTF-8.
    readable.retain(|path| path.to_str().is_some());
    listable.retain(|path| path.to_str().is_some());
    let rules = Rules {
        setting,
        readable,
        listable,
        temp: wrapped.temp.clone(),
    };
    fs::write(scratch.join(RULES_FILE), serde_json::to_vec(&rules)?)?;
    wrapped.prefix.extend([
        wrapped.program.clone().into(),
        "confine".into(),
        "--read-only".into(),
        wrapped.scratch.join(RULES_FILE).into(),
        "--".into(),
    ]);
    Ok(())
}

/// Restricts this process by the rules in `rules_file`.
pub fn restrict(rules_file: &Path) -> Result<()> {
    let rules: Rules = serde_json::from_slice(&fs::read(rules_file)?)?;
    let make_devices = AccessFs::MakeBlock | AccessFs::MakeChar;
    let write = AccessFs::from_all(ABI::V3) & !make_devices;
    ruleset(rules.setting)?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(ABI::V3))?
        .create()?
        .add_rules(path_beneath_rules(
            &rules.readable,
            AccessFs::from_read(ABI::V3),
        ))?
        .add_rules(path_beneath_rules(&rules.listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(
            [&*rules.temp, Path::new("/dev/null")],
            write,
        ))?
        .restrict_self()?;
    seccompiler::apply_filter(&known_calls_filter(rules.setting)?)?;
    seccompiler::apply_filter(&calls_from_filter(FIRST_UNKNOWN_CALL))?;
    Ok(())
}

/// The least that Landlock must do. Alone, it must also stop truncation, and signals to others.
fn ruleset(setting: Setting) -> Result<Ruleset, RulesetError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    match setting {
        Setting::InBubblewrap => ruleset.handle_access(AccessFs::from_all(ABI::V1)),
        Setting::Alone => ruleset
            .handle_access(AccessFs::from_all(ABI::V3))?
            .scope(Scope::AbstractUnixSocket | Scope::Signal),
    }
}

fn known_calls_filter(setting: Setting) -> Result<BpfProgram> {
    let argument = |index: u8, comparison: SeccompCmpOp, value: u64| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value)
    };
    // A system call with no rules matches whatever its arguments are.
    let mut refused: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    refused.extend(ALWAYS_REFUSED.map(|call| (call, Vec::new())));
    refused.insert(libc::SYS_socketpair, datagram_pairs()?);

    if setting == Setting::Alone {
        let calls = REFUSED_ALONE.iter().chain(OLD_REFUSED_ALONE);
        refused.extend(calls.map(|call| (*call, Vec::new())));
        for call in ONLY_ON_ITSELF {
            let is_on_another = argument(0, SeccompCmpOp::Ne, 0)?;
            refused.insert(call, vec![SeccompRule::new(vec![is_on_another])?]);
        }
        let mut is_none_of_them = Vec::new();
        for request in HARMLESS_IOCTLS {
            let request = u32::try_from(request)?;
            is_none_of_them.push(argument(1, SeccompCmpOp::Ne, request.into())?);
        }
        refused.insert(libc::SYS_ioctl, vec![SeccompRule::new(is_none_of_them)?]);
    }
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refuse, architecture)?;
    Ok(filter.try_into()?)
}
