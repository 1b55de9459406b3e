//! Fitting text into a result's budget, and giving a long text a page at a time.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};

use super::values::non_empty;
use crate::failure::{Result, failure};
use crate::reply::Reply;

/// The size of a result's body, in bytes, unless the call asks for another.
pub const DEFAULT_BUDGET: usize = 16_000;
const MAX_BUDGET: usize = 200_000;
/// Room for the note on what was left out.
const NOTE_ROOM: usize = 110;
/// How many lines are kept on each side of a match.
const CONTEXT_LINES: usize = 2;
/// How many bytes of those lines are kept, where they are long.
const CONTEXT_BYTES: usize = 500;

/// The size of a body, from a `max_bytes` argument.
pub fn budget(max_bytes: Option<usize>) -> usize {
    max_bytes.unwrap_or(DEFAULT_BUDGET).clamp(1, MAX_BUDGET)
}

/// The first lines of a list, each with its line break.
pub struct FittedLines {
    pub text: String,
    pub count: usize,
}

/// As many whole lines as fit in `budget`.
pub fn fit_lines(lines: impl IntoIterator<Item = impl AsRef<str>>, budget: usize) -> FittedLines {
    let mut text = String::new();
    let mut count = 0;
    for line in lines {
        let line = line.as_ref();
        if text.len() + line.len() >= budget {
            break;
        }
        text.extend([line, "\n"]);
        count += 1;
    }
    FittedLines { text, count }
}

/// One page of a long text.
pub struct TextPage {
    /// Unless it is the last page, it ends with a note on how to go on, if there is room for one.
    pub body: String,
    pub next_offset: Option<usize>,
}

impl TextPage {
    fn last(body: String) -> Self {
        Self {
            body,
            next_offset: None,
        }
    }

    pub fn into_reply(self) -> Reply {
        Reply::new(self.body).with_some("next_offset", self.next_offset)
    }
}

/// As much from `offset` on as fits in `budget`. The note names `next_call` as the way to go on.
pub fn page(text: &str, offset: usize, budget: usize, next_call: &str) -> TextPage {
    if offset > 0 && offset >= text.len() {
        return TextPage::last(format!("[There are only {} bytes.]", text.len()));
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= budget {
        return TextPage::last(rest.to_owned());
    }

    let has_note = budget > 2 * NOTE_ROOM;
    let room = if has_note { budget - NOTE_ROOM } else { budget };
    let end = page_end(rest, room);
    let next = start + end;
    let mut body = rest[..end].to_owned();
    if has_note {
        if !body.ends_with('\n') {
            body.push('\n');
        }
        let left = rest.len() - end;
        body += &format!("[… {left} more bytes; {next_call} goes on with offset={next} …]");
    }
    TextPage {
        body,
        next_offset: Some(next),
    }
}

/// A page ends with a line, unless that would leave half of its room empty. It holds at least one
/// character, so that paging always moves on.
fn page_end(text: &str, room: usize) -> usize {
    let first_character = text.ceil_char_boundary(1);
    let limit = text.floor_char_boundary(room).max(first_character);
    match text[..limit].rfind('\n') {
        Some(line_break) if line_break >= limit / 2 => line_break + 1,
        _ => limit,
    }
}

/// What is left of a text after a `find` argument.
pub struct FilteredLines<'a> {
    pub text: Cow<'a, str>,
    /// How many lines matched, if anything was looked for.
    pub matches: Option<usize>,
}

/// The lines that hold `wanted` in any letter case, each with its neighbours. If nothing is wanted,
/// the whole text.
pub fn filter_lines<'a>(text: &'a str, wanted: Option<&str>) -> FilteredLines<'a> {
    filter_lines_by(text, wanted, |line| line.into())
}

/// As [`filter_lines`], but looks only in what `searched` makes of each line.
pub fn filter_lines_by<'a>(
    text: &'a str,
    wanted: Option<&str>,
    searched: impl Fn(&'a str) -> Cow<'a, str>,
) -> FilteredLines<'a> {
    let Some(wanted) = non_empty(wanted) else {
        return FilteredLines {
            text: text.into(),
            matches: None,
        };
    };
    let wanted = wanted.to_lowercase();
    let lines: Vec<&str> = text.lines().collect();
    let mut kept = String::new();
    let mut kept_up_to = 0;
    let mut matches = 0;
    for (index, &line) in lines.iter().enumerate() {
        if !searched(line).to_lowercase().contains(&wanted) {
            continue;
        }
        let first = index.saturating_sub(CONTEXT_LINES).max(kept_up_to);
        let end = lines.len().min(index + CONTEXT_LINES + 1);
        if matches > 0 && first > kept_up_to {
            kept += "…\n";
        }
        for &neighbour in &lines[first..end] {
            kept.extend([neighbour, "\n"]);
        }
        kept_up_to = end;
        matches += 1;
    }
    FilteredLines {
        text: kept.into(),
        matches: Some(matches),
    }
}

