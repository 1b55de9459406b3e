//! Standing approvals. Those for a chat end with the server; the others are kept in a file.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Permission, is_within};
use crate::config::store::{self, Stored};

/// A standing approval: one reason to ask that the owner has answered in advance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: u64,
    #[serde(rename = "row")]
    pub permission: Permission,
    #[serde(rename = "reach")]
    pub scope: GrantScope,
}

/// Which chats a grant holds for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "of")]
pub enum GrantScope {
    Chat(String),
    /// Those that work in this folder, or below it.
    Project(PathBuf),
    Everywhere,
}

/// Every standing approval of a running server.
pub struct Grants {
    file: PathBuf,
    held: Mutex<GrantFile>,
    /// Puts writers in order, so that `held` need not stay locked while the file is written.
    saving: Mutex<()>,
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
            held: Mutex::new(held.unwrap_or_default()),
            saving: Mutex::new(()),
        })
    }

    pub fn all(&self) -> Vec<Grant> {
        self.held.lock().grants.clone()
    }

    /// The grants that hold for a chat which works in `project`.
    pub fn held_by(&self, chat: &str, project: &Path) -> Vec<Grant> {
        let holds = |grant: &&Grant| match &grant.scope {
            GrantScope::Chat(holder) => holder == chat,
            GrantScope::Project(folder) => is_within(project, folder),
            GrantScope::Everywhere => true,
        };
        let held = self.held.lock();
        held.grants.iter().filter(holds).cloned().collect()
    }

    /// Gives the grant that is already there, if one is the same.
    pub fn add(&self, permission: Permission, scope: GrantScope) -> io::Result<Grant> {
        self.change(|held| {
            let is_same = |grant: &&Grant| grant.permission == permission && grant.scope == scope;
            if let Some(same) = held.grants.iter().find(is_same) {
                return same.clone();
            }
            let grant = Grant {
                id: held.next_id(),
                permission: permission.clone(),
                scope: scope.clone(),
            };
            held.grants.push(grant.clone());
            grant
        })
    }

    /// A number for an OAuth grant, which `longarm revoke` takes like any other.
    pub fn reserve_id(&self) -> io::Result<u64> {
        self.change(GrantFile::next_id)
    }

    pub fn revoke(&self, id: u64) -> io::Result<Option<Grant>> {
        self.change(|held| {
            let index = held.grants.iter().position(|grant| grant.id == id)?;
            Some(held.grants.remove(index))
        })
    }

    pub fn forget_chat(&self, chat: &str) {
        let scope = GrantScope::Chat(chat.to_owned());
        self.held.lock().grants.retain(|grant| grant.scope != scope);
    }

    /// Makes `edit` to a copy and saves that, and only then makes it to the grants in force.
    fn change<T>(&self, edit: impl Fn(&mut GrantFile) -> T) -> io::Result<T> {
        let _saving = self.saving.lock();
        let mut saved = self.held.lock().clone();
        edit(&mut saved);
        saved
            .grants
            .retain(|grant| !matches!(grant.scope, GrantScope::Chat(_)));
        store::write(&self.file, &saved)?;
        let mut held = self.held.lock();
        Ok(edit(&mut held))
    }
}

impl GrantFile {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

impl Grant {
    pub fn describe(&self) -> String {
        let scope = match &self.scope {
            GrantScope::Chat(chat) => format!("for the chat {chat}"),
            GrantScope::Project(folder) => format!("in {}", folder.display()),
            GrantScope::Everywhere => "for every chat".to_owned(),
        };
        crate::text::one_line(&format!("{}, {scope}", self.permission))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_that_cannot_be_saved_is_not_in_force() {
        let state = tempfile::tempdir().unwrap();
        let grants = Grants::load(&state.path().join("missing")).unwrap();
        assert!(
            grants
                .add(Permission::AskList, GrantScope::Everywhere)
                .is_err()
        );
        assert!(grants.all().is_empty());
    }

    #[test]
    fn a_grant_for_a_chat_ends_with_the_server() {
        let state = tempfile::tempdir().unwrap();
        let grants = Grants::load(state.path()).unwrap();
        let chat = GrantScope::Chat("chat".to_owned());
        grants.add(Permission::AskList, chat).unwrap();
        let lasting = grants
            .add(Permission::Launch, GrantScope::Everywhere)
            .unwrap();
        let reloaded = Grants::load(state.path()).unwrap().all();
        let ids: Vec<u64> = reloaded.iter().map(|grant| grant.id).collect();
        assert_eq!(ids, [lasting.id]);
    }
}
