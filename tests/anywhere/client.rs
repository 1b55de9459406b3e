//! A local client with a server of its own.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub struct Client {
    pub work: PathBuf,
    root: tempfile::TempDir,
    bridge: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    /// With no `shell`, the system's usual one.
    pub fn start(policy: &str, shell: Option<PathBuf>) -> Self {
        // Not in /tmp, which a sandbox replaces.
        let root =
            if cfg!(target_os = "linux") { tempfile::tempdir_in("/var/tmp") } else { tempfile::tempdir() }.unwrap();
        let [work, _] = ["Zoë's work 界", "home"].map(|name| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            dunce::canonicalize(root.path().join(name)).unwrap()
        });
        let mut command = longarm(&root);
        command.args(["stdio", "--workspace"]).arg(&work).env("LONGARM_POLICY", policy);
        command.envs(shell.map(|shell| ("LONGARM_SHELL", shell))).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut bridge = command.stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(bridge.stdout.take().unwrap());
        Self { work, root, bridge, replies }
    }

    /// Every text block, whether or not it is an error.
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        writeln!(self.bridge.stdin.as_mut().unwrap(), "{message}").unwrap();
        let line = (&mut self.replies).lines().next().expect("the bridge has ended").unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        let blocks = reply["result"]["content"].as_array().unwrap_or_else(|| panic!("{reply}"));
        blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The output of a command that must end with `exit`.
    #[track_caller]
    pub fn run(&mut self, command: &str, exit: i32) -> String {
        let result = self.call("shell_run", json!({ "command": command }));
        done(&result, exit)
    }

    pub fn cli(&self, words: &[&str]) -> String {
        String::from_utf8(longarm(&self.root).args(words).stdin(Stdio::null()).output().unwrap().stdout).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.bridge.wait().unwrap();
        self.cli(&["stop"]);
    }
}

fn longarm(root: &tempfile::TempDir) -> Command {
    let mut command = Command::new(std::env::var_os("TEST_LONGARM").unwrap_or(env!("CARGO_BIN_EXE_longarm").into()));
    command
        .env("HOME", root.path().join("home"))
        .env("LONGARM_HOME", root.path().join("state"))
        .env("LONGARM_PORT", "0");
    command.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env_remove("XDG_CONFIG_HOME");
    command
}

pub fn chosen_powershell() -> Option<PathBuf> {
    std::env::var_os("TEST_POWERSHELL").map(PathBuf::from)
}

#[track_caller]
pub fn done(result: &str, exit: i32) -> String {
    let (head, body) = result.split_once('\n').unwrap_or((result, ""));
    assert!(head.starts_with("status=done") && head.contains(&format!(" exit={exit} ")), "{result}");
    body.trim_end().to_owned()
}

#[track_caller]
pub fn id(result: &str) -> u64 {
    result.split(' ').find_map(|field| field.strip_prefix("id=")?.parse().ok()).unwrap_or_else(|| panic!("{result}"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !check() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
