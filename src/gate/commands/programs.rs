//! What is known of particular programs: which start others, which run text, and which print it.

use super::escapes::decode_c_escapes;
use super::find::COMMAND_RUNNERS;
use super::git;
use super::token::SUBSTITUTION;

/// Reserved words that a command follows.
const KEYWORDS: &[&str] = &[
    "!", "{", "do", "elif", "else", "if", "then", "until", "while",
];
/// Programs that run the command in their arguments.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "arch", "builtin", "busybox", "caffeinate", "chronic", "chroot", "chrt", "command", "coproc",
    "doas", "env", "exec", "flock", "gtimeout", "ionice", "nice", "nocorrect", "noglob", "nohup",
    "parallel", "repeat", "runuser", "setsid", "stdbuf", "strace", "sudo", "taskset", "time",
    "timeout", "unbuffer", "unshare", "watch", "xargs", "xcrun", "xvfb-run",
];
const UNIX_SHELLS: &[&str] = &[
    "$BASH", "$SHELL", "${SHELL}", "ash", "bash", "dash", "fish", "ksh", "mksh", "sh", "zsh",
];
const WINDOWS_SHELLS: &[&str] = &["cmd", "powershell", "pwsh"];
/// These run their arguments as a script.
const EVALUATORS: &[&str] = &["eval", "iex", "invoke-expression", "trap"];
/// These hand the text after `-c` to a shell.
const SHELL_STARTERS: &[&str] = &["flock", "runuser", "script", "su"];
const PRINTERS: &[&str] = &["echo", "print", "printf", "write-output"];
const INTERPRETERS: &[&str] = &[
    ".",
    "awk",
    "bun",
    "deno",
    "find",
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

/// What a program does with text.
#[derive(Default)]
pub struct Behaviour {
    /// The scripts in its arguments.
    pub scripts: Vec<String>,
    /// Whether it runs its input as a script.
    pub runs_input: bool,
    /// What it may print.
    pub printed: Vec<String>,
}

/// The program that a word names, without its folder or `.exe`.
pub fn name(word: &str) -> &str {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
    match file.rsplit_once('.') {
        Some((stem, ending)) if ending.eq_ignore_ascii_case("exe") => stem,
        _ => file,
    }
}

/// Whether approving this program for good would approve whatever it is given.
pub fn runs_anything(word: &str) -> bool {
    let program = name(word);
    let unversioned = program.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let lists = [
        KEYWORDS,
        WRAPPERS,
        UNIX_SHELLS,
        WINDOWS_SHELLS,
        EVALUATORS,
        SHELL_STARTERS,
        INTERPRETERS,
    ];
    lists
        .iter()
        .any(|list| is_among(program, list) || is_among(unversioned, list))
}

/// Whether a command gets further arguments that the script does not show.
pub fn has_hidden_arguments(words: &[String]) -> bool {
    words
        .iter()
        .any(|word| is_among(word, &["parallel", "xargs"]))
}

/// Each ending of `words` that may be a program with its arguments. Wrappers' own options are not
/// known, so after a wrapper every word may be the program.
pub fn invocations(words: &[String]) -> Vec<&[String]> {
    let is_prelude = |word: &str| word.contains('=') || KEYWORDS.contains(&word);
    let first_program = words.iter().position(|word| !is_prelude(word));
    let mut invocations = Vec::new();
    let mut is_wrapped = false;
    for (index, word) in words.iter().enumerate() {
        if index > 0 && !is_wrapped && !starts_command(&words[index - 1]) {
            continue;
        }
        invocations.push(&words[index..]);
        let only_looks_up = word == "command"
            && words
                .get(index + 1)
                .is_some_and(|next| next == "-v" || next == "-V");
        if first_program == Some(index) && (is_among(word, PRINTERS) || only_looks_up) {
            break;
        }
        // An expansion may be empty, or name a wrapper.
        is_wrapped =
            is_wrapped || is_prelude(word) || word.starts_with('$') || is_among(word, WRAPPERS);
    }
    invocations
}

/// Whether a command follows this argument: one of `find`, or a block in PowerShell or zsh.
fn starts_command(word: &str) -> bool {
    word == "{" || COMMAND_RUNNERS.contains(&word)
}

pub fn behaviour(invocation: &[String]) -> Behaviour {
    let mut behaviour = Behaviour::default();
    let Some((program, arguments)) = invocation.split_first() else {
        return behaviour;
    };
    let is = |names: &[&str]| is_among(program, names);
    let has = |options: &[&str]| {
        arguments
            .iter()
            .any(|word| options.contains(&word.as_str()))
    };
    if is(UNIX_SHELLS) {
        let script = script_option(arguments);
        behaviour.runs_input = match script {
            // `xargs` puts its input there.
            Some(script) => script == "{}",
            None => first_operand(arguments).is_none_or(is_input_file),
        };
        behaviour.runs_input |= has(&["-s"]);
        behaviour.scripts.push(joined_operands(arguments));
        behaviour.scripts.extend(script.map(str::to_owned));
    } else if is(WINDOWS_SHELLS) {
        let operands = joined_operands(arguments);
        behaviour.runs_input = operands.is_empty() || has(&["-"]);
        behaviour.scripts.push(operands);
        behaviour.scripts.extend(windows_script(arguments));
    } else if is(EVALUATORS) {
        behaviour.runs_input = arguments.is_empty();
        behaviour.scripts.push(joined_operands(arguments));
    } else if is(SHELL_STARTERS) {
        let script = script_option(arguments);
        behaviour.runs_input = script.is_none() && is(&["su"]);
        behaviour.scripts.extend(script.map(str::to_owned));
    } else if is(&[".", "source"]) {
        behaviour.runs_input = first_operand(arguments).is_some_and(is_input_file);
    } else if is(&["doas", "sudo"]) {
        behaviour.runs_input = opens_shell(arguments);
    } else if is(&["env"]) {
        behaviour.scripts.extend(split_string(arguments));
    } else if is(&["watch"]) {
        behaviour.scripts.extend(arguments.last().cloned());
    } else if is(&["git"]) {
        let script = git::foreach_arguments(arguments).map(joined_operands);
        behaviour.scripts.extend(script);
        behaviour.scripts.extend(git::scripts_to_run(arguments));
    } else if is(&["printf"]) {
        behaviour.printed = printf_output(arguments);
    } else if is(PRINTERS) {
        // Shells differ in whether `echo` decodes escapes.
        let text = joined_operands(arguments);
        behaviour.printed = vec![decode_c_escapes(&text), text];
    }
    behaviour.scripts.retain(|script| !script.is_empty());
    behaviour.scripts.dedup();
    behaviour.printed.dedup();
    behaviour
}

/// Whether a command is named by a substitution, so that the substitution's output is run.
pub fn runs_substitution(words: &[String]) -> bool {
    let program = words.iter().find(|word| !KEYWORDS.contains(&word.as_str()));
    program.is_some_and(|word| word == SUBSTITUTION)
}

pub fn is_among(word: &str, programs: &[&str]) -> bool {
    let program = name(word);
    programs
        .iter()
        .any(|known| known.eq_ignore_ascii_case(program))
}

fn is_input_file(word: &str) -> bool {
    [SUBSTITUTION, "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"].contains(&word)
}

/// All that follows the leading options, as one text.
fn joined_operands(arguments: &[String]) -> String {
    let options = arguments.iter().take_while(|word| word.starts_with('-'));
    arguments[options.count()..].join(" ")
}

/// A Unix shell's first argument that is neither an option nor an option's value.
fn first_operand(arguments: &[String]) -> Option<&str> {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if !word.starts_with(['-', '+']) {
            return Some(word);
        }
        let takes_value = match word.strip_prefix("--") {
            Some(long) => ["init-file", "rcfile"].contains(&long),
            None => word.ends_with(['o', 'O']),
        };
        if takes_value {
            words.next();
        }
    }
    None
}

