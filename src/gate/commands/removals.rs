//! Finding the deletions and changes of folder in shell text, for bash and PowerShell alike.

use std::path::PathBuf;

use super::Script;
use super::programs::{self, is_among};

/// Programs and cmdlets that delete what their arguments name.
const REMOVERS: &[&str] = &[
    "del",
    "erase",
    "rd",
    "remove-item",
    "ri",
    "rimraf",
    "rm",
    "rmdir",
    "shred",
    "unlink",
];
const MOVERS: &[&str] = &[
    "cd",
    "chdir",
    "push-location",
    "pushd",
    "set-location",
    "sl",
];
/// Those of the [`MOVERS`] that remember where they were, and the commands that go back there.
const PUSHERS: &[&str] = &["push-location", "pushd"];
const POPPERS: &[&str] = &["pop-location", "popd"];
/// PowerShell's options whose value is not a path to delete.
const FILTER_OPTIONS: &[&str] = &["-ea", "-erroraction", "-exclude", "-filter", "-include"];
/// The tests of `find` that keep it from reaching all of a `.git`, unless they name one.
const NARROWING_TESTS: &[&str] = &[
    "-empty", "-iname", "-ipath", "-iregex", "-name", "-path", "-regex",
];
const CURRENT_FOLDER: &[&str] = &["$PWD", "${PWD}", "$pwd"];
const PREVIOUS_FOLDER: &[&str] = &["-", "$OLDPWD", "${OLDPWD}"];
const HOME_FOLDER: &[&str] = &["$HOME", "${HOME}"];

/// One command that deletes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Removal {
    /// Where the `cd`s before it lead, from where the script starts.
    pub folder: PathBuf,
    /// As written, so perhaps with wildcards or `~`.
    pub targets: Vec<String>,
    /// It also deletes paths that the text does not show.
    pub has_unknown_targets: bool,
    /// It deletes all that is below its targets.
    pub is_recursive: bool,
}

/// Where a script's changes of folder have led so far, from where it starts.
#[derive(Default)]
struct Location {
    current: PathBuf,
    previous: PathBuf,
    pushed: Vec<PathBuf>,
}

/// The deletions that `source` may make. A script that it runs is not looked into.
pub fn removals(source: &str) -> Vec<Removal> {
    // Most commands delete nothing, and are not worth parsing again.
    let mut words = source.split(|next: char| !next.is_alphanumeric() && next != '-');
    if !words.any(|word| word == "-delete" || is_among(word, REMOVERS)) {
        return Vec::new();
    }
    let mut found = read(source);
    if source.contains('\\') {
        // To PowerShell, these separate the names in a path.
        found.extend(read(&source.replace('\\', "/")));
    }
    found
}

/// Where the plain `cd`s in `source` may lead, from where it starts.
pub fn entered_folders(source: &str) -> Vec<PathBuf> {
    let mut words = source.split(|next: char| !next.is_alphanumeric() && next != '-');
    if !words.any(|word| is_among(word, MOVERS)) {
        return Vec::new();
    }
    let script = Script::parse(source);
    let mut folders = Vec::new();
    let mut location = Location::default();
    for words in &script.commands.list {
        let Some((program, arguments)) = words.split_first() else {
            continue;
        };
        if !location.follow(program, arguments) {
            continue;
        }
        // An earlier `cd` may have ended with its subshell.
        if source.contains('(') {
            folders.extend(destination(arguments).and_then(literal).map(PathBuf::from));
        }
        folders.push(location.current.clone());
    }
    folders
}

fn read(source: &str) -> Vec<Removal> {
    let script = Script::parse(source);
    if script.unread.is_some() {
        return vec![Removal {
            has_unknown_targets: true,
            ..Removal::default()
        }];
    }
    // A `cd` may be in a subshell. Then the folder in which the script began counts too.
    let mut folders = vec![PathBuf::new()];
    let mut location = Location::default();
    let mut found = Vec::new();
    for words in &script.commands.list {
        for invocation in programs::invocations(words) {
            let Some((program, arguments)) = invocation.split_first() else {
                continue;
            };
            if location.follow(program, arguments) {
                folders.truncate(usize::from(source.contains('(')));
                folders.push(location.current.clone());
                continue;
            }
            for folder in &folders {
                let removal = parse(program, arguments);
                found.extend(removal.map(|removal| Removal {
                    folder: folder.clone(),
                    ..removal
                }));
            }
        }
    }
    found
}

impl Location {
    /// Gives whether the command changes folder. A move that the text does not spell out is taken
    /// to lead nowhere new.
    fn follow(&mut self, program: &str, arguments: &[String]) -> bool {
        let next = if is_among(program, POPPERS) {
            self.pushed.pop()
        } else if is_among(program, MOVERS) {
            destination(arguments).and_then(|word| self.resolve(word))
        } else {
            return false;
        };
        if is_among(program, PUSHERS) {
            self.pushed.push(self.current.clone());
        }
        self.previous = self.current.clone();
        if let Some(next) = next {
            self.current = next;
        }
        true
    }

    fn resolve(&self, word: &str) -> Option<PathBuf> {
        if PREVIOUS_FOLDER.contains(&word) {
            return Some(self.previous.clone());
        }
        let path = PathBuf::from(literal(word)?);
        if path.starts_with("~") {
            return Some(path);
        }
        Some(self.current.join(path))
    }
}

