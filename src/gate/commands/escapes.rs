//! What backslashes mean in each kind of shell text.

/// Where the first of `wanted` stands that no backslash escapes.
pub fn find_unescaped(text: &str, wanted: &[char]) -> Option<usize> {
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if wanted.contains(&character) {
            return Some(index);
        }
    }
    None
}

/// Joins continued lines, and drops the backslash before each character that `is_escapable`.
pub fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        result.push_str(before);
        let mut characters = after.chars();
        match characters.next() {
            Some('\n') => {}
            Some(escaped) if is_escapable(escaped) => result.push(escaped),
            other => {
                result.push('\\');
                result.extend(other);
            }
        }
        rest = characters.as_str();
    }
    result + rest
}

/// Decodes escapes such as `\n` and `\x67`, as `$'…'`, `printf` and `echo -e` do.
pub fn decode_c_escapes(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        result.push_str(before);
        let (character, length) = c_escape(after).unwrap_or(('\\', 0));
        result.push(character);
        rest = &after[length..];
    }
    result + rest
}

/// The character that the text after a backslash stands for, and how much of that text it takes.
fn c_escape(text: &str) -> Option<(char, usize)> {
    let by_number = |start: usize, radix: u32, most_digits: usize| {
        let digits = text[start..].chars().take(most_digits);
        let end = start + digits.take_while(|digit| digit.is_digit(radix)).count();
        let number = u32::from_str_radix(&text[start..end], radix).ok()?;
        Some((char::from_u32(number)?, end))
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        'r' => Some(('\r', 1)),
        't' => Some(('\t', 1)),
        itself @ ('\\' | '\'' | '"') => Some((itself, 1)),
        'x' => by_number(1, 16, 2),
        'u' => by_number(1, 16, 4),
        'U' => by_number(1, 16, 8),
        _ => by_number(0, 8, 3),
    }
}
