//! A terminal's output. Its markers, text and screen do not depend on how it is split, which the first byte says.

use super::markers::{Marker, Piece, Scanner};
use super::terminal::Terminal;

fn play<'a>(
    mut terminal: Terminal,
    reads: impl Iterator<Item = &'a [u8]>,
) -> (Vec<Marker>, Option<String>, String) {
    let (mut scanner, mut markers) = (Scanner::new("nonce"), Vec::new());
    for read in reads {
        scanner.scan(read, |piece| match piece {
            Piece::Output(bytes) => terminal.feed(bytes),
            Piece::Marker(marker) => markers.push(marker),
        });
    }
    let screen = terminal.screen();
    terminal.finish();
    (markers, screen, std::mem::take(terminal.settled()))
}

pub fn fuzz_markers(input: &[u8]) {
    let Some((&first, stream)) = input.split_first() else {
        return;
    };
    let new = if first < 0xf0 {
        Terminal::new
    } else {
        Terminal::with_grid
    };
    let whole = play(new(), [stream].into_iter());
    assert_eq!(
        play(new(), stream.chunks(usize::from(first % 16) + 1)),
        whole
    );
    assert!(
        !whole
            .2
            .contains(|character: char| character.is_control() && !"\n\t".contains(character))
    );
}
