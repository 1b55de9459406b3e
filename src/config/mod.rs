//! Raw settings in, validated settings out; and where Longarm keeps its own files.
//!
//! [`Home`] finds Longarm's two folders. `layers` reads `config.toml`, `.env` and the environment,
//! each over the one before, and [`Settings::load`] checks the values and puts the flags on top.
//! Every value remembers where it was set, so that a mistake is reported with its line.
//!
//! [`store`] writes Longarm's own small files, and [`Vault`] keeps credentials. Nothing here holds
//! state or a lock in memory: processes share files through file locks. Each request to the
//! system's keychain gets a thread, which is left behind if the keychain does not answer.

mod browsers;
mod endpoints;
mod file_system;
mod home;
mod layers;
mod ngrok_agent;
mod paths;
mod pointer;
mod saving;
mod settings;
mod source;
pub mod store;
mod tunnels;
mod value;
mod variables;
mod vault;
mod workspace;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use browsers::{BrowserSettings, ChatGptSettings};
pub use endpoints::{Endpoint, EndpointKind, LOCAL_MACHINE, is_endpoint_name};
pub use home::Home;
pub use layers::{chosen_workspace, describe_settings, saved_settings, written_secrets};
pub use ngrok_agent::ngrok_config_files;
pub use paths::{expand_tilde, plain_spelling, user_home};
#[cfg(windows)]
pub use platform::own_account;
pub use pointer::pointer_file;
pub use saving::save_settings;
pub use settings::{Flags, PolicyChoice, Settings};
pub use source::{FileState, decode_text, line_at, parse_toml};
pub use tunnels::{
    NgrokSettings, OpenAiSettings, TrafficPolicy, TunnelSettings, check_tunnel_settings, has_secret,
};
pub use value::{is_secure, unquoted};
pub use variables::{NGROK_TOKEN, OPENAI_KEY, owner_environment, variables_in_use};
pub use vault::Vault;
pub use workspace::{choose_workspace, is_too_broad};
