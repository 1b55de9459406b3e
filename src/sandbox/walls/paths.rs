//! Whether the sandbox is what kept a command from a path, and the way through if it is.

use std::path::{Component, Path, PathBuf};

use super::errors::{Errno, ErrorLine};
use super::inquiry::SandboxKind;
use super::machine;
use super::wall::{Wall, Way};
use crate::config::{expand_tilde, is_too_broad, user_home};
use crate::gate::{Scope, is_within, real_spelling};
use crate::sandbox::is_writable;
use crate::sandbox::tracked::allowed_signers;

const MOST_FOLDERS: usize = 4;
/// What a sandbox has in `/dev`.
const DEVICES: [&str; 16] = [
    "null", "zero", "full", "random", "urandom", "tty", "console", "ptmx", "pts", "shm", "fd",
    "stdin", "stdout", "stderr", "core", "tcp",
];
/// What bubblewrap's `/run` has.
const KEPT_IN_RUN: [&str; 4] = [
    "/run/bin",
    "/run/longarm",
    "/run/current-system",
    "/run/systemd/resolve",
];
/// These end words that stand where a path might, as in "OSError: permission denied".
const LABELS: [&str; 4] = ["error", "exception", "fatal", "warning"];
/// Below home, the folders in which each tool has a folder of its own.
const TOOL_FOLDERS: [&str; 4] = [".cache", "Library/Caches", ".local/share", ".local/state"];

/// Judges the paths of one command, as they were written in it or in its output.
pub struct PathJudge<'a> {
    kind: SandboxKind,
    scope: &'a Scope,
    /// Where a relative path may start: the shell's folder, then those that the command moved to.
    folders: Vec<PathBuf>,
}

