use std::cell::Cell;
use std::os::unix::fs::{MetadataExt, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use futures_util::FutureExt;
use proptest::prelude::*;

use super::*;
use crate::config::PolicyChoice;
use crate::files::{CheckedPath, Content, Overwrite, Patch};
use crate::gate::Policy;

struct Site {
    work: PathBuf,
    state: PathBuf,
    scope: Scope,
    _folder: tempfile::TempDir,
}

type Change = fn(&Site, &mut Plan) -> Result<()>;

const CHANGES: [Change; 4] = [
    |site, plan| {
        let patch = "*** Begin Patch\n*** Update File: a\n-a\n+changed\n*** Update File: twin\n-twin, at length\n+short\n\
                     *** Delete File: dir/b\n*** Add File: dir/b/deep/c\n+c\n*** Add File: new\n+new\n*** End Patch";
        plan.patch(&site.work, &Patch::parse(patch)?)
    },
    |site, plan| plan.delete_all(&site.place("dir")),
    |site, plan| plan.rename(&site.place("dir"), &site.place("a"), Overwrite::Allowed),
    |site, plan| {
        plan.rename(
            &site.place("dir"),
            &site.place("far/away"),
            Overwrite::Refused,
        )
    },
];

impl Site {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [work, state] =
            ["work", "state"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::create_dir_all(work.join("dir/empty")).unwrap();
        for (name, text) in [
            ("a", "a\n"),
            ("dir/b", "b\n"),
            ("twin", "twin, at length\n"),
        ] {
            fs::write(work.join(name), text).unwrap();
        }
        fs::hard_link(work.join("twin"), work.join("other twin")).unwrap();
        symlink("b", work.join("dir/link")).unwrap();
        let policy = Arc::new(Policy::load(&PolicyChoice::Preset("full"), &[]).unwrap());
        Self {
            scope: Scope {
                policy,
                folders: vec![work.clone()],
                ports: Default::default(),
                closed: Arc::new([]),
            },
            work,
            state,
            _folder: folder,
        }
    }

    fn place(&self, name: &str) -> CheckedPath {
        CheckedPath::entry(&self.scope, &self.work.join(name)).unwrap()
    }

    /// Opens the journal as a new server would, and makes a change.
    fn change(
        &self,
        build: impl FnOnce(&Self, &mut Plan) -> Result<()>,
        checkpoint: Checkpoint<'_>,
    ) -> Result<ChangeId> {
        let mut plan = Journal::open(&self.state)?
            .0
            .plan(self.scope.clone())
            .now_or_never()
            .unwrap();
        build(self, &mut plan)?;
        let (author, diff) = (
            Author {
                chat: "chat".into(),
                tool: "tool".into(),
            },
            plan.diff(),
        );
        plan.commit_with(author, &diff, checkpoint)
    }

    fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let describe = |entry: ignore::DirEntry| {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let content = fs::read_link(path)
                .map(|target| target.into_os_string().into_encoded_bytes())
                .or_else(|_| fs::read(path));
            (
                path.strip_prefix(&self.work).unwrap().to_owned(),
                (metadata.mode(), content.unwrap_or_default()),
            )
        };
        ignore::WalkBuilder::new(&self.work)
            .standard_filters(false)
            .build()
            .flatten()
            .map(describe)
            .collect()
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

/// Unwinding runs none of the journal's code, so it leaves what a kill would.
fn kill() -> io::Result<()> {
    resume_unwind(Box::new(()))
}

#[test]
fn a_fault_at_any_step_leaves_all_or_nothing() {
    for change in CHANGES {
        let done = Site::new();
        done.change(change, &|| Ok(())).unwrap();
        for step in 0.. {
            let site = Site::new();
            let before = site.tree();
            if site
                .change(
                    change,
                    &failing_after(step, || Err(io::ErrorKind::StorageFull.into())),
                )
                .is_ok()
            {
                Journal::open(&site.state).unwrap();
                assert_eq!(site.tree(), done.tree());
                assert!(step > 3);
                break;
            }
            assert_eq!(site.tree(), before, "after an error at step {step}");
            catch_unwind(AssertUnwindSafe(|| {
                site.change(change, &failing_after(step, kill))
            }))
            .unwrap_err();
            // The recovery is itself killed at each of its steps, until it gets through.
            let folder = site.state.join("undo");
            let recover = |step| {
                JournalIndex {
                    folder: folder.clone(),
                    changes: scan(&folder).unwrap(),
                }
                .recover(&failing_after(step, kill))
            };
            (0..).find(|step| catch_unwind(|| recover(*step)).is_ok());
            assert_eq!(site.tree(), before, "after a kill at step {step}");
            assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
        }
    }
}

#[test]
fn recovery_leaves_later_work_alone_and_says_where_the_old_content_is() {
    let site = Site::new();
    let kill_once_swapped = || {
        if fs::read(site.work.join("a"))? == b"changed\n" {
            kill()
        } else {
            Ok(())
        }
    };
    catch_unwind(AssertUnwindSafe(|| {
        site.change(CHANGES[0], &kill_once_swapped)
    }))
    .unwrap_err();
    fs::write(site.work.join("a"), "later work").unwrap();
    let news = Journal::open(&site.state).unwrap().1;
    let kept = news.last().unwrap().split("is in ").nth(1).unwrap();
    assert_eq!(
        [site.work.join("a"), kept.into()].map(|file| fs::read_to_string(file).unwrap()),
        ["later work", "a\n"]
    );
}

#[test]
fn a_file_that_changes_after_planning_is_not_overwritten() {
    let site = Site::new();
    let interfere = |site: &Site, plan: &mut Plan| {
        CHANGES[0](site, plan).map(|()| fs::write(site.work.join("a"), "theirs").unwrap())
    };
    assert_eq!(
        site.change(interfere, &|| Ok(())).unwrap_err().code,
        crate::failure::Code::Conflict
    );
    assert_eq!(fs::read(site.work.join("a")).unwrap(), b"theirs");
}

#[test]
fn the_store_drops_its_oldest_changes_and_ids_go_on() {
    let site = Site::new();
    let folder = site.state.join("undo");
    fs::create_dir_all(&folder).unwrap();
    (1..=MAX_CHANGES as u64)
        .for_each(|id| fs::write(Phase::Done.file(&folder, ChangeId(id)), "").unwrap());
    assert_eq!(site.change(CHANGES[1], &|| Ok(())), Ok(ChangeId(1001)));
    assert_eq!(scan(&folder).unwrap().keys().next(), Some(&ChangeId(2)));
    fs::File::create(Phase::Done.file(&folder, ChangeId(1000)))
        .unwrap()
        .set_len(MAX_BYTES)
        .unwrap();
    let mut plan = Journal::open(&site.state)
        .unwrap()
        .0
        .plan(site.scope.clone())
        .now_or_never()
        .unwrap();
    plan.undo(ChangeId(1001)).unwrap();
    let diff = plan.diff();
    let permit = Permit::for_tests(&plan.effects());
    plan.commit(
        Author {
            chat: "chat".into(),
            tool: "tool".into(),
        },
        &diff,
        &permit,
    )
    .unwrap();
    assert_eq!(
        scan(&folder).unwrap().into_keys().collect::<Vec<_>>(),
        [1001, 1002].map(ChangeId)
    );
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn undo_restores_every_byte(steps in prop::collection::vec((0..6u8, "(a|dir|x|twin)(/b|/x)?", "(a|dir|x)(/b|/x/y)?", any::<Vec<u8>>()), 1..10)) {
        let site = Site::new();
        let mut made = Vec::new();
        for (kind, path, to, bytes) in steps {
            let before = site.tree();
            let build = |site: &Site, plan: &mut Plan| match kind {
                0 => plan.overwrite(&site.place(&path), Content::Bytes(bytes)),
                1 => plan.append(&site.place(&path), Content::Bytes(bytes)),
                2 => plan.delete_all(&site.place(&path)),
                3 => plan.copy(&site.place(&path), &site.place(&to), Overwrite::Allowed),
                4 => plan.rename(&site.place(&path), &site.place(&to), Overwrite::Allowed),
                _ => plan.make_folder(&site.place(&to)),
            };
            match site.change(build, &|| Ok(())) {
                Ok(id) => made.push((id, before)),
                Err(_) => prop_assert_eq!(site.tree(), before),
            }
        }
        for (id, before) in made.into_iter().rev() {
            site.change(|_, plan| plan.undo(id), &|| Ok(())).unwrap();
            prop_assert_eq!(site.tree(), before);
        }
    }
}
