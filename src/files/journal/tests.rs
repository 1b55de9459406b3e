//! The journal against a real folder, with a fault or a kill at every step.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use futures_util::FutureExt;
use proptest::prelude::*;

use super::index::{MAX_BYTES, MAX_CHANGES};
use super::record::Phase;
use super::{Author, ChangeId, Checkpoint, Journal, JournalIndex, proceed};
use crate::config::PolicyChoice;
use crate::failure::{Code, Result};
use crate::files::checkpoint::Checkpoints;
use crate::files::{CheckedPath, Content, Overwrite, Patch, Plan};
use crate::gate::{Permit, Policy, Scope};

/// A workspace, and a state folder for the journal.
pub(super) struct Fixture {
    pub work: PathBuf,
    state: PathBuf,
    scope: Scope,
    _folder: tempfile::TempDir,
}

/// The mode and content of each path in a workspace.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub(super) type Change = fn(&Fixture, &mut Plan) -> Result<()>;

const CHANGES: [Change; 4] = [
    patch_files,
    delete_folder,
    move_over_a_file,
    move_to_a_new_folder,
];

fn patch_files(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    let patch = "*** Begin Patch\n\
                 *** Update File: a\n-a\n+changed\n\
                 *** Update File: twin\n-twin, at length\n+short\n\
                 *** Delete File: dir/b\n\
                 *** Add File: dir/b/deep/c\n+c\n\
                 *** Add File: new\n+new\n\
                 *** End Patch";
    plan.patch(&fixture.work, &Patch::parse(patch)?)
}

pub(super) fn delete_folder(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    plan.delete_all(&fixture.path("dir"))
}

fn move_over_a_file(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    plan.rename(&fixture.path("dir"), &fixture.path("a"), Overwrite::Allowed)
}

fn move_to_a_new_folder(fixture: &Fixture, plan: &mut Plan) -> Result<()> {
    let to = fixture.path("far/away");
    plan.rename(&fixture.path("dir"), &to, Overwrite::Refused)
}

impl Fixture {
    /// With a few files of each kind.
    fn new() -> Self {
        let fixture = Self::with(&[
            ("a", "a\n"),
            ("dir/b", "b\n"),
            ("twin", "twin, at length\n"),
        ]);
        let work = &fixture.work;
        fs::create_dir(work.join("dir/empty")).unwrap();
        fs::hard_link(work.join("twin"), work.join("other twin")).unwrap();
        symlink("b", work.join("dir/link")).unwrap();
        fixture
    }

    /// With `dir`, and these files and their texts.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let work = root.join("work");
        fs::create_dir_all(work.join("dir")).unwrap();
        for (name, text) in files {
            fs::write(work.join(name), text).unwrap();
        }
        let policy = Arc::new(Policy::load(&PolicyChoice::Preset("full"), &[]).unwrap());
        Self {
            scope: Scope {
                policy,
                folders: vec![work.clone()],
                ports: Default::default(),
                temp: None,
                closed: Arc::new([]),
            },
            work,
            state: root.join("state"),
            _folder: folder,
        }
    }

    pub fn path(&self, name: &str) -> CheckedPath {
        CheckedPath::entry(&self.scope, &self.work.join(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap_or_default()
    }

    fn journal_folder(&self) -> PathBuf {
        self.state.join("undo")
    }

    /// Opens the journal as a new server would, and starts a plan.
    fn plan(&self) -> Plan {
        let (journal, _) = Journal::open(&self.state).unwrap();
        journal.plan(self.scope.clone()).now_or_never().unwrap()
    }

    pub fn change(
        &self,
        build: impl FnOnce(&Self, &mut Plan) -> Result<()>,
        checkpoint: Checkpoint<'_>,
    ) -> Result<ChangeId> {
        let mut plan = self.plan();
        build(self, &mut plan)?;
        let diff = plan.diff();
        let permit = Permit::for_tests(&plan.effects());
        plan.commit_with(author(), &diff, &permit, checkpoint)
    }

    /// Makes a change that `checkpoint` must kill.
    fn killed_change(&self, change: Change, checkpoint: Checkpoint<'_>) {
        catch_unwind(AssertUnwindSafe(|| self.change(change, checkpoint))).unwrap_err();
    }

    /// Fills the journal with empty records, numbered from 1.
    fn fill_journal(&self, count: u64) {
        fs::create_dir_all(self.journal_folder()).unwrap();
        for id in 1..=count {
            fs::write(self.record(id), "").unwrap();
        }
    }

    fn record(&self, id: u64) -> PathBuf {
        Phase::Done.file(&self.journal_folder(), ChangeId(id))
    }

    fn record_count(&self) -> usize {
        fs::read_dir(self.journal_folder()).unwrap().count()
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        let walk = ignore::WalkBuilder::new(&self.work)
            .standard_filters(false)
            .build();
        for entry in walk.flatten() {
            let path = entry.path();
            let content = match fs::read_link(path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(path).unwrap_or_default(),
            };
            let name = path.strip_prefix(&self.work).unwrap().to_owned();
            snapshot.insert(name, (entry.metadata().unwrap().mode(), content));
        }
        snapshot
    }
}

fn author() -> Author {
    Author {
        chat: "chat".into(),
        tool: "tool".into(),
    }
}

/// A checkpoint that passes `count` times, and then does `fault`.
fn failing_after(count: usize, fault: fn() -> io::Result<()>) -> impl Fn() -> io::Result<()> {
    let passed = Cell::new(0);
    move || {
        if passed.replace(passed.get() + 1) == count {
            fault()
        } else {
            Ok(())
        }
    }
}

fn disk_full() -> io::Result<()> {
    Err(io::ErrorKind::StorageFull.into())
}

/// Unwinding runs none of the journal's code, so it leaves what a kill would.
fn kill() -> io::Result<()> {
    resume_unwind(Box::new(()))
}

/// Kills the recovery at each of its steps in turn, until it gets through.
fn recover_despite_kills(fixture: &Fixture) {
    for step in 0.. {
        let checkpoints = Arc::new(Checkpoints::open(&fixture.state));
        let mut index = JournalIndex::scan(&fixture.journal_folder(), &checkpoints).unwrap();
        let checkpoint = failing_after(step, kill);
        if catch_unwind(AssertUnwindSafe(|| index.recover(&checkpoint))).is_ok() {
            return;
        }
    }
}

#[test]
fn a_fault_at_any_step_leaves_all_or_nothing() {
    for change in CHANGES {
        let done = Fixture::new();
        done.change(change, &proceed).unwrap();
        for step in 0.. {
            let fixture = Fixture::new();
            let before = fixture.snapshot();
            let outcome = fixture.change(change, &failing_after(step, disk_full));
            if outcome.is_ok() {
                Journal::open(&fixture.state).unwrap();
                assert_eq!(fixture.snapshot(), done.snapshot());
                assert!(step > 3);
                break;
            }
            assert_eq!(fixture.snapshot(), before, "after an error at step {step}");

            fixture.killed_change(change, &failing_after(step, kill));
            recover_despite_kills(&fixture);
            assert_eq!(fixture.snapshot(), before, "after a kill at step {step}");
            assert_eq!(fixture.record_count(), 0);
        }
    }
}

#[test]
fn recovery_keeps_the_old_content_beside_later_work() {
    let fixture = Fixture::new();
    let file = fixture.work.join("a");
    let kill_once_swapped = || {
        if fs::read(&file)? == b"changed\n" {
            kill()
        } else {
            Ok(())
        }
    };
    fixture.killed_change(patch_files, &kill_once_swapped);
    fs::write(&file, "later work").unwrap();

    let (_, notices) = Journal::open(&fixture.state).unwrap();
    let (_, old_file) = notices.last().unwrap().split_once("is in ").unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "later work");
    assert_eq!(fs::read_to_string(old_file).unwrap(), "a\n");
}

