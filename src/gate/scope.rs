//! Which paths one call may touch.
//!
//! The allowed folders can be read and changed. What the shell works with besides them can only be
//! read: the chat's temporary folder, dependencies' sources and the system's headers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::system_sources::is_system_source;
use super::{ClosedPorts, Mode, Policy, is_within};
use crate::failure::{Failure, Result, failure};

const TMP: &str = "/tmp";

/// The policy in force for one call, with the folders that its chat may use.
#[derive(Clone, Debug)]
pub struct Scope {
    pub policy: Arc<Policy>,
    /// The workspace first, then the other allowed folders, by their real paths.
    pub folders: Vec<PathBuf>,
    /// Longarm's own settings, state and credentials, which no policy opens.
    pub closed: Arc<[PathBuf]>,
    pub ports: ClosedPorts,
    /// Without a sandbox there is none: commands then share the system's with other programs.
    pub temp: Option<TempFolder>,
}

/// The temporary folder of a chat's sandboxed commands. It lies inside Longarm's closed state.
#[derive(Clone, Debug)]
pub struct TempFolder {
    pub real: PathBuf,
    /// Whether commands see it as `/tmp`, in place of the machine's.
    pub replaces_tmp: bool,
}

impl Scope {
    /// With `/state` closed, and no temporary folder.
    #[cfg(test)]
    pub fn for_tests(policy: Policy, workspace: impl Into<PathBuf>) -> Self {
        Self {
            policy: Arc::new(policy),
            folders: vec![workspace.into()],
            closed: Arc::new(["/state".into()]),
            ports: ClosedPorts::default(),
            temp: None,
        }
    }

    /// Admits a path that has no links left in it, to be read.
    pub fn admit(&self, real: &Path) -> Result<()> {
        self.refuse_denied_read(real)?;
        if self.contains(real) || self.is_in_temp(real) || self.is_source(real) {
            return Ok(());
        }
        Err(self.outside_refusal(real))
    }

    /// As [`Self::admit`], but only in the allowed folders.
    pub fn admit_allowed(&self, real: &Path) -> Result<()> {
        if self.is_in_temp(real) {
            return self.refuse_temp(real);
        }
        self.refuse_denied(real)?;
        if self.contains(real) {
            return Ok(());
        }
        Err(self.outside_refusal(real))
    }

    /// As [`Self::admit_allowed`], for a path that is to change. What holds Longarm's files cannot
    /// move or go.
    pub fn admit_change(&self, real: &Path) -> Result<()> {
        self.admit_allowed(real)?;
        // Commands and reads would go on seeing the chat's file of that name.
        if self.behind_tmp(real).is_some_and(|own| own.is_file()) {
            return self.refuse_temp(real);
        }
        let program = crate::process::own_program().ok();
        let mut own_paths = self.closed.iter().map(PathBuf::as_path).chain(program);
        match own_paths.find(|own| is_within(own, real) && own.exists()) {
            Some(own) => Err(own_file_refusal(own)),
            None => Ok(()),
        }
    }

    /// Whether a path is in the allowed folders.
    pub fn contains(&self, real: &Path) -> bool {
        self.policy.mode == Mode::Full || self.folders.iter().any(|folder| is_within(real, folder))
    }

    /// Whether a path is in the chat's temporary folder, and the policy lets that be read.
    pub fn is_in_temp(&self, real: &Path) -> bool {
        self.readable_temp()
            .is_some_and(|temp| is_within(real, &temp.real))
    }

    /// Whether a path is a dependency's or the system's source, and the policy lets those be read.
    pub fn is_source(&self, real: &Path) -> bool {
        if self.policy.mode == Mode::ReadOnly {
            return false;
        }
        let dependencies = self.policy.dependency_sources();
        dependencies.iter().any(|folder| is_within(real, folder)) || is_system_source(real)
    }

    /// Whether a path is in a folder that a sandbox shows as it is, even below `/tmp`.
    pub fn is_in_folder_or_cache(&self, real: &Path) -> bool {
        let mut folders = self.folders.iter().chain(&self.policy.writable_caches);
        folders.any(|folder| is_within(real, folder))
    }

    /// Where the file is that commands call `path`, if the chat's own `/tmp` holds it.
    pub fn behind_tmp(&self, path: &Path) -> Option<PathBuf> {
        let temp = self.readable_temp().filter(|temp| temp.replaces_tmp)?;
        let below = path.strip_prefix(TMP).ok()?;
        if self.is_in_folder_or_cache(path) || is_within(path, &temp.real) {
            return None;
        }
        Some(temp.real.iter().chain(below).collect())
    }

    /// `real` as commands spell it.
    pub fn shown(&self, real: &Path) -> PathBuf {
        let temp = self.readable_temp().filter(|temp| temp.replaces_tmp);
        match temp.and_then(|temp| real.strip_prefix(&temp.real).ok()) {
            Some(below) => Path::new(TMP).iter().chain(below).collect(),
            None => real.to_owned(),
        }
    }

