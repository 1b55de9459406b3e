use proptest::prelude::*;
use tempfile::TempDir;

use super::*;

struct Tree {
    root: PathBuf,
    survey: Survey,
    _folder: TempDir,
}

fn survey_of(root: &Path, entry_limit: usize) -> Survey {
    let policy = Policy::parse("", Path::new("test"), &[]).unwrap();
    let mut survey = Survey::new(Arc::new(policy), entry_limit);
    survey.add_roots([root.to_owned()]);
    survey
}

impl Tree {
    fn with(files: &[&str], entry_limit: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let tree = Self {
            survey: survey_of(&root, entry_limit),
            root,
            _folder: folder,
        };
        files.iter().for_each(|file| tree.write(file).unwrap());
        tree
    }

    fn write(&self, name: &str) -> io::Result<()> {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, "")
    }

    fn found(&mut self) -> Vec<String> {
        self.survey.update();
        let name = |path: &Path| path.strip_prefix(&self.root).unwrap().display().to_string();
        self.survey.matches().map(|(path, _)| name(path)).collect()
    }
}

#[test]
fn a_folders_name_does_not_keep_it_from_being_searched() {
    let files = [
        "node_modules/own/.netrc",
        "src/objects/.envrc",
        "src/refs/.envrc",
        "target/.mcp.json",
    ];
    assert_eq!(Tree::with(&files, 100).found(), files);
}

#[test]
fn installed_packages_are_passed_over() {
    let files = [
        "node_modules/@a/b/package.json",
        "node_modules/@a/b/.vscode/settings.json",
        ".venv/pyvenv.cfg",
        ".venv/lib/python3/site-packages/c/.envrc",
    ];
    assert!(Tree::with(&files, 100).found().is_empty());
}

#[test]
fn a_limit_costs_generated_folders_first_and_is_reported() {
    let mut tree = Tree::with(&["target/.envrc", "a/b/c/.envrc"], 5);
    assert_eq!(tree.found(), ["a/b/c/.envrc"]);
    let unsearched = Vec::from_iter(tree.survey.unsearched());
    assert_eq!(unsearched, [&tree.root.join("target")]);
}

#[test]
fn what_there_was_no_time_for_is_searched_by_the_next_update() {
    let mut tree = Tree::with(&[], 100);
    tree.found();
    tree.write("a/b/.envrc").unwrap();
    tree.survey.time_limit = Duration::ZERO;
    assert!(tree.found().is_empty());
    tree.survey.time_limit = Duration::from_secs(600);
    assert_eq!(tree.found(), ["a/b/.envrc"]);
    assert!(tree.survey.unsearched().is_empty());
}

#[test]
fn what_there_was_no_room_for_is_searched_once_there_is() {
    let mut tree = Tree::with(&["a/1", "a/2", "a/3", "target/.envrc"], 5);
    assert!(tree.found().is_empty());
    fs::remove_file(tree.root.join("a/1")).unwrap();
    assert_eq!(tree.found(), ["target/.envrc"]);
}

#[test]
fn other_changes_leave_the_version_alone() {
    let mut tree = Tree::with(&[".envrc"], 100);
    let version = tree.survey.update();
    tree.write("src/main.rs").unwrap();
    assert_eq!(tree.survey.update(), version);
    tree.write("src/.envrc").unwrap();
    assert_ne!(tree.survey.update(), version);
}

proptest! {
    #![proptest_config(crate::seeded(40))]
    #[test]
    fn an_updated_survey_equals_a_new_one(
        steps in prop::collection::vec((0..5, "[ab](/[ab]){0,2}", "[ab](/[ab]){0,1}"), 1..40),
    ) {
        let mut tree = Tree::with(&[], 1000);
        for (action, first, second) in steps {
            let (from, to) = (tree.root.join(&first), tree.root.join(second));
            let _ = match action {
                0 | 1 => tree.write(&format!("{first}/.envrc")),
                2 => fs::remove_dir_all(from),
                3 => fs::rename(from, to),
                _ => {
                    tree.found();
                    Ok(())
                }
            };
        }
        let updated = tree.found();
        tree.survey = survey_of(&tree.root, 1000);
        prop_assert_eq!(updated, tree.found());
    }
}
