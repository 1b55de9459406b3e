//! Files that pages send. They wait in Longarm's own folder until a call saves them under the file policy.

use std::fs::File;
use std::path::PathBuf;

use chromiumoxide::cdp::browser_protocol::browser::CancelDownloadParams;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::chrome::{CdpSession, Event};
use crate::failure::{IoContext, Result, failure};
use crate::text;
use crate::web::DOWNLOAD_LIMIT;

/// How many may wait to be saved.
const MAX_WAITING: usize = 20;

pub struct Download {
    /// One name, with no folder.
    pub name: String,
    /// `None` while it is still arriving.
    pub content: Option<Result<File>>,
}

pub struct Downloads {
    folder: PathBuf,
    transfers: watch::Sender<Vec<Transfer>>,
}

struct Transfer {
    id: String,
    chat: String,
    name: String,
    /// Whether it arrived whole, once it has ended.
    is_whole: Option<bool>,
}

impl Downloads {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            transfers: watch::Sender::default(),
        }
    }

    pub fn begin(&self, chat: Option<String>, browser: &CdpSession, event: &Event) {
        let id = event.text("/guid").to_owned();
        let Some(chat) = chat.filter(|_| self.transfers.borrow().len() < MAX_WAITING) else {
            return browser.send_no_wait(CancelDownloadParams::new(id));
        };
        let name = event.text("/suggestedFilename").replace(['/', '\\'], "_");
        let name = Some(name.trim_start_matches('.'))
            .filter(|name| !name.is_empty())
            .unwrap_or("download")
            .to_owned();
        self.transfers.send_modify(|transfers| {
            transfers.push(Transfer {
                id,
                chat,
                name,
                is_whole: None,
            })
        });
    }

    pub fn advance(&self, browser: &CdpSession, event: &Event) {
        let (id, state) = (event.text("/guid"), event.text("/state"));
        if ["receivedBytes", "totalBytes"]
            .iter()
            .any(|key| event.params[key].as_f64() > Some(DOWNLOAD_LIMIT as f64))
        {
            browser.send_no_wait(CancelDownloadParams::new(id));
        }
        if state != "inProgress" {
            self.transfers.send_modify(|transfers| {
                match transfers.iter_mut().find(|transfer| transfer.id == id) {
                    Some(transfer) => transfer.is_whole = Some(state == "completed"),
                    // It ended before it could be cancelled, or else left no file.
                    None => drop(std::fs::remove_file(self.folder.join(id))),
                }
            });
        }
    }

    /// Waits for a chat's downloads, and hands over those that have ended.
    pub async fn collect(&self, chat: &str, deadline: Instant) -> Vec<Download> {
        let have_ended = |transfers: &Vec<Transfer>| {
            transfers
                .iter()
                .all(|one| one.chat != chat || one.is_whole.is_some())
        };
        // One that is still arriving is reported as such.
        let _ = timeout_at(deadline, self.transfers.subscribe().wait_for(have_ended)).await;
        let mut downloads = Vec::new();
        self.transfers.send_modify(|transfers| {
            for transfer in transfers.iter().filter(|transfer| transfer.chat == chat) {
                let content = transfer
                    .is_whole
                    .map(|is_whole| self.take_file(&transfer.id, is_whole));
                downloads.push(Download {
                    name: transfer.name.clone(),
                    content,
                });
            }
            transfers.retain(|transfer| transfer.chat != chat || transfer.is_whole.is_none());
        });
        downloads
    }

    pub fn forget(&self, chat: &str, browser: &CdpSession) {
        self.transfers.send_modify(|transfers| {
            for transfer in transfers.extract_if(.., |transfer| transfer.chat == chat) {
                browser.send_no_wait(CancelDownloadParams::new(transfer.id.clone()));
                drop(self.take_file(&transfer.id, true));
            }
        });
    }

    fn take_file(&self, id: &str, is_whole: bool) -> Result<File> {
        if !is_whole {
            return Err(failure!(
                Failed,
                "it broke off, or is over {}.",
                text::size(DOWNLOAD_LIMIT)
            ));
        }
        let path = self.folder.join(id);
        File::open(&path)
            .and_then(|file| std::fs::remove_file(&path).map(|()| file))
            .context("open", &path)
    }
}
