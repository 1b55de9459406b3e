//! A git command line, split well enough to tell what the command would do.

const GLOBALS_WITH_VALUE: &str =
    "-C -c --attr-source --config-env --git-dir --namespace --work-tree";

/// The subcommands that the server runs, each with the options that would need a terminal or
/// standard input, or would start a program.
const RUN_BY_SERVER: [(&str, &str); 19] = [
    ("am", "-i --interactive"),
    ("apply", "--unsafe-paths"),
    ("bisect", ""),
    ("checkout", "-p --patch --pathspec-from-file"),
    ("cherry-pick", "-e --edit --stdin"),
    ("clean", "-i --interactive"),
    ("merge", "-e --edit"),
    ("mv", ""),
    ("pull", "-e --edit -i --upload-pack"),
    ("rebase", "-i --interactive -x --exec --edit-todo"),
    ("reset", "-p --patch --pathspec-from-file"),
    ("restore", "-p --patch --pathspec-from-file"),
    ("revert", "-e --edit --stdin"),
    ("rm", "--pathspec-from-file"),
    ("sparse-checkout", "--stdin"),
    ("stash", "-p --patch --pathspec-from-file"),
    ("submodule", ""),
    ("switch", ""),
    ("worktree", "--no-force"),
];

/// A subcommand and its arguments.
#[derive(Default)]
pub struct Arguments {
    pub subcommand: String,
    /// As they were given.
    pub words: Vec<String>,
    options: Vec<(String, Option<String>)>,
    /// The other words before any `--`.
    pub operands: Vec<String>,
    /// The words after `--`.
    pub paths: Vec<String>,
}

impl Arguments {
    pub fn parse(subcommand: &str, words: &[String]) -> Self {
        let with_value = options_with_value(subcommand);
        let takes_value = |name: &str| with_value.split(' ').any(|known| known == name);
        let mut parsed = Self {
            subcommand: subcommand.to_owned(),
            words: words.to_vec(),
            ..Self::default()
        };
        let mut rest = words.iter().cloned();
        while let Some(word) = rest.next() {
            if word == "--" {
                parsed.paths.extend(rest.by_ref());
            } else if word.starts_with("--") {
                let option = match word.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                    None if takes_value(&word) => (word.clone(), rest.next()),
                    None => (word.clone(), None),
                };
                parsed.options.push(option);
            } else if word.starts_with('-') && word != "-" {
                let mut letters = word.chars().skip(1);
                while let Some(letter) = letters.next() {
                    let name = format!("-{letter}");
                    let mut value = None;
                    // The key of `-S` is optional, so it is never the next word.
                    if takes_value(&name) || (letter == 'S' && subcommand != "restore") {
                        let joined: String = letters.by_ref().collect();
                        let is_next_word = joined.is_empty() && letter != 'S';
                        value = if is_next_word {
                            rest.next()
                        } else {
                            Some(joined)
                        };
                    }
                    parsed.options.push((name, value));
                }
            } else {
                parsed.operands.push(word);
            }
        }
        parsed
    }

    /// Whether any of `names`, which are separated by spaces, is given, whole or abbreviated.
    pub fn has(&self, names: &str) -> bool {
        self.options
            .iter()
            .any(|(given, _)| is_spelling(given, names))
    }

    pub fn values(&self, names: &str) -> Vec<&str> {
        let matching = self
            .options
            .iter()
            .filter(|(given, _)| is_spelling(given, names));
        matching.filter_map(|(_, value)| value.as_deref()).collect()
    }

    /// The first operand, such as the `pop` of `git stash pop`.
    pub fn verb(&self) -> &str {
        self.operands.first().map_or("", String::as_str)
    }

    /// The operands from the one at `index` on, and the words after `--`.
    pub fn paths_from(&self, index: usize) -> Vec<&str> {
        let all = self.operands.iter().skip(index).chain(&self.paths);
        all.map(String::as_str).collect()
    }

    /// Whether it writes git's own guarded files, beyond the repository's config.
    pub fn writes_git_files(&self) -> bool {
        match self.subcommand.as_str() {
            "submodule" => is_listed(self.verb(), "add update sync deinit"),
            "sparse-checkout" => is_listed(self.verb(), "init set add reapply disable"),
            "worktree" => self.verb() == "remove",
            _ => false,
        }
    }

    /// Whether it may write the repository's config.
    pub fn may_write_config(&self) -> bool {
        match self.subcommand.as_str() {
            "switch" | "checkout" => self.paths.is_empty(),
            "branch" => {
                !self.operands.is_empty()
                    || self.has("-u --set-upstream-to --unset-upstream --edit-description")
            }
            "remote" => !is_listed(self.verb(), "show get-url") && !self.operands.is_empty(),
            "config" => {
                let reads = self.has("-l --list --get --get-all --get-regexp --get-urlmatch")
                    || is_listed(self.verb(), "get list");
                let removes = self.has("--unset --unset-all --remove-section -e --edit");
                !reads && (removes || self.operands.len() > 1 || self.verb() == "edit")
            }
            // With push.autoSetupRemote, any push may set an upstream.
            "push" => true,
            "pull" | "fetch" => self.has("--set-upstream --filter"),
            "submodule" => self.verb() == "init" || self.writes_git_files(),
            "sparse-checkout" => self.writes_git_files(),
            "worktree" => self.verb() == "add",
            _ => false,
        }
    }

    pub fn may_be_run_by_server(&self) -> bool {
        let known = RUN_BY_SERVER
            .iter()
            .find(|(name, _)| *name == self.subcommand);
        let has_verbs = is_listed(&self.subcommand, "submodule sparse-checkout worktree");
        let is_interactive = self
            .values("--rebase -r")
            .iter()
            .any(|how| how.starts_with('i'));
        let starts_program = self.subcommand == "bisect"
            && (self.words.first() != self.operands.first()
                || is_listed(self.verb(), "run view visualize"));
        known.is_some_and(|(_, refused)| !self.has(refused))
            && !starts_program
            && !is_interactive
            && (!has_verbs || self.writes_git_files())
    }
}

