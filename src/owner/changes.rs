//! The owner's requests about changes to files: whole diffs, and undo.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::handlers::{Handler, audited, tell_chat};
use super::requests::{GetDiff, Undo, UndoChat};
use super::shown::{shown_line, shown_text};
use crate::app::App;
use crate::blocking::blocking;
use crate::config::PolicyChoice;
use crate::failure::{Result, fail, failure};
use crate::files::{Author, ChangeId, Header, Plan, Review, Reviewed, undone_changes};
use crate::gate::{Policy, Scope};
use crate::text;

/// Stands for the chat in the owner's own changes.
const OWNER: &str = "owner";
const SUMMARY_LIMIT: usize = 1000;

/// Every change that the journal keeps.
pub struct History {
    /// Newest first.
    headers: Vec<Header>,
    pub undone: HashSet<ChangeId>,
}

/// A change, as the owner sees it listed.
#[derive(Serialize, Deserialize)]
pub struct ChangeSummary {
    pub id: ChangeId,
    pub time: Timestamp,
    pub tool: String,
    pub summary: String,
    pub by_owner: bool,
    /// The changes that it takes back, if it is an undo.
    pub undoes: Vec<ChangeId>,
    pub undone: bool,
    pub reversible: bool,
    /// Why somebody else's edits may be in it.
    pub doubt: Option<String>,
}

/// A page of the diff of one change, or of a chat's net diff.
#[derive(Serialize, Deserialize)]
pub struct DiffPage {
    /// Absent for a change whose chat is no longer known.
    pub chat: Option<String>,
    /// Absent for a chat's net diff.
    pub change: Option<ChangeSummary>,
    /// The newest change that a net diff takes into account.
    pub last: Option<ChangeId>,
    pub review: Review,
}

impl History {
    pub fn read(app: &App) -> Self {
        let headers = app.journal().recent(usize::MAX);
        let undone = undone_changes(&headers);
        Self { headers, undone }
    }

    /// A chat's changes, and anybody's undos of them. Oldest first.
    pub fn of_chat(&self, chat: &str) -> Vec<&Header> {
        let mut ids = HashSet::new();
        let mut found = Vec::new();
        for header in self.headers.iter().rev() {
            if header.chat == chat || header.undone().any(|id| ids.contains(&id)) {
                ids.insert(header.id);
                found.push(header);
            }
        }
        found
    }

    pub fn last_of_chat(&self, chat: &str) -> Option<ChangeId> {
        self.of_chat(chat).last().map(|header| header.id)
    }

    pub fn summary(&self, app: &App, header: &Header) -> ChangeSummary {
        let doubt = header.command.as_ref().and_then(|command| command.doubt);
        let mut undoes: Vec<ChangeId> = header.undone().collect();
        undoes.sort_unstable();
        ChangeSummary {
            id: header.id,
            time: header.time,
            tool: header.tool.clone(),
            summary: shown_line(app, &header.summary, SUMMARY_LIMIT),
            by_owner: header.chat == OWNER,
            undoes,
            undone: self.undone.contains(&header.id),
            reversible: header.reversible,
            doubt: doubt.map(|doubt| doubt.to_string()),
        }
    }

    fn header(&self, id: ChangeId) -> Option<&Header> {
        self.headers.iter().find(|header| header.id == id)
    }

    /// The chat that made a change or, for the owner's undo, the change that it took back.
    fn chat_behind(&self, id: ChangeId) -> Option<&str> {
        let mut header = self.header(id)?;
        while header.chat == OWNER {
            let earlier = header.undoes.filter(|earlier| *earlier < header.id)?;
            header = self.header(earlier)?;
        }
        Some(&header.chat)
    }

    fn latest_chat(&self) -> Result<&str> {
        match self.headers.iter().find(|header| header.chat != OWNER) {
            Some(header) => Ok(&header.chat),
            None => fail!(NotFound, "no chat has changed a file yet."),
        }
    }
}

impl Handler for GetDiff {
    async fn run(self, control: &Control) -> Result<DiffPage> {
        let app = &control.app;
        let history = History::read(app);
        let named = self.chat.map(|start| control.chats.find(app, &start));
        let named = named.transpose()?.map(|chat| chat.id);
        let mut page = match self.change {
            Some(id) => change_diff(app, &history, id, named.as_deref(), self.skip)?,
            None => {
                let chat = match named {
                    Some(chat) => chat,
                    None => history.latest_chat()?.to_owned(),
                };
                DiffPage {
                    change: None,
                    last: history.last_of_chat(&chat),
                    review: app.journal().review(Reviewed::Chat(&chat), self.skip)?,
                    chat: Some(chat),
                }
            }
        };
        for file in &mut page.review.files {
            file.heading = shown_text(app, &file.heading);
            file.hunks = shown_text(app, &file.hunks);
        }
        Ok(page)
    }
}

