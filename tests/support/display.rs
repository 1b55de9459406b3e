//! A desktop of a test's own: Xvfb, a session bus and a window manager.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use base64::Engine;
use image::RgbImage;
use rustix::process::{Pid, Signal, kill_process};

use super::chat::Answer;
use super::{Chat, Machine, Value, json, until};

pub struct Display {
    children: Vec<Child>,
}

impl Display {
    /// Points the machine at it. `size` is as in `1280x800`.
    pub fn start(machine: &mut Machine, size: &str) -> Self {
        let mut display = Self::bare(machine, size);
        let bus = display.first_line(
            machine,
            "dbus-daemon",
            &["--session", "--nofork", "--print-address"],
        );
        machine.env.insert("DBUS_SESSION_BUS_ADDRESS".into(), bus);
        drop(std::fs::remove_file(machine.root.join("managed")));
        display.children.push(
            machine
                .command("openbox")
                .args(["--startup", "touch ../managed"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        until("openbox starts", || machine.has("../managed"));
        display
    }

    /// With no bus and no window manager. If the machine already names a display, it is that one.
    pub fn bare(machine: &mut Machine, size: &str) -> Self {
        let mut display = Self {
            children: Vec::new(),
        };
        let screen = format!("{size}x24");
        let mut words = vec!["-displayfd", "1", "-noreset", "-screen", "0", &screen];
        words.extend(machine.env.get("DISPLAY").map(String::as_str));
        let number = display.first_line(machine, "Xvfb", &words);
        machine.env.insert("DISPLAY".into(), format!(":{number}"));
        display
    }

    /// As signing in to a desktop does.
    pub fn unlock_keyring(&mut self, machine: &Machine) {
        let mut daemon = machine.command("gnome-keyring-daemon");
        daemon.args(["--foreground", "--unlock", "--components=secrets"]);
        let mut daemon = daemon
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        daemon.stdin.take().unwrap().write_all(b"password").unwrap();
        self.children.push(daemon);
        let names = "dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
            org.freedesktop.DBus.ListNames";
        until("the keyring is up", || {
            machine.sh(names).contains("org.freedesktop.secrets")
        });
    }

    fn first_line(&mut self, machine: &Machine, program: &str, words: &[&str]) -> String {
        let mut child = machine
            .command(program)
            .args(words)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert!(!line.is_empty(), "{program} did not start");
        self.children.push(child);
        line.trim().to_owned()
    }
}

impl Drop for Display {
    /// The programs on it end as it goes.
    fn drop(&mut self) {
        for child in self.children.iter_mut().rev() {
            kill_process(Pid::from_child(child), Signal::TERM).unwrap();
            child.wait().unwrap();
        }
    }
}

impl Chat {
    /// Runs a script that shows a window, and gives the window's id once it has the focus.
    #[track_caller]
    pub fn open_window(&self, script: &str) -> u64 {
        let before = self.call("window_list", json!({})).body;
        self.call(
            "app_launch",
            json!({ "program": "sh", "args": ["-c", format!("exec {script}")] }),
        );
        let id = super::eventually("a window opens", || {
            let now = self.call("window_list", json!({})).body;
            let mut ids = now
                .lines()
                .filter_map(|line| line.strip_prefix("id=")?.split(' ').next());
            ids.find(|id| !before.contains(&format!("id={id} ")))?
                .parse()
                .ok()
        });
        self.call("window_control", json!({ "window": id, "action": "focus" }));
        id
    }

    #[track_caller]
    pub fn act(&self, actions: Value) -> Answer {
        self.call("computer_input", json!({ "actions": actions }))
    }

    /// The ref of the first element whose line holds `text`, once there is one.
    #[track_caller]
    pub fn element(&self, text: &str) -> String {
        super::eventually(text, || {
            let outline = self.attempt("screen_inspect", json!({})).body;
            Some(
                outline
                    .lines()
                    .find(|line| line.contains(text))?
                    .rsplit_once('[')?
                    .1
                    .trim_end_matches(']')
                    .to_owned(),
            )
        })
    }
}

impl Answer {
    #[track_caller]
    pub fn image_bytes(&self) -> Vec<u8> {
        let image = self.raw["content"]
            .as_array()
            .unwrap()
            .iter()
            .find(|block| block["type"] == "image")
            .unwrap();
        base64::engine::general_purpose::STANDARD
            .decode(image["data"].as_str().unwrap())
            .unwrap()
    }

    #[track_caller]
    pub fn picture(&self) -> RgbImage {
        image::load_from_memory(&self.image_bytes())
            .unwrap()
            .into_rgb8()
    }
}
