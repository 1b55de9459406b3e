//! One look at a command: from its words and its output to the walls that it met.

use std::path::Path;

use super::errors::{Errno, ErrorLine, error_lines, line_with, numbers};
use super::messages::{Cause, MESSAGES};
use super::paths::PathJudge;
use super::wall::Wall;
use super::words::{self, SimpleCommand};
use super::{WatchedCommand, machine};
use crate::config::expand_tilde;
use crate::gate::Scope;
use crate::sandbox::Sandbox;

/// Once so many are found, the rest of the output would add nothing to a notice.
const ENOUGH_WALLS: usize = 60;
/// A message that ends a program is sought only in this much of the end of a piece of output.
const MESSAGE_REACH: usize = 32 * 1024;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The sandboxes differ in what they keep from a command, and in the errors that they give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

impl SandboxKind {
    pub fn of(sandbox: &Sandbox) -> Self {
        if sandbox.has_own_tmp() {
            Self::Bubblewrap
        } else if sandbox.guards_protected_paths() {
            Self::Seatbelt
        } else {
            Self::Landlock
        }
    }

    /// The error for a write that it refuses.
    pub fn refusal(self) -> Errno {
        match self {
            Self::Bubblewrap => Errno::ReadOnly,
            Self::Landlock => Errno::Access,
            Self::Seatbelt => Errno::NotPermitted,
        }
    }
}

/// A command, and the walls that have been found so far.
pub struct Inquiry<'a> {
    pub walls: Vec<Wall>,
    kind: SandboxKind,
    scope: &'a Scope,
    text: &'a str,
    status: Option<i32>,
    commands: Vec<SimpleCommand>,
    judge: PathJudge<'a>,
}

impl<'a> Inquiry<'a> {
    pub fn new(kind: SandboxKind, scope: &'a Scope, command: &WatchedCommand<'a>) -> Self {
        let commands = words::split(command.text);
        let moves = commands.iter().flat_map(|simple| simple.folders());
        let judge = PathJudge::new(kind, scope, command.folder, moves);
        Self {
            walls: Vec::new(),
            kind,
            scope,
            text: command.text,
            status: command.status,
            commands,
            judge,
        }
    }

    pub fn judge_output(&mut self, output: &str) {
        for line in error_lines(output) {
            if self.walls.len() < ENOUGH_WALLS
                && self.is_own_error(line.text)
                && let Some(wall) = self.wall_of_error(&line)
            {
                self.add(wall);
            }
        }
        let reach = output.len().saturating_sub(MESSAGE_REACH);
        let end = &output[output.floor_char_boundary(reach)..];
        for (phrases, cause) in MESSAGES {
            let mut lines = phrases.iter().filter_map(|phrase| line_with(end, phrase));
            if let Some(line) = lines.find(|line| self.is_own_error(line))
                && let Some(wall) = self.wall_of_message(cause, line)
            {
                self.add(wall);
            }
        }
    }

    /// Adds the walls that give no error, or whose error was thrown away.
    pub fn judge_command(&mut self) {
        let mut walls = Vec::new();
        for command in &self.commands {
            for word in command.paths() {
                walls.extend(self.judge.hidden(word));
                // A command that is still running may yet make the file.
                if self.status.is_some() {
                    walls.extend(self.judge.absent(word));
                }
            }
            walls.extend(self.wall_of_program(command));
        }
        for wall in walls {
            self.add(wall);
        }
    }

    fn add(&mut self, wall: Wall) {
        let subject = wall.subject();
        if !self.walls.iter().any(|known| known.subject() == subject) {
            self.walls.push(wall);
        }
    }

    /// Whether a line reports an error of this command, rather than quoting one.
    fn is_own_error(&self, line: &str) -> bool {
        let line = line.trim();
        let is_source_code = line.ends_with([';', ',']) || line.ends_with("\")");
        if is_source_code || self.text.contains(line) {
            return false;
        }
        // `git log` passes this on from ssh-keygen.
        if line.starts_with("Unable to open allowed keys file") {
            return true;
        }
        let speaker = line.split(": ").next().unwrap_or_default();
        let may_have_said =
            |command: &SimpleCommand| !command.only_shows_text() || command.program == speaker;
        self.commands.iter().any(may_have_said)
    }

