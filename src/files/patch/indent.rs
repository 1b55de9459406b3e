//! Giving a chunk's added lines the file's indentation, when its old lines had another.
//!
//! The lines that matched show how the patch's indentation maps to the file's. Where they do not
//! settle a line's depth, there is no answer, since depth is meaning in Python, YAML and Makefiles.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::parse::Line;

/// How many columns a level has where nothing says otherwise, and so how many a tab counts for.
const USUAL_STEP: usize = 4;
const MAX_STEP: usize = 8;

/// How some lines are indented, as far as they show it.
#[derive(Clone, Copy)]
pub struct Style {
    uses_tabs: Option<bool>,
    /// The commonest number of spaces by which a line is deeper than the one before.
    step: Option<usize>,
}

/// The indentation of an old line in the patch, and in the file.
#[derive(Clone, Copy)]
struct Pair<'a> {
    written: &'a str,
    actual: &'a str,
    is_removed: bool,
}

/// How the patch's indentation maps to the file's, near one chunk.
struct Mapping<'a> {
    /// One for each depth, shallowest first.
    known: Vec<Pair<'a>>,
    uses_tabs: bool,
    /// The columns of one level in the file.
    step: usize,
}

/// The added ones of `lines`, whose old ones are `matched` in the file. `None` if that is unclear.
pub fn added_lines<'c>(
    lines: &[Line<'c>],
    matched: &[&str],
    file_style: impl FnOnce() -> Style,
) -> Option<Vec<Cow<'c, str>>> {
    let added: Vec<&'c str> = lines
        .iter()
        .filter(is_added)
        .map(|line| line.text)
        .collect();
    let pairs = pairs(lines, matched);
    let has_removed = pairs.iter().any(|pair| pair.is_removed);
    let mut deciding = pairs.iter().filter(|pair| pair.is_removed || !has_removed);
    if deciding.all(|pair| pair.written == pair.actual) || added.iter().copied().all(is_blank) {
        return Some(added.into_iter().map(Cow::Borrowed).collect());
    }

    let new_side = lines.iter().filter(|line| line.in_new);
    let patch_style = Style::of(new_side.map(|line| line.text));
    let indents = match Mapping::new(pairs, file_style(), patch_style) {
        Some(mapping) => mapping.indents(&added, patch_style)?,
        None => line_for_line(lines, matched)?,
    };
    let indented = added.into_iter().zip(indents).map(|(line, indent)| {
        if is_blank(line) {
            Cow::Borrowed(line)
        } else {
            Cow::Owned(indent + line.trim_start())
        }
    });
    Some(indented.collect())
}

impl Style {
    pub fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut with_tabs = 0_usize;
        let mut with_spaces = 0_usize;
        let mut steps = [0_usize; MAX_STEP + 1];
        let mut previous = None;
        for indent in lines.filter(|line| !is_blank(line)).map(indent_of) {
            if indent.contains('\t') {
                with_tabs += 1;
                continue;
            }
            // One space is how the stars of a comment are lined up.
            with_spaces += usize::from(indent.len() > 1);
            let step = indent.len().saturating_sub(previous.unwrap_or(usize::MAX));
            if let Some(count) = steps.get_mut(step) {
                *count += 1;
            }
            previous = Some(indent.len());
        }
        let seen_steps = (2..=MAX_STEP).filter(|step| steps[*step] > 0);
        Self {
            uses_tabs: (with_tabs + with_spaces > 0).then_some(with_tabs > with_spaces),
            step: seen_steps.max_by_key(|step| (steps[*step], Reverse(*step))),
        }
    }
}

impl<'a> Mapping<'a> {
    /// `None` unless deeper in the patch is always deeper in the file.
    fn new(mut known: Vec<Pair<'a>>, file: Style, patch: Style) -> Option<Self> {
        let indented = known.iter().find(|pair| !pair.actual.is_empty());
        let nearby = indented.map(|pair| pair.actual.contains('\t'));
        let uses_tabs = nearby.or(file.uses_tabs).or(patch.uses_tabs) == Some(true);
        let step = file.step.or(patch.step).filter(|_| !uses_tabs);
        let step = step.unwrap_or(USUAL_STEP);
        known.sort_by_key(|pair| width(pair.written, step));
        known.dedup_by_key(|pair| (width(pair.written, step), pair.actual));
        let is_in_order = known.windows(2).all(|two| {
            width(two[0].written, step) < width(two[1].written, step)
                && width(two[0].actual, step) < width(two[1].actual, step)
        });
        is_in_order.then_some(Self {
            known,
            uses_tabs,
            step,
        })
    }

    /// The indentation of each line, if all the readings of the patch that work agree on it.
    fn indents(&self, added: &[&str], patch: Style) -> Option<Vec<String>> {
        let steps = self.written_steps(patch).into_iter();
        let mut readings = steps.filter_map(|step| self.indents_with(added, step));
        let first = readings.next()?;
        readings.all(|other| other == first).then_some(first)
    }

