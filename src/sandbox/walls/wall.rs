//! The things that a sandbox keeps from a command, and the words for each.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::text;

/// One thing that the sandbox kept from a command.
#[derive(Debug)]
pub enum Wall {
    /// A write outside the folders that can be written.
    Outside {
        path: PathBuf,
        way: Way,
    },
    /// A refused write whose error names no path.
    Unnamed,
    Protected(PathBuf),
    /// A folder that cannot move or go.
    Pinned(PathBuf),
    Denied(PathBuf),
    /// A denied path that does not exist.
    DeniedMissing(PathBuf),
    /// A folder that Landlock cannot open without opening a denied path in it.
    HoldsDenied(PathBuf),
    /// Longarm's settings or state.
    Own(PathBuf),
    /// A file in the machine's `/tmp` or `/run`.
    Replaced(PathBuf),
    Device(PathBuf),
    /// A socket's path, or the name of the service behind it.
    Socket(String),
    Setuid,
    Processes,
    Network,
}

/// What would let a command write a path.
#[derive(Debug)]
pub enum Way {
    AllowFolder(PathBuf),
    AddCache(PathBuf),
    /// The preset lists this cache, but it did not exist when the sandbox started.
    MakeCache(PathBuf),
    /// The path's folder is too broad to allow, or the path would be guarded all the same.
    OnlyUnsandboxed,
    /// The owner's account could not write it either.
    None,
}

/// Names the first `limit` of `walls`.
pub fn notice(walls: &[Wall], limit: usize) -> String {
    let mut sentences: Vec<String> = walls.iter().take(limit).map(Wall::to_string).collect();
    if walls.len() > limit {
        sentences.push(format!("It met at least {} more.", walls.len() - limit));
    }
    sentences.push("As a last resort, unsandboxed=true asks the owner to run it outside.".into());
    sentences.join(" ")
}

impl Wall {
    /// The same for walls that have one way through, such as two files of one folder.
    pub fn subject(&self) -> String {
        match self {
            Self::Outside {
                way: Way::AllowFolder(folder) | Way::AddCache(folder) | Way::MakeCache(folder),
                ..
            } => shown(folder),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Wall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clause = match self {
            Self::Outside { path, way } => format!("does not let {} be written{way}", shown(path)),
            Self::Unnamed => "refused a write outside the allowed folders or to a protected path, \
                              which the error does not name"
                .to_owned(),
            Self::Protected(path) => format!(
                "keeps {} read-only (protected_paths); file_write, apply_patch or file_manage can \
                 change it, and ask the owner",
                shown(path)
            ),
            Self::Pinned(folder) => format!(
                "keeps {} in place, as it holds a guarded path; file_manage can move or delete \
                 it, and asks the owner",
                shown(folder)
            ),
            Self::Denied(path) => format!(
                "hides {} (denied_paths): it exists, but seems empty, missing or unreadable",
                shown(path)
            ),
            Self::DeniedMissing(path) => format!(
                "does not let {} be made (denied_paths); the machine does not have it",
                shown(path)
            ),
            Self::HoldsDenied(folder) => format!(
                "cannot list {} or add to it, as it holds a denied path; its other subfolders \
                 work, and so do the file tools in an allowed folder",
                shown(folder)
            ),
            Self::Own(path) => format!("hides {}, which is Longarm's own", shown(path)),
            Self::Replaced(path) => format!(
                "has its own /tmp and /run, so it lacks the machine's {}; project_open of its \
                 folder asks the owner for it",
                shown(path)
            ),
            Self::Device(path) => format!("lacks the device {}", shown(path)),
            Self::Socket(name) => format!("blocks connections to {}", clipped(name)),
            Self::Setuid => "cannot run sudo or other setuid programs".to_owned(),
            Self::Processes => "keeps other processes than this chat's out of reach; shell_list \
                                and shell_stop reach any chat's commands"
                .to_owned(),
            Self::Network => "has no network, not even the machine's own ports; the owner can set \
                              `network = true` in the policy"
                .to_owned(),
        };
        write!(formatter, "The sandbox {clause}.")
    }
}

impl fmt::Display for Way {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllowFolder(folder) => write!(
                formatter,
                "; project_open {} asks the owner for that folder, or they can `longarm allow` it",
                shown(folder)
            ),
            Self::AddCache(folder) => write!(
                formatter,
                "; point the tool at $TMPDIR, or the owner can add {} to the policy's \
                 writable_caches or `longarm allow` it",
                shown(folder)
            ),
            Self::MakeCache(folder) => write!(
                formatter,
                ", as the cache {} did not exist when it started; point the tool at $TMPDIR. Once \
                 that folder exists, a new chat can write it",
                shown(folder)
            ),
            Self::OnlyUnsandboxed => formatter.write_str(", as it is outside the allowed folders"),
            Self::None => formatter.write_str(", and the owner's account could not either"),
        }
    }
}

fn shown(path: &Path) -> String {
    clipped(&path.to_string_lossy())
}

/// A command chose this text, so it must not pass for a part of the notice.
fn clipped(name: &str) -> String {
    text::quoted(name, 200)
}
