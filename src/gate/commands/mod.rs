//! Reading shell text well enough to apply command rules.
//!
//! The rules decide when to ask; only the sandbox confines a shell. So `ask` and `deny` look for a
//! command anywhere it might run, while `allow` and standing approvals accept nothing but plain
//! words that parsed cleanly.
//!
//! `grammar` parses the text as bash, and `tree` turns the result into tokens. Text that the
//! grammar does not accept, or that is too long for it, gets its tokens from `fallback`. `reader`
//! gathers the simple commands from either, and reads in turn whatever text `programs` says they
//! run. `rule` matches a rule against one command. All of this has a budget. Past it, a rule
//! matches if its words merely occur in the text.
//!
//! Nothing here does I/O or keeps state between commands.

mod budget;
mod escapes;
mod fallback;
mod filters;
mod find;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod git;
mod grammar;
mod heredoc;
mod location;
mod prefix;
mod programs;
mod reader;
mod removals;
mod rule;
mod targets;
#[cfg(test)]
mod tests;
mod token;
mod tree;

use self::budget::TooComplex;
pub use self::location::entered_folders;
use self::reader::Commands;
pub use self::removals::{Removal, removals};
use self::rule::{Rule, WordSearch};
pub use self::targets::Target;

/// The simple commands that some shell text would run.
pub struct Script {
    commands: Commands,
    /// In place of the commands, if the text was too complex to read.
    unread: Option<WordSearch>,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        match reader::read(source) {
            Ok(mut commands) => {
                commands.is_plain = commands.is_plain && !differs_in_powershell(source);
                Self {
                    commands,
                    unread: None,
                }
            }
            Err(TooComplex) => Self {
                commands: Commands::default(),
                unread: Some(WordSearch::new(source)),
            },
        }
    }

    /// The first of the `deny` rules that some command matches, even as a dry run.
    pub fn find_denied<'a>(&self, rules: &'a [String]) -> Option<&'a str> {
        self.find(rules, |rule| self.has_match(rule))
    }

    /// The first of the `ask` rules that some command matches, unless that command is harmless.
    pub fn find_asked<'a>(&self, rules: &'a [String]) -> Option<&'a str> {
        self.find(rules, |rule| {
            // Only git's options are known well enough to tell what is harmless.
            if rule.is_for_git() {
                self.has_harmful_match(rule)
            } else {
                self.has_match(rule)
            }
        })
    }

    /// Whether the script is plain and each of its commands begins with one of `prefixes`.
    pub fn is_covered_by(&self, prefixes: &[String]) -> bool {
        let is_covered =
            |words: &Vec<String>| prefixes.iter().any(|prefix| begins_with(words, prefix));
        let Commands { list, is_plain, .. } = &self.commands;
        *is_plain && !list.is_empty() && list.iter().all(is_covered)
    }

    /// The one prefix, such as `git push`, that a standing approval of this script would cover.
    /// Filters such as `tail -5` may come with it.
    pub fn standing_prefix(&self) -> Option<String> {
        let words = self.commands.list.first()?;
        let prefix = prefix::of(words)?;
        // `uv tool list` must not bring `uv tool run` with it.
        let is_covered = |words: &Vec<String>| {
            prefix::of(words).as_ref() == Some(&prefix) || filters::is_plain_filter(words)
        };
        let Commands { list, is_plain, .. } = &self.commands;
        let covers_all = *is_plain && begins_with(words, &prefix) && list.iter().all(is_covered);
        covers_all.then_some(prefix)
    }

    fn find<'a>(
        &self,
        rules: &'a [String],
        applies: impl Fn(&Rule<'_>) -> bool,
    ) -> Option<&'a str> {
        rules.iter().map(String::as_str).find(|written| {
            Rule::parse(written).is_some_and(|rule| match &self.unread {
                Some(text) => rule.is_mentioned_in(text),
                None => applies(&rule),
            })
        })
    }

    fn has_match(&self, rule: &Rule<'_>) -> bool {
        let commands = self.commands.list.iter().chain(&self.commands.with_files);
        commands
            .flat_map(|words| programs::invocations(words))
            .any(|invocation| rule.matches(invocation))
    }

    fn has_harmful_match(&self, rule: &Rule<'_>) -> bool {
        self.commands.list.iter().any(|words| {
            let mut matching = programs::invocations(words);
            matching.retain(|invocation| rule.matches(invocation));
            !matching.is_empty()
                && (programs::has_hidden_arguments(words)
                    || matching
                        .iter()
                        .any(|invocation| !rule.is_harmless(invocation)))
        })
    }
}

fn begins_with(words: &[String], prefix: &str) -> bool {
    let prefix: Vec<&str> = prefix.split_whitespace().collect();
    let start = words.get(..prefix.len());
    !prefix.is_empty() && start.is_some_and(|start| start == prefix)
}

/// Whether PowerShell could see a second command where bash sees a word.
fn differs_in_powershell(source: &str) -> bool {
    let is_inert = |escaped: char| escaped.is_alphanumeric() || " ._".contains(escaped);
    let mut after_backslashes = source.split('\\').skip(1);
    source.contains(['\r', '‘', '’', '‚', '‛', '“', '”', '„'])
        || ["@'", "@\"", "--%", "\\ #"]
            .iter()
            .any(|opening| source.contains(opening))
        || after_backslashes.any(|rest| !rest.starts_with(is_inert))
}
