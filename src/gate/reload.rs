//! Noticing that the owner has changed the policy, or the setting that chooses it.
//!
//! An editor may remove or empty a file while it saves, and no settings at all are valid settings
//! that give `balanced`. So a file that has gone, or has lost its content, is never a new policy.
//! It is a fault until the file is back or the server restarts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::{Policy, real_spelling};
use crate::config::{self, FileState, Flags, Home, PolicyChoice, Settings};

/// The files that a running server's policy comes from.
pub struct PolicySource {
    home: Home,
    flags: Flags,
    tools: Vec<&'static str>,
    /// The files of the latest valid settings, each as it was before it was last read.
    watched: BTreeMap<PathBuf, Option<Stamp>>,
    /// The most that each file has been found to hold since the server started.
    fullest: BTreeMap<PathBuf, FileState>,
    /// Why the latest change was not taken up.
    pub fault: Option<String>,
}

/// Enough of a file's metadata to tell that it has changed.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    modified: SystemTime,
    size: u64,
}

impl PolicySource {
    /// `tools` are the names that a policy may have rules for.
    pub fn new(home: Home, flags: Flags, tools: Vec<&'static str>) -> Self {
        Self {
            home,
            flags,
            tools,
            watched: BTreeMap::new(),
            fullest: BTreeMap::new(),
            fault: None,
        }
    }

    /// The policy that `settings` choose, and Longarm's own paths, which it cannot open.
    ///
    /// Files are judged by the very text that is used, since a second look could miss a save.
    pub fn load(&mut self, settings: &Settings) -> Result<(Policy, Vec<PathBuf>)> {
        for (file, state) in &settings.file_states {
            self.accept(file, *state)?;
        }
        self.watch(&settings.files);
        let policy = match &settings.policy {
            PolicyChoice::File(file) => {
                let source = Policy::read_file(file)?;
                self.accept(file, FileState::of_text(&source))?;
                Policy::parse(&source, file, &self.tools)?
            }
            preset => Policy::load(preset, &self.tools)?,
        };
        Ok((policy, self.closed_paths(settings)))
    }

    /// Whether a server could start from the files as they now are, whatever they held before.
    pub fn check(&self) -> Result<()> {
        let settings = Settings::load(&self.home, &self.flags)?;
        Policy::load(&settings.policy, &self.tools)?;
        Ok(())
    }

    /// As [`Self::load`], if one of the files has changed since.
    pub fn reload(&mut self) -> Option<Result<(Policy, Vec<PathBuf>)>> {
        let mut has_changed = false;
        for (file, known) in &mut self.watched {
            let now = Stamp::of(file);
            has_changed |= now != *known;
            *known = now;
        }
        if !has_changed {
            return None;
        }
        let loaded = match Settings::load(&self.home, &self.flags) {
            Ok(settings) => self.load(&settings),
            Err(error) => Err(self.explain(error)),
        };
        self.fault = loaded.as_ref().err().map(|error| format!("{error:#}"));
        Some(loaded)
    }

    /// Refuses a file that holds less than it once did.
    fn accept(&mut self, file: &Path, state: FileState) -> Result<()> {
        let fullest = self.fullest.entry(file.to_owned()).or_insert(state);
        if state >= *fullest {
            *fullest = state;
            return Ok(());
        }
        if state == FileState::Missing {
            // It may have been renamed away since it was stamped, and come back unchanged.
            self.watched.insert(file.to_owned(), None);
            bail!(loss(file, "missing"));
        }
        bail!(loss(file, "empty"))
    }

    /// A file that is watched already keeps its stamp, so that a change during the load is noticed.
    fn watch(&mut self, files: &[PathBuf]) {
        self.watched.retain(|file, _| files.contains(file));
        for file in files {
            let stamp = self.watched.entry(file.clone());
            stamp.or_insert_with(|| Stamp::of(file));
        }
    }

    /// Settings that name a file do not load without it. This adds how to proceed.
    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let existed = |file: &Path| self.fullest.get(file) > Some(&FileState::Missing);
        let mut files = self.watched.iter();
        match files.find(|(file, stamp)| stamp.is_none() && existed(file)) {
            Some((file, _)) => error.context(loss(file, "missing")),
            None => error,
        }
    }

    /// Each path as it is written and as it really is, without those that lie below another.
    fn closed_paths(&self, settings: &Settings) -> Vec<PathBuf> {
        let mut written = vec![
            self.home.config.clone(),
            self.home.state.clone(),
            config::pointer_file(),
        ];
        written.extend_from_slice(&settings.files);
        written.extend(config::ngrok_config_files());
        let mut closed: Vec<PathBuf> = written
            .into_iter()
            .flat_map(|path| [real_spelling(&path), path])
            .collect();
        closed.sort();
        closed.dedup_by(|later, earlier| later.starts_with(earlier));
        closed
    }
}

impl Stamp {
    /// `None` for a missing file, and for a link that leads nowhere.
    fn of(file: &Path) -> Option<Self> {
        let metadata = std::fs::metadata(file).ok()?;
        Some(Self {
            modified: metadata.modified().ok()?,
            size: metadata.len(),
        })
    }
}

