//! Collecting the glyphs that a PDF's page draws, each with its text and its place.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::font::{Glyph as FontGlyph, GlyphRun, PositionedGlyph};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, InterpreterWarning, SoftMask, interpret_page,
};
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use unicode_normalization::UnicodeNormalization;

use super::annotations::string_at;
use super::layout::Glyph;

/// The font size, in a glyph's own units.
const EM: f64 = 1000.0;
/// Larger than any page, so that nothing is skipped for lying outside.
const EVERYWHERE: Rect = Rect::new(-1e6, -1e6, 1e6, 1e6);
/// Places are compared in hundredths of a point.
const GRID: f64 = 100.0;

/// What a page draws.
#[derive(Default)]
pub struct Drawn {
    /// In the order of drawing, which is nearly always the order of reading.
    pub glyphs: Vec<Glyph>,
    pub has_image: bool,
    pub has_path: bool,
    pub lacks_font: bool,
}

#[derive(Default)]
struct Collector {
    drawn: Drawn,
    /// Each glyph's first character and its place.
    places: BTreeSet<(char, i64, i64)>,
    /// For each open span of marked content: its `ActualText`, and the index of its first glyph.
    spans: Vec<(Option<String>, usize)>,
}

pub fn collect<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Drawn {
    let lacks_font = Arc::new(AtomicBool::new(false));
    let flag = lacks_font.clone();
    let settings = InterpreterSettings {
        warning_sink: Arc::new(move |warning: InterpreterWarning| {
            if matches!(warning, InterpreterWarning::UnsupportedFont) {
                flag.store(true, Ordering::Relaxed);
            }
        }),
        ..InterpreterSettings::default()
    };
    let mut context = Context::new(Affine::IDENTITY, EVERYWHERE, cache, page.xref(), settings);
    let mut collector = Collector::default();
    interpret_page(page, &mut context, &mut collector);
    Drawn {
        lacks_font: lacks_font.load(Ordering::Relaxed),
        ..collector.drawn
    }
}

impl Collector {
    /// Whether the same character is already there, as it is for false bold, outlines and shadows.
    fn is_repeat(&self, glyph: &Glyph) -> bool {
        let (character, x, y) = place_of(glyph);
        let reach = ((0.12 * glyph.size).min(0.5 * glyph.width) * GRID).max(0.0) as i64;
        let left = (character, x.saturating_sub(reach), i64::MIN);
        let right = (character, x.saturating_add(reach), i64::MAX);
        self.places
            .range(left..=right)
            .any(|place| place.2.abs_diff(y) <= reach.unsigned_abs())
    }
}

