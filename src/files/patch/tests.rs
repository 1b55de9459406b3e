//! Patches against files in memory.

use std::path::Path;

use proptest::prelude::*;

use super::{Operation, Patch, apply_chunks};
use crate::failure::Result;
use crate::files::document::Document;

const DELETION: &str = "*** Begin Patch\n*** Delete File: a b\n*** End Patch";

#[derive(Debug)]
struct Applied {
    file: String,
    remarks: String,
}

fn apply(file: &str, chunks: &str) -> Result<Applied> {
    let text = format!("*** Begin Patch\n*** Update File: f\n{chunks}\n*** End Patch");
    let patch = Patch::parse(&text)?;
    let Operation::Update { chunks, .. } = &patch.sections()[0].operation else {
        panic!("not an update")
    };
    let document = Document::decode(Path::new("f"), file.as_bytes())?;
    let update = apply_chunks(&document, chunks, Path::new("f"))?;
    Ok(Applied {
        file: String::from_utf8(document.splice(&update.edits)?).unwrap(),
        remarks: update.remarks.concat(),
    })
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
            apply(file, chunks).unwrap().file,
            expected,
            "{chunks:?} on {file:?}"
        );
    }
}

#[test]
fn a_loose_or_repeated_match_is_reported() {
    let remarks = apply("y\n x\n x\n x\n", "-x").unwrap().remarks;
    assert!(remarks.ends_with(
        "line 2 loosely, ignoring indentation; 2 other matches further on were left alone."
    ));
}

#[test]
fn a_miss_shows_where_to_look() {
    let file = "first line\nsecond line\nthird line\n";
    let wrong_text = apply(file, " second line\n-3rd").unwrap_err().message;
    assert!(wrong_text.ends_with("2: second line\n3: third line"));
    let wrong_order = apply(file, "-third line\n@@\n-first line").unwrap_err();
    assert!(wrong_order.message.contains("file order"));
}

#[test]
fn a_failure_quotes_content_only_below_its_first_line() {
    let added = "*** Begin Patch\n*** Add File: f\nsecret\n*** End Patch";
    for failure in [
        Patch::parse(added).unwrap_err(),
        apply("a\n", "secret").unwrap_err(),
        apply("a\n", "@@ secret\n-a").unwrap_err(),
        apply("secret one\n", "-secret two").unwrap_err(),
    ] {
        let (first_line, rest) = failure.message.split_once('\n').unwrap();
        assert!(!first_line.contains("secret"), "{first_line}");
        assert!(rest.contains("secret"), "{rest}");
    }
}

#[test]
fn wrappers_are_accepted() {
    for wrapped in [
        format!("```diff\n{DELETION}\n```\n"),
        format!("\napply_patch <<'EOF'\n{DELETION}\nEOF"),
        DELETION.replace('\n', " \r\n"),
    ] {
        assert_eq!(Patch::parse(&wrapped), Patch::parse(DELETION), "{wrapped}");
    }
}

#[test]
fn broken_patches_are_refused() {
    for broken in [
        "",
        "*** Begin Patch\n*** End Patch",
        &DELETION[..40],
        &format!("{DELETION}\n{DELETION}"),
        &DELETION.replace("Delete", "Update"),
    ] {
        assert!(Patch::parse(broken).is_err(), "{broken}");
    }
}

/// Every third line is numbered, so that each chunk's context is found only once.
fn generated_line(index: usize, text: &str) -> String {
    if index.is_multiple_of(3) {
        format!("{index}{text}\n")
    } else {
        format!("{text}\n")
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_generated_patch_gives_the_target_file(
        lines in prop::collection::vec(("[ a-c界]{0,3}", 0..8u8), 1..60),
        ending in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        let mut old = String::new();
        let mut new = String::new();
        for (index, (text, change)) in lines.iter().enumerate() {
            let line = generated_line(index, text);
            old += &line;
            new += &match change {
                0 => String::new(),
                1 => format!("{line}added {text}\n"),
                _ => line,
            };
        }
        prop_assume!(old != new);
        let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let chunks = diff.strip_suffix('\n').unwrap();
        let patched = apply(&old.replace('\n', ending), chunks).unwrap();
        prop_assert_eq!(patched.file, new.replace('\n', ending));
    }
}
