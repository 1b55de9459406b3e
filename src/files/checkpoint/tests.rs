//! The store and its sweep, against a real folder. The test makes each command's writes itself.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::{CommandOutcome, WatchRequest};
use crate::config::PolicyChoice;
use crate::files::{ChangeId, Journal};
use crate::gate::{Policy, Scope};

struct Fixture {
    work: PathBuf,
    state: PathBuf,
    journal: Journal,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let work = root.join("work");
        let state = root.join("state");
        fs::create_dir(&work).unwrap();
        let (journal, _) = Journal::open(&state).unwrap();
        Self {
            work,
            state,
            journal,
            _folder: folder,
        }
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.work.join(name), content).unwrap();
    }

    async fn command(&self, job: u64, work: impl FnOnce()) -> CommandOutcome {
        let policy = Policy::load(&PolicyChoice::Preset("full"), &[]).unwrap();
        let watch = self.journal.watch(WatchRequest {
            scope: Scope::for_tests(policy, &self.work),
            project: self.work.clone(),
            folder: self.work.clone(),
            chat: "chat".to_owned(),
            command: String::new(),
            seen: Default::default(),
            deadline: Instant::now() + Duration::from_secs(30),
        });
        assert_eq!(watch.begin(job).await, None);
        work();
        watch.finish(None)
    }

    /// Each content in the store, in order.
    fn stored(&self) -> Vec<String> {
        let shards = fs::read_dir(self.state.join("checkpoints/content")).unwrap();
        let files = shards.flat_map(|shard| fs::read_dir(shard.unwrap().path()));
        let read = |file: fs::DirEntry| fs::read_to_string(file.path()).unwrap();
        let mut contents: Vec<String> = files.flatten().flatten().map(read).collect();
        contents.sort();
        contents
    }
}

#[tokio::test]
async fn equal_content_is_stored_once() {
    let fixture = Fixture::new();
    fixture.write("a", "same");
    fixture.command(1, || fixture.write("b", "same")).await;
    assert_eq!(fixture.stored(), ["same"]);
}

#[tokio::test]
async fn a_sweep_keeps_what_the_project_and_the_changes_need() {
    let fixture = Fixture::new();
    fixture.write("a", "the owner's first");
    fixture.command(1, || {}).await;
    fixture.write("a", "the owner's second");
    fixture.command(2, || fixture.write("a", "written")).await;
    fixture.journal.sweep(u64::MAX);
    assert_eq!(fixture.stored(), ["the owner's second", "written"]);
}

#[tokio::test]
async fn a_sweep_drops_the_oldest_changes_past_its_limit() {
    let fixture = Fixture::new();
    for job in 1..=3 {
        let content = job.to_string();
        fixture.command(job, || fixture.write("a", &content)).await;
    }
    fixture.journal.sweep(0);
    assert_eq!(fixture.stored(), ["2", "3"]);
    let kept: Vec<ChangeId> = fixture.journal.recent(9).iter().map(|own| own.id).collect();
    assert_eq!(kept, [ChangeId(3)]);
}

#[tokio::test]
async fn content_that_has_gone_from_the_store_is_said_to_be_lost() {
    let fixture = Fixture::new();
    fixture.write("a", "old");
    let lose_and_write = || {
        fs::remove_dir_all(fixture.state.join("checkpoints/content")).unwrap();
        fixture.write("a", "new");
    };
    let notice = fixture.command(1, lose_and_write).await.notice.unwrap();
    assert!(notice.ends_with("cannot be undone: a."), "{notice}");
}

#[tokio::test]
async fn a_commands_second_write_to_a_binary_file_is_a_change_of_its_own() {
    let fixture = Fixture::new();
    fixture.write("a", "\0old");
    let first = fixture.command(1, || fixture.write("a", "\0one")).await;
    let second = fixture.command(1, || fixture.write("a", "\0two")).await;
    assert_eq!(first.change, Some(ChangeId(1)));
    assert_eq!(second.change, Some(ChangeId(2)));
}
