//! `system_info`, and the overview of the computer that `project_open` also gives.

use schemars::JsonSchema;
use serde::Deserialize;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::values::variant_name;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, failure};
use crate::gate::Mode;
use crate::reply::Reply;
use crate::{config, sandbox, text};

/// Describe this computer: OS, CPU, memory, user, shell, the owner's policy, and which capabilities
/// work.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SystemInfo {}

impl Tool for SystemInfo {
    const NAME: &'static str = "system_info";
    const KIND: ToolKind = ToolKind::Reads;

    async fn prepare(self, call: Call) -> Result<Action> {
        let desktop = or_unavailable(call.app.desktop().describe().await);
        Ok(Action::blocking(String::new(), Vec::new(), move |_| {
            let sections = [
                overview(&call),
                hardware()?,
                user_and_time(),
                capabilities(&call, &desktop),
            ];
            Ok(Reply::new(sections.concat())
                .with("version", env!("CARGO_PKG_VERSION"))
                .with("os", std::env::consts::OS)
                .with("chat", &call.chat.id)
                .at("cwd", &call.chat.folder()))
        }))
    }
}

/// The lines that a model needs before its first command.
pub fn overview(call: &Call) -> String {
    let policy = &call.scope.policy;
    let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned());
    let architecture = std::env::consts::ARCH;
    let shell = if policy.mode == Mode::ReadOnly {
        "none; the policy is read-only".to_owned()
    } else {
        let program = call.app.shells().program();
        or_unavailable(program.map(|program| program.path.display().to_string()))
    };
    let sandbox = sandbox::describe(policy);
    let name = &policy.name;
    let mode = variant_name(policy.mode);
    let approval = variant_name(policy.approval);
    let folders = allowed_folders(call);
    format!(
        "os: {os}, {architecture}\n\
         shell: {shell}\n\
         sandbox: {sandbox}\n\
         policy: {name} (mode {mode}, approval {approval})\n\
         allowed folders: {folders}\n"
    )
}

fn allowed_folders(call: &Call) -> String {
    if call.scope.policy.mode == Mode::Full {
        return "all".to_owned();
    }
    let folders = call.scope.folders.iter();
    let names: Vec<String> = folders.map(|path| path.display().to_string()).collect();
    names.join(", ")
}

fn hardware() -> Result<String> {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted)
        .map_err(|error| failure!(Unavailable, "cannot read the hardware's details: {error}."))?;
    let cpus = system.cpus();
    let brand = cpus.first().map_or("unknown", |cpu| cpu.brand().trim());
    Ok(format!(
        "cpu: {} × {brand}\nmemory: {}, {} available\n",
        cpus.len(),
        text::size(system.total_memory()),
        text::size(system.available_memory())
    ))
}

fn user_and_time() -> String {
    let name = ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(|variable| std::env::var(variable).ok());
    let home = config::user_home();
    let user = match name {
        Some(name) => format!("{name}, home {}", home.display()),
        None => format!("home {}", home.display()),
    };
    let time = text::local_time(jiff::Timestamp::now(), "%Y-%m-%d %H:%M %Z");
    format!("user: {user}\ntime: {time}\n")
}

fn capabilities(call: &Call, desktop: &str) -> String {
    let files = if call.scope.policy.mode == Mode::ReadOnly {
        "read only"
    } else {
        "read, change and undo"
    };
    let browser = call.app.browser().program();
    let browser = or_unavailable(browser.map(|program| program.display().to_string()));
    let subagents = call.app.subagents().check();
    let subagents =
        or_unavailable(subagents.map(|()| "ready, if the owner has signed in".to_owned()));
    format!("files: {files}\nbrowser: {browser}\nsubagents: {subagents}\ndesktop: {desktop}")
}

fn or_unavailable(description: Result<String>) -> String {
    description.unwrap_or_else(|failure| format!("unavailable; {}", failure.message))
}
