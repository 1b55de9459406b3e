//! Where a script gets the paths that a command does not spell out: from its own variables and
//! loops, or from a listing that is piped or substituted in.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::find::{Find, Search};
use super::programs::{self, is_among};
use super::reader::Commands;
use super::token::SUBSTITUTION;

const LISTERS: &[&str] = &["dir", "gci", "get-childitem", "ls"];
const DECLARERS: &[&str] = &["declare", "export", "local", "readonly", "typeset"];
/// The shells' options by which `*` matches hidden names too.
const HIDDEN_GLOB_OPTIONS: &[&str] = &["dotglob", "glob_dots", "globdots"];
/// How many values of one variable or listing are followed.
const VALUE_LIMIT: usize = 32;
/// A value is copied for each use, so a long one is not followed.
const LENGTH_LIMIT: usize = 256;

/// A word that stands for paths.
#[derive(Clone, Debug)]
pub struct Target {
    /// As written, so perhaps with wildcards or `~`.
    pub word: String,
    /// Set if the paths are those that a `find` picks, at and below `word`.
    pub search: Option<Arc<Search>>,
}

/// What a script has set and listed so far.
pub struct Resolver<'a> {
    commands: &'a Commands,
    /// The commands that follow a stage of a pipeline or a substitution are among these.
    block_ends: HashSet<usize>,
    variables: HashMap<&'a str, Vec<Target>>,
    /// What reaches the current command from the one before it.
    listed: Vec<Target>,
    globs_take_hidden: bool,
}

impl Target {
    pub fn new(word: &str) -> Self {
        Self {
            word: word.to_owned(),
            search: None,
        }
    }

    /// One for each place where `find` starts.
    pub fn found(find: &Find<'_>, search: Search) -> Vec<Self> {
        let search = Arc::new(search);
        let at = |start: &&str| Self {
            search: Some(search.clone()),
            ..Self::new(start)
        };
        find.starts.iter().map(at).collect()
    }
}

impl<'a> Resolver<'a> {
    pub fn new(commands: &'a Commands) -> Self {
        Self {
            commands,
            block_ends: commands.blocks.iter().map(|block| block.end).collect(),
            variables: HashMap::new(),
            listed: Vec::new(),
            globs_take_hidden: false,
        }
    }

    /// Takes note of the command at `index`. Each is reached in turn.
    pub fn reach(&mut self, index: usize) {
        let list = &self.commands.list;
        let is_fed = self.block_ends.contains(&index);
        let feeder = index.checked_sub(1).filter(|_| is_fed);
        self.listed = feeder.map_or_else(Vec::new, |feeder| listing(&list[feeder]));
        self.listed.truncate(VALUE_LIMIT);

        for invocation in programs::invocations(&list[index]) {
            match invocation {
                [first, name, _, values @ ..] if first == "for" => self.set(name, values),
                [first, .., name] if first == "read" => {
                    self.variables.insert(name, self.listed.clone());
                }
                [first, .., option] if first == "shopt" || first == "setopt" => {
                    self.globs_take_hidden |= is_among(option, HIDDEN_GLOB_OPTIONS);
                }
                [first, assignment] if is_among(first, DECLARERS) => self.assign(assignment),
                [assignment] => self.assign(assignment),
                _ => {}
            }
        }
    }

    /// What the current command gets from a pipe or a substitution, where that is known.
    pub fn listed(&self) -> &[Target] {
        &self.listed
    }

    /// What `word` is known to stand for, which may be itself.
    pub fn resolve(&self, word: &str) -> Vec<Target> {
        if word == SUBSTITUTION {
            return self.listed.clone();
        }
        let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let name = first.strip_prefix('$').unwrap_or_default();
        let Some(values) = self.variables.get(name.trim_matches(['{', '}'])) else {
            let mut targets = vec![Target::new(word)];
            targets.extend(self.hidden_form(word));
            return targets;
        };
        if rest.is_empty() {
            return values.clone();
        }
        let plain = values.iter().filter(|value| value.search.is_none());
        let extended = plain.map(|value| Target::new(&format!("{}{rest}", value.word)));
        extended.collect()
    }

    fn hidden_form(&self, word: &str) -> Option<Target> {
        let folder = word.strip_suffix('*').filter(|_| self.globs_take_hidden)?;
        (folder.is_empty() || folder.ends_with('/')).then(|| Target::new(&format!("{folder}.*")))
    }

    fn assign(&mut self, assignment: &'a str) {
        if let Some((name, value)) = assignment.split_once('=') {
            self.set(name, &[value]);
        }
    }

    fn set(&mut self, name: &'a str, words: &[impl AsRef<str>]) {
        let values = words.iter().flat_map(|word| self.resolve(word.as_ref()));
        let is_short = |value: &Target| value.word.len() <= LENGTH_LIMIT;
        let values = values.take(VALUE_LIMIT).filter(is_short).collect();
        self.variables.insert(name, values);
    }
}

/// The paths that a command prints, if it may list a `.git`.
fn listing(words: &[String]) -> Vec<Target> {
    let Some((program, arguments)) = words.split_first() else {
        return Vec::new();
    };
    if is_among(program, &["find"]) {
        let find = Find::split(arguments);
        return Target::found(&find, find.printing());
    }
    let shows_hidden = |word: &String| {
        is_among(word, &["--all", "--almost-all", "-force"])
            || (!word.starts_with("--") && word.contains(['a', 'A']))
    };
    let has_only_options = arguments.iter().all(|word| word.starts_with('-'));
    if is_among(program, LISTERS) && has_only_options && arguments.iter().any(shows_hidden) {
        return vec![Target::new("*"), Target::new(".*")];
    }
    Vec::new()
}
