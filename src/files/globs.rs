//! A search's `glob`, in the many ways that models write one.
//!
//! It is a list of patterns, each of which wants files or, after `!`, leaves them out. A pattern
//! that can be read in several ways matches in all of them. Each reading becomes a glob for whole
//! real paths.

use std::path::{MAIN_SEPARATOR, Path};
use std::sync::atomic::{AtomicBool, Ordering};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use super::paths::{absolute, resolve_as_shell};
use crate::failure::{Failure, Result, fail, failure};
use crate::gate::Scope;

const LENGTH_LIMIT: usize = 2000;
const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];
const WILDCARDS: [char; 2] = ['*', '?'];

/// Which files of a tree a caller wants.
pub struct Globs {
    /// If empty, every file is wanted.
    wanted: Vec<Wanted>,
    unwanted: GlobSet,
    /// The files and folders whose names a pattern spells out.
    named: GlobSet,
}

/// One pattern that wants files.
struct Wanted {
    written: String,
    readings: GlobSet,
    has_matched: AtomicBool,
    /// It is the whole list, taken as one name with spaces in it.
    is_whole_list: bool,
}

/// Where patterns start.
pub struct GlobBases<'a> {
    pub scope: &'a Scope,
    /// The folder that is searched.
    pub root: &'a Path,
    pub working_folder: &'a Path,
}

impl Globs {
    pub fn parse(written: &str, bases: &GlobBases<'_>) -> Result<Self> {
        if written.len() > LENGTH_LIMIT {
            fail!(
                InvalidArgument,
                "the glob is over {LENGTH_LIMIT} bytes long. Shorten it, or search in parts."
            );
        }
        let written = with_braces(written);
        let mut wanted = Vec::new();
        let mut unwanted = GlobSetBuilder::new();
        let mut named = GlobSetBuilder::new();
        let words = split_list(&written, &|path| bases.exists(path));
        let is_list = words.len() > 1;
        for word in words {
            if let Some(pattern) = word.strip_prefix('!') {
                for glob in bases.readings(pattern)? {
                    unwanted.add(glob);
                }
                continue;
            }
            let last_name = word.rsplit(['/', '\\']).next().unwrap_or_default();
            let may_be_folder = !last_name.contains(WILDCARDS);
            let mut readings = GlobSetBuilder::new();
            for glob in bases.readings(&word)? {
                if may_be_folder {
                    readings.add(compile(&format!("{}/**", glob.glob())).map_err(invalid)?);
                }
                for start in named_starts(glob.glob()) {
                    named.add(start);
                }
                readings.add(glob);
            }
            wanted.push(Wanted {
                is_whole_list: is_list && word == written.trim(),
                written: word,
                readings: readings.build().map_err(invalid)?,
                has_matched: AtomicBool::new(false),
            });
        }
        Ok(Self {
            wanted,
            unwanted: unwanted.build().map_err(invalid)?,
            named: named.build().map_err(invalid)?,
        })
    }

    /// Any folder may hold a wanted file, unless it is left out.
    pub(super) fn admits(&self, path: &Path, is_folder: bool) -> bool {
        let is_wanted = is_folder || self.wanted.is_empty() || self.note_matches(path);
        is_wanted && !self.unwanted.is_match(path)
    }

    /// Whether some pattern wants `file`. Each that does is marked.
    fn note_matches(&self, file: &Path) -> bool {
        let mut is_wanted = false;
        for pattern in &self.wanted {
            if pattern.readings.is_match(file) {
                pattern.has_matched.store(true, Ordering::Relaxed);
                is_wanted = true;
            }
        }
        is_wanted
    }

    /// The patterns that have wanted none of the files walked so far.
    pub fn unmatched(&self) -> Vec<&str> {
        let mut unmatched = Vec::new();
        for pattern in &self.wanted {
            match (
                pattern.is_whole_list,
                pattern.has_matched.load(Ordering::Relaxed),
            ) {
                (true, true) => return Vec::new(),
                (false, false) => unmatched.push(pattern.written.as_str()),
                _ => {}
            }
        }
        unmatched
    }

