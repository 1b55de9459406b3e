//! A rough reading of a command's text: its programs, and the words that may be paths.
//!
//! Nothing is allowed or refused by it, and it runs after every command, so it is quick where the
//! gate's reading is exact.

use std::mem;

/// Programs whose output is other people's text, which may quote any error.
const VIEWERS: [&str; 22] = [
    "cat", "head", "tail", "less", "more", "bat", "nl", "grep", "egrep", "rg", "awk", "cut", "wc",
    "uniq", "sort", "diff", "jq", "echo", "printf", "cd", "ls", "true",
];
const GIT_VIEWERS: [&str; 5] = ["log", "show", "diff", "grep", "blame"];
/// Words that come before a command's program.
const LEADERS: [&str; 13] = [
    "if", "then", "else", "elif", "while", "until", "do", "!", "{", "time", "env", "exec", "nohup",
];

/// One simple command, without its quotes.
#[derive(Default)]
pub struct SimpleCommand {
    /// Without its folder.
    pub program: String,
    pub arguments: Vec<String>,
    /// The files of its redirections.
    pub redirected: Vec<String>,
}

impl SimpleCommand {
    pub fn only_shows_text(&self) -> bool {
        let mut arguments = self.arguments.iter().map(String::as_str);
        let is_viewer = match self.program.as_str() {
            "git" => arguments.any(|word| GIT_VIEWERS.contains(&word)),
            "sed" => !arguments.any(|word| word.starts_with("-i") || word.starts_with("--in")),
            program => VIEWERS.contains(&program),
        };
        is_viewer && self.redirected.iter().all(|file| file == "/dev/null")
    }

    /// The words that may name a file that it uses, also those quoted in an inline script.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths: Vec<&str> = self.redirected.iter().map(String::as_str).collect();
        if matches!(self.program.as_str(), "echo" | "printf") {
            return paths;
        }
        for word in &self.arguments {
            if word.contains(['\'', '"']) {
                paths.extend(word.split(['\'', '"']).skip(1).step_by(2));
            } else if !word.starts_with("--exclude") {
                let value = word.rsplit('=').next().unwrap_or_default();
                paths.push(value.trim_start_matches("unix://"));
            }
        }
        paths.retain(|path| !path.is_empty() && !path.starts_with('-'));
        paths
    }

    /// The folders that it moves to.
    pub fn folders(&self) -> impl Iterator<Item = &String> {
        let is_move = matches!(self.program.as_str(), "cd" | "pushd");
        let flagged = self.arguments.windows(2).filter(|pair| pair[0] == "-C");
        let target = self.arguments.last().filter(|_| is_move);
        flagged.map(|pair| &pair[1]).chain(target)
    }
}

/// The simple commands of `text`, up to its first here-document.
pub fn split(text: &str) -> Vec<SimpleCommand> {
    let mut reader = Reader::default();
    let mut quote = None;
    let mut has_document = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('"') | None, '\\') => reader.word.extend(characters.next()),
            (Some(_), _) => reader.word.push(character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '#') if reader.word.is_empty() => {
                while characters.next_if(|next| *next != '\n').is_some() {}
            }
            (None, '\n') if has_document => break,
            (None, '<' | '>') => {
                has_document |= character == '<' && characters.peek() == Some(&'<');
                // The number of a descriptor is no word.
                if reader.word.parse::<u8>().is_ok() {
                    reader.word.clear();
                }
                reader.end_word();
                reader.is_redirection = characters.next_if_eq(&'&').is_none();
            }
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => reader.end_command(),
            (None, _) if character.is_whitespace() => reader.end_word(),
            (None, _) => reader.word.push(character),
        }
    }
    reader.end_command();
    reader.commands
}

#[derive(Default)]
struct Reader {
    commands: Vec<SimpleCommand>,
    command: SimpleCommand,
    word: String,
    /// Whether `word` follows `<` or `>`.
    is_redirection: bool,
}

impl Reader {
    fn end_word(&mut self) {
        let word = mem::take(&mut self.word);
        if word.is_empty() {
            return;
        }
        if mem::take(&mut self.is_redirection) {
            self.command.redirected.push(word);
        } else if !self.command.program.is_empty() || word.contains('=') {
            self.command.arguments.push(word);
        } else if !LEADERS.contains(&word.as_str()) {
            let name = word.rsplit('/').next().unwrap_or_default();
            name.clone_into(&mut self.command.program);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let command = mem::take(&mut self.command);
        if !command.program.is_empty() || !command.redirected.is_empty() {
            self.commands.push(command);
        }
    }
}
