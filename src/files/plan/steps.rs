//! A plan's steps, and the files as they would be after them. Nothing here writes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Metadata;
use tokio::sync::OwnedMutexGuard;

use crate::failure::{IoContext, Result, fail};
use crate::files::checked_path::CheckedPath;
use crate::files::file_system::{Attributes, FileSystem};
use crate::files::handles;
use crate::files::journal::{Journal, JournalIndex, Undoing};
use crate::files::node::{Node, Step};
use crate::files::platform::Native;
use crate::files::seen::SeenFiles;
use crate::files::source::Source;
use crate::gate::{Effect, Scope};
use crate::text::{self, MIB};

/// The largest file that is edited in memory.
pub const EDIT_LIMIT: u64 = 64 * MIB;
/// The most old content that one change may put in the journal.
pub const UNDO_LIMIT: u64 = 256 * MIB;

/// A change to one or more files that has been worked out, but not yet made.
pub struct Plan {
    pub(super) scope: Scope,
    pub(super) steps: BTreeMap<PathBuf, Step>,
    /// The content of each file that the steps make.
    pub(super) sources: HashMap<PathBuf, Source>,
    /// Effects that no step shows: what is copied or moved from, and protected paths inside a
    /// folder that is moved or deleted whole.
    pub(super) extra_effects: Vec<Effect>,
    /// What the caller should know about how the change was made.
    pub(super) remarks: Vec<String>,
    pub(super) undoes: Option<Undoing>,
    /// The paths whose content is replaced unread, with all that is below them.
    pub(super) overwritten: Vec<PathBuf>,
    /// What the chat that makes the change knows of files.
    pub(super) seen: Option<Arc<SeenFiles>>,
    /// How much old content the journal will have to keep.
    pub(super) recorded_bytes: u64,
    /// Held from the first read to the commit.
    pub(super) journal: OwnedMutexGuard<JournalIndex>,
}

impl Journal {
    /// Starts an empty plan, once no other change is being planned or made.
    pub async fn plan(&self, scope: Scope) -> Plan {
        let journal = self.lock().await;
        Plan {
            scope,
            steps: BTreeMap::new(),
            sources: HashMap::new(),
            extra_effects: Vec::new(),
            remarks: Vec::new(),
            undoes: None,
            overwritten: Vec::new(),
            seen: None,
            recorded_bytes: 0,
            journal,
        }
    }
}

impl Plan {
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// What the gate is to judge.
    pub fn effects(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        if !self.is_reversible() {
            effects.push(Effect::Irreversible);
        }
        effects.extend(self.steps.keys().cloned().map(Effect::Write));
        effects.extend_from_slice(&self.extra_effects);
        effects
    }

    pub(super) fn is_reversible(&self) -> bool {
        self.steps
            .values()
            .all(|step| step.before != Node::Unrecorded)
    }

    /// The steps that change something.
    pub(super) fn changes(&self) -> impl Iterator<Item = (&PathBuf, &Step)> {
        self.steps
            .iter()
            .filter(|(_, step)| step.changes_something())
    }

    /// What would be at `real` after the steps so far.
    pub(super) fn node(&mut self, real: &Path) -> Result<Node> {
        Ok(self.step(real)?.after.clone())
    }

    /// The content that `file` would have after the steps so far. `None` if it would not exist.
    pub(super) fn read(&mut self, file: &CheckedPath) -> Result<Option<Arc<Vec<u8>>>> {
        let real = file.path();
        if !self.steps.contains_key(real) {
            refuse_too_large_to_edit(real)?;
        }
        let node = self.node(real)?;
        if node == Node::Absent {
            return Ok(None);
        }
        node.require_file(real)?;
        if let Some(planned) = self.sources.get(real) {
            return planned.bytes().map(Some).context("read", real);
        }
        let mut content = Source::Path(real.to_owned())
            .bytes()
            .context("read", real)?;
        // The plan must build on the very content that the commit will check for. What has been
        // added since then is for the commit to judge.
        if let Node::File { hash, size, .. } = node {
            Arc::make_mut(&mut content).truncate(size as usize);
            if blake3::hash(&content).to_hex().as_str() != hash {
                fail!(
                    Conflict,
                    "another program has just changed {}, so nothing was done. Read it again.",
                    real.display()
                );
            }
        }
        Ok(Some(content))
    }

    pub(super) fn read_existing(&mut self, file: &CheckedPath) -> Result<Arc<Vec<u8>>> {
        self.read(file)?.ok_or_else(|| file.not_found(&self.scope))
    }

    /// Gives `file` this content. One that exists keeps its attributes, unless others are given.
    pub(super) fn write(
        &mut self,
        file: &CheckedPath,
        source: Source,
        attributes: Option<Attributes>,
    ) -> Result<()> {
        let real = file.path();
        let present = self.node(real)?;
        if present != Node::Absent {
            present.require_file(real)?;
        }
        let content = source.digest().context("read the content for", real)?;
        let node = Node::file(content, attributes.or(self.attributes(real)?));
        self.put(real, node, Some(source))
    }

    /// The attributes that `real` would have after the steps so far.
    pub(super) fn attributes(&mut self, real: &Path) -> Result<Option<Attributes>> {
        let node = self.node(real)?;
        let on_disk = unrecorded_file(real, &node)?;
        let on_disk = on_disk.map(|metadata| Native::attributes(&metadata));
        Ok(node.attributes().or(on_disk))
    }

