//! How each server is started, and how it is asked for the same things. All have their default
//! settings.

use std::path::{Path, PathBuf};

use crate::bugs::Bug;
use crate::client::{Client, Reply};
use crate::support::{Machine, binary, json, patch};

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Longarm,
    Winx,
    CodingTools,
    DesktopCommander,
}

use Server::*;

/// The name under which a server with no notes of its own keeps one, as a file.
const NOTE_FILE: &str = "NOTES.md";
const TASK: &str = "fix";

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
    pub fn start(self, peers: &Path, machine: &Machine) -> Client {
        let (program, arguments) = self.program(peers);
        let mut command = machine.command(program.to_str().unwrap());
        command.args(arguments);
        Client::open(command)
    }

    fn program(self, peers: &Path) -> (PathBuf, &'static [&'static str]) {
        match self {
            Longarm => (binary().into(), &["stdio"]),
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

    /// Runs a command that changes nothing.
    pub fn look(self, client: &mut Client, command: &str) -> Reply {
        match self {
            Longarm => client.call("shell_inspect", json!({ "command": command })),
            Winx | CodingTools | DesktopCommander => self.run(client, command),
        }
    }

    /// Reads the function that has the bug.
    pub fn read_lines(self, client: &mut Client, project: &Path, bug: &Bug) -> Reply {
        let (first, last) = bug.lines;
        let range = format!("{}:{first}-{last}", bug.file);
        match self {
            Longarm => client.call("file_read", json!({ "paths": [range] })),
            Winx => client.call("ReadFiles", json!({ "file_paths": [range] })),
            CodingTools => client.call(
                "read_file",
                json!({ "path": bug.file, "start_line": first, "end_line": last }),
            ),
            DesktopCommander => {
                let path = project.join(bug.file);
                let length = last - first + 1;
                client.call(
                    "read_file",
                    json!({ "path": path, "offset": first - 1, "length": length }),
                )
            }
        }
    }

    /// Fixes the bug and runs `test`, in one call where the server allows that.
    pub fn edit_and_test(self, client: &mut Client, bug: &Bug, test: &str) -> Reply {
        let Bug { file, old, new, .. } = bug;
        match self {
            Longarm => {
                let update = format!("*** Update File: {file}\n@@\n-{old}\n+{new}");
                let patch = format!("*** Begin Patch\n{update}\n*** End Patch");
                self.run(
                    client,
                    &format!("apply_patch <<'EOF' && {test}\n{patch}\nEOF"),
                )
            }
            Winx => {
                let content = format!("<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE");
                let edit =
                    json!({ "file_path": file, "mode": "search_replace", "content": content });
                client.call(
                    "EditFiles",
                    json!({ "files": [edit], "verify_command": test }),
                )
            }
            // Its editing tools run no test, and its commands may not hold a here-document.
            CodingTools => {
                let update = format!("*** Update File: {file}\n@@\n-{old}\n+{new}");
                client.call("apply_patch", patch(&[&update]));
                self.run(client, test)
            }
            // Its editing tools run no test, so git makes the edit.
            DesktopCommander => {
                let line = bug.lines.1;
                let hunk = format!("@@ -{line} +{line} @@\n-{old}\n+{new}");
                let diff = format!("--- a/{file}\n+++ b/{file}\n{hunk}");
                self.run(
                    client,
                    &format!("git apply --unidiff-zero <<'EOF' && {test}\n{diff}\nEOF"),
                )
            }
        }
    }

    /// One server learns of the `changed` file only here.
    pub fn leave_note(self, client: &mut Client, project: &Path, note: &str, changed: &str) {
        let reply = match self {
            Longarm => client.call("project_note", json!({ "text": note })),
            Winx => client.call(
                "ContextSave",
                json!({
                    "id": TASK,
                    "project_root_path": project,
                    "description": note,
                    "relevant_file_globs": [changed],
                }),
            ),
            CodingTools => {
                let lines = [format!("*** Add File: {NOTE_FILE}"), format!("+{note}")];
                client.call("apply_patch", patch(&[&lines[0], &lines[1]]))
            }
            DesktopCommander => client.call(
                "write_file",
                json!({ "path": project.join(NOTE_FILE), "content": note }),
            ),
        };
        assert!(reply.result["isError"] != true, "{}", reply.result);
    }

    /// Shows the note, and the files that have changed.
    pub fn resume(self, client: &mut Client, project: &Path) -> Reply {
        match self {
            Longarm => self.open(client, project),
            Winx => client.call(
                "Initialize",
                json!({
                    "type": "first_call",
                    "any_workspace_path": project,
                    "task_id_to_resume": TASK,
                }),
            ),
            CodingTools | DesktopCommander => {
                self.run(client, &format!("cat {NOTE_FILE} && git status -s"))
            }
        }
    }
}

/// The benchmark's files are all at the top of the project.
fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}
