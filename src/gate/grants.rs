//! Standing approvals. Those for a chat end with the server; the others are kept in a file.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Permission, is_within};
use crate::config::store::{self, Stored};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: u64,
    pub row: Permission,
    pub reach: GrantScope,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "of")]
pub enum GrantScope {
    Chat(String),
    Project(PathBuf),
    Everywhere,
}

pub struct Grants {
    file: PathBuf,
    held: GrantFile,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct GrantFile {
    last_id: u64,
    grants: Vec<Grant>,
}

impl Stored for GrantFile {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

impl Grants {
    pub fn load(state: &Path) -> io::Result<Self> {
        let file = state.join("grants.json");
        let held = store::read(&file).map_err(|error| {
            io::Error::other(format!(
                "cannot read {} ({error}); restore it, or delete it to end all grants",
                file.display()
            ))
        })?;
        Ok(Self {
            file,
            held: held.unwrap_or_default(),
        })
    }

    pub fn all(&self) -> &[Grant] {
        &self.held.grants
    }

    /// The grants that hold for a chat which works in `project`.
    pub fn held_by(&self, chat: &str, project: &Path) -> impl Iterator<Item = &Grant> {
        self.held
            .grants
            .iter()
            .filter(move |grant| match &grant.reach {
                GrantScope::Chat(holder) => holder == chat,
                GrantScope::Project(folder) => is_within(project, folder),
                GrantScope::Everywhere => true,
            })
    }

    pub fn add(&mut self, row: Permission, reach: GrantScope) -> io::Result<Grant> {
        if let Some(same) = self
            .held
            .grants
            .iter()
            .find(|grant| grant.row == row && grant.reach == reach)
        {
            return Ok(same.clone());
        }
        let grant = Grant {
            id: self.held.last_id + 1,
            row,
            reach,
        };
        let grants = self.held.grants.iter().chain([&grant]).cloned().collect();
        self.replace(GrantFile {
            last_id: grant.id,
            grants,
        })?;
        Ok(grant)
    }

    /// A number for an OAuth grant, which `longarm revoke` takes like any other.
    pub fn reserve_id(&mut self) -> io::Result<u64> {
        self.replace(GrantFile {
            last_id: self.held.last_id + 1,
            ..self.held.clone()
        })
        .map(|()| self.held.last_id)
    }

    pub fn revoke(&mut self, id: u64) -> io::Result<Option<Grant>> {
        let (ended, grants): (Vec<_>, _) = self
            .held
            .grants
            .iter()
            .cloned()
            .partition(|grant| grant.id == id);
        self.replace(GrantFile {
            last_id: self.held.last_id,
            grants,
        })?;
        Ok(ended.into_iter().next())
    }

    pub fn forget_chat(&mut self, chat: &str) {
        self.held
            .grants
            .retain(|grant| !matches!(&grant.reach, GrantScope::Chat(holder) if holder == chat));
    }

    fn replace(&mut self, held: GrantFile) -> io::Result<()> {
        let mut lasting = held.clone();
        lasting
            .grants
            .retain(|grant| !matches!(grant.reach, GrantScope::Chat(_)));
        store::write(&self.file, &lasting)?;
        self.held = held;
        Ok(())
    }
}

impl Grant {
    pub fn describe(&self) -> String {
        let reach = match &self.reach {
            GrantScope::Chat(chat) => format!("for the chat {chat}"),
            GrantScope::Project(folder) => format!("in {}", folder.display()),
            GrantScope::Everywhere => "for every chat".to_owned(),
        };
        crate::text::one_line(&format!("{}, {reach}", self.row))
    }
}
