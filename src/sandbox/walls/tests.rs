//! Commands and their output in, notices out. The wordings are those of real programs.

use std::fs;
use std::path::PathBuf;

use super::inquiry::SandboxKind::{Bubblewrap, Landlock, Seatbelt};
use super::*;
use crate::gate::Policy;

struct Fixture {
    root: PathBuf,
    scope: Scope,
    watches: WallWatches,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn new(policy: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["work/.vscode", "work/.aws", "out side"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        fs::write(root.join("work/.vscode/settings.json"), "{}").unwrap();
        fs::write(root.join("work/locked"), "").unwrap();
        let policy = Policy::parse(policy, Path::new("test"), &[]).unwrap();
        Self {
            scope: Scope::for_tests(policy, root.join("work")),
            root,
            watches: WallWatches::default(),
            _folder: folder,
        }
    }

    /// Empty if there is no notice. In `output` and the notice, `OUT` is the folder outside.
    fn look(&self, kind: SandboxKind, text: &str, output: &str, status: Option<i32>) -> String {
        let outside = self.root.join("out side").display().to_string();
        let output = output.replace("OUT", &outside);
        let read_output = |offset: u64, limit: usize| -> (u64, Vec<u8>) {
            let rest = &output.as_bytes()[offset as usize..];
            (offset, rest[..limit.min(rest.len())].to_vec())
        };
        let command = WatchedCommand {
            key: text.to_owned(),
            text,
            folder: &self.scope.folders[0],
            status,
            output_length: output.len() as u64,
            read_output: &read_output,
        };
        let notice = self.watches.notice_under(kind, &self.scope, &command);
        notice.unwrap_or_default().replace(&outside, "OUT")
    }
}

fn notice(kind: SandboxKind, text: &str, output: &str) -> String {
    Fixture::new("").look(kind, text, output, Some(0))
}

#[test]
fn a_write_outside_is_named_in_any_programs_words() {
    for output in [
        "touch: cannot touch 'OUT/n': Read-only file system",
        "mkdir: cannot create directory ‘OUT/n’: Read-only file system",
        "t.sh: line 2: OUT/n: Read-only file system",
        "zsh:1: read-only file system: OUT/n",
        "sh: 1: cannot create OUT/n: Read-only file system",
        "sed: couldn't open temporary file OUT/n: Read-only file system",
        "tar: OUT/n: Cannot open: Read-only file system",
        "/usr/bin/ld: cannot open output file OUT/n: Read-only file system",
        "OSError: [Errno 30] Read-only file system: 'OUT/n'",
        "Error: EROFS: read-only file system, open 'OUT/n'",
        "open OUT/n: read-only file system",
        "java.io.FileNotFoundException: OUT/n (Read-only file system)",
        "Exception in thread \"main\" java.nio.file.FileSystemException: OUT/n: Read-only file \
         system",
        "error: failed to open `OUT/n`\n\nCaused by:\n  Read-only file system (os error 30)",
        "touch: cannot touch '../out side/n': Read-only file system",
    ] {
        let notice = notice(Bubblewrap, "make", output);
        let is_named = notice.contains("\"OUT/n\"") && notice.contains("project_open \"OUT\"");
        assert!(is_named, "{output}: {notice}");
    }
}

#[test]
fn each_sandbox_is_known_by_its_own_error() {
    let denied = "touch: cannot touch 'OUT/n': Permission denied";
    let not_permitted = "touch: OUT/n: Operation not permitted";
    assert!(notice(Landlock, "make", denied).contains("OUT/n"));
    assert!(notice(Seatbelt, "make", not_permitted).contains("OUT/n"));
    assert_eq!(notice(Bubblewrap, "make", denied), "");
    assert_eq!(notice(Seatbelt, "make", denied), "");
}

#[test]
fn guarded_paths_are_named() {
    for (text, output, expected) in [
        (
            "make",
            "bash: .vscode/settings.json: Read-only file system",
            "protected_paths",
        ),
        (
            "sed -i s/a/b/ .vscode/settings.json",
            "sed: cannot rename .vscode/sedp8T9Z2: Device or resource busy",
            "protected_paths",
        ),
        (
            "mv .vscode v",
            "mv: cannot move '.vscode' to 'v': Device or resource busy",
            "file_manage can move",
        ),
        ("ls .aws 2>/dev/null | wc -l", "0", "denied_paths"),
        ("cat .aws/*", "", "denied_paths"),
    ] {
        let notice = notice(Bubblewrap, text, output);
        assert!(notice.contains(expected), "{text}: {notice}");
    }
}

#[test]
fn other_causes_get_no_notice() {
    let quoted = "touch: cannot touch 'OUT/n': Read-only file system\nx: OUT/n: Permission denied";
    for kind in [Bubblewrap, Landlock, Seatbelt] {
        for (text, output) in [
            ("cat locked", "cat: locked: Permission denied"),
            ("pytest", "FAILED test_login - Error: permission denied"),
            ("cat notes.txt 2>&1 | head", quoted),
            ("echo .aws >> .gitignore", ""),
            ("cat .netrc", "cat: .netrc: No such file or directory"),
            (
                "curl example.com",
                "curl: (6) Could not resolve host: example.com",
            ),
        ] {
            assert_eq!(notice(kind, text, output), "", "{text}");
        }
    }
}

#[test]
fn a_missing_network_is_named() {
    let fixture = Fixture::new("network = false");
    let notice = fixture.look(Bubblewrap, "curl -s example.com", "", Some(6));
    assert!(notice.contains("no network"), "{notice}");
}

#[test]
fn a_wall_amid_much_output_is_named_once() {
    let fixture = Fixture::new("");
    let filler = "compiling\n".repeat(100_000);
    let output = format!("{filler}bash: OUT/n: Read-only file system\n{filler}");
    assert!(
        fixture
            .look(Bubblewrap, "serve", &output, None)
            .contains("OUT/n")
    );
    assert_eq!(
        fixture.look(Bubblewrap, "serve", &output.repeat(2), None),
        ""
    );
}

#[test]
fn a_denied_path_that_is_missing_is_not_said_to_exist() {
    let output = "gpg: Fatal: can't create directory 'OUT/.gnupg': Read-only file system";
    let notice = notice(Bubblewrap, "gpg -k", output);
    assert!(notice.contains("does not have it"), "{notice}");
}

#[test]
fn a_new_folder_beside_the_workspace_is_named() {
    let output = "fatal: could not create leading directories of '../out side/a/b': Read-only \
                  file system";
    let notice = notice(Bubblewrap, "git clone . x", output);
    assert!(notice.contains("project_open \"OUT\""), "{notice}");
}
