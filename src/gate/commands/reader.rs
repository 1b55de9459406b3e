//! Gathering every simple command that a script would run, from its tokens.
//!
//! Text that a command is given or prints is carried along its pipeline. It is data, unless it
//! comes to a program that runs its input. Then it is read as a script too.

use std::mem::take;
use std::ops::Range;
use std::vec::IntoIter;

use super::budget::{Budget, TooComplex};
use super::escapes::{find_unescaped, unescape};
use super::grammar::Grammar;
use super::token::{SUBSTITUTION, Token};
use super::{fallback, programs};

/// Bounds the recursion, through groups, substitutions and scripts alike.
const MAX_DEPTH: usize = 64;
const SPARE_BYTES: usize = 32 << 20;
/// What a backslash escapes between double quotes.
const STRING_ESCAPES: &str = "$`\\\"";
/// The same in a here-document, or between backticks.
const DOCUMENT_ESCAPES: &str = "$`\\";

/// The simple commands of a script, and of the scripts inside it.
#[derive(Default)]
pub struct Commands {
    /// The words of each, without its redirections.
    pub list: Vec<Vec<String>>,
    /// Those with redirections again, with the files as arguments: `cat <.env` as `cat .env`.
    pub with_files: Vec<Vec<String>>,
    /// Only literal words, joined by `&&`, `||`, `;`, `|` or new lines.
    pub is_plain: bool,
    /// The parts of `list` that may run in another process, or not at all: groups, substitutions,
    /// scripts, stages of pipelines and background jobs. Two are apart, or one holds the other.
    pub blocks: Vec<Range<usize>>,
    /// For each of `list`, the index after the innermost chain of `&&` and `||` that it is in.
    pub chain_ends: Vec<Option<usize>>,
    /// Some text that is not bash may have blocks that are not among those.
    pub has_unseen_blocks: bool,
}

pub fn read(source: &str) -> Result<Commands, TooComplex> {
    let mut reader = Reader {
        grammar: Grammar::for_command(source),
        budget: Budget::new(4 * source.len() + SPARE_BYTES),
        depth: 0,
        commands: Commands {
            is_plain: true,
            ..Commands::default()
        },
    };
    reader.read_script(source)?;
    Ok(reader.commands)
}

struct Reader {
    grammar: Grammar,
    budget: Budget,
    depth: usize,
    commands: Commands,
}

/// How some commands connect to those around them.
#[derive(Default)]
struct Flow {
    /// The texts that they may print, as far as the script spells them out.
    output: Vec<String>,
    runs_input: bool,
}

/// One command of a pipeline, while it is being read.
#[derive(Default)]
struct Stage {
    words: Vec<String>,
    /// Empty until there is a file.
    words_and_files: Vec<String>,
    word: Option<String>,
    word_role: WordRole,
    /// The texts that reach it by a pipe, a here-document or a substitution.
    input: Vec<String>,
    /// That of the group which it consists of, if any.
    flow: Flow,
    is_piped: bool,
}

#[derive(Default)]
enum WordRole {
    #[default]
    Argument,
    File,
    Input,
}

impl Reader {
    fn read_script(&mut self, source: &str) -> Result<Flow, TooComplex> {
        self.budget.spend(source.len())?;
        let tokens = match self.grammar.tokenize(source) {
            Some(parsed) => {
                self.commands.is_plain &= parsed.is_plain;
                parsed.tokens
            }
            None => {
                self.commands.is_plain = false;
                self.commands.has_unseen_blocks |= source.contains('(');
                fallback::tokenize(source, &mut self.grammar, &mut self.budget)?
            }
        };
        self.read_list(&mut tokens.into_iter())
    }

    /// Reads up to the `Close` that ends the list, or to the last token.
    fn read_list(&mut self, tokens: &mut IntoIter<Token>) -> Result<Flow, TooComplex> {
        if self.depth == MAX_DEPTH {
            return Err(TooComplex);
        }
        self.depth += 1;
        let mut flow = Flow::default();
        let mut stage = Stage::default();
        let list_start = self.commands.list.len();
        let mut chain_start = list_start;
        let mut is_continued = false;
        while let Some(token) = tokens.next() {
            // A chain goes on over the line ends after an operator.
            if is_continued && matches!(token, Token::Space | Token::End) {
                continue;
            }
            is_continued = matches!(token, Token::Pipe | Token::Chain);
            match token {
                Token::Literal(text) => stage.append(&text),
                Token::Expandable(text) => {
                    let expanded = self.expand(&text, STRING_ESCAPES, &mut stage)?;
                    stage.append(&expanded);
                }
                Token::Space => stage.end_word(),
                Token::Redirect => stage.redirect(WordRole::File),
                Token::HereString => stage.redirect(WordRole::Input),
                Token::HereDocument(document) if document.expands => {
                    let body = self.expand(&document.body, DOCUMENT_ESCAPES, &mut stage)?;
                    stage.input.push(body);
                }
                Token::HereDocument(document) => stage.input.push(document.body),
                Token::Pipe => {
                    stage.is_piped = true;
                    let piped = self.finish(take(&mut stage))?;
                    flow.runs_input |= piped.runs_input;
                    stage.input = piped.output;
                    stage.is_piped = true;
                }
                Token::Chain => flow.add(self.finish(take(&mut stage))?),
                Token::End => {
                    flow.add(self.finish(take(&mut stage))?);
                    chain_start = self.end_chain(chain_start);
                }
                Token::Background => {
                    flow.add(self.finish(take(&mut stage))?);
                    self.end_block(chain_start);
                    chain_start = self.end_chain(chain_start);
                }
                Token::OpenSubstitution => {
                    stage.append(SUBSTITUTION);
                    stage.substitute(self.read_list(tokens)?);
                }
                Token::OpenGroup => stage.flow.add(self.read_list(tokens)?),
                Token::Close => break,
            }
        }
        flow.add(self.finish(stage)?);
        self.end_chain(chain_start);
        self.end_block(list_start);
        self.depth -= 1;
        Ok(flow)
    }

