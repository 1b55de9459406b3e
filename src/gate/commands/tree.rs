//! Turning a syntax tree into tokens.
//!
//! The tree says what is quoted, what is a comment and what nests in what. Words are joined by
//! their positions, since the grammar splits some and files those after a redirection under it.
//! The grammar also misreads some text with no error, so each leaf is checked against what a shell
//! would make of it. A function here returns `None` where the two disagree.

use std::collections::VecDeque;

use tree_sitter::{Node, Tree};

use super::escapes::{decode_c_escapes, find_unescaped, unescape};
use super::heredoc::HereDocument;
use super::token::{Token, WORD_ENDS, leading_operator};

/// Outside quotes, these expand, open a file, or start a further command.
const NOT_PLAIN: [char; 12] = ['$', '*', '?', '[', '{', '}', '&', '(', ')', '`', '<', '>'];

/// Shell text with its here-documents cut out.
pub struct Code {
    pub text: String,
    /// Each document, after the offset of the `<` that stands for it.
    pub documents: VecDeque<(usize, HereDocument)>,
    /// The offsets of the line ends that bodies followed.
    pub line_ends: VecDeque<usize>,
}

/// The tokens of text that parsed cleanly.
pub struct Parsed {
    pub tokens: Vec<Token>,
    /// Only literal words, joined by `&&`, `||`, `;`, `|` or new lines.
    pub is_plain: bool,
}

/// How a node is read.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It has been read whole.
    Leaf,
    /// Only its children matter.
    Branch,
    Group,
    Substitution,
    DoubleQuotes,
    /// `${…}` or `$((…))`.
    Expansion,
    /// Within one of the last two, where all but substitutions is text.
    Text,
}

struct Walk<'a> {
    text: &'a str,
    documents: VecDeque<(usize, HereDocument)>,
    line_ends: VecDeque<usize>,
    /// How much of the text has become tokens.
    position: usize,
    is_in_word: bool,
    tokens: Vec<Token>,
    is_plain: bool,
}

pub fn tokenize(tree: &Tree, code: Code) -> Option<Parsed> {
    let mut walk = Walk {
        text: &code.text,
        documents: code.documents,
        line_ends: code.line_ends,
        position: 0,
        is_in_word: false,
        tokens: Vec::new(),
        is_plain: true,
    };
    let mut cursor = tree.walk();
    let mut ancestors: Vec<Role> = Vec::new();
    if !cursor.goto_first_child() {
        return walk.finish();
    }
    loop {
        let is_text = matches!(
            ancestors.last(),
            Some(Role::DoubleQuotes | Role::Expansion | Role::Text)
        );
        let role = walk.enter(cursor.node(), is_text)?;
        if role != Role::Leaf && cursor.goto_first_child() {
            ancestors.push(role);
            continue;
        }
        while !cursor.goto_next_sibling() {
            let Some(role) = ancestors.pop() else {
                return walk.finish();
            };
            cursor.goto_parent();
            walk.leave(role, cursor.node().end_byte())?;
        }
    }
}

impl<'a> Walk<'a> {
    fn enter(&mut self, node: Node<'_>, is_text: bool) -> Option<Role> {
        let written = self.text.get(node.byte_range())?;
        let is_substitution =
            matches!(node.kind(), "command_substitution" | "process_substitution");
        if is_substitution {
            // Within quotes, the node takes in the spaces before it.
            let written = written.trim_ascii_start();
            return self.substitution(node.end_byte() - written.len(), written, is_text);
        }
        if is_text {
            return (node.kind() != "comment").then_some(Role::Text);
        }
        self.skip_spaces_to(node.start_byte())?;
        match node.kind() {
            "heredoc_redirect" => None,
            "string" if written.starts_with('"') => {
                self.position += 1;
                Some(Role::DoubleQuotes)
            }
            "expansion" | "arithmetic_expansion" => Some(Role::Expansion),
            "subshell"
            | "compound_statement"
            | "if_statement"
            | "case_statement"
            | "while_statement"
            | "for_statement"
            | "c_style_for_statement" => {
                self.is_plain = false;
                self.push(Token::OpenGroup);
                Some(Role::Group)
            }
            _ if node.child_count() > 0 => Some(Role::Branch),
            kind => {
                self.leaf(kind, written)?;
                self.position = node.end_byte();
                Some(Role::Leaf)
            }
        }
    }

    fn leave(&mut self, role: Role, end: usize) -> Option<()> {
        match role {
            Role::Group => self.push(Token::Close),
            Role::Substitution => {
                self.push(Token::Close);
                self.is_in_word = true;
            }
            Role::DoubleQuotes => {
                self.expandable_to(end - 1)?;
                self.position = end;
            }
            Role::Expansion => self.expandable_to(end)?,
            Role::Leaf | Role::Branch | Role::Text => {}
        }
        Some(())
    }

