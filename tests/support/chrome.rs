//! One tab of a real Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::{Machine, Value, json, until};

pub struct Tab {
    browser: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// Uncaught errors, and what the page's content policy refused.
    pub complaints: Vec<Value>,
}

impl Tab {
    pub fn open(machine: &Machine, url: &str) -> Self {
        Self::open_with(machine, url, &[])
    }

    pub fn open_with(machine: &Machine, url: &str, flags: &[&str]) -> Self {
        let mut command = machine.piped_chromium();
        command.args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
        ]);
        command.args(["--disable-component-update", "--disable-sync"]);
        command
            .arg(format!(
                "--user-data-dir={}",
                machine.root.join("chromium").display()
            ))
            .args(flags);
        let mut browser = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(browser.stdout.take().unwrap());
        let mut tab = Self {
            browser,
            replies,
            session: Value::Null,
            complaints: Vec::new(),
        };
        let target =
            tab.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].clone();
        tab.session = tab.send(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        )["sessionId"]
            .clone();
        for (method, params) in [
            ("Runtime.enable", json!({})),
            ("Log.enable", json!({})),
            ("Page.navigate", json!({ "url": url })),
        ] {
            tab.send(method, params);
        }
        tab
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        write!(self.browser.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            assert_ne!(
                self.replies.read_until(0, &mut bytes).unwrap(),
                0,
                "Chromium is missing, or has ended"
            );
            let reply: Value = serde_json::from_slice(&bytes[..bytes.len() - 1]).unwrap();
            if reply["id"] == 1 {
                return reply["result"].clone();
            }
            if reply["method"] == "Runtime.exceptionThrown"
                || reply["params"]["entry"]["source"] == "security"
            {
                self.complaints.push(reply);
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.send(
            "Runtime.evaluate",
            json!({ "expression": script, "returnByValue": true }),
        )["result"]["value"]
            .clone()
    }

    #[track_caller]
    pub fn await_text(&mut self, id: &str, text: &str) {
        let script = format!("document.getElementById({}).innerText", json!(id));
        until(&format!("#{id} shows {text:?}"), || {
            self.evaluate(&script)
                .as_str()
                .is_some_and(|shown| shown.contains(text))
        });
    }

    /// Moves the focus to a control, once it is enabled, and presses Enter.
    #[track_caller]
    pub fn press(&mut self, id: &str) {
        let script = format!(
            "document.getElementById({0}).focus(); document.activeElement.id === {0}",
            json!(id)
        );
        until(&format!("#{id} takes the focus"), || {
            self.evaluate(&script) == true
        });
        self.send(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13 }),
        );
    }
}

impl Drop for Tab {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        self.browser.wait().unwrap();
    }
}