    /// How many columns one level may have in the patch. `None` is that no number fits.
    fn written_steps(&self, patch: Style) -> Vec<Option<usize>> {
        let widths = |pair: &Pair<'_>| (self.width(pair.written), self.width(pair.actual));
        let points: Vec<(usize, usize)> = self.known.iter().map(widths).collect();
        let Some((&(written, actual), deeper)) = points.split_first() else {
            return vec![None];
        };
        let step_for = |written: usize, actual: usize| {
            let step = (written * self.step).checked_div(actual)?;
            (step > 0 && step * actual == written * self.step).then_some(step)
        };
        if !deeper.is_empty() {
            let mut steps = deeper
                .iter()
                .map(|point| step_for(point.0 - written, point.1 - actual));
            let first = steps.next().flatten();
            return vec![first.filter(|_| steps.all(|step| step == first))];
        }
        // The patch has either lost some levels, or has them all at another size.
        let scaled = step_for(written, actual).filter(|step| *step > 1);
        match patch.step {
            _ if patch.uses_tabs == Some(true) => vec![Some(self.step)],
            Some(step) if step == 2 || step == 4 || Some(step) == scaled => vec![Some(step)],
            _ => vec![Some(self.step), scaled],
        }
    }

    fn indents_with(&self, added: &[&str], written_step: Option<usize>) -> Option<Vec<String>> {
        let mut indents = Vec::new();
        // The last line that was at a whole level: its width in the patch, and its indentation.
        let mut level: Option<(usize, String)> = None;
        for line in added {
            let written = self.width(indent_of(line));
            if is_blank(line) {
                indents.push(String::new());
            } else if let Some(indent) = self.at_whole_level(written, written_step) {
                level = Some((written, indent.clone()));
                indents.push(indent);
            } else {
                // What is between two levels is lined up with something in the line above.
                let (start, indent) = level.as_ref().filter(|_| written_step.is_some())?;
                let extra = " ".repeat(written.checked_sub(*start)?);
                indents.push(format!("{indent}{extra}"));
            }
        }
        Some(indents)
    }

    fn at_whole_level(&self, written: usize, written_step: Option<usize>) -> Option<String> {
        let mut known = self.known.iter();
        if let Some(pair) = known.find(|pair| self.width(pair.written) == written) {
            return Some(pair.actual.to_owned());
        }
        if self.is_context_without_signs() && written.is_multiple_of(self.step) {
            return Some(" ".repeat(written));
        }
        let base = self.known.first()?;
        let distance = written.abs_diff(self.width(base.written));
        let written_step = written_step.filter(|step| distance.is_multiple_of(*step))?;
        let shift = distance / written_step * self.step;
        let columns = if written > self.width(base.written) {
            self.width(base.actual) + shift
        } else {
            self.width(base.actual).checked_sub(shift)?
        };
        if !self.uses_tabs {
            return Some(" ".repeat(columns));
        }
        Some("\t".repeat(columns / self.step) + &" ".repeat(columns % self.step))
    }

    /// Context that was copied with no space before it loses one of its own to the patch's format.
    fn is_context_without_signs(&self) -> bool {
        self.known.iter().all(|pair| {
            !pair.is_removed && pair.actual.strip_prefix(' ').unwrap_or(pair.actual) == pair.written
        })
    }

    fn width(&self, indent: &str) -> usize {
        width(indent, self.step)
    }
}

/// With no mapping, a line can still take the place of one that was written at the same depth.
fn line_for_line(lines: &[Line<'_>], matched: &[&str]) -> Option<Vec<String>> {
    let mut indents = Vec::new();
    let mut start = 0;
    for run in lines.chunk_by(|one, next| one.is_context() == next.is_context()) {
        let removed = pairs(run, &matched[start..]);
        start += run.iter().filter(|line| line.in_old).count();
        let mut removed = removed.iter();
        let mut has_added = false;
        for line in run.iter().filter(is_added) {
            if is_blank(line.text) {
                indents.push(String::new());
                continue;
            }
            let pair = removed.next()?;
            if pair.written != indent_of(line.text) {
                return None;
            }
            indents.push(pair.actual.to_owned());
            has_added = true;
        }
        if has_added && removed.next().is_some() {
            return None;
        }
    }
    Some(indents)
}

/// One for each old line that is not blank.
fn pairs<'a>(lines: &[Line<'a>], matched: &[&'a str]) -> Vec<Pair<'a>> {
    let old = lines.iter().filter(|line| line.in_old);
    old.zip(matched.iter().copied())
        .filter(|(line, _)| !is_blank(line.text))
        .map(|(line, actual)| Pair {
            written: indent_of(line.text),
            actual: indent_of(actual),
            is_removed: !line.in_new,
        })
        .collect()
}

fn is_added(line: &&Line<'_>) -> bool {
    line.in_new && !line.in_old
}

fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty()
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn width(indent: &str, tab: usize) -> usize {
    let columns = |character: char| if character == '\t' { tab } else { 1 };
    indent.chars().map(columns).sum()
}
