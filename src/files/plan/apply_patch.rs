//! Planning a patch section by section, so that later sections see what earlier ones did.

use std::path::Path;
use std::sync::Arc;

use super::manage::is_same_entry_in_other_case;
use super::steps::Plan;
use crate::failure::Result;
use crate::files::checked_path::CheckedPath;
use crate::files::document::Document;
use crate::files::node::Node;
use crate::files::patch::{Chunk, Operation, Patch, apply_chunks};
use crate::files::paths::absolute;
use crate::files::source::Source;

impl Plan {
    /// Plans all of `patch`. Its relative paths start at `folder`.
    pub fn patch(&mut self, folder: &Path, patch: &Patch<'_>) -> Result<()> {
        for section in patch.sections() {
            let path = absolute(folder, section.path)?;
            match &section.operation {
                Operation::Add(lines) => self.add_file(&path, lines)?,
                Operation::Delete => self.delete_file(&path)?,
                Operation::Update { move_to, chunks } => {
                    let move_to = move_to
                        .map(|written| absolute(folder, written))
                        .transpose()?;
                    self.update_file(&path, chunks, move_to.as_deref())?;
                }
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, lines: &[&str]) -> Result<()> {
        let mut content = Vec::new();
        for line in lines {
            content.extend_from_slice(line.as_bytes());
            content.push(b'\n');
        }
        let file = self.destination(path)?;
        self.write(&file, Source::from(content), None)
    }

    fn delete_file(&mut self, path: &Path) -> Result<()> {
        let entry = CheckedPath::entry(&self.scope, path)?;
        match self.node(entry.path())? {
            Node::Absent => return Err(entry.not_found(&self.scope)),
            Node::Link { .. } => {}
            other => other.require_file(entry.path())?,
        }
        self.put(entry.path(), Node::Absent, None)
    }

    fn update_file(
        &mut self,
        path: &Path,
        chunks: &[Chunk<'_>],
        move_to: Option<&Path>,
    ) -> Result<()> {
        let file = self.follow_links(path)?;
        let mut content = self.read_existing(&file)?;
        if !chunks.is_empty() {
            let document = Document::decode(file.path(), &content)?;
            let update = apply_chunks(&document, chunks, file.path())?;
            self.remarks.extend(update.remarks);
            content = Arc::new(document.splice(&update.edits)?);
        }
        // A move onto the file itself is a plain update.
        let Some(move_to) = move_to.filter(|to| !self.leads_to(to, &file)) else {
            return self.write(&file, Source::Bytes(content), None);
        };
        let attributes = self.node(file.path())?.attributes();
        self.delete_file(path)?;
        let destination = self.destination(move_to)?;
        self.write(&destination, Source::Bytes(content), attributes)
    }

    /// Where a new file at `path` goes. Adds a remark if that overwrites one.
    fn destination(&mut self, path: &Path) -> Result<CheckedPath> {
        let file = self.follow_links(path)?;
        if self.node(file.path())?.is_file() {
            self.remarks.push(format!(
                "Note: {} existed and was overwritten; file_undo brings it back.",
                file.path().display()
            ));
        }
        Ok(file)
    }

    fn leads_to(&self, path: &Path, file: &CheckedPath) -> bool {
        self.follow_links(path).is_ok_and(|target| {
            target == *file || is_same_entry_in_other_case(file.path(), target.path())
        })
    }

    /// What `path` leads to. A link that an earlier section deleted no longer leads anywhere.
    fn follow_links(&self, path: &Path) -> Result<CheckedPath> {
        if let Ok(entry) = CheckedPath::entry(&self.scope, path)
            && let Some(step) = self.steps.get(entry.path())
            && !matches!(step.after, Node::Link { .. })
        {
            return Ok(entry);
        }
        CheckedPath::target(&self.scope, path)
    }
}
