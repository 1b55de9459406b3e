//! `file_read` with `paths`: several files in one result, which share its budget.

use std::time::Instant;

use super::read_file::{LoadedFile, ReadOptions};
use super::{Action, Call};
use crate::blocking::blocking;
use crate::failure::{Result, fail};
use crate::files::{CheckedPath, Range};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;

const MOST_FILES: usize = 50;
/// Room for a heading's marks, and for the keys that it gains when its file is cut.
const HEADING_ROOM: usize = 45;
/// A smaller share would not hold the note on how to go on.
const LEAST_SHARE: usize = 100;

/// One of the `paths`.
struct Wanted {
    written: String,
    found: Result<(CheckedPath, Range)>,
}

/// One file's part of the result.
struct Section {
    name: String,
    file: Result<LoadedFile>,
}

pub fn prepare(call: Call, paths: Vec<String>, options: ReadOptions) -> Result<Action> {
    if paths.len() > MOST_FILES {
        fail!(
            LimitExceeded,
            "paths has {} names, and the limit is {MOST_FILES}. Read them in several calls.",
            paths.len()
        );
    }
    let mut wanted = Vec::new();
    let mut names = Vec::new();
    let mut effects = Vec::new();
    for written in paths {
        let found = find(&call, &written, options.range);
        match &found {
            Ok((target, _)) => {
                names.push(call.scope.shown(target.path()).display().to_string());
                effects.push(Effect::Read(target.path().to_owned()));
            }
            // The owner sees what was refused too.
            Err(failure) => names.push(format!("{written} ({})", failure.code.name())),
        }
        wanted.push(Wanted { written, found });
    }
    if effects.is_empty() {
        let mut failures = wanted.into_iter().filter_map(|one| one.found.err());
        let Some(mut first) = failures.next() else {
            fail!(InvalidArgument, "paths is empty. Name the files.");
        };
        for other in failures {
            first.message += &format!("\n{other}");
        }
        return Err(first);
    }
    Ok(Action::new(
        names.join(", "),
        effects,
        async move |permit| {
            let sections = load(&call, wanted, options, permit).await;
            blocking(move || Ok(combine(sections, options.budget))).await
        },
    ))
}

/// A file that has all of `written` as its name comes before a range of lines in another.
pub fn find(call: &Call, written: &str, usual: Range) -> Result<(CheckedPath, Range)> {
    let whole = call.readable_path(written);
    let (Err(_), Some((name, first, last))) = (&whole, split_lines(written)) else {
        return Ok((whole?, usual));
    };
    let first = first.max(1);
    if last.is_some_and(|last| last < first) {
        fail!(
            InvalidArgument,
            "the lines end before they start. Write them as in a.py:40-80."
        );
    }
    let range = Range {
        start_line: Some(first.into()),
        lines: last.map(|last| u64::from(last - first) + 1),
        offset: None,
    };
    Ok((call.readable_path(name)?, range))
}

/// The name, first line and last line in `a.py:40-80`. `a.py:40` and `a.py:40-` have no last one.
fn split_lines(written: &str) -> Option<(&str, u32, Option<u32>)> {
    let (name, lines) = written.rsplit_once(':')?;
    let (first, last) = lines.split_once('-').unwrap_or((lines, ""));
    let last = match last.trim() {
        "" => None,
        number => Some(number.parse().ok()?),
    };
    Some((name, first.trim().parse().ok()?, last))
}

async fn load(
    call: &Call,
    wanted: Vec<Wanted>,
    options: ReadOptions,
    permit: Permit,
) -> Vec<Section> {
    let deadline = Instant::now() + call.work_time();
    let mut sections = Vec::new();
    for Wanted { written, found } in wanted {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let file = match found {
            Ok((target, range)) => {
                let options = ReadOptions { range, ..options };
                LoadedFile::load(call, &target, options, &permit, time_left).await
            }
            Err(failure) => Err(failure),
        };
        sections.push(Section {
            name: text::one_line(&text::clip(&written, 1000)),
            file: file.map_err(|failure| call.respell(failure)),
        });
    }
    sections
}

impl Section {
    fn reply(&mut self, budget: usize) -> Result<Reply> {
        match &mut self.file {
            Ok(file) => file.reply(budget),
            Err(failure) => Err(failure.clone()),
        }
    }
}

fn combine(mut sections: Vec<Section>, budget: usize) -> Reply {
    let mut replies = Vec::new();
    let mut sizes = Vec::new();
    let mut overhead = 0;
    for section in &mut sections {
        let reply = section.reply(budget);
        overhead += section.name.len() + HEADING_ROOM + outcome(&reply).len();
        sizes.extend(reply.as_ref().map(|reply| reply.body.len()));
        replies.push(reply);
    }
    let share = fair_share(sizes, budget.saturating_sub(overhead)).max(LEAST_SHARE);

    let mut whole = Reply::default();
    let mut failed = 0;
    let mut is_cut = false;
    for (section, mut reply) in sections.iter_mut().zip(replies) {
        if reply.as_ref().is_ok_and(|reply| reply.body.len() > share) {
            reply = section.reply(share);
            is_cut = true;
        }
        whole.body += &format!("==> {} <== {}\n", section.name, outcome(&reply));
        match reply {
            Ok(reply) => append(&mut whole, &section.name, reply),
            Err(_) => failed += 1,
        }
    }
    whole
        .with("files", sections.len())
        .with_some("failed", (failed > 0).then_some(failed))
        .flag("more", is_cut)
}

/// A file's head line, or why it has none.
fn outcome(reply: &Result<Reply>) -> String {
    match reply {
        Ok(reply) => reply.outcome(),
        Err(failure) => text::clip(&failure.to_string(), 600).into_owned(),
    }
}

fn append(whole: &mut Reply, name: &str, part: Reply) {
    whole.body += &part.body;
    if !whole.body.ends_with('\n') {
        whole.body.push('\n');
    }
    if part.image.is_some() && whole.image.is_some() {
        whole.body += "[A result holds one picture. Read this file by itself to see it.]\n";
    } else if part.image.is_some() {
        whole.body += "[The result's picture is of this file.]\n";
        whole.image = part.image;
    }
    let notices = part.notices.iter();
    let notices = notices.map(|notice| format!("{name}: {notice}"));
    whole.notices.extend(notices);
}

/// The most that each part may take, if those that need less leave the rest to the others.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_file_leaves_its_room_to_the_others() {
        assert_eq!(fair_share(vec![900, 100, 900], 1000), 450);
        assert_eq!(fair_share(vec![900, 100], 1000), usize::MAX);
    }

    #[test]
    fn only_numbers_after_the_last_colon_are_lines() {
        assert_eq!(split_lines("a:b.py:4-8"), Some(("a:b.py", 4, Some(8))));
        assert_eq!(split_lines("a.py:4"), Some(("a.py", 4, None)));
        assert_eq!(split_lines(r"C:\a-b.py"), None);
    }
}
