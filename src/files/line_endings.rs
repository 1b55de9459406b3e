//! Choosing how new lines end, so that a file keeps its own endings line by line.

use std::time::{Duration, Instant};

use memchr::{memchr_iter, memmem};
use similar::Algorithm;

/// After this long, lines are paired more coarsely.
const PAIRING_TIMEOUT: Duration = Duration::from_millis(200);

/// The commoner of LF and CRLF in `text`, or else the first. CR alone counts only in a text that
/// has several and nothing else.
pub fn usual(text: &str) -> &'static str {
    let bytes = text.as_bytes();
    let Some(first) = text.find('\n') else {
        let has_several = memchr_iter(b'\r', bytes).nth(1).is_some();
        return if has_several { "\r" } else { "\n" };
    };
    let crlf = memmem::find_iter(bytes, "\r\n").count();
    let lf = memchr_iter(b'\n', bytes).count() - crlf;
    if crlf > lf || (crlf == lf && text[..first].ends_with('\r')) {
        "\r\n"
    } else {
        "\n"
    }
}

/// An ending for each of the `new` lines: that of the `old` line that it replaces, or else `usual`.
pub fn inherit(
    old: &[&str],
    old_endings: &[&'static str],
    new: &[&str],
    usual: &'static str,
) -> Vec<&'static str> {
    let is_uniform = old_endings.windows(2).all(|pair| pair[0] == pair[1]);
    if is_uniform || old.len() == new.len() {
        return spread(old_endings, new.len(), usual);
    }
    let deadline = Instant::now() + PAIRING_TIMEOUT;
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline));
    let mut endings = Vec::with_capacity(new.len());
    for operation in operations {
        let replaced = &old_endings[operation.old_range()];
        endings.extend(spread(replaced, operation.new_range().len(), usual));
    }
    endings
}

/// Endings for `count` lines that stand where lines with the `old` endings were.
fn spread(old: &[&'static str], count: usize, usual: &'static str) -> Vec<&'static str> {
    let Some(&last) = old.last() else {
        return vec![usual; count];
    };
    if old.len() == count {
        return old.to_vec();
    }
    let ending = |index: usize| match old.get(index).copied().unwrap_or(last) {
        _ if index + 1 == count => last,
        // A lone CR is not multiplied.
        "\r" => usual,
        other => other,
    };
    (0..count).map(ending).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_ending_does_not_become_the_usual_one() {
        for (text, expected) in [
            ("a\rb\nc\n", "\n"),
            ("a\rb\r\n", "\r\n"),
            ("a\r\nb\nc\n", "\n"),
            ("a\rb", "\n"),
            ("a\rb\r", "\r"),
        ] {
            assert_eq!(usual(text), expected, "{text:?}");
        }
    }

    #[test]
    fn lines_that_stay_keep_their_endings() {
        let endings = inherit(&["a", "b"], &["\r\n", "\n"], &["x", "a", "b"], "\n");
        assert_eq!(endings, ["\n", "\r\n", "\n"]);
    }
}
