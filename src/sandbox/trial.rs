//! Seeing that a sandbox works before it is trusted, with a real shell on a real terminal.
//!
//! The shell runs `trial.sh`. It must be able to use all of its mounts, and must neither read a
//! hidden file nor write outside its folders.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::backend::Backend;
use super::container::{Container, SpawnRequest};
use super::paths::SandboxPaths;
use super::wrapped::{SandboxMounts, Wrapped};
use crate::config::{Home, store};
use crate::gate::{is_within, real_spelling};
use crate::process::{Terminal, tree};

const TIMEOUT: Duration = Duration::from_secs(15);
const STARTUP_SCRIPT: &str = include_str!("trial.sh");
const SHELL: [&str; 3] = ["/bin/sh", "-c", ". \"$scratch/startup\""];
/// The file in the temporary folder in which the script reports that it reached its end.
const REPORT_FILE: &str = "report";

/// Fails, with the cause, unless a shell works in `sandbox` and is confined by it.
pub fn run<B: Backend>(sandbox: &B) -> Result<()> {
    // Beside real shells' scratch folders, where a server's next start clears what a kill has left.
    let parent = Home::open()?.state.join("run");
    let is_new = !parent.exists();
    store::create_private_folder(&parent)?;
    let folder = tempfile::tempdir_in(&parent)?;
    let outcome = try_in(folder.path(), sandbox);
    drop(folder);
    if is_new {
        // `setup` and `doctor` leave nothing behind. This fails, rightly, if a shell has moved in.
        let _ = fs::remove_dir(parent);
    }
    outcome
}

fn try_in<B: Backend>(root: &Path, sandbox: &B) -> Result<()> {
    let folders = TrialFolders::create(root)?;
    let paths = folders.sandbox_paths(B::shared_temp());
    let mut mounts = SandboxMounts {
        scratch: &folders.scratch,
        writable_files: &[],
        temp: &folders.temp,
        terminal: None,
    };
    let (status, terminal) = match sandbox.start_container(&paths, &mounts)? {
        Some((container, places)) => {
            container.apply(&paths)?;
            folders.run_in_container(&*container, places)?
        }
        None => {
            let terminal = Terminal::open().context("no terminal can be opened")?;
            mounts.terminal = Some(&terminal.name);
            let wrapped = sandbox.wrap(&paths, &mounts)?;
            (folders.run_wrapped(wrapped, &terminal)?, terminal)
        }
    };

    ensure!(
        !root.join("escaped").exists(),
        "a shell in it wrote outside its folders"
    );
    if status != Some(0) {
        match last_line(terminal.master.into()) {
            Some(complaint) => bail!("{complaint}"),
            None => bail!("a shell in it failed, and did not say why"),
        }
    }
    ensure!(
        folders.temp.join(REPORT_FILE).exists(),
        "a shell in it did not run its start-up file"
    );
    Ok(())
}

/// A small copy of what a real shell has: a workspace, and its mounts inside a hidden folder.
struct TrialFolders {
    root: PathBuf,
    workspace: PathBuf,
    hidden: PathBuf,
    scratch: PathBuf,
    temp: PathBuf,
}

impl TrialFolders {
    fn create(root: &Path) -> Result<Self> {
        let root = &real_spelling(root);
        let folders = Self {
            root: root.to_owned(),
            workspace: root.join("work"),
            hidden: root.join("hidden"),
            scratch: root.join("hidden/scratch"),
            temp: root.join("hidden/temp"),
        };
        let pinned = folders.workspace.join("folder");
        for folder in [&pinned, &folders.scratch, &folders.temp] {
            store::create_private_folder(folder)?;
        }
        fs::write(folders.scratch.join("startup"), STARTUP_SCRIPT)?;
        fs::write(folders.workspace.join("folder/guarded"), "")?;
        fs::write(folders.hidden.join("secret"), "secret\n")?;
        Ok(folders)
    }

