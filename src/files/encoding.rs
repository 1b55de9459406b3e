//! Guessing the encoding of a text that has no byte order mark.

use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::text::MIB;

/// How far a text is searched for lines that are not ASCII.
const SEARCHED_BYTES: u64 = 64 * MIB;
/// How many bytes of such lines are judged.
const SAMPLE_BYTES: usize = 64 * 1024;
/// A longer line is taken in pieces.
const PIECE_BYTES: u64 = 1024;
/// With this many valid characters for each stray byte, chance is ruled out.
const CLEAR_MAJORITY: usize = 4;
/// So few bytes cannot tell one single-byte encoding from another, so the commonest is taken.
const SCANT_BYTES: usize = 2;

/// `None` if there is only ASCII to go by. UTF-8 with a few stray bytes is still UTF-8.
pub fn guess(text: impl BufRead) -> io::Result<Option<&'static Encoding>> {
    let sample = sample(text)?;
    if sample.is_empty() {
        return Ok(None);
    }
    let mut valid = 0;
    let mut stray = 0;
    for chunk in sample.utf8_chunks() {
        let characters = chunk.valid().chars();
        valid += characters.filter(|character| !character.is_ascii()).count();
        stray += usize::from(!chunk.invalid().is_empty());
    }
    if valid >= stray * CLEAR_MAJORITY || (stray == 1 && valid > 0) {
        return Ok(Some(UTF_8));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    let guessed = detector.guess(None, Utf8Detection::Allow);
    // Valid UTF-8 comes about by chance in the encodings of East Asia, and hardly in the others.
    let is_utf8 = valid >= stray && guessed.is_single_byte();
    if is_utf8 {
        return Ok(Some(UTF_8));
    }
    let evidence = sample.iter().filter(|byte| !byte.is_ascii()).count();
    let is_scant = guessed.is_single_byte() && evidence <= SCANT_BYTES;
    Ok(Some(if is_scant { WINDOWS_1252 } else { guessed }))
}

/// The first lines that are not ASCII.
fn sample(text: impl BufRead) -> io::Result<Vec<u8>> {
    let mut text = text.take(SEARCHED_BYTES);
    let mut sample = Vec::new();
    let mut piece = Vec::new();
    let mut is_in_character = false;
    while sample.len() < SAMPLE_BYTES {
        piece.clear();
        let mut limited = text.by_ref().take(PIECE_BYTES);
        if limited.read_until(b'\n', &mut piece)? == 0 {
            break;
        }
        if is_in_character || !piece.is_ascii() {
            sample.extend_from_slice(&piece);
        }
        // In some encodings a character's second byte looks like ASCII.
        is_in_character = piece.last().is_some_and(|byte| !byte.is_ascii());
    }
    Ok(sample)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    #[test]
    fn a_stray_byte_does_not_outweigh_a_valid_character() {
        let far_apart = [
            &b"# \xa9 2009\n"[..],
            &b"x\n".repeat(99_000),
            b"caf\xc3\xa9\n",
        ]
        .concat();
        assert_eq!(guess(&far_apart[..]).unwrap(), Some(UTF_8));
    }

    #[test]
    fn legacy_encodings_are_told_apart() {
        for (encoding, text) in [
            (WINDOWS_1252, "un café très chaud\n"),
            (WINDOWS_1252, "price £5\n"),
            (WINDOWS_1251, "Это обычный русский текст.\n"),
            (SHIFT_JIS, "これは日本語のテキストです。\n"),
            (GBK, "这是一个简体中文的测试文件。\n"),
            (EUC_KR, "이것은 한국어로 쓴 문장입니다.\n"),
        ] {
            let (bytes, _, _) = encoding.encode(text);
            assert_eq!(guess(&bytes[..]).unwrap(), Some(encoding));
        }
    }
}
