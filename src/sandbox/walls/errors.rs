//! Finding the system's errors in a command's output, and the paths that they are about.

use memchr::memmem;

/// The most lines with one phrase that are taken from each end of a text.
const LINES_AT_EACH_END: usize = 100;
/// How far a line is taken on each side of its phrase.
const REACH: usize = 1000;
const PATHS_OF_A_LINE: usize = 8;

/// What the system answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errno {
    ReadOnly,
    Busy,
    Access,
    NotPermitted,
    Missing,
    NoProcess,
    /// Any failure to connect.
    Connect,
}

/// Each lacks its first letter, which Go, Node and zsh write in lower case.
const PHRASES: [(&str, Errno); 10] = [
    ("ead-only file system", Errno::ReadOnly),
    ("esource busy", Errno::Busy),
    ("ermission denied", Errno::Access),
    ("peration not permitted", Errno::NotPermitted),
    ("o such file or directory", Errno::Missing),
    ("oSuchFileException", Errno::Missing),
    ("ccessDeniedException", Errno::Access),
    ("o such process", Errno::NoProcess),
    ("onnection refused", Errno::Connect),
    // Node's `connect ENOENT`, and the like.
    ("onnect E", Errno::Connect),
];

/// A line that reports an error.
pub struct ErrorLine<'a> {
    pub errno: Errno,
    pub text: &'a str,
    /// The parts of `text` on each side of the error's words.
    before: &'a str,
    after: &'a str,
    /// The output before the line.
    earlier: &'a str,
}

pub fn error_lines(output: &str) -> Vec<ErrorLine<'_>> {
    let mut lines = Vec::new();
    for (phrase, errno) in PHRASES {
        let mut starts: Vec<usize> = memmem::find_iter(output.as_bytes(), phrase).collect();
        if starts.len() > 2 * LINES_AT_EACH_END {
            let middle = LINES_AT_EACH_END..starts.len() - LINES_AT_EACH_END;
            starts.drain(middle);
        }
        let line = |start| ErrorLine::at(output, start, start + phrase.len(), errno);
        lines.extend(starts.into_iter().map(line));
    }
    lines
}

/// The first line of `output` that has `phrase`.
pub fn line_with<'a>(output: &'a str, phrase: &str) -> Option<&'a str> {
    let start = memmem::find(output.as_bytes(), phrase.as_bytes())?;
    let (first, last) = line_bounds(output, start, start + phrase.len());
    Some(&output[first..last])
}

pub fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|character: char| !character.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
}

impl<'a> ErrorLine<'a> {
    fn at(output: &'a str, start: usize, end: usize, errno: Errno) -> Self {
        let (first, last) = line_bounds(output, start, end);
        let with_first_letter = output.floor_char_boundary(start.saturating_sub(1));
        Self {
            errno,
            text: &output[first..last],
            before: &output[first..with_first_letter.max(first)],
            after: &output[end..last],
            earlier: &output[..first],
        }
    }

    /// What may be the path that failed, likeliest first.
    pub fn paths(&self) -> Vec<&'a str> {
        let mut paths = quoted(self.text);
        let has_quoted = !paths.is_empty();
        let unquoted = self.unquoted().into_iter();
        // Java quotes a thread's name, and not the path.
        paths.extend(unquoted.filter(|path| !has_quoted || path.starts_with('/')));
        if paths.is_empty() {
            paths.extend(slashed(self.after));
        }
        // Rust's programs give the cause below what they were doing.
        if paths.is_empty() && self.after.contains("(os error") {
            let reach = self.earlier.len().saturating_sub(REACH);
            let near = &self.earlier[self.earlier.floor_char_boundary(reach)..];
            for line in near.lines().rev().take(5) {
                paths.extend(quoted(line));
                paths.extend(slashed(line));
            }
        }
        paths.truncate(PATHS_OF_A_LINE);
        paths
    }

    /// A path that stands next to the error's words, where it may have spaces.
    fn unquoted(&self) -> Vec<&'a str> {
        // As zsh and Java's newer exceptions have it.
        if let Some(path) = self.after.strip_prefix(": ") {
            return vec![path.trim()];
        }
        // Java's older ones put the error in brackets.
        let before = self.before;
        let Some(fields) = before.strip_suffix(": ").or(before.strip_suffix(" (")) else {
            return Vec::new();
        };
        // tar and Go put what they were doing between the two. The first field is often a
        // program's path, which is not the one that failed.
        let mut fields: Vec<&str> = fields.rsplit(": ").collect();
        if fields.len() > 1 {
            fields.pop();
        } else {
            // A label, as in "Error: permission denied".
            fields.retain(|field| field.contains([' ', '/']));
        }
        let mut paths = Vec::new();
        for field in fields.into_iter().take(2) {
            if let Some(absolute) = absolute_end(field) {
                // The second is for a path that is followed by other words.
                return absolute.split(" -> ").chain(slashed(field)).collect();
            }
            if paths.is_empty() {
                paths.extend(field.rsplit(' ').next());
            }
        }
        paths
    }
}

/// Where the line around `start..end` begins and ends, if that is near.
fn line_bounds(output: &str, start: usize, end: usize) -> (usize, usize) {
    let lowest = output.floor_char_boundary(start.saturating_sub(REACH));
    let highest = output.floor_char_boundary(end + REACH);
    let first = output[lowest..start].rfind('\n').map_or(0, |at| at + 1);
    let last = output[end..highest].find('\n');
    (lowest + first, last.map_or(highest, |at| end + at))
}

/// The texts in any kind of quotes. An apostrophe inside a word opens none.
fn quoted(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = line;
    while let Some(at) = rest.find(['\'', '"', '`', '‘']) {
        let is_in_word = rest[..at].ends_with(char::is_alphanumeric);
        let mut characters = rest[at..].chars();
        let closers: &[char] = match characters.next() {
            Some('‘') => &['’'],
            Some('`') => &['`', '\''],
            Some('"') => &['"'],
            _ => &['\''],
        };
        rest = characters.as_str();
        if !is_in_word && let Some((inside, after)) = rest.split_once(closers) {
            found.push(inside);
            rest = after;
        }
    }
    found
}

/// The end of `field`, from the first word that starts with a slash.
fn absolute_end(field: &str) -> Option<&str> {
    if field.starts_with('/') {
        return Some(field);
    }
    field.find(" /").map(|at| &field[at + 1..])
}

/// The words that are absolute paths.
fn slashed(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .map(|word| word.trim_end_matches([':', ',', '.', ')']))
        .filter(|word| word.starts_with('/'))
}