    /// Every list has an entry, so that every kind of rule is seen to be accepted.
    fn sandbox_paths(&self, mut shared_temp: Vec<PathBuf>) -> SandboxPaths {
        // The trial's own folder must not be writable, or the shell would seem to escape.
        shared_temp.retain(|folder| !is_within(&self.root, &real_spelling(folder)));
        SandboxPaths {
            writable: vec![self.workspace.clone()],
            shared_temp,
            read_only: vec![self.workspace.join("folder/guarded")],
            hidden: vec![self.hidden.clone()],
            tracked: Vec::new(),
            pinned: [self.workspace.join("folder")].into(),
            network: true,
            closed_ports: vec![1],
        }
    }

    fn environment(&self, wrapped: &Wrapped, terminal: &Path) -> BTreeMap<OsString, OsString> {
        let variables = [
            ("stage", &*self.root),
            ("scratch", &wrapped.scratch),
            ("temp", &wrapped.temp),
            ("terminal", terminal),
        ];
        variables
            .map(|(name, path)| (name.into(), path.into()))
            .into()
    }

    fn run_in_container(
        &self,
        container: &dyn Container,
        places: Wrapped,
    ) -> Result<(Option<i32>, Terminal)> {
        let terminal = Terminal::open_below(&container.path_from_outside(Path::new("/")))
            .context("no terminal can be opened in it")?;
        let environment = self.environment(&places, &terminal.name);
        let shell = SHELL.map(OsString::from).into();
        let request = SpawnRequest::new(&terminal.name, &self.workspace, shell, &environment);
        let status = within_timeout(container.spawn(request)?.wait)?;
        Ok((status, terminal))
    }

    fn run_wrapped(&self, wrapped: Wrapped, terminal: &Terminal) -> Result<Option<i32>> {
        let mut words = wrapped.prefix.clone();
        words.extend(SHELL.map(OsString::from));
        let mut shell = Command::new(&words[0])
            .args(&words[1..])
            .current_dir(&self.workspace)
            .env_clear()
            .envs(self.environment(&wrapped, &terminal.name))
            .stdin(Stdio::null())
            .stdout(terminal.slave.try_clone()?)
            .stderr(terminal.slave.try_clone()?)
            .spawn()?;
        let pid = shell.id();
        within_timeout(move || shell.wait().ok()?.code())
            .inspect_err(|_| tree::signal(pid, tree::Signal::KILL))
    }
}

fn within_timeout(wait: impl FnOnce() -> Option<i32> + Send + 'static) -> Result<Option<i32>> {
    let (sender, ended) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(wait()))?;
    let limit = TIMEOUT.as_secs();
    ended
        .recv_timeout(TIMEOUT)
        .ok()
        .with_context(|| format!("a shell in it did not finish within {limit} s"))
}

fn last_line(mut terminal: File) -> Option<String> {
    let mut bytes = Vec::new();
    // The read fails once all that was printed has been read.
    let _ = terminal.read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    text.trim().lines().last().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sandbox whose wrapper is these words.
    struct Sham(&'static [&'static str]);

    impl std::fmt::Display for Sham {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("sham")
        }
    }

    impl Backend for Sham {
        fn probe() -> Result<Self, String> {
            Ok(Self(&[]))
        }

        fn wrap(&self, _: &SandboxPaths, mounts: &SandboxMounts<'_>) -> std::io::Result<Wrapped> {
            let prefix = self.0.iter().map(OsString::from).collect();
            Ok(Wrapped::in_place(prefix, mounts))
        }
    }

    fn complaint_about(wrapper: &'static [&'static str]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let outcome = try_in(folder.path(), &Sham(wrapper));
        outcome.unwrap_err().to_string()
    }

    #[test]
    fn a_wrapper_that_confines_nothing_fails() {
        let complaint = complaint_about(&["/usr/bin/env"]);
        assert_eq!(complaint, "a shell in it wrote outside its folders");
    }

    #[test]
    fn a_wrapper_that_runs_no_shell_fails() {
        let complaint = complaint_about(&["/usr/bin/true"]);
        assert_eq!(complaint, "a shell in it did not run its start-up file");
    }

    #[test]
    fn a_failed_shell_is_quoted() {
        let complaint = complaint_about(&["/usr/bin/env", "scratch=/unreadable"]);
        assert!(complaint.contains("/unreadable/startup"), "{complaint}");
    }
}
