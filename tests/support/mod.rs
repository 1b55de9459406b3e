//! A computer of a test's own, with a server on it, and the clients that call it.
//!
//! A [`Machine`] is a scratch folder with a home, a workspace and an environment. It starts the
//! real binary, runs the owner's commands, and stops the server when it is dropped. A [`Chat`]
//! calls tools as ChatGPT does.
//!
//! Whatever Longarm would reach on the internet has a stand-in on loopback: `edge` for ngrok,
//! `plane` for OpenAI's tunnel, `chatgpt` for chatgpt.com and `site` for any other. Tests wait on
//! conditions, with [`until`] and [`eventually`], and never for a time.

pub mod bridge;
pub mod chat;
pub mod chatgpt;
pub mod chrome;
pub mod dialect;
#[cfg(target_os = "linux")]
pub mod display;
pub mod edge;
mod files;
pub mod http;
pub mod oauth;
pub mod plane;
#[allow(dead_code, reason = "the benchmarks use the rest")]
#[cfg_attr(not(target_os = "linux"), path = "process_table.rs")]
pub mod processes;
pub mod site;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use chat::Chat;
use parking_lot::Mutex;
use processes::Process;
pub use serde_json::{Value, json};

/// As built. [`Machine::command`] runs [`binary`] in its place.
pub const BINARY: &str = env!("CARGO_BIN_EXE_longarm");
pub const SHELLS: [&str; 2] = ["bash", "zsh"];
/// No name is looked up under this policy, so no test can reach another computer.
pub const OFFLINE: &str = "network = false";
/// The default policy, in a form under which commands go unasked even with no sandbox.
pub const BALANCED: &str = if cfg!(windows) { UNASKED } else { "balanced" };
/// The line that does the same for a policy file.
pub const UNASKED: &str = if cfg!(windows) {
    "approval = 'never'\n"
} else {
    ""
};

/// The folders, the environment and the server of one test.
pub struct Machine {
    /// Holds the four folders below.
    pub root: PathBuf,
    /// The workspace.
    pub work: PathBuf,
    pub home: PathBuf,
    /// `LONGARM_HOME`.
    pub state: PathBuf,
    /// A folder that the usual policy does not allow.
    pub outside: PathBuf,
    pub env: BTreeMap<String, String>,
    pub server: Option<Child>,
    pub port: u16,
    /// The servers' descendants, each with its birth. Those that outlive a server can be found no
    /// other way.
    noted: Mutex<Vec<(Process, u64)>>,
    _folder: tempfile::TempDir,
}

impl Machine {
    pub fn new() -> Self {
        Self::under(system::scratch_parent())
    }

    /// A new machine whose server runs under `policy`, and a chat with it.
    pub fn started(policy: &str) -> (Self, Chat) {
        let mut machine = Self::new();
        let chat = machine.start(policy);
        (machine, chat)
    }

