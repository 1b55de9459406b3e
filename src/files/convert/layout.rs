//! Making words and lines of placed glyphs.
//!
//! Glyphs stay in the order in which they were drawn, which keeps columns apart. Distances are
//! measured along and across each glyph's own direction, so rotated and vertical text need no more.

use hayro::kurbo::{Point, Vec2};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

// These are shares of the font size.
const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 1.5;
const LINE_GAP: f64 = 0.6;

/// Raised text with more glyphs than this is no exponent or footnote mark.
const LONGEST_SCRIPT: usize = 12;
/// Characters, and the same ones raised or lowered.
const RAISED: (&str, &str) = (
    "0123456789+-−=()abcdefghijklmnoprstuvwxyz",
    "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ",
);
const LOWERED: (&str, &str) = ("0123456789", "₀₁₂₃₄₅₆₇₈₉");
/// Accents that stand alone, and the same ones as combining marks.
const ACCENTS: (&str, &str) = (
    "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
    "\u{300}\u{301}\u{302}\u{302}\u{303}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\
     \u{327}\u{328}",
);
const MIRRORED: (&str, &str) = ("()[]{}", ")(][}{");

/// A piece of text at its place on a page.
pub struct Glyph {
    pub text: String,
    pub origin: Point,
    /// The direction of writing, of length 1.
    pub direction: Vec2,
    pub width: f64,
    pub size: f64,
}

impl Glyph {
    /// From this glyph's start to the other's, along the line.
    pub fn distance_to(&self, other: &Self) -> f64 {
        self.direction.dot(other.origin - self.origin)
    }

    /// From this glyph's end to the other's start.
    pub fn gap_to(&self, other: &Self) -> f64 {
        self.distance_to(other) - self.width
    }

    pub fn shares_line(&self, other: &Self) -> bool {
        self.direction.dot(other.direction) > 0.9
            && self.rise_to(other).abs() <= LINE_GAP * self.size.max(other.size)
    }

    fn rise_to(&self, other: &Self) -> f64 {
        self.direction.cross(other.origin - self.origin)
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn is_digit(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }

    /// The combining mark that this glyph is, or that it stands for when it lies on a letter.
    fn as_mark(&self) -> Option<char> {
        let mut characters = self.text.chars();
        match (characters.next()?, characters.next()) {
            (only, None) if is_combining_mark(only) => Some(only),
            (only, None) if !only.is_ascii_alphanumeric() => translate(only, ACCENTS),
            _ => None,
        }
    }

    fn lies_on(&self, base: &Self) -> bool {
        let middle = base.distance_to(self) + self.width / 2.0;
        let slack = 0.02 * base.size;
        !base.is_blank() && (-slack..=base.width + slack).contains(&middle)
    }

    fn add_mark(&mut self, mark: char) {
        // An accent takes the place of the dot.
        let base = if self.text == "ı" { "i" } else { &self.text };
        self.text = base.chars().chain([mark]).nfc().collect();
    }
}

/// The glyphs' text, with a line break after each line.
pub fn text(glyphs: Vec<Glyph>) -> String {
    let mut lines: Vec<Vec<Glyph>> = Vec::new();
    for glyph in glyphs {
        match lines.last_mut() {
            Some(line) if line.last().is_some_and(|last| last.shares_line(&glyph)) => {
                line.push(glyph);
            }
            _ => lines.push(vec![glyph]),
        }
    }
    let mut lines: Vec<String> = lines.into_iter().map(line_text).collect();
    join_hyphenated(&mut lines);
    lines.retain(|line| !line.is_empty());
    lines.into_iter().map(|line| line + "\n").collect()
}

fn line_text(line: Vec<Glyph>) -> String {
    let mut line = attach_marks(line);
    let has_right_to_left = line.iter().any(|glyph| is_right_to_left(&glyph.text));
    if !has_right_to_left {
        return pieces(&line).concat();
    }
    // Such a line may have been drawn from either end.
    let direction = line[0].direction;
    let position = |glyph: &Glyph| direction.dot(glyph.origin.to_vec2());
    line.sort_by(|a, b| position(a).total_cmp(&position(b)));
    in_logical_order(&pieces(&line))
}

/// Joins each accent that was drawn by itself to the letter before or after it.
fn attach_marks(line: Vec<Glyph>) -> Vec<Glyph> {
    let mut joined: Vec<Glyph> = Vec::with_capacity(line.len());
    let mut rest = line.into_iter().peekable();
    while let Some(glyph) = rest.next() {
        let Some(mark) = glyph.as_mark() else {
            joined.push(glyph);
            continue;
        };
        if let Some(base) = joined.last_mut().filter(|base| glyph.lies_on(base)) {
            base.add_mark(mark);
        } else if let Some(base) = rest.peek_mut().filter(|base| glyph.lies_on(base)) {
            base.add_mark(mark);
        } else {
            joined.push(glyph);
        }
    }
    joined
}

/// The texts of a line's glyphs, and the spaces and tabs between them.
fn pieces(line: &[Glyph]) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut previous: Option<&Glyph> = None;
    let mut has_space = false;
    let mut index = 0;
    while let Some(glyph) = line.get(index) {
        index += 1;
        if glyph.is_blank() {
            has_space |= !glyph.text.is_empty();
            continue;
        }
        let separator = previous.and_then(|previous| separator(previous, glyph, has_space));
        pieces.extend(separator.map(str::to_owned));
        pieces.push(glyph.text.clone());
        has_space = false;

        let (count, script) = script_after(glyph, &line[index..]);
        pieces.extend(script);
        index += count;
        previous = Some(&line[index - 1]);
    }
    pieces
}

