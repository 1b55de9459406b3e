//! Shaping text for people and models: bounded, and unable to steer a terminal.

use std::borrow::Cow;

pub const MIB: u64 = 1 << 20;

/// At most `limit` bytes of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    format!(
        "{}…",
        &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))]
    )
    .into()
}

/// `text` with control and direction characters spelt out, so that it reads as what it is. Lines
/// and tabs stay.
pub fn visible(text: &str) -> String {
    spell_out(text, |character| character.escape_default().to_string())
}

/// As [`visible`], in a way that leaves JSON's meaning as it is.
pub fn visible_json(json: &str) -> String {
    spell_out(json, |character| format!("\\u{:04x}", u32::from(character)))
}

fn spell_out(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let invisible = matches!(character,
            '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}');
        if invisible || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown += &spell(character);
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`visible`], on one line.
pub fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// At most `limit` bytes of `text`, on one line and in quotes that it cannot close.
pub fn quoted(text: &str, limit: usize) -> String {
    visible_json(&serde_json::Value::from(clip(text, limit)).to_string())
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clip(word, 100).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::jaro_winkler(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

/// " Did you mean `x`?", or nothing.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates)
        .map(|found| format!(" Did you mean `{found}`?"))
        .unwrap_or_default()
}

/// A parser's complaint about an unknown word, with the nearest of the words that it lists.
pub fn with_suggestion(complaint: &str) -> String {
    let mut quoted = complaint.split('`').skip(1).step_by(2);
    let advice = match quoted.next() {
        Some(word) if complaint.contains("unknown ") => suggestion(word, quoted),
        _ => String::new(),
    };
    format!("{}.{advice}", complaint.trim_end_matches(['.', '\n']))
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..MIB => format!("{:.1} KiB", bytes as f64 / 1024.0),
        MIB..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / MIB as f64),
        _ => format!("{:.1} GiB", bytes as f64 / (1024 * MIB) as f64),
    }
}

/// A moment in the owner's time zone.
pub fn local_time(moment: jiff::Timestamp, format: &str) -> String {
    moment
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime(format)
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_characters() {
        assert_eq!(clip("界界界", 8), "界…");
        assert_eq!(clip("界界界", 9), "界界界");
    }

    #[test]
    fn text_cannot_steer_a_terminal() {
        assert_eq!(
            one_line("a\x1b[2J\r\n\u{202e}b"),
            r"a\u{1b}[2J\r\n\u{202e}b"
        );
    }

    #[test]
    fn an_unknown_word_gets_the_nearest_listed_one() {
        assert!(
            with_suggestion("unknown field `comand`, expected `cwd` or `command`")
                .ends_with("mean `command`?")
        );
    }
}
