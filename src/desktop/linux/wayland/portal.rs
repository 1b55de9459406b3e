//! Getting the owner's consent through the desktop's portal, once, and remembering it.
//!
//! The system shows its own dialog, which outlasts the call that caused it. A portal that can
//! remember the answer gives a token. That is good for one new session, which gives the next.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

use super::super::{bus, session};
use super::portal_session::{self, PortalSession};
use crate::config::store::{self, Stored};
use crate::desktop::backend::Variables;
use crate::failure::{Result, fail};

/// How long a call waits for the owner. It is within the shortest time that a call has.
const CALL_WAIT: Duration = Duration::from_secs(8);
const SETUP_WAIT: Duration = Duration::from_secs(18);
/// How long the dialog stays.
const DIALOG_TIMEOUT: Duration = Duration::from_secs(600);

/// The portal, and how far the owner has come with it.
pub struct Portal {
    consent_file: PathBuf,
    asking: RefCell<Option<JoinHandle<Result<PortalSession>>>>,
    granted: RefCell<Option<Rc<PortalSession>>>,
}

#[derive(Serialize, Deserialize)]
struct Consent {
    restore_token: Option<String>,
}

impl Stored for Consent {
    const VERSION: u32 = 1;
}

impl Portal {
    pub fn new(state: &Path) -> Self {
        Self {
            consent_file: state.join("portal.json"),
            asking: RefCell::default(),
            granted: RefCell::default(),
        }
    }

    /// Fails unless a session is open or can be restored. It asks nobody.
    pub fn check(&self, variables: &Variables) -> Result<()> {
        if self.open_session().is_some() {
            return Ok(());
        }
        bus::block_on(portal_session::check_offered(&session::bus_address(
            variables,
        )))?;
        if saved_token(&self.consent_file).is_none() {
            fail!(
                Unavailable,
                "on this Wayland desktop, the first capture or input shows a dialog in which the \
                 owner must share the screen and allow remote interaction."
            );
        }
        Ok(())
    }

    /// The open session, or a new one if the owner consents soon enough.
    pub fn session(&self, variables: &Variables) -> Result<Rc<PortalSession>> {
        self.session_within(variables, CALL_WAIT)
    }

    /// For setup and doctor, which end soon afterwards and take the dialog with them.
    pub fn request(&self, variables: &Variables) -> Result<()> {
        self.session_within(variables, SETUP_WAIT).map(drop)
    }

    fn session_within(&self, variables: &Variables, wait: Duration) -> Result<Rc<PortalSession>> {
        if let Some(session) = self.open_session() {
            return Ok(session);
        }
        let mut asking = self.asking.take().unwrap_or_else(|| {
            let address = session::bus_address(variables);
            tokio::spawn(ask(address, self.consent_file.clone()))
        });
        let answer = bus::block_on(async { tokio::time::timeout(wait, &mut asking).await });
        let Ok(answer) = answer else {
            self.asking.replace(Some(asking));
            fail!(
                Unavailable,
                "the desktop is asking its owner whether Longarm may see and control it. Ask them \
                 to allow remote interaction and choose Share in that dialog, then call again."
            );
        };
        let session = Rc::new(answer??);
        self.granted.replace(Some(session.clone()));
        Ok(session)
    }

    /// The owner can end a session, and so does locking the screen.
    fn open_session(&self) -> Option<Rc<PortalSession>> {
        let mut granted = self.granted.borrow_mut();
        granted.take_if(|session| !session.is_open());
        granted.clone()
    }
}

async fn ask(address: String, consent_file: PathBuf) -> Result<PortalSession> {
    let starting = PortalSession::start(&address, saved_token(&consent_file));
    let Ok(started) = tokio::time::timeout(DIALOG_TIMEOUT, starting).await else {
        fail!(
            Unavailable,
            "the owner did not answer the desktop's dialog. The next call shows it again."
        );
    };
    let session = started?;
    let consent = Consent {
        restore_token: session.restore_token.clone(),
    };
    let saving = tokio::task::spawn_blocking(move || store::write(&consent_file, &consent));
    if let Err(error) = saving.await? {
        tracing::warn!("the desktop will ask again, since its consent cannot be saved: {error}");
    }
    Ok(session)
}

/// A file that is damaged only means that the owner is asked again.
fn saved_token(consent_file: &Path) -> Option<String> {
    store::read::<Consent>(consent_file).ok()??.restore_token
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_consent_opens() {
        let sample = include_bytes!("../../../../tests/released/3/portal.json");
        let consent: Consent = store::decode(sample).unwrap();
        assert!(consent.restore_token.unwrap().starts_with("5b1e3f0c"));
    }
}
