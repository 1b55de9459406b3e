//! What is kept on disk for chats on other machines: where each is, and its unanswered calls.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Machines;
use crate::clock::age;
use crate::config::store::{self, Stored};
use crate::failure::{IoContext, Result, failure};

/// Far more than the chats whose folders are remembered, since a chat that is forgotten is back on
/// this machine.
const REMEMBERED_PLACES: usize = 20_000;
const REMEMBERED_CALLS: usize = 1000;
/// After this long, the same call is meant as a new one.
const CALL_ID_LIFETIME: Duration = Duration::from_secs(30 * 60);

/// The id under which a changing call crosses the link.
pub struct CallId {
    pub id: String,
    /// The same call was sent before, and its answer never came.
    pub is_reused: bool,
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct PlaceFile {
    machine: String,
}

#[derive(Serialize, Deserialize)]
struct CallFile {
    id: String,
    sent: Timestamp,
}

impl Stored for PlaceFile {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

impl Stored for CallFile {
    const VERSION: u32 = 1;
}

impl Machines {
    /// `None` for a chat on this machine. A record that cannot be read is never taken for that.
    pub fn machine_of(&self, chat: &str) -> Result<Option<String>> {
        let file = self.place_file(chat);
        let place = store::read::<PlaceFile>(&file).map_err(|error| {
            failure!(
                Unavailable,
                "nothing was done, because the record of this chat's machine, {}, cannot be read: \
                 {error}. Call project_open with machine, which may be local.",
                file.display()
            )
        })?;
        Ok(place.map(|place| place.machine))
    }

    /// `None` brings the chat back.
    pub fn move_chat(&self, chat: &str, machine: Option<&str>) -> Result<()> {
        let file = self.place_file(chat);
        let Some(machine) = machine else {
            let removed = store::unless_missing(fs::remove_file(&file));
            return removed.map(drop).context("remove", &file);
        };
        for (name, count) in [("chats", REMEMBERED_PLACES), ("calls", REMEMBERED_CALLS)] {
            let folder = self.folder.join(name);
            store::create_private_folder(&folder).context("create", &folder)?;
            if let Err(error) = store::keep_newest(&folder, count) {
                tracing::debug!("old records of machines stay until next time: {error}");
            }
        }
        let place = PlaceFile {
            machine: machine.to_owned(),
        };
        store::write(&file, &place).context("write", &file)
    }

    /// The id that this call was last sent with, if that was never answered, or else a new one.
    pub fn call_id(&self, chat: &str, fingerprint: blake3::Hash) -> Result<CallId> {
        let name = format!("{chat}-{}.json", &fingerprint.to_hex()[..32]);
        let file = self.folder.join("calls").join(name);
        // A file that is cut short was still being written, so its call was never sent.
        let earlier = store::read::<CallFile>(&file).ok().flatten();
        let earlier = earlier.filter(|call| age(call.sent) < CALL_ID_LIFETIME);
        let is_reused = earlier.is_some();
        let id = match earlier {
            Some(call) => call.id,
            None => record_new_call(&file).context("write", &file)?,
        };
        Ok(CallId {
            id,
            is_reused,
            file,
        })
    }

    /// A chat's name at the far end. Two computers can have chats with the same id.
    pub(super) fn far_name(&self, chat: &str) -> String {
        let host = sysinfo::System::host_name();
        let parts = format!("{host:?} {:?} {chat}", self.folder);
        blake3::hash(parts.as_bytes()).to_hex()[..32].to_owned()
    }

    fn place_file(&self, chat: &str) -> PathBuf {
        self.folder.join("chats").join(format!("{chat}.json"))
    }
}

impl CallId {
    /// The answer has come, so the same call after this is a new one.
    pub fn settle(self) {
        if let Err(error) = fs::remove_file(&self.file) {
            tracing::warn!("the next such call will be taken for a re-sent one: {error}");
        }
    }
}

/// Written in place, since this is on the path of every changing call.
fn record_new_call(file: &Path) -> io::Result<String> {
    let call = CallFile {
        id: format!("{:016x}", getrandom::u64().map_err(io::Error::other)?),
        sent: Timestamp::now(),
    };
    let mut options = store::private_file();
    options.write(true).create(true).truncate(true);
    options.open(file)?.write_all(&store::encode(&call)?)?;
    Ok(call.id)
}

#[cfg(test)]
mod tests {
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::config::Home;

    fn machines(state: &Path) -> Machines {
        let home = Home {
            config: state.to_owned(),
            state: state.to_owned(),
        };
        Machines::new(&home, &CancellationToken::new())
    }

    #[test]
    fn a_call_keeps_its_id_across_a_restart_until_it_is_answered() {
        let state = tempfile::tempdir().unwrap();
        machines(state.path()).move_chat("a", Some("box")).unwrap();
        let send = || machines(state.path()).call_id("a", blake3::hash(b"call"));
        let first = send().unwrap();
        let again = send().unwrap();
        assert!(again.is_reused && again.id == first.id);
        again.settle();
        assert_ne!(send().unwrap().id, first.id);
    }

    #[test]
    fn a_damaged_record_does_not_mean_this_machine() {
        let state = tempfile::tempdir().unwrap();
        let machines = machines(state.path());
        machines.move_chat("a", Some("box")).unwrap();
        fs::write(machines.place_file("a"), "").unwrap();
        assert!(machines.machine_of("a").is_err());
        machines.move_chat("a", None).unwrap();
        assert_eq!(machines.machine_of("a"), Ok(None));
    }

    #[test]
    fn released_records_open() {
        let place = include_bytes!("../../tests/released/3/machines/chat.json");
        assert_eq!(store::decode::<PlaceFile>(place).unwrap().machine, "box");
        let call = include_bytes!("../../tests/released/3/machines/call.json");
        assert_eq!(
            store::decode::<CallFile>(call).unwrap().id,
            "9f2c4e7a1b3d5f60"
        );
    }
}