impl Device<'_> for Collector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        let glyphs = place_run(run, props.transform);
        // Only a whole run is dropped, so that other text in the same place keeps every letter.
        if glyphs.iter().all(|glyph| self.is_repeat(glyph)) {
            return;
        }
        self.places.extend(glyphs.iter().map(place_of));
        self.drawn.glyphs.extend(glyphs);
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| string_at(properties, "ActualText"));
        self.spans.push((text, self.drawn.glyphs.len()));
    }

    fn end_marked_content(&mut self) {
        if let Some((Some(text), first)) = self.spans.pop() {
            let covered = self.drawn.glyphs.split_off(first);
            self.drawn.glyphs.extend(merged(&covered, &text));
        }
    }

    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {
        self.drawn.has_image = true;
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {
        self.drawn.has_path = true;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'_>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }

    fn pop_transparency_group(&mut self) {}
}

fn place_of(glyph: &Glyph) -> (char, i64, i64) {
    let character = glyph.text.chars().next().unwrap_or(' ');
    let Point { x, y } = glyph.origin;
    (character, (x * GRID) as i64, (y * GRID) as i64)
}

fn place_run(run: &GlyphRun<'_, '_>, to_page: Affine) -> Vec<Glyph> {
    let em_width = |glyph: &PositionedGlyph<'_>| axes(to_page * glyph.transform()).0.hypot();
    let Some(first) = run.glyphs().first() else {
        return Vec::new();
    };
    // The library stretches each glyph of a stand-in font, which must not stretch its advance.
    let first_width = em_width(first);
    let is_stretched = run
        .glyphs()
        .iter()
        .any(|glyph| (em_width(glyph) / first_width - 1.0).abs() > 0.03);

    let mut glyphs = Vec::new();
    for glyph in run.glyphs() {
        let transform = to_page * glyph.transform();
        let (right, up) = axes(transform);
        let size = right.normalize().cross(up).abs();
        if !size.is_normal() {
            continue;
        }
        let (origin, direction, width) = if run.writing_mode() == WritingMode::Vertical {
            let top_middle = transform * Point::new(EM / 2.0, 0.88 * EM);
            (top_middle, -up.normalize(), size)
        } else {
            let scale = if is_stretched { size } else { right.hypot() };
            let width = advance(glyph) / EM * scale;
            (transform * Point::ZERO, right.normalize(), width)
        };
        glyphs.push(Glyph {
            text: text_of(glyph),
            origin,
            direction,
            width,
            size,
        });
    }
    if matches!(**first, FontGlyph::Type3(_)) {
        estimate_size(&mut glyphs);
    }
    absorb_letter_spacing(&mut glyphs);
    glyphs
}

/// One em to the right and one em up, on the page.
fn axes(transform: Affine) -> (Vec2, Vec2) {
    let [a, b, c, d, ..] = transform.as_coeffs();
    (Vec2::new(a, b) * EM, Vec2::new(c, d) * EM)
}

fn advance(glyph: &FontGlyph<'_>) -> f64 {
    let width = match glyph {
        FontGlyph::Outline(glyph) => glyph.advance_width(),
        FontGlyph::Type3(glyph) => glyph.advance_width(),
    };
    width.map_or(EM / 2.0, f64::from)
}

fn text_of(glyph: &FontGlyph<'_>) -> String {
    match glyph.as_unicode() {
        Some(BfString::Char(character)) => plain([character].into_iter()),
        Some(BfString::String(text)) => plain(text.chars()),
        None => char::REPLACEMENT_CHARACTER.to_string(),
    }
}

/// The characters as someone would type them.
fn plain(characters: impl Iterator<Item = char>) -> String {
    let mut text = String::new();
    for character in characters {
        match character {
            // Ligatures, the joined forms of Arabic, and radicals that stand for ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}' => {
                text.extend([character].into_iter().nfkc());
            }
            // Word's bullets, in Symbol and Wingdings.
            '\u{f0b7}' | '\u{f0a7}' => text.push('•'),
            '\u{ad}' => text.push('-'),
            '\u{feff}' | '\u{200b}' => {}
            _ if character.is_whitespace() => text.push(' '),
            '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' => {
                text.push(char::REPLACEMENT_CHARACTER);
            }
            _ => text.push(character),
        }
    }
    text
}

/// A Type 3 font may use any unit, so where its size is absurd its widths tell a better one.
fn estimate_size(glyphs: &mut [Glyph]) {
    let total: f64 = glyphs.iter().map(|glyph| glyph.width).sum();
    let estimate = 2.0 * total / glyphs.len() as f64;
    for glyph in glyphs {
        if estimate > 0.0 && !(0.2..4.0).contains(&(estimate / glyph.size)) {
            glyph.size = estimate;
        }
    }
}

/// Widens the glyphs of a run whose letters are all set apart, so that they still make words.
fn absorb_letter_spacing(glyphs: &mut [Glyph]) {
    let is_wordlike = |glyph: &Glyph| glyph.text.chars().all(|c| c.is_alphabetic() || c == ' ');
    if glyphs.len() < 5 || !glyphs.iter().all(is_wordlike) {
        return;
    }
    let gaps = glyphs.iter().zip(&glyphs[1..]);
    let gaps = gaps.map(|(glyph, next)| glyph.gap_to(next));
    let least = gaps.fold(f64::INFINITY, f64::min);
    if (0.1..0.5).contains(&(least / glyphs[0].size)) {
        for glyph in glyphs {
            glyph.width += least;
        }
    }
}

/// One glyph with `text`, in the place of those that it stands for.
fn merged(covered: &[Glyph], text: &str) -> Option<Glyph> {
    let first = covered.first()?;
    let mut start = 0.0_f64;
    let mut end = first.width;
    for glyph in covered.iter().filter(|glyph| first.shares_line(glyph)) {
        let distance = first.distance_to(glyph);
        start = start.min(distance);
        end = end.max(distance + glyph.width);
    }
    Some(Glyph {
        text: plain(text.chars()),
        origin: first.origin + first.direction * start,
        width: end - start,
        ..*first
    })
}
