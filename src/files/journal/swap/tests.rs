//! Someone else's save, at every step of a change.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::entries::remove;
use super::proceed;
use crate::failure::{Code, Result};
use crate::files::journal::tests::{Change, Fixture, delete_folder};
use crate::files::{Content, Overwrite, Patch, Plan};

type Save = fn(&Path) -> std::io::Result<()>;

/// A workspace with `a`, and with `dir/file` for the other writer.
fn two_files() -> Fixture {
    Fixture::with(&[("a", "old\n"), ("dir/file", "old, at length\n")])
}

fn patch_both(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    let patch = "*** Update File: a\n-old\n+new\n*** Update File: dir/file\n-old, at length\n+new";
    plan.patch(&fixture.work, &Patch::parse(patch)?)
}

fn patch_in_place(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    let twin = fixture.work.with_file_name("twin");
    fs::hard_link(fixture.work.join("dir/file"), twin).unwrap();
    patch_both(fixture, plan)
}

fn move_over(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    plan.rename(
        &fixture.path("a"),
        &fixture.path("dir/file"),
        Overwrite::Allowed,
    )
}

fn append(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    plan.append(&fixture.path("dir/file"), Content::Text("new\n".into()))
}

fn save_by_adding(file: &Path) -> std::io::Result<()> {
    let mut file = fs::File::options().append(true).open(file)?;
    file.write_all(b"theirs\n")
}

fn save_by_renaming(file: &Path) -> std::io::Result<()> {
    let temporary = file.with_extension("tmp");
    fs::write(&temporary, "theirs\n")?;
    fs::rename(temporary, file)
}

#[test]
fn a_save_at_any_step_is_kept() {
    let changes: [Change; 5] = [patch_both, patch_in_place, delete_folder, move_over, append];
    let saves: [Save; 2] = [save_by_adding, save_by_renaming];
    for (change, save) in changes
        .into_iter()
        .flat_map(|change| saves.map(|save| (change, save)))
    {
        for step in 0.. {
            let fixture = two_files();
            let passed = Cell::new(0);
            let has_saved = Cell::new(false);
            let outcome = fixture.change(change, &|| {
                if passed.replace(passed.get() + 1) == step {
                    has_saved.set(save(&fixture.work.join("dir/file")).is_ok());
                }
                Ok(())
            });
            if passed.get() <= step {
                break;
            }
            let is_kept = fixture.read("dir/file").contains("theirs");
            assert_eq!(is_kept, has_saved.get(), "step {step}: {outcome:?}");
            if let Err(failure) = outcome {
                assert_eq!(failure.code, Code::Conflict, "step {step}: {failure}");
                assert_eq!(fixture.read("a"), "old\n", "step {step}");
            }
        }
    }
}

#[test]
fn a_write_to_a_file_that_was_already_set_aside_brings_it_back() {
    let fixture = two_files();
    let path = fixture.work.join("dir/file");
    let held = fs::File::options().append(true).open(path).unwrap();
    let write_once_swapped = || {
        if fixture.read("dir/file") == "new\n" && held.metadata()?.len() < 20 {
            (&held).write_all(b"theirs\n")?;
        }
        Ok(())
    };
    let failure = fixture.change(patch_both, &write_once_swapped).unwrap_err();
    assert!(
        failure.message.ends_with("Nothing was changed."),
        "{failure}"
    );
    assert_eq!(fixture.read("dir/file"), "old, at length\ntheirs\n");
    assert_eq!(fs::read_dir(fixture.work.join("dir")).unwrap().count(), 1);
}

#[test]
fn an_append_that_fails_is_cut_off_again() {
    let fixture = two_files();
    let fail_once_added = || {
        if fixture.read("dir/file").ends_with("new\n") {
            return Err(std::io::ErrorKind::StorageFull.into());
        }
        proceed()
    };
    fixture.change(append, &fail_once_added).unwrap_err();
    assert_eq!(fixture.read("dir/file"), "old, at length\n");
}

#[test]
fn a_read_only_folder_is_removed() {
    let fixture = two_files();
    for folder in [fixture.work.join("dir"), fixture.work.clone()] {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o555)).unwrap();
    }
    remove(&fixture.work).unwrap();
    assert!(!fixture.work.exists());
}
