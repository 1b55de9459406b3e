//! Fitting text into a result's budget, and giving a long text a page at a time.

use crate::reply::Reply;

const DEFAULT_BYTES: usize = 16_000;
const MAX_BYTES: usize = 200_000;
/// Room for the note on what was left out.
const NOTE_ROOM: usize = 110;

/// The size of a body, from a `max_bytes` argument.
pub fn budget(max_bytes: Option<usize>) -> usize {
    max_bytes.unwrap_or(DEFAULT_BYTES).clamp(1, MAX_BYTES)
}

/// As many whole lines as fit in `budget`, and how many that is.
pub fn fit_lines<'a>(lines: impl IntoIterator<Item = &'a str>, budget: usize) -> (String, usize) {
    let (mut body, mut count) = (String::new(), 0);
    for line in lines {
        if body.len() + line.len() >= budget {
            break;
        }
        body.extend([line, "\n"]);
        count += 1;
    }
    (body, count)
}

/// As much from `offset` on as fits in `budget`, ending at a line where it can. `how` names the call that goes on.
pub fn page(text: &str, offset: usize, budget: usize, how: &str) -> Reply {
    if offset > 0 && offset >= text.len() {
        return Reply::new(format!("[There are only {} bytes.]", text.len()));
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= budget {
        return Reply::new(rest);
    }
    let has_note = budget > 2 * NOTE_ROOM;
    let room = rest
        .floor_char_boundary(budget - if has_note { NOTE_ROOM } else { 0 })
        .max(rest.ceil_char_boundary(1));
    let end = rest[..room]
        .rfind('\n')
        .map(|end| end + 1)
        .filter(|end| *end > room / 2)
        .unwrap_or(room);
    let (next, left) = (start + end, rest.len() - end);
    let gap = if rest[..end].ends_with('\n') {
        ""
    } else {
        "\n"
    };
    let note = if has_note {
        format!("{gap}[… {left} more bytes; {how} goes on with offset={next} …]")
    } else {
        String::new()
    };
    Reply::new(format!("{}{note}", &rest[..end])).with("next_offset", next)
}

/// The lines that hold `wanted` in any letter case, each with its neighbours, and how many they are.
pub fn matching_lines(text: &str, wanted: &str) -> (String, usize) {
    const CONTEXT: usize = 2;
    let (lines, wanted): (Vec<&str>, _) = (text.lines().collect(), wanted.to_lowercase());
    let (mut shown, mut next, mut count) = (String::new(), 0, 0);
    for index in (0..lines.len()).filter(|index| lines[*index].to_lowercase().contains(&wanted)) {
        let (first, end) = (
            index.saturating_sub(CONTEXT).max(next),
            lines.len().min(index + CONTEXT + 1),
        );
        shown += if first > next && count > 0 {
            "…\n"
        } else {
            ""
        };
        shown.extend(lines[first..end].iter().flat_map(|line| [line, "\n"]));
        (next, count) = (end, count + 1);
    }
    (shown, count)
}
