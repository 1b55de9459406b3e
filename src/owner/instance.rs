//! One server to a state folder.
//!
//! The server holds a lock file, and publishes a record of how to reach it. A record counts only
//! while the lock is held, so one that a crash left behind is never believed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::config::store::{self, Stored};

const LOCK_FILE: &str = "server.lock";
const RECORD_FILE: &str = "server.json";
/// Looking for a server holds the lock for a moment, so taking it is tried for a little longer.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(2);

/// The sole use of a state folder, until this is dropped.
pub struct Instance {
    _lock: File,
    record_file: PathBuf,
}

/// How to reach the running server.
#[derive(Serialize, Deserialize)]
pub struct ServerRecord {
    pub pid: u32,
    pub port: u16,
    /// The secret of the control channel.
    pub token: String,
    /// The server's version.
    #[serde(default)]
    pub release: String,
}

impl Stored for ServerRecord {
    const VERSION: u32 = 1;
}

impl Instance {
    /// `None` while another process holds the state folder.
    pub fn claim(state: &Path) -> io::Result<Option<Self>> {
        let lock = store::open_lock_file(&state.join(LOCK_FILE))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_INTERVAL),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        let record_file = state.join(RECORD_FILE);
        store::unless_missing(fs::remove_file(&record_file))?;
        Ok(Some(Self {
            _lock: lock,
            record_file,
        }))
    }

    /// Lets the command line find this server.
    pub fn publish(&self, port: u16, token: String) -> io::Result<()> {
        let record = ServerRecord {
            pid: std::process::id(),
            port,
            token,
            release: env!("CARGO_PKG_VERSION").to_owned(),
        };
        store::write(&self.record_file, &record)
    }

    /// Also true for a server that is still starting, or already stopping.
    pub fn is_held(state: &Path) -> bool {
        File::open(state.join(LOCK_FILE))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn find(state: &Path) -> Option<ServerRecord> {
        if !Self::is_held(state) {
            return None;
        }
        store::read(&state.join(RECORD_FILE)).ok().flatten()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // Without the lock, a record that stays means nothing.
        let _ = fs::remove_file(&self.record_file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_without_the_lock_is_not_believed() {
        let running = tempfile::tempdir().unwrap();
        let instance = Instance::claim(running.path()).unwrap().unwrap();
        instance.publish(3333, "token".to_owned()).unwrap();
        assert!(Instance::find(running.path()).is_some());

        let crashed = tempfile::tempdir().unwrap();
        fs::write(crashed.path().join(LOCK_FILE), "").unwrap();
        fs::copy(&instance.record_file, crashed.path().join(RECORD_FILE)).unwrap();
        assert!(Instance::find(crashed.path()).is_none());
    }
}
