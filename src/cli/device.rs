//! `longarm device add`: a link, and its QR code, that enrol a passkey on a phone.

use anyhow::{Context, Result, bail};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use super::context::CliContext;
use super::terminal::print;
use crate::auth::{Devices, passkey_site};
use crate::owner::ServerStatus;
use crate::tunnel::TunnelState;

pub async fn add(context: &CliContext) -> Result<()> {
    let status = context.server_status().await?;
    let address = enrolment_address(&status)?;
    let code = Devices::new(&context.home.state).invite()?;
    let link = format!("{address}/owner/enrol#{code}");
    print(&qr_code(&link)?)?;
    print(&format!(
        "Scan this with your phone, or open the link on it:\n{link}\nIt works once, within ten \
         minutes. Whoever uses it can approve calls, so keep it out of chats.\nAfterwards your \
         page is {address}/owner, and `longarm grants` lists the device."
    ))
}

/// The public address, if a passkey can be made for it.
pub fn enrolment_address(status: &ServerStatus) -> Result<&str> {
    let Some(address) = &status.remote_address else {
        match &status.tunnel {
            TunnelState::Off => bail!(
                "a device needs a public address, and this server has none; set up ngrok with \
                 `longarm setup`, or a proxy of your own with --proxy-port and --public-url"
            ),
            TunnelState::Connected { .. } => bail!(
                "a device needs a public address, and OpenAI's tunnel has none; use ngrok, or add \
                 a proxy of your own with --proxy-port and --public-url"
            ),
            tunnel => bail!(
                "a device needs a public address, but the tunnel is {tunnel}; ngrok has one once \
                 it is connected, and OpenAI's tunnel has none"
            ),
        }
    };
    if passkey_site(address).is_none() {
        bail!(
            "a passkey needs a host name, and {address} has none; give your proxy's address with \
             --public-url or LONGARM_PUBLIC_URL"
        );
    }
    Ok(address)
}

/// Drawn for a dark terminal. On a light one it is a negative, which phones read too.
fn qr_code(link: &str) -> Result<String> {
    let code = QrCode::with_error_correction_level(link, EcLevel::L)
        .context("the public address is too long for a QR code")?;
    Ok(code
        .render::<Dense1x2>()
        .dark_color(Dense1x2::Light)
        .light_color(Dense1x2::Dark)
        .build())
}