/// How many of `words` are git's own options, which come before the subcommand.
pub fn count_globals(words: &[String]) -> usize {
    let mut count = 0;
    while let Some(option) = words.get(count).filter(|word| word.starts_with('-')) {
        count += if is_listed(option, GLOBALS_WITH_VALUE) {
            2
        } else {
            1
        };
    }
    count.min(words.len())
}

/// The words of an alias, which git splits at spaces outside quotes.
pub fn split_alias(alias: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = alias.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && character.is_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match character {
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            '\\' if quote != Some('\'') => word.extend(characters.next()),
            _ => word.push(character),
        }
    }
    words.extend(word);
    words
}

/// Whether `word` is in `list`, which is separated by spaces.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

fn is_spelling(given: &str, names: &str) -> bool {
    let is_abbreviation = |name: &str| given.starts_with("--") && name.starts_with(given);
    names
        .split_whitespace()
        .any(|name| name == given || is_abbreviation(name))
}

fn options_with_value(subcommand: &str) -> &'static str {
    match subcommand {
        "am" | "apply" => "-p -C --directory --exclude --include --whitespace --patch-format",
        "bisect" => "--term-old --term-new --term-good --term-bad",
        "branch" => "-u --set-upstream-to --format --sort --points-at",
        "checkout" => "-b -B --orphan --conflict",
        "cherry-pick" | "revert" => "-m --mainline -X --strategy --strategy-option --cleanup",
        "clean" => "-e --exclude",
        "commit" => {
            "-m --message -F --file -C -c -t --reuse-message --reedit-message --author --date \
             --fixup --squash --template --trailer --cleanup"
        }
        "config" => "-f --file --blob --type --default",
        "merge" => {
            "-m --message -F --file -s -X --strategy --strategy-option --cleanup --into-name"
        }
        "pull" => "-s -X -o --strategy --strategy-option --depth --deepen --upload-pack",
        "rebase" => "--onto -x --exec -s -X -C --strategy --strategy-option --empty --whitespace",
        "restore" => "-s --source --conflict",
        "stash" => "-m --message",
        "submodule" => "-b --branch --name --reference --depth -j --jobs",
        "switch" => "-c -C --create --force-create --orphan --conflict",
        "worktree" => "-b -B --reason",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        let words = split_alias(line);
        Arguments::parse(&words[0], &words[1..])
    }

    #[test]
    fn values_are_told_from_operands() {
        let arguments = parse("commit -qam 'a -b' -Skey c -- -d");
        assert!(arguments.has("-a --all"));
        assert_eq!(arguments.values("-m"), ["a -b"]);
        assert_eq!(arguments.paths_from(0), ["c", "-d"]);
    }

    #[test]
    fn the_server_runs_nothing_that_starts_a_program() {
        for (line, expected) in [
            ("switch -c new origin/main", true),
            ("cherry-pick -x a", true),
            ("submodule update --init", true),
            ("rebase -qx make", false),
            ("rebase --exe=make", false),
            ("pull --rebase=interactive", false),
            ("pull -ri", false),
            ("submodule foreach make", false),
            ("bisect good", true),
            ("bisect run make", false),
            ("bisect -- run make", false),
            ("bisect view", false),
        ] {
            assert_eq!(parse(line).may_be_run_by_server(), expected, "{line}");
        }
    }
}
