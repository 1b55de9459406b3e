//! Why a turn cannot go on. Longarm reports these, and never works round one.

use std::fmt;

use crate::failure::Failure;
use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    SignedOut,
    HumanCheck,
    /// With the site's words.
    Limit(String),
    /// The site reports a fault of its own.
    Fault(String),
    /// The step that the site no longer fits.
    Misfit(&'static str),
    /// The tab or Chrome went away, or never came.
    Lost(String),
}

impl Stop {
    pub fn of_status(status: u64) -> Option<Self> {
        match status {
            200..300 => None,
            401 => Some(Self::SignedOut),
            403 => Some(Self::HumanCheck),
            429 => Some(Self::Limit("HTTP 429".to_owned())),
            _ => Some(Self::Fault(format!("HTTP {status}"))),
        }
    }

    pub fn leaves_answer_open(&self) -> bool {
        matches!(self, Self::Misfit(_) | Self::Lost(_))
    }

    pub fn needs_owner(&self) -> bool {
        matches!(self, Self::SignedOut | Self::HumanCheck | Self::Limit(_))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Lost(failure.message)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |words: &str| text::one_line(&text::clip(words.trim(), 300));
        match self {
            Self::SignedOut => formatter.write_str("ChatGPT is signed out. The owner must sign in with `longarm browser login`."),
            Self::HumanCheck => formatter.write_str(
                "ChatGPT asks for a human check, which only the owner may answer, in the window of `longarm browser login`. \
                 If it keeps asking, the owner can sign in to a Chrome of their own and give its address in \
                 LONGARM_CHATGPT_CDP.",
            ),
            Self::Limit(words) => write!(formatter, "ChatGPT reports a rate limit ({}). No turn starts for 15 minutes.", quoted(words)),
            Self::Fault(words) => write!(formatter, "ChatGPT reports a fault ({}).", quoted(words)),
            Self::Misfit(step) => write!(formatter, "This step failed: {step}. ChatGPT's page may have changed; tell the owner."),
            Self::Lost(cause) => write!(formatter, "The tab could not be used: {cause}"),
        }
    }
}
