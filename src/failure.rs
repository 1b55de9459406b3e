//! What a caller is told when a call fails: a code, the cause and the next step.

use std::path::Path;
use std::{fmt, io};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub const HOW_TO_REPORT: &str = "`longarm doctor --report` prints what a bug report needs.";

/// Why a call failed, in words for the model that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// The policy rule behind a refusal, for the audit log.
    pub rule: Option<String>,
}

/// The kind of a failure. Its name starts the result, and programs rely on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidArgument,
    NotFound,
    Conflict,
    ShellBusy,
    LimitExceeded,
    PermissionDenied,
    ApprovalPending,
    Paused,
    Unavailable,
    Timeout,
    Failed,
}

/// Builds a [`Failure`] from a [`Code`] and a format string.
macro_rules! failure {
    ($code:ident, $($message:tt)+) => {
        $crate::failure::Failure {
            code: $crate::failure::Code::$code,
            message: format!($($message)+),
            rule: None,
        }
    };
}

/// Returns a [`Failure`] from the enclosing function.
macro_rules! fail {
    ($($failure:tt)+) => {
        return Err($crate::failure::failure!($($failure)+).into())
    };
}

pub(crate) use {fail, failure};

impl Failure {
    /// For a panic, whose place and message are in the server's log.
    pub fn own_fault() -> Self {
        failure!(
            Failed,
            "Longarm met an internal error, which is its own fault and not the call's. Check what \
             the call did before repeating it, and tell the owner: {HOW_TO_REPORT}"
        )
    }

    pub fn by_rule(self, rule: impl Into<String>) -> Self {
        Self {
            rule: Some(rule.into()),
            ..self
        }
    }

    pub fn followed_by(mut self, sentence: &str) -> Self {
        self.message.push(' ');
        self.message.push_str(sentence);
        self
    }

    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind as Kind;
        let (code, advice) = match error.kind() {
            Kind::NotFound => (Code::NotFound, "Check the path with file_list."),
            Kind::NotADirectory => (
                Code::InvalidArgument,
                "A part of the path is a file, not a folder.",
            ),
            Kind::InvalidInput | Kind::InvalidFilename => {
                (Code::InvalidArgument, "Use another name.")
            }
            Kind::PermissionDenied | Kind::ReadOnlyFilesystem => (
                Code::PermissionDenied,
                "The operating system refused; check the path's owner and mode.",
            ),
            Kind::StorageFull | Kind::QuotaExceeded => {
                (Code::Failed, "Free some disk space, then try again.")
            }
            _ => (Code::Failed, "Check the path, then try again."),
        };
        Self {
            code,
            message: format!("cannot {verb} {}: {error}. {advice}", path.display()),
            rule: None,
        }
    }
}

/// Says what an I/O operation was doing, and to which path.
pub trait IoContext<T> {
    fn context(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Failure::io(verb, path, &error))
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::own_fault()
    }
}

impl Code {
    /// The code that [`Self::name`] spells so.
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            Self::InvalidArgument,
            Self::NotFound,
            Self::Conflict,
            Self::ShellBusy,
            Self::LimitExceeded,
            Self::PermissionDenied,
            Self::ApprovalPending,
            Self::Paused,
            Self::Unavailable,
            Self::Timeout,
            Self::Failed,
        ];
        all.into_iter().find(|code| code.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidArgument => "INVALID_ARGUMENT",
            Self::NotFound => "NOT_FOUND",
            Self::Conflict => "CONFLICT",
            Self::ShellBusy => "SHELL_BUSY",
            Self::LimitExceeded => "LIMIT_EXCEEDED",
            Self::PermissionDenied => "PERMISSION_DENIED",
            Self::ApprovalPending => "APPROVAL_PENDING",
            Self::Paused => "PAUSED",
            Self::Unavailable => "UNAVAILABLE",
            Self::Timeout => "TIMEOUT",
            Self::Failed => "FAILED",
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code.name(), self.message)
    }
}

impl std::error::Error for Failure {}
