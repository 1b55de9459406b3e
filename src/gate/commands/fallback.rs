//! Tokens for text that the bash grammar does not accept: zsh, PowerShell, a mistake, or a script
//! beyond its limits.
//!
//! This knows only what those languages share, and never fails on syntax. Its tokens serve the
//! search for `ask` and `deny` rules, and never allow anything.

use std::ops::Range;

use super::budget::{Budget, TooComplex};
use super::escapes::{decode_c_escapes, find_unescaped, unescape};
use super::grammar::Grammar;
use super::heredoc;
use super::token::{Token, WORD_ENDS, leading_operator};

/// About the memory that a token and its word take.
const TOKEN_COST: usize = 64;
/// The characters that end a run of unquoted text.
const STOPS: [char; 14] = [
    '\'', '"', '`', '$', ' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')',
];

struct Scanner<'a> {
    source: &'a str,
    grammar: &'a mut Grammar,
    budget: &'a mut Budget,
    position: usize,
    /// The here-documents' lines that follow the present line.
    bodies: Option<Range<usize>>,
    open_parentheses: usize,
    tokens: Vec<Token>,
}

pub fn tokenize(
    source: &str,
    grammar: &mut Grammar,
    budget: &mut Budget,
) -> Result<Vec<Token>, TooComplex> {
    let mut scanner = Scanner {
        source,
        grammar,
        budget,
        position: 0,
        bodies: None,
        open_parentheses: 0,
        tokens: Vec::new(),
    };
    while scanner.position < source.len() {
        scanner.budget.spend(TOKEN_COST)?;
        let length = scanner.scan(&source[scanner.position..])?;
        scanner.position += length;
    }
    Ok(scanner.tokens)
}

impl Scanner<'_> {
    /// Reads the token that `rest` starts with, and gives its length.
    fn scan(&mut self, rest: &str) -> Result<usize, TooComplex> {
        let is_in_word = matches!(
            self.tokens.last(),
            Some(Token::Literal(_) | Token::Expandable(_))
        );
        Ok(match rest.as_bytes() {
            [b' ' | b'\t', ..] => self.push(Token::Space, 1),
            [b'\\', b'\n', ..] => 2,
            [b'\n', ..] => {
                let bodies_end = self.bodies.take().map_or(0, |lines| lines.end);
                self.push(Token::End, bodies_end.saturating_sub(self.position).max(1))
            }
            [b'#', ..] if !is_in_word => rest.find('\n').unwrap_or(rest.len()),
            [b'`', ..] => self.push(Token::End, 1),
            // A quote that is never closed is passed over, so that it hides nothing.
            [b'\'', ..] => match rest[1..].split_once('\'') {
                Some((inner, _)) => self.push(Token::Literal(inner.to_owned()), inner.len() + 2),
                None => 1,
            },
            [b'"', ..] => match self.double_quoted(&rest[1..])? {
                Some(inner) => self.push(Token::Expandable(inner.to_owned()), inner.len() + 2),
                None => 1,
            },
            [b'$', b'\'', ..] => self.c_quoted(&rest[2..])?,
            [b'$', b'"', ..] => 1,
            [b'$', b'(', ..] => match self.grammar.substitution_length(rest) {
                Some(length) => self.push(Token::Expandable(rest[..length].to_owned()), length),
                None => self.open(Token::OpenSubstitution, 2),
            },
            [b'<' | b'>', b'(', ..] => self.open(Token::OpenSubstitution, 2),
            [b'(', ..] => self.open(Token::OpenGroup, 1),
            [b')', ..] => self.close(&rest[1..]),
            [b'<', b'<', next, ..] if *next != b'<' => self.here_document()?,
            _ => match leading_operator(rest) {
                Some((operator, length)) => self.push(operator, length),
                None => {
                    // A `$` stops the run before it, and starts one of its own.
                    let length = find_unescaped(rest, &STOPS).unwrap_or(rest.len()).max(1);
                    self.push(Token::Literal(unescape(&rest[..length], |_| true)), length)
                }
            },
        })
    }

    /// The text up to the closing quote. Quotes inside a substitution do not close it.
    fn double_quoted<'t>(&mut self, text: &'t str) -> Result<Option<&'t str>, TooComplex> {
        let mut length = 0;
        while let Some(offset) = find_unescaped(&text[length..], &['"', '$']) {
            length += offset;
            let rest = &text[length..];
            if rest.starts_with('"') {
                return Ok(Some(&text[..length]));
            }
            length += if rest.starts_with("$(") {
                self.grammar.substitution_length(rest).unwrap_or(1)
            } else {
                1
            };
        }
        self.budget.spend(text.len())?;
        Ok(None)
    }

    /// `text` follows a `$'`.
    fn c_quoted(&mut self, text: &str) -> Result<usize, TooComplex> {
        let Some(end) = find_unescaped(text, &['\'']) else {
            self.budget.spend(text.len())?;
            return Ok(1);
        };
        Ok(self.push(Token::Literal(decode_c_escapes(&text[..end])), end + 3))
    }

    /// With no closing line, what would be the body is read as commands.
    fn here_document(&mut self) -> Result<usize, TooComplex> {
        self.tokens.push(Token::Redirect);
        let earlier = self.bodies.as_ref();
        let earlier = earlier.filter(|lines| lines.start > self.position);
        let Some(located) = heredoc::locate(self.source, self.position, earlier, self.budget)?
        else {
            return Ok(2);
        };
        self.bodies = Some(located.lines);
        self.tokens.push(Token::HereDocument(located.document));
        let length = located.operator_end - self.position;
        Ok(self.push(Token::Literal("_".to_owned()), length))
    }

    fn open(&mut self, token: Token, length: usize) -> usize {
        self.open_parentheses += 1;
        self.push(token, length)
    }

    fn close(&mut self, after: &str) -> usize {
        if self.open_parentheses == 0 {
            return self.push(Token::End, 1);
        }
        self.open_parentheses -= 1;
        self.tokens.push(Token::Close);
        // A word here may start a command, as in `for name (a b) command`.
        if !after.trim_start_matches([' ', '\t']).starts_with(WORD_ENDS) {
            self.tokens.push(Token::End);
        }
        1
    }

    /// Hands `length` back, for the caller to return.
    fn push(&mut self, token: Token, length: usize) -> usize {
        self.tokens.push(token);
        length
    }
}
