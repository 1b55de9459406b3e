//! One chat's shells: their names and folders, and what the chat has been shown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::bookmarks::Bookmarks;
use super::excerpt::{OutputView, Page, Seen};
use super::guards::ChatGuards;
use super::job::Job;
use super::record::{JobId, JobRecord};
use super::session::{FolderListener, ShellSession};
use super::slot::{ShellKey, ShellSlot};
use super::state::NamesListener;
use super::wait::{WaitOptions, wait};
use crate::text;

/// From this many slots on, the empty ones are dropped.
const REMEMBERED_SLOTS: usize = 64;
const REMEMBERED_JOBS: usize = 256;
/// However small the budget, there is room for some output beside the note on what was left out.
const SMALLEST_BUDGET: usize = 100;

/// The shells of one chat, and how much of each job's output it has read.
pub struct ChatShells {
    pub chat: String,
    pub(super) guards: ChatGuards,
    slots: Mutex<BTreeMap<ShellKey, Arc<ShellSlot>>>,
    bookmarks: Arc<Bookmarks>,
    seen: Mutex<BTreeMap<JobId, Seen>>,
    /// Jobs that this chat started and has not yet seen end.
    unannounced: Mutex<Vec<Arc<Job>>>,
}

/// One shell, as `shell_list` shows it.
pub struct ShellSummary {
    pub name: String,
    pub folder: PathBuf,
    /// A shell that is not open starts again with its next command.
    pub is_open: bool,
    /// The command that it is running.
    pub running: Option<JobRecord>,
}

/// A job's state after a wait, and the part of its output to show.
pub struct JobReport {
    pub record: JobRecord,
    /// Whether the command seems to wait for input.
    pub waiting: bool,
    pub body: String,
    /// Whether `body` ends with the screen of a full-screen program.
    pub is_screen: bool,
    /// Where the next page starts, if `body` is a page and not the last.
    pub next_offset: Option<u64>,
    /// Why the log cannot be written.
    pub log_fault: Option<String>,
}

impl ChatShells {
    /// Does not touch the disk.
    pub(super) fn new(chat: &str, bookmarks_file: PathBuf) -> Self {
        Self {
            chat: chat.to_owned(),
            guards: ChatGuards::default(),
            slots: Mutex::default(),
            bookmarks: Arc::new(Bookmarks::new(bookmarks_file)),
            seen: Mutex::default(),
            unannounced: Mutex::default(),
        }
    }

    /// Waits as `options` say, then reports what is new to this chat, or the log from `offset` on.
    pub async fn follow(
        &self,
        job: &Arc<Job>,
        offset: Option<u64>,
        options: &WaitOptions<'_>,
        budget: usize,
    ) -> JobReport {
        let seen = offset.map_or_else(|| self.seen_of(job.id), Seen::up_to);
        let waiting = wait(job, &seen, options).await;

        let view = OutputView::of(&job.output);
        let page = match offset {
            Some(offset) => view.page(offset, budget.max(SMALLEST_BUDGET)),
            // Another call may have shown more during the wait, so `seen` is looked up again.
            None => Page {
                text: unseen_text(&view, &self.seen_of(job.id), budget),
                next_offset: None,
            },
        };
        if page.next_offset.is_none() {
            self.mark_seen(job.id, view.seen());
        }
        if view.record.end.is_some() {
            self.unannounced.lock().retain(|other| other.id != job.id);
        }
        JobReport {
            waiting,
            body: page.text,
            is_screen: offset.is_none() && view.screen.is_some(),
            next_offset: page.next_offset,
            record: view.record,
            log_fault: view.log_fault,
        }
    }

    /// The jobs that have ended since a result showed them running. Each is given once.
    pub fn take_finished(&self) -> Vec<JobRecord> {
        let seen = self.seen.lock();
        let is_news = |job: &mut Arc<Job>| job.has_ended() && seen.contains_key(&job.id);
        self.unannounced
            .lock()
            .extract_if(.., is_news)
            .map(|job| job.record())
            .collect()
    }

