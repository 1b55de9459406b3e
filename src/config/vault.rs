//! Credentials, kept by the system where it can, and otherwise in an owner-only file.
//!
//! That file also lists what the system keeps, so a start with no credentials never waits for a keychain.
//!
//! macOS always gets the file. Its Keychain ties an item to the hash of an unsigned program and is locked until somebody
//! signs in, so after an upgrade or a reboot the tunnel would wait for a click that nobody is there to give.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::store::{self, Stored};

/// A locked keychain asks for its password, and nobody may be there.
const PATIENCE: Duration = Duration::from_secs(15);
const SYSTEM_STORE: &str = cfg_select! {
    target_os = "macos" => "the Keychain",
    windows => "Credential Manager",
    _ => "the Secret Service",
};

const USES_SYSTEM_STORE: bool = !cfg!(target_os = "macos");

#[derive(Clone)]
pub struct Vault {
    file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    credentials: BTreeMap<String, Kept>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "in")]
enum Kept {
    System { account: String },
    File { secret: String },
}

impl Stored for Index {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

impl Vault {
    pub fn new(state: &Path) -> Self {
        Self {
            file: state.join("credentials.json"),
        }
    }

    pub fn get(&self, name: &str) -> io::Result<Option<String>> {
        match self.read()?.credentials.remove(name) {
            Some(Kept::File { secret }) => Ok(Some(secret)),
            Some(Kept::System { account }) => {
                let secret = ask_system(account.clone(), |entry| entry.get_password())?;
                if !USES_SYSTEM_STORE && self.set(name, &secret).is_ok() {
                    // The secret is in the file now, so an item that stays behind is only unused.
                    let _ = ask_system(account, |entry| entry.delete_credential());
                }
                Ok(Some(secret))
            }
            None => Ok(None),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.read()
            .is_ok_and(|index| index.credentials.contains_key(name))
    }

    /// Says where it is kept.
    pub fn set(&self, name: &str, secret: &str) -> io::Result<String> {
        let (account, copy) = (
            format!("{name} for {}", self.file.display()),
            secret.to_owned(),
        );
        let is_taken = USES_SYSTEM_STORE
            && ask_system(account.clone(), move |entry| entry.set_password(&copy)).is_ok();
        let kept = if is_taken {
            Kept::System { account }
        } else {
            Kept::File {
                secret: secret.to_owned(),
            }
        };
        let place = self.describe(&kept);
        self.read()?;
        store::update(&self.file, |index: &mut Index| {
            index.credentials.insert(name.to_owned(), kept)
        })
        .map(|_| place)
    }

    pub fn forget(&self, name: &str) -> io::Result<()> {
        if let Some(Kept::System { account }) = self.read()?.credentials.remove(name) {
            ask_system(account, |entry| match entry.delete_credential() {
                Err(keyring::Error::NoEntry) => Ok(()),
                other => other,
            })?;
        }
        store::update(&self.file, |index: &mut Index| {
            drop(index.credentials.remove(name))
        })
    }

    /// Each name, and where its secret is kept.
    pub fn list(&self) -> io::Result<Vec<(String, String)>> {
        Ok(self
            .read()?
            .credentials
            .into_iter()
            .map(|(name, kept)| (name, self.describe(&kept)))
            .collect())
    }

    fn describe(&self, kept: &Kept) -> String {
        match kept {
            Kept::System { .. } => SYSTEM_STORE.to_owned(),
            Kept::File { .. } if !USES_SYSTEM_STORE => {
                format!("{}, which only you can read", self.file.display())
            }
            Kept::File { .. } => {
                format!(
                    "{}, which only you can read, since {SYSTEM_STORE} was out of reach",
                    self.file.display()
                )
            }
        }
    }

    /// The parser's own message could quote a secret.
    fn read(&self) -> io::Result<Index> {
        store::read(&self.file).map(Option::unwrap_or_default).map_err(|error| {
            let (file, kind) = (self.file.display(), error.kind());
            io::Error::other(format!(
                "cannot read {file} ({kind}); restore it, or delete it and set the credentials again"
            ))
        })
    }
}

/// On a thread of its own, which can be left waiting.
fn ask_system<T: Send + 'static>(
    account: String,
    ask: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (answer, answered) = std::sync::mpsc::channel();
    std::thread::spawn(move || answer.send(keyring::Entry::new("longarm", &account).and_then(ask)));
    let answer = answered
        .recv_timeout(PATIENCE)
        .map_err(|_| "it does not answer".to_owned());
    answer.and_then(|answer| answer.map_err(|error| error.to_string())).map_err(|cause| {
        io::Error::other(format!(
            "cannot use {SYSTEM_STORE} ({cause}); it may be locked, or wait for your consent on the screen"
        ))
    })
}
