//! Matching one `ask` or `deny` rule, such as `git push --force`, against a command.

use memchr::memmem;

use super::token::{SUBSTITUTION, bare};
use super::{git, programs};

/// A program, and the subcommands and options that it must be given.
pub struct Rule<'a> {
    program: &'a str,
    arguments: Vec<&'a str>,
}

impl<'a> Rule<'a> {
    /// `None` for an empty rule, which matches nothing.
    pub fn parse(written: &'a str) -> Option<Self> {
        let mut words = written.split_whitespace();
        Some(Self {
            program: programs::name(words.next()?),
            arguments: words.collect(),
        })
    }

    /// Whether a program with its arguments is what the rule names, wherever its options stand.
    pub fn matches(&self, invocation: &[String]) -> bool {
        let Some((program, arguments)) = invocation.split_first() else {
            return false;
        };
        if !programs::name(bare(program)).eq_ignore_ascii_case(self.program) {
            return false;
        }
        let has_subcommands = self.has_subcommands(arguments)
            || (self.is_for_git() && self.has_subcommands(git::skip_global_options(arguments)));
        let is_given = |option: &str| {
            has_option(arguments, option)
                || (self.is_for_git() && git::abbreviates(arguments, option))
                || (self.is_for_git() && git::push_implies(arguments, option))
        };
        has_subcommands && self.options().all(is_given)
    }

    /// Whether an invocation of git that [matches](Self::matches) is still not what the rule is
    /// there to stop: a dry run, or another subcommand, as in `git -C clean status`.
    pub fn is_harmless(&self, invocation: &[String]) -> bool {
        let Some((wanted, wanted_rest)) = self.arguments.split_first() else {
            return false;
        };
        if wanted.starts_with('-') {
            return false;
        }
        let arguments = invocation.get(1..).unwrap_or_default();
        let Some((subcommand, rest)) = git::skip_global_options(arguments).split_first() else {
            return false;
        };
        if bare(subcommand) != *wanted {
            return !subcommand.contains('$');
        }
        let names_dry_run = wanted_rest.iter().any(|word| {
            *word == "--dry-run" || short_letters(word).is_some_and(|all| all.contains('n'))
        });
        !names_dry_run && git::is_dry_run(wanted, rest)
    }

    /// Whether the rule's program and subcommands all occur in `text`, in any order.
    pub fn is_mentioned_in(&self, text: &WordSearch) -> bool {
        text.contains(self.program) && self.subcommands().all(|word| text.contains(word))
    }

    pub fn is_for_git(&self) -> bool {
        self.program.eq_ignore_ascii_case("git")
    }

    fn options(&self) -> impl Iterator<Item = &'a str> {
        let words = self.arguments.iter().copied();
        words.filter(|word| word.starts_with('-'))
    }

    fn subcommands(&self) -> impl Iterator<Item = &'a str> {
        let words = self.arguments.iter().copied();
        words.filter(|word| !word.starts_with('-'))
    }

    fn has_subcommands(&self, arguments: &[String]) -> bool {
        let mut rest = arguments.iter();
        self.subcommands().all(|wanted| {
            // An option, and the value that it may have, can stand before a subcommand.
            let mut follows_option = false;
            for word in rest.by_ref() {
                if word == wanted || bare(word) == wanted {
                    return true;
                }
                let is_option = word.starts_with('-');
                if !is_option && !follows_option && word != SUBSTITUTION {
                    break;
                }
                follows_option = is_option;
            }
            false
        })
    }
}

/// Text that was too complex to read as a script, reduced to the words that occur in it.
pub struct WordSearch(Vec<u8>);

impl WordSearch {
    pub fn new(source: &str) -> Self {
        // A backslash may be inside a word, between the names of a path, or part of a `\n`.
        let unquoted = source.replace("\\\n", "").replace(['\'', '"'], "");
        let mut words = spaced(&unquoted.replace('\\', ""));
        if unquoted.contains('\\') {
            words.extend(spaced(&unquoted));
            words.extend(spaced(&unquoted.replace("\\n", " ")));
        }
        Self(words)
    }

    fn contains(&self, word: &str) -> bool {
        memmem::find(&self.0, &spaced(word)).is_some()
    }
}

/// The letters and digits of `text` in lower case, with one space around each run of them.
fn spaced(text: &str) -> Vec<u8> {
    let mut result = vec![b' '];
    for byte in text.bytes().chain([b' ']) {
        if byte.is_ascii_alphanumeric() {
            result.push(byte.to_ascii_lowercase());
        } else if result.last() != Some(&b' ') {
            result.push(b' ');
        }
    }
    result
}

fn has_option(arguments: &[String], option: &str) -> bool {
    arguments.iter().any(|word| {
        let word = bare(word);
        if word == option || word.split('=').next() == Some(option) {
            return true;
        }
        match (short_letters(option), short_letters(word)) {
            (Some(wanted), Some(given)) => wanted.chars().all(|letter| given.contains(letter)),
            _ => false,
        }
    })
}

/// The letters of a bundle such as `-rf`.
fn short_letters(word: &str) -> Option<&str> {
    word.strip_prefix('-')
        .filter(|letters| !letters.starts_with('-'))
}
