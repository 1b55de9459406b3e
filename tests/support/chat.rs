//! A client that calls as ChatGPT does: no handshake, id 0, and its identity on tool calls only.

use super::http::{Connection, Response, request};
use super::{Value, json};

pub const MODERN: &str = "2026-07-28";

/// One conversation of one user.
#[derive(Clone)]
pub struct Chat {
    pub url: String,
    pub name: String,
    pub subject: Option<String>,
    pub token: Option<String>,
}

/// A tool's result.
#[derive(Debug)]
pub struct Answer {
    pub raw: Value,
    /// Every text block.
    pub text: String,
    /// The first line, which holds the `key=value` fields.
    pub head: String,
    /// The rest of the first block.
    pub body: String,
    /// The code of a call that failed.
    pub error: Option<String>,
}

impl Chat {
    pub fn new(url: &str, name: &str) -> Self {
        Self {
            url: url.to_owned(),
            name: name.to_owned(),
            subject: Some("owner".to_owned()),
            token: None,
        }
    }

    pub fn by(&self, subject: Option<&str>) -> Self {
        Self {
            subject: subject.map(str::to_owned),
            ..self.clone()
        }
    }

    pub fn message(&self, method: &str, mut params: Value) -> Value {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientInfo": { "name": "openai-mcp", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        if method == "tools/call" {
            params["_meta"]["openai/session"] = json!(self.name);
            params["_meta"]["openai/subject"] = json!(self.subject);
        }
        json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params })
    }

    pub fn send_on(&self, connection: &mut Connection, method: &str, params: Value) {
        let mut headers: Vec<(String, String)> = vec![
            ("Mcp-Protocol-Version".into(), MODERN.into()),
            ("Mcp-Method".into(), method.into()),
        ];
        if let Some(name) = params["name"].as_str() {
            headers.push(("Mcp-Name".into(), name.into()));
        }
        if let Some(token) = &self.token {
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        connection.send(
            "POST",
            &self.url,
            &headers,
            &self.message(method, params).to_string(),
        );
    }

    pub fn rpc(&self, method: &str, params: Value) -> Response {
        let mut connection = Connection::open(&self.url);
        self.send_on(&mut connection, method, params);
        connection.receive()
    }

    /// The handshake of the revisions that have one.
    pub fn initialize(&self, version: &str) -> Response {
        let params = json!({
            "protocolVersion": version,
            "capabilities": {},
            "clientInfo": { "name": "t", "version": "1" },
        });
        let message =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        request("POST", &self.url, &[], &message.to_string())
    }

    /// What the server tells a model before any call.
    pub fn instructions(&self) -> String {
        let reply = self.initialize("2025-11-25").json();
        reply["result"]["instructions"].as_str().unwrap().to_owned()
    }

    /// Sends a call, and leaves its answer to be collected or not.
    pub fn begin(&self, tool: &str, arguments: Value) -> Connection {
        let mut connection = Connection::open(&self.url);
        self.send_on(
            &mut connection,
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        );
        connection
    }

    /// The HTTP status that a harmless call gets.
    pub fn status(&self) -> u16 {
        self.begin("shell_list", json!({})).receive().status
    }

    /// A call that may succeed or fail.
    pub fn attempt(&self, tool: &str, arguments: Value) -> Answer {
        self.begin(tool, arguments).answer()
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Answer {
        let answer = self.attempt(tool, arguments);
        assert!(answer.error.is_none(), "{}", answer.text);
        answer
    }

    /// The text of a call that must fail with `code`.
    #[track_caller]
    pub fn refused(&self, code: &str, tool: &str, arguments: Value) -> String {
        let answer = self.attempt(tool, arguments.clone());
        assert_eq!(
            answer.error.as_deref(),
            Some(code),
            "{arguments}: {}",
            answer.text
        );
        answer.text
    }

    #[track_caller]
    pub fn run(&self, command: &str) -> Answer {
        self.call("shell_run", json!({ "command": command }))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn output(&self, command: &str) -> String {
        self.run(command).done(0)
    }

    /// Starts a job, and gives its id once it has printed `until`.
    #[track_caller]
    pub fn background(&self, command: &str, until: &str) -> u64 {
        let answer = self.call(
            "shell_run",
            json!({ "command": command, "background": true, "until": until }),
        );
        assert_eq!(answer.field("status"), "running", "{}", answer.text);
        answer.number("id")
    }
}

impl Connection {
    pub fn answer(&mut self) -> Answer {
        Answer::of(self.receive().json())
    }
}

impl Answer {
    pub fn of(reply: Value) -> Self {
        let raw = reply["result"].clone();
        let texts: Vec<&str> = raw["content"]
            .as_array()
            .unwrap_or_else(|| panic!("{reply}"))
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect();
        let (head, body) = texts[0].split_once('\n').unwrap_or((texts[0], ""));
        let error = (raw["isError"] == true).then(|| head.split(':').next().unwrap().to_owned());
        Self {
            text: texts.join("\n"),
            head: head.to_owned(),
            body: body.to_owned(),
            error,
            raw,
        }
    }

    /// Empty when the head has no such key.
    pub fn field(&self, key: &str) -> &str {
        let start = format!(" {}", self.head)
            .find(&format!(" {key}="))
            .map_or(self.head.len(), |start| start + key.len() + 1);
        let rest = &self.head[start..];
        if ["cwd", "path"].contains(&key) {
            rest
        } else {
            rest.split(' ').next().unwrap()
        }
    }

    #[track_caller]
    pub fn number(&self, key: &str) -> u64 {
        self.field(key)
            .parse()
            .unwrap_or_else(|_| panic!("no {key} in {}", self.text))
    }

    /// The output of a command that must have ended with `exit`.
    #[track_caller]
    pub fn done(&self, exit: u64) -> String {
        assert_eq!(
            (self.field("status"), self.field("exit")),
            ("done", &*exit.to_string()),
            "{}",
            self.text
        );
        self.body.trim_end_matches('\n').to_owned()
    }
}