    /// Whether a pattern names `path` outright, and not by a wildcard.
    pub(super) fn names(&self, path: &Path) -> bool {
        self.named.is_match(path)
    }
}

impl GlobBases<'_> {
    /// Fails if there is no way to read `pattern`.
    fn readings(&self, pattern: &str) -> Result<Vec<Glob>> {
        let mut globs = Vec::new();
        let mut fault = None;
        for spelling in spellings(pattern) {
            for anchored in self.anchor(&spelling) {
                match compile(&anchored) {
                    Ok(glob) if globs.contains(&glob) => {}
                    Ok(glob) => globs.push(glob),
                    Err(error) => fault = Some(error),
                }
            }
        }
        if !globs.is_empty() {
            return Ok(globs);
        }
        Err(match fault {
            Some(error) => invalid(error),
            None => failure!(
                InvalidArgument,
                "the glob `{pattern}` starts with a path that cannot be used. Give the folder as \
                 path."
            ),
        })
    }

    /// A bare name matches at any depth. A path starts at the root or at the working folder, or
    /// at any depth if it is in neither.
    fn anchor(&self, pattern: &str) -> Vec<String> {
        let pattern = pattern.trim_end_matches('/');
        if !pattern.contains('/') && !matches!(pattern, "" | ".") {
            return vec![format!("{}/**/{pattern}", escape(self.root))];
        }
        let literal_length = match pattern.find(SPECIAL) {
            Some(special) => pattern[..special].rfind('/').map_or(0, |slash| slash + 1),
            None => pattern.len(),
        };
        let (literal, rest) = pattern.split_at(literal_length);
        let starts = [
            (self.root, literal),
            (self.working_folder, literal),
            // In an ignore file, a leading slash stands for the root.
            (self.root, literal.trim_start_matches('/')),
        ];
        let to_glob = |(base, literal): (&Path, &str)| {
            let real = resolve_as_shell(self.scope, &absolute(base, literal).ok()?).ok()?;
            let joined = format!("{}/{rest}", escape(&real));
            Some(joined.trim_end_matches('/').to_owned())
        };
        let mut globs: Vec<String> = starts.into_iter().filter_map(to_glob).collect();
        let first_name = literal.split('/').next().unwrap_or_default();
        let is_relative = !matches!(first_name, "" | "." | ".." | "~") && !first_name.contains(':');
        if is_relative && !self.exists(literal) {
            globs.push(format!("{}/**/{pattern}", escape(self.root)));
        }
        globs
    }

    fn exists(&self, written: &str) -> bool {
        let written = written.replace('\\', "/");
        [self.root, self.working_folder]
            .into_iter()
            .any(|base| absolute(base, &written).is_ok_and(|path| path.symlink_metadata().is_ok()))
    }
}

/// Writes `(a|b)` and `@(a|b)` as `{a,b}`. Other parentheses are parts of names.
pub(super) fn with_braces(written: &str) -> String {
    let mut rewritten = String::new();
    for part in written.split_inclusive(')') {
        let group = part
            .strip_suffix(')')
            .and_then(|open| open.rsplit_once('('));
        match group {
            Some((before, choices)) if choices.contains('|') => {
                let choices = choices.replace('|', ",");
                rewritten.extend([
                    before.trim_end_matches(['@', '+']),
                    "{",
                    choices.as_str(),
                    "}",
                ]);
            }
            _ => rewritten.push_str(part),
        }
    }
    rewritten
}

/// The patterns of a list. `exists` tells a path with a space in it from two patterns.
fn split_list(written: &str, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    let mut list = written.trim();
    if list.starts_with("[\"") || list.starts_with("['") {
        list = list[1..].strip_suffix(']').unwrap_or(list);
    }
    let mut words = Vec::new();
    let mut rest = list.trim_start_matches(is_list_separator);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(word_length(rest, exists));
        let word = word.replace('"', "");
        let mut word = word.trim_matches('\'').to_owned();
        if word.contains('{') {
            word = word.replace(", ", ",");
        }
        words.push(word);
        rest = after.trim_start_matches(is_list_separator);
    }
    words.retain(|word| !word.is_empty() && word != "!");
    // It may also be one pattern, such as `Screen Shot*.png`.
    if words.len() > 1 && !list.contains([',', '!', '"']) {
        words.push(list.to_owned());
    }
    words
}