impl<'a> PathJudge<'a> {
    pub fn new<'m>(
        kind: SandboxKind,
        scope: &'a Scope,
        folder: &Path,
        moves: impl Iterator<Item = &'m String>,
    ) -> Self {
        let mut folders = vec![folder.to_owned()];
        folders.extend(moves.take(MOST_FOLDERS).map(|to| absolute(folder, to)));
        Self {
            kind,
            scope,
            folders,
        }
    }

    /// The wall, if `word` is a hidden path that exists. Only a hidden one is sought on disk.
    pub fn hidden(&self, word: &str) -> Option<Wall> {
        self.meanings(word).find_map(|path| {
            self.closed(&path)?;
            let path = machine::existing(&path)?;
            // A file that git tracks is shown as it is, or else gives an error.
            let is_shown = (self.scope.contains(&path) && machine::seems_tracked(&path))
                || allowed_signers(self.scope) == Some(real_spelling(&path));
            self.closed(&path).filter(|_| !is_shown)
        })
    }

    /// The wall, if `word` is a device or a file that only the machine has.
    pub fn absent(&self, word: &str) -> Option<Wall> {
        let path = Path::new(word);
        let mut replaced = ["/dev", "/tmp", "/run", "/var/run"].iter();
        if !replaced.any(|folder| path.starts_with(folder)) || is_usual_device(path) {
            return None;
        }
        if self.kind == SandboxKind::Seatbelt || self.scope.is_in_folder_or_cache(path) {
            return None;
        }
        self.only_on_machine(&real_spelling(&machine::existing(path)?))
    }

    pub fn protected_word(&self, word: &str) -> Option<Wall> {
        self.meanings(word).find_map(|path| self.protected(&path))
    }

    pub fn socket_word(&self, word: &str) -> Option<Wall> {
        self.meanings(word).find_map(|path| self.socket(&path))
    }

    /// The wall behind an error about `written`.
    pub fn failed(&self, written: &str, line: &ErrorLine<'_>) -> Option<Wall> {
        let label = written.to_lowercase();
        if LABELS.iter().any(|ending| label.ends_with(ending)) && !written.contains('/') {
            return None;
        }
        let is_bare = !written.starts_with(['/', '~']) && !written.starts_with("../");
        self.meanings(written).find_map(|path| {
            // A relative path counts only in a folder that it could have been meant for.
            if is_bare && !path.parent().is_some_and(Path::is_dir) {
                return None;
            }
            // Resolved here, these would lead to the server's own files.
            if is_usual_device(&path) || path.starts_with("/proc") {
                return None;
            }
            let real = self.resolved(&path);
            let wall = self.wall_at(&real, line);
            // A new file cannot be made in a folder that the sandbox lacks.
            let folder = real.parent().filter(|_| line.errno == Errno::Missing);
            wall.or_else(|| self.only_on_machine(folder?))
        })
    }

    fn wall_at(&self, real: &Path, line: &ErrorLine<'_>) -> Option<Wall> {
        let is_refusal = line.errno == self.kind.refusal();
        if let Some(wall) = self.closed(real) {
            return match wall {
                _ if real.exists() => Some(wall),
                Wall::Denied(path) => is_refusal.then_some(Wall::DeniedMissing(path)),
                _ => is_refusal.then_some(wall),
            };
        }
        let unreachable = self.only_on_machine(real).or_else(|| self.socket(real));
        if unreachable.is_some() {
            return unreachable;
        }
        let is_busy = line.errno == Errno::Busy && self.kind == SandboxKind::Bubblewrap;
        if !is_refusal && !is_busy {
            return None;
        }
        if self.scope.is_in_temp(real) || self.scope.behind_tmp(real).is_some() {
            return None;
        }
        if let Some(wall) = self.protected(real).or_else(|| self.holds_denied(real)) {
            return Some(wall);
        }
        if self.scope.contains(real) {
            let is_move = ["mv:", "rm:", "rmdir", "rename", "remove", "->"]
                .iter()
                .any(|word| line.text.contains(word));
            let is_pinned = is_busy || (self.kind == SandboxKind::Seatbelt && is_move);
            return (is_pinned && real.is_dir()).then(|| Wall::Pinned(real.to_owned()));
        }
        if is_busy || self.scope.is_in_folder_or_cache(real) || is_writable(self.scope, real) {
            return None;
        }
        let way = match (machine::owner_can_write(real), self.kind) {
            (true, _) => self.way_to_write(real),
            // Only its error is one that the path's own mode would not give.
            (false, SandboxKind::Bubblewrap) => Way::None,
            (false, _) => return None,
        };
        let path = real.to_owned();
        Some(Wall::Outside { path, way })
    }

    /// The paths that `word` may stand for.
    fn meanings(&self, word: &str) -> impl Iterator<Item = PathBuf> {
        let is_relative = !word.starts_with(['/', '~', '$']);
        let count = if is_relative { self.folders.len() } else { 1 };
        let folders = self.folders.iter().take(count);
        folders.map(move |folder| absolute(folder, word))
    }

    /// `path` without links, also those in the chat's own `/tmp`.
    fn resolved(&self, path: &Path) -> PathBuf {
        match self.scope.behind_tmp(path) {
            Some(own) => self.scope.shown(&real_spelling(&own)),
            None => real_spelling(path),
        }
    }

    fn closed(&self, path: &Path) -> Option<Wall> {
        if self.scope.is_in_temp(path) {
            return None;
        }
        if self.scope.closed.iter().any(|own| is_within(path, own)) {
            return Some(Wall::Own(path.to_owned()));
        }
        self.scope.policy.denied.find(path)?;
        Some(Wall::Denied(path.to_owned()))
    }

    fn protected(&self, path: &Path) -> Option<Wall> {
        self.scope.policy.protected.find(path)?;
        let is_guarded = self.kind != SandboxKind::Landlock && self.scope.contains(path);
        is_guarded.then(|| Wall::Protected(path.to_owned()))
    }

    /// Landlock opens only whole trees, so a folder above a denied path is opened entry by entry.
    fn holds_denied(&self, real: &Path) -> Option<Wall> {
        if self.kind != SandboxKind::Landlock {
            return None;
        }
        let is_new_entry = self.scope.contains(real) && !real.exists();
        let folder = if is_new_entry { real.parent()? } else { real };
        let denied = &self.scope.policy.denied;
        let named = denied.anchors().chain(denied.named_in(folder));
        let mut hidden = named.chain(self.scope.closed.iter().cloned());
        let holds_one = hidden.any(|path| is_within(&path, folder) && path.exists());
        holds_one.then(|| Wall::HoldsDenied(folder.to_owned()))
    }

    fn only_on_machine(&self, real: &Path) -> Option<Wall> {
        if real.starts_with("/dev") {
            let is_lacking = !is_usual_device(real) && real.exists();
            return is_lacking.then(|| Wall::Device(real.to_owned()));
        }
        if self.kind != SandboxKind::Bubblewrap || self.scope.is_in_folder_or_cache(real) {
            return None;
        }
        let is_lacking = match self.scope.behind_tmp(real) {
            Some(own) => own.symlink_metadata().is_err(),
            None => {
                let is_kept =
                    |kept: &&str| real.starts_with(kept) || Path::new(kept).starts_with(real);
                real.starts_with("/run") && !KEPT_IN_RUN.iter().any(is_kept)
            }
        };
        if !is_lacking || !real.exists() {
            return None;
        }
        let socket = self.socket(real);
        socket.or_else(|| Some(Wall::Replaced(real.to_owned())))
    }

    /// Landlock refuses every socket, and the others those outside the folders that they open.
    fn socket(&self, path: &Path) -> Option<Wall> {
        let is_own = self.scope.is_in_folder_or_cache(path) || self.scope.is_in_temp(path);
        let is_open = is_own && self.kind != SandboxKind::Landlock;
        let is_blocked = !is_open && !path.starts_with("/dev") && machine::is_special(path);
        is_blocked.then(|| Wall::Socket(path.display().to_string()))
    }

    fn way_to_write(&self, real: &Path) -> Way {
        if self.scope.policy.protected.find(real).is_some() {
            return Way::OnlyUnsandboxed;
        }
        let home = user_home();
        let preset = self.scope.policy.preset_caches.iter();
        let mut listed = preset.map(|usual| real_spelling(&expand_tilde(Path::new(usual))));
        if let Some(cache) = listed.find(|cache| is_within(real, cache)) {
            return Way::MakeCache(cache);
        }
        if let Some(cache) = tool_folder(&home, real) {
            return Way::AddCache(cache);
        }
        // Git needs the rest of its repository too.
        let git_folder = real.ancestors().find(|folder| folder.ends_with(".git"));
        let start = git_folder.and_then(Path::parent).unwrap_or(real);
        match start.ancestors().find(|folder| folder.is_dir()) {
            Some(folder) if !is_too_broad(folder) => Way::AllowFolder(folder.to_owned()),
            _ => Way::OnlyUnsandboxed,
        }
    }
}

