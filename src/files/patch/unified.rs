//! Reading the lines that name a file in a unified diff or a git diff. It does no I/O.

use std::borrow::Cow;

use super::parse::{Complaint, Operation, PatchLine, Section};

const NO_FILE: &str = "/dev/null";
const IGNORED: [&str; 6] = [
    "Index: ",
    "====",
    "index ",
    "old mode ",
    "similarity index ",
    "dissimilarity index ",
];
const BACKUP_ENDINGS: [&str; 4] = [".orig", ".bak", ".old", "~"];

/// What the lines before a file's first hunk say.
#[derive(Default)]
struct Header<'a> {
    /// What follows `diff --git`.
    git_names: Option<&'a str>,
    /// What follows `---` and `+++`.
    names: Option<(&'a str, &'a str)>,
    rename_from: Option<&'a str>,
    rename_to: Option<&'a str>,
    is_new: bool,
    is_deleted: bool,
    mode: Option<&'a str>,
}

/// Whether `lines` start with a header that cannot be taken for a hunk's lines.
pub fn is_plainly_header(lines: &[PatchLine<'_>]) -> bool {
    let has_command = lines
        .first()
        .is_some_and(|line| line.text.starts_with("diff -") || line.text.starts_with("Index: "));
    let is_side = |name: &str, prefix: &str| name.starts_with(prefix) || name == NO_FILE;
    has_command
        || name_pair(lines).is_some_and(|(old, new)| is_side(old, "a/") && is_side(new, "b/"))
}

/// The names on a `---` line and a `+++` line at the start of `lines`, without their dates.
pub fn name_pair<'a>(lines: &[PatchLine<'a>]) -> Option<(&'a str, &'a str)> {
    let name = |index: usize, sign: &str| -> Option<&'a str> {
        let rest = lines.get(index)?.text.strip_prefix(sign)?;
        Some(rest.split('\t').next()?.trim())
    };
    Some((name(0, "--- ")?, name(1, "+++ ")?))
}

/// The empty section that `lines` start, and how many of them its header takes.
pub fn read_header<'a>(lines: &[PatchLine<'a>]) -> Result<(Section<'a>, usize), Complaint> {
    let mut header = Header::default();
    let mut has_command = false;
    let mut length = 0;
    while let Some(line) = lines.get(length) {
        if let Some(names) = name_pair(&lines[length..]) {
            header.names = Some(names);
            length += 2;
            break;
        }
        let text = line.text.trim_end();
        if text.starts_with("diff -") && !has_command {
            has_command = true;
            header.git_names = text.strip_prefix("diff --git ");
        } else if !header.add(text)? {
            break;
        }
        length += 1;
    }
    Ok((header.into_section()?, length))
}

impl<'a> Header<'a> {
    /// Gives whether `line` belongs to a header.
    fn add(&mut self, line: &'a str) -> Result<bool, Complaint> {
        let starts = |start: &&str| line.starts_with(*start);
        let is_special = line.ends_with(" 120000") || line.ends_with(" 160000");
        if is_special && ["index ", "new "].iter().any(starts) {
            return Err("starts the diff of a link or a submodule, which needs a shell command");
        }
        if ["Binary files ", "GIT binary patch"].iter().any(starts) {
            return Err("starts the diff of a binary file, which needs file_write with base64");
        }
        if line.starts_with("copy from ") {
            return Err("starts the diff of a copy, which needs file_manage");
        }
        if let Some(mode) = line.strip_prefix("new file mode ") {
            self.is_new = true;
            self.mode = Some(mode);
        } else if let Some(mode) = line.strip_prefix("new mode ") {
            self.mode = Some(mode);
        } else if line.starts_with("deleted file mode ") {
            self.is_deleted = true;
        } else if let Some(name) = line.strip_prefix("rename from ") {
            self.rename_from = Some(name);
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.rename_to = Some(name);
        } else {
            return Ok(IGNORED.iter().any(starts));
        }
        Ok(true)
    }

    fn into_section(self) -> Result<Section<'a>, Complaint> {
        let (old, new) = self.paths()?;
        let (path, operation) = if self.is_new || old == NO_FILE {
            (new, Operation::Add(String::new()))
        } else if self.is_deleted || new == NO_FILE {
            (old, Operation::Delete(Vec::new()))
        } else {
            let move_to = (new != old).then_some(new);
            let chunks = Vec::new();
            (old, Operation::Update { move_to, chunks })
        };
        if path == NO_FILE {
            return Err("starts a diff that names no file");
        }
        Ok(Section {
            path,
            operation,
            is_executable: self.mode.map(|mode| mode.ends_with("755")),
        })
    }

    /// The old path and the new, which differ only for a file that is made, deleted or renamed.
    fn paths(&self) -> Result<(Cow<'a, str>, Cow<'a, str>), Complaint> {
        if let (Some(from), Some(to)) = (self.rename_from, self.rename_to) {
            return Ok((unquoted(from)?, unquoted(to)?));
        }
        let git_names = self.git_names.and_then(halves);
        let Some((old, new)) = self.names.or(git_names) else {
            return Err("starts a diff that has no `---` and `+++` lines");
        };
        let (old, new) = (unquoted(old)?, unquoted(new)?);
        // Where the two sides are spelt alike, `a/` or `b/` is a real folder.
        if old == new || git_names.is_some_and(|(old, new)| old == new) {
            return Ok((old, new));
        }
        let has_prefixes = old.starts_with("a/") && new.starts_with("b/");
        let (old, new) = (without_prefix(old, "a/"), without_prefix(new, "b/"));
        let is_backup = |ending: &&str| old.strip_suffix(*ending) == Some(&*new);
        if BACKUP_ENDINGS.iter().any(is_backup) {
            return Ok((new.clone(), new));
        }
        if old == new || has_prefixes || old == NO_FILE || new == NO_FILE {
            return Ok((old, new));
        }
        Err("starts a diff that names two files; to rename one, write `--- a/old` and `+++ b/new`")
    }
}

/// The two names in `a/x b/x`. A name may hold spaces, but both are equally long.
fn halves(names: &str) -> Option<(&str, &str)> {
    let (old, rest) = names.split_at_checked(names.len() / 2)?;
    Some((old, rest.strip_prefix(' ')?))
}

fn without_prefix<'a>(name: Cow<'a, str>, prefix: &str) -> Cow<'a, str> {
    match name.strip_prefix(prefix) {
        Some(rest) => Cow::Owned(rest.to_owned()),
        None => name,
    }
}

/// git puts an unusual name in quotes, with the escapes of C.
fn unquoted(name: &str) -> Result<Cow<'_, str>, Complaint> {
    const UNREADABLE: Complaint = "starts a diff whose quoted name cannot be read";
    let Some(inside) = name
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return Ok(name.into());
    };
    let mut bytes = Vec::new();
    let mut rest = inside.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => break,
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                ..,
            ] => ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
            [b'\\', ..] => return Err(UNREADABLE),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8(bytes)
        .map(Cow::Owned)
        .map_err(|_| UNREADABLE)
}
