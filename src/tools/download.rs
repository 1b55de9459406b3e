//! Saving a download as a file.
//!
//! A planned change holds the journal's lock, and a download may be slow. So the write is planned
//! twice: once with no content, to learn its effects for the gate, and again when the content has
//! arrived. No other change waits in between.

use std::fs::File;

use super::Call;
use super::planning::{WriteMode, plan_write};
use crate::failure::{Result, fail};
use crate::files::{CheckedPath, Content};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;

/// Where a download is to be saved, and the effects of saving it there.
pub struct Destination {
    pub target: CheckedPath,
    pub effects: Vec<Effect>,
}

impl Destination {
    pub async fn plan(call: &Call, target: CheckedPath) -> Result<Self> {
        let empty = Content::Bytes(Vec::new());
        let write = plan_write(call, target.clone(), WriteMode::Overwrite, empty).await?;
        Ok(Self {
            target,
            effects: write.effects,
        })
    }

    /// `permit` covers [`Self::effects`].
    pub async fn save(self, call: &Call, download: File, permit: Permit) -> Result<Reply> {
        let content = Content::Download(download);
        let write = plan_write(call, self.target.clone(), WriteMode::Overwrite, content).await?;
        if !write.effects.iter().all(|effect| permit.covers(effect)) {
            fail!(
                Conflict,
                "{} or its folder changed during the download, and was left as it is. Send the \
                 call again.",
                self.target.path().display()
            );
        }
        (write.run)(permit).await
    }
}
