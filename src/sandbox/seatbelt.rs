//! The arguments of macOS's `sandbox-exec`. Paths travel as parameters, so none can alter the
//! profile.
//!
//! Of the rules that match, the last decides, but only among those that name the same operation: a
//! denial of `file-read-data` beats any allowance of `file-read*`. So every rule here spells its
//! operations the same way.

use std::ffi::OsString;
use std::path::Path;

use super::paths::SandboxPaths;
use super::read_only::ReadOnlyView;
use super::wrapped::SandboxMounts;

const BASE: &str = include_str!("base.sbpl");
const NETWORK: &str = include_str!("network.sbpl");
const READ_ONLY: &str = include_str!("read_only.sbpl");

const READ: &str = "file-read-data file-read-xattr";
const WRITE: &str = "file-write* file-write-unlink";
const SOCKETS: &str = "network-bind network-outbound";
/// The folders of the owner's own sockets. One that was moved into the workspace could be
/// connected to.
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
        profile.allow_shared_temp(folder);
    }
    profile.rule(format!("deny {WRITE} {OWNERS_SOCKETS}"));
    for folder in &paths.writable {
        let folder = profile.parameter(folder);
        profile.rule(format!("allow {WRITE} {SOCKETS} (subpath {folder})"));
    }
    for path in &paths.read_only {
        let path = profile.parameter(path);
        profile.rule(format!("deny {WRITE} (subpath {path})"));
    }
    for path in &paths.pinned {
        let path = profile.parameter(path);
        profile.rule(format!("deny file-write-unlink (literal {path})"));
    }
    for path in &paths.hidden {
        let path = profile.parameter(path);
        profile.rule(format!("deny {READ} {WRITE} {SOCKETS} (subpath {path})"));
    }
    for file in paths.shown() {
        let file = profile.parameter(file);
        profile.rule(format!("allow {READ} (literal {file})"));
    }
    profile.allow_mounts(mounts);
    for port in &paths.closed_ports {
        // "localhost" would miss the IPv6 spelling of 127.0.0.1.
        profile.rule(format!("deny network-outbound (remote ip \"*:{port}\")"));
    }
    profile.into_arguments()
}

/// For a program that can change nothing.
pub fn read_only_arguments(view: &ReadOnlyView, mounts: &SandboxMounts<'_>) -> Vec<OsString> {
    let mut profile = Profile {
        text: READ_ONLY.to_owned(),
        parameters: Vec::new(),
    };
    if let Some(home) = &view.closed_home {
        profile.rule_below(&format!("deny {READ}"), home);
    }
    for folder in &view.listable {
        let folder = profile.parameter(folder);
        profile.rule(format!(
            "allow {READ} (require-all (subpath {folder}) (vnode-type DIRECTORY))"
        ));
    }
    for path in &view.readable {
        profile.rule_below(&format!("allow {READ}"), path);
    }
    for path in &view.guards.hidden {
        profile.rule_below(&format!("deny {READ}"), path);
    }
    let shell_temp = view.shell_temp.iter().map(|(folder, _)| folder);
    for path in view.guards.shown().chain(shell_temp) {
        profile.rule_below(&format!("allow {READ}"), path);
    }
    profile.rule_below(&format!("allow {READ} {WRITE}"), mounts.temp);
    profile.into_arguments()
}

