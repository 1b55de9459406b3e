//! What the owner can do about each of ngrok's errors, and how soon trying again could help.

use std::time::Duration;

use crate::text;
use crate::tunnel::error::TunnelError;

/// Between tries, when only the owner can cure the cause.
const LONG_PAUSE: Duration = Duration::from_secs(60);
const ENDPOINT_ONLINE: u32 = 334;
const TOO_MANY_AGENTS: [u32; 3] = [108, 324, 18021];

/// No link could be opened.
pub fn unreachable(cause: impl std::fmt::Display) -> TunnelError {
    TunnelError::network(format!("cannot reach ngrok ({cause})"))
}

/// A link ended without a word from ngrok.
pub fn dropped() -> TunnelError {
    TunnelError::network("the connection to ngrok dropped")
}

/// An error from the SDK. It has a `code`, such as `ERR_NGROK_334`, only if ngrok itself sent it.
pub fn refused(code: Option<&str>, message: &str) -> TunnelError {
    let Some(code) = code.map(str::trim).filter(|code| !code.is_empty()) else {
        return unreachable(message.trim());
    };
    let number = number_in(code);
    if let Some(remedy) = remedy_for_conflict(number) {
        return describe(remedy, code, message);
    }
    if let Some(remedy) = remedy_for_owner(number, message) {
        return TunnelError {
            long_pause: Some(LONG_PAUSE),
            ..describe(remedy, code, message)
        };
    }
    let remedy = "ngrok refused the connection. Look its code up at https://ngrok.com/docs/errors";
    describe(remedy, code, message)
}

/// As [`refused`], just after a link was lost. The agent that is in Longarm's way is then Longarm.
pub fn refused_after_lost_link(code: Option<&str>, message: &str) -> TunnelError {
    if let Some(code) = code.map(str::trim)
        && remedy_for_conflict(number_in(code)).is_some()
    {
        let remedy = "ngrok still holds Longarm's own last connection, and lets it go within about \
                      20 seconds";
        return describe(remedy, code, message);
    }
    refused(code, message)
}

/// Zero, which ngrok does not use, for a code of another form.
fn number_in(code: &str) -> u32 {
    code.trim_start_matches("ERR_NGROK_").parse().unwrap_or(0)
}

fn describe(remedy: &str, code: &str, message: &str) -> TunnelError {
    let first_line = text::clip(message.lines().next().unwrap_or_default(), 300);
    TunnelError {
        cause: format!("{remedy} ({code}: {first_line})."),
        long_pause: None,
    }
}

/// For refusals that end when another agent's connection does.
fn remedy_for_conflict(code: u32) -> Option<&'static str> {
    let remedy = match code {
        ENDPOINT_ONLINE => {
            "The domain is in use. If Longarm has just restarted, ngrok frees it within about 20 \
             seconds. If not, stop the agent that holds it at https://dashboard.ngrok.com/agents, \
             or set another NGROK_URL"
        }
        _ if TOO_MANY_AGENTS.contains(&code) => {
            "The account has too many agents online. Stop one at https://dashboard.ngrok.com/agents"
        }
        _ => return None,
    };
    Some(remedy)
}

/// For refusals that last until the owner acts.
fn remedy_for_owner(code: u32, message: &str) -> Option<&'static str> {
    let message = message.to_lowercase();
    let names_a_quota = message.contains("quota") || message.contains("limit");
    let remedy = match code {
        102 => {
            "ngrok suspended the account over a failed payment. See \
             https://dashboard.ngrok.com/billing"
        }
        103 => "ngrok suspended the account. Write to support@ngrok.com",
        105..=107 | 300 | 4018 => {
            "ngrok refused the token. Copy yours from \
             https://dashboard.ngrok.com/get-started/your-authtoken into NGROK_AUTHTOKEN, and \
             start Longarm again"
        }
        115 => {
            "The account does not admit this computer's address. See \
             https://dashboard.ngrok.com/ip-restrictions"
        }
        121 => {
            "ngrok no longer takes the version of its library that is built in. Install a newer \
             Longarm"
        }
        123 => {
            "The account's e-mail address is not verified. Verify it at \
             https://dashboard.ngrok.com/user/settings"
        }
        313..=320 => {
            "The domain is not this account's. Set NGROK_URL to one from \
             https://dashboard.ngrok.com/domains"
        }
        2200..=2299 => {
            "ngrok refused the traffic policy. Correct it, or set LONGARM_NGROK_POLICY=off"
        }
        4026 => "The account is out of credit. See https://dashboard.ngrok.com/billing",
        9009 | 9010 => {
            "The account's plan allows no proxy. Name ngrok's host in NO_PROXY, or change plan"
        }
        9040 => {
            "ngrok takes no agents from this computer's address. Use another network, or OpenAI's \
             tunnel"
        }
        15002 | 15013 => {
            "The account needs a domain. Get its free one at https://dashboard.ngrok.com/domains, \
             and set NGROK_URL to it"
        }
        _ if (725..=734).contains(&code) || names_a_quota => {
            "The account's quota is spent. See https://dashboard.ngrok.com/usage; wait for it to \
             renew, or change plan"
        }
        _ => return None,
    };
    Some(remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_only_the_owner_can_cure_waits_for_that_cure() {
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
            let error = refused_after_lost_link(Some(&format!("ERR_NGROK_{code}")), "Refused.");
            assert!(error.cause.contains(cure), "{}", error.cause);
            assert_eq!(error.long_pause, Some(LONG_PAUSE), "{code}");
        }
    }

    #[test]
    fn a_domain_in_use_just_after_a_lost_link_is_longarms_own() {
        let code = Some("ERR_NGROK_334");
        let own = refused_after_lost_link(code, "Online.").cause;
        assert!(own.contains("Longarm's own last connection"), "{own}");
        let other = refused(code, "Online.").cause;
        assert!(other.starts_with("The domain is in use"), "{other}");
    }
}
