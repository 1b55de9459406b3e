//! OpenAI's Secure MCP Tunnel: poll for commands, serve each in process, and post its answer.
//!
//! [`run`] polls through `control_plane.rs`. Each command that arrives gets a task, in which
//! `command.rs` turns it into a request for the router, and the response into an answer. OpenAI may
//! deliver a command twice, which `deliveries.rs` recognises.
//!
//! The poller alone owns the record of deliveries, so there are no locks. A semaphore limits the
//! tasks, and each ends at its command's deadline.

mod backoff;
mod command;
mod control_plane;
mod deliveries;
mod poller;

pub use self::poller::run;
