//! Splitting shell text into simple commands and their words.

pub struct Lexed {
    pub commands: Vec<Vec<String>>,
    /// Substitutions inside double quotes, to be read as scripts of their own.
    pub inner: Vec<String>,
    /// Only literal words, joined by `&&`, `||`, `;`, `|` or new lines.
    pub plain: bool,
}

pub fn lex(source: &str) -> Lexed {
    let mut lexer = Lexer {
        rest: source,
        plain: true,
        ..Lexer::default()
    };
    lexer.run();
    Lexed {
        commands: lexer.commands,
        inner: lexer.inner,
        plain: lexer.plain,
    }
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    word: Option<String>,
    words: Vec<String>,
    commands: Vec<Vec<String>>,
    inner: Vec<String>,
    /// The delimiters of here-documents whose bodies start on the next line.
    heredocs: Vec<String>,
    next_word_is_delimiter: bool,
    plain: bool,
}

impl Lexer<'_> {
    fn run(&mut self) {
        while let Some(character) = self.next() {
            match character {
                ' ' | '\t' => self.end_word(),
                '\n' => {
                    self.end_command();
                    self.skip_heredocs();
                }
                ';' | '|' => self.end_command(),
                '&' if self.eat("&") => self.end_command(),
                '&' | '(' | ')' | '`' => {
                    self.plain = false;
                    self.end_command();
                }
                '2' if self.word.is_none() && self.eat_merge() => {}
                '<' | '>' => {
                    self.plain = false;
                    self.end_word();
                    self.next_word_is_delimiter =
                        character == '<' && !self.eat("<<") && (self.eat("<-") || self.eat("<"));
                }
                '#' if self.word.is_none() => {
                    self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..]
                }
                '\\' => {
                    if let Some(escaped) = self.next().filter(|escaped| *escaped != '\n') {
                        self.word.get_or_insert_default().push(escaped);
                    }
                }
                '\'' | '"' => self.quoted(character),
                _ => {
                    self.plain &= !matches!(character, '$' | '*' | '?' | '[' | '{' | '}');
                    self.word.get_or_insert_default().push(character);
                }
            }
        }
        self.end_command();
    }

    fn quoted(&mut self, quote: char) {
        let mut text = String::new();
        loop {
            match self.next() {
                Some(character) if character == quote => break,
                Some('\\') if quote == '"' => text.extend(self.next()),
                Some(character) => text.push(character),
                None => {
                    self.plain = false;
                    break;
                }
            }
        }
        if quote == '"' && text.contains(['$', '`']) {
            self.plain = false;
            self.inner.extend(
                text.find("$(")
                    .or_else(|| text.find('`'))
                    .map(|start| text[start..].to_owned()),
            );
        }
        self.word.get_or_insert_default().push_str(&text);
    }

    fn skip_heredocs(&mut self) {
        for delimiter in std::mem::take(&mut self.heredocs) {
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                if line.trim() == delimiter {
                    break;
                }
            }
        }
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// `2>&1` opens no file. With more of a word after it, zsh takes that word for one.
    fn eat_merge(&mut self) -> bool {
        let ends_there = self
            .rest
            .chars()
            .nth(3)
            .is_none_or(|next| " \t\n;|&".contains(next));
        ends_there && self.eat(">&1")
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        if std::mem::take(&mut self.next_word_is_delimiter) {
            self.heredocs.push(word)
        } else {
            self.words.push(word)
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}
