//! uv, Poetry and pre-commit.

use std::path::Path;
use std::{fs, io};

use super::{OwnCache, Setup, native};

const VIRTUALENVS: &str = "poetry/virtualenvs";
/// A larger file in a virtualenv's `bin` is a compiled program.
const SCRIPT_LIMIT: u64 = 64 * 1024;

pub(super) fn set_up(setup: &mut Setup<'_>, own: &OwnCache) {
    set_up_uv(setup, own);
    set_up_poetry(setup, own);

    let usual = "~/.cache/pre-commit";
    if let Some(owners) = setup.redirect("PRE_COMMIT_HOME", usual, own.path("pre-commit")) {
        // It lists the owner's hooks by their whole paths.
        own.copy_if_newer("pre-commit/db.db", &owners.join("db.db"));
    }
}

fn set_up_uv(setup: &mut Setup<'_>, own: &OwnCache) {
    // uv passes over a Python whose folder is a link, so those are linked one level down.
    for (variable, usual, name, depth) in [
        (
            "UV_PYTHON_INSTALL_DIR",
            "~/.local/share/uv/python",
            "uv/python",
            2,
        ),
        ("UV_TOOL_DIR", "~/.local/share/uv/tools", "uv/tools", 1),
    ] {
        if let Some(owners) = setup.redirect(variable, usual, own.path(name)) {
            own.link_entries(name, &owners, depth);
        }
    }
    for variable in ["UV_PYTHON_BIN_DIR", "UV_TOOL_BIN_DIR"] {
        setup.redirect(variable, "~/.local/bin", own.path("bin"));
    }
    // Hard links cannot cross mounts, and uv would warn of that at each install.
    if cfg!(target_os = "linux") && setup.folders.variable("UV_LINK_MODE").is_none() {
        setup.set("UV_LINK_MODE", "copy");
    }
}

fn set_up_poetry(setup: &mut Setup<'_>, own: &OwnCache) {
    // Poetry fails if it sees its credentials and cannot read them.
    let usual = native(
        "~/.config/pypoetry",
        "~/Library/Application Support/pypoetry",
    );
    let credentials = setup.folders.locate(usual).join("auth.toml");
    if credentials.exists()
        && setup.is_denied(&credentials)
        && let Some(owners) = setup.redirect("POETRY_CONFIG_DIR", usual, own.path("poetry/config"))
    {
        own.link("poetry/config/config.toml", &owners.join("config.toml"));
    }

    let usual = native(
        "~/.cache/pypoetry/virtualenvs",
        "~/Library/Caches/pypoetry/virtualenvs",
    );
    let Some(owners) = setup.redirect("POETRY_VIRTUALENVS_PATH", usual, own.path(VIRTUALENVS))
    else {
        return;
    };
    own.copy_if_newer("poetry/virtualenvs/envs.toml", &owners.join("envs.toml"));
    for entry in fs::read_dir(&owners).into_iter().flatten().flatten() {
        let name = Path::new(VIRTUALENVS).join(entry.file_name());
        if !own.has(&name)
            && !setup.is_denied(&entry.path())
            && let Err(error) = layer_virtualenv(own, &name, &entry.path())
        {
            tracing::debug!("{} is not shared: {error}", entry.path().display());
        }
    }
}

/// Makes a virtualenv that installs into itself, and imports the rest from the owner's. A whole
/// copy could take minutes.
fn layer_virtualenv(own: &OwnCache, name: &Path, owners: &Path) -> io::Result<()> {
    let settings = fs::read(owners.join("pyvenv.cfg"))?;
    for version in fs::read_dir(owners.join("lib"))? {
        let packages = Path::new("lib")
            .join(version?.file_name())
            .join("site-packages");
        // A string in JSON is one in Python too.
        let quoted = serde_json::to_string(&owners.join(&packages))?;
        let line = format!("import site; site.addsitedir({quoted})\n");
        own.write(
            name.join(packages).join("~owner.pth"),
            line.as_bytes(),
            None,
        );
    }

    // A script names its virtualenv's Python, so it is copied with the new name.
    let old_path = owners.to_string_lossy();
    let new_path = own.path(name);
    for entry in fs::read_dir(owners.join("bin"))? {
        let entry = entry?;
        let metadata = entry.metadata()?;
        let copy = name.join("bin").join(entry.file_name());
        if metadata.is_file()
            && metadata.len() < SCRIPT_LIMIT
            && let Ok(script) = fs::read_to_string(entry.path())
        {
            let script = script.replace(&*old_path, &new_path.to_string_lossy());
            own.write(copy, script.as_bytes(), Some(metadata.permissions()));
        } else {
            own.link(copy, &entry.path());
        }
    }
    own.write(name.join("pyvenv.cfg"), &settings, None);
    Ok(())
}