impl Handler for Undo {
    async fn run(self, control: &Control) -> Result<String> {
        let app = control.app.clone();
        let scope = unrestricted_scope(&app)?;
        let mut plan = app.journal().plan(scope).await;
        blocking(move || {
            let chosen = self.change.map_or_else(|| plan.last_change(None), Ok);
            let undone = match chosen.and_then(|id| plan.undo(id).map(|()| id)) {
                Ok(id) => id,
                Err(refusal) => {
                    let summary = self.change.map(|id| format!("change {id}"));
                    let summary = summary.unwrap_or_else(|| "the last change".to_owned());
                    return audited(&app, "undo", summary, || Err(refusal));
                }
            };
            let history = History::read(&app);
            let what = format!("change {undone}");
            commit_undo(&app, plan, history.chat_behind(undone), &what)
        })
        .await
    }
}

impl Handler for UndoChat {
    async fn run(self, control: &Control) -> Result<String> {
        let app = control.app.clone();
        let chat = control.chats.find(&app, &self.chat)?.id;
        let last_seen = self.last;
        let scope = unrestricted_scope(&app)?;
        let mut plan = app.journal().plan(scope).await;
        blocking(move || {
            // The plan holds the journal's lock, so no change can come after this look.
            let history = History::read(&app);
            if last_seen.is_some() && last_seen != history.last_of_chat(&chat) {
                fail!(
                    Conflict,
                    "nothing was undone, since there are newer changes than those you saw. Look \
                     at them first."
                );
            }
            let is_in_effect = |header: &Header| {
                header.chat == chat
                    && header.undoes.is_none()
                    && !history.undone.contains(&header.id)
            };
            if !history.headers.iter().any(is_in_effect) {
                fail!(NotFound, "the chat {chat} has no change left to undo.");
            }
            let oldest = history.headers.last().map(|header| header.id);
            let oldest = oldest.unwrap_or_default();
            let taken = plan.undo_since(&chat, oldest)?;
            let what = match taken.as_slice() {
                [only] => format!("change {only}"),
                all => format!("{} changes of the chat {chat}", all.len()),
            };
            let mut report = commit_undo(&app, plan, Some(&chat), &what)?;
            if oldest > ChangeId(1) {
                report += &format!("\nAny before change {oldest} are no longer kept, and stay.");
            }
            Ok(report)
        })
        .await
    }
}

fn change_diff(
    app: &App,
    history: &History,
    id: ChangeId,
    named_chat: Option<&str>,
    skip: usize,
) -> Result<DiffPage> {
    let review = app.journal().review(Reviewed::Change(id), skip)?;
    if let Some(chat) = named_chat
        && history.of_chat(chat).iter().all(|header| header.id != id)
    {
        fail!(
            NotFound,
            "change {id} is not one of the chat {chat}. Leave the chat out to see it."
        );
    }
    Ok(DiffPage {
        chat: history.chat_behind(id).map(str::to_owned),
        change: history.header(id).map(|own| history.summary(app, own)),
        last: None,
        review,
    })
}

/// Makes a planned undo of `what`, and tells `chat`, whose work that was.
fn commit_undo(app: &App, plan: Plan, chat: Option<&str>, what: &str) -> Result<String> {
    let diff = plan.diff();
    let gate = app.gate();
    let (mut audit_guard, permit) = gate.owner_acts("undo", diff.summary(), &plan.effects())?;
    if let Some(chat) = chat {
        audit_guard.concern(chat);
    }
    let author = Author {
        chat: OWNER.to_owned(),
        tool: "undo".to_owned(),
    };
    let made = audit_guard.close(plan.commit(author, &diff, &permit))?;
    if let Some(chat) = chat {
        let notice = format!(
            "The owner undid {what}, as change {made}: {}. Read those files again before you \
             edit them, and ask before you redo it.",
            text::clip(&diff.summary(), SUMMARY_LIMIT)
        );
        tell_chat(app, chat, notice);
    }
    Ok(format!(
        "Undid {what}, as change {made}.\n{}",
        diff.brief().trim_end()
    ))
}

/// The owner is not held to what the model may touch.
fn unrestricted_scope(app: &App) -> Result<Scope> {
    let policy = Policy::load(&PolicyChoice::Preset("full"), &[])
        .map_err(|error| failure!(Failed, "{error}."))?;
    let workspace = &app.chats().workspace;
    Ok(Scope {
        policy: Arc::new(policy),
        ..app.gate().scope(OWNER, workspace, workspace)
    })
}