    /// As [`Self::refuse_denied`], except that the chat's temporary folder is open.
    pub fn refuse_denied_read(&self, path: &Path) -> Result<()> {
        if self.is_in_temp(path) {
            self.refuse_denied_pattern(&self.shown(path))
        } else {
            self.refuse_denied(path)
        }
    }

    /// Refuses Longarm's own files and the policy's `denied_paths`, wherever they are.
    pub fn refuse_denied(&self, path: &Path) -> Result<()> {
        // A process's environment and memory hold the secrets that Longarm keeps from its children.
        let process_secrets = is_within(path, Path::new("/proc"))
            && (path.ends_with("environ") || path.ends_with("mem"));
        if process_secrets || self.closed.iter().any(|own| is_within(path, own)) {
            return Err(own_file_refusal(path));
        }
        self.refuse_denied_pattern(path)
    }

    fn readable_temp(&self) -> Option<&TempFolder> {
        let is_readable = self.policy.mode != Mode::ReadOnly;
        self.temp.as_ref().filter(|_| is_readable)
    }

    /// The folder goes when its chat or the server ends, and the owner's undo cannot reach it. So
    /// the journal could not keep its promises about a change there.
    fn refuse_temp(&self, real: &Path) -> Result<()> {
        Err(failure!(
            PermissionDenied,
            "{} is in the shell's temporary folder, which the file tools can only read. Write or \
             copy it with shell_run, or use a path in the workspace.",
            self.shown(real).display()
        )
        .by_rule("allowed_folders"))
    }

    fn outside_refusal(&self, real: &Path) -> Failure {
        let folders: Vec<_> = self
            .folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        failure!(
            PermissionDenied,
            "{} is outside the allowed folders ({}). {}project_open asks the owner for another \
             folder, or the owner can run `longarm allow DIR`.",
            real.display(),
            folders.join(", "),
            self.outside_advice(real)
        )
        .by_rule("allowed_folders")
    }

    /// What is better than asking for the folder, if anything.
    fn outside_advice(&self, real: &Path) -> &'static str {
        if self.is_source(real) {
            return "It can only be read; shell_run can copy it into the workspace. ";
        }
        let is_in_tmp = real.starts_with(TMP) || real.starts_with("/private/tmp");
        match self.readable_temp().filter(|_| is_in_tmp) {
            Some(temp) if temp.replaces_tmp => {
                "The shell has a /tmp of its own, which the file tools can only read: write there \
                 with shell_run (`cat > /tmp/name <<'EOF'`). Otherwise, "
            }
            Some(_) => {
                "/tmp is shared with other programs. The file tools read $TMPDIR, so have a \
                 command write there. Otherwise, "
            }
            None => "",
        }
    }

    fn refuse_denied_pattern(&self, path: &Path) -> Result<()> {
        match self.policy.denied.find(path) {
            Some(pattern) => Err(failure!(
                PermissionDenied,
                "{} matches `{pattern}` in the policy's denied_paths. The owner can change that \
                 list.",
                path.display()
            )
            .by_rule(format!("denied_paths: {pattern}"))),
            None => Ok(()),
        }
    }
}

fn own_file_refusal(path: &Path) -> Failure {
    failure!(
        PermissionDenied,
        "{} belongs to Longarm itself (its program, settings, state or secrets), which no policy \
         opens to the tools. Only the owner can change it.",
        path.display()
    )
    .by_rule("own files")
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn scope(policy: &str) -> Scope {
        let policy = Policy::parse(policy, Path::new("test"), &[]).unwrap();
        Scope {
            temp: Some(TempFolder {
                real: "/state/run/tmp-a".into(),
                replaces_tmp: true,
            }),
            ..Scope::for_tests(policy, "/tmp/project")
        }
    }

    #[test]
    fn what_the_shell_works_with_can_only_be_read() {
        let balanced = scope("");
        for path in ["/state/run/tmp-a/log", "/usr/include/stdio.h"].map(Path::new) {
            assert!(balanced.admit(path).is_ok());
            assert!(balanced.admit_change(path).is_err());
            assert!(!balanced.contains(path));
            assert!(scope("mode = 'read-only'").admit(path).is_err());
        }
    }

    #[test]
    fn the_rest_of_the_state_and_denied_paths_stay_closed() {
        for path in [
            "/state/run",
            "/state/run/tmp-ab/log",
            "/state/run/tmp-a/.netrc",
            "/usr/include/.ssh/id",
        ] {
            assert!(scope("").admit(Path::new(path)).is_err(), "{path}");
        }
    }

    #[test]
    fn tmp_is_the_chats_except_for_an_allowed_folder() {
        let scope = scope("");
        let real = scope.behind_tmp(Path::new("/tmp/a/b")).unwrap();
        assert_eq!(real, Path::new("/state/run/tmp-a/a/b"));
        assert_eq!(scope.shown(&real), Path::new("/tmp/a/b"));
        assert_eq!(scope.behind_tmp(Path::new("/tmp/project/b")), None);
    }
}
