//! Reading a terminal's bytes as text and escape sequences.

use vte::Perform;

use super::controls::{Controls, CursorKeys};
use super::grid::Grid;

/// An escape sequence that has not ended by now is abandoned, so that it cannot swallow a log.
const SEQUENCE_LIMIT: usize = 64 * 1024;
/// The control character that abandons an escape sequence.
const CANCEL: &[u8] = b"\x18";
const ESCAPE: u8 = 0x1b;

/// An emulated terminal, for the output of one command.
pub struct Terminal {
    decoder: encoding_rs::Decoder,
    parser: vte::Parser,
    controls: Controls,
    /// How many bytes of the current escape sequence have been read, while inside one.
    in_sequence: Option<usize>,
    /// Where present, it gives the text in the transcript's place.
    grid: Option<Box<Grid>>,
}

impl Terminal {
    pub fn new() -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Self {
            decoder,
            parser: vte::Parser::new(),
            controls: Controls::new(),
            in_sequence: None,
            grid: None,
        }
    }

    /// For a stream of screen repaints.
    pub fn with_grid() -> Self {
        Self {
            grid: Some(Box::new(Grid::new())),
            ..Self::new()
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut text = String::with_capacity(bytes.len() * 3 + 16);
        // The parsers get whole characters, since vte can lose the one after a split one. The
        // capacity is enough for the worst case, in which every byte is replaced.
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        let mut rest = text.as_str();
        while !rest.is_empty() {
            // The sequence that opens a screen is not for that screen.
            let was_full_screen = self.is_full_screen();
            let taken = match self.in_sequence {
                Some(length) => self.read_sequence(rest, length),
                None => self.read_text(rest),
            };
            let (read, unread) = rest.split_at(taken);
            if was_full_screen && let Some(screen) = &mut self.controls.screen {
                screen.process(read.as_bytes());
            }
            if self
                .in_sequence
                .is_some_and(|length| length >= SEQUENCE_LIMIT)
            {
                self.abandon_sequence();
            }
            rest = unread;
        }
        if let Some(grid) = &mut self.grid {
            grid.feed(&text);
            self.controls.transcript.settled.clear();
        }
    }

    /// Makes everything final. A screen that its program never left is kept, since it may show why.
    pub fn finish(&mut self) {
        if let Some(mut grid) = self.grid.take() {
            *self = Self::new();
            *self.settled() = std::mem::take(grid.settled()) + &grid.open_text();
            return;
        }
        if let Some(screen) = self.screen() {
            self.controls.screen = None;
            self.controls.transcript.clear_screen();
            self.controls.transcript.settled += &screen;
        }
        self.controls.transcript.settle();
    }

    /// Text that can no longer change. The caller empties it.
    pub fn settled(&mut self) -> &mut String {
        match &mut self.grid {
            Some(grid) => grid.settled(),
            None => &mut self.controls.transcript.settled,
        }
    }

    /// The text after the settled text.
    pub fn open_text(&self) -> String {
        match &self.grid {
            Some(_) if self.is_full_screen() => String::new(),
            Some(grid) => grid.open_text(),
            None => self.controls.transcript.open_text(),
        }
    }

    pub fn cursor_line(&self) -> String {
        match &self.grid {
            Some(grid) => grid.cursor_line(),
            None => self.controls.transcript.cursor_line().to_owned(),
        }
    }

    pub fn is_full_screen(&self) -> bool {
        self.controls.screen.is_some()
    }

    /// What a full-screen program shows, while one runs.
    pub fn screen(&self) -> Option<String> {
        let screen = self.controls.screen.as_ref()?.screen();
        let mut rows: Vec<String> = screen
            .rows(0, u16::MAX)
            .map(|row| row.trim_end().to_owned())
            .collect();
        // Editors fill the space below a short file with one row, over and over.
        rows.dedup_by(|later, earlier| later == earlier && later == "~");
        Some(rows.join("\n").trim_end().to_owned())
    }

    /// The answers to the queries so far, which are to be sent as input.
    pub fn take_answers(&mut self) -> String {
        std::mem::take(&mut self.controls.answers)
    }

    pub fn cursor_keys(&self) -> CursorKeys {
        self.controls.cursor_keys
    }

    /// Takes a run of plain text and the control character after it. Floods spend their time here.
    fn read_text(&mut self, text: &str) -> usize {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        self.controls.write(plain);
        let Some(next) = rest.chars().next() else {
            return plain.len();
        };
        match u8::try_from(next) {
            Ok(ESCAPE) => {
                self.in_sequence = Some(0);
                return plain.len();
            }
            Ok(control) if next.is_control() => self.controls.execute(control),
            _ => self.controls.print(next),
        }
        plain.len() + next.len_utf8()
    }

    /// Takes more of an escape sequence, of which `length` bytes have been read.
    fn read_sequence(&mut self, text: &str, length: usize) -> usize {
        let allowed = &text[..text.ceil_char_boundary(SEQUENCE_LIMIT - length)];
        self.controls.sequence_ended = false;
        let taken = self
            .parser
            .advance_until_terminated(&mut self.controls, allowed.as_bytes());
        self.in_sequence = (!self.controls.sequence_ended).then_some(length + taken);
        text.ceil_char_boundary(taken)
    }

    fn abandon_sequence(&mut self) {
        self.parser.advance(&mut self.controls, CANCEL);
        if let Some(screen) = &mut self.controls.screen {
            screen.process(CANCEL);
        }
        self.in_sequence = None;
    }
}

