//! Finding the deletions in shell text, for bash and PowerShell alike.

use std::path::{Path, PathBuf};

use super::Script;
use super::location::{FolderTest, Location, literal};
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
/// PowerShell's options whose value is not a path to delete.
const FILTER_OPTIONS: &[&str] = &["-ea", "-erroraction", "-exclude", "-filter", "-include"];
/// The tests of `find` that keep it from reaching all of a `.git`, unless they name one.
const NARROWING_TESTS: &[&str] = &[
    "-empty", "-iname", "-ipath", "-iregex", "-name", "-path", "-regex",
];

/// One command that deletes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

/// The deletions that `source` may make. A script that it runs is not looked into.
///
/// One whose folder is uncertain is given once for each. A variable may hold `project`.
pub fn removals(source: &str, project: &Path, exists: FolderTest<'_>) -> Vec<Removal> {
    // Most commands delete nothing, and are not worth parsing again.
    let mut words = source.split(|next: char| !next.is_alphanumeric() && next != '-');
    if !words.any(|word| word == "-delete" || is_among(word, REMOVERS)) {
        return Vec::new();
    }
    let mut found = read(source, project, exists);
    if source.contains('\\') {
        // To PowerShell, these separate the names in a path.
        found.extend(read(&source.replace('\\', "/"), project, exists));
    }
    found
}

fn read(source: &str, project: &Path, exists: FolderTest<'_>) -> Vec<Removal> {
    let script = Script::parse(source);
    if script.unread.is_some() {
        return vec![Removal {
            has_unknown_targets: true,
            ..Removal::default()
        }];
    }
    let mut found = Vec::new();
    let mut location = Location::new(&script.commands, project, exists);
    for (index, words) in script.commands.list.iter().enumerate() {
        location.reach(index);
        for invocation in programs::invocations(words) {
            let Some((program, arguments)) = invocation.split_first() else {
                continue;
            };
            location.follow(program, arguments);
            let Some(removal) = parse(program, arguments) else {
                continue;
            };
            found.extend(location.folders().iter().map(|folder| Removal {
                folder: folder.clone(),
                ..removal.clone()
            }));
        }
    }
    found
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
        let found = removals(source, Path::new("top"), &|folder| !folder.ends_with("new"));
        let all: Vec<String> = found.into_iter().map(describe).collect();
        all.join("; ").replace('\\', "/")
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

    #[test]
    fn a_deletion_is_found_in_each_folder_that_it_may_run_in() {
        for (source, expected) in [
            ("bash -c 'cd a'; rm x", "x; in a: x"),
            ("echo cd a | sh; rm x", "x; in a: x"),
            ("cd a; (cd b); rm x", "in a: x; in a/b: x"),
            ("(cd a); (rm x)", "x; in a: x"),
            ("echo `cd a`; rm x", "x; in a: x"),
            ("cd a | cat; rm x", "x; in a: x"),
            ("cd a; cd b && make & rm x", "in a: x; in a/b: x"),
            ("if true; then cd a; else rm x; fi", "x; in a: x"),
            ("if ($b -eq 1) { cd a }; rm x", "in a: x; x"),
            ("cd a; cd \"$root\"; rm x", "in a: x; x; in top: x"),
            ("cd \"$root/b\"; rm x", "x; in b: x; in top/b: x"),
            ("popd; rm x", "x; in top: x"),
            ("cd new; rm x", "in new: x; x"),
            ("cd a\ncd new && make\nrm x", "in a/new: x; in a: x"),
            ("cd new || echo no; cd b; rm x", "in new/b: x; in b: x"),
            ("set -e; cd new && make; rm x", "in new: x; x"),
            // These are certain.
            ("cd new && make && rm x", "in new: x"),
            ("cd new && { make; rm x; }", "in new: x"),
            ("cd new || { echo no; exit 1; }; rm x", "in new: x"),
            ("set -euo pipefail; cd new; rm x", "in new: x"),
            ("(cd a && rm x)", "in a: x"),
            ("bash -c 'cd a; rm x'", "in a: x"),
            ("cd a && make -j$(nproc) | tail && rm x", "in a: x"),
            ("cd a; make & rm x", "in a: x"),
        ] {
            assert_eq!(described(source), expected, "{source}");
        }
    }
}
