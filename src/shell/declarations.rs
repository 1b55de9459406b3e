//! Variables as each shell writes and reads them. A declaration is the text that would set one
//! again: from `declare -p` or `typeset -p`, or a line that `init/powershell.ps1` defines.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::dialect::{Dialect, quote};

/// Each variable's declaration, by its name.
pub type Declarations = BTreeMap<String, Vec<u8>>;

/// The variables of the init scripts start with this.
pub const OWN_PREFIX: &str = "__longarm";
/// Those of the init scripts' variables that pass to another shell.
const HOOK_LISTS: [&str; 2] = ["__longarm_hooks", "__longarm_cd_hooks"];
/// What bash and zsh change by themselves.
const VOLATILE: &str = "\
    _ COLUMNS EPOCHREALTIME EPOCHSECONDS HISTCMD HISTFILESIZE LINENO LINES OLDPWD PPID PWD RANDOM \
    SECONDS SHLVL precmd_functions";
const VOLATILE_IN_BASH: &str = "\
    BASHOPTS BASHPID COMP_WORDBREAKS DIRSTACK FUNCNAME GROUPS PIPESTATUS SHELLOPTS SRANDOM";
const VOLATILE_IN_ZSH: &str = "\
    ERRNO LOGCHECK MATCH MBEGIN MEND TRY_BLOCK_ERROR TRY_BLOCK_INTERRUPT TTYIDLE WATCH WATCHFMT \
    argv chpwd_functions match mbegin mend pipestatus watch";
/// How bash lists the variables that differ after every command.
const COUNTERS: [&str; 2] = ["declare -a BASH_LINENO=(", "declare -- __longarm_ended="];

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Plain,
    Single,
    Double,
    /// `$'…'`
    Escapes,
}

/// Reads a shell's listing of its variables, less those that it changes by itself.
pub fn parse(dialect: Dialect, listing: &[u8]) -> Declarations {
    let mut declarations = Declarations::new();
    for statement in statements(listing) {
        let Some(name) = name_in(dialect, &statement) else {
            continue;
        };
        // zsh lists a tied pair, such as PATH and path, twice under the first name.
        let declaration = declarations.entry(name).or_default();
        if !declaration.is_empty() {
            declaration.push(b'\n');
        }
        declaration.extend(statement);
    }
    declarations
}

/// Whether two listings differ only in what every command changes. This is quicker than parsing.
pub fn are_alike(one: &[u8], other: &[u8]) -> bool {
    fn lasting_lines(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
        let is_counter = |line: &[u8]| COUNTERS.iter().any(|it| line.starts_with(it.as_bytes()));
        let lines = listing.split(|byte| *byte == b'\n');
        lines.filter(move |line| !is_counter(line))
    }
    lasting_lines(one).eq(lasting_lines(other))
}

/// Whether another shell could be given this variable. PowerShell's may hold live objects.
pub fn can_pass(dialect: Dialect, declaration: &[u8]) -> bool {
    dialect != Dialect::PowerShell || !declaration.ends_with(b" ?")
}

/// What sets the variable `name` as `declaration` has it, or else removes it.
pub fn restore(dialect: Dialect, name: &str, declaration: Option<&[u8]>) -> Vec<u8> {
    if dialect == Dialect::PowerShell {
        return declaration.unwrap_or(name.as_bytes()).to_vec();
    }
    // A declaration only adds to the attributes that a variable has.
    let mut script = format!("\\builtin unset -v {name}\n").into_bytes();
    script.extend(declaration.unwrap_or_default());
    script
}

/// The name under which the shell lists an environment variable, and what sets that. `None` if it
/// is not Longarm's to set.
pub fn export(dialect: Dialect, name: &OsStr, value: &OsStr) -> Option<(String, Vec<u8>)> {
    let name = name.to_str().filter(|name| is_identifier(name))?;
    if is_volatile(dialect, name) {
        return None;
    }
    if dialect == Dialect::PowerShell {
        let value = STANDARD.encode(value.to_string_lossy().as_bytes());
        let line = format!("env:{name} s{value}");
        return Some((format!("env:{name}"), line.into_bytes()));
    }
    let script = format!("export {name}={}", quote(value.as_encoded_bytes()));
    Some((name.to_owned(), script.into_bytes()))
}

/// Whether the programs that the shell starts have this variable.
pub fn is_exported(declaration: &[u8]) -> bool {
    let text = String::from_utf8_lossy(declaration);
    let mut head = text.split('=').next().unwrap_or_default().split(' ');
    text.starts_with("export ")
        || text.starts_with("env:")
        || head.any(|word| word.starts_with('-') && word.contains('x'))
}

/// The value of an exported variable of bash or zsh, if it is written with no escapes.
pub fn plain_export(declaration: &[u8]) -> Option<&str> {
    let (head, value) = str::from_utf8(declaration).ok()?.split_once('=')?;
    let is_exported = head.starts_with("declare -x ") || head.starts_with("export ");
    let value = value.trim_matches(['"', '\'']);
    (is_exported && !value.contains(['\\', '"', '\'', '(', '\n'])).then_some(value)
}

