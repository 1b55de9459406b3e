//! One server to a state folder. It holds a lock, so a record that a crash left behind is never believed.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored};

/// Looking for a server holds the lock for a moment, so taking it is tried for a little longer than that.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);

pub struct Instance {
    _lock: File,
    record: PathBuf,
}

/// How to reach the running server.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub pid: u32,
    pub port: u16,
    pub token: String,
    /// The server's version.
    #[serde(default)]
    pub release: String,
}

impl Stored for Address {
    const VERSION: u32 = 1;
}

impl Instance {
    /// `None` while another process holds the state folder.
    pub fn claim(state: &Path) -> io::Result<Option<Self>> {
        let (lock, began) = (
            store::open_lock_file(&state.join("server.lock"))?,
            Instant::now(),
        );
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        let record = state.join("server.json");
        store::unless_missing(std::fs::remove_file(&record))?;
        Ok(Some(Self {
            _lock: lock,
            record,
        }))
    }

    pub fn publish(&self, port: u16, token: String) -> io::Result<()> {
        store::write(
            &self.record,
            &Address {
                pid: std::process::id(),
                port,
                token,
                release: env!("CARGO_PKG_VERSION").to_owned(),
            },
        )
    }

    pub fn is_held(state: &Path) -> bool {
        File::open(state.join("server.lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn find(state: &Path) -> Option<Address> {
        Self::is_held(state).then(|| store::read(&state.join("server.json")).ok()?)?
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // Without the lock, a record that stays means nothing.
        let _ = std::fs::remove_file(&self.record);
    }
}
