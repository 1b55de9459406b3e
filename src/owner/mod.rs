//! The owner's side of a server: the control channel, the dashboard and notifications.
//!
//! The command line finds the running server through its [`Instance`] record, and posts one of the
//! [`requests`] with a [`ControlClient`]. The dashboard's page posts the same requests. `routes.rs`
//! checks the sender's secret, and the request's [`Handler`] acts on the server's [`Control`]. The
//! command line's secret lives in the state folder, which no sandbox can read.
//!
//! A request is handled on its connection's task. The only task of this module's own is
//! [`announce_approvals`]. Its locks are the instance's lock file, held for the life of the server,
//! two short ones around the dashboard's secrets, and one around what is known of past chats.

mod changes;
mod chats;
mod client;
mod control;
mod dashboard;
mod handlers;
mod instance;
mod jobs;
mod news;
mod notifications;
mod overview;
mod remote;
pub mod requests;
mod responses;
mod routes;
mod shown;
mod timeline;
mod watchers;

pub use changes::DiffPage;
pub use client::ControlClient;
pub use control::{Control, ServerInfo};
pub use handlers::Handler;
pub use instance::Instance;
pub use jobs::JobSummary;
pub use notifications::{announce_approvals, describe_request};
pub use remote::remote_router;
pub use responses::ServerStatus;
pub use routes::{WORKSPACE_HEADER, owner_router};
