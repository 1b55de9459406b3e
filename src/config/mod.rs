//! Raw settings in, validated settings out; and where Longarm keeps its own files.

mod browsers;
mod home;
mod layers;
mod ngrok_agent;
mod pointer;
mod saving;
mod settings;
mod source;
pub mod store;
mod tunnels;
mod value;
mod vault;
mod workspace;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use browsers::{BrowserSettings, ChatGptSettings};
pub use home::{Home, expand_tilde, user_home};
pub use layers::{
    chosen_workspace, describe_settings, owner_environment, saved_settings, variables_in_use,
    written_secrets,
};
pub use ngrok_agent::ngrok_config_files;
#[cfg(windows)]
pub use platform::own_account;
pub use platform::plain_spelling;
pub use pointer::pointer_file;
pub use saving::save_settings;
pub use settings::{Flags, PolicyChoice, Settings};
pub use source::{line_at, parse_toml};
pub use tunnels::{
    NGROK_TOKEN, NgrokSettings, OPENAI_KEY, OpenAiSettings, TrafficPolicy, TunnelSettings,
    check_tunnel_settings, has_secret,
};
pub use value::{is_secure, unquoted};
pub use vault::Vault;
pub use workspace::{choose_workspace, is_too_broad};
