//! One line of a transcript. It holds text, not cells, so tabs and long lines come out as they went in.

use unicode_width::UnicodeWidthChar;

/// A position in a line: a byte index, and how many columns past the end when the index is at the end.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub byte: usize,
    pub beyond: usize,
}

pub fn column_of(line: &str, spot: Position) -> usize {
    line[..spot.byte].chars().fold(0, advance) + spot.beyond
}

/// The spot at `column`. A tab that spans the column is first turned into spaces.
pub fn seek(line: &mut String, column: usize) -> Position {
    let mut reached = 0;
    for (byte, character) in line.char_indices() {
        let next = advance(reached, character);
        if next > column {
            if character != '\t' || reached == column {
                return Position { byte, beyond: 0 };
            }
            line.replace_range(byte..=byte, &" ".repeat(next - reached));
            return Position {
                byte: byte + column - reached,
                beyond: 0,
            };
        }
        reached = next;
    }
    Position {
        byte: line.len(),
        beyond: column - reached,
    }
}

/// Writes `character` over what stands at `spot`, and gives the spot after it.
pub fn overwrite(line: &mut String, spot: Position, character: char) -> Position {
    line.extend(std::iter::repeat_n(' ', spot.beyond));
    let byte = spot.byte + spot.beyond;
    if line[byte..].starts_with('\t') {
        let column = column_of(line, Position { byte, beyond: 0 });
        line.replace_range(byte..=byte, &" ".repeat(advance(column, '\t') - column));
    }
    let (mut covered, mut end) = (0, byte);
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
    Position {
        byte: after,
        beyond: 0,
    }
}

/// The column after `character`, written at `column`.
pub fn advance(column: usize, character: char) -> usize {
    if character == '\t' {
        (column / 8 + 1) * 8
    } else {
        column + width(character)
    }
}

fn width(character: char) -> usize {
    character.width().unwrap_or(0)
}
