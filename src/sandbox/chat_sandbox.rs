//! The sandbox of one chat's shells, and keeping its guards up to date.
//!
//! Where the system has a container, the shells are all in it, and it is changed in place.
//! Elsewhere each shell has a wrapper with the same fixed paths, and a change needs a new sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{io, thread};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::backend::Backend;
use super::container::Container;
use super::paths::SandboxPaths;
use super::platform::Sandbox;
use super::resolver::Resolution;
use super::toolchains::{self, Toolchains};
use super::wrapped::{SandboxMounts, Wrapped};
use crate::config::store;
use crate::gate::Scope;

/// One chat's sandbox. It lasts for as long as a shell holds it.
pub struct ChatSandbox {
    sandbox: &'static Sandbox,
    /// With where things appear inside it.
    container: Option<(Box<dyn Container>, Wrapped)>,
    temp: PathBuf,
    variables: Vec<(OsString, OsString)>,
    started_variables: OnceLock<Vec<(OsString, OsString)>>,
    /// Apart from the rest, whose lock is held while the mounts change.
    scope: Mutex<Scope>,
    state: Mutex<State>,
    /// Holds the shells' scratch folders. Last, so that it outlives the container.
    folder: TempDir,
}

struct State {
    /// Writable besides the policy's caches.
    caches: Vec<PathBuf>,
    resolution: Resolution,
    generation: u64,
}

impl ChatSandbox {
    /// Makes its folder in `parent`. `temp` is the chat's temporary folder.
    pub fn open(
        sandbox: &'static Sandbox,
        scope: &Scope,
        parent: &Path,
        temp: &Path,
    ) -> io::Result<Self> {
        store::create_private_folder(temp)?;
        let folder = tempfile::tempdir_in(parent)?;
        let inside = sandbox.scratch_inside(folder.path());
        let mounts = SandboxMounts {
            scratch: folder.path(),
            writable_files: &[],
            temp,
            terminal: None,
        };
        // A container takes as long to start as its paths take to find, so both go on at once.
        let (container, toolchains, resolution) = thread::scope(|threads| {
            let finding = threads.spawn(|| {
                let toolchains = toolchains::prepare(scope, folder.path(), &inside);
                let resolution = Resolution::of(scope, &toolchains.writable);
                (toolchains, resolution)
            });
            let container = sandbox.start_container(&SandboxPaths::fixed_by(scope), &mounts);
            let (toolchains, resolution) = finding.join().unwrap_or_else(|it| resume_unwind(it));
            (container, toolchains, resolution)
        });
        let container = container?;
        if let Some((container, _)) = &container {
            container.apply(&resolution.paths)?;
        }
        let Toolchains {
            writable: caches,
            variables,
        } = toolchains;
        Ok(Self {
            sandbox,
            container,
            temp: temp.to_owned(),
            variables,
            started_variables: OnceLock::new(),
            scope: Mutex::new(scope.clone()),
            state: Mutex::new(State {
                caches,
                resolution,
                generation: 0,
            }),
            folder,
        })
    }

    /// Where its shells' scratch folders go.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// What it allows at present.
    pub fn scope(&self) -> Scope {
        self.scope.lock().clone()
    }

    /// What its shells need set, for their tools to work in it.
    pub fn variables(&self) -> &[(OsString, OsString)] {
        &self.variables
    }

    pub fn container(&self) -> Option<&dyn Container> {
        self.container.as_ref().map(|(container, _)| &**container)
    }

    /// Grows whenever the mounts change. A shell that stays in its folder would not see that.
    pub fn generation(&self) -> u64 {
        self.state.lock().generation
    }

    /// The wrapper for a shell whose scratch folder is in [`Self::folder`].
    pub fn wrap(
        &self,
        scratch: &Path,
        writable_files: &[&str],
        terminal: Option<&Path>,
    ) -> io::Result<Wrapped> {
        let name = scratch.file_name().unwrap_or_default();
        if let Some((_, places)) = &self.container {
            return Ok(Wrapped {
                scratch: places.scratch.join(name),
                terminal: terminal.map(Path::to_owned),
                ..places.clone()
            });
        }
        let in_scratch = |file: &&str| Path::new(name).join(file).display().to_string();
        let writable_files: Vec<String> = writable_files.iter().map(in_scratch).collect();
        let mounts = SandboxMounts {
            scratch: self.folder(),
            writable_files: &Vec::from_iter(writable_files.iter().map(String::as_str)),
            temp: &self.temp,
            terminal,
        };
        let paths = &self.state.lock().resolution.paths;
        Ok(Wrapped {
            scratch: scratch.to_owned(),
            ..self.sandbox.wrap(paths, &mounts)?
        })
    }

    /// Makes it open and guard what `scope` does now. Gives whether it could.
    pub fn update(&self, scope: &Scope) -> bool {
        let mut state = self.state.lock();
        let is_current = state.resolution.is_current(scope);
        if is_current && self.container().is_none_or(Container::is_intact) {
            return true;
        }
        self.resolve_again(&mut state, scope)
    }

    /// Opens, if it can, the caches that the owner's start-up files lead to. `started` is the
    /// environment that they give.
    pub fn adopt_started(&self, started: &BTreeMap<OsString, OsString>) {
        let scope = self.scope();
        let inside = self.sandbox.scratch_inside(self.folder());
        let toolchains = toolchains::prepare_started(&scope, started, self.folder(), &inside);
        self.started_variables.get_or_init(|| toolchains.variables);
        if self.container.is_some() {
            let mut state = self.state.lock();
            state.caches.extend(toolchains.writable);
            self.resolve_again(&mut state, &scope);
        }
    }

    /// As [`Self::variables`], for a shell whose start-up files have run, once that is known.
    pub fn started_variables(&self) -> Option<&[(OsString, OsString)]> {
        self.started_variables.get().map(Vec::as_slice)
    }

    /// Guards again what was replaced from outside. It guards nothing new, since a command that is
    /// running may be at work on that, as `git clone` is on its config.
    pub fn restore(&self) -> io::Result<()> {
        let Some(container) = self.container() else {
            return Ok(());
        };
        let mut state = self.state.lock();
        if container.is_intact() {
            return Ok(());
        }
        state.generation += 1;
        container.apply(&state.resolution.paths)
    }

    /// Ends all that runs in it, where that is in one place.
    pub fn end(&self) {
        if let Some(container) = self.container() {
            container.end();
        }
    }

    fn resolve_again(&self, state: &mut State, scope: &Scope) -> bool {
        let resolution = Resolution::of(scope, &state.caches);
        let (old, new) = (&state.resolution.paths, &resolution.paths);
        match self.container() {
            Some(container) if old == new && container.is_intact() => {}
            Some(container) => {
                if let Err(error) = container.apply(new) {
                    tracing::debug!("a sandbox cannot be changed in place: {error}");
                    return false;
                }
                state.generation += 1;
            }
            None if self.sandbox.confines_alike(old, new) => {}
            None => return false,
        }
        *self.scope.lock() = scope.clone();
        state.resolution = resolution;
        true
    }
}