    /// Sets what is to be at `real`, and makes the folders above it. A file needs a `source`.
    pub(super) fn put(&mut self, real: &Path, node: Node, source: Option<Source>) -> Result<()> {
        self.scope.admit_change(real)?;
        if node != Node::Absent
            && let Some(parent) = real.parent()
        {
            self.ensure_folder(parent)?;
        }
        let is_undo = self.undoes.is_some();
        let step = self.step(real)?;
        step.in_place = false;
        step.appends = false;
        if step.before.is_file() && node.is_file() {
            let metadata = require_writable(real)?;
            // Undoing an append must not cut off a program that has the file open either.
            step.in_place = !Native::is_replaceable(&metadata)
                || (is_undo && differs_only_at_end(real, &step.before, &node, source.as_ref()));
        }
        let replaces_unrecorded =
            node.is_file() && !is_undo && unrecorded_file(real, &step.before)?.is_some();
        step.after = node;
        if replaces_unrecorded {
            let metadata = require_writable(real)?;
            // A write in place would need a copy of the old content to go back to.
            if !Native::is_replaceable(&metadata) {
                self.remarks.push(format!(
                    "{} was too big to rewrite in place, so it is a new file of yours. Any hard \
                     links to the old one keep the old content.",
                    real.display()
                ));
            }
        }
        if let Some(source) = source {
            self.sources.insert(real.to_owned(), source);
        }
        Ok(())
    }

    /// Plans on nothing being at `real` by the time it is exchanged, whatever the disk says now.
    pub(super) fn assume_absent(&mut self, real: &Path) {
        let step = Step::new(Node::Absent, Node::Absent);
        self.steps.insert(real.to_owned(), step);
    }

    pub(super) fn ensure_folder(&mut self, real: &Path) -> Result<()> {
        if !self.is_replaced(real) && handles::folder(real).is_ok() {
            return Ok(());
        }
        match self.node(real)? {
            Node::Folder { .. } => Ok(()),
            Node::Absent => self.put(real, Node::Folder { attributes: None }, None),
            _ => fail!(
                Conflict,
                "{} is a file, so it cannot hold others. Choose another path, or move it away.",
                real.display()
            ),
        }
    }

    /// Whether the steps so far replace `real` or a folder above it, so the disk no longer tells.
    fn is_replaced(&self, real: &Path) -> bool {
        real.ancestors()
            .filter_map(|path| self.steps.get(path))
            .any(|step| !(step.before.is_folder() && step.after.is_folder()))
    }

    /// The step for `real`. If there is none yet, it starts as one that changes nothing.
    fn step(&mut self, real: &Path) -> Result<&mut Step> {
        let before = match self.steps.get(real) {
            Some(step) => step.before.clone(),
            None => self.inspect(real)?,
        };
        let unchanged = Step::new(before.clone(), before);
        Ok(self.steps.entry(real.to_owned()).or_insert(unchanged))
    }

    /// What is at a path that has no step yet. A file's size counts towards [`UNDO_LIMIT`].
    fn inspect(&mut self, real: &Path) -> Result<Node> {
        if self.is_replaced(real) {
            return Ok(Node::Absent);
        }
        let Some(metadata) = handles::metadata(real).context("open", real)? else {
            return Ok(Node::Absent);
        };
        if metadata.is_file() {
            if self.recorded_bytes + metadata.len() > UNDO_LIMIT {
                return Ok(Node::Unrecorded);
            }
            self.recorded_bytes += metadata.len();
        }
        Node::from_metadata(real, &metadata).context("read", real)
    }
}

/// The metadata of the file at `real`, if `node` stands for it and is too big to describe it.
fn unrecorded_file(real: &Path, node: &Node) -> Result<Option<Metadata>> {
    if *node != Node::Unrecorded {
        return Ok(None);
    }
    let metadata = handles::metadata(real).context("open", real)?;
    Ok(metadata.filter(Metadata::is_file))
}

/// Renaming over a file would get round its being read-only. Gives the file's metadata.
fn require_writable(real: &Path) -> Result<Metadata> {
    let (folder, name) = handles::parent(real).context("write", real)?;
    Native::check_writable(&folder, name).context("write", real)?;
    folder.symlink_metadata(name).context("write", real)
}

/// Whether the file at `real` only loses or gains an end in going from `before` to `after`.
fn differs_only_at_end(real: &Path, before: &Node, after: &Node, source: Option<&Source>) -> bool {
    if before.mode() != after.mode() || before.size().max(after.size()) > EDIT_LIMIT {
        return false;
    }
    let present = Source::Path(real.to_owned()).bytes();
    match (present, source.map(Source::bytes)) {
        (Ok(old), Some(Ok(new))) => old.starts_with(&new) || new.starts_with(&old),
        _ => false,
    }
}

fn refuse_too_large_to_edit(real: &Path) -> Result<()> {
    if let Ok(Some(metadata)) = handles::metadata(real)
        && metadata.is_file()
        && metadata.len() > EDIT_LIMIT
    {
        fail!(
            LimitExceeded,
            "{} is {}, and files over {} are not edited. Use a shell command, such as sed.",
            real.display(),
            text::size(metadata.len()),
            text::size(EDIT_LIMIT)
        );
    }
    Ok(())
}