    fn finish(mut self) -> Option<Parsed> {
        self.skip_spaces_to(self.text.len())?;
        let were_all_documents = self.documents.is_empty() && self.line_ends.is_empty();
        were_all_documents.then_some(Parsed {
            tokens: self.tokens,
            is_plain: self.is_plain,
        })
    }

    fn substitution(&mut self, start: usize, written: &str, is_text: bool) -> Option<Role> {
        self.is_plain = false;
        if is_text {
            self.expandable_to(start)?;
        } else {
            self.skip_spaces_to(start)?;
        }
        if written.ends_with(')') {
            self.push(Token::OpenSubstitution);
            return Some(Role::Substitution);
        }
        // What is between backticks loses a layer of backslashes, so it must be parsed afresh.
        let inner = written.strip_prefix('`')?;
        if find_unescaped(inner, &['`'])? + 1 != inner.len() {
            return None;
        }
        self.expandable_to(start + written.len())?;
        Some(Role::Leaf)
    }

    fn leaf(&mut self, kind: &str, written: &str) -> Option<()> {
        match kind {
            "comment" if self.is_in_word => return None,
            "comment" => {}
            "raw_string" => {
                let inner = written.strip_prefix('\'')?.strip_suffix('\'')?;
                self.push(Token::Literal(inner.to_owned()));
            }
            "ansi_c_string" => {
                let rest = written.strip_prefix("$'")?;
                let (inner, closing) = rest.split_at(find_unescaped(rest, &['\''])?);
                if closing != "'" {
                    return None;
                }
                self.is_plain = false;
                self.push(Token::Literal(decode_c_escapes(inner)));
            }
            _ => {
                self.is_plain &=
                    !written.contains(NOT_PLAIN) || written == "&&" || self.is_stderr_merge();
                self.unquoted(written)?;
            }
        }
        Some(())
    }

    fn unquoted(&mut self, written: &str) -> Option<()> {
        let position = self.position;
        if let Some((_, document)) = self.documents.pop_front_if(|(at, _)| *at == position) {
            self.push(Token::Redirect);
            self.push(Token::HereDocument(document));
            return (written == "<").then_some(());
        }
        match written {
            "" => {}
            "(" | ")" | "((" | "))" | "$(" | "<(" | ">(" | ";;&" => self.push(Token::End),
            "<&-" | ">&-" => {
                self.push(Token::Redirect);
                self.push(Token::Literal("-".to_owned()));
            }
            // `$"…"` is a string that may be translated.
            "$" if self.text[position..].starts_with("$\"") => {}
            _ => match leading_operator(written) {
                Some((operator, length)) if length == written.len() => self.push(operator),
                _ => self.word_part(written)?,
            },
        }
        Some(())
    }

    fn word_part(&mut self, written: &str) -> Option<()> {
        let is_misread = find_unescaped(written, &WORD_ENDS).is_some()
            || find_unescaped(written, &['\'', '"', '`']).is_some()
            || (written.starts_with('#') && !self.is_in_word);
        if is_misread {
            return None;
        }
        self.push(Token::Literal(unescape(written, |_| true)));
        Some(())
    }

    /// Whether the operator here is that of `2>&1`, which opens no file. With more of a word after
    /// it, zsh takes that word for one.
    fn is_stderr_merge(&self) -> bool {
        let (before, rest) = self.text.split_at(self.position);
        let follows_two = before.ends_with('2')
            && matches!(&self.tokens[..], [.., Token::Space, Token::Literal(word)] if word == "2");
        let ends_word =
            |after: &str| after.is_empty() || after.starts_with([' ', '\t', '\n', ';', '|', '&']);
        follows_two && rest.strip_prefix(">&1").is_some_and(ends_word)
    }

    /// Reads the gap between two nodes.
    fn skip_spaces_to(&mut self, end: usize) -> Option<()> {
        let gap = self.position..end;
        let spaces = self.take_to(end)?.replace("\\\n", "");
        if !spaces.trim_matches([' ', '\t', '\n']).is_empty() {
            return None;
        }
        while self.line_ends.front().is_some_and(|at| gap.contains(at)) {
            self.line_ends.pop_front();
        }
        if spaces.contains('\n') {
            self.push(Token::End);
        } else if !spaces.is_empty() {
            self.push(Token::Space);
        }
        Some(())
    }

    fn expandable_to(&mut self, end: usize) -> Option<()> {
        let text = self.take_to(end)?;
        self.is_plain &= !text.contains(['$', '`']);
        self.push(Token::Expandable(text.to_owned()));
        Some(())
    }

    fn take_to(&mut self, end: usize) -> Option<&'a str> {
        let text = self.text.get(self.position..end)?;
        self.position = end;
        Some(text)
    }

    fn push(&mut self, token: Token) {
        self.is_in_word = matches!(token, Token::Literal(_) | Token::Expandable(_));
        self.tokens.push(token);
    }
}
