//! The private escape sequences by which a shell reports on itself, picked out of its output in order.
//!
//! Their nonce keeps a nested shell or a printed log from ending a command. It is no defence against the model.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use memchr::memmem::Finder;

use super::JobId;

const MARKER_LIMIT: usize = 16 * 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Marker {
    /// With the status of the start-up files.
    Ready(i32),
    Begin(JobId),
    End(JobId, i32),
    /// The shell has done its own talking, and what follows comes from background jobs.
    Idle,
    Folder(PathBuf),
    /// The shell's folder has been deleted.
    CwdMissing,
    /// `apply_patch` was called in this folder.
    Patch(PathBuf),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Output(&'a [u8]),
    Marker(Marker),
}

pub struct Scanner {
    opening: Finder<'static>,
    closing: u8,
    /// Where the markers come in a file: its lines, and how many have been read.
    file: Option<(BufReader<File>, u64)>,
    /// The end of the last read, which may be the start of a marker.
    held: Vec<u8>,
}

impl Scanner {
    pub fn new(nonce: &str) -> Self {
        let opening = Finder::new(&format!("\x1b]7717;{nonce};")).into_owned();
        Self {
            opening,
            closing: 0x07,
            file: None,
            held: Vec::new(),
        }
    }

    /// For a console that passes only text. That text counts the lines of `file` that are due, so a repaint repeats none.
    pub fn printed(nonce: &str, file: File) -> Self {
        let opening = Finder::new(&format!("#{nonce}:")).into_owned();
        Self {
            opening,
            closing: b'#',
            file: Some((BufReader::new(file), 0)),
            held: Vec::new(),
        }
    }

    pub fn scan(&mut self, bytes: &[u8], mut take: impl FnMut(Piece<'_>)) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        let opening = self.opening.needle();
        while let Some(start) = self.opening.find(rest) {
            take(Piece::Output(&rest[..start]));
            let body = &rest[start + opening.len()..];
            match memchr::memchr(self.closing, &body[..body.len().min(MARKER_LIMIT)]) {
                Some(end) => {
                    let text = String::from_utf8_lossy(&body[..end]);
                    match &mut self.file {
                        None => parse(&text)
                            .map(Piece::Marker)
                            .into_iter()
                            .for_each(&mut take),
                        Some((file, read)) => {
                            let due =
                                text.parse::<u64>().unwrap_or(0).saturating_sub(*read) as usize;
                            let lines = file
                                .lines()
                                .take(due)
                                .map_while(Result::ok)
                                .inspect(|_| *read += 1);
                            lines
                                .filter_map(|line| parse(&line))
                                .map(Piece::Marker)
                                .for_each(&mut take);
                        }
                    }
                    rest = &body[end + 1..];
                }
                None if body.len() < MARKER_LIMIT => {
                    return self.held.extend_from_slice(&rest[start..]);
                }
                None => rest = body,
            }
        }
        let partial = (1..opening.len())
            .rfind(|length| rest.ends_with(&opening[..*length]))
            .unwrap_or(0);
        let (output, held) = rest.split_at(rest.len() - partial);
        take(Piece::Output(output));
        self.held.extend_from_slice(held);
    }
}

fn parse(body: &str) -> Option<Marker> {
    let (kind, rest) = body.split_once(';').unwrap_or((body, ""));
    let path = || PathBuf::from(&*percent_encoding::percent_decode_str(rest).decode_utf8_lossy());
    Some(match kind {
        "ready" => Marker::Ready(rest.parse().ok()?),
        "begin" => Marker::Begin(rest.parse().ok()?),
        "end" => {
            let (job, status) = rest.split_once(';')?;
            Marker::End(job.parse().ok()?, status.parse().ok()?)
        }
        "idle" => Marker::Idle,
        "homeless" => Marker::CwdMissing,
        "folder" => Marker::Folder(path()),
        "patch" => Marker::Patch(path()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::terminal::Terminal;
    use super::*;

    /// The markers, each with the text before it; then the text, and the screen, at the end.
    fn play<'a>(
        reads: impl Iterator<Item = &'a [u8]>,
    ) -> (Vec<(Marker, String)>, String, Option<String>) {
        let (mut scanner, mut terminal, mut markers) =
            (Scanner::new("n0nce"), Terminal::new(), Vec::new());
        let text = |terminal: &mut Terminal| terminal.settled().clone() + &terminal.open_text();
        for read in reads {
            scanner.scan(read, |piece| match piece {
                Piece::Output(bytes) => terminal.feed(bytes),
                Piece::Marker(marker) => markers.push((marker, text(&mut terminal))),
            });
        }
        (markers, text(&mut terminal), terminal.screen())
    }

    #[test]
    fn only_this_shells_markers_count() {
        let stream = b"a\x1b]7717;other;end;1;0\x07b\x1b]7717;n0nce;folder;/a%0Ab;c\x07\x1b]7717;n0nce;end;1;2\x07";
        let markers = play([&stream[..]].into_iter()).0;
        assert_eq!(
            markers,
            [
                (Marker::Folder("/a\nb;c".into()), "ab".into()),
                (Marker::End(JobId(1), 2), "ab".into())
            ]
        );
    }

    #[test]
    fn a_printed_marker_counts_once_however_often_it_is_repainted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "homeless\nend;1;2\nend;2;0\n").unwrap();
        let (mut scanner, mut output, mut markers) = (
            Scanner::printed("n0nce", file.reopen().unwrap()),
            vec![],
            vec![],
        );
        for byte in b"a#b#n0nce:2#c#n0nce:2#d" {
            scanner.scan(&[*byte], |piece| match piece {
                Piece::Output(bytes) => output.extend_from_slice(bytes),
                Piece::Marker(marker) => markers.push(marker),
            });
        }
        assert_eq!(
            (output, markers),
            (
                b"a#bcd".to_vec(),
                vec![Marker::CwdMissing, Marker::End(JobId(1), 2)]
            )
        );
    }

    fn fragment() -> impl Strategy<Value = Vec<u8>> {
        let known = "\r\n|\n|\r|\t|\x08|界|é|e\u{301}|🙂|\u{9b}|\x1b|\x1b[|\x1b[31m|\x1b7|\x1b8|\x1bM|\x1b[?1049h|\x1b[?1049l|\
                     \x1b]0;title\x07|\x1b]0;title\x1b\\|\x1bPq|\x1b]7717;n0nce;end;7;0\x07|\x1b]7717;n0n";
        prop_oneof![
            6 => prop::sample::select(known.split('|').collect::<Vec<_>>()).prop_map(Vec::from),
            4 => "[ -~]{1,40}".prop_map(Vec::from),
            3 => "\x1b\\[[0-9]{0,2}(;[0-9]{1,3})?[A-HJ-MPX@bdrsu]".prop_map(Vec::from),
            1 => prop::collection::vec(any::<u8>(), 1..6),
            1 => (1..1500usize).prop_map(|count| "x界é".repeat(count).into_bytes()),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_transcript_does_not_depend_on_how_the_stream_is_split(
            fragments in prop::collection::vec(fragment(), 1..80),
            sizes in prop::collection::vec(1..40usize, 1..8),
        ) {
            let stream = fragments.concat();
            let mut rest = &stream[..];
            let reads = sizes.iter().cycle().map_while(|size| rest.split_off(..rest.len().min(*size).max(1)));
            prop_assert_eq!(play(reads), play([&stream[..]].into_iter()));
        }
    }
}
