//! Reading shell text well enough to apply command rules.
//!
//! The rules decide when to ask; only the sandbox confines a shell. So `ask` and `deny` look for a command anywhere
//! it might run, while `allow` and standing approvals accept nothing but plain words.

#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod lexer;

use self::lexer::{Lexed, lex};

/// The simple commands of a script.
pub struct Script {
    commands: Vec<Vec<String>>,
    plain: bool,
}

/// Words after which another command starts.
const WRAPPERS: [&str; 20] = [
    "!", "{", "builtin", "command", "do", "doas", "elif", "else", "env", "exec", "if", "nice",
    "nohup", "sudo", "then", "time", "timeout", "until", "while", "xargs",
];
const SHELLS: [&str; 9] = [
    "bash",
    "cmd",
    "dash",
    "eval",
    "iex",
    "powershell",
    "pwsh",
    "sh",
    "zsh",
];
/// Approving one of these for good would approve whatever it is given.
const INTERPRETERS: [&str; 15] = [
    ".",
    "awk",
    "bun",
    "deno",
    "find",
    "fish",
    "node",
    "npx",
    "osascript",
    "perl",
    "php",
    "python",
    "ruby",
    "sed",
    "source",
];
const MAX_NESTING: usize = 4;

impl Script {
    pub fn parse(source: &str) -> Self {
        // PowerShell reads these differently, and could see a second command where bash sees a word.
        let is_ambiguous = source.contains(['\r', '‘', '’', '‚', '‛', '“', '”', '„'])
            || ["@'", "@\"", "--%"]
                .iter()
                .any(|opening| source.contains(opening))
            || source.split('\\').skip(1).any(|rest| {
                !rest.starts_with(|next: char| next.is_alphanumeric() || " ._".contains(next))
            });
        let script = Self::nested(source, 0);
        Self {
            plain: script.plain && !is_ambiguous && !source.contains("\\ #"),
            ..script
        }
    }

    /// The first of `rules` that some command matches, wherever its options stand.
    pub fn find<'a>(&self, rules: &'a [String]) -> Option<&'a str> {
        rules.iter().map(String::as_str).find(|rule| {
            let rule: Vec<&str> = rule.split_whitespace().collect();
            self.commands
                .iter()
                .any(|words| starts(words).any(|start| resembles(&words[start..], &rule)))
        })
    }

    /// Whether the script is plain and each of its commands begins with one of `prefixes`.
    pub fn is_covered_by(&self, prefixes: &[String]) -> bool {
        let covers = |prefix: &String, words: &[String]| {
            let prefix: Vec<&str> = prefix.split_whitespace().collect();
            !prefix.is_empty()
                && words
                    .get(..prefix.len())
                    .is_some_and(|start| start == prefix)
        };
        self.plain
            && !self.commands.is_empty()
            && self
                .commands
                .iter()
                .all(|words| prefixes.iter().any(|prefix| covers(prefix, words)))
    }

    /// The one prefix, such as `git push`, that a standing approval of this script would cover.
    pub fn standing_prefix(&self) -> Option<String> {
        let words = self.commands.first()?;
        let program = program_name(words.first()?);
        let unversioned =
            program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let runs_anything = [&WRAPPERS[..], &SHELLS, &INTERPRETERS].concat();
        // A program named by its path may be one that the model can rewrite.
        if runs_anything.contains(&program)
            || runs_anything.contains(&unversioned)
            || words[0].contains(['=', '/'])
        {
            return None;
        }
        let prefix = match words.get(1) {
            Some(option) if option.starts_with('-') => words.join(" "),
            _ => words[..words.len().min(2)].join(" "),
        };
        self.is_covered_by(std::slice::from_ref(&prefix))
            .then_some(prefix)
    }

    fn nested(source: &str, depth: usize) -> Self {
        let Lexed {
            mut commands,
            mut inner,
            plain,
        } = lex(source);
        for words in &commands {
            if let Some(shell) =
                starts(words).find(|start| SHELLS.contains(&program_name(&words[*start])))
            {
                let script: Vec<&str> = words[shell + 1..]
                    .iter()
                    .map(String::as_str)
                    .skip_while(|word| word.starts_with('-'))
                    .collect();
                inner.push(script.join(" "));
            }
        }
        if depth < MAX_NESTING {
            commands.extend(
                inner
                    .iter()
                    .flat_map(|source| Self::nested(source, depth + 1).commands),
            );
        }
        Self { commands, plain }
    }
}