    pub fn under(parent: impl AsRef<Path>) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("longarm-")
            .tempdir_in(parent)
            .unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        let [work, home, outside] = ["my work", "home", "outside"].map(|name| root.join(name));
        for folder in [&work, &home, &outside] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let state = root.join("state");
        let common = [
            ("HOME", home.to_str().unwrap()),
            ("LONGARM_HOME", state.to_str().unwrap()),
            ("LONGARM_PORT", "0"),
            ("LONGARM_TUNNEL", "none"),
            // Holding sleep off would reach the real system's bus.
            ("LONGARM_KEEP_AWAKE", "off"),
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
        ];
        let mut env =
            BTreeMap::from(common.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.extend(system::environment(&root, &home));
        if !cfg!(target_os = "linux") {
            // As with no DISPLAY on Linux, no window or notification then reaches the real desktop.
            env.insert(
                "SSH_CONNECTION".to_owned(),
                "127.0.0.1 1 127.0.0.1 22".to_owned(),
            );
        }
        Self {
            root,
            work,
            home,
            state,
            outside,
            env,
            server: None,
            port: 0,
            noted: Mutex::default(),
            _folder: folder,
        }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// `policy` is a preset's name or a policy file's text.
    pub fn start(&mut self, policy: &str) -> Chat {
        let command = self.command(BINARY);
        self.start_with(command, policy)
    }

    /// `command` runs Longarm, perhaps through a wrapper that ends in `exec`.
    pub fn start_with(&mut self, mut command: Command, policy: &str) -> Chat {
        let policy = if policy.contains('=') {
            self.write("../policy.toml", policy)
        } else {
            policy.into()
        };
        command
            .args(["serve", "--proxy-port", "0", "--workspace"])
            .arg(&self.work)
            .arg("--policy")
            .arg(policy);
        self.launch(command)
    }

    /// Runs `command` as the server, and waits until it listens.
    pub fn launch(&mut self, mut command: Command) -> Chat {
        self.spare_the_keyring();
        let log = fs::File::create(self.root.join("server.log")).unwrap();
        self.server = Some(
            command
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
        let record = if cfg!(target_os = "linux") {
            // Seen from the server, so that it is found in a mount namespace too.
            PathBuf::from(format!(
                "/proc/{}/root{}/server.json",
                self.pid(),
                self.state.display()
            ))
        } else {
            self.state.join("server.json")
        };
        self.port = eventually("the server starts", || {
            assert!(
                self.server.as_mut().unwrap().try_wait().unwrap().is_none(),
                "{}",
                self.log()
            );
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

    pub fn log(&self) -> String {
        fs::read_to_string(self.root.join("server.log")).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(if program == BINARY {
            binary()
        } else {
            program.to_owned()
        });
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.work)
            .stdin(Stdio::null());
        command
    }

    /// The output of a command that must succeed.
    pub fn cli(&self, words: &[&str]) -> String {
        let output = self.command(BINARY).args(words).output().unwrap();
        assert!(
            output.status.success(),
            "{words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// The output of a command that must fail.
    pub fn cli_error(&self, words: &[&str]) -> String {
        let output = self.command(BINARY).args(words).output().unwrap();
        assert!(!output.status.success(), "{words:?} succeeded");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// The output of a command that is given `input`, and must succeed.
    pub fn cli_with_input(&self, words: &[&str], input: &str) -> String {
        let mut command = self.command(BINARY);
        command
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "{words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Runs git as the owner would, outside Longarm.
    pub fn git(&self, words: &[&str]) {
        let output = self.command("git").args(words).output().unwrap();
        assert!(
            output.status.success(),
            "git {words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// What `longarm status` says, or null while no server answers.
    pub fn status(&self) -> Value {
        let output = self
            .command(BINARY)
            .args(["status", "--json"])
            .output()
            .unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    pub fn audit(&self) -> Vec<Value> {
        self.cli(&["audit", "--json"])
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits until the audit log says how the latest call of `tool` ended.
    pub fn await_outcome(&self, tool: &str) {
        until("the call ends", || {
            let latest = self
                .audit()
                .into_iter()
                .rfind(|entry| entry["tool"] == tool);
            latest.is_some_and(|entry| entry["outcome"].is_string())
        });
    }

    /// The requests that wait for the owner's approval.
    pub fn requests(&self) -> Vec<Value> {
        serde_json::from_str(&self.cli(&["approvals", "--json"])).unwrap()
    }

    /// The id of the one request that waits, once there is one.
    pub fn pending(&self) -> String {
        eventually("a request waits", || {
            let requests = self.requests();
            assert!(requests.len() < 2, "{requests:?}");
            requests.first().map(|request| request["id"].to_string())
        })
    }

    /// Whether a server started a process whose command line holds `mark`, and it still runs.
    ///
    /// It sees into sandboxes. An orphan counts if it was there at an earlier look, or when the
    /// test ended its server.
    pub fn runs(&self, mark: &str) -> bool {
        let mut lines = self.note_processes().into_iter().map(Process::command_line);
        lines.any(|line| !line.is_empty() && line.contains(mark))
    }

    fn note_processes(&self) -> Vec<Process> {
        let mut noted = self.noted.lock();
        noted.retain(|(process, birth)| process.birth() == Some(*birth));
        let server = self.server.as_ref().map(|server| Process(server.id()));
        let roots: Vec<Process> = noted
            .iter()
            .map(|(process, _)| *process)
            .chain(server)
            .collect();
        for process in roots.into_iter().flat_map(Process::descendants) {
            if noted.iter().all(|(known, _)| *known != process) {
                noted.extend(process.birth().map(|birth| (process, birth)));
            }
        }
        noted.iter().map(|(process, _)| *process).collect()
    }

    #[cfg(target_os = "linux")]
    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn memory_mib(&self, field: &str) -> f64 {
        Process(self.pid()).number("status", field).unwrap() / 1024.0
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self
            .server
            .as_mut()
            .is_some_and(|server| server.try_wait().unwrap().is_none())
        {
            self.stop();
        } else if self.state.join("server.json").exists() {
            // A bridge may have started one.
            self.command(BINARY).arg("stop").output().unwrap();
        }
    }
}

/// The Longarm under test. `TEST_LONGARM` names another than the one that was built.
pub fn binary() -> String {
    std::env::var("TEST_LONGARM").unwrap_or_else(|_| BINARY.to_owned())
}

/// The first value that `check` gives. It fails after a minute.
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

#[track_caller]
pub fn assert_has_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert_has(text, part);
    }
}

/// `path` with the system's separator.
pub fn native(path: &str) -> String {
    path.replace('/', MAIN_SEPARATOR_STR)
}

/// The arguments of `apply_patch` for a patch with these lines.
pub fn patch(lines: &[&str]) -> Value {
    json!({ "patch": format!("*** Begin Patch\n{}\n*** End Patch", lines.join("\n")) })
}
