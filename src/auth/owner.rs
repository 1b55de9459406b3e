//! The owner file. It is read on every remote request and changed under a file lock, so a reset from the command
//! line acts at once, and of many first callers exactly one is bound.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{new_secret, same_secret};
use crate::config::store::{self, Stored};
use crate::redact::KEY_LENGTH;
use crate::text;

#[derive(Clone)]
pub struct Owner {
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct OwnerRecord {
    pub key: String,
    /// The field is required: a file that has lost it is damaged, not unbound.
    #[serde(deserialize_with = "Option::deserialize")]
    pub owner: Option<Binding>,
}

#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub subject: String,
    pub since: Timestamp,
}

impl Stored for OwnerRecord {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

#[derive(Debug)]
pub enum Refusal {
    WrongKey,
    NoSubject,
    OtherSubject,
    Damaged,
}

impl From<io::Error> for Refusal {
    fn from(_: io::Error) -> Self {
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
                "{} is damaged ({cause}), so remote calls are refused; restore it, or run `longarm owner reset`",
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

    pub fn describe(&self) -> io::Result<String> {
        Ok(match self.read()?.and_then(|record| record.owner) {
            Some(Binding { subject, since }) => {
                format!(
                    "{}, since {}",
                    text::one_line(&text::clip(&subject, 200)),
                    text::local_time(since, "%Y-%m-%d %H:%M")
                )
            }
            None => {
                "none yet; the first ChatGPT user to call a tool through the remote URL becomes the owner".to_owned()
            }
        })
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

    /// Admits the owner, binding `subject` as owner if there is none yet. A caller with no `key` has other proof.
    pub fn admit(&self, key: Option<&str>, subject: Option<&str>) -> Result<(), Refusal> {
        let subject = subject
            .filter(|subject| !subject.trim().is_empty())
            .ok_or(Refusal::NoSubject)?;
        let matches = |binding: Binding| {
            same_secret(subject, &binding.subject)
                .then_some(())
                .ok_or(Refusal::OtherSubject)
        };
        let read = || key.map_or_else(|| Ok(self.read()?), |key| self.check_key(key).map(Some));
        if let Some(binding) = read()?.and_then(|record| record.owner) {
            return matches(binding);
        }
        let _lock = store::lock_beside(&self.file)?;
        let record = read()?.unwrap_or(OwnerRecord {
            key: new_secret()?,
            owner: None,
        });
        if let Some(binding) = record.owner {
            return matches(binding);
        }
        let binding = Binding {
            subject: subject.to_owned(),
            since: Timestamp::now(),
        };
        Ok(store::write(
            &self.file,
            &OwnerRecord {
                key: record.key,
                owner: Some(binding),
            },
        )?)
    }

    /// Forgets the owner and changes the key.
    pub fn reset(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        self.write_unbound(new_secret()?).map(drop)
    }

    /// Forgets the owner, so that the next caller who holds the same key is bound.
    pub fn unbind(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        self.read()?
            .map_or(Ok(()), |record| self.write_unbound(record.key).map(drop))
    }

    fn write_unbound(&self, key: String) -> io::Result<String> {
        let record = OwnerRecord { key, owner: None };
        store::write(&self.file, &record)?;
        Ok(record.key)
    }
}
