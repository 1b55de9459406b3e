//! Understanding a path as a model wrote it: in quotes, as a `file:` URL, or with a variable.
//!
//! What cannot be understood is refused, so that no folder named `$TMPDIR` is made. A name that
//! exists as written, or that follows `./`, means itself.

use std::path::{Component, Path, PathBuf, Prefix, is_separator};

use url::Url;

use crate::config::expand_tilde;
use crate::failure::{Failure, Result, failure};
use crate::text;

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
const HOME_VARIABLES: [&str; 2] = ["HOME", "USERPROFILE"];
const FOLDER_VARIABLES: [&str; 2] = ["PWD", "CD"];

/// The path that `written` means. If it is relative, it starts at `base`.
pub fn interpret(base: &Path, written: &str) -> Result<PathBuf> {
    let exists = |path: &str| is_present(&base.join(expand_tilde(Path::new(path))));
    let mut path = unwrapped(written);
    // Windows would find a name despite a space after it.
    if path != written && !(cfg!(windows) && written.ends_with(' ')) {
        let folder = written.split_once(is_separator).map(|(first, _)| first);
        let odd_folder = folder.filter(|first| !path.starts_with(*first));
        if exists(written) || odd_folder.is_some_and(exists) {
            path = written;
        }
    }
    if path.is_empty() && !written.is_empty() {
        return Err(refusal(written, "it is blank. Name the file or folder"));
    }
    if path
        .strip_prefix('.')
        .is_some_and(|rest| rest.starts_with(is_separator))
    {
        return Ok(path.into());
    }

    let (first, rest) = path.split_once(['/', '\\']).unwrap_or((path, ""));
    let start = start_named_by(base, unwrapped(first));
    let objection = objection_to(first, path);
    let is_url = first.eq_ignore_ascii_case("file:") && path != first;
    let is_special = start.is_some() || objection.is_some() || is_url;
    if is_special && first != "~" && exists(first) {
        return Ok(path.into());
    }
    if is_url {
        let meant = from_url(path)?;
        refuse_variables(base, &meant, written)?;
        return Ok(meant);
    }
    if let Some(objection) = objection {
        return Err(refusal(written, objection));
    }
    let meant = match start {
        Some(mut start) if path[first.len()..].starts_with('\\') => {
            start.extend(rest.split(['/', '\\']));
            start
        }
        Some(start) => start.join(rest.trim_start_matches(is_separator)),
        None => path.into(),
    };
    refuse_variables(base, &meant, written)?;
    Ok(meant)
}

/// Whether `written` can only mean a folder, as it does when it ends with a slash.
pub fn names_folder(written: &str) -> bool {
    let path = unwrapped(written);
    let path = path.strip_suffix('.').unwrap_or(path);
    path.ends_with(is_separator)
}

/// Fails if `written`, which is to be a file, can only mean a folder.
pub fn require_file_name(written: &str) -> Result<()> {
    if names_folder(written) {
        let cause = "it ends with a slash, so it names a folder. Give the file's name too, or \
                     make a folder with file_manage";
        return Err(refusal(written, cause));
    }
    Ok(())
}

/// Without the spaces and the pair of quotes round it.
fn unwrapped(written: &str) -> &str {
    let trimmed = written.trim();
    let unquoted = QUOTES
        .iter()
        .find_map(|&(open, close)| trimmed.strip_prefix(open)?.strip_suffix(close));
    unquoted.unwrap_or(trimmed)
}

/// The folder that a path's first name stands for.
fn start_named_by(base: &Path, first: &str) -> Option<PathBuf> {
    let is_among = |names: [&str; 2]| {
        // `$home` may well be a route of a web application.
        let is_plain_lower_case =
            first.starts_with('$') && first[1..].chars().all(char::is_lowercase);
        let name = variable_name(first).unwrap_or_default();
        !is_plain_lower_case && names.iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    if first == "~" || is_among(HOME_VARIABLES) {
        return Some(expand_tilde(Path::new("~")));
    }
    is_among(FOLDER_VARIABLES).then(|| base.to_owned())
}

/// `NAME`, from `$NAME`, `${NAME}`, `$(NAME)`, `$env:NAME` or `%NAME%`.
fn variable_name(word: &str) -> Option<&str> {
    let forms = [
        ("${", "}"),
        ("$(", ")"),
        ("$env:", ""),
        ("$Env:", ""),
        ("$", ""),
        ("%", "%"),
    ];
    let name = forms
        .iter()
        .find_map(|&(open, close)| word.strip_prefix(open)?.strip_suffix(close))?;
    let is_name = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some(name)
}

/// Why `path`, which starts with the name `first`, is not a path on this machine.
fn objection_to(first: &str, path: &str) -> Option<&'static str> {
    let after = &path[first.len()..];
    if after.is_empty() {
        return None;
    }
    let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
    if first.strip_prefix('~').is_some_and(is_word) {
        return Some("`~name` is not expanded. Give the whole path");
    }
    let scheme = first.strip_suffix(':').filter(|scheme| is_word(scheme))?;
    if scheme.len() > 1 {
        return Some("it is a URL. Give a path on this machine");
    }
    (!cfg!(windows)).then_some("it names a drive, and this is not Windows. Give a path from /")
}