/// The argument of a `cd` that names its folder.
fn destination(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter().map(String::as_str);
    words.find(|word| *word == "-" || !word.starts_with('-'))
}

fn parse(program: &str, arguments: &[String]) -> Option<Removal> {
    if is_among(program, &["find"]) {
        return parse_find(arguments);
    }
    if !is_among(program, REMOVERS) {
        return None;
    }
    let mut removal = Removal {
        is_recursive: is_among(program, &["rimraf"]),
        ..Removal::default()
    };
    let mut words = arguments.iter();
    let mut takes_options = true;
    while let Some(word) = words.next() {
        let lowercase = word.to_ascii_lowercase();
        if takes_options && word == "--" {
            takes_options = false;
        } else if takes_options && (word.starts_with('-') || ["/q", "/s"].contains(&&*lowercase)) {
            if lowercase == "-whatif" {
                return None;
            }
            removal.is_recursive |= means_recursive(&lowercase);
            if FILTER_OPTIONS.contains(&&*lowercase) {
                words.next();
            }
        } else {
            removal.add_target(word);
        }
    }
    // Its targets come down a pipe.
    removal.has_unknown_targets |= removal.targets.is_empty();
    Some(removal)
}

fn parse_find(arguments: &[String]) -> Option<Removal> {
    let runs_remover =
        |pair: &[String]| pair[0].starts_with("-exec") && is_among(&pair[1], REMOVERS);
    if !arguments.iter().any(|word| word == "-delete") && !arguments.windows(2).any(runs_remover) {
        return None;
    }
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.as_str()));
    let names_git = has(&[".git"]) && !has(&["!", "-not", "-prune"]);
    let mut removal = Removal {
        is_recursive: names_git || !has(NARROWING_TESTS),
        ..Removal::default()
    };
    let starts = arguments.iter();
    for start in starts.take_while(|word| !word.starts_with(['-', '(', '!'])) {
        removal.add_target(start);
    }
    if removal.targets.is_empty() && !removal.has_unknown_targets {
        removal.add_target(".");
    }
    Some(removal)
}

impl Removal {
    fn add_target(&mut self, word: &str) {
        let Some(path) = literal(word).filter(|path| path != "{}") else {
            self.has_unknown_targets = true;
            return;
        };
        // PowerShell's lists have commas.
        if path.contains(',') && !path.contains('{') {
            let parts = path.split(',').filter(|part| !part.is_empty());
            self.targets.extend(parts.map(str::to_owned));
        }
        if !path.is_empty() {
            self.targets.push(path);
        }
    }
}

/// `-r` among a Unix program's letters, or PowerShell's `-Recurse` in any of its shortenings.
fn means_recursive(option: &str) -> bool {
    let name = option.split(':').next().unwrap_or(option);
    let letters = name.strip_prefix('-').unwrap_or_default();
    let is_bundle = letters.chars().all(|letter| "dfirv".contains(letter));
    name == "/s"
        || (is_bundle && letters.contains('r'))
        || (name.len() > 1 && "-recurse".starts_with(name))
        || (name.len() > 2 && "--recursive".starts_with(name))
}

/// The path that a word stands for, unless that depends on a variable or another command.
fn literal(word: &str) -> Option<String> {
    let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
    let path = if CURRENT_FOLDER.contains(&first) {
        format!(".{rest}")
    } else if HOME_FOLDER.contains(&first) {
        format!("~{rest}")
    } else {
        word.to_owned()
    };
    (!path.contains('$')).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each removal as its folder, its targets, `?` for unknown ones and `-r` if it is recursive.
    fn described(source: &str) -> String {
        let describe = |removal: Removal| {
            let mut words = removal.targets;
            if let Some(folder) = removal.folder.to_str().filter(|folder| !folder.is_empty()) {
                words.insert(0, format!("in {folder}:"));
            }
            words.extend(removal.has_unknown_targets.then(|| "?".to_owned()));
            words.extend(removal.is_recursive.then(|| "-r".to_owned()));
            words.join(" ")
        };
        let all: Vec<String> = removals(source).into_iter().map(describe).collect();
        all.join("; ")
    }

    #[test]
    fn deletions_are_found_in_either_shell() {
        for (source, expected) in [
            ("echo rm -rf .git", ""),
            ("git rm a; cargo test", ""),
            ("rm -f a b", "a b"),
            ("sudo /bin/rm -fR .git", ".git -r"),
            ("rm --recursive -- -a", "-a -r"),
            ("cd sub && rm -rf .", "in sub: . -r"),
            ("pushd sub; make; popd; rm -rf .git", ".git -r"),
            ("cd a; Push-Location b; Pop-Location; rm x", "in a: x"),
            ("cd a; cd b; cd -; rm x", "in a: x"),
            ("cd sub; cd \"$OLDPWD\"; rm -rf .git", ".git -r"),
            ("cd sub && cd ~/a && rm -rf .git", "in ~/a: .git -r"),
            ("rm -rf $PWD/.git", "./.git -r"),
            ("rm -rf $dir", "? -r"),
            ("ls | xargs rm", "?"),
            ("bash -c 'rm -r x'", "x -r"),
            ("find . -name '*.pyc' -delete", "."),
            ("find src -delete", "src -r"),
            ("Remove-Item -Force a", "a"),
            ("Remove-Item -Path .git -Recurse -Force", ".git -r"),
            ("Remove-Item .git -Recurse -WhatIf", ""),
        ] {
            assert_eq!(described(source), expected, "{source}");
        }
    }
}
