//! Skills: folders with a SKILL.md. They are read afresh on each call, so a new one needs no restart.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::files::{CheckedPath, Walk, list, read_small_text};
use crate::gate::{Permit, Scope};
use crate::text;

const MAX_SKILLS: usize = 200;
const FRONT_MATTER_LIMIT: usize = 16 * 1024;

#[derive(Default)]
pub struct Skills {
    pub usable: Vec<Skill>,
    /// Each file that cannot be used, and why.
    pub broken: Vec<(PathBuf, String)>,
}

pub struct Skill {
    pub name: String,
    pub description: String,
    pub file: CheckedPath,
}

#[derive(Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: String,
}

impl Skills {
    /// Of two skills with one name, the one nearer to `folder` is used.
    pub fn find(scope: &Scope, folder: &Path, permit: &Permit) -> Self {
        let mut homes = super::lineage(scope, folder);
        homes.extend(
            scope
                .folders
                .first()
                .map(PathBuf::as_path)
                .filter(|workspace| !homes.contains(workspace)),
        );
        let walk = Walk {
            scope,
            depth: Some(1),
            glob: None,
            include_ignored: true,
            deadline: Instant::now() + Duration::from_secs(2),
        };
        let mut skills = Self::default();
        for shelf in homes
            .iter()
            .flat_map(|home| [home.join("skills"), home.join(".agents").join("skills")])
        {
            let names = CheckedPath::target(scope, &shelf)
                .and_then(|shelf| list(&shelf, &walk, MAX_SKILLS, permit));
            for name in names.map(|listing| listing.names).unwrap_or_default() {
                let name = name.trim_end_matches('/');
                let path = shelf.join(name).join("SKILL.md");
                match path
                    .symlink_metadata()
                    .map(|_| read(scope, &path, name, permit))
                {
                    Ok(Ok(skill)) if skills.usable.iter().all(|other| other.name != skill.name) => {
                        skills.usable.push(skill)
                    }
                    Ok(Err(why)) => skills.broken.push((path, why)),
                    _ => {}
                }
            }
        }
        skills
    }

    /// One line a skill, with descriptions cut to `detail` bytes.
    pub fn catalogue(&self, detail: usize) -> Vec<String> {
        let usable = self.usable.iter().map(|skill| {
            format!(
                "- {}: {}",
                skill.name,
                text::clip(&skill.description, detail)
            )
        });
        usable
            .chain(
                self.broken
                    .iter()
                    .map(|(path, why)| format!("- {} cannot be used: {why}", path.display())),
            )
            .collect()
    }
}

fn read(scope: &Scope, path: &Path, folder_name: &str, permit: &Permit) -> Result<Skill, String> {
    let file = CheckedPath::target(scope, path).map_err(|failure| failure.message)?;
    let page = read_small_text(&file, FRONT_MATTER_LIMIT, permit)
        .ok_or("it is not a text file that can be read")?;
    let mut lines = page.text.trim_start().lines();
    let is_fence = |line: &&str| line.trim() == "---";
    if !lines.next().is_some_and(|first| is_fence(&first))
        || !lines.clone().any(|line| is_fence(&line))
    {
        return Err(
            "it does not start with a name and a description between two `---` lines".to_owned(),
        );
    }
    let yaml = lines
        .take_while(|line| !is_fence(line))
        .collect::<Vec<_>>()
        .join("\n");
    let FrontMatter { name, description } = yaml_serde::from_str(&yaml)
        .map_err(|error| format!("its front matter is not valid: {error}"))?;
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Skill {
        name: text::clip(&tidy(name.as_deref().unwrap_or(folder_name)), 100).into_owned(),
        description: tidy(&description),
        file,
    })
}
