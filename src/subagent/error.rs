//! Why a turn cannot go on. Longarm reports these, and never works round one.

use std::fmt;

use crate::failure::Failure;
use crate::text;

/// What ended a turn before its answer came.
#[derive(Debug, PartialEq, Eq)]
pub enum TurnError {
    SignedOut,
    HumanCheck,
    /// With the site's words.
    RateLimit(String),
    /// The site reports a fault of its own.
    SiteFault(String),
    /// This step did not work, perhaps because the site has changed.
    StepFailed(&'static str),
    /// The tab or Chrome went away, or never came.
    TabLost(String),
}

impl TurnError {
    pub fn tab_lost(cause: &str) -> Self {
        Self::TabLost(cause.to_owned())
    }

    /// Fails if the site has answered with an HTTP status other than success.
    pub fn check_status(status: Option<u64>) -> Result<(), Self> {
        match status {
            None | Some(200..300) => Ok(()),
            Some(401) => Err(Self::SignedOut),
            Some(403) => Err(Self::HumanCheck),
            Some(429) => Err(Self::RateLimit("HTTP 429".to_owned())),
            Some(status) => Err(Self::SiteFault(format!("HTTP {status}"))),
        }
    }

    /// Whether ChatGPT could be working on a prompt that was sent before this.
    pub fn may_still_answer(&self) -> bool {
        matches!(self, Self::StepFailed(_) | Self::TabLost(_))
    }

    pub fn needs_owner(&self) -> bool {
        matches!(
            self,
            Self::SignedOut | Self::HumanCheck | Self::RateLimit(_)
        )
    }
}

impl From<Failure> for TurnError {
    fn from(failure: Failure) -> Self {
        Self::TabLost(failure.message)
    }
}

impl fmt::Display for TurnError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brief = |words: &str| text::one_line(&text::clip(words.trim(), 300));
        match self {
            Self::SignedOut => formatter.write_str(
                "ChatGPT is signed out. The owner must sign in with `longarm browser login`.",
            ),
            Self::HumanCheck => formatter.write_str(
                "ChatGPT asks for a human check, which only the owner may answer, in the window of \
                 `longarm browser login`. If it keeps asking, the owner can sign in to a Chrome of \
                 their own and give its address in LONGARM_CHATGPT_CDP.",
            ),
            Self::RateLimit(words) => write!(
                formatter,
                "ChatGPT reports a rate limit ({}). No turn starts for 15 minutes.",
                brief(words)
            ),
            Self::SiteFault(words) => {
                write!(formatter, "ChatGPT reports a fault ({}).", brief(words))
            }
            Self::StepFailed(step) => write!(
                formatter,
                "This step failed: {step}. ChatGPT's page may have changed; tell the owner."
            ),
            Self::TabLost(cause) => write!(formatter, "The tab could not be used: {cause}"),
        }
    }
}
