//! The owner file. It is read on every remote request and changed under a file lock, so a reset
//! from the command line acts at once, and of many first callers exactly one is bound.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{new_secret, same_secret};
use crate::config::store::{self, Stored};
use crate::redact::KEY_LENGTH;
use crate::text;

const NO_OWNER: &str =
    "none yet; the first ChatGPT user to call a tool through the remote URL becomes the owner";

/// The key in the remote URL, and the one ChatGPT user who may use it.
#[derive(Clone)]
pub struct Owner {
    file: PathBuf,
}

/// What the owner file holds.
#[derive(Serialize, Deserialize)]
pub struct OwnerRecord {
    pub key: String,
    /// The field is required: a file that has lost it is damaged, not unbound.
    #[serde(deserialize_with = "Option::deserialize")]
    pub owner: Option<Binding>,
}

/// The ChatGPT user who is the owner.
#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub subject: String,
    pub since: Timestamp,
}

impl Stored for OwnerRecord {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

/// Why a remote caller is not admitted.
#[derive(Debug)]
pub enum Refusal {
    WrongKey,
    NoSubject,
    OtherSubject,
    /// The owner file cannot be used.
    Damaged,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        tracing::debug!("the owner file cannot be used: {}", error.kind());
        Self::Damaged
    }
}

impl Owner {
    pub fn new(state: &Path) -> Self {
        Self {
            file: state.join("owner.json"),
        }
    }

    fn read(&self) -> io::Result<Option<OwnerRecord>> {
        let damaged = |cause: &dyn std::fmt::Display| {
            io::Error::other(format!(
                "{} is damaged ({cause}), so remote calls are refused; restore it, or run \
                 `longarm owner reset`",
                self.file.display()
            ))
        };
        match store::read::<OwnerRecord>(&self.file) {
            Ok(Some(record)) if record.key.len() < KEY_LENGTH => {
                Err(damaged(&"its key is cut short"))
            }
            other => other.map_err(|error| damaged(&error)),
        }
    }

    /// Who the owner is, for `longarm status`.
    pub fn describe(&self) -> io::Result<String> {
        let Some(binding) = self.read()?.and_then(|record| record.owner) else {
            return Ok(NO_OWNER.to_owned());
        };
        let subject = text::one_line(&text::clip(&binding.subject, 200));
        let since = text::local_time(binding.since, "%Y-%m-%d %H:%M");
        Ok(format!("{subject}, since {since}"))
    }

    /// The key in the remote URL, made on first use.
    pub fn key(&self) -> io::Result<String> {
        let _lock = store::lock_beside(&self.file)?;
        match self.read()? {
            Some(record) => Ok(record.key),
            None => self.write_unbound(new_secret()?),
        }
    }

    pub fn check_key(&self, offered: &str) -> Result<OwnerRecord, Refusal> {
        self.read()?
            .filter(|record| same_secret(offered, &record.key))
            .ok_or(Refusal::WrongKey)
    }

    /// Admits the owner, binding `subject` as owner if there is none yet. A caller with no `key`
    /// has other proof.
    pub fn admit(&self, key: Option<&str>, subject: Option<&str>) -> Result<(), Refusal> {
        let subject = subject
            .filter(|subject| !subject.trim().is_empty())
            .ok_or(Refusal::NoSubject)?;
        if let Some(binding) = self.read_with(key)?.and_then(|record| record.owner) {
            return binding.admit(subject);
        }
        // Another first caller may have been bound while this one waited for the lock.
        let _lock = store::lock_beside(&self.file)?;
        let mut record = match self.read_with(key)? {
            Some(record) => record,
            None => OwnerRecord {
                key: new_secret()?,
                owner: None,
            },
        };
        if let Some(binding) = &record.owner {
            return binding.admit(subject);
        }
        record.owner = Some(Binding {
            subject: subject.to_owned(),
            since: Timestamp::now(),
        });
        Ok(store::write(&self.file, &record)?)
    }

    /// Forgets the owner and changes the key.
    pub fn reset(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        self.write_unbound(new_secret()?).map(drop)
    }

    /// Forgets the owner, so that the next caller who holds the same key is bound.
    pub fn unbind(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        if let Some(record) = self.read()? {
            self.write_unbound(record.key)?;
        }
        Ok(())
    }

    /// The record, after checking `key` against it if the caller gave one.
    fn read_with(&self, key: Option<&str>) -> Result<Option<OwnerRecord>, Refusal> {
        match key {
            Some(key) => self.check_key(key).map(Some),
            None => Ok(self.read()?),
        }
    }

    fn write_unbound(&self, key: String) -> io::Result<String> {
        let record = OwnerRecord { key, owner: None };
        store::write(&self.file, &record)?;
        Ok(record.key)
    }
}

impl Binding {
    fn admit(&self, subject: &str) -> Result<(), Refusal> {
        if same_secret(subject, &self.subject) {
            Ok(())
        } else {
            Err(Refusal::OtherSubject)
        }
    }
}
