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
        ("a\nb\n\nc\n", "\n@@\n-a\n+x\n\n\n", "x\nb\n\nc\n"),
        ("x\nfn f() {\nx\n", "@@ fn f() @@\n-x", "x\nfn f() {\n"),
        (
            "x\nfn main() {\nx\n",
            "@@ ... @@ main\n-x",
            "x\nfn main() {\n",
        ),
        ("a\n", "--- a/f\n+++ b/f\n@@ … @@\n-a\n+x", "x\n"),
        ("-- a\nb\n", "@@\n--- a\n+++ a\n@@\n-b", "++ a\n"),
        ("a\n", "-a\n+x\n\\ No newline at end of file", "x"),
        ("a\na", "-a\n\\ No newline at end of file\n+x", "a\nx\n"),
    ] {
        assert_eq!(
            apply(file, chunks).unwrap().file,
            expected,
            "{chunks:?} on {file:?}"
        );
    }
}

#[test]
fn line_numbers_choose_between_twins() {
    let file = "x\na\nx\nb\nc\nd\nx\n";
    for (chunks, expected) in [
        ("@@ -3 +3 @@\n-x", "x\na\nb\nc\nd\nx\n"),
        ("@@-6,1 +6,0@@\n-x", "x\na\nx\nb\nc\nd\n"),
        ("@@ -2 +2 @@ d\n-x", "x\na\nx\nb\nc\nd\n"),
        ("@@ -7 +7 @@\n-x\n@@ -1 +1 @@\n-x", "a\nx\nb\nc\nd\n"),
        ("@@ -2,0 +3 @@\n+y\n", "x\na\ny\nx\nb\nc\nd\nx\n"),
    ] {
        assert_eq!(apply(file, chunks).unwrap().file, expected, "{chunks:?}");
    }
    let tie = apply(file, "@@ -5 +5 @@\n-x").unwrap_err();
    assert!(tie.message.contains("lines 3 and 7"));
}

#[test]
fn a_loose_match_takes_the_files_indentation() {
    let python = "def f():\n    if a:\n        b\n";
    for (file, chunks, expected) in [
        (
            python,
            "-b\n+c\n+if d:\n+    e",
            "def f():\n    if a:\n        c\n        if d:\n            e\n",
        ),
        (
            python,
            "-  if a:\n-    b\n+  if a:\n+    if c:\n+      b\n+d",
            "def f():\n    if a:\n        if c:\n            b\nd\n",
        ),
        (
            python,
            "-\t\tb\n+\t\tc\n+\td",
            "def f():\n    if a:\n        c\n    d\n",
        ),
        (
            python,
            " if a:\n+    c",
            "def f():\n    if a:\n        c\n        b\n",
        ),
        (python, " if a:\n-b\n+c", "def f():\n    if a:\n        c\n"),
        (
            python,
            "    if a:\n+        c",
            "def f():\n    if a:\n        c\n        b\n",
        ),
        (
            python,
            " if a:\n-        b\n+  c",
            "def f():\n    if a:\n  c\n",
        ),
        (
            "all:\n\ta\n",
            "-    a\n+    b\n+c:\n+    d",
            "all:\n\tb\nc:\n\td\n",
        ),
    ] {
        assert_eq!(apply(file, chunks).unwrap().file, expected, "{chunks:?}");
    }
    let unclear = apply(python, " if a:\n-b\n+c\n+d").unwrap_err();
    assert!(unclear.message.contains("indented unlike the file"));
}

#[test]
fn a_replaced_line_keeps_its_ending() {
    for (file, chunks, expected) in [
        ("a\r\nb\nc\r\n", "-a\n-b\n+x\n+y", "x\r\ny\nc\r\n"),
        ("a\rb\nc\n", " c\n+x", "a\rb\nc\nx\n"),
        ("a\rb\nc\n", "-a\rb\n+a\rx", "a\rx\nc\n"),
        ("a\rb\r", " a\n+x", "a\rx\rb\r"),
        ("a\r\nb\rc\nd\r\n", "-c\n+x", "a\r\nb\rx\r\nd\r\n"),
    ] {
        assert_eq!(apply(file, chunks).unwrap().file, expected, "{chunks:?}");
    }
}

#[test]
fn every_chunk_that_misses_is_reported() {
    let failure = apply("a\nb\n", "-x\n@@\n-a\n@@ y\n-b").unwrap_err();
    assert!(
        failure.message.starts_with("chunks 1, 3 of f "),
        "{failure}"
    );
}

#[test]
fn a_block_of_common_lines_is_found() {
    let filler = "a\nb\n".repeat(500);
    let file = format!("{filler}b\na\na\nb\n{filler}");
    let patched = apply(&file, " b\n a\n-a\n b").unwrap().file;
    assert_eq!(patched, format!("{filler}b\na\nb\n{filler}"));
}

#[test]
fn diffs_mean_what_patches_do() {
    for (diff, sections) in [
        (
            "--- a/x y\t2001\n+++ b/x y\t2002\n@@\n-a",
            "*** Update File: x y\n-a",
        ),
        ("--- a/x\n+++ a/x\n@@\n-a", "*** Update File: a/x\n-a"),
        (
            "--- x.orig\n+++ x\n@@\n-a\n--- y\n+++ y\n@@\n-b",
            "*** Update File: x\n-a\n*** Update File: y\n-b",
        ),
        (
            "--- /dev/null\n+++ \"b/\\303\\251\"\n@@ -0,0 +1 @@\n+a",
            "*** Add File: é\n+a",
        ),
        ("--- a/x\n+++ /dev/null", "*** Delete File: x"),
        (
            "diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y",
            "*** Update File: x\n*** Move to: y",
        ),
        (
            "*** Add File: x\n+a\n\n+b\n\n*** Delete File: y",
            "*** Add File: x\n+a\n+\n+b\n*** Delete File: y",
        ),
    ] {
        assert_eq!(Patch::parse(diff).unwrap(), Patch::parse(sections).unwrap());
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
        DELETION.replace("*** Begin Patch\n", ""),
        DELETION.replace("*** ", "***").to_lowercase(),
        DELETION.replace("Patch", "Patch ***"),
        DELETION.replace('\n', "\n```\n"),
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