fn loss(file: &Path, state: &str) -> String {
    format!(
        "{} is {state}; restore it, or run `longarm restart` to start from the files as they are",
        file.display()
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::gate::Mode;

    const READ_ONLY: &str = "policy = 'read-only'";
    const BY_FILE: [(&str, &str); 2] = [
        ("config.toml", "policy = 'own.toml'"),
        ("own.toml", "mode = 'read-only'"),
    ];

    struct Server {
        folder: TempDir,
        source: PolicySource,
        mode: Mode,
    }

    impl Server {
        fn start(files: &[(&str, &str)]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                fs::write(folder.path().join(name), text).unwrap();
            }
            Self::start_in(folder)
        }

        fn start_in(folder: TempDir) -> Self {
            let home = Home {
                config: folder.path().to_owned(),
                state: folder.path().to_owned(),
            };
            let flags = Flags {
                policy: None,
                ..Flags::for_one_command(&home)
            };
            let settings = Settings::load(&home, &flags).unwrap();
            let mut source = PolicySource::new(home, flags, Vec::new());
            let mode = source.load(&settings).unwrap().0.mode;
            Self {
                folder,
                source,
                mode,
            }
        }

        fn path(&self, name: &str) -> PathBuf {
            self.folder.path().join(name)
        }

        /// The mode in force after the next call has looked at the files.
        fn refresh(&mut self) -> Mode {
            if let Some(Ok((policy, _))) = self.source.reload() {
                self.mode = policy.mode;
            }
            self.mode
        }

        fn write(&mut self, name: &str, text: &str) -> Mode {
            fs::write(self.path(name), text).unwrap();
            self.refresh()
        }

        fn rename(&mut self, from: &str, to: &str) -> Mode {
            fs::rename(self.path(from), self.path(to)).unwrap();
            self.refresh()
        }

        #[track_caller]
        fn assert_fault(&self, expected: &str) {
            let fault = self.source.fault.as_deref().unwrap();
            assert!(fault.contains(expected), "{fault}");
        }
    }

    /// Each kind of file that can make a server read-only, with a server that it has made so.
    fn read_only_servers() -> [(&'static str, Server); 3] {
        [
            ("config.toml", Server::start(&[("config.toml", READ_ONLY)])),
            (
                ".env",
                Server::start(&[(".env", "LONGARM_POLICY=read-only")]),
            ),
            ("own.toml", Server::start(&BY_FILE)),
        ]
    }

    #[test]
    fn a_file_that_is_renamed_away_is_a_fault_until_it_is_back() {
        for (name, mut server) in read_only_servers() {
            assert_eq!(server.rename(name, "backup"), Mode::ReadOnly);
            server.assert_fault(&format!("{name} is missing; restore it"));
            assert_eq!(server.rename("backup", name), Mode::ReadOnly);
            assert_eq!(server.source.fault, None);
        }
    }

    #[test]
    fn a_file_that_is_emptied_is_a_fault_until_it_has_content() {
        for (name, mut server) in read_only_servers() {
            for blank in ["", " \r\n", "\u{feff}\n"] {
                assert_eq!(server.write(name, blank), Mode::ReadOnly);
                server.assert_fault(&format!("{name} is empty; restore it"));
            }
            assert_eq!(server.write(name, "# nothing"), Mode::Balanced);
        }
    }

    #[test]
    fn a_change_to_another_file_waits_for_the_missing_one() {
        let mut server = Server::start(&[("config.toml", READ_ONLY)]);
        server.rename("config.toml", "backup");
        assert_eq!(server.write(".env", "LONGARM_POLICY=full"), Mode::ReadOnly);
        assert_eq!(server.rename("backup", "config.toml"), Mode::Full);
    }

    #[test]
    fn a_file_that_is_away_only_while_it_is_read_is_no_new_policy() {
        let mut server = Server::start(&[("config.toml", READ_ONLY)]);
        fs::rename(server.path("config.toml"), server.path("backup")).unwrap();
        let settings = Settings::load(&server.source.home, &server.source.flags).unwrap();
        fs::rename(server.path("backup"), server.path("config.toml")).unwrap();
        assert!(server.source.load(&settings).is_err());
        assert!(server.source.reload().unwrap().is_ok());
    }

    #[test]
    fn a_policy_file_with_a_mistake_is_not_mended_by_emptying_it() {
        let mut server = Server::start(&[("config.toml", READ_ONLY), ("own.toml", "mdoe = 1")]);
        server.write("config.toml", "policy = 'own.toml'");
        assert_eq!(server.write("own.toml", ""), Mode::ReadOnly);
    }

    #[test]
    fn a_policy_file_that_is_no_longer_chosen_may_go() {
        let mut server = Server::start(&BY_FILE);
        server.rename("own.toml", "backup");
        assert_eq!(server.write("config.toml", "policy = 'full'"), Mode::Full);
    }

    #[test]
    fn a_file_that_was_always_empty_holds_nothing_up() {
        let mut server = Server::start(&[(".env", "")]);
        assert_eq!(server.write("config.toml", READ_ONLY), Mode::ReadOnly);
    }

    #[test]
    fn a_restart_takes_up_the_deletion_of_the_settings() {
        let mut server = Server::start(&[("config.toml", READ_ONLY)]);
        server.rename("config.toml", "backup");
        server.source.check().unwrap();
        assert_eq!(Server::start_in(server.folder).mode, Mode::Balanced);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_that_leads_nowhere_is_a_missing_file() {
        let mut server = Server::start(&[("target", READ_ONLY)]);
        std::os::unix::fs::symlink("target", server.path("config.toml")).unwrap();
        assert_eq!(server.refresh(), Mode::ReadOnly);
        assert_eq!(server.rename("target", "backup"), Mode::ReadOnly);
        server.assert_fault("config.toml is missing");
    }
}
