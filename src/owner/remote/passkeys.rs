//! The three uses of a passkey: enrolling it, signing in, and confirming one control request.
//!
//! Each begins with a [`Challenge`] for the browser, and ends with the browser's [`Signed`] answer.
//! The first answer to a challenge uses it up, whether it is right or wrong.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;
use webauthn_rs::prelude::{
    CreationChallengeResponse, Passkey, PasskeyAuthentication, PasskeyRegistration,
    PublicKeyCredential, RegisterPublicKeyCredential, RequestChallengeResponse, Uuid, Webauthn,
    WebauthnBuilder, WebauthnError,
};

use super::expiring::Expiring;
use crate::auth::{Device, Devices, passkey_site};
use crate::owner::requests::ControlRequest;

const CHALLENGE_LIFETIME: Duration = Duration::from_secs(2 * 60);
/// Saving a first passkey can mean setting up a password manager.
const ENROLMENT_LIFETIME: Duration = Duration::from_secs(10 * 60);
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
const KEPT_SECRETS: usize = 32;
/// Anyone can ask for one of these, so it takes many to push out the owner's.
const KEPT_SIGN_INS: usize = 512;

const LINK_IS_DEAD: &str =
    "This link was used, replaced or has expired. Run `longarm device add` for a new one.";
const CHALLENGE_IS_DEAD: &str = "That took too long, or was sent before. Try again.";
const NO_DEVICE: &str =
    "No device is enrolled for this address. Run `longarm device add` on the computer.";

/// The challenges and sessions of one public address.
pub struct Passkeys {
    devices: Devices,
    /// From the settings or the tunnel, and never from a header. A tunnel's can change.
    address: Box<dyn Fn() -> String + Send + Sync>,
    enrolments: Expiring<Enrolment>,
    sign_ins: Expiring<PasskeyAuthentication>,
    confirmations: Expiring<Confirmation>,
    /// Each holds the id of its device.
    sessions: Expiring<u64>,
}

/// What the browser is to have signed.
#[derive(Serialize)]
pub struct Challenge<Options> {
    ceremony: String,
    options: Options,
}

/// The browser's answer to a [`Challenge`].
#[derive(Deserialize)]
pub struct Signed<Credential> {
    ceremony: String,
    credential: Credential,
}

/// Why a browser does not get what it asked for.
pub enum Denial {
    /// It has no session, or its device was revoked.
    SignedOut,
    Refused(String),
}

struct Enrolment {
    code: String,
    name: String,
    state: PasskeyRegistration,
}

/// A request that waits for a touch.
struct Confirmation {
    request: ControlRequest,
    state: PasskeyAuthentication,
}

impl Passkeys {
    pub fn new(state: &Path, address: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self {
            devices: Devices::new(state),
            address: Box::new(address),
            enrolments: Expiring::new(KEPT_SECRETS, ENROLMENT_LIFETIME),
            sign_ins: Expiring::new(KEPT_SIGN_INS, CHALLENGE_LIFETIME),
            confirmations: Expiring::new(KEPT_SECRETS, CHALLENGE_LIFETIME),
            sessions: Expiring::new(KEPT_SECRETS, SESSION_LIFETIME),
        }
    }

    pub fn are_in_use(&self) -> bool {
        self.devices.are_in_use().unwrap_or_else(|error| {
            tracing::debug!("the owner's page is closed: {error}");
            false
        })
    }

    pub fn begin_enrolment(
        &self,
        code: String,
        name: String,
    ) -> Result<Challenge<CreationChallengeResponse>, Denial> {
        if !self.devices.is_invited(&code)? {
            return Err(Denial::because(LINK_IS_DEAD));
        }
        let enrolled = self.enrolled()?;
        let known_ids = enrolled.iter().map(|passkey| passkey.cred_id().clone());
        // Each has a user id of its own, or a password manager would replace one with the next.
        let (options, state) = self.verifier()?.start_passkey_registration(
            Uuid::new_v4(),
            "Longarm",
            "Longarm's owner",
            Some(known_ids.collect()),
        )?;
        let ceremony = self.enrolments.add(Enrolment { code, name, state })?;
        Ok(Challenge { ceremony, options })
    }

    /// `new_id` numbers the device.
    pub fn finish_enrolment(
        &self,
        signed: &Signed<RegisterPublicKeyCredential>,
        new_id: impl FnOnce() -> io::Result<u64>,
    ) -> Result<Device, Denial> {
        let Some(Enrolment { code, name, state }) = self.enrolments.take(&signed.ceremony) else {
            return Err(Denial::because(CHALLENGE_IS_DEAD));
        };
        let passkey = self
            .verifier()?
            .finish_passkey_registration(&signed.credential, &state)?;
        let device = Device::new(new_id()?, &name, self.site()?, passkey);
        if !self.devices.enrol(&code, device.clone())? {
            return Err(Denial::because(LINK_IS_DEAD));
        }
        Ok(device)
    }