    /// Records the commands from `start` on as a chain, and gives where the next one starts.
    fn end_chain(&mut self, start: usize) -> usize {
        let end = self.commands.list.len();
        self.commands.chain_ends.resize(end, None);
        for chain_end in &mut self.commands.chain_ends[start..] {
            chain_end.get_or_insert(end);
        }
        end
    }

    /// Records the commands from `start` on as a block.
    fn end_block(&mut self, start: usize) {
        let block = start..self.commands.list.len();
        if !block.is_empty() {
            self.commands.blocks.push(block);
        }
    }

    /// Records a command, and reads what it runs in turn.
    fn finish(&mut self, mut stage: Stage) -> Result<Flow, TooComplex> {
        stage.end_word();
        let Stage {
            words,
            words_and_files,
            mut input,
            mut flow,
            is_piped,
            ..
        } = stage;
        flow.runs_input |= programs::runs_substitution(&words);
        let mut scripts = Vec::new();
        for invocation in programs::invocations(&words) {
            self.pay_for(invocation)?;
            let behaviour = programs::behaviour(invocation);
            scripts.extend(behaviour.scripts);
            input.extend(behaviour.printed);
            flow.runs_input |= behaviour.runs_input;
        }
        let start = self.commands.list.len();
        if !words.is_empty() {
            self.commands.list.push(words);
        }
        if is_piped {
            self.end_block(start);
        }
        if !words_and_files.is_empty() {
            for invocation in programs::invocations(&words_and_files) {
                self.pay_for(invocation)?;
            }
            self.commands.with_files.push(words_and_files);
        }
        for script in scripts {
            flow.add(self.read_script(&script)?);
        }
        if flow.runs_input {
            for script in take(&mut input) {
                flow.add(self.read_script(&script)?);
            }
        }
        // Any other program may pass its input on, as `cat` and `tee` do.
        input.append(&mut flow.output);
        flow.output = input;
        Ok(flow)
    }

    /// This covers matching the rules against it later, too.
    fn pay_for(&mut self, invocation: &[String]) -> Result<(), TooComplex> {
        let size = invocation.iter().map(|word| word.len() + 1).sum();
        self.budget.spend(size)
    }

    /// Reads the substitutions in `text`, and gives the text that is left around them.
    fn expand(
        &mut self,
        text: &str,
        escapes: &str,
        stage: &mut Stage,
    ) -> Result<String, TooComplex> {
        let is_escapable = |character: char| escapes.contains(character);
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(start) = find_substitution(rest) {
            expanded += &unescape(&rest[..start], is_escapable);
            expanded += SUBSTITUTION;
            let (script, after) = self.split_substitution(&rest[start..]);
            stage.substitute(self.read_script(&script)?);
            rest = after;
        }
        expanded += &unescape(rest, is_escapable);
        Ok(expanded)
    }

    /// The script of the substitution that `text` starts with, and the text after it. One whose
    /// end cannot be found takes all the rest.
    fn split_substitution<'t>(&mut self, text: &'t str) -> (String, &'t str) {
        if let Some(rest) = text.strip_prefix('`') {
            let end = find_unescaped(rest, &['`']).unwrap_or(rest.len());
            let script = unescape(&rest[..end], |escaped| DOCUMENT_ESCAPES.contains(escaped));
            return (script, rest.get(end + 1..).unwrap_or_default());
        }
        match self.grammar.substitution_length(text) {
            Some(length) => (text[2..length - 1].to_owned(), &text[length..]),
            None => (text[2..].to_owned(), ""),
        }
    }
}

fn find_substitution(text: &str) -> Option<usize> {
    let mut start = 0;
    loop {
        start += find_unescaped(&text[start..], &['$', '`'])?;
        if text[start..].starts_with('`') || text[start..].starts_with("$(") {
            return Some(start);
        }
        start += 1;
    }
}

impl Flow {
    fn add(&mut self, other: Self) {
        self.output.extend(other.output);
        self.runs_input |= other.runs_input;
    }
}

impl Stage {
    fn append(&mut self, text: &str) {
        self.word.get_or_insert_default().push_str(text);
    }

    fn substitute(&mut self, inner: Flow) {
        self.input.extend(inner.output);
        self.flow.runs_input |= inner.runs_input;
    }

    fn redirect(&mut self, role: WordRole) {
        // What touches the operator may name a descriptor, as in `2>file` and `{name}>file`.
        self.word.take_if(|word| {
            word.parse::<u32>().is_ok() || (word.starts_with('{') && word.ends_with('}'))
        });
        self.end_word();
        self.word_role = role;
    }

    fn end_word(&mut self) {
        let Some(mut word) = self.word.take() else {
            return;
        };
        // PowerShell's lines may end with a carriage return.
        word.truncate(word.trim_end_matches('\r').len());
        match take(&mut self.word_role) {
            WordRole::Argument => {
                if !self.words_and_files.is_empty() {
                    self.words_and_files.push(word.clone());
                }
                self.words.push(word);
            }
            WordRole::File => {
                if self.words_and_files.is_empty() {
                    self.words_and_files.clone_from(&self.words);
                }
                self.words_and_files.push(word);
            }
            WordRole::Input => self.input.push(word),
        }
    }
}
