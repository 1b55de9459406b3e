//! `/owner`: the dashboard on a public address, for the owner's enrolled devices.
//!
//! The page's files hold no data. A passkey opens a session, and a session sends control requests,
//! as the local page does. A request that approves something, or types into a command, is not acted
//! on when it arrives. It is kept beside a new challenge, and done only when the passkey has signed
//! that challenge. The code calls this a touch. It works once, and for no other request or answer.
//!
//! `routes.rs` has the HTTP side, and `passkeys.rs` the challenges and sessions, which are in
//! memory and end with the server.

mod expiring;
mod passkeys;
mod routes;

pub use self::routes::remote_router;
use super::control::Control;
use crate::auth::Devices;
use crate::gate::RequestId;

/// The link to a waiting request, if some device could open it. Reads the devices' file.
pub fn request_link(control: &Control, id: RequestId) -> Option<String> {
    let devices = Devices::new(&control.app.home().state);
    let has_device = |address: &String| devices.at(address).is_ok_and(|found| !found.is_empty());
    let tunnel_url = control.info.tunnel.borrow().url().map(str::to_owned);
    let address = [tunnel_url, control.info.proxy_address.clone()]
        .into_iter()
        .flatten()
        .find(has_device)?;
    Some(format!("{address}/owner#request-{id}"))
}