fn from_url(written: &str) -> Result<PathBuf> {
    let url = Url::parse(written).ok();
    let url = url.filter(|url| url.query().is_none() && url.fragment().is_none());
    match url.and_then(|url| url.to_file_path().ok()) {
        Some(path) if !path.as_os_str().as_encoded_bytes().contains(&0) => Ok(path),
        _ => Err(refusal(
            written,
            "a file URL must be file:/// and a whole path, with no `?` or `#`. Give the plain path",
        )),
    }
}

/// Fails if a name in `meant` reads as a shell's variable, and nothing has that name.
fn refuse_variables(base: &Path, meant: &Path, written: &str) -> Result<()> {
    for ancestor in meant.ancestors() {
        let name = ancestor.file_name().unwrap_or_default().to_string_lossy();
        let mut variables = name.split('\\').filter_map(variable_name);
        let is_variable = variables.any(|variable| !variable.contains(char::is_lowercase));
        if is_variable && !is_present(&base.join(ancestor)) {
            let cause = "only $HOME and $PWD are expanded, at its start. Give the whole path, or \
                         start it with ./ to mean the name as written";
            return Err(refusal(written, cause));
        }
    }
    Ok(())
}

/// Looking at a network path on Windows would contact its host before the policy has judged it.
fn is_present(path: &Path) -> bool {
    let is_remote = matches!(
        path.components().next(),
        Some(Component::Prefix(prefix)) if !matches!(prefix.kind(), Prefix::Disk(_))
    );
    !is_remote && path.symlink_metadata().is_ok()
}

fn refusal(written: &str, cause: &str) -> Failure {
    let shown = text::one_line(&text::clip(written, 200));
    failure!(InvalidArgument, "cannot use the path `{shown}`: {cause}.")
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn meaning(base: &Path, written: &str) -> Option<PathBuf> {
        interpret(base, written).ok().map(|path| base.join(path))
    }

    #[test]
    fn spellings_are_understood() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path();
        let home = expand_tilde(Path::new("~"));
        for (written, expected) in [
            ("file:///a/b%20c", PathBuf::from("/a/b c")),
            ("file://localhost/a", PathBuf::from("/a")),
            ("$HOME/a", home.join("a")),
            ("\"${HOME}\"//a", home.join("a")),
            ("%USERPROFILE%\\a\\b", home.join("a/b")),
            (" '~/a b' ", home.join("a b")),
            ("$PWD/a\n", base.join("a")),
            ("./$HOME/a", base.join("$HOME/a")),
            ("routes/$id/a%20b", base.join("routes/$id/a%20b")),
            ("~$a.docx", base.join("~$a.docx")),
        ] {
            assert_eq!(meaning(base, written), Some(expected), "{written}");
        }
    }

    #[test]
    fn what_would_make_junk_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for written in [
            "file://host/a",
            "file:///a#L3",
            "file:///a%00",
            "https://example.com/a",
            "$TMPDIR/a",
            "/home/$USER/a",
            "%APPDATA%/a",
            "%APPDATA%\\a",
            "~someone/a",
            "C:\\a",
            "\"\"",
            " ",
        ] {
            assert_eq!(meaning(folder.path(), written), None, "{written}");
        }
    }

    #[test]
    fn a_name_that_exists_means_itself() {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path();
        for (name, written) in [("$HOME", "$HOME/a"), ("'a'", "'a'"), ("a ", "a ")] {
            std::fs::create_dir(base.join(name)).unwrap();
            assert_eq!(meaning(base, written), Some(base.join(written)));
        }
    }
}
