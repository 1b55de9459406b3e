//! How each server is started, and how it is asked for the same five things. All have their default
//! settings.

use std::path::{Path, PathBuf};

use crate::client::{Client, Reply};
use crate::support::{BINARY, json, patch};

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Longarm,
    Winx,
    CodingTools,
    DesktopCommander,
}

use Server::*;

impl Server {
    pub const ALL: [Self; 4] = [Longarm, Winx, CodingTools, DesktopCommander];

    pub fn name(self) -> &'static str {
        match self {
            Longarm => "Longarm",
            Winx => "winx-code-agent",
            CodingTools => "coding-tools-mcp",
            DesktopCommander => "desktop-commander",
        }
    }

    /// `peers` is the folder that `scripts/peers` fills.
    pub fn program(self, peers: &Path) -> (PathBuf, &'static [&'static str]) {
        match self {
            Longarm => (BINARY.into(), &["stdio"]),
            Winx => (peers.join("bin/winx-code-agent"), &[]),
            CodingTools => (peers.join("python/bin/coding-tools-mcp"), &["--stdio"]),
            DesktopCommander => (peers.join("node_modules/.bin/desktop-commander"), &[]),
        }
    }

    /// Shows what is in the project.
    pub fn open(self, client: &mut Client, project: &Path) -> Reply {
        match self {
            Longarm => client.call("project_open", json!({ "path": project })),
            Winx => {
                let reply = client.call(
                    "Initialize",
                    json!({ "type": "first_call", "any_workspace_path": project }),
                );
                let data = &reply.result["structuredContent"]["data"];
                client.session = json!({
                    "thread_id": data["thread_id"],
                    "workspace_root": data["workspace_root"],
                });
                reply
            }
            CodingTools => client.call("list_dir", json!({})),
            DesktopCommander => client.call("list_directory", json!({ "path": project })),
        }
    }

    pub fn run(self, client: &mut Client, command: &str) -> Reply {
        match self {
            Longarm => client.call("shell_run", json!({ "command": command })),
            Winx => client.call(
                "BashCommand",
                json!({ "action_json": { "type": "command", "command": command } }),
            ),
            CodingTools => client.call("exec_command", json!({ "cmd": command })),
            DesktopCommander => {
                let started = client.call(
                    "start_process",
                    json!({ "command": command, "timeout_ms": 10_000 }),
                );
                // Now and then it answers before it has read the command's output.
                let text = started.result["content"][0]["text"].as_str().unwrap();
                let Some((_, ended)) = text.split_once("Initial output:\n\n✅ Process ") else {
                    return started;
                };
                let pid: u32 = ended.split(' ').next().unwrap().parse().unwrap();
                let rest = client.call("read_process_output", json!({ "pid": pid }));
                Reply {
                    bytes: started.bytes + rest.bytes,
                    milliseconds: started.milliseconds + rest.milliseconds,
                    ..rest
                }
            }
        }
    }

    pub fn read(self, client: &mut Client, file: &Path) -> Reply {
        match self {
            Longarm => client.call("file_read", json!({ "path": name_of(file) })),
            // Unforced, it does not send a file that it has sent before.
            Winx => client.call(
                "ReadFiles",
                json!({ "file_paths": [name_of(file)], "force": true }),
            ),
            CodingTools => client.call("read_file", json!({ "path": name_of(file) })),
            DesktopCommander => client.call("read_file", json!({ "path": file })),
        }
    }

    pub fn search(self, client: &mut Client, text: &str) -> Reply {
        match self {
            Longarm => client.call("file_search", json!({ "query": text })),
            CodingTools => client.call("search_text", json!({ "query": text })),
            // One has no search for text, and the other's takes more calls than this.
            Winx | DesktopCommander => self.run(client, &format!("rg -n '{text}' .")),
        }
    }

    pub fn replace_line(self, client: &mut Client, file: &Path, old: &str, new: &str) -> Reply {
        let name = name_of(file);
        let change = patch(&[
            &format!("*** Update File: {name}"),
            "@@",
            &format!("-{old}"),
            &format!("+{new}"),
        ]);
        match self {
            Longarm | CodingTools => client.call("apply_patch", change),
            Winx => {
                let content = format!("<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE");
                let edit =
                    json!({ "file_path": name, "mode": "search_replace", "content": content });
                client.call("EditFiles", json!({ "files": [edit] }))
            }
            DesktopCommander => client.call(
                "edit_block",
                json!({ "file_path": file, "old_string": old, "new_string": new }),
            ),
        }
    }
}

/// The benchmark's files are all at the top of the project.
fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}
