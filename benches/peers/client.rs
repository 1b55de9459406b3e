//! A client of any MCP server on stdio, which counts what passes. One is open at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};

use crate::support::processes::Process;
use crate::support::{Value, json};

pub struct Client {
    child: Child,
    replies: BufReader<ChildStdout>,
    pub requests: u64,
    /// The tool of each call.
    pub called: Vec<String>,
    /// In both directions.
    pub bytes: usize,
    /// Arguments that go with every call.
    pub session: Value,
}

pub struct Reply {
    pub result: Value,
    pub bytes: usize,
    /// Until the last byte has come, and not until it is parsed.
    pub milliseconds: f64,
}

impl Client {
    pub fn open(mut command: Command) -> Self {
        // A daemon that a server leaves behind then stays in this process's tree, to be counted and
        // ended.
        set_child_subreaper(Some(getpid())).unwrap();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
        let mut client = Self {
            child,
            replies,
            requests: 0,
            called: Vec::new(),
            bytes: 0,
            session: json!({}),
        };
        let own = json!({ "name": "benchmark", "version": "1" });
        client.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": own }),
        );
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn request(&mut self, method: &str, params: Value) -> Reply {
        self.requests += 1;
        let request =
            json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params });
        let began = self.send(&request);
        loop {
            let mut line = String::new();
            self.replies.read_line(&mut line).unwrap();
            let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
            let mut message: Value = serde_json::from_str(&line).expect("the server ended");
            if message["id"] == self.requests && message.get("method").is_none() {
                self.bytes += line.len();
                assert!(message["result"].is_object(), "{request} gave {line}");
                return Reply {
                    result: message["result"].take(),
                    bytes: line.len(),
                    milliseconds,
                };
            }
        }
    }

    pub fn call(&mut self, tool: &str, mut arguments: Value) -> Reply {
        self.called.push(tool.to_owned());
        arguments
            .as_object_mut()
            .unwrap()
            .extend(self.session.as_object().unwrap().clone());
        self.request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    /// Of the server and all that it has started.
    pub fn memory_mib(&self) -> f64 {
        let processes = Process::own().descendants();
        processes
            .into_iter()
            .filter_map(|process| process.number("smaps_rollup", "Pss"))
            .sum::<f64>()
            / 1024.0
    }

    /// Gives the moment at which it was sent.
    fn send(&mut self, message: &Value) -> Instant {
        let line = format!("{message}\n");
        self.bytes += line.len();
        let began = Instant::now();
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
        began
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        while let processes @ [_, ..] = &Process::own().descendants()[..] {
            for process in processes {
                process.kill();
            }
            wait(WaitOptions::empty()).unwrap();
        }
    }
}

impl Reply {
    /// Looks at the text and at the structured content, since some servers put the answer in only
    /// one.
    pub fn has(&self, part: &str) -> bool {
        self.result
            .to_string()
            .contains(Value::from(part).to_string().trim_matches('"'))
    }

    #[track_caller]
    pub fn expect(self, part: &str) -> Self {
        assert!(self.has(part), "{part:?} is not in {}", self.result);
        self
    }
}
