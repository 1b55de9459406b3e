//! The folders that a survey leaves until last, and those that it passes over.

use std::path::{Path, PathBuf};

/// These are usually large, and hold what tools generate.
const GENERATED: [&str; 8] = [
    "node_modules",
    "target",
    "build",
    "dist",
    ".venv",
    "venv",
    "__pycache__",
    ".cache",
];
/// Git names the entries of these.
const GIT_STORES: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];

/// Whether `folder` is, or is inside, a generated folder below one of `roots`.
pub fn is_generated(folder: &Path, roots: &[PathBuf]) -> bool {
    let below_root = roots.iter().find_map(|root| folder.strip_prefix(root).ok());
    let mut names = below_root.unwrap_or(folder).iter();
    names.any(|name| GENERATED.iter().any(|generated| name == *generated))
}

/// Whether `folder` is one of git's stores or an installed package. Its name alone never decides.
///
/// Many packages are published with an editor's settings in them, and a guard on those would keep
/// a package manager from replacing the package.
pub fn is_passed_over(folder: &Path) -> bool {
    let Some(parent) = folder.parent() else {
        return false;
    };
    if GIT_STORES.iter().any(|name| folder.ends_with(name)) {
        return parent.join("HEAD").is_file() && parent.join("refs").is_dir();
    }
    if folder.ends_with("site-packages") {
        let mut above = folder.ancestors().take(4);
        return above.any(|up| up.join("pyvenv.cfg").is_file() || up.join("conda-meta").is_dir());
    }
    is_package_folder(parent) && folder.join("package.json").is_file()
}

/// `node_modules`, or a scope such as `node_modules/@acme`.
fn is_package_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    let is_scope = name.as_encoded_bytes().starts_with(b"@");
    name == "node_modules" || (is_scope && folder.parent().is_some_and(is_package_folder))
}
