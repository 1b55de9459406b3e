//! The text that the owner agrees to.

use std::path::Path;

use crate::gate::{ApprovalMode, Mode, Policy};
use crate::sandbox;

/// What a model can do under `policy`, in plain words.
pub fn what_is_granted(policy: &Policy, workspace: &Path) -> String {
    let is_read_only = policy.mode == Mode::ReadOnly;
    let never_asks = policy.approval == ApprovalMode::Never;
    let files = match policy.mode {
        Mode::ReadOnly => format!("read the files in {}", workspace.display()),
        Mode::Balanced => format!("read and change the files in {}", workspace.display()),
        Mode::Full => "read and change every file of your account".to_owned(),
    };
    let commands = if is_read_only {
        "not run commands"
    } else if sandbox::in_use(policy).is_some() {
        "run commands in a sandbox, from which most of your other files can be read"
    } else if never_asks {
        "run any command as you, with no sandbox"
    } else {
        "run commands as you once you approve them, since there is no sandbox"
    };
    let rest = if is_read_only {
        "see your screen only as the policy's sensitive_reads allows"
    } else if never_asks {
        "use the browser, your mouse and keyboard and your programs, unasked"
    } else {
        "use other sites, your screen, mouse and programs only once you approve"
    };
    format!(
        "\nYour ChatGPT, and MCP clients on this computer, will be able to:\n  \
         - {files};\n  \
         - {commands};\n  \
         - {rest}.\n\
         What they read is sent to the model's provider, and a model can be misled by text that \
         it reads.\n\
         Every call is logged, and `longarm pause` or `longarm stop` halts it at any time.\n"
    )
}