    /// What the chat and the owner should be told about its sandbox. Each report is given once.
    pub fn take_guard_reports(&self) -> Vec<String> {
        self.guards.take_reports(|| self.is_at_work())
    }

    /// Makes `folder` the one in which the named shell runs its next command.
    pub fn move_shell(&self, name: &str, folder: &Path) {
        if self.has_bookmark(name) {
            self.bookmarks.set(name, folder);
        }
    }

    /// The folder of the named shell, if it has ever run.
    pub fn folder_of(&self, name: &str) -> Option<PathBuf> {
        self.bookmarks
            .get(name)
            .or_else(|| Some(self.named_session(name)?.folder()))
    }

    /// The open shells, and the named ones that can start again, in the order of their names.
    pub fn list(&self) -> Vec<ShellSummary> {
        let mut bookmarks = self.bookmarks.all();
        let mut shells = Vec::new();
        for slot in self.slots() {
            let Some(session) = slot.open_session() else {
                continue;
            };
            let bookmark = match &slot.key {
                ShellKey::Named(name) => bookmarks.remove(name),
                ShellKey::Ephemeral(_) | ShellKey::Retired(..) => None,
            };
            shells.push(ShellSummary {
                name: slot.key.to_string(),
                folder: bookmark.unwrap_or_else(|| session.folder()),
                is_open: true,
                running: session.running().map(|output| output.record()),
            });
        }
        shells.extend(bookmarks.into_iter().map(|(name, folder)| ShellSummary {
            name,
            folder,
            is_open: false,
            running: None,
        }));
        shells.sort_by(|one, other| one.name.cmp(&other.name));
        shells
    }

    /// Whether a command is starting or running, or something that one left behind is.
    pub fn is_at_work(&self) -> bool {
        let is_busy = |session: Arc<ShellSession>| {
            session.running().is_some() || session.has_background_processes()
        };
        // In this order, since a slot stays reserved until its command runs.
        self.slots()
            .iter()
            .any(|slot| slot.is_reserved() || slot.open_session().is_some_and(is_busy))
    }

    /// The slot for `key`, which is made if there is none.
    pub(super) fn slot(&self, key: ShellKey) -> Arc<ShellSlot> {
        let is_crowded = self.slots.lock().len() >= REMEMBERED_SLOTS;
        if is_crowded {
            self.drop_unused_slots();
        }
        self.slots
            .lock()
            .entry(key)
            .or_insert_with_key(|key| Arc::new(ShellSlot::new(key.clone())))
            .clone()
    }

    pub(super) fn slots(&self) -> Vec<Arc<ShellSlot>> {
        self.slots.lock().values().cloned().collect()
    }

    pub(super) fn open_sessions(&self) -> Vec<Arc<ShellSession>> {
        let slots = self.slots();
        slots
            .iter()
            .filter_map(|slot| slot.open_session())
            .collect()
    }

    pub(super) fn named_session(&self, name: &str) -> Option<Arc<ShellSession>> {
        let key = ShellKey::Named(name.to_owned());
        self.slots.lock().get(&key)?.open_session()
    }

    pub(super) fn bookmarks(&self) -> &Bookmarks {
        &self.bookmarks
    }

    /// What keeps the names of a shell's variables in its bookmark up to date.
    pub(super) fn names_listener(&self, name: &str) -> NamesListener {
        let bookmarks = self.bookmarks.clone();
        let name = name.to_owned();
        Box::new(move |variables| {
            bookmarks.set_variables(&name, variables);
        })
    }

    /// Whether a shell of this name has run, perhaps before a restart.
    pub(super) fn has_bookmark(&self, name: &str) -> bool {
        self.bookmarks.get(name).is_some()
    }

    /// What keeps a shell's bookmark up to date. An ephemeral shell has none.
    pub(super) fn folder_listener(&self, key: &ShellKey) -> FolderListener {
        let ShellKey::Named(name) = key.clone() else {
            return Arc::new(|_: &Path| {});
        };
        let bookmarks = self.bookmarks.clone();
        Arc::new(move |folder: &Path| bookmarks.set(&name, folder))
    }

