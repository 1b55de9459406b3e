//! A change, worked out in memory over the files as they are. Nothing here writes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::journal::{ChangeId, JournalIndex};
use super::node::{Attributes, Node, Source, Step};
use super::{CheckedPath, handles, platform};
use crate::failure::{IoContext, Result, fail};
use crate::gate::{Effect, Scope};
use crate::text::{self, MIB};

/// The largest file that is edited in memory.
pub const EDIT_LIMIT: u64 = 64 * MIB;
/// The most that one change may put in the undo store.
pub const UNDO_LIMIT: u64 = 256 * MIB;

pub struct Plan {
    pub(super) scope: Scope,
    pub(super) steps: BTreeMap<PathBuf, Step>,
    /// The content of each file that the steps make.
    pub(super) sources: HashMap<PathBuf, Source>,
    /// Effects that no step shows: what is copied or moved from, and protected paths inside a folder that goes whole.
    pub(super) further_effects: Vec<Effect>,
    /// What the caller should know about how the change was made.
    pub(super) remarks: Vec<String>,
    pub(super) undoes: Option<ChangeId>,
    pub(super) recorded_bytes: u64,
    /// Held from the first read to the commit, so that parallel changes build on each other.
    pub(super) ledger: OwnedMutexGuard<JournalIndex>,
}

impl Plan {
    pub(super) fn new(scope: Scope, ledger: OwnedMutexGuard<JournalIndex>) -> Self {
        let (steps, sources, further_effects, remarks) = Default::default();
        Self {
            scope,
            steps,
            sources,
            further_effects,
            remarks,
            undoes: None,
            recorded_bytes: 0,
            ledger,
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn effects(&self) -> Vec<Effect> {
        let writes = self.steps.keys().cloned().map(Effect::Write);
        let irreversible = (!self.is_reversible()).then_some(Effect::Irreversible);
        irreversible
            .into_iter()
            .chain(writes)
            .chain(self.further_effects.iter().cloned())
            .collect()
    }

    pub(super) fn is_reversible(&self) -> bool {
        self.steps
            .values()
            .all(|step| step.before != Node::Unrecorded)
    }

    /// The steps that change something.
    pub(super) fn changes(&self) -> impl Iterator<Item = (&PathBuf, &Step)> {
        self.steps.iter().filter(|(_, Step { before, after, .. })| {
            let same_mode = after
                .attributes()
                .is_none_or(|new| before.attributes().is_some_and(|old| old.mode == new.mode));
            !(before.holds_the_same(after) && (same_mode || before.is_folder()))
        })
    }

    /// What would be at `real` after the steps so far.
    pub(super) fn node(&mut self, real: &Path) -> Result<Node> {
        Ok(self.step(real)?.after.clone())
    }

    /// The content that `place` would have after the steps so far. `None` if it would not exist.
    pub(super) fn read(&mut self, place: &CheckedPath) -> Result<Option<Arc<Vec<u8>>>> {
        let real = place.path();
        let on_disk = || {
            handles::metadata(real)
                .ok()
                .flatten()
                .filter(|file| file.is_file())
                .map(|file| file.len())
        };
        if let Some(size) =
            on_disk().filter(|size| *size > EDIT_LIMIT && !self.steps.contains_key(real))
        {
            let (path, size, limit) = (real.display(), text::size(size), text::size(EDIT_LIMIT));
            fail!(
                LimitExceeded,
                "{path} is {size}, and files over {limit} are not edited. Use a shell command, such as sed."
            );
        }
        let node = self.node(real)?;
        if node == Node::Absent {
            return Ok(None);
        }
        refuse_unless_file(real, &node)?;
        let source = self
            .sources
            .get(real)
            .cloned()
            .unwrap_or_else(|| Source::Path(real.to_owned()));
        source.bytes().map(Some).context("read", real)
    }

    pub(super) fn read_existing(&mut self, place: &CheckedPath) -> Result<Arc<Vec<u8>>> {
        self.read(place)?.ok_or_else(|| place.missing(&self.scope))
    }

    /// Makes `place` a file with this content. An existing file keeps its attributes unless others are given.
    pub(super) fn write(
        &mut self,
        place: &CheckedPath,
        source: Source,
        attributes: Option<Attributes>,
    ) -> Result<()> {
        let real = place.path();
        let present = self.node(real)?;
        if present != Node::Absent {
            refuse_unless_file(real, &present)?;
        }
        let file = source
            .as_node(attributes.or(present.attributes()))
            .context("read the content for", real)?;
        self.put(real, file, Some(source))
    }

    /// Sets what is to stand at `real`, and makes the folders above it.
    pub(super) fn put(&mut self, real: &Path, node: Node, source: Option<Source>) -> Result<()> {
        self.scope.admit_change(real)?;
        if let Some(parent) = real.parent().filter(|_| node != Node::Absent) {
            self.ensure_folder(parent)?;
        }
        let step = self.step(real)?;
        if step.before.is_file() && node.is_file() {
            let (folder, name) = handles::parent(real).context("write", real)?;
            // Renaming over a file would get round its being read-only.
            platform::check_writable(&folder, name).context("write", real)?;
            step.in_place =
                !platform::is_replaceable(&folder.symlink_metadata(name).context("write", real)?);
        } else {
            step.in_place = false;
        }
        step.after = node;
        self.sources
            .extend(source.map(|source| (real.to_owned(), source)));
        Ok(())
    }

    pub(super) fn ensure_folder(&mut self, real: &Path) -> Result<()> {
        if !self.is_planned_above(real) && handles::folder(real).is_ok() {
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

    /// Whether the steps so far replace `real` or a folder above it, so that the disk no longer tells.
    pub(super) fn is_planned_above(&self, real: &Path) -> bool {
        let is_replaced = |step: &Step| !(step.before.is_folder() && step.after.is_folder());
        real.ancestors()
            .any(|path| self.steps.get(path).is_some_and(is_replaced))
    }

    fn step(&mut self, real: &Path) -> Result<&mut Step> {
        let before = match self.steps.get(real) {
            Some(step) => step.before.clone(),
            None if self.is_planned_above(real) => Node::Absent,
            None => match handles::metadata(real).context("open", real)? {
                None => Node::Absent,
                Some(file) if file.is_file() && self.recorded_bytes + file.len() > UNDO_LIMIT => {
                    Node::Unrecorded
                }
                Some(metadata) => {
                    self.recorded_bytes += if metadata.is_file() {
                        metadata.len()
                    } else {
                        0
                    };
                    Node::described_by(real, &metadata).context("read", real)?
                }
            },
        };
        Ok(self.steps.entry(real.to_owned()).or_insert(Step {
            after: before.clone(),
            before,
            in_place: false,
        }))
    }
}

pub(super) fn refuse_unless_file(real: &Path, node: &Node) -> Result<()> {
    match node {
        Node::File { .. } | Node::Unrecorded => Ok(()),
        Node::Folder { .. } => {
            fail!(
                InvalidArgument,
                "{} is a folder, not a file. file_list shows what is in it.",
                real.display()
            )
        }
        _ => fail!(
            InvalidArgument,
            "{} is a pipe, socket or device, not a regular file. Use a shell command for it.",
            real.display()
        ),
    }
}
