//! The lines of a patch that are not content, in the ways that models spell them. It does no I/O.

use super::parse::{PatchLine, Position};

/// The commands whose here-document is a patch.
const PATCH_COMMANDS: [&str; 5] = ["apply_patch", "applypatch", "patch", "git", "cat"];

/// A line that starts with `***`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker<'a> {
    Begin,
    End,
    EndOfFile,
    Environment,
    Add(&'a str),
    Delete(&'a str),
    Update(&'a str),
    MoveTo(&'a str),
}

/// A line that starts with `@@`.
pub enum Head<'a> {
    Bare,
    Anchor(&'a str),
    Numbered(Position<'a>),
}

impl<'a> Marker<'a> {
    /// Case and spacing do not matter, except that `line` must start with its stars.
    pub fn read(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix("**")?.trim_start_matches('*').trim();
        let (name, value) = text.split_once(':').unwrap_or((text, ""));
        let path = value.strip_suffix(" ***").unwrap_or(value).trim();
        let letters = name.chars().filter(|letter| letter.is_alphanumeric());
        let name = letters.collect::<String>().to_lowercase();
        Some(match (name.as_str(), path.is_empty()) {
            ("beginpatch" | "startpatch", true) => Self::Begin,
            ("endpatch" | "endofpatch", true) => Self::End,
            ("endoffile" | "endfile", true) => Self::EndOfFile,
            ("environmentid", false) => Self::Environment,
            ("addfile" | "createfile" | "newfile", false) => Self::Add(path),
            ("deletefile" | "removefile", false) => Self::Delete(path),
            ("updatefile" | "modifyfile" | "editfile", false) => Self::Update(path),
            ("moveto" | "renameto", false) => Self::MoveTo(path),
            _ => return None,
        })
    }
}

impl<'a> Head<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix("@@")?.trim_end();
        let (inside, after) = text.split_once("@@").unwrap_or((text, ""));
        let is_closed = inside.len() < text.len();
        let heading = Some(after.trim()).filter(|heading| !heading.is_empty());
        if let Some(position) = read_position(inside, heading)
            && (is_closed || inside.contains('+'))
        {
            return Some(Self::Numbered(position));
        }
        // Such as `...`, or `-x,y +x,y` with no numbers filled in.
        let is_filler = |text: &str| text.chars().all(|letter| " .…-+,?xy".contains(letter));
        let has_filler = is_filler(inside) && !inside.trim().starts_with(['x', 'y']);
        let anchor = match heading {
            Some(heading) if has_filler => heading,
            None if has_filler && (is_closed || inside.is_empty()) => return Some(Self::Bare),
            None => inside.strip_prefix(' ').unwrap_or(inside).trim_end(),
            // The second `@@` is part of the line that is meant.
            Some(_) => text.strip_prefix(' ').unwrap_or(text),
        };
        Some(Self::Anchor(anchor))
    }
}

/// Such as `-5,2 +5,3`.
fn read_position<'a>(text: &str, heading: Option<&'a str>) -> Option<Position<'a>> {
    let range = |text: &str| -> Option<(usize, usize)> {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.trim().parse().ok()?, count.trim().parse().ok()?))
    };
    let ranges = text.trim().strip_prefix('-')?;
    let (old, new) = ranges.split_once('+').unwrap_or((ranges, "1"));
    let (start, old_count) = range(old)?;
    let (_, new_count) = range(new)?;
    // With no old lines, the number is that of the line before.
    let line = start.saturating_sub(usize::from(old_count > 0));
    Some(Position {
        line,
        old_count,
        new_count,
        heading,
    })
}

pub fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// Strips blank lines, Markdown fences and here-document wrappers from both ends.
pub fn strip_wrappers<'l, 'a>(mut lines: &'l [PatchLine<'a>]) -> &'l [PatchLine<'a>] {
    loop {
        lines = match lines {
            [first, rest @ ..] if first.text.trim().is_empty() => rest,
            [rest @ .., last] if last.text.trim().is_empty() => rest,
            [first, rest @ .., last] if is_wrapper(first.text.trim(), last.text.trim()) => rest,
            // A wrapper that was never closed.
            [first, rest @ ..] if is_fence(first.text) || delimiter(first.text).is_some() => rest,
            _ => return lines,
        };
    }
}

fn is_wrapper(first: &str, last: &str) -> bool {
    let is_here_string = first.ends_with("@'") && last.starts_with("'@") && !first.contains(';');
    delimiter(first) == Some(last) || is_here_string || (is_fence(first) && is_fence(last))
}

/// The word that ends the here-document that `line` starts. A command that names another folder
/// starts none, since the patch's paths would then mean other files.
fn delimiter(line: &str) -> Option<&str> {
    let (command, rest) = line.split_once("<<")?;
    let mut words = command.split_whitespace();
    let is_known = words
        .next()
        .is_none_or(|name| PATCH_COMMANDS.contains(&name));
    if !is_known || !words.all(|word| ["apply", "-", "-p0", "-p1"].contains(&word)) {
        return None;
    }
    let word = rest.trim_start_matches('-').split_whitespace().next()?;
    Some(word.trim_matches(['\'', '"', '\\']))
}