    /// Has [`Self::take_finished`] report the end of `job`, unless a result shows it first.
    pub(super) fn announce_when_ended(&self, job: Arc<Job>) {
        self.unannounced.lock().push(job);
    }

    /// The slot of a shell that can start again holds its variables, so it stays.
    fn drop_unused_slots(&self) {
        let bookmarks = self.bookmarks.all();
        self.slots.lock().retain(|key, slot| {
            let can_restart = matches!(key, ShellKey::Named(name) if bookmarks.contains_key(name));
            can_restart || Arc::strong_count(slot) > 1 || slot.open_session().is_some()
        });
    }

    fn seen_of(&self, job: JobId) -> Seen {
        self.seen.lock().get(&job).cloned().unwrap_or_default()
    }

    /// Makes room by forgetting the oldest job whose end is not still to be announced.
    fn mark_seen(&self, job: JobId, seen: Seen) {
        let mut by_job = self.seen.lock();
        by_job.insert(job, seen);
        if by_job.len() <= REMEMBERED_JOBS {
            return;
        }
        let unannounced = self.unannounced.lock();
        let is_needed = |id: &JobId| *id == job || unannounced.iter().any(|it| it.id == *id);
        let oldest = by_job.keys().copied().find(|id| !is_needed(id));
        if let Some(oldest) = oldest {
            by_job.remove(&oldest);
        }
    }
}

/// The output after `seen`, then the screen of a full-screen program, which gets the budget first.
fn unseen_text(view: &OutputView<'_>, seen: &Seen, budget: usize) -> String {
    let from = view.first_unseen(seen);
    let budget_less = |used: usize| budget.saturating_sub(used).max(SMALLEST_BUDGET);
    let Some(screen) = &view.screen else {
        return view.start_and_end(from, budget_less(0));
    };
    let screen = text::clip(screen, budget_less(SMALLEST_BUDGET + 1));
    let printed = view.start_and_end(from, budget_less(screen.len() + 1));
    if printed.trim().is_empty() {
        screen.into_owned()
    } else {
        format!("{}\n{screen}", printed.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_is_about_to_start_counts_as_work() {
        let chat_shells = ChatShells::new("chat", PathBuf::new());
        let slot = chat_shells.slot(ShellKey::Ephemeral(JobId(1)));
        assert!(!chat_shells.is_at_work());
        let _reservation = slot.reservation.try_lock().unwrap();
        assert!(chat_shells.is_at_work());
    }

    #[test]
    fn no_name_reaches_the_slot_of_an_ephemeral_shell() {
        let chat_shells = ChatShells::new("chat", PathBuf::new());
        let ephemeral = chat_shells.slot(ShellKey::Ephemeral(JobId(7)));
        let named = chat_shells.slot(ShellKey::Named(ephemeral.key.to_string()));
        assert!(!Arc::ptr_eq(&ephemeral, &named));
    }

    #[test]
    fn the_end_of_a_job_is_announced_however_many_commands_came_after_it() {
        use super::super::output::JobOutput;
        use super::super::record::End;

        let folder = tempfile::tempdir().unwrap();
        let output = JobOutput::create(folder.path().to_owned(), JobRecord::for_tests(JobId(1)));
        let server = Arc::new(Job::new(output, std::sync::Weak::new()));
        let chat_shells = ChatShells::new("chat", PathBuf::new());
        chat_shells.announce_when_ended(server.clone());
        for id in 1..=2 * REMEMBERED_JOBS as u64 {
            chat_shells.mark_seen(JobId(id), Seen::default());
        }
        let end = End {
            status: 1,
            remark: None,
            change: None,
        };
        server.output.finish(end, folder.path());
        assert_eq!(chat_shells.take_finished().len(), 1);
        assert_eq!(chat_shells.seen.lock().len(), REMEMBERED_JOBS);
    }
}
