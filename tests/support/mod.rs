//! A computer of a test's own, with a server on it, and the clients that call it.

pub mod bridge;
pub mod chat;
pub mod chatgpt;
pub mod chrome;
pub mod display;
pub mod edge;
pub mod http;
pub mod oauth;
pub mod plane;
#[allow(dead_code, reason = "the benchmarks use the rest")]
pub mod processes;
pub mod site;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use chat::Chat;
use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_longarm");
pub const SHELLS: [&str; 2] = ["bash", "zsh"];
/// No name is looked up under this policy, so no test can reach another computer.
pub const OFFLINE: &str = "network = false";

pub struct Machine {
    pub root: PathBuf,
    pub work: PathBuf,
    pub home: PathBuf,
    pub state: PathBuf,
    pub outside: PathBuf,
    pub env: BTreeMap<String, String>,
    pub server: Option<Child>,
    pub port: u16,
    _folder: tempfile::TempDir,
}

impl Machine {
    pub fn new() -> Self {
        // Not in /tmp, which a sandbox replaces.
        Self::under("/var/tmp")
    }

    pub fn under(parent: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("longarm-").tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [work, home, outside, runtime] = ["my work", "home", "outside", "runtime"].map(|name| root.join(name));
        [&work, &home, &outside, &runtime].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let state = root.join("state");
        let env = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("HOME", home.to_str().unwrap()),
            // Keeps the real session bus, and so the real keyring, out of reach.
            ("XDG_RUNTIME_DIR", runtime.to_str().unwrap()),
            ("LANG", "C.UTF-8"),
            ("LONGARM_HOME", state.to_str().unwrap()),
            ("LONGARM_PORT", "0"),
            ("LONGARM_TUNNEL", "none"),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { root, work, home, state, outside, env, server: None, port: 0, _folder: folder }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Chromium is started through a script that keeps it from looking up any name, and notes its process id.
    pub fn with_chromium(self) -> Self {
        let script =
            r#"echo $$ >"$0.pid"; exec chromium "$@" '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'"#;
        let program = self.write("../chrome", format!("#!/bin/sh\n{script}\n"));
        self.sh("chmod +x ../chrome");
        self.with("LONGARM_CHROME", program.to_str().unwrap())
    }

    /// Of the Chromium that was started last.
    pub fn chromium_pid(&self) -> Pid {
        Pid::from_raw(self.read("../chrome.pid").trim().parse().unwrap()).unwrap()
    }

    /// `policy` is a preset's name or a policy file's text.
    pub fn start(&mut self, policy: &str) -> Chat {
        let command = self.command(BINARY);
        self.start_with(command, policy)
    }

    /// `command` runs Longarm, perhaps through a wrapper that ends in `exec`.
    pub fn start_with(&mut self, mut command: Command, policy: &str) -> Chat {
        let policy = if policy.contains('=') { self.write("../policy.toml", policy) } else { policy.into() };
        command.args(["serve", "--proxy-port", "0", "--workspace"]).arg(&self.work).arg("--policy").arg(policy);
        self.launch(command)
    }

    pub fn launch(&mut self, mut command: Command) -> Chat {
        let log = fs::File::create(self.root.join("server.log")).unwrap();
        self.server = Some(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        // Seen from the server, so that it is found in a mount namespace too.
        let record = PathBuf::from(format!("/proc/{}/root{}/server.json", self.pid(), self.state.display()));
        self.port = eventually("the server starts", || {
            assert!(self.server.as_mut().unwrap().try_wait().unwrap().is_none(), "{}", self.log());
            let record: Value = serde_json::from_slice(&fs::read(&record).ok()?).ok()?;
            (record["pid"] == self.pid()).then(|| record["port"].as_u64().unwrap() as u16)
        });
        self.chat("first")
    }

    pub fn chat(&self, name: &str) -> Chat {
        Chat::new(&format!("http://127.0.0.1:{}/mcp", self.port), name)
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().id()
    }

    pub fn end(&mut self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        self.server.take().unwrap().wait().unwrap();
    }

    pub fn stop(&mut self) {
        self.end(Signal::TERM);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.root.join("server.log")).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.work).stdin(Stdio::null());
        command
    }

    /// The output of a command that must succeed.
    pub fn cli(&self, words: &[&str]) -> String {
        let output = self.command(BINARY).args(words).output().unwrap();
        assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// The output of a command that must fail.
    pub fn cli_error(&self, words: &[&str]) -> String {
        let output = self.command(BINARY).args(words).output().unwrap();
        assert!(!output.status.success(), "{words:?} succeeded");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Runs a script as the owner would, outside Longarm.
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn audit(&self) -> Vec<Value> {
        self.cli(&["audit", "--json"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The id of the one request that waits, once there is one.
    pub fn pending(&self) -> String {
        eventually("a request waits", || {
            let requests: Vec<Value> = serde_json::from_str(&self.cli(&["approvals", "--json"])).unwrap();
            assert!(requests.len() < 2, "{requests:?}");
            requests.first().map(|request| request["id"].to_string())
        })
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.work.join(name).symlink_metadata().is_ok()
    }

    /// Every name in the workspace with its kind, mode and content.
    pub fn tree(&self) -> String {
        self.sh("find . -mindepth 1 -printf '%p %y %m %l\\n' | sort | cat -v; find . -type f -exec cksum {} + | sort | cat -v")
    }

    /// Whether a process runs whose command line holds `mark`. It sees into sandboxes, where ids differ.
    pub fn runs(&self, mark: &str) -> bool {
        let is_ours = |process: &Path| {
            let read = |name: &str| {
                String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).replace('\0', " ")
            };
            read("cmdline").contains(mark) && read("environ").contains(self.home.to_str().unwrap())
        };
        fs::read_dir("/proc").unwrap().flatten().any(|entry| is_ours(&entry.path()))
    }

    pub fn memory_mib(&self, field: &str) -> f64 {
        processes::Process(self.pid()).number("status", field).unwrap() / 1024.0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self.server.as_mut().is_some_and(|server| server.try_wait().unwrap().is_none()) {
            self.stop();
        } else if self.state.join("server.json").exists() {
            // A bridge may have started one.
            self.command(BINARY).arg("stop").output().unwrap();
        }
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn patch(lines: &[&str]) -> Value {
    json!({ "patch": format!("*** Begin Patch\n{}\n*** End Patch", lines.join("\n")) })
}