fn is_list_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';' | '|')
}

/// The length of the first pattern of `list`, which does not start with a separator.
fn word_length(list: &str, exists: &dyn Fn(&str) -> bool) -> usize {
    let start = existing_length(list, exists);
    let mut depth: usize = 0;
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (index, character) in list[start..].char_indices() {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            '"' => is_quoted = !is_quoted,
            ' ' if is_escaped => {}
            _ if depth == 0 && !is_quoted && is_list_separator(character) => return start + index,
            _ => {}
        }
        is_escaped = character == '\\';
    }
    list.len()
}

/// The length of the longest start of `list` that holds a separator and yet is an existing path.
fn existing_length(list: &str, exists: &dyn Fn(&str) -> bool) -> usize {
    let ends_name = |character: char| is_list_separator(character) || "/\\".contains(character);
    let is_path = |end: &usize| {
        let path = list[..*end].trim_start_matches('!');
        path.contains(is_list_separator) && !path.contains(['*', '?', '"']) && exists(path)
    };
    let ends = list.match_indices(ends_name).map(|(index, _)| index);
    ends.chain([list.len()]).rfind(is_path).unwrap_or(0)
}

/// A backslash may be a separator or an escape, and brackets a class or part of a name.
fn spellings(pattern: &str) -> Vec<String> {
    let with_slashes = pattern.replace('\\', "/").replace("**.", "**/*.");
    let mut spellings = Vec::new();
    if pattern.contains('\\') {
        spellings.push(pattern.to_owned());
    }
    if with_slashes.contains(']') {
        spellings.push(with_slashes.replace('[', r"\[").replace(']', r"\]"));
    }
    spellings.push(with_slashes);
    spellings
}

/// The starts of `glob` whose last name has no wildcard.
fn named_starts(glob: &str) -> Vec<Glob> {
    let ends = glob.match_indices('/').map(|(index, _)| index);
    let is_named = |start: &&str| {
        let name = start.rsplit('/').next().unwrap_or_default();
        !name.is_empty() && !name.contains(WILDCARDS)
    };
    let starts = ends.chain([glob.len()]).map(|end| &glob[..end]);
    // One that ends inside braces is no glob.
    starts
        .filter(is_named)
        .filter_map(|start| compile(start).ok())
        .collect()
}

/// A glob for exactly `path`, with no slash at its end.
fn escape(path: &Path) -> String {
    let path = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    let mut escaped = String::new();
    for character in path.trim_end_matches('/').chars() {
        if SPECIAL.contains(&character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob)
        .literal_separator(true)
        .backslash_escape(true)
        .empty_alternates(true)
        .build()
}

fn invalid(error: globset::Error) -> Failure {
    failure!(
        InvalidArgument,
        "the glob cannot be used: {}. A glob looks like *.rs or src/**/*.ts.",
        error.kind()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_parentheses_with_choices_become_braces() {
        assert_eq!(with_braces("(app)/*.@(ts|js)"), "(app)/*.{ts,js}");
    }

    #[test]
    fn a_list_is_split_outside_braces_quotes_and_existing_paths() {
        let split = |written: &str| split_list(written, &|path| path == "my docs");
        assert_eq!(split("*.{ts, tsx}, !a.ts"), ["*.{ts,tsx}", "!a.ts"]);
        assert_eq!(split(r#"["a b", "*.c"]"#), ["a b", "*.c"]);
        assert_eq!(split("!my docs/** *.md"), ["!my docs/**", "*.md"]);
        assert_eq!(split("a* b*"), ["a*", "b*", "a* b*"]);
        assert!(split(" , ").is_empty());
    }
}
