//! What the owner can do about each of ngrok's errors, and how soon trying again could help.

use std::time::Duration;

use crate::text;

pub struct Setback {
    pub cause: String,
    /// Present when trying again soon cannot help.
    pub long_pause: Option<Duration>,
}

impl Setback {
    pub fn network(cause: impl std::fmt::Display) -> Self {
        Self { cause: format!("{cause}. Check the network; Longarm keeps trying."), long_pause: None }
    }

    pub fn reported(code: Option<&str>, message: &str) -> Self {
        let Some(code) = code else { return Self::network(format!("cannot reach ngrok ({})", message.trim())) };
        let number: u32 = code.trim_start_matches("ERR_NGROK_").trim().parse().unwrap_or_default();
        let (remedy, passes) = match number {
            105..=107 | 300 | 4018 => (
                "ngrok refused the token. Copy yours from https://dashboard.ngrok.com/get-started/your-authtoken into \
                 NGROK_AUTHTOKEN, and start Longarm again",
                false,
            ),
            // After a network loss, the other holder is this server's own last connection.
            334 => (
                "The domain is in use. Stop the other ngrok agent or Longarm that holds it, or set another NGROK_URL",
                true,
            ),
            108 | 324 | 18021 => {
                ("The account has too many agents online. Stop one at https://dashboard.ngrok.com/agents", true)
            }
            313..=320 => (
                "The domain is not this account's. Set NGROK_URL to one from https://dashboard.ngrok.com/domains",
                false,
            ),
            2200..=2299 => ("ngrok refused the traffic policy. Correct it, or set LONGARM_NGROK_POLICY=off", false),
            _ if (725..=734).contains(&number)
                || ["quota", "limit"].iter().any(|word| message.to_lowercase().contains(word)) =>
            {
                (
                    "The account's quota is spent. See https://dashboard.ngrok.com/usage; wait for it to renew, or change plan",
                    false,
                )
            }
            _ => ("ngrok refused the connection. Look its code up at https://ngrok.com/docs/errors", true),
        };
        let said = message.lines().next().unwrap_or_default();
        Self {
            cause: format!("{remedy} ({}: {}).", code.trim(), text::clip(said, 300)),
            long_pause: (!passes).then_some(Duration::from_secs(60)),
        }
    }
}

pub fn from_error(error: &(impl ngrok::Error + ?Sized)) -> Setback {
    Setback::reported(error.error_code(), &error.msg())
}