/// Where in `words` a program's name may stand: first, or soon after an assignment or a wrapper such as `sudo`.
fn starts(words: &[String]) -> impl Iterator<Item = usize> {
    let wrapped = words
        .first()
        .is_some_and(|first| first.contains('=') || WRAPPERS.contains(&program_name(first)));
    0..words.len().min(if wrapped { 16 } else { 1 })
}

fn program_name(word: &str) -> &str {
    word.rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .trim_end_matches(".exe")
}

fn resembles(words: &[String], rule: &[&str]) -> bool {
    let (Some((program, arguments)), Some((wanted_program, wanted))) =
        (words.split_first(), rule.split_first())
    else {
        return false;
    };
    if !program_name(program).eq_ignore_ascii_case(program_name(wanted_program)) {
        return false;
    }
    let has_option = |option: &str| {
        let letters = option
            .strip_prefix('-')
            .filter(|letters| !letters.starts_with('-'));
        arguments.iter().any(|word| {
            let bundle = word
                .strip_prefix('-')
                .filter(|bundle| !bundle.starts_with('-'));
            word.split('=').next() == Some(option)
                || letters.zip(bundle).is_some_and(|(letters, bundle)| {
                    letters.chars().all(|one| bundle.contains(one))
                })
        })
    };
    let mut rest = arguments.iter().map(String::as_str);
    wanted.iter().all(|wanted| {
        if wanted.starts_with('-') {
            return has_option(wanted);
        }
        // An option, and the value that it may have, can stand before a subcommand.
        let mut after_option = false;
        for word in rest.by_ref() {
            if word == *wanted {
                return true;
            }
            if !word.starts_with('-') && !after_option {
                break;
            }
            after_option = word.starts_with('-');
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_finds_its_command_wherever_it_runs() {
        let rules = ["git reset --hard", "git clean", "git push -f"].map(String::from);
        for (source, found) in [
            ("git reset --hard HEAD~1", true),
            ("git  reset HEAD~1 '--hard'", true),
            ("cd app && /usr/bin/git -C . clean -fd", true),
            ("A=1 sudo -u me git clean", true),
            ("if true; then git clean; fi", true),
            ("echo \"$(git clean)\"", true),
            ("bash -lc 'git push -uf origin'", true),
            ("cat <<E\ntext\nE\ngit clean", true),
            ("git \\\n clean", true),
            ("git reset HEAD", false),
            ("git commit -m clean", false),
            ("git push --follow-tags", false),
            ("echo 'git clean' # git clean", false),
            ("cat > notes <<'E'\ngit clean\nE", false),
        ] {
            assert_eq!(
                Script::parse(source).find(&rules).is_some(),
                found,
                "{source}"
            );
        }
    }

    #[test]
    fn only_plain_commands_have_a_standing_prefix() {
        for (source, prefix) in [
            ("git push origin main 2>&1", Some("git push")),
            ("git push a && git push 'b c'", Some("git push")),
            ("git -c a=b push", Some("git -c a=b push")),
            ("git push; rm x", None),
            ("git push $(rm x)", None),
            ("git push \"`rm x`\"", None),
            ("git push > ~/.bashrc", None),
            ("git push 2>&1/../../.bashrc", None),
            ("git push & rm x", None),
            ("A=1 git push", None),
            ("python3.12 script.py", None),
            ("sudo ls", None),
            ("./deploy", None),
        ] {
            assert_eq!(
                Script::parse(source).standing_prefix().as_deref(),
                prefix,
                "{source}"
            );
        }
    }
}
