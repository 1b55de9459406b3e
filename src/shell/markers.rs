//! The private escape sequences by which a shell reports on itself, picked out of its output in
//! order.
//!
//! Their nonce keeps a nested shell or a printed log from ending a command. It is no defence
//! against the model.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::path::PathBuf;

use memchr::memmem::Finder;

use super::record::JobId;

/// An opening that is not closed within this many bytes was no marker.
const MARKER_LIMIT: usize = 16 * 1024;
const BELL: u8 = 0x07;

/// One of a shell's reports on itself.
#[derive(Debug, PartialEq, Eq)]
pub enum Marker {
    /// With the status of the start-up files.
    Ready(i32),
    /// The owner's hooks are about to run, ahead of a command.
    Hooks,
    Begin(JobId),
    /// With the command's status.
    End(JobId, i32),
    /// PowerShell has printed all its own messages, and what follows comes from background jobs.
    Idle,
    /// The shell is in this folder.
    Folder(PathBuf),
    /// The shell's folder has been deleted.
    CwdMissing,
    /// `apply_patch` was called in this folder.
    Patch(PathBuf),
}

/// A part of what a terminal sent.
#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Output(&'a [u8]),
    Marker(Marker),
}

/// Splits a terminal's stream into output and markers, however the stream is cut into reads.
pub struct Scanner {
    opening: Finder<'static>,
    closing: u8,
    file: Option<MarkerFile>,
    /// The end of the last read, which may be the start of a marker.
    held: Vec<u8>,
}

/// Markers that come in a file, one a line.
struct MarkerFile {
    lines: Lines<BufReader<File>>,
    lines_read: u64,
}

impl Scanner {
    pub fn new(nonce: &str) -> Self {
        Self {
            opening: Finder::new(&format!("\x1b]7717;{nonce};")).into_owned(),
            closing: BELL,
            file: None,
            held: Vec::new(),
        }
    }

    /// For a console that passes only text. The markers come in `file`, and a short text counts the
    /// lines that are due, so a repaint repeats none.
    pub fn with_file(nonce: &str, file: File) -> Self {
        Self {
            opening: Finder::new(&format!("#{nonce}:")).into_owned(),
            closing: b'#',
            file: Some(MarkerFile {
                lines: BufReader::new(file).lines(),
                lines_read: 0,
            }),
            held: Vec::new(),
        }
    }

    /// Gives each piece of `bytes` to `take`, in order.
    pub fn scan(&mut self, bytes: &[u8], mut take: impl FnMut(Piece<'_>)) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        while let Some(start) = self.opening.find(rest) {
            take(Piece::Output(&rest[..start]));
            let body = &rest[start + self.opening.needle().len()..];
            match memchr::memchr(self.closing, &body[..body.len().min(MARKER_LIMIT)]) {
                Some(end) => {
                    for marker in self.markers_of(&String::from_utf8_lossy(&body[..end])) {
                        take(Piece::Marker(marker));
                    }
                    rest = &body[end + 1..];
                }
                None if body.len() < MARKER_LIMIT => {
                    self.held.extend_from_slice(&rest[start..]);
                    return;
                }
                None => rest = body,
            }
        }
        let (output, held) = rest.split_at(rest.len() - self.partial_opening_length(rest));
        take(Piece::Output(output));
        self.held.extend_from_slice(held);
    }

    /// The markers that the text between an opening and its closing stands for.
    fn markers_of(&mut self, body: &str) -> Vec<Marker> {
        match &mut self.file {
            Some(file) => file.read_up_to(body.parse().unwrap_or(0)),
            None => Vec::from_iter(parse(body)),
        }
    }

    /// How many bytes at the end of `bytes` could be the start of an opening.
    fn partial_opening_length(&self, bytes: &[u8]) -> usize {
        let opening = self.opening.needle();
        (1..opening.len())
            .rfind(|length| bytes.ends_with(&opening[..*length]))
            .unwrap_or(0)
    }
}

impl MarkerFile {
    /// The markers among the first `line_count` lines that have not been given yet.
    fn read_up_to(&mut self, line_count: u64) -> Vec<Marker> {
        let mut markers = Vec::new();
        while self.lines_read < line_count
            && let Some(Ok(line)) = self.lines.next()
        {
            self.lines_read += 1;
            markers.extend(parse(&line));
        }
        markers
    }
}

fn parse(body: &str) -> Option<Marker> {
    let (kind, rest) = body.split_once(';').unwrap_or((body, ""));
    let path = || PathBuf::from(&*percent_encoding::percent_decode_str(rest).decode_utf8_lossy());
    Some(match kind {
        "ready" => Marker::Ready(rest.parse().ok()?),
        "hooks" => Marker::Hooks,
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

    #[derive(Debug, PartialEq)]
    struct Played {
        /// Each with the text before it.
        markers: Vec<(Marker, String)>,
        text: String,
        screen: Option<String>,
    }

    fn play<'a>(reads: impl Iterator<Item = &'a [u8]>) -> Played {
        let mut scanner = Scanner::new("n0nce");
        let mut terminal = Terminal::new();
        let mut markers = Vec::new();
        let text = |terminal: &mut Terminal| terminal.settled().clone() + &terminal.open_text();
        for read in reads {
            scanner.scan(read, |piece| match piece {
                Piece::Output(bytes) => terminal.feed(bytes),
                Piece::Marker(marker) => markers.push((marker, text(&mut terminal))),
            });
        }
        Played {
            markers,
            text: text(&mut terminal),
            screen: terminal.screen(),
        }
    }

    #[test]
    fn only_this_shells_markers_count() {
        let stream = b"a\x1b]7717;other;end;1;0\x07b\x1b]7717;n0nce;folder;/a%0Ab;c\x07\
                       \x1b]7717;n0nce;end;1;2\x07";
        assert_eq!(
            play([&stream[..]].into_iter()).markers,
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
        let mut scanner = Scanner::with_file("n0nce", file.reopen().unwrap());
        let mut output: Vec<u8> = Vec::new();
        let mut markers = Vec::new();
        for byte in b"a#b#n0nce:2#c#n0nce:2#d" {
            scanner.scan(&[*byte], |piece| match piece {
                Piece::Output(bytes) => output.extend_from_slice(bytes),
                Piece::Marker(marker) => markers.push(marker),
            });
        }
        assert_eq!(output, b"a#bcd");
        assert_eq!(markers, [Marker::CwdMissing, Marker::End(JobId(1), 2)]);
    }

    fn fragment() -> impl Strategy<Value = Vec<u8>> {
        let known = "\r\n|\n|\r|\t|\x08|界|é|e\u{301}|🙂|\u{9b}|\x1b|\x1b[|\x1b[31m|\x1b7|\x1b8|\
                     \x1bM|\x1b[?1049h|\x1b[?1049l|\x1b]0;title\x07|\x1b]0;title\x1b\\|\x1bPq|\
                     \x1b]7717;n0nce;end;7;0\x07|\x1b]7717;n0n";
        let known: Vec<&str> = known.split('|').collect();
        prop_oneof![
            6 => prop::sample::select(known).prop_map(Vec::from),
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
            let reads = sizes
                .iter()
                .cycle()
                .map_while(|size| rest.split_off(..rest.len().min(*size).max(1)));
            prop_assert_eq!(play(reads), play([&stream[..]].into_iter()));
        }
    }
}
