//! The owner's side: the control channel that the command line uses, the dashboard, and getting their attention.
//!
//! Both are routes on the local port behind a secret that lives in the state folder, which no sandbox can read.

mod attention;
mod client;
mod control;
mod dashboard;
mod instance;
mod messages;
mod routes;

pub use attention::{attend, describe_request};
pub use client::ControlClient;
pub use control::Control;
pub use instance::Instance;
pub use messages::{ControlRequest, ServerStatus};
pub use routes::{WORKSPACE_HEADER, owner_router};