    fn wall_of_error(&self, line: &ErrorLine<'_>) -> Option<Wall> {
        let is_signal = line.errno == Errno::NoProcess
            || (line.errno == Errno::NotPermitted && line.text.contains("kill"));
        if is_signal {
            let is_elsewhere = numbers(line.text).any(machine::has_process);
            return is_elsewhere.then_some(Wall::Processes);
        }
        // A file that is not executable gives the same error as one that Landlock guards.
        if line.errno == Errno::Access && self.status == Some(CANNOT_EXECUTE) {
            return None;
        }
        let paths = line.paths();
        let named = paths.iter().find_map(|path| self.judge.failed(path, line));
        if named.is_some() {
            return named;
        }
        // `sed -i` names its own temporary file, and Python names no socket.
        let mut words = self.commands.iter().flat_map(SimpleCommand::paths);
        if line.errno == Errno::Busy {
            return words.find_map(|word| self.judge.protected_word(word));
        }
        if !paths.is_empty() {
            return None;
        }
        let socket = words.find_map(|word| self.judge.socket_word(word));
        socket.or_else(|| self.unnamed_write(line))
    }

    /// A write for which the system's own error is all that a program gives.
    fn unnamed_write(&self, line: &ErrorLine<'_>) -> Option<Wall> {
        let is_refused_write = self.kind == SandboxKind::Bubblewrap
            && line.errno == Errno::ReadOnly
            && numbers(line.text).any(|number| number == 30);
        is_refused_write.then_some(Wall::Unnamed)
    }

    fn wall_of_message(&self, cause: &Cause, line: &str) -> Option<Wall> {
        match cause {
            Cause::Credentials(places) => places.iter().find_map(|place| self.judge.hidden(place)),
            Cause::Service(name, signs) => {
                let sign = signs.iter().find(|sign| is_present(sign))?;
                let is_socket = sign.ends_with(".sock");
                let name = if is_socket { sign } else { name };
                Some(Wall::Socket((*name).to_owned()))
            }
            Cause::Device(device) => self.judge.absent(device),
            Cause::Write => Some(Wall::Unnamed),
            Cause::Setuid => Some(Wall::Setuid),
            Cause::Network => (!self.scope.policy.network).then_some(Wall::Network),
            Cause::Connection => self.failed_connection(line),
        }
    }

    /// With no network, bubblewrap still has a loopback. A port that nothing listens on, inside or
    /// outside, is no wall.
    fn failed_connection(&self, line: &str) -> Option<Wall> {
        if self.scope.policy.network {
            return None;
        }
        let is_local = ["localhost", "127.0.0.1", "::1"]
            .iter()
            .any(|name| line.contains(name) || self.text.contains(name));
        if is_local && self.kind == SandboxKind::Bubblewrap {
            let listening = machine::listening_ports();
            let mut ports = numbers(line).chain(numbers(self.text));
            let is_outside = ports.any(|port| listening.contains(&port));
            return is_outside.then_some(Wall::Network);
        }
        Some(Wall::Network)
    }

    fn wall_of_program(&self, command: &SimpleCommand) -> Option<Wall> {
        let status = self.status.filter(|status| *status != NOT_FOUND)?;
        let has_failed = status != 0;
        let has_own_processes = self.kind == SandboxKind::Bubblewrap;
        let mut arguments = command.arguments.iter();
        match command.program.as_str() {
            "sudo" | "su" | "doas" | "pkexec" if has_failed => Some(Wall::Setuid),
            // These fail in silence when they are told to be quiet.
            "curl" if matches!(status, 6 | 7) => self.failed_connection(""),
            "wget" if status == 4 => self.failed_connection(""),
            "pgrep" | "pkill" | "killall" | "pidof" | "lsof" | "fuser" if has_own_processes => {
                has_failed.then_some(Wall::Processes)
            }
            "ps" | "kill" if has_own_processes => {
                let is_beyond = |word: &String| match word.parse() {
                    Ok(number) => has_failed && machine::has_process(number),
                    Err(_) => command.program == "ps" && lists_everything(word),
                };
                arguments.any(is_beyond).then_some(Wall::Processes)
            }
            _ => None,
        }
    }
}

/// Whether an argument of `ps` asks for every process.
fn lists_everything(word: &str) -> bool {
    let flags = ["-e", "-A", "-ax", "-aux", "ax", "aux"];
    flags.iter().any(|all| word.starts_with(all))
}

/// Whether the machine has a path, or the owner has a `$variable`.
fn is_present(sign: &str) -> bool {
    match sign.strip_prefix('$') {
        Some(name) => std::env::var_os(name).is_some_and(|value| !value.is_empty()),
        None => expand_tilde(Path::new(sign)).exists(),
    }
}