fn separator(previous: &Glyph, next: &Glyph, has_space: bool) -> Option<&'static str> {
    let size = previous.size.max(next.size);
    let gap = previous.gap_to(next) / size;
    let goes_back = previous.distance_to(next) < -0.5 * size;
    // Digits on different levels are different numbers, such as a footnote's mark and its year.
    let is_other_number =
        previous.is_digit() && next.is_digit() && previous.rise_to(next).abs() > 0.15 * size;
    if gap > CELL_GAP {
        Some("\t")
    } else {
        (has_space || gap > WORD_GAP || goes_back || is_other_number).then_some(" ")
    }
}

/// How many glyphs at the start of `rest` are a superscript or subscript of `base`, and their text.
fn script_after(base: &Glyph, rest: &[Glyph]) -> (usize, Option<String>) {
    // Whether a glyph is raised or lowered, if it is either.
    let is_raised = |glyph: &Glyph| {
        let rise = base.rise_to(glyph) / base.size;
        let scale = glyph.size / base.size;
        let is_digit_after_digit = base.is_digit() && glyph.is_digit() && scale < 1.01;
        let may_be_script = (0.45..0.9).contains(&scale) || is_digit_after_digit;
        (may_be_script && !(-0.1..0.2).contains(&rise)).then_some(rise > 0.0)
    };
    let Some(level) = rest.first().and_then(is_raised) else {
        return (0, None);
    };
    let mut previous = base;
    let mut text = String::new();
    let mut count = 0;
    for glyph in rest {
        let touches = previous.gap_to(glyph).abs() <= WORD_GAP * base.size;
        if glyph.is_blank() || !touches || is_raised(glyph) != Some(level) {
            break;
        }
        text += &glyph.text;
        count += 1;
        previous = glyph;
    }
    if count == 0 || count > LONGEST_SCRIPT {
        return (0, None);
    }
    let table = if level { RAISED } else { LOWERED };
    let translated: Option<String> = text.chars().map(|c| translate(c, table)).collect();
    let text = match translated {
        Some(translated) => translated,
        // Marks such as ′ and ™ need no sign that they are raised.
        None if !text.contains(char::is_alphanumeric) => text,
        None if level => format!("^({text})"),
        None if base.is_digit() => format!("_({text})"),
        None => text,
    };
    (count, Some(text))
}

fn translate(character: char, (from, to): (&str, &str)) -> Option<char> {
    let index = from.chars().position(|own| own == character)?;
    to.chars().nth(index)
}

fn is_right_to_left(text: &str) -> bool {
    let is_right_to_left = |c: char| matches!(bidi_class(c), BidiClass::R | BidiClass::AL);
    !text.is_ascii() && text.contains(is_right_to_left)
}

