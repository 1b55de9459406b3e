//! A project's index, kept up to date in memory and on disk.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::compare::{Differences, compare};
use super::git;
use super::index::{Entry, Folder, Index, Totals, Update};
use super::log::Log;
use super::rules::{GitIndexes, Omission, Rules, stamp_of};
use super::scan::{Judge, Scan, TooBig, stale_folders};
use super::store::Store;
use crate::gate::Scope;
use crate::text::MIB;

/// The state of a project that the next scan is compared with.
pub struct Baseline {
    root: PathBuf,
    pub index: Index,
    pub totals: Totals,
    /// The folders with a `.git`: the one around the project if there is one, then those in it.
    pub repositories: Vec<PathBuf>,
    /// The policy and the closed paths that the index was last judged by.
    scope: Scope,
    /// Whether the index's verdicts may be out of date.
    needs_review: bool,
    git_indexes: GitIndexes,
    /// When the last scan began.
    last_scan: SystemTime,
    /// Each line holds the updates of one scan.
    log: Log,
    /// Past this length, the log is written afresh.
    log_limit: u64,
}

impl Baseline {
    /// What `file` holds of the project at `root`, if anything. It has yet to be scanned.
    pub fn load(root: &Path, scope: &Scope, file: PathBuf, store: &Store) -> Self {
        let log = Log::new(file);
        let mut index = Index::default();
        for update in log.read::<Vec<Update>>().into_iter().flatten() {
            index.apply(update);
        }
        // The store does not keep content for a project that is not open.
        let folders = index.folders.values_mut();
        for entry in folders.flat_map(|folder| folder.entries.values_mut()) {
            let content = entry.content();
            let is_missing = content.is_some_and(|(hash, size)| !store.holds(hash, size));
            if let Entry::Leaf { stamp, .. } = entry {
                stamp.is_racy |= is_missing;
            }
        }
        Self {
            root: root.to_owned(),
            index,
            totals: Totals::default(),
            repositories: Vec::new(),
            scope: scope.clone(),
            needs_review: true,
            git_indexes: GitIndexes::new(),
            last_scan: SystemTime::UNIX_EPOCH,
            log,
            log_limit: 0,
        }
    }

    /// Scans before a command, when what is covered may change.
    pub fn review(&mut self, scope: &Scope, store: &Store) -> Result<Differences, TooBig> {
        self.needs_review |= scope.policy.digest != self.scope.policy.digest;
        self.needs_review |= scope.closed != self.scope.closed;
        self.scope = scope.clone();
        let began = SystemTime::now();
        if !self.needs_review {
            let mut stale = stale_folders(&self.index);
            let mut git_indexes = self.git_indexes.iter();
            let mut judge = Judge::New;
            if git_indexes.any(|(file, stamp)| stamp_of(file) != *stamp) {
                // Git may now track what was left out.
                self.git_indexes.clear();
                stale.extend(self.folders_with_omissions());
                judge = Judge::Listed;
            }
            return self.scan(stale, judge, store, began);
        }
        self.git_indexes.clear();
        let found = self.scan(
            BTreeSet::from([self.root.clone()]),
            Judge::All,
            store,
            began,
        )?;
        self.needs_review = false;
        Ok(found)
    }

    /// Whether [`Self::review`] has found that the rules have changed, and so should run again.
    pub fn needs_review(&self) -> bool {
        self.needs_review
    }

    /// Scans during or after a command. What was covered stays so, however much is new.
    pub fn refresh(&mut self, store: &Store) -> Differences {
        let began = SystemTime::now();
        let stale = stale_folders(&self.index);
        self.scan(stale.clone(), Judge::New, store, began)
            .or_else(|TooBig| self.scan(stale, Judge::Nothing, store, began))
            .unwrap_or_default()
    }

    /// Makes what a scan found the new baseline.
    pub fn advance(&mut self, updates: Vec<Update>) {
        let has_room = self.log.length().is_some_and(|now| now < self.log_limit);
        if updates.is_empty() && has_room {
            return;
        }
        if has_room {
            self.log.append(&updates);
        }
        for update in updates {
            self.index.apply(update);
        }
        if !has_room {
            self.rewrite_log();
        }
        self.totals = self.index.totals();
        self.needs_review |= self.totals.is_past_limits();
        let mut above = self.root.ancestors().skip(1);
        let around = above.find(|folder| git::is_repository(folder));
        self.repositories = around.map(Path::to_owned).into_iter().collect();
        self.repositories.extend(self.index.repositories());
    }

    pub fn discard(mut self) {
        self.log.discard();
    }

    fn scan(
        &mut self,
        stale: BTreeSet<PathBuf>,
        judge: Judge,
        store: &Store,
        began: SystemTime,
    ) -> Result<Differences, TooBig> {
        if stale.is_empty() {
            self.last_scan = began;
            return Ok(Differences::default());
        }
        let mut rules = Rules::new(&self.root, &self.scope);
        let listings = Scan::new(&self.index, &mut rules, judge).run(stale, store)?;
        for (file, stamp) in rules.consulted {
            // Earlier verdicts rest on the earlier stamp.
            self.git_indexes.entry(file).or_insert(stamp);
        }
        let found = compare(&self.index, &listings, self.last_scan);
        self.last_scan = began;
        self.needs_review |= found.affects_rules || found.has_overflowed;
        Ok(found)
    }

    fn folders_with_omissions(&self) -> Vec<PathBuf> {
        let may_be_tracked = |entry: &Entry| {
            matches!(
                entry.omission(),
                Some(Omission::Generated | Omission::Ignored)
            )
        };
        let folders = self.index.folders.iter();
        folders
            .filter(|(_, folder)| folder.entries.values().any(may_be_tracked))
            .map(|(path, _)| path.clone())
            .collect()
    }

    fn rewrite_log(&mut self) {
        let empty = Folder::default();
        let folders = self.index.folders.iter();
        let lines = folders.map(|(path, folder)| [Update::between(path, &empty, folder)]);
        self.log.start(lines);
        self.log_limit = 2 * self.log.length().unwrap_or(0) + MIB;
    }
}