/// The length of the start of `bytes` that holds no control character.
fn plain_length(bytes: &[u8]) -> usize {
    const BLOCK: usize = 16;
    // 0xC2 leads the UTF-8 form of the C1 controls.
    let is_special = |byte: &u8| (*byte < 0x20) | (*byte == 0x7f) | (*byte == 0xc2);
    // Whole blocks are tested without branching, which the compiler turns into vector instructions.
    let has_special =
        |block: &[u8; BLOCK]| block.iter().fold(false, |any, byte| any | is_special(byte));
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    let in_plain_blocks = BLOCK
        * blocks
            .iter()
            .take_while(|block| !has_special(block))
            .count();
    let rest = &bytes[in_plain_blocks..];
    in_plain_blocks + rest.iter().position(is_special).unwrap_or(rest.len())
}

#[cfg(test)]
mod tests {
    use super::super::screen::ROWS;
    use super::*;

    fn render(bytes: impl AsRef<[u8]>) -> String {
        let mut terminal = Terminal::new();
        terminal.feed(bytes.as_ref());
        terminal.finish();
        terminal.settled().clone()
    }

    #[test]
    fn output_reads_as_a_person_would_have_seen_it() {
        for (printed, seen) in [
            ("\x1b[1;31mred\x1b[0m\r\na\tb  \r\n", "red\na\tb  \n"),
            ("10%\r55%\r100%\r\n", "100%\n"),
            ("building long name\rdone              \r\n", "done\n"),
            ("long line\r\x1b[Kshort", "short"),
            (
                "a 1\r\nb 1\r\n\x1b[2A\x1b[2Ka 2\r\n\x1b[2Kb 2\r\n",
                "a 2\nb 2\n",
            ),
            ("one\r\ntwo\r\n\x1b[2A\x1b[Jthree\r\n", "three\n"),
            ("before\r\n\x1b[H\x1b[2J\x1b[3Jafter", "before\nafter"),
            ("before\r\n\x1b[1;1H\x1b[0Jafter", "before\nafter"),
            ("N\x08Na\x08a_\x08m", "Nam"),
            ("界界\rab", "ab界"),
            ("界\ra", "a "),
            ("a\tb\rxy", "xy      b"),
            ("abc\x1b[2D\x1b[1@X\x1b[P", "aXc"),
            ("a\0b\x07\u{9b}c\u{a0}", "abc\u{a0}"),
            (
                "\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\",
                "link",
            ),
            ("a\r\n\x1b[?1049hhidden\x1b[?1049lb", "a\nb"),
            ("a\r\n\x1b[?1049h\x1b[2;1Hcrashed", "a\n\ncrashed"),
            (
                "\x1b[0;49rone\r\n\x1b7\x1b[50;0fProgress\x1b8two\r\n",
                "one\ntwo\n",
            ),
        ] {
            assert_eq!(render(printed), seen, "{printed:?}");
        }
        assert_eq!(render(b"a\xffb"), "a\u{fffd}b");
    }

    #[test]
    fn long_output_comes_out_whole() {
        let text = format!("{}\n{}", "界\tx".repeat(20_000), "line\n".repeat(500));
        assert_eq!(render(text.replace('\n', "\r\n")), text);
    }

    #[test]
    fn repaints_read_as_the_lines_that_were_printed() {
        let mut terminal = Terminal::with_grid();
        let long = "界xy".repeat(150);
        let blank_screen = format!("\x1b[H{}\x1b[K\x1b[H", "\x1b[K\r\n".repeat(ROWS - 1));
        terminal.feed(
            format!(
                "{blank_screen}{long}\x1b[6;1Hafter a gap   \r\n{}",
                "line\r\n".repeat(80)
            )
            .as_bytes(),
        );
        terminal.finish();
        assert_eq!(
            *terminal.settled(),
            format!("{long}\n\nafter a gap\n{}", "line\n".repeat(80))
        );
    }

    #[test]
    fn a_repaint_that_is_split_inside_a_character_loses_none() {
        let mut terminal = Terminal::with_grid();
        let (first, second) = "été".as_bytes().split_at(1);
        terminal.feed(first);
        terminal.feed(second);
        terminal.finish();
        assert_eq!(*terminal.settled(), "été");
    }

    #[test]
    fn a_sequence_that_never_ends_is_abandoned() {
        assert!(render(format!("\x1b]0;{}end", "x".repeat(SEQUENCE_LIMIT))).ends_with("xend"));
    }

    #[test]
    fn queries_are_answered() {
        let mut terminal = Terminal::new();
        terminal.feed(b"\r\nab\x1b[6n\x1b[c");
        assert_eq!(terminal.take_answers(), "\x1b[2;3R\x1b[?62;22c");
    }
}
