//! The owner's devices: each is a passkey, enrolled by a link that works once.
//!
//! The file holds public keys, and the digest of the link's code. It is read on every request and
//! changed under a lock, so `revoke` and `owner reset` act at once.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;
use webauthn_rs::prelude::{AuthenticationResult, Passkey};

use super::secret::{digest, new_secret};
use crate::clock::age;
use crate::config::store::{self, Stored};
use crate::text;

const MAX_DEVICES: usize = 16;
const INVITATION_LIFETIME: Duration = Duration::from_secs(10 * 60);
const NAME_LIMIT: usize = 80;

/// The devices that the owner has enrolled.
#[derive(Clone)]
pub struct Devices {
    file: PathBuf,
}

/// One passkey, which works at one site.
#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    /// For `longarm revoke`.
    pub id: u64,
    pub name: String,
    /// The host name of the public address at which it was enrolled.
    pub site: String,
    pub added: Timestamp,
    pub passkey: Passkey,
}

#[derive(Default, Serialize, Deserialize)]
struct DeviceStore {
    invitation: Option<Invitation>,
    devices: Vec<Device>,
}

/// The code in the link that `longarm device add` last printed.
#[derive(Serialize, Deserialize)]
struct Invitation {
    digest: String,
    made: Timestamp,
}

impl Stored for DeviceStore {
    const VERSION: u32 = 1;
    const DURABLE: bool = true;
}

/// The site that passkeys for `address` belong to. Browsers make none for an IP address.
pub fn passkey_site(address: &str) -> Option<String> {
    Url::parse(address).ok()?.domain().map(str::to_owned)
}

impl Devices {
    pub fn new(state: &Path) -> Self {
        Self {
            file: state.join("devices.json"),
        }
    }

    /// A new code that enrols one device, in place of any other.
    pub fn invite(&self) -> io::Result<String> {
        if self.read()?.devices.len() >= MAX_DEVICES {
            return Err(io::Error::other(format!(
                "there are {MAX_DEVICES} devices already; `longarm grants` lists them, and \
                 `longarm revoke` ends one"
            )));
        }
        let code = new_secret()?;
        let invitation = Invitation {
            digest: digest(&code),
            made: Timestamp::now(),
        };
        self.update(|stored| stored.invitation = Some(invitation))?;
        Ok(code)
    }

    pub fn is_invited(&self, code: &str) -> io::Result<bool> {
        Ok(self.read()?.invites(code))
    }

    /// Uses up `code` to add `device`, and says whether the code was still good.
    pub fn enrol(&self, code: &str, device: Device) -> io::Result<bool> {
        self.update(|stored| {
            let is_invited = stored.invites(code);
            if is_invited {
                stored.invitation = None;
                stored.devices.push(device);
            }
            is_invited
        })
    }

    /// Whether there is a device, or a link that would enrol one.
    pub fn are_in_use(&self) -> io::Result<bool> {
        let stored = self.read()?;
        Ok(!stored.devices.is_empty() || stored.live_invitation().is_some())
    }

    /// The devices whose passkeys work at `address`.
    pub fn at(&self, address: &str) -> io::Result<Vec<Device>> {
        let site = passkey_site(address);
        let mut devices = self.read()?.devices;
        devices.retain(|device| site.as_ref() == Some(&device.site));
        Ok(devices)
    }

    pub fn find(&self, id: u64) -> io::Result<Option<Device>> {
        let devices = self.read()?.devices;
        Ok(devices.into_iter().find(|device| device.id == id))
    }

    /// Keeps the passkey's counter, by which a copy of it is noticed. Gives the id of its device,
    /// unless that has been revoked.
    pub fn note_use(&self, used: &AuthenticationResult) -> io::Result<Option<u64>> {
        self.update(|stored| {
            stored.devices.iter_mut().find_map(|device| {
                device.passkey.update_credential(used)?;
                Some(device.id)
            })
        })
    }

    /// The id and the description of each device.
    pub fn list(&self) -> io::Result<Vec<(u64, String)>> {
        let devices = self.read()?.devices;
        let summarise = |device: &Device| (device.id, device.describe());
        Ok(devices.iter().map(summarise).collect())
    }

    /// Gives the description of the device that ended.
    pub fn revoke(&self, id: u64) -> io::Result<Option<String>> {
        if self.find(id)?.is_none() {
            return Ok(None);
        }
        self.update(|stored| {
            let index = stored.devices.iter().position(|device| device.id == id)?;
            Some(stored.devices.remove(index).describe())
        })
    }

    /// Ends an unused link too, and works on a damaged file.
    pub fn revoke_all(&self) -> io::Result<()> {
        let _lock = store::lock_beside(&self.file)?;
        store::write(&self.file, &DeviceStore::default())
    }

    fn read(&self) -> io::Result<DeviceStore> {
        store::read(&self.file)
            .map(Option::unwrap_or_default)
            .map_err(|error| self.damaged(&error))
    }

    fn update<T>(&self, change: impl FnOnce(&mut DeviceStore) -> T) -> io::Result<T> {
        store::update(&self.file, change).map_err(|error| self.damaged(&error))
    }

    fn damaged(&self, error: &io::Error) -> io::Error {
        io::Error::other(format!(
            "cannot use {} ({error}); restore it, or delete it to end all devices",
            self.file.display()
        ))
    }
}

impl Device {
    /// A device that is added now, under a name that its owner typed.
    pub fn new(id: u64, name: &str, site: String, passkey: Passkey) -> Self {
        let name = match name.trim() {
            "" => "unnamed",
            name => name,
        };
        Self {
            id,
            name: text::one_line(&text::clip(name, NAME_LIMIT)),
            site,
            added: Timestamp::now(),
            passkey,
        }
    }

    pub fn describe(&self) -> String {
        let Self { name, site, .. } = self;
        let since = text::local_time(self.added, "%Y-%m-%d %H:%M");
        format!("the device \"{name}\" to see and answer requests at {site}, since {since}")
    }
}

impl DeviceStore {
    fn live_invitation(&self) -> Option<&Invitation> {
        let invitation = self.invitation.as_ref();
        invitation.filter(|invitation| age(invitation.made) < INVITATION_LIFETIME)
    }

    fn invites(&self, code: &str) -> bool {
        self.live_invitation()
            .is_some_and(|invitation| invitation.digest == digest(code))
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn only_the_latest_link_is_good_and_not_for_long() {
        let state = tempfile::tempdir().unwrap();
        let devices = Devices::new(state.path());
        let first = devices.invite().unwrap();
        let second = devices.invite().unwrap();
        assert!(!devices.is_invited(&first).unwrap());
        assert!(devices.is_invited(&second).unwrap());

        let let_time_pass = |stored: &mut DeviceStore| {
            stored.invitation.as_mut().unwrap().made -= SignedDuration::from_mins(11);
        };
        devices.update(let_time_pass).unwrap();
        assert!(!devices.is_invited(&second).unwrap());
        assert!(!devices.are_in_use().unwrap());
    }

    #[test]
    fn a_site_is_a_host_name() {
        let site = passkey_site("https://a.example:8443/longarm");
        assert_eq!(site.as_deref(), Some("a.example"));
        assert_eq!(passkey_site("http://127.0.0.1:3334"), None);
    }
}
