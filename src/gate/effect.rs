//! What a call would do, and the reasons there can be to ask the owner about it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Site;

/// What a call would do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Read(PathBuf),
    /// Reads the skills of the project in this folder.
    ReadSkills(PathBuf),
    Write(PathBuf),
    /// A change too big for the undo store.
    Irreversible,
    /// A command deletes what no checkpoint can bring back. This says what.
    Delete(&'static str),
    /// Makes this the chat's working folder.
    Enter(PathBuf),
    Command(String, Confinement),
    /// Typing into a running command, which is running code.
    Input(Confinement),
    Stop,
    /// Reads a page, sending nothing but its address.
    Fetch(Site),
    /// Sends a site whatever the call likes.
    Contact(Site),
    /// Downloads a chat's attachment, which comes from no private network.
    FetchAttachment,
    /// Takes steps in Longarm's browser.
    Browse,
    /// Shows the model something private, which is named here.
    Sensitive(&'static str),
    /// Sends prompts from the owner's ChatGPT account.
    Delegate,
    /// Starts this command on the desktop, outside any sandbox.
    Launch(String),
    /// Opens a page in the owner's everyday browser.
    Show(Site),
    /// Uses the mouse and keyboard, and captures the screen afterwards.
    Operate,
    /// Changes a window or the clipboard.
    Arrange,
    /// Part of a sandboxed command that has already passed, which its git hands to the server.
    Git(GitEffect),
    /// Lists another MCP server's tools, which starts it if need be.
    ListServer {
        server: String,
        /// It must be started, from files that a chat can change.
        is_editable: bool,
    },
    /// Calls another MCP server's tool, which is named as "server/tool".
    CallServer(String),
    /// Takes the result of such a call, which has passed already.
    CollectResult,
    /// Passes the call to this other machine, whose own policy judges what it does.
    Forward(String),
}

/// What the server would do for a sandboxed git.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GitEffect {
    /// Sets harmless keys, or keeps the records of submodules and worktrees.
    Routine,
    /// Sets a key that can name a program, or send the owner's git somewhere else.
    Setting(String),
    Protected(PathBuf),
    Denied(PathBuf),
    /// Changes the parts of this work tree that are outside the allowed folders.
    Outside(PathBuf),
    /// Signs a commit or a tag with this key of the owner's.
    Sign(String),
    /// The same, for a command that has been allowed to once.
    SignAgain(String),
}

/// Whether a command runs inside a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    Sandboxed,
    /// A sandbox exists, and the call asks to leave it.
    Escaping,
    /// There is no sandbox.
    Bare,
}

/// A reason to ask. A standing approval covers one of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "of")]
pub enum Permission {
    Tool(String),
    Folder(PathBuf),
    /// Any command, and input to it, where there is no sandbox.
    BareCommands,
    /// Commands with this prefix, outside the sandbox.
    Prefix(String),
    /// Leaving the sandbox in a way that no prefix describes. It is approved one call at a time.
    Escape,
    AskList,
    ProtectedWrite,
    OtherSites,
    SensitiveRead,
    Subagents,
    Launch,
    DesktopInput,
    /// Git's changes to this denied path, or to the rest of this work tree.
    GitFiles(PathBuf),
    /// Signing commits and tags with this key.
    Signing(String),
    /// Commands that remove a repository, or delete where there are no checkpoints.
    LastingDeletion,
    /// Calls of another MCP server's tool, which is named as "server/tool".
    ServerTool(String),
    /// Starting this MCP server from files that a chat can change.
    EditableServer(String),
    /// What another machine asks about, in its own words. That machine keeps the approval.
    OnMachine(String),
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(tool) => write!(formatter, "calls of {tool}"),
            Self::Folder(folder) => write!(formatter, "the folder {}", folder.display()),
            Self::BareCommands => {
                formatter.write_str("commands with no sandbox, which act as your whole account")
            }
            Self::Prefix(prefix) => write!(
                formatter,
                "`{prefix} …` outside the sandbox, as your whole account"
            ),
            Self::Escape => {
                formatter.write_str("running outside the sandbox, as your whole account")
            }
            Self::AskList => formatter.write_str("commands on the policy's ask list"),
            Self::ProtectedWrite => {
                formatter.write_str("writes to protected paths, and changes too big to undo")
            }
            Self::OtherSites => {
                formatter.write_str("requests to other sites, and using them in Longarm's browser")
            }
            Self::SensitiveRead => formatter
                .write_str("reading the screen, window titles, the clipboard and signed-in pages"),
            Self::Subagents => formatter.write_str("prompts sent from your ChatGPT account"),
            Self::Launch => formatter
                .write_str("starting programs and pages on your desktop, as your whole account"),
            Self::DesktopInput => formatter.write_str(
                "seeing and using your screen, mouse and keyboard, which reach your whole account",
            ),
            Self::LastingDeletion => formatter.write_str("deletions that cannot be undone"),
            Self::OnMachine(what) => formatter.write_str(what),
            Self::ServerTool(tool) => write!(formatter, "calls of the MCP tool {tool}"),
            Self::EditableServer(server) => write!(
                formatter,
                "starting the MCP server {server} as your whole account, from files that a chat \
                 can change"
            ),
            Self::GitFiles(path) => write!(formatter, "git's changes to {}", path.display()),
            Self::Signing(key) => write!(formatter, "signing commits and tags with your key {key}"),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = |confinement: &Confinement| match confinement {
            Confinement::Sandboxed => "sandboxed",
            Confinement::Escaping | Confinement::Bare => "unsandboxed",
        };
        match self {
            Self::Read(path) | Self::ReadSkills(path) => {
                write!(formatter, "read {}", path.display())
            }
            Self::Write(path) => write!(formatter, "write {}", path.display()),
            Self::Irreversible => formatter.write_str("cannot be undone"),
            Self::Delete(what) => formatter.write_str(what),
            Self::Enter(folder) => write!(formatter, "enter {}", folder.display()),
            Self::Command(_, confinement) => write!(formatter, "{} command", label(confinement)),
            Self::Input(confinement) => write!(formatter, "{} input", label(confinement)),
            Self::Stop => formatter.write_str("stop"),
            Self::Fetch(site) => write!(formatter, "fetch from {site}"),
            Self::Contact(site) => write!(formatter, "contact {site}"),
            Self::FetchAttachment => formatter.write_str("fetch an attachment"),
            Self::Browse => formatter.write_str("use the browser"),
            Self::Sensitive(what) => write!(formatter, "read {what}"),
            Self::Delegate => formatter.write_str("prompt ChatGPT"),
            Self::Launch(_) => formatter.write_str("launch"),
            Self::Show(site) => write!(formatter, "show {site}"),
            Self::Operate => formatter.write_str("desktop input"),
            Self::Arrange => formatter.write_str("change the desktop"),
            Self::ListServer { server, .. } => write!(formatter, "list the tools of {server}"),
            Self::CallServer(tool) => write!(formatter, "call {tool}"),
            Self::Forward(machine) => write!(formatter, "pass to the machine {machine}"),
            Self::CollectResult => formatter.write_str("collect a result"),
            Self::Git(GitEffect::Routine) => formatter.write_str("sandboxed git"),
            Self::Git(GitEffect::Setting(key)) => write!(formatter, "set {key}"),
            Self::Git(
                GitEffect::Protected(path) | GitEffect::Denied(path) | GitEffect::Outside(path),
            ) => write!(formatter, "write {}", path.display()),
            Self::Git(GitEffect::Sign(_) | GitEffect::SignAgain(_)) => formatter.write_str("sign"),
        }
    }
}
