//! A client of `longarm stdio`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use super::chat::Answer;
use super::{BINARY, Machine, Value, json};

/// A running bridge, which is one chat.
pub struct Bridge {
    pub child: Child,
    replies: BufReader<ChildStdout>,
}

impl Bridge {
    pub fn open(machine: &Machine, folder: &Path) -> Self {
        let mut command = machine.command(BINARY);
        let mut child = command
            .arg("stdio")
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
        }
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    pub fn receive_line(&mut self) -> String {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        line
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).unwrap()
    }

    pub fn begin(&mut self, id: u64, tool: &str, arguments: Value) {
        let params = json!({ "name": tool, "arguments": arguments });
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }));
    }

    /// Tells the server that the user gave up the call with this id.
    pub fn cancel(&mut self, id: u64) {
        let params = json!({ "requestId": id });
        self.send(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
    }

    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Answer {
        self.begin(0, tool, arguments);
        Answer::of(self.receive())
    }

    /// Closes the bridge's input, and gives what it said on standard error.
    pub fn close(self) -> String {
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}
