//! Skills: folders with a SKILL.md. They are read on each call, so a new one needs no restart.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::folders::project_folders;
use super::owner::{check_owner_file, owner_folders, widened};
use crate::failure::Failure;
use crate::files::{CheckedPath, Walk, list, read_small_text};
use crate::gate::{Permit, Scope, real_spelling};
use crate::text;

/// The most entries of one skills folder that are looked at.
const MAX_SKILLS: usize = 200;
const FRONT_MATTER_LIMIT: usize = 16 * 1024;
const LISTING_TIMEOUT: Duration = Duration::from_secs(2);

/// The skills that were found for a project.
#[derive(Default)]
pub struct Skills {
    pub usable: Vec<Skill>,
    broken: Vec<BrokenSkill>,
    /// The folders of which only some entries were looked at.
    cut_folders: BTreeSet<PathBuf>,
}

/// Instructions for one kind of task, which a model can load by name.
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Its SKILL.md.
    pub file: CheckedPath,
}

/// A SKILL.md that cannot be used.
struct BrokenSkill {
    path: PathBuf,
    reason: String,
}

/// Judges the path of a SKILL.md.
type Check = fn(&Scope, &Path) -> Result<CheckedPath, Failure>;

#[derive(Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: String,
}

impl Skills {
    /// Of two skills with one name, the one nearer to `folder` is used. The owner's come last.
    pub fn find(scope: &Scope, folder: &Path, permit: &Permit) -> Self {
        let mut skills = Self::default();
        for parent in skills_folders(scope, folder) {
            for name in skills.names_in(scope, &parent, permit) {
                skills.add(scope, &parent, &name, CheckedPath::target, permit);
            }
        }
        for folder in owner_folders(scope) {
            let parent = folder.join("skills");
            // In an allowed folder, a model could have made it a link.
            let listing_scope = if scope.contains(&real_spelling(&folder)) {
                scope.clone()
            } else {
                widened(scope, real_spelling(&parent))
            };
            for name in skills.names_in(&listing_scope, &parent, permit) {
                skills.add(scope, &parent, &name, check_owner_file, permit);
            }
        }
        skills
    }

    /// One line a skill, with descriptions cut to `description_limit` bytes.
    pub fn catalogue(&self, description_limit: usize) -> Vec<String> {
        let mut lines = Vec::new();
        // First, since a long catalogue loses its end.
        for folder in &self.cut_folders {
            lines.push(format!(
                "[{} was not read whole: it has over {MAX_SKILLS} entries, or is slow. Find the \
                 other skills with file_list, and read their SKILL.md with file_read.]",
                folder.display()
            ));
        }
        for skill in &self.usable {
            let description = text::clip(&skill.description, description_limit);
            lines.push(format!("- {}: {description}", skill.name));
        }
        for BrokenSkill { path, reason } in &self.broken {
            lines.push(format!("- {} cannot be used: {reason}", path.display()));
        }
        lines
    }

    /// The names in a folder of skills. Most such folders do not exist.
    fn names_in(&mut self, scope: &Scope, parent: &Path, permit: &Permit) -> Vec<String> {
        let walk = Walk {
            scope,
            depth: Some(1),
            glob: None,
            include_ignored: true,
            deadline: Instant::now() + LISTING_TIMEOUT,
        };
        let listing = CheckedPath::target(scope, parent)
            .and_then(|parent| list(&parent, &walk, MAX_SKILLS, permit));
        let Ok(listing) = listing else {
            return Vec::new();
        };
        if listing.is_cut {
            self.cut_folders.insert(parent.to_owned());
        }
        listing
            .names
            .iter()
            .map(|name| name.trim_end_matches('/').to_owned())
            .collect()
    }

    /// Adds the skill in `parent`'s folder `folder_name`, if that holds one.
    fn add(
        &mut self,
        scope: &Scope,
        parent: &Path,
        folder_name: &str,
        check: Check,
        permit: &Permit,
    ) {
        let path = parent.join(folder_name).join("SKILL.md");
        if path.symlink_metadata().is_err() {
            return;
        }
        let file = check(scope, &path).map_err(|failure| failure.message);
        match file.and_then(|file| read_skill(file, folder_name, permit)) {
            Ok(skill) if self.usable.iter().any(|nearer| nearer.name == skill.name) => {}
            Ok(skill) => self.usable.push(skill),
            Err(reason) => self.broken.push(BrokenSkill { path, reason }),
        }
    }
}

/// Where skills may be, nearest first. The workspace's apply in every project.
fn skills_folders(scope: &Scope, folder: &Path) -> Vec<PathBuf> {
    let mut roots = project_folders(scope, folder);
    if let Some(workspace) = scope.folders.first()
        && !roots.contains(&workspace.as_path())
    {
        roots.push(workspace.as_path());
    }
    roots
        .iter()
        .flat_map(|root| {
            [
                root.join("skills"),
                root.join(".agents").join("skills"),
                root.join(".claude").join("skills"),
            ]
        })
        .collect()
}

/// The error says why the file cannot be used.
fn read_skill(file: CheckedPath, folder_name: &str, permit: &Permit) -> Result<Skill, String> {
    let page = read_small_text(&file, FRONT_MATTER_LIMIT, permit)
        .ok_or("it is not a text file that can be read")?;
    let yaml = front_matter(&page.text)
        .ok_or("it does not start with a name and a description between two `---` lines")?;
    let FrontMatter { name, description } = yaml_serde::from_str(&yaml)
        .or_else(|error| loose_front_matter(&yaml).ok_or(error))
        .map_err(|error| format!("its front matter is not valid: {error}"))?;
    let name = collapse_whitespace(name.as_deref().unwrap_or(folder_name));
    Ok(Skill {
        name: text::clip(&name, 100).into_owned(),
        description: collapse_whitespace(&description),
        file,
    })
}

/// The lines between the `---` that starts `text` and the next one.
fn front_matter(text: &str) -> Option<String> {
    let is_fence = |line: &str| line.trim() == "---";
    let lines: Vec<&str> = text.trim_start().lines().collect();
    let (first, rest) = lines.split_first()?;
    if !is_fence(first) {
        return None;
    }
    let end = rest.iter().position(|line| is_fence(line))?;
    Some(rest[..end].join("\n"))
}

/// Claude Code takes a description with `: ` in it, which is not valid YAML, so people write them.
fn loose_front_matter(yaml: &str) -> Option<FrontMatter> {
    let value = |key: &str| {
        let written = yaml.lines().find_map(|line| line.strip_prefix(key))?;
        let written = written.trim().trim_matches(['"', '\'']);
        let is_on_this_line = written.chars().any(char::is_alphanumeric);
        is_on_this_line.then(|| written.to_owned())
    };
    Some(FrontMatter {
        name: value("name:"),
        description: value("description:")?,
    })
}

fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_needs_both_fences() {
        let whole = front_matter("\n---\na: 1\nb: 2\n--- \nbody\n---");
        assert_eq!(whole.as_deref(), Some("a: 1\nb: 2"));
        assert_eq!(front_matter("---\na: 1"), None);
        assert_eq!(front_matter("a: 1\n---\n---"), None);
    }
}
