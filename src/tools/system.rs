//! `system_info`.

use schemars::JsonSchema;
use serde::Deserialize;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, failure};
use crate::gate::Mode;
use crate::reply::Reply;
use crate::{config, sandbox, text};

/// Describe this computer: OS, CPU, memory, user, shell, the owner's policy, and which capabilities work.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SystemInfo {}

impl Tool for SystemInfo {
    const NAME: &'static str = "system_info";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let desktop = capability(call.app.desktop().describe().await);
        Ok(Action::blocking(String::new(), Vec::new(), move |_| {
            let wanted = RefreshKind::nothing()
                .with_cpu(CpuRefreshKind::nothing())
                .with_memory(MemoryRefreshKind::nothing().with_ram());
            let system = System::new_with_specifics(wanted).map_err(|error| {
                failure!(Unavailable, "cannot read the hardware's details: {error}.")
            })?;
            let user = ["USER", "LOGNAME", "USERNAME"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok());
            let body = format!(
                "{}cpu: {} × {}\nmemory: {}, {} available\nuser: {}home {}\ntime: {}\nfiles: {}\n\
                 browser: {}\nsubagents: {}\ndesktop: {desktop}",
                setting(&call),
                system.cpus().len(),
                system
                    .cpus()
                    .first()
                    .map_or("unknown", |cpu| cpu.brand().trim()),
                text::size(system.total_memory()),
                text::size(system.available_memory()),
                user.map(|name| format!("{name}, ")).unwrap_or_default(),
                config::user_home().display(),
                text::local_time(jiff::Timestamp::now(), "%Y-%m-%d %H:%M %Z"),
                if call.scope.policy.mode == Mode::ReadOnly {
                    "read only"
                } else {
                    "read, change and undo"
                },
                capability(
                    call.app
                        .browser()
                        .program()
                        .map(|program| program.display().to_string())
                ),
                capability(
                    call.app
                        .subagents()
                        .check()
                        .map(|()| "ready, if the owner has signed in".to_owned())
                ),
            );
            let head = Reply::new(body)
                .with("version", env!("CARGO_PKG_VERSION"))
                .with("os", std::env::consts::OS);
            Ok(head
                .with("chat", &call.chat.id)
                .at("cwd", &call.chat.folder()))
        }))
    }
}

fn capability(state: Result<String>) -> String {
    state.unwrap_or_else(|failure| format!("unavailable; {}", failure.message))
}

/// The lines that a model needs before its first command.
pub fn setting(call: &Call) -> String {
    let policy = &call.scope.policy;
    let shell = match call.app.shells().program() {
        _ if policy.mode == Mode::ReadOnly => "none; the policy is read-only".to_owned(),
        Ok(program) => program.path.display().to_string(),
        Err(failure) => format!("unavailable; {}", failure.message),
    };
    let folders: Vec<String> = call
        .scope
        .folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect();
    let outline = policy.outline();
    format!(
        "os: {}, {}\nshell: {shell}\nsandbox: {}\npolicy: {} (mode {}, approval {})\nallowed folders: {}\n",
        System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned()),
        std::env::consts::ARCH,
        sandbox::describe(policy),
        policy.name,
        outline["mode"].as_str().unwrap_or_default(),
        outline["approval"].as_str().unwrap_or_default(),
        if policy.mode == Mode::Full {
            "all".to_owned()
        } else {
            folders.join(", ")
        },
    )
}