/// A profile that is being written, and the `-D` arguments that define its parameters.
struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    fn into_arguments(self) -> Vec<OsString> {
        let mut arguments = self.parameters;
        arguments.extend(["-p".into(), self.text.into(), "--".into()]);
        arguments
    }

    fn rule_below(&mut self, verdict: &str, path: &Path) {
        let path = self.parameter(path);
        self.rule(format!("{verdict} (subpath {path})"));
    }

    /// Other programs keep sockets there, which must be neither moved nor replaced.
    fn allow_shared_temp(&mut self, folder: &Path) {
        let folder = self.parameter(folder);
        self.rule(format!("allow {WRITE} (subpath {folder})"));
        self.rule(format!(
            "deny {WRITE} (require-all (subpath {folder}) (vnode-type SOCKET))"
        ));
    }

    fn allow_mounts(&mut self, mounts: &SandboxMounts<'_>) {
        let scratch = self.parameter(mounts.scratch);
        self.rule(format!("allow {READ} (subpath {scratch})"));
        for name in mounts.writable_files {
            self.allow_everything(&mounts.scratch.join(name));
        }
        self.allow_everything(mounts.temp);
        if let Some(terminal) = mounts.terminal {
            self.allow_everything(terminal);
        }
    }

    fn allow_everything(&mut self, path: &Path) {
        let path = self.parameter(path);
        self.rule(format!(
            "allow {READ} {WRITE} file-ioctl {SOCKETS} (subpath {path})"
        ));
    }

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
    use crate::sandbox::tracked::TrackedFile;

    const AWKWARD: &str = "/a\")(allow default)";

    fn arguments_with_every_kind_of_rule() -> Vec<String> {
        let paths = SandboxPaths {
            writable: vec![AWKWARD.into()],
            shared_temp: vec!["/private/tmp".into()],
            read_only: vec!["/a/.git/hooks".into()],
            hidden: vec!["/state".into()],
            tracked: vec![TrackedFile {
                path: "/a/.netrc".into(),
                is_unchanged: true,
                stamp: None,
            }],
            pinned: ["/a/.git".into()].into(),
            network: true,
            closed_ports: vec![3333],
        };
        let mounts = SandboxMounts {
            scratch: Path::new("/state/s"),
            writable_files: &["patch"],
            temp: Path::new("/state/t"),
            terminal: Some(Path::new("/dev/ttys001")),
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

    struct Rule<'a> {
        verdict: &'a str,
        operations: Vec<&'a str>,
    }

    fn parse_rule(line: &str) -> Option<Rule<'_>> {
        let (verdict, rest) = line.strip_prefix('(')?.split_once(' ')?;
        if !["allow", "deny"].contains(&verdict) {
            return None;
        }
        let operations = rest.split(['(', ')']).next()?.split_whitespace().collect();
        Some(Rule {
            verdict,
            operations,
        })
    }

    /// Whether `rule` covers `operation` with a wildcard, but does not name it.
    fn only_implies(rule: &Rule<'_>, operation: &str) -> bool {
        let mut wildcards = rule.operations.iter().filter_map(|it| it.strip_suffix('*'));
        let is_covered = wildcards.any(|start| operation.starts_with(start));
        is_covered && !rule.operations.contains(&operation)
    }

    #[test]
    fn an_exception_names_each_operation_of_the_rule_that_it_overrides() {
        let profile = profile();
        let rules: Vec<Rule<'_>> = profile.lines().filter_map(parse_rule).collect();
        let denials = rules.iter().filter(|rule| rule.verdict == "deny");
        assert!(denials.count() > 5, "{profile}");
        for (index, rule) in rules.iter().enumerate() {
            let later = rules[index..].iter();
            for exception in later.filter(|other| other.verdict != rule.verdict) {
                for operation in &rule.operations {
                    assert!(
                        !only_implies(exception, operation),
                        "{:?} loses to {operation}",
                        exception.operations
                    );
                }
            }
        }
    }

    #[test]
    fn a_read_only_profile_opens_one_folder_to_writes_and_nothing_to_sockets() {
        let view = ReadOnlyView {
            folder: "/home/a".into(),
            closed_home: Some("/home".into()),
            readable: vec!["/home/a".into()],
            listable: Vec::new(),
            shell_temp: None,
            guards: SandboxPaths {
                hidden: vec!["/home/a/.ssh".into()],
                ..SandboxPaths::default()
            },
        };
        let mounts = SandboxMounts {
            scratch: Path::new("/state/s"),
            writable_files: &[],
            temp: Path::new("/state/s/temp"),
            terminal: None,
        };
        let words = read_only_arguments(&view, &mounts);
        let profile = words.iter().nth_back(1).unwrap().to_str().unwrap();
        let rules = profile.strip_prefix(READ_ONLY).unwrap().lines();
        let verdicts: Vec<&str> = rules
            .map(|rule| parse_rule(rule).unwrap().verdict)
            .collect();
        assert_eq!(verdicts, ["deny", "allow", "deny", "allow"]);
        assert_eq!(profile.matches("file-write*").count(), 1);
        assert!(!profile.contains("network"));
    }

    #[test]
    fn paths_stay_out_of_the_profile() {
        assert!(arguments_with_every_kind_of_rule().contains(&format!("-DPATH_1={AWKWARD}")));
        assert!(!profile().contains("allow default"));
    }

    #[test]
    fn no_rule_overrides_the_closing_of_longarms_ports() {
        assert_eq!(
            profile().lines().last().unwrap(),
            "(deny network-outbound (remote ip \"*:3333\"))"
        );
    }

    #[test]
    fn the_shared_temporary_folder_opens_no_socket() {
        let profile = profile();
        let on_shared: Vec<&str> = profile
            .lines()
            .filter(|line| line.contains("\"PATH_0\""))
            .collect();
        assert!(on_shared[0].starts_with("(allow file-write*"));
        assert!(!on_shared.concat().contains("network"));
    }
}
