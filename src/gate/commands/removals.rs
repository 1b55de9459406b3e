//! Finding the deletions in shell text, for bash and PowerShell alike.

use std::path::{Path, PathBuf};

use super::Script;
use super::find::{self, Find};
use super::location::{FolderTest, Location, literal};
use super::programs::{self, is_among};
use super::targets::{Resolver, Target};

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
const MOVERS: &[&str] = &["mi", "move", "move-item", "mv"];
/// PowerShell's options whose value is not a path to delete.
const FILTER_OPTIONS: &[&str] = &["-ea", "-erroraction", "-exclude", "-filter", "-include"];

/// One command that deletes.
#[derive(Clone, Debug, Default)]
pub struct Removal {
    /// Where the `cd`s before it lead, from where the script starts.
    pub folder: PathBuf,
    pub targets: Vec<Target>,
    /// It may also delete paths that the text does not show.
    pub has_unknown_targets: bool,
    /// It deletes a folder with all that is in it.
    pub is_recursive: bool,
}

/// The deletions that `source` may make. A script that it runs is not looked into.
///
/// One whose folder is uncertain is given once for each. A variable may hold `project`.
pub fn removals(source: &str, project: &Path, exists: FolderTest<'_>) -> Vec<Removal> {
    // Most commands delete nothing, and are not worth parsing again.
    let mut words = source.split(|next: char| !next.is_alphanumeric() && next != '-');
    let may_move_git = source.contains(".git");
    let may_remove = |word: &str| {
        word == "-delete" || is_among(word, REMOVERS) || (may_move_git && is_among(word, MOVERS))
    };
    if !words.any(may_remove) {
        return Vec::new();
    }
    let mut found = read(source, project, exists);
    if source.contains('\\') {
        // To PowerShell, these separate the names in a path. A `find` needs its escapes.
        let mut others = read(&source.replace('\\', "/"), project, exists);
        others.retain(|other| other.targets.iter().all(|target| target.search.is_none()));
        found.extend(others);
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
    let mut resolver = Resolver::new(&script.commands);
    for (index, words) in script.commands.list.iter().enumerate() {
        location.reach(index);
        resolver.reach(index);
        for invocation in programs::invocations(words) {
            let Some((program, arguments)) = invocation.split_first() else {
                continue;
            };
            location.follow(program, arguments);
            let Some(removal) = parse(program, arguments, &resolver) else {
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

fn parse(program: &str, arguments: &[String], resolver: &Resolver<'_>) -> Option<Removal> {
    if is_among(program, &["find"]) {
        return parse_find(arguments);
    }
    if is_among(program, MOVERS) {
        return parse_move(arguments);
    }
    let (operands, is_recursive) = parse_remover(program, arguments)?;
    let mut removal = Removal {
        is_recursive,
        ..Removal::default()
    };
    // Then its targets come down a pipe.
    if operands.is_empty() || operands.contains(&"{}") {
        removal.has_unknown_targets = true;
        removal.add_targets(resolver.listed().to_vec());
    }
    for word in operands.into_iter().filter(|word| *word != "{}") {
        removal.has_unknown_targets |= literal(word).is_none();
        removal.add_targets(resolver.resolve(word));
    }
    Some(removal)
}

/// The words that name what it deletes, and whether it is recursive.
fn parse_remover<'a>(program: &str, arguments: &'a [String]) -> Option<(Vec<&'a str>, bool)> {
    if !is_among(program, REMOVERS) {
        return None;
    }
    let mut operands = Vec::new();
    let mut is_recursive = is_among(program, &["rimraf"]);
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
            is_recursive |= means_recursive(&lowercase);
            if FILTER_OPTIONS.contains(&&*lowercase) {
                words.next();
            }
        } else {
            operands.push(word.as_str());
        }
    }
    Some((operands, is_recursive))
}

fn parse_find(arguments: &[String]) -> Option<Removal> {
    let find = Find::split(arguments);
    let mut deletions = find.terms.iter().filter_map(|term| deletion_in(term));
    let mut removal = Removal {
        is_recursive: deletions.next()? || deletions.any(|is_recursive| is_recursive),
        ..Removal::default()
    };
    let search = find.acting_by(&|term| deletion_in(term).is_some());
    removal.add_targets(Target::found(&find, search));
    Some(removal)
}

/// If this term of a `find` deletes what was found, whether it does so recursively.
fn deletion_in(term: &[String]) -> Option<bool> {
    if term[0] == "-delete" {
        return Some(false);
    }
    let (program, arguments) = find::command_in(term)?.split_first()?;
    let (operands, is_recursive) = parse_remover(program, arguments)?;
    operands.contains(&"{}").then_some(is_recursive)
}

/// A `.git` that is moved may land where it does not last, as in a sandbox's `/tmp`.
fn parse_move(arguments: &[String]) -> Option<Removal> {
    let (_destination, moved) = arguments.split_last()?;
    let git = moved
        .iter()
        .find(|word| Path::new(word).ends_with(".git"))?;
    let mut removal = Removal::default();
    removal.add_targets(vec![Target::new(git)]);
    Some(removal)
}

impl Removal {
    fn add_targets(&mut self, targets: Vec<Target>) {
        for target in targets {
            let Some(path) = literal(&target.word) else {
                self.has_unknown_targets = true;
                continue;
            };
            // PowerShell's lists have commas.
            if path.contains(',') && !path.contains('{') {
                let parts = path.split(',').filter(|part| !part.is_empty());
                self.targets.extend(parts.map(Target::new));
            }
            if !path.is_empty() {
                self.targets.push(Target {
                    word: path,
                    ..target
                });
            }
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
            let word = |target: Target| match target.search {
                Some(_) => format!("find({})", target.word),
                None => target.word,
            };
            let mut words: Vec<String> = removal.targets.into_iter().map(word).collect();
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
            ("find . -name '*.pyc' -delete", "find(.)"),
            ("find a b -exec rm -r {} +", "find(a) find(b) -r; + ? -r"),
            ("find . \\! -name a -delete", "find(.)"),
            ("mv .git /tmp/old", ".git"),
            ("mv a .git; mv .git/hooks/a b", ""),
            ("Remove-Item -Force a", "a"),
            ("Remove-Item -Path .git -Recurse -Force", ".git -r"),
            ("Remove-Item .git -Recurse -WhatIf", ""),
        ] {
            assert_eq!(described(source), expected, "{source}");
        }
    }

    #[test]
    fn paths_are_followed_from_variables_and_listings() {
        for (source, expected) in [
            ("d=.git; rm -rf \"$d\"", ".git ? -r"),
            ("export a=x; b=${a}/y; rm $b/z", "x/y/z ?"),
            ("d=.git; d=$(mktemp -d); rm -rf $d", "? -r"),
            ("for f in * .[!.]*; do rm \"$f\"; done", "* .[!.]* ?"),
            ("for d in */; do rm -r $d/.git; done", "*//.git ? -r"),
            ("ls -A | xargs rm", "* .* ?"),
            ("rm $(ls -a)", "* .* ?"),
            ("for f in $(ls -A); do rm $f; done", "* .* ?"),
            ("gci -Force | Remove-Item -Recurse", "* .* ? -r"),
            ("find a -print0 | xargs -0 rm", "find(a) ?"),
            ("find a | xargs -I {} rm {}", "find(a) ?"),
            ("find a | while read -r f; do rm $f; done", "find(a) ?"),
            ("shopt -s dotglob; rm a/*", "a/* a/.*"),
            // These listings do not reach the deletion as they are.
            ("ls -la; rm -r $tmp", "? -r"),
            ("find . | grep pyc | xargs rm", "?"),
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
            ("make && cd a; rm x", "in a: x; x"),
            ("set -e; make && cd a; rm x", "in a: x; x"),
            // These are certain.
            ("make && cd a && rm x", "in a: x"),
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
