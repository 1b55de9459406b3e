//! Finding the body of a here-document.
//!
//! This is not left to the grammar, which ends a body at any line that merely starts like its
//! delimiter, and fails on `<<A <<B` and `<<A;`. It also makes a large body cost only a scan.

use std::ops::Range;

use super::budget::{Budget, TooComplex};
use super::escapes::{find_unescaped, unescape};

/// The text that `<<` gives to a command.
pub struct HereDocument {
    pub body: String,
    /// Whether substitutions in the body run, as they do when the delimiter has no quoting.
    pub expands: bool,
}

/// A here-document, and where its parts are in the source.
pub struct Located {
    pub document: HereDocument,
    /// Where the command goes on, after the delimiter.
    pub operator_end: usize,
    /// The bodies and closing lines of this document, and of earlier ones of the same line.
    pub lines: Range<usize>,
}

/// The here-document whose `<<` is at `operator`, if it has a closing line. `earlier` is the
/// [`Located::lines`] of the one before it on the same line.
pub fn locate(
    source: &str,
    operator: usize,
    earlier: Option<&Range<usize>>,
    budget: &mut Budget,
) -> Result<Option<Located>, TooComplex> {
    if source[operator..].starts_with("<<<") {
        return Ok(None);
    }
    let located = search(source, operator, earlier);
    let searched_to = located
        .as_ref()
        .map_or(source.len(), |located| located.lines.end);
    budget.spend(searched_to - operator)?;
    Ok(located)
}

fn search(source: &str, operator: usize, earlier: Option<&Range<usize>>) -> Option<Located> {
    let after_arrows = &source[operator + "<<".len()..];
    let strips_tabs = after_arrows.starts_with('-');
    let rest = after_arrows[usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
    let (delimiter, length) = delimiter(rest)?;
    let operator_end = source.len() - rest.len() + length;
    let body_start = match earlier {
        Some(earlier) => earlier.end,
        None => operator_end + find_unescaped(&source[operator_end..], &['\n'])? + 1,
    };

    let mut body = String::new();
    let mut end = body_start;
    for mut line in source[body_start..].split_inclusive('\n') {
        end += line.len();
        if strips_tabs {
            line = line.trim_start_matches('\t');
        }
        if line.strip_suffix('\n').unwrap_or(line) == delimiter {
            let expands = !rest[..length].contains(['\'', '"', '\\']);
            return Some(Located {
                document: HereDocument { body, expands },
                operator_end,
                lines: earlier.map_or(body_start, |earlier| earlier.start)..end,
            });
        }
        body.push_str(line);
    }
    None
}

/// The word that `text` starts with, without its quoting, and its length as written.
fn delimiter(text: &str) -> Option<(String, usize)> {
    const STOPS: [char; 12] = [
        '\'', '"', ' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')',
    ];
    let mut word = String::new();
    let mut rest = text;
    loop {
        let stop = find_unescaped(rest, &STOPS)?;
        word += &unescape(&rest[..stop], |_| true);
        rest = &rest[stop..];
        let Some(quote @ ('\'' | '"')) = rest.chars().next() else {
            break;
        };
        let (quoted, after) = rest[1..].split_once(quote)?;
        word += quoted;
        rest = after;
    }
    let written = &text[..text.len() - rest.len()];
    (!written.is_empty() && !written.contains('\n')).then_some((word, written.len()))
}
