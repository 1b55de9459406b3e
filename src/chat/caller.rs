//! Who is calling, as far as a request shows.

use std::path::PathBuf;

use tokio::time::Instant;

use crate::machines::LinkedCall;

/// The way by which a request came in. It decides how far the caller is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entrance {
    Local,
    Stdio,
    Ngrok,
    Proxy,
    OpenAi,
}

/// What is known of one request's sender.
#[derive(Clone, Debug)]
pub struct Caller {
    pub entrance: Entrance,
    /// The ChatGPT user, at a remote entrance.
    pub subject: Option<String>,
    /// The client's own name for the conversation.
    pub session: Option<String>,
    /// A bridge's workspace.
    pub workspace: Option<PathBuf>,
    /// When the caller stops listening, if it has said.
    pub answer_by: Option<Instant>,
    /// The JSON-RPC id of the request, by which its client would cancel it.
    pub rpc_id: Option<String>,
    /// Present if the call comes from another machine's Longarm.
    pub link: Option<LinkedCall>,
}

impl Caller {
    pub fn at(entrance: Entrance) -> Self {
        Self {
            entrance,
            subject: None,
            session: None,
            workspace: None,
            answer_by: None,
            rpc_id: None,
            link: None,
        }
    }
}

impl Entrance {
    pub fn is_remote(self) -> bool {
        !matches!(self, Self::Local | Self::Stdio)
    }

    /// As the audit log has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Stdio => "stdio",
            Self::Ngrok => "ngrok",
            Self::Proxy => "proxy",
            Self::OpenAi => "openai",
        }
    }
}