/// Matches `wanted` in any letter case, whatever escapes, emphasis and spacing Markdown has put in.
pub fn markdown_pattern(wanted: &str) -> Result<Regex> {
    let mut parts = Vec::new();
    for word in wanted.split_whitespace() {
        if !parts.is_empty() {
            parts.push(r"\s+".to_owned());
        }
        parts.extend(word.chars().map(character_pattern));
    }
    // The end of a link may come between two characters too.
    let pattern = parts.join(r"(?:[\\`*\[]|\]\([^)\s]*\))*");
    let built = RegexBuilder::new(&pattern).case_insensitive(true).build();
    built.map_err(|_| failure!(InvalidArgument, "find is too long. Give a few words."))
}

/// A quote or a dash matches however it is typeset.
fn character_pattern(character: char) -> String {
    let families = ["'‘’‚ʼ′", "\"“”„«»″", "-‐‑‒–—−"];
    match families.iter().find(|family| family.contains(character)) {
        Some(family) => format!("[{}]", regex::escape(family)),
        None => regex::escape(&character.to_string()),
    }
}

/// The matches from `offset` on that fit in `budget`, each with the lines around it. A passage
/// starts with its offset in `text`, from which a call can read on.
pub fn passages(text: &str, pattern: &Regex, offset: usize, budget: usize) -> TextPage {
    let from = text.floor_char_boundary(offset);
    let reach = CONTEXT_BYTES.min(budget / 4);
    let mut body = String::new();
    let mut shown_to = 0;
    for found in pattern.find_iter(&text[from..]) {
        let start = context_start(text, from + found.start(), reach);
        let end = context_end(text, from + found.end(), reach).max(shown_to);
        let passage = if body.is_empty() {
            format!("[offset={start}]\n{}", &text[start..end])
        } else if start > shown_to {
            format!("\n[offset={start}]\n{}", &text[start..end])
        } else {
            text[shown_to..end].to_owned()
        };
        if !body.is_empty() && body.len() + passage.len() > budget {
            return TextPage {
                body,
                next_offset: Some(from + found.start()),
            };
        }
        body += &passage;
        shown_to = end;
    }
    TextPage::last(body)
}

fn context_start(text: &str, position: usize, reach: usize) -> usize {
    let limit = text.ceil_char_boundary(position.saturating_sub(reach));
    let line_break = text[limit..position]
        .rmatch_indices('\n')
        .nth(CONTEXT_LINES);
    line_break.map_or(limit, |(index, _)| limit + index + 1)
}

fn context_end(text: &str, position: usize, reach: usize) -> usize {
    let limit = text.floor_char_boundary(position + reach);
    let line_break = text[position..limit].match_indices('\n').nth(CONTEXT_LINES);
    line_break.map_or(limit, |(index, _)| position + index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_with_a_whole_line() {
        let first = page("one\ntwo\nthree\n", 0, 10, "next");
        assert_eq!(first.body, "one\ntwo\n");
        assert_eq!(first.next_offset, Some(8));
    }

    #[test]
    fn paging_moves_on_when_no_character_fits() {
        assert_eq!(page("界界", 0, 1, "next").next_offset, Some(3));
    }

    #[test]
    fn a_page_with_its_note_fits_the_budget() {
        let first = page(&"x".repeat(1000), 0, 300, "web_fetch");
        assert!(first.body.len() <= 300);
        assert!(first.body.ends_with("goes on with offset=190 …]"));
    }

    #[test]
    fn markdown_does_not_hide_a_match() {
        let pattern = markdown_pattern("call get_mut now").unwrap();
        assert!(pattern.is_match(r"**Call** [get\_mut](http://localhost/) now"));
    }

    #[test]
    fn typesetting_does_not_hide_a_match() {
        let pattern = markdown_pattern("we've \"1-2\"").unwrap();
        assert!(pattern.is_match("We’ve\u{a0}“1–2”"));
    }

    #[test]
    fn matches_in_one_long_line_are_paged() {
        let text = format!("{0}one{0}one{0}", "é".repeat(1000));
        let pattern = markdown_pattern("one").unwrap();
        let first = passages(&text, &pattern, 0, 200);
        assert!(first.body.len() <= 200 && first.body.contains("one"));
        assert_eq!(first.next_offset, Some(4003));
        assert_eq!(passages(&text, &pattern, 4003, 200).next_offset, None);
    }

    #[test]
    fn a_line_near_two_matches_is_kept_once() {
        let filtered = filter_lines("x\nX\n1\n2\n3\n4\n5\nx", Some("x"));
        assert_eq!(filtered.text, "x\nX\n1\n2\n…\n4\n5\nx\n");
        assert_eq!(filtered.matches, Some(3));
    }
}
