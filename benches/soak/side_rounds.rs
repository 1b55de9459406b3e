//! The rounds that leave the shared workspace: for a project of the chat's own, another MCP server,
//! or another machine.

use std::time::Instant;

use crate::rounds::{Fault, Round, Worker};
use crate::support::chat::Answer;
use crate::support::*;

const PROJECTS: &str = "../outside/projects";
const FILES: [&str; 3] = ["edited", "moved", "removed"];

/// Gives `near` the folder for projects, the server `notes` and the machine `box`.
pub fn prepare(near: &Machine, far: &Machine) {
    near.make_folder(PROJECTS);
    near.cli(&["allow", near.outside.join("projects").to_str().unwrap()]);

    let stand_in = include_str!("../../tests/mcp_servers/stand_in.py");
    let script = near.write("../outside/stand_in.py", stand_in);
    let script = script.canonicalize().unwrap();
    near.cli(&[
        "mcp",
        "add",
        "notes",
        "--",
        "python3",
        script.to_str().unwrap(),
    ]);

    let home = format!("LONGARM_HOME={}", far.state.display());
    let program = binary();
    let add = ["machine", "add", "box", "--", "env", home.as_str()];
    let bridge = [
        program.as_str(),
        "stdio",
        "--workspace",
        far.work.to_str().unwrap(),
    ];
    near.cli(&[&add[..], &bridge[..]].concat());
}

impl Worker<'_> {
    /// No other chat's command runs in this project, so the change must be exactly this one's.
    pub fn checkpoint(&self) -> Round {
        let (machine, word) = (&self.world.machine, &self.word);
        let side = self.side_chat("project");
        let folder = format!("{PROJECTS}/{}", self.chat.name);
        for name in FILES {
            machine.write(&format!("{folder}/{name}"), word);
        }
        let path = machine.work.join(&folder).canonicalize().unwrap();
        side.call("project_open", json!({ "path": path }))?;
        side.call("project_note", json!({ "text": word }))?;
        let opened = side.call("project_open", json!({}))?;
        assert_has(&opened.text, &format!("> {word}"));

        let ran = side.run(&format!("echo more >> edited; rm removed; mv moved {word}"))?;
        assert_eq!(ran.done(0), "");
        assert!(!ran.text.contains("uncertain"), "{}", ran.text);
        let inspected = side.call("shell_inspect", json!({ "command": "ls" }))?;
        assert_has_all(&inspected.done(0), &["edited", word.as_str()]);
        let change = ran.number("change");
        let changes = side.call("project_changes", json!({ "since": change }))?;
        assert_eq!(changes.number("files"), 4, "{}", changes.text);
        assert_has(&changes.body, &format!("+{word}more"));

        side.call("file_undo", json!({ "change": change }))?;
        assert_eq!(machine.names(&folder), FILES.join(" "));
        for name in FILES {
            assert_eq!(machine.read(&format!("{folder}/{name}")), *word);
        }
        Ok(())
    }

    pub fn other_server(&self) -> Round {
        let listed = self.call("mcp_list", json!({ "server": "notes" }))?;
        assert_has(&listed.body, "echo(words*)");
        let arguments = json!({ "words": self.word });
        let call = json!({ "server": "notes", "tool": "echo", "arguments": arguments });
        let echoed = self.call("mcp_call", call)?.body;
        assert_eq!(serde_json::from_str::<Value>(&echoed).unwrap(), arguments);
        Ok(())
    }

    /// A command that a cut interrupts must still act once, and only there.
    pub fn other_machine(&self) -> Round {
        let word = &self.word;
        let side = self.side_chat("far");
        side.call_over_link("project_open", json!({ "machine": "box" }))?;
        let command = format!("echo {word} >> {word}; sleep 0.5; cat {word}");
        let ran = side.call_over_link("shell_run", json!({ "command": command }))?;
        assert_eq!(ran.done(0), *word);
        let read = side.call_over_link("file_read", json!({ "path": word }))?;
        assert_eq!(read.body, format!("{word}\n"));
        assert_eq!(self.world.far.read(word), read.body);
        assert!(!self.world.machine.has(word));
        side.call_over_link("file_manage", json!({ "action": "delete", "path": word }))?;
        assert!(!self.world.far.has(word));
        Ok(())
    }

    /// A second chat, so that this one stays where it is. It does not depend on the tunnel.
    fn side_chat(&self, purpose: &str) -> Self {
        let name = format!("{}-{purpose}", self.chat.name);
        Self::new(self.world, self.world.machine.chat(&name), 0)
    }

    /// Sends the call again after a cut, as its error asks.
    fn call_over_link(&self, tool: &'static str, arguments: Value) -> Result<Answer, Fault> {
        loop {
            let began = Instant::now();
            match self.call(tool, arguments.clone()) {
                Ok(answer) => {
                    assert_eq!(answer.field("machine"), "box", "{}", answer.text);
                    return Ok(answer);
                }
                Err(fault) if is_unavailable(&fault) => self.world.excuse_link(&fault, began),
                Err(fault) => return Err(fault),
            }
        }
    }
}

fn is_unavailable(fault: &Fault) -> bool {
    matches!(fault, Fault::Refused(_, text) if text.starts_with("UNAVAILABLE"))
}