/// `pieces` run from left to right. Reordering them as for display undoes that display's order.
fn in_logical_order(pieces: &[String]) -> String {
    let first_character = |piece: &String| piece.chars().next().unwrap_or(' ');
    let initials: String = pieces.iter().map(first_character).collect();
    let count = |wanted: &[BidiClass]| {
        let classes = initials.chars().map(bidi_class);
        classes.filter(|class| wanted.contains(class)).count()
    };
    let base = if count(&[BidiClass::R, BidiClass::AL]) >= count(&[BidiClass::L]) {
        Level::rtl()
    } else {
        Level::ltr()
    };
    let bidi = ParagraphBidiInfo::new(&initials, Some(base));
    let levels = bidi.reordered_levels_per_char(0..initials.len());
    let order = ParagraphBidiInfo::reorder_visual(&levels);

    // Some fonts name a mirrored bracket by its shape, and some by its meaning.
    let mut reversed = order.iter().filter(|index| levels[**index].is_rtl());
    let needs_mirroring = reversed
        .find(|index| pieces[**index].starts_with(|c: char| MIRRORED.0.contains(c)))
        .is_some_and(|index| pieces[*index].starts_with([')', ']', '}']));
    let mut text = String::new();
    for index in order {
        let piece = &pieces[index];
        if needs_mirroring && levels[index].is_rtl() {
            text.extend(piece.chars().map(|c| translate(c, MIRRORED).unwrap_or(c)));
        } else {
            text += piece;
        }
    }
    text
}

/// Moves the rest of each word that was broken at a line's end up to its start.
fn join_hyphenated(lines: &mut [String]) {
    for index in 1..lines.len() {
        let last_word = lines[index - 1].rsplit([' ', '\t']).next().unwrap_or("");
        let Some(start) = last_word.strip_suffix('-') else {
            continue;
        };
        let rest = lines[index].split([' ', '\t']).next().unwrap_or("");
        let is_table_row = lines[index].contains('\t');
        let is_broken = start.ends_with(char::is_lowercase) && rest.starts_with(char::is_lowercase);
        if !is_broken || is_table_row {
            continue;
        }
        let compound = format!("{start}-{rest}");
        let compound = compound.trim_matches(|c: char| !c.is_alphabetic());
        let owns_hyphen =
            start.contains(['-', '/']) || lines.iter().any(|line| line.contains(compound));
        let rest = rest.to_owned();
        lines[index] = lines[index][rest.len()..].trim_start().to_owned();
        if !owns_hyphen {
            lines[index - 1].pop();
        }
        lines[index - 1] += &rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of runs at `x` and `y` in a `size`, whose characters are half of that wide.
    fn laid_out(runs: &[(&str, f64, f64, f64)]) -> String {
        let mut glyphs = Vec::new();
        for &(run, x, y, size) in runs {
            for (index, character) in run.chars().enumerate() {
                glyphs.push(Glyph {
                    text: character.to_string(),
                    origin: Point::new(x + index as f64 * size / 2.0, y),
                    direction: Vec2::new(1.0, 0.0),
                    width: size / 2.0,
                    size,
                });
            }
        }
        text(glyphs)
    }

    #[test]
    fn the_tables_pair_every_character() {
        for (from, to) in [RAISED, LOWERED, ACCENTS, MIRRORED] {
            assert_eq!(from.chars().count(), to.chars().count(), "{from}");
        }
    }

    #[test]
    fn words_and_cells_are_set_apart() {
        let row = [("a", 0., 0., 10.), ("1", 8., 0., 10.), ("2", 50., 0., 10.)];
        assert_eq!(laid_out(&row), "a 1\t2\n");
    }

    #[test]
    fn a_superscript_does_not_change_a_number() {
        assert_eq!(laid_out(&[("2", 0., 0., 10.), ("31", 5., 4., 7.)]), "2³¹\n");
        assert_eq!(
            laid_out(&[("2", 0., 0., 10.), ("N", 5., 4., 7.)]),
            "2^(N)\n"
        );
        assert_eq!(
            laid_out(&[("1", 0., 4., 6.), ("2020", 3., 0., 10.)]),
            "1 2020\n"
        );
    }

    #[test]
    fn an_accent_joins_the_letter_under_it() {
        assert_eq!(
            laid_out(&[("f¨", 0., 0., 10.), ("ur", 5., 0., 10.)]),
            "für\n"
        );
        assert_eq!(laid_out(&[("a^b", 0., 0., 10.)]), "a^b\n");
    }

    #[test]
    fn a_broken_word_keeps_only_a_hyphen_of_its_own() {
        let broken = [("hy-", 0., 20., 10.), ("phen here", 0., 0., 10.)];
        assert_eq!(laid_out(&broken), "hyphen\nhere\n");
        let compound = [("a-b or a-", 0., 20., 10.), ("b.", 0., 0., 10.)];
        assert_eq!(laid_out(&compound), "a-b or a-b.\n");
    }

    #[test]
    fn hebrew_comes_in_the_order_of_reading() {
        let line = [("12 \u{5d2}\u{5d1}\u{5d0}", 0., 0., 10.)];
        assert_eq!(laid_out(&line), "\u{5d0}\u{5d1}\u{5d2} 12\n");
    }
}