    pub fn begin_sign_in(&self) -> Result<Challenge<RequestChallengeResponse>, Denial> {
        let enrolled = self.enrolled()?;
        if enrolled.is_empty() {
            return Err(Denial::because(NO_DEVICE));
        }
        let (options, state) = self.verifier()?.start_passkey_authentication(&enrolled)?;
        let ceremony = self.sign_ins.add(state)?;
        Ok(Challenge { ceremony, options })
    }

    /// Gives a session.
    pub fn finish_sign_in(&self, signed: &Signed<PublicKeyCredential>) -> Result<String, Denial> {
        let Some(state) = self.sign_ins.take(&signed.ceremony) else {
            return Err(Denial::because(CHALLENGE_IS_DEAD));
        };
        let device = self.verify(&signed.credential, &state)?;
        self.open_session(device)
    }

    pub fn open_session(&self, device: u64) -> Result<String, Denial> {
        Ok(self.sessions.add(device)?)
    }

    /// The device that `session` belongs to, if both still stand.
    pub fn admit(&self, session: Option<&str>) -> Result<Device, Denial> {
        let id = session.and_then(|session| self.sessions.get(session));
        let id = id.ok_or(Denial::SignedOut)?;
        self.devices.find(id)?.ok_or(Denial::SignedOut)
    }

    /// Keeps `request` until `device` has signed the challenge.
    pub fn begin_confirmation(
        &self,
        device: Device,
        request: ControlRequest,
    ) -> Result<Challenge<RequestChallengeResponse>, Denial> {
        let (options, state) = self
            .verifier()?
            .start_passkey_authentication(&[device.passkey])?;
        let ceremony = self.confirmations.add(Confirmation { request, state })?;
        Ok(Challenge { ceremony, options })
    }

    /// Gives the request that the challenge was made for.
    pub fn finish_confirmation(
        &self,
        signed: &Signed<PublicKeyCredential>,
    ) -> Result<ControlRequest, Denial> {
        let Some(confirmation) = self.confirmations.take(&signed.ceremony) else {
            return Err(Denial::because(CHALLENGE_IS_DEAD));
        };
        self.verify(&signed.credential, &confirmation.state)?;
        Ok(confirmation.request)
    }

    /// Gives the id of the device that signed.
    fn verify(
        &self,
        credential: &PublicKeyCredential,
        state: &PasskeyAuthentication,
    ) -> Result<u64, Denial> {
        let used = self
            .verifier()?
            .finish_passkey_authentication(credential, state)?;
        let device = self.devices.note_use(&used)?;
        device.ok_or_else(|| Denial::because("This device has been revoked."))
    }

    fn enrolled(&self) -> io::Result<Vec<Passkey>> {
        let devices = self.devices.at(&(self.address)())?;
        Ok(devices.into_iter().map(|device| device.passkey).collect())
    }

    fn site(&self) -> Result<String, Denial> {
        passkey_site(&(self.address)()).ok_or_else(Denial::no_host_name)
    }

    /// It takes this address's own origin, and neither a subdomain nor another port.
    fn verifier(&self) -> Result<Webauthn, Denial> {
        let site = self.site()?;
        let address = Url::parse(&(self.address)()).and_then(|address| address.join("/"));
        let origin = address.map_err(|_| Denial::no_host_name())?;
        let builder = WebauthnBuilder::new(&site, &origin)?;
        let builder = builder.rp_name("Longarm").timeout(CHALLENGE_LIFETIME);
        Ok(builder.build()?)
    }
}

impl Denial {
    pub fn because(message: &str) -> Self {
        Self::Refused(message.to_owned())
    }

    fn no_host_name() -> Self {
        Self::because("Passkeys need an address with a host name. Set LONGARM_PUBLIC_URL to one.")
    }
}

impl From<WebauthnError> for Denial {
    fn from(error: WebauthnError) -> Self {
        Self::Refused(format!("The passkey was not accepted: {error}."))
    }
}

/// The error names paths, which are not for a stranger to see.
impl From<io::Error> for Denial {
    fn from(error: io::Error) -> Self {
        tracing::warn!("a device cannot be served: {error}");
        Self::because("Longarm cannot use its list of devices. `longarm logs` says why.")
    }
}