/// The folder below `home` in which a tool keeps `real`, if that looks like a cache.
fn tool_folder(home: &Path, real: &Path) -> Option<PathBuf> {
    let below_home = real.strip_prefix(home).ok()?;
    for parent in TOOL_FOLDERS {
        if let Ok(below) = below_home.strip_prefix(parent) {
            let mut folder = home.join(parent);
            folder.extend(below.iter().next());
            return Some(folder);
        }
    }
    let is_cache = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default();
        name.to_string_lossy().to_lowercase().contains("cache")
    };
    let cache = below_home.ancestors().filter(is_cache).last()?;
    let is_hidden = below_home.to_string_lossy().starts_with('.');
    is_hidden.then(|| home.join(cache))
}

fn is_usual_device(path: &Path) -> bool {
    path.strip_prefix("/dev").is_ok_and(|below| {
        let name = below.iter().next();
        name.is_none_or(|name| DEVICES.iter().any(|device| name == *device))
    })
}

/// `word` as an absolute path with no `..`. The disk is asked only where home is.
fn absolute(folder: &Path, word: &str) -> PathBuf {
    let in_home = word.strip_prefix("$HOME").or(word.strip_prefix("${HOME}"));
    let expanded = match in_home {
        Some(rest) => expand_tilde(Path::new(&format!("~{rest}"))),
        None => expand_tilde(Path::new(word)),
    };
    let mut path = PathBuf::new();
    for component in folder.join(expanded).components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    path
}
