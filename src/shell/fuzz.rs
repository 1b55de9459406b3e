//! Fuzzes the reading of a terminal's output, which must not depend on how the output is split.

use super::markers::{Marker, Piece, Scanner};
use super::terminal::Terminal;

#[derive(Debug, PartialEq)]
struct Played {
    markers: Vec<Marker>,
    screen: Option<String>,
    text: String,
}

/// The first byte chooses the kind of terminal and the size of the reads. The rest is the output.
pub fn fuzz_markers(input: &[u8]) {
    let Some((&first, stream)) = input.split_first() else {
        return;
    };
    let new_terminal = if first < 0xf0 {
        Terminal::new
    } else {
        Terminal::with_grid
    };
    let read_size = usize::from(first % 16) + 1;
    let whole = play(new_terminal(), [stream].into_iter());
    assert_eq!(play(new_terminal(), stream.chunks(read_size)), whole);

    let is_stray_control = |character: char| character.is_control() && !"\n\t".contains(character);
    assert!(!whole.text.contains(is_stray_control));
}

fn play<'a>(mut terminal: Terminal, reads: impl Iterator<Item = &'a [u8]>) -> Played {
    let mut scanner = Scanner::new("nonce");
    let mut markers = Vec::new();
    for read in reads {
        scanner.scan(read, |piece| match piece {
            Piece::Output(bytes) => terminal.feed(bytes),
            Piece::Marker(marker) => markers.push(marker),
        });
    }
    let screen = terminal.screen();
    terminal.finish();
    Played {
        markers,
        screen,
        text: std::mem::take(terminal.settled()),
    }
}
