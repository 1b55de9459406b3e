use std::path::Path;

use proptest::prelude::*;

use super::parse::{Operation, parse};
use super::update;
use crate::failure::Result;
use crate::files::document::Document;

/// The file after `chunks`, and the remarks.
fn apply(file: &str, chunks: &str) -> Result<(String, String)> {
    let patch = format!("*** Begin Patch\n*** Update File: f\n{chunks}\n*** End Patch");
    let sections = parse(&patch)?;
    let Operation::Update { chunks, .. } = &sections[0].operation else {
        panic!("not an update")
    };
    let document = Document::decode(Path::new("f"), file.as_bytes())?;
    let (edits, remarks) = update::edits(&document, chunks, Path::new("f"))?;
    Ok((
        String::from_utf8(document.splice(&edits)?).unwrap(),
        remarks.concat(),
    ))
}

#[test]
fn chunks_apply_where_the_format_says() {
    for (file, chunks, expected) in [
        ("a\nb\n", "-a\n+x", "x\nb\n"),
        ("a\nb\n", "@@\n+x", "a\nb\nx\n"),
        ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
        ("a\nx\nb\nx\n", "@@ b\n-x\n+y", "a\nx\nb\ny\n"),
        ("b\nx\na\nx\nb\nx\n", "@@ a\n@@ b\n-x", "b\nx\na\nx\nb\n"),
        ("fn main() {\nx\n", "@@ fn main\n-x", "fn main() {\n"),
        ("a\nb\n", "@@ a\n a\n-b", "a\n"),
        ("a\nb\n", "@@ -1,2 +1,2 @@ heading\n a\n-b", "a\n"),
        ("x\ny\nx\n", "-x\n*** End of File\n", "x\ny\n"),
        ("  a\na\n", "-a\n+x", "  a\nx\n"),
        ("  “a” \nb\n", " \"a\"\n-b", "  “a” \n"),
        ("a\n", "-a\n+x\n", "x\n"),
        ("a\r\nb\nc\r", " a\n+x\n b\n-c", "a\r\nx\r\nb\n"),
        ("a\nb", "-a\n+x\n b", "x\nb"),
        ("a\nb", " b\n+x", "a\nb\nx\n"),
        ("a\nb", "-b\n+x", "a\nx\n"),
        ("\u{feff}a\n", "-a", "\u{feff}"),
        ("", "+x", "x\n"),
        ("a\n", "+last\n@@\n-a\n+x", "x\nlast\n"),
    ] {
        assert_eq!(
            apply(file, chunks).unwrap().0,
            expected,
            "{chunks:?} on {file:?}"
        );
    }
}

#[test]
fn a_loose_or_repeated_match_is_reported() {
    assert!(apply("y\n x\n x\n x\n", "-x").unwrap().1.ends_with(
        "line 2 loosely, ignoring indentation; 2 other matches further on were left alone."
    ));
}

#[test]
fn a_miss_shows_where_to_look() {
    let file = "first line\nsecond line\nthird line\n";
    assert!(
        apply(file, " second line\n-3rd")
            .unwrap_err()
            .message
            .ends_with("2: second line\n3: third line")
    );
    assert!(
        apply(file, "-third line\n@@\n-first line")
            .unwrap_err()
            .message
            .contains("file order")
    );
}

#[test]
fn wrappers_are_accepted_and_broken_patches_are_not() {
    let patch = "*** Begin Patch\n*** Delete File: a b\n*** End Patch";
    for wrapped in [
        format!("```diff\n{patch}\n```\n"),
        format!("\napply_patch <<'EOF'\n{patch}\nEOF"),
        patch.replace('\n', " \r\n"),
    ] {
        assert_eq!(parse(&wrapped), parse(patch), "{wrapped}");
    }
    for broken in [
        "",
        "*** Begin Patch\n*** End Patch",
        &patch[..40],
        &format!("{patch}\n{patch}"),
        &patch.replace("Delete", "Update"),
    ] {
        assert!(parse(broken).is_err(), "{broken}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_generated_patch_gives_the_target_file(
        lines in prop::collection::vec(("[ a-c界]{0,3}", 0..8u8), 1..60),
        ending in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        // Every third line is numbered, so that each chunk's context is found in one place only.
        let line = |index: usize, text: &str| if index.is_multiple_of(3) { format!("{index}{text}\n") } else { format!("{text}\n") };
        let (mut old, mut new) = (String::new(), String::new());
        for (index, (text, fate)) in lines.iter().enumerate() {
            old += &line(index, text);
            new += &match fate {
                0 => String::new(),
                1 => format!("{}added {text}\n", line(index, text)),
                _ => line(index, text),
            };
        }
        prop_assume!(old != new);
        let chunks = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let patched = apply(&old.replace('\n', ending), chunks.strip_suffix('\n').unwrap()).unwrap().0;
        prop_assert_eq!(patched, new.replace('\n', ending));
    }
}