/// The script of `-c`, which may be bundled with other options.
fn script_option(arguments: &[String]) -> Option<&str> {
    let is_option = |word: &String| match word.strip_prefix("--") {
        Some(long) => long == "command",
        None => word.starts_with('-') && word.contains('c'),
    };
    first_operand(&arguments[arguments.iter().position(is_option)?..])
}

/// All that follows cmd's `/c`, or PowerShell's `-Command` in any of its shortenings.
fn windows_script(arguments: &[String]) -> Option<String> {
    let option = arguments.iter().position(|word| {
        let word = word.to_ascii_lowercase();
        word == "/c" || word == "/k" || (word.len() > 1 && "-command".starts_with(&word))
    })?;
    Some(arguments[option + 1..].join(" "))
}

/// Whether `sudo` is asked for a shell, and given no command.
fn opens_shell(arguments: &[String]) -> bool {
    let mut opens_shell = false;
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return false;
        }
        opens_shell |= ["-i", "-iu", "-s", "-su", "--login", "--shell"].contains(&word.as_str());
        if word.ends_with(['g', 'u']) {
            words.next();
        }
    }
    opens_shell
}

/// The command of `env -S`.
fn split_string(arguments: &[String]) -> Option<String> {
    arguments.iter().enumerate().find_map(|(index, word)| {
        let start = word
            .strip_prefix("-S")
            .or_else(|| word.strip_prefix("--split-string"))?;
        let rest = arguments[index + 1..].join(" ");
        Some(format!("{} {rest}", start.trim_start_matches('=')))
    })
}

/// The format filled in once, and the values on one line and on a line each, as a format that
/// repeats may print them.
fn printf_output(arguments: &[String]) -> Vec<String> {
    let mut operands = arguments.iter().skip_while(|word| *word == "--");
    let Some(format) = operands.next() else {
        return Vec::new();
    };
    let values: Vec<&str> = operands.map(String::as_str).collect();
    let mut filled = String::new();
    for (index, piece) in format.split("%s").enumerate() {
        if index > 0 {
            filled += values.get(index - 1).copied().unwrap_or_default();
        }
        filled += piece;
    }
    [filled, values.join(" "), values.join("\n")]
        .iter()
        .map(|text| decode_c_escapes(text))
        .collect()
}
