//! The arguments of macOS's `sandbox-exec`. Paths travel as parameters, so none can alter the profile.
//!
//! Of the rules that match, the last decides, but only among those that name the same operation: a denial of
//! `file-read-data` beats any allowance of `file-read*`. So every rule here spells its operations the same way.

use std::ffi::OsString;
use std::path::Path;

use super::{SandboxMounts, SandboxPaths};

const BASE: &str = include_str!("base.sbpl");
const NETWORK: &str = include_str!("network.sbpl");

const READ: &str = "file-read-data file-read-xattr";
const WRITE: &str = "file-write* file-write-unlink";
const SOCKETS: &str = "network-bind network-outbound";
/// A socket that was moved into the workspace could be connected to, and these folders hold the owner's.
const OWNERS_SOCKETS: &str = r##"(regex #"^/private/tmp/(com\.apple\.launchd\.|tmux-|ssh-)")"##;

pub fn arguments(paths: &SandboxPaths, mounts: &SandboxMounts<'_>) -> Vec<OsString> {
    let mut profile = Profile {
        text: BASE.to_owned(),
        parameters: Vec::new(),
    };
    if paths.network {
        profile.text.push_str(NETWORK);
    }
    for folder in &paths.shared_temp {
        let folder = profile.parameter(folder);
        profile.rule(format!("allow {WRITE} (subpath {folder})"));
        profile.rule(format!(
            "deny {WRITE} (require-all (subpath {folder}) (vnode-type SOCKET))"
        ));
    }
    profile.rule(format!("deny {WRITE} {OWNERS_SOCKETS}"));
    for folder in &paths.writable {
        let folder = profile.parameter(folder);
        profile.rule(format!("allow {WRITE} {SOCKETS} (subpath {folder})"));
    }
    for path in &paths.read_only {
        let guarded = profile.parameter(path);
        profile.rule(format!("deny {WRITE} (subpath {guarded})"));
        if let Some(parent) = path.parent() {
            let parent = profile.parameter(parent);
            profile.rule(format!("deny file-write-unlink (literal {parent})"));
        }
    }
    for path in &paths.hidden {
        let path = profile.parameter(path);
        profile.rule(format!("deny {READ} {WRITE} {SOCKETS} (subpath {path})"));
    }
    let scratch = profile.parameter(mounts.scratch);
    profile.rule(format!("allow {READ} (subpath {scratch})"));
    let mailboxes = mounts
        .mailboxes
        .iter()
        .map(|mailbox| mounts.scratch.join(mailbox));
    for path in mailboxes
        .chain([mounts.temp.to_owned()])
        .chain(mounts.terminal.map(Path::to_owned))
    {
        let path = profile.parameter(&path);
        profile.rule(format!(
            "allow {READ} {WRITE} file-ioctl {SOCKETS} (subpath {path})"
        ));
    }
    for port in &paths.closed_ports {
        // "localhost" would miss the IPv6 spelling of 127.0.0.1.
        profile.rule(format!("deny network-outbound (remote ip \"*:{port}\")"));
    }
    let mut arguments = profile.parameters;
    arguments.extend(["-p".into(), profile.text.into(), "--".into()]);
    arguments
}

struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    /// The expression that stands for `path` in a rule.
    fn parameter(&mut self, path: &Path) -> String {
        let name = format!("PATH_{}", self.parameters.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        self.parameters.push(definition);
        format!("(param \"{name}\")")
    }

    fn rule(&mut self, rule: String) {
        self.text.push_str(&format!("({rule})\n"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "/a\")(allow default)";

    fn arguments_with_every_kind_of_rule() -> Vec<String> {
        let paths = SandboxPaths {
            writable: vec![AWKWARD.into()],
            shared_temp: vec!["/private/tmp".into()],
            read_only: vec!["/a/.git/hooks".into()],
            hidden: vec!["/state".into()],
            network: true,
            closed_ports: vec![3333],
        };
        let (scratch, temp, terminal) = (
            Path::new("/state/s"),
            Path::new("/state/t"),
            Path::new("/dev/ttys001"),
        );
        let mounts = SandboxMounts {
            scratch,
            mailboxes: &["patch"],
            temp,
            terminal: Some(terminal),
        };
        arguments(&paths, &mounts)
            .into_iter()
            .map(|word| word.into_string().unwrap())
            .collect()
    }

    fn profile() -> String {
        arguments_with_every_kind_of_rule()
            .into_iter()
            .nth_back(1)
            .unwrap()
    }

    /// Each rule's verdict and operations, in order.
    fn rules(profile: &str) -> Vec<(&str, Vec<&str>)> {
        let starts = profile
            .lines()
            .filter_map(|line| line.strip_prefix('(')?.split_once(' '));
        let rules = starts.filter(|(verdict, _)| ["allow", "deny"].contains(verdict));
        rules
            .map(|(verdict, rest)| {
                (
                    verdict,
                    rest.split(['(', ')'])
                        .next()
                        .unwrap()
                        .split_whitespace()
                        .collect(),
                )
            })
            .collect()
    }

    #[test]
    fn an_exception_names_each_operation_of_the_rule_that_it_overrides() {
        let profile = profile();
        let rules = rules(&profile);
        assert!(
            rules
                .iter()
                .filter(|(verdict, _)| *verdict == "deny")
                .count()
                > 5,
            "{profile}"
        );
        for (index, (verdict, operations)) in rules.iter().enumerate() {
            for (_, later) in rules[index..].iter().filter(|(other, _)| other != verdict) {
                for operation in operations {
                    let covers = |named: &&str| {
                        named
                            .strip_suffix('*')
                            .is_some_and(|start| operation.starts_with(start))
                    };
                    assert!(
                        !later.iter().any(covers) || later.contains(operation),
                        "{later:?} loses to {operation}"
                    );
                }
            }
        }
    }

    #[test]
    fn paths_stay_out_of_the_profile() {
        assert!(arguments_with_every_kind_of_rule().contains(&format!("-DPATH_1={AWKWARD}")));
        assert!(!profile().contains("allow default"));
    }

    #[test]
    fn longarms_ports_stay_closed_and_the_shared_temporary_folder_opens_no_socket() {
        let profile = profile();
        assert_eq!(
            profile.lines().last().unwrap(),
            "(deny network-outbound (remote ip \"*:3333\"))"
        );
        let on_shared: Vec<&str> = profile
            .lines()
            .filter(|line| line.contains("\"PATH_0\""))
            .collect();
        assert!(
            on_shared[0].starts_with("(allow file-write*")
                && !on_shared.concat().contains("network")
        );
    }
}
