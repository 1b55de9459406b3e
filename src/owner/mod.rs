//! The owner's side: the control channel that the command line uses, the dashboard, and getting their attention.
//!
//! Both are routes on the local port behind a secret that lives in the state folder, which no sandbox can read.

mod attention;
mod client;
mod control;
mod dashboard;
mod instance;
mod orders;
mod routes;

pub use attention::{attend, describe_request};
pub use client::Client;
pub use control::Control;
pub use instance::Instance;
pub use orders::{Order, Status};
pub use routes::{WORKSPACE_HEADER, owner_router};
