//! Files that pages send. They wait in Longarm's own folder until a call saves them under the file
//! policy.

use std::fs::File;
use std::path::{Path, PathBuf};

use chromiumoxide::cdp::browser_protocol::browser::CancelDownloadParams;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::tab::Tab;
use crate::chrome::{CdpSession, DownloadBegin, DownloadProgress, DownloadState};
use crate::config::store;
use crate::failure::{IoContext, Result, failure};
use crate::text;
use crate::web::DOWNLOAD_LIMIT;

/// How many may wait to be saved.
const MAX_WAITING: usize = 20;

/// A file that a page has sent to a chat.
pub struct Download {
    /// One name, with no folder.
    pub name: String,
    /// `None` while it is still arriving.
    pub content: Option<Result<File>>,
}

/// The downloads of all chats that no call has yet collected.
pub struct Downloads {
    folder: PathBuf,
    transfers: watch::Sender<Vec<Transfer>>,
}

#[derive(Clone)]
struct Transfer {
    /// Chrome's id for it, and the name of its file in the folder.
    guid: String,
    chat: String,
    name: String,
    state: DownloadState,
}

impl Downloads {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            transfers: watch::Sender::default(),
        }
    }

    /// Cancels the download if its tab has no chat, or if too many are waiting.
    pub fn begin(&self, tab: Option<&Tab>, browser: &CdpSession, download: DownloadBegin) {
        let has_room = self.transfers.borrow().len() < MAX_WAITING;
        if has_room && let Some(chat) = tab.and_then(Tab::chat) {
            let transfer = Transfer {
                guid: download.guid,
                chat,
                name: safe_name(download.suggested_filename),
                state: DownloadState::InProgress,
            };
            self.transfers.send_modify(|all| all.push(transfer));
            return;
        }
        browser.send_no_wait(CancelDownloadParams::new(download.guid));
        if let Some(tab) = tab {
            let note = format!(
                "Downloads were cancelled, because {MAX_WAITING} were already waiting to be saved. \
                 Start the missing ones again."
            );
            tab.update(|state| state.log.add_note(note));
        }
    }

    /// Cancels the download if it is too big, and records its end.
    pub fn advance(&self, browser: &CdpSession, progress: &DownloadProgress) {
        let limit = Some(DOWNLOAD_LIMIT as f64);
        if progress.received_bytes > limit || progress.total_bytes > limit {
            browser.send_no_wait(CancelDownloadParams::new(progress.guid.clone()));
        }
        if progress.state == DownloadState::InProgress {
            return;
        }
        let is_wanted = self.transfers.send_if_modified(|all| {
            let Some(transfer) = all.iter_mut().find(|one| one.guid == progress.guid) else {
                return false;
            };
            transfer.state = progress.state;
            true
        });
        if !is_wanted {
            // It may have ended before it could be cancelled.
            let path = self.folder.join(&progress.guid);
            tokio::task::spawn_blocking(move || remove_unwanted(&path));
        }
    }

    /// Waits for a chat's downloads. Those that have ended are handed over and forgotten.
    pub async fn collect(&self, chat: &str, deadline: Instant) -> Vec<Download> {
        let is_arriving = |one: &Transfer| one.state == DownloadState::InProgress;
        let have_ended =
            |all: &Vec<Transfer>| !all.iter().any(|one| one.chat == chat && is_arriving(one));
        // One that is still arriving at the deadline is reported as such.
        let _ = timeout_at(deadline, self.transfers.subscribe().wait_for(have_ended)).await;
        let mut of_chat: Vec<Transfer> = Vec::new();
        self.transfers.send_modify(|all| {
            of_chat.extend(all.iter().filter(|one| one.chat == chat).cloned());
            all.retain(|one| one.chat != chat || is_arriving(one));
        });
        of_chat.into_iter().map(|one| self.hand_over(one)).collect()
    }

    /// Cancels a chat's downloads, and deletes their files.
    pub fn discard(&self, chat: &str, browser: &CdpSession) {
        let mut of_chat: Vec<Transfer> = Vec::new();
        self.transfers
            .send_modify(|all| of_chat.extend(all.extract_if(.., |one| one.chat == chat)));
        for transfer in of_chat {
            browser.send_no_wait(CancelDownloadParams::new(transfer.guid.clone()));
            remove_unwanted(&self.folder.join(&transfer.guid));
        }
    }

    fn hand_over(&self, transfer: Transfer) -> Download {
        let content = match transfer.state {
            DownloadState::InProgress => None,
            DownloadState::Completed => Some(open_and_unlink(&self.folder.join(&transfer.guid))),
            DownloadState::Failed => {
                let limit = text::size(DOWNLOAD_LIMIT);
                Some(Err(failure!(Failed, "it broke off, or is over {limit}.")))
            }
        };
        Download {
            name: transfer.name,
            content,
        }
    }
}

/// The page chose the name, so it must neither lead to another folder nor hide the file.
fn safe_name(suggested: Option<String>) -> String {
    let flattened = suggested.map(|name| name.replace(['/', '\\'], "_"));
    match flattened
        .as_deref()
        .map(|name| name.trim_start_matches('.'))
    {
        None | Some("") => "download".to_owned(),
        Some(name) => name.to_owned(),
    }
}

fn open_and_unlink(path: &Path) -> Result<File> {
    let file = File::open(path).context("open", path)?;
    std::fs::remove_file(path).context("open", path)?;
    Ok(file)
}

fn remove_unwanted(path: &Path) {
    if let Err(error) = store::unless_missing(std::fs::remove_file(path)) {
        tracing::debug!("cannot delete an unwanted download: {error}");
    }
}
