//! The tokens into which both the grammar and its fallback turn shell text.

use super::heredoc::HereDocument;

/// Stands in a word for a substitution's output. It is still valid shell if the word is run.
pub const SUBSTITUTION: &str = "${_}";

/// The characters that end an unquoted word.
pub const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'];

/// A piece of shell text. Neighbouring pieces with no `Space` between them are one word.
pub enum Token {
    /// Part of a word, with its quoting removed.
    Literal(String),
    /// Part of a word as it stands between double quotes, with its escapes and substitutions.
    Expandable(String),
    Space,
    /// The next word names a file.
    Redirect,
    /// The next word is the command's input.
    HereString,
    HereDocument(HereDocument),
    Pipe,
    /// `&&` or `||`, which ends a pipeline and chains the next one to it.
    Chain,
    /// Ends a chain of pipelines.
    End,
    /// Ends a chain that runs in the background.
    Background,
    /// Opens commands whose output becomes part of a word.
    OpenSubstitution,
    /// Opens commands that share their input and output: a subshell, a block or a loop.
    OpenGroup,
    Close,
}

/// The operator that `text` starts with, and its length.
pub fn leading_operator(text: &str) -> Option<(Token, usize)> {
    Some(match text.as_bytes() {
        [b'<', b'<', b'<', ..] => (Token::HereString, 3),
        [b'&', b'>', b'>', ..] => (Token::Redirect, 3),
        [b'&', b'>', ..] | [b'>', b'>' | b'&' | b'|', ..] | [b'<', b'&' | b'>', ..] => {
            (Token::Redirect, 2)
        }
        [b'<' | b'>', ..] => (Token::Redirect, 1),
        [b'&', b'&', ..] | [b'|', b'|', ..] => (Token::Chain, 2),
        [b';', b';' | b'&', ..] => (Token::End, 2),
        [b'|', b'&', ..] => (Token::Pipe, 2),
        [b'|', ..] => (Token::Pipe, 1),
        [b';', ..] => (Token::End, 1),
        [b'&', ..] => (Token::Background, 1),
        _ => return None,
    })
}

/// A word without the substitutions at its ends, which may be empty, and without the braces of a
/// block, which PowerShell and zsh let touch it.
pub fn bare(word: &str) -> &str {
    word.trim_start_matches(SUBSTITUTION)
        .trim_end_matches(SUBSTITUTION)
        .trim_matches(['{', '}'])
}