#[test]
fn a_file_that_changes_after_planning_is_not_overwritten() {
    let fixture = Fixture::new();
    let interfere = |fixture: &Fixture, plan: &mut Plan| -> Result<()> {
        patch_files(fixture, plan)?;
        fs::write(fixture.work.join("a"), "theirs").unwrap();
        Ok(())
    };
    let failure = fixture.change(interfere, &proceed).unwrap_err();
    assert_eq!(failure.code, Code::Conflict);
    assert_eq!(fs::read(fixture.work.join("a")).unwrap(), b"theirs");
}

#[test]
fn a_permit_for_other_effects_commits_nothing() {
    let fixture = Fixture::new();
    let before = fixture.snapshot();
    let mut plan = fixture.plan();
    delete_folder(&fixture, &mut plan).unwrap();
    let diff = plan.diff();
    let permit = Permit::for_tests(&plan.effects()[1..]);
    plan.commit(author(), &diff, &permit).unwrap_err();
    assert_eq!(fixture.snapshot(), before);
}

#[test]
fn a_full_journal_drops_its_oldest_change() {
    let fixture = Fixture::new();
    let count = MAX_CHANGES as u64;
    fixture.fill_journal(count);
    let id = fixture.change(delete_folder, &proceed).unwrap();
    assert_eq!(id, ChangeId(count + 1));
    assert!(!fixture.record(1).exists());
    assert_eq!(fixture.record_count(), MAX_CHANGES);
}

#[test]
fn changes_past_the_size_limit_are_dropped() {
    let fixture = Fixture::new();
    fixture.fill_journal(3);
    let huge = fs::File::create(fixture.record(2)).unwrap();
    huge.set_len(MAX_BYTES).unwrap();
    fixture.change(delete_folder, &proceed).unwrap();
    let kept = [1, 2, 3, 4].map(|id| fixture.record(id).exists());
    assert_eq!(kept, [false, false, true, true]);
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn undo_restores_every_byte(
        steps in prop::collection::vec(
            (0..6u8, "(a|dir|x|twin)(/b|/x)?", "(a|dir|x)(/b|/x/y)?", any::<Vec<u8>>()),
            1..10,
        ),
    ) {
        let fixture = Fixture::new();
        let mut made = Vec::new();
        for (kind, path, to, bytes) in steps {
            let before = fixture.snapshot();
            let build = |fixture: &Fixture, plan: &mut Plan| match kind {
                0 => plan.overwrite(&fixture.path(&path), Content::Bytes(bytes)),
                1 => plan.append(&fixture.path(&path), Content::Bytes(bytes)),
                2 => plan.delete_all(&fixture.path(&path)),
                3 => plan.copy(&fixture.path(&path), &fixture.path(&to), Overwrite::Allowed),
                4 => plan.rename(&fixture.path(&path), &fixture.path(&to), Overwrite::Allowed),
                _ => plan.make_folder(&fixture.path(&to)),
            };
            match fixture.change(build, &proceed) {
                Ok(id) => made.push((id, before)),
                Err(_) => prop_assert_eq!(fixture.snapshot(), before),
            }
        }
        for (id, before) in made.into_iter().rev() {
            fixture.change(|_, plan| plan.undo(id), &proceed).unwrap();
            prop_assert_eq!(fixture.snapshot(), before);
        }
    }
}
