//! What the owner can do about each of ngrok's errors, and how soon trying again could help.

use std::time::Duration;

use crate::text;
use crate::tunnel::error::TunnelError;

/// Between tries, when only the owner can cure the cause.
const LONG_PAUSE: Duration = Duration::from_secs(60);
const ENDPOINT_ONLINE: u32 = 334;
const TOO_MANY_AGENTS: [u32; 3] = [108, 324, 18021];

pub fn unreachable(cause: impl std::fmt::Display) -> TunnelError {
    TunnelError::network(format!("cannot reach ngrok ({cause})"))
}

pub fn dropped() -> TunnelError {
    TunnelError::network("the connection to ngrok dropped")
}

/// Just after a link of its own was lost, the agent that is in Longarm's way is Longarm.
pub fn refused(code: Option<&str>, message: &str, follows_own_loss: bool) -> TunnelError {
    let Some(code) = code.map(str::trim).filter(|code| !code.is_empty()) else {
        return unreachable(message.trim());
    };
    let number: u32 = code
        .trim_start_matches("ERR_NGROK_")
        .parse()
        .unwrap_or_default();
    let (remedy, long_pause) = match (passing_remedy(number), owners_remedy(number, message)) {
        (Some(_), _) if follows_own_loss => (
            "ngrok still holds Longarm's own last connection, and lets it go within about 20 seconds",
            None,
        ),
        (Some(remedy), _) => (remedy, None),
        (None, Some(remedy)) => (remedy, Some(LONG_PAUSE)),
        (None, None) => (
            "ngrok refused the connection. Look its code up at https://ngrok.com/docs/errors",
            None,
        ),
    };
    let said = text::clip(message.lines().next().unwrap_or_default(), 300);
    TunnelError {
        cause: format!("{remedy} ({code}: {said})."),
        long_pause,
    }
}

/// For refusals that end when another connection does.
fn passing_remedy(code: u32) -> Option<&'static str> {
    match code {
        ENDPOINT_ONLINE => Some(
            "The domain is in use. If Longarm has just restarted, ngrok frees it within about 20 seconds. If not, stop \
             the agent that holds it at https://dashboard.ngrok.com/agents, or set another NGROK_URL",
        ),
        _ if TOO_MANY_AGENTS.contains(&code) => Some(
            "The account has too many agents online. Stop one at https://dashboard.ngrok.com/agents",
        ),
        _ => None,
    }
}

/// For refusals that last until the owner acts.
fn owners_remedy(code: u32, message: &str) -> Option<&'static str> {
    let names_a_quota = ["quota", "limit"]
        .iter()
        .any(|word| message.to_lowercase().contains(word));
    Some(match code {
        102 => {
            "ngrok suspended the account over a failed payment. See https://dashboard.ngrok.com/billing"
        }
        103 => "ngrok suspended the account. Write to support@ngrok.com",
        105..=107 | 300 | 4018 => {
            "ngrok refused the token. Copy yours from https://dashboard.ngrok.com/get-started/your-authtoken into \
             NGROK_AUTHTOKEN, and start Longarm again"
        }
        115 => {
            "The account does not admit this computer's address. See https://dashboard.ngrok.com/ip-restrictions"
        }
        121 => {
            "ngrok no longer takes the version of its library that is built in. Install a newer Longarm"
        }
        123 => {
            "The account's e-mail address is not verified. Verify it at https://dashboard.ngrok.com/user/settings"
        }
        313..=320 => {
            "The domain is not this account's. Set NGROK_URL to one from https://dashboard.ngrok.com/domains"
        }
        2200..=2299 => {
            "ngrok refused the traffic policy. Correct it, or set LONGARM_NGROK_POLICY=off"
        }
        4026 => "The account is out of credit. See https://dashboard.ngrok.com/billing",
        9009 | 9010 => {
            "The account's plan allows no proxy. Name ngrok's host in NO_PROXY, or change plan"
        }
        9040 => {
            "ngrok takes no agents from this computer's address. Use another network, or OpenAI's tunnel"
        }
        15002 | 15013 => {
            "The account needs a domain. Get its free one at https://dashboard.ngrok.com/domains, and set NGROK_URL to it"
        }
        _ if (725..=734).contains(&code) || names_a_quota => {
            "The account's quota is spent. See https://dashboard.ngrok.com/usage; wait for it to renew, or change plan"
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_the_owner_can_cure_names_its_cure_and_is_not_hammered() {
        for (code, cure) in [
            (102, "/billing"),
            (103, "support@"),
            (115, "/ip-restrictions"),
            (121, "newer Longarm"),
            (123, "not verified"),
            (4026, "credit"),
            (9040, "another network"),
            (15002, "/domains"),
            (15013, "/domains"),
        ] {
            let setback = refused(Some(&format!("ERR_NGROK_{code}")), "Refused.", true);
            assert!(
                setback.cause.contains(cure) && setback.long_pause.is_some(),
                "{}",
                setback.cause
            );
        }
    }
}
