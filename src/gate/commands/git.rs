//! git's command line: where its subcommand stands, and what makes a dry run.

use super::token::bare;

/// The options before a subcommand whose value is the next word.
const GLOBAL_OPTIONS_WITH_VALUE: &[&str] = &[
    "-C",
    "-c",
    "--attr-source",
    "--config-env",
    "--git-dir",
    "--namespace",
    "--shallow-file",
    "--super-prefix",
    "--work-tree",
];

/// Options that begin the name of another. Git takes them as themselves.
const WHOLE_OPTIONS: &[&str] = &["--all", "--allow-empty", "--ff", "--force", "--prune"];

/// The options that leave a subcommand's dry run one. Any other might undo it, as `--no-dry-run`
/// does, or take the `-n` for its value.
struct DryRunOptions {
    subcommand: &'static str,
    letters: &'static str,
    /// Separated by spaces.
    names: &'static str,
    letter_with_value: char,
    name_with_value: &'static str,
}

const DRY_RUNS: [DryRunOptions; 2] = [
    DryRunOptions {
        subcommand: "clean",
        letters: "dfqxX",
        names: "force quiet",
        letter_with_value: 'e',
        name_with_value: "exclude",
    },
    DryRunOptions {
        subcommand: "push",
        letters: "dfquv",
        names: "all atomic delete follow-tags force force-if-includes force-with-lease mirror \
                no-verify porcelain progress prune quiet set-upstream tags verbose",
        letter_with_value: 'o',
        name_with_value: "push-option",
    },
];

/// git's arguments from its subcommand on.
pub fn skip_global_options(mut arguments: &[String]) -> &[String] {
    while let Some(option) = arguments.first().filter(|word| word.starts_with('-')) {
        let has_value = GLOBAL_OPTIONS_WITH_VALUE.contains(&option.as_str());
        let length = if has_value { 2 } else { 1 };
        arguments = arguments.get(length..).unwrap_or_default();
    }
    arguments
}

/// What follows `git submodule foreach`, which is a script.
pub fn foreach_arguments(arguments: &[String]) -> Option<&[String]> {
    let (subcommand, rest) = skip_global_options(arguments).split_first()?;
    if subcommand != "submodule" {
        return None;
    }
    let foreach = rest.iter().position(|word| word == "foreach")?;
    Some(&rest[foreach + 1..])
}

/// The scripts of `git rebase --exec` and `git bisect run`.
pub fn scripts_to_run(arguments: &[String]) -> Vec<String> {
    match skip_global_options(arguments) {
        [subcommand, verb, command @ ..] if subcommand == "bisect" && verb == "run" => {
            vec![command.join(" ")]
        }
        [subcommand, options @ ..] if subcommand == "rebase" => {
            let apart = options
                .windows(2)
                .filter(|pair| pair[0] == "-x" || is_spelling_of(&pair[0], "--exec"));
            let joined = options.iter().filter_map(|word| {
                let (name, script) = word.split_once('=')?;
                is_spelling_of(name, "--exec").then_some(script)
            });
            apart
                .map(|pair| pair[1].clone())
                .chain(joined.map(str::to_owned))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Whether git's arguments hold the start of the long `option`, which git takes for all of it.
pub fn abbreviates(arguments: &[String], option: &str) -> bool {
    let (wanted_name, wanted_value) = split_value(option);
    skip_global_options(arguments).iter().any(|word| {
        let (name, value) = split_value(bare(word));
        is_spelling_of(name, wanted_name) && (wanted_value.is_none() || value == wanted_value)
    })
}

fn split_value(option: &str) -> (&str, Option<&str>) {
    match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    }
}

/// A start that fits several options counts for each. Git refuses it, so that costs nothing.
fn is_spelling_of(word: &str, long_option: &str) -> bool {
    let is_start = word.len() > "--".len() && long_option.starts_with(word);
    is_start && word.starts_with("--") && (word == long_option || !WHOLE_OPTIONS.contains(&word))
}

/// Whether git's arguments are a push that does what `option` does, in another spelling.
pub fn push_implies(arguments: &[String], option: &str) -> bool {
    let [subcommand, rest @ ..] = skip_global_options(arguments) else {
        return false;
    };
    let implies: fn(&str) -> bool = match option {
        _ if subcommand != "push" => return false,
        "--force" | "-f" => forces,
        "--delete" | "-d" => deletes,
        _ => return false,
    };
    let mut follows_option = false;
    rest.iter().any(|word| {
        let is_value = follows_option;
        follows_option = word == "-o" || word == "--push-option";
        !is_value && implies(word)
    })
}

fn forces(word: &str) -> bool {
    word == "--force" || word.starts_with('+') || has_push_letter(word, 'f')
}

fn deletes(word: &str) -> bool {
    // A colon alone stands for the branches that both sides have.
    let refspec = word.trim_start_matches('+');
    let has_no_source = refspec.starts_with(':') && refspec != ":";
    let spells = |option: &str| is_spelling_of(word, option);
    has_no_source || spells("--delete") || spells("--prune") || has_push_letter(word, 'd')
}

/// What follows an `o` in a bundle is its value.
fn has_push_letter(word: &str, letter: char) -> bool {
    let is_bundle = word.starts_with('-') && !word.starts_with("--");
    let mut letters = word.chars().take_while(|given| *given != 'o');
    is_bundle && letters.any(|given| given == letter)
}

/// Whether a subcommand with these arguments certainly changes nothing.
pub fn is_dry_run(subcommand: &str, arguments: &[String]) -> bool {
    let Some(options) = DRY_RUNS.iter().find(|known| known.subcommand == subcommand) else {
        return false;
    };
    let mut is_dry = false;
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        // The last two end a command of `find`, so a later `-n` is not git's.
        if word == "--" || (!is_dry && [";", "+"].contains(&word)) {
            break;
        }
        let Some(option) = options.read(word) else {
            return false;
        };
        is_dry |= option.is_dry_run;
        if option.takes_next_word && words.next().is_some_and(|value| value.contains('$')) {
            return false;
        }
    }
    is_dry
}

/// What one argument means for a dry run.
#[derive(Default)]
struct Argument {
    is_dry_run: bool,
    takes_next_word: bool,
}

impl DryRunOptions {
    /// `None` for an unknown option, and for a word that may expand to one.
    fn read(&self, word: &str) -> Option<Argument> {
        // No option has a dot in its name, so `*.log` is safe.
        let may_expand = word.contains('$')
            || (word.starts_with(['[', '{']) && word != "{}")
            || (word.starts_with(['*', '?']) && !word.contains('.'));
        if may_expand {
            return None;
        }
        let mut argument = Argument::default();
        if let Some(long) = word.strip_prefix("--") {
            let name = long.split_once('=').map_or(long, |(name, _)| name);
            argument.is_dry_run = long == "dry-run";
            argument.takes_next_word = long == self.name_with_value;
            let is_known = argument.is_dry_run
                || name == self.name_with_value
                || self.names.split(' ').any(|known| known == name);
            return is_known.then_some(argument);
        }
        if let Some(mut letters) = word.strip_prefix('-') {
            if let Some((before, value)) = letters.split_once(self.letter_with_value) {
                letters = before;
                argument.takes_next_word = value.is_empty();
            }
            argument.is_dry_run = letters.contains('n');
            let is_known = |letter: char| letter == 'n' || self.letters.contains(letter);
            return letters.chars().all(is_known).then_some(argument);
        }
        Some(argument)
    }
}
