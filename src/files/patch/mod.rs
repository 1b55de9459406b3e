//! The `apply_patch` format, planned section by section so that later ones see earlier ones.

#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod locate;
mod parse;
#[cfg(test)]
mod tests;
mod update;

use std::path::Path;
use std::sync::Arc;

use self::parse::{Chunk, Operation, Section};
use super::document::Document;
use super::node::{Node, Source};
use super::plan::refuse_unless_file;
use super::{CheckedPath, Plan, absolute};
use crate::failure::Result;

pub struct Patch<'a>(Vec<Section<'a>>);

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        parse::parse(text).map(Self)
    }
}

impl Plan {
    /// Relative paths start at `folder`.
    pub fn patch(&mut self, folder: &Path, patch: &Patch<'_>) -> Result<()> {
        for Section { path, operation } in &patch.0 {
            let path = absolute(folder, path)?;
            match operation {
                Operation::Add(lines) => {
                    let content = lines
                        .iter()
                        .flat_map(|line| [line.as_bytes(), b"\n"])
                        .flatten()
                        .copied()
                        .collect();
                    let place = self.destination(&path)?;
                    self.write(&place, Source::Bytes(Arc::new(content)), None)?;
                }
                Operation::Delete => self.delete_file(&path)?,
                Operation::Update { move_to, chunks } => {
                    let move_to = move_to
                        .map(|written| absolute(folder, written))
                        .transpose()?;
                    self.update(&path, chunks, move_to.as_deref())?;
                }
            }
        }
        Ok(())
    }

    fn update(&mut self, path: &Path, chunks: &[Chunk<'_>], move_to: Option<&Path>) -> Result<()> {
        let place = self.follow(path)?;
        let mut content = self.read_existing(&place)?;
        if !chunks.is_empty() {
            let document = Document::decode(place.path(), &content)?;
            let (edits, remarks) = update::edits(&document, chunks, place.path())?;
            self.remarks.extend(remarks);
            content = Arc::new(document.splice(&edits)?);
        }
        let is_same_file = |to: &&Path| {
            self.follow(to).is_ok_and(|to| {
                super::manage::is_same_entry_in_other_case(place.path(), to.path()) || to == place
            })
        };
        let Some(move_to) = move_to.filter(|to| !is_same_file(to)) else {
            return self.write(&place, Source::Bytes(content), None);
        };
        let attributes = self.node(place.path())?.attributes();
        self.delete_file(path)?;
        let destination = self.destination(move_to)?;
        self.write(&destination, Source::Bytes(content), attributes)
    }

    fn delete_file(&mut self, path: &Path) -> Result<()> {
        let place = CheckedPath::entry(&self.scope, path)?;
        match self.node(place.path())? {
            Node::Absent => return Err(place.missing(&self.scope)),
            Node::Link { .. } => {}
            other => refuse_unless_file(place.path(), &other)?,
        }
        self.put(place.path(), Node::Absent, None)
    }

    fn destination(&mut self, path: &Path) -> Result<CheckedPath> {
        let place = self.follow(path)?;
        if self.node(place.path())?.is_file() {
            self.remarks.push(format!(
                "Note: {} existed and was overwritten; file_undo brings it back.",
                place.path().display()
            ));
        }
        Ok(place)
    }

    /// What `path` leads to. A link that an earlier section deleted no longer leads anywhere.
    fn follow(&self, path: &Path) -> Result<CheckedPath> {
        match CheckedPath::entry(&self.scope, path) {
            Ok(entry)
                if self
                    .steps
                    .get(entry.path())
                    .is_some_and(|step| !matches!(step.after, Node::Link { .. })) =>
            {
                Ok(entry)
            }
            _ => CheckedPath::target(&self.scope, path),
        }
    }
}