/// Splits `listing` at the line ends that are outside quotes.
fn statements(listing: &[u8]) -> Vec<Vec<u8>> {
    let mut statements = Vec::new();
    let mut statement = Vec::new();
    let mut quoting = Quoting::Plain;
    let mut bytes = listing.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if (quoting, byte) == (Quoting::Plain, b'\n') {
            statements.push(std::mem::take(&mut statement));
            continue;
        }
        // Old versions of bash escape a line end here, which would then be read as nothing.
        if (quoting, byte) == (Quoting::Double, b'\\') && bytes.peek() == Some(&b'\n') {
            continue;
        }
        statement.push(byte);
        match (quoting, byte) {
            (Quoting::Single | Quoting::Escapes, b'\'') | (Quoting::Double, b'"') => {
                quoting = Quoting::Plain;
            }
            (Quoting::Single, _) => {}
            (_, b'\\') => statement.extend(bytes.next()),
            (Quoting::Plain, b'$') if bytes.peek() == Some(&b'\'') => {
                statement.extend(bytes.next());
                quoting = Quoting::Escapes;
            }
            (Quoting::Plain, b'\'') => quoting = Quoting::Single,
            (Quoting::Plain, b'"') => quoting = Quoting::Double,
            _ => {}
        }
    }
    statements.push(statement);
    statements
}

/// The name that `statement` declares, if that is worth following.
fn name_in(dialect: Dialect, statement: &[u8]) -> Option<String> {
    let value_start = memchr::memchr(b'=', statement);
    let head = &statement[..value_start.unwrap_or(statement.len())];
    let mut words = str::from_utf8(head).ok()?.split(' ');
    let first = words.next().filter(|word| !word.is_empty())?;
    let name = match dialect {
        Dialect::PowerShell => first,
        // zsh gives no value for the tables of its modules, such as `commands`.
        Dialect::Zsh if value_start.is_none() => return None,
        Dialect::Bash | Dialect::Zsh => words.find(|word| is_identifier(word))?,
    };
    (!is_volatile(dialect, name)).then(|| name.to_owned())
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|first: char| !first.is_ascii_digit())
        && word.chars().all(|c| c == '_' || c.is_alphanumeric())
}

fn is_volatile(dialect: Dialect, name: &str) -> bool {
    if name.starts_with(OWN_PREFIX) {
        return !HOOK_LISTS.contains(&name);
    }
    let is_in = |list: &str| list.contains(name) && list.split(' ').any(|word| word == name);
    match dialect {
        Dialect::Bash if name.starts_with("BASH_") => name != "BASH_ENV",
        Dialect::Bash => is_in(VOLATILE) || is_in(VOLATILE_IN_BASH),
        Dialect::Zsh => is_in(VOLATILE) || is_in(VOLATILE_IN_ZSH),
        // Its script leaves its own variables out.
        Dialect::PowerShell => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(dialect: Dialect, listing: &str) -> Vec<String> {
        parse(dialect, listing.as_bytes()).into_keys().collect()
    }

    #[test]
    fn a_value_cannot_pose_as_another_variable() {
        let listing = r#"declare -- A="one \" \\
declare -- FAKE=1"
declare -a B=([0]=$'it\'s' [1]="'")
declare -a C='([0]="\\'\''
declare -- FAKE=2")'
declare -x D
declare -i RANDOM="4"
declare -- __longarm_nonce="n"
"#;
        assert_eq!(names(Dialect::Bash, listing), ["A", "B", "C", "D"]);
    }

    #[test]
    fn an_old_bash_keeps_its_line_ends() {
        let parsed = parse(Dialect::Bash, b"declare -- A=\"a\\\nb\"\n");
        assert_eq!(parsed["A"], b"declare -- A=\"a\nb\"");
    }

    #[test]
    fn zsh_is_read_without_its_own_tables() {
        let listing = "export -T PATH path=( /bin )\ntypeset -g -F 3 F=1.000\n\
                       typeset -g -A commands\ntypeset -g -aT PATH path=( /bin )\n";
        assert_eq!(names(Dialect::Zsh, listing), ["F", "PATH"]);
    }

    #[test]
    fn powershell_is_read_by_lines() {
        let listing = "env:A sYQ==\nitem ?";
        assert_eq!(names(Dialect::PowerShell, listing), ["env:A", "item"]);
    }

    #[test]
    fn listings_are_alike_unless_a_real_variable_differs() {
        let listing = |line: u32, value: u32| {
            format!("declare -a BASH_LINENO=([0]=\"{line}\")\ndeclare -- A=\"{value}\"\n")
        };
        assert!(are_alike(
            listing(1, 1).as_bytes(),
            listing(2, 1).as_bytes()
        ));
        assert!(!are_alike(
            listing(1, 1).as_bytes(),
            listing(1, 2).as_bytes()
        ));
    }
}
