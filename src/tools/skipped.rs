//! What a search or a listing passed over, in words for a model.

use std::path::Path;

use crate::files::{SkipReason, Skipped};
use crate::text;

/// How many paths are named for one reason.
const EXAMPLES: usize = 3;

/// A reason to pass over something, and what is said of it.
struct Wording {
    reason: SkipReason,
    label: &'static str,
    advice: &'static str,
}

const WORDINGS: [Wording; 6] = [
    Wording {
        reason: SkipReason::Ignored,
        label: "ignored",
        advice: ", which include_ignored=true adds",
    },
    Wording {
        reason: SkipReason::Binary,
        label: "binary",
        advice: ", counting PDFs, Office files and wide encodings with no mark",
    },
    Wording {
        reason: SkipReason::Unreadable,
        label: "unreadable",
        advice: "",
    },
    Wording {
        reason: SkipReason::Denied,
        label: "denied by the policy",
        advice: "",
    },
    Wording {
        reason: SkipReason::Link,
        label: "behind a link",
        advice: ", which is followed only if it is the path",
    },
    Wording {
        reason: SkipReason::Special,
        label: "special",
        advice: ", such as a pipe or a device",
    },
];

/// What was passed over below one folder. A folder counts as one.
pub struct SkipReport<'a> {
    root: &'a Path,
    skipped: &'a [Skipped],
}

impl<'a> SkipReport<'a> {
    pub fn new(root: &'a Path, skipped: &'a [Skipped]) -> Self {
        Self { root, skipped }
    }

    /// With names and advice, for a result that is empty.
    pub fn in_full(&self, heading: &str) -> Option<String> {
        self.sentence(heading, |wording, paths| {
            format!("{}{}", self.examples(wording, paths), wording.advice)
        })
    }

    /// Counts alone, except for what could not be read, which no caller expects.
    pub fn in_brief(&self, heading: &str) -> Option<String> {
        self.sentence(heading, |wording, paths| match wording.reason {
            SkipReason::Unreadable => self.examples(wording, paths),
            _ => String::new(),
        })
    }

    /// Only what could not be read.
    pub fn unreadable(&self) -> Option<String> {
        let paths = self.paths(SkipReason::Unreadable);
        (!paths.is_empty()).then(|| format!("Could not be read: {}.", self.names(&paths)))
    }

    fn sentence(
        &self,
        heading: &str,
        detail: impl Fn(&Wording, &[&Path]) -> String,
    ) -> Option<String> {
        let mut parts = Vec::new();
        for wording in &WORDINGS {
            let paths = self.paths(wording.reason);
            if !paths.is_empty() {
                let detail = detail(wording, &paths);
                parts.push(format!("{} {}{detail}", paths.len(), wording.label));
            }
        }
        (!parts.is_empty()).then(|| format!("{heading}: {}.", parts.join("; ")))
    }

    /// Those nearest the top come first.
    fn paths(&self, reason: SkipReason) -> Vec<&'a Path> {
        let matching = self.skipped.iter().filter(|item| item.reason == reason);
        let mut paths: Vec<&Path> = matching.map(|item| item.path.as_path()).collect();
        paths.sort_by_cached_key(|path| (path.components().count(), *path));
        paths
    }

    /// A denied path is never named.
    fn examples(&self, wording: &Wording, paths: &[&Path]) -> String {
        match wording.reason {
            SkipReason::Denied => String::new(),
            _ => format!(" ({})", self.names(paths)),
        }
    }

    fn names(&self, paths: &[&Path]) -> String {
        let mut names = Vec::new();
        for path in paths.iter().take(EXAMPLES) {
            let name = match path.strip_prefix(self.root) {
                Ok(below) if !below.as_os_str().is_empty() => below.as_os_str(),
                _ => path.file_name().unwrap_or_default(),
            };
            let name = text::one_line(&name.to_string_lossy());
            names.push(text::clip(&name, 80).into_owned());
        }
        if paths.len() > EXAMPLES {
            names.push("…".to_owned());
        }
        names.join(", ")
    }
}
