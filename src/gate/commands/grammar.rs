//! Parsing shell text with tree-sitter's bash grammar, within a limit on its work.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use tree_sitter::{Language, ParseOptions, ParseState, Parser, Point, Tree};

use super::budget::Budget;
use super::heredoc;
use super::tree::{self, Code, Parsed};

/// The parser reports its progress once in a hundred steps. This is enough for a few hundred lines,
/// not counting here-documents. It is so low because an error at the end of deeply nested text
/// takes memory by the square of the steps before it, in one step that cannot be interrupted.
const MAX_REPORTS_PER_PARSE: usize = 100;
const MAX_REPORTS_PER_COMMAND: usize = 1000;
/// The parser gets its text in pieces, so that looking ahead again and again is counted too.
const CHUNK_SIZE: usize = 256;
const SPARE_BYTES: usize = 4 << 20;
/// How many closing parentheses are tried as the end of one substitution.
const MAX_SUBSTITUTION_ENDS: usize = 32;

/// The parser for one command and all the scripts inside it, which share its limits.
pub struct Grammar {
    bytes: Budget,
    progress_reports: Budget,
}

impl Grammar {
    pub fn for_command(source: &str) -> Self {
        Self {
            bytes: Budget::new(4 * source.len() + SPARE_BYTES),
            progress_reports: Budget::new(MAX_REPORTS_PER_COMMAND),
        }
    }

    /// `None` if the text does not parse cleanly, or the limits are reached.
    pub fn tokenize(&mut self, source: &str) -> Option<Parsed> {
        self.progress_reports.spend(1).ok()?;
        let code = self.cut_here_documents(source)?;
        let tree = self.parse(&code.text)?;
        tree::tokenize(&tree, code)
    }

    /// The length of the `$(…)` that `text` starts with: its shortest beginning that parses.
    pub fn substitution_length(&mut self, text: &str) -> Option<usize> {
        self.bytes.spend(1).ok()?;
        let mut length = 0;
        for piece in text.split_inclusive(')').take(MAX_SUBSTITUTION_ENDS) {
            length += piece.len();
            self.bytes.spend(length).ok()?;
            if piece.ends_with(')') && self.tokenize(&text[..length]).is_some() {
                return Some(length);
            }
        }
        None
    }

    /// Puts a plain redirection in place of all that looks like a here-document. The tree then
    /// shows whether each really was one, and not a part of a string or a comment.
    fn cut_here_documents(&mut self, source: &str) -> Option<Code> {
        let mut code = Code {
            text: String::new(),
            documents: VecDeque::new(),
            line_ends: VecDeque::new(),
        };
        let mut position = 0;
        let mut bodies: Option<Range<usize>> = None;
        loop {
            let limit = bodies.as_ref().map_or(source.len(), |lines| lines.start);
            let Some((before, after)) = source[position..limit].split_once("<<") else {
                code.text += &source[position..limit];
                let Some(lines) = bodies.take() else {
                    return Some(code);
                };
                code.line_ends.push_back(code.text.len() - 1);
                position = lines.end;
                continue;
            };
            code.text += before;
            let operator = position + before.len();
            match heredoc::locate(source, operator, bodies.as_ref(), &mut self.bytes).ok()? {
                Some(located) => {
                    code.documents
                        .push_back((code.text.len(), located.document));
                    code.text += "<_";
                    position = located.operator_end;
                    bodies = Some(located.lines);
                }
                None => {
                    position = limit - after.trim_start_matches('<').len();
                    code.text += &source[operator..position];
                }
            }
        }
    }

    fn parse(&mut self, text: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        let language = Language::new(tree_sitter_bash::LANGUAGE);
        if let Err(error) = parser.set_language(&language) {
            tracing::warn!("the shell grammar cannot be used: {error}");
            return None;
        }
        let Self {
            bytes,
            progress_reports,
        } = self;
        let mut read = |offset: usize, _: Point| -> Vec<u8> {
            let rest = text.as_bytes().get(offset..).unwrap_or_default();
            let chunk = &rest[..rest.len().min(CHUNK_SIZE)];
            match bytes.spend(chunk.len()) {
                Ok(()) => chunk.iter().copied().map(masked).collect(),
                Err(_) => Vec::new(),
            }
        };
        let mut own_reports = Budget::new(MAX_REPORTS_PER_PARSE);
        // Recovering from an error is the parser's slowest work, and its result would not be used.
        let mut on_progress = |state: &ParseState| {
            let is_spent = own_reports.spend(1).is_err() || progress_reports.spend(1).is_err();
            if is_spent || state.has_error() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut on_progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;
        // With no bytes left, the parser saw only a part of the text.
        bytes.spend(0).ok()?;
        let is_clean = !tree.root_node().has_error();
        is_clean.then_some(tree)
    }
}

/// To a shell, every unusual byte is part of a word. The grammar takes some for spaces, and its
/// scanner hands others to C's `isdigit`, which is undefined for them.
fn masked(byte: u8) -> u8 {
    match byte {
        b'\t' | b'\n' | b' '..=b'~' => byte,
        _ => b'x',
    }
}
