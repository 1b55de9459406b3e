//! Credentials, kept by the system where it can, and otherwise in an owner-only file.
//!
//! That file also lists what the system keeps, so a start with no credentials never waits for a
//! keychain.
//!
//! macOS always gets the file. Its Keychain ties an item to the hash of an unsigned program and is
//! locked until somebody signs in, so after an upgrade or a reboot the tunnel would wait for a
//! click that nobody is there to give.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::store::{self, Stored};

/// A locked keychain asks for its password, and nobody may be there.
const SYSTEM_STORE_TIMEOUT: Duration = Duration::from_secs(15);
const SYSTEM_STORE: &str = cfg_select! {
    target_os = "macos" => "the Keychain",
    windows => "Credential Manager",
    _ => "the Secret Service",
};

const USES_SYSTEM_STORE: bool = !cfg!(target_os = "macos");

/// Longarm's credentials, by name.
#[derive(Clone)]
pub struct Vault {
    file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    credentials: BTreeMap<String, Location>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "in")]
enum Location {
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
            Some(Location::File { secret }) => Ok(Some(secret)),
            Some(Location::System { account }) => {
                let secret = with_system_entry(account.clone(), |entry| entry.get_password())?;
                if !USES_SYSTEM_STORE && let Err(error) = self.move_to_file(name, &secret, account)
                {
                    tracing::debug!("{name} stays in {SYSTEM_STORE}: {error}");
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
        let location = self.offer_to_system(name, secret);
        let description = self.describe(&location);
        // A damaged file must fail here, with a message that quotes nothing.
        self.read()?;
        store::update(&self.file, |index: &mut Index| {
            index.credentials.insert(name.to_owned(), location);
        })?;
        Ok(description)
    }

    pub fn forget(&self, name: &str) -> io::Result<()> {
        if let Some(Location::System { account }) = self.read()?.credentials.remove(name) {
            with_system_entry(account, |entry| match entry.delete_credential() {
                Err(keyring::Error::NoEntry) => Ok(()),
                other => other,
            })?;
        }
        store::update(&self.file, |index: &mut Index| {
            index.credentials.remove(name);
        })
    }

    /// Each name, and where its secret is kept.
    pub fn list(&self) -> io::Result<Vec<(String, String)>> {
        let credentials = self.read()?.credentials.into_iter();
        Ok(credentials
            .map(|(name, location)| (name, self.describe(&location)))
            .collect())
    }

    /// Gives the secret to the system's store. If that does not take it, it belongs in the file.
    fn offer_to_system(&self, name: &str, secret: &str) -> Location {
        if USES_SYSTEM_STORE {
            let account = format!("{name} for {}", self.file.display());
            let copy = secret.to_owned();
            match with_system_entry(account.clone(), move |entry| entry.set_password(&copy)) {
                Ok(()) => return Location::System { account },
                Err(error) => tracing::debug!("{name} goes into a file: {error}"),
            }
        }
        Location::File {
            secret: secret.to_owned(),
        }
    }

    /// For a secret that an earlier version kept in a store which this one does not use.
    fn move_to_file(&self, name: &str, secret: &str, account: String) -> io::Result<()> {
        self.set(name, secret)?;
        with_system_entry(account, |entry| entry.delete_credential())
    }

    fn describe(&self, location: &Location) -> String {
        match location {
            Location::System { .. } => SYSTEM_STORE.to_owned(),
            Location::File { .. } if !USES_SYSTEM_STORE => {
                format!("{}, which only you can read", self.file.display())
            }
            Location::File { .. } => {
                format!(
                    "{}, which only you can read, since {SYSTEM_STORE} was out of reach",
                    self.file.display()
                )
            }
        }
    }

    /// The parser's own message could quote a secret.
    fn read(&self) -> io::Result<Index> {
        let index: Option<Index> = store::read(&self.file).map_err(|error| {
            io::Error::other(format!(
                "cannot read {} ({}); restore it, or delete it and set the credentials again",
                self.file.display(),
                error.kind()
            ))
        })?;
        Ok(index.unwrap_or_default())
    }
}

/// Uses an entry of the system's store on a thread of its own, which can be left waiting.
fn with_system_entry<T: Send + 'static>(
    account: String,
    action: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(keyring::Entry::new("longarm", &account).and_then(action))
    });
    let cause = match receiver.recv_timeout(SYSTEM_STORE_TIMEOUT) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it does not answer".to_owned(),
    };
    Err(io::Error::other(format!(
        "cannot use {SYSTEM_STORE} ({cause}); it may be locked, or wait for your consent on the \
         screen"
    )))
}
