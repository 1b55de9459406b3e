//! What the chat and the owner are told about guards: the guarded paths that commands made, which
//! no sandbox can prevent, and the folders in which nothing is guarded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::paths::without_nested;
use super::survey::{Kind, SharedSurvey};
use crate::gate::Scope;
use crate::text;

const NAMED_PATHS: usize = 6;

/// The guarded paths in a chat's folders, as they were when it last looked.
pub struct GuardReview {
    survey: Arc<SharedSurvey>,
    workspace: PathBuf,
    version: u64,
    known: BTreeSet<PathBuf>,
}

impl GuardReview {
    /// To be called once a sandbox for `scope` is up to date, and before its command starts.
    pub fn begin(scope: &Scope) -> Self {
        let mut review = Self {
            survey: SharedSurvey::of(scope),
            workspace: scope.folders[0].clone(),
            version: u64::MAX,
            known: BTreeSet::new(),
        };
        review.take_new();
        review
    }

    pub fn is_for(&self, scope: &Scope) -> bool {
        self.survey.is_for(scope)
    }

    /// The guarded paths that have appeared since the last look, as a list in words.
    pub fn take_new(&mut self) -> Option<String> {
        let mut survey = self.survey.survey.lock();
        let version = survey.update();
        if std::mem::replace(&mut self.version, version) == version {
            return None;
        }
        let guarded = survey.matches().filter(|(_, kind)| *kind != Kind::GitFile);
        let paths = guarded.map(|(path, _)| path.clone());
        let now: BTreeSet<PathBuf> = paths.filter(|path| path.exists()).collect();
        let new = now.difference(&self.known).cloned().collect();
        self.known = now;
        list(&without_nested(new), &self.workspace)
    }

    /// The folders that were not searched for paths to guard, as a list in words.
    pub fn unsearched(&self) -> Option<String> {
        let survey = self.survey.survey.lock();
        let folders: Vec<PathBuf> = survey.unsearched().iter().cloned().collect();
        list(&folders, &self.workspace)
    }
}

fn list(paths: &[PathBuf], workspace: &Path) -> Option<String> {
    let name = |path: &PathBuf| {
        let short = path.strip_prefix(workspace).ok();
        let short = short.filter(|name| !name.as_os_str().is_empty());
        let line = text::one_line(&short.unwrap_or(path).to_string_lossy());
        text::clip(&line, 200).into_owned()
    };
    let names: Vec<String> = paths.iter().take(NAMED_PATHS).map(name).collect();
    match paths.len() {
        0 => None,
        count if count <= NAMED_PATHS => Some(names.join(", ")),
        count => Some(format!(
            "{} and {} more",
            names.join(", "),
            count - NAMED_PATHS
        )),
    }
}
