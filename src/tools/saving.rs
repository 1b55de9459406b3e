//! Saving a download. It arrives between the gate and the commit, so that it holds up no other change.

use std::fs::File;

use super::Call;
use super::change::write;
use crate::failure::{Result, fail};
use crate::files::{CheckedPath, Content, Plan};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;

pub struct Saving {
    pub place: CheckedPath,
    pub effects: Vec<Effect>,
}

impl Saving {
    pub async fn plan(call: &Call, place: CheckedPath) -> Result<Self> {
        let effects = write(
            call,
            place.clone(),
            Plan::overwrite,
            Content::Bytes(Vec::new()),
        )
        .await?
        .effects;
        Ok(Self { place, effects })
    }

    /// `permit` covers [`Self::effects`].
    pub async fn commit(self, call: &Call, file: File, permit: Permit) -> Result<Reply> {
        let save = write(
            call,
            self.place.clone(),
            Plan::overwrite,
            Content::Download(file),
        )
        .await?;
        if !save.effects.iter().all(|effect| permit.covers(effect)) {
            fail!(
                Conflict,
                "{} or its folder changed during the download, and was left as it is. Send the call again.",
                self.place.path().display()
            );
        }
        (save.run)(permit).await
    }
}
