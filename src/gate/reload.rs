//! Noticing that the owner has changed the policy, or the setting that chooses it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::{Policy, real_spelling};
use crate::config::{self, Flags, Home, Settings};

/// An editor may empty a file just before writing it, and an empty policy is a valid one.
const SAVE_TIME: Duration = Duration::from_millis(500);

type Stamp = Option<(SystemTime, u64)>;

pub struct PolicySource {
    home: Home,
    flags: Flags,
    tools: Vec<&'static str>,
    watched: Vec<(PathBuf, Stamp)>,
    /// Why the latest change was not taken up.
    pub fault: Option<String>,
}

impl PolicySource {
    pub fn new(home: Home, flags: Flags, tools: Vec<&'static str>) -> Self {
        Self {
            home,
            flags,
            tools,
            watched: Vec::new(),
            fault: None,
        }
    }

    /// The policy that `settings` choose, and Longarm's own paths, which it cannot open.
    pub fn load(&mut self, settings: &Settings) -> Result<(Policy, Vec<PathBuf>)> {
        self.watched = settings
            .files
            .iter()
            .map(|file| (file.clone(), stamp(file)))
            .collect();
        let own = [
            self.home.config.clone(),
            self.home.state.clone(),
            config::pointer_file(),
        ];
        let spelt = own
            .into_iter()
            .chain(settings.files.iter().cloned())
            .chain(config::ngrok_config_files());
        let mut closed: Vec<PathBuf> = spelt
            .flat_map(|path| [real_spelling(&path), path])
            .collect();
        closed.sort();
        closed.dedup_by(|later, earlier| later.starts_with(earlier));
        Ok((Policy::load(&settings.policy, &self.tools)?, closed))
    }

    /// Whether a server could start from the files as they now are.
    pub fn check(&self) -> Result<()> {
        Policy::load(
            &Settings::load(&self.home, &self.flags)?.policy,
            &self.tools,
        )
        .map(drop)
    }

    /// As [`Self::load`], if one of the files has changed since.
    pub fn reload(&mut self) -> Option<Result<(Policy, Vec<PathBuf>)>> {
        let now: Vec<(PathBuf, Stamp)> = self
            .watched
            .iter()
            .map(|(file, _)| (file.clone(), stamp(file)))
            .collect();
        let is_being_saved = |(time, size): (SystemTime, u64)| {
            size == 0 && time.elapsed().is_ok_and(|age| age < SAVE_TIME)
        };
        if now == self.watched
            || now
                .iter()
                .any(|(_, stamp)| stamp.is_some_and(is_being_saved))
        {
            return None;
        }
        self.watched = now;
        let loaded =
            Settings::load(&self.home, &self.flags).and_then(|settings| self.load(&settings));
        self.fault = loaded.as_ref().err().map(|error| format!("{error:#}"));
        Some(loaded)
    }
}

fn stamp(file: &PathBuf) -> Stamp {
    let metadata = std::fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
