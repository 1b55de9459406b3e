//! One line of a transcript. It holds text, not cells, so tabs and long lines come out as they went
//! in.

use unicode_width::UnicodeWidthChar;

const TAB_WIDTH: usize = 8;

/// A place in a line, or past its end.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub byte: usize,
    /// How many columns further on, when `byte` is at the end of the line.
    pub beyond: usize,
}

impl Position {
    fn at(byte: usize) -> Self {
        Self { byte, beyond: 0 }
    }
}

pub fn column_of(line: &str, position: Position) -> usize {
    line[..position.byte].chars().fold(0, advance) + position.beyond
}

/// The position at `column`. A tab that spans the column is first turned into spaces.
pub fn seek(line: &mut String, column: usize) -> Position {
    let mut reached = 0;
    for (byte, character) in line.char_indices() {
        let next = advance(reached, character);
        if next > column {
            if character != '\t' || reached == column {
                return Position::at(byte);
            }
            line.replace_range(byte..=byte, &" ".repeat(next - reached));
            return Position::at(byte + column - reached);
        }
        reached = next;
    }
    Position {
        byte: line.len(),
        beyond: column - reached,
    }
}

/// Writes `character` over what stands at `position`, and gives the position after it.
pub fn overwrite(line: &mut String, position: Position, character: char) -> Position {
    line.extend(std::iter::repeat_n(' ', position.beyond));
    let byte = position.byte + position.beyond;
    if line[byte..].starts_with('\t') {
        let column = column_of(line, Position::at(byte));
        line.replace_range(byte..=byte, &" ".repeat(advance(column, '\t') - column));
    }
    // The new character replaces as many old ones as its width covers, with their accents.
    let mut covered = 0;
    let mut end = byte;
    for old in line[byte..].chars() {
        if old == '\t' || (covered >= width(character) && width(old) > 0) {
            break;
        }
        covered += width(old);
        end += old.len_utf8();
    }
    line.replace_range(byte..end, character.encode_utf8(&mut [0; 4]));
    let after = byte + character.len_utf8();
    if covered > width(character) {
        line.insert(after, ' ');
    }
    Position::at(after)
}

/// The column after `character`, written at `column`.
pub fn advance(column: usize, character: char) -> usize {
    if character == '\t' {
        (column / TAB_WIDTH + 1) * TAB_WIDTH
    } else {
        column + width(character)
    }
}

fn width(character: char) -> usize {
    character.width().unwrap_or(0)
}
