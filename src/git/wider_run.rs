//! Running a whole git command for a shell, in a sandbox that opens just what the command needs.
//!
//! That git has no hooks and none of the caller's variables. The repository's own config stays
//! closed even to it: it is `longarm git` again, with a channel of its own for keys and signatures.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::WAY_THROUGH;
use super::arguments::{Arguments, is_listed};
use super::channel::{Channel, FIFOS, Handler, serve};
use super::config_file::ConfigFile;
use super::host::{Host, owners_program};
use super::request::{Output, RunRequest};
use super::settings::{self, KeyChange, REMOTE_URLS, Setting, is_among};
use crate::blocking::blocking;
use crate::config::is_too_broad;
use crate::failure::{IoContext, Result, fail, failure};
use crate::gate::{Effect, GitEffect, Permit, is_within, real_spelling};
use crate::process::{run_helper, trusted_path};
use crate::sandbox::{self, SandboxMounts, safe_git};
use crate::text::MIB;

pub const IDENTITY_VARIABLES: &str = "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE \
    GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE";
const OWN_SETTINGS: [&str; 3] = [
    "protocol.ext.allow=never",
    // These would be killed when the sandbox ends.
    "gc.auto=0",
    "maintenance.auto=false",
];
/// Keys by which a submodule's config could start a program while configs are open.
const PROGRAM_KEYS: &str = "filter.*.* merge.*.driver credential.helper credential.*.helper \
    include.path includeif.*.path core.sshcommand core.askpass core.gitproxy \
    core.alternaterefscommand remote.*.uploadpack";
/// Enough to clone large submodules.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const MAX_MODULE_DEPTH: usize = 16;

/// A command that is ready for the gate.
pub struct WiderRun {
    host: Host,
    request: RunRequest,
    /// The paths whose guards are left off.
    opened: Vec<PathBuf>,
    /// Those of them that are configs, to be checked afterwards.
    configs: Vec<OpenConfig>,
    pub summary: String,
    pub detail: String,
    pub effects: Vec<Effect>,
}

/// A config as it was before the command.
struct OpenConfig {
    file: ConfigFile,
    text: Vec<u8>,
    settings: Vec<Setting>,
}

impl WiderRun {
    pub async fn plan(host: Host, mut request: RunRequest) -> Result<Self> {
        let arguments = Arguments::parse(&request.subcommand, &request.arguments);
        let is_identity = |(name, _): &(String, String)| is_listed(name, IDENTITY_VARIABLES);
        let is_plain = arguments.may_be_run_by_server()
            && request.settings.iter().all(Setting::may_be_passed_on)
            && request.identity.iter().all(is_identity);
        if !is_plain {
            fail!(
                InvalidArgument,
                "Longarm does not run git with options that need a terminal or start a program. \
                 {WAY_THROUGH}"
            );
        }
        request.git_folder = host.git_folder(&request.git_folder)?;
        request.work_tree = real_spelling(&request.work_tree);
        request.folder = real_spelling(&request.folder);
        check_work_tree(&host, &request)?;

        let mut run = Self {
            summary: format!("git {} {}", request.subcommand, request.arguments.join(" ")),
            detail: format!(
                "in {}\n{}",
                request.folder.display(),
                request.blocked.join("\n")
            ),
            effects: vec![Effect::Git(GitEffect::Routine)],
            opened: Vec::new(),
            configs: Vec::new(),
            host,
            request,
        };
        for name in run.request.blocked.clone() {
            run.open_file(&name)?;
        }
        match arguments.subcommand.as_str() {
            "worktree" if !arguments.has("-f --force") => fail!(
                InvalidArgument,
                "that is not the path of a clean worktree with no submodules. To remove it all \
                 the same, add --force."
            ),
            "worktree" => run.open_worktree(&arguments),
            "sparse-checkout" => {
                let git_folder = run.request.git_folder.clone();
                run.open_config(&git_folder, "config.worktree").await?;
            }
            // Moving a submodule changes the work tree that its config names.
            "submodule" | "mv" => run.open_submodules().await?,
            _ => {}
        }
        Ok(run)
    }

    /// `handler` takes the requests of the command's own git. Guarded files may be replaced, even
    /// if this fails.
    pub async fn run(self, permit: &Permit, handler: Handler) -> Result<Output> {
        for effect in &self.effects {
            permit.require(effect)?;
        }
        let outcome = self.run_git(handler).await;
        let mut restored = Ok(());
        for config in &self.configs {
            restored = restored.and(self.restore_if_harmed(config).await);
        }
        restored.and(outcome)
    }

    /// Opens a file of the work tree, with the effect that says why it was closed.
    fn open_file(&mut self, name: &str) -> Result<()> {
        let scope = &self.host.scope;
        let work_tree = &self.request.work_tree;
        let path = work_tree.join(name);
        // Git replaces a link, and not what it points to.
        let folder = real_spelling(path.parent().unwrap_or(work_tree));
        let path = folder.join(path.file_name().unwrap_or_default());
        let is_ordinary = |part: Component<'_>| match part {
            Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
            _ => false,
        };
        let below_top = path.strip_prefix(work_tree);
        if !below_top.is_ok_and(|rest| rest.components().all(is_ordinary))
            || scope.closed.iter().any(|own| is_within(&path, own))
        {
            fail!(
                PermissionDenied,
                "{name} is not a file of this repository's work tree."
            );
        }

        let mut effects = Vec::new();
        if !scope.contains(&path) {
            effects.push(GitEffect::Outside(work_tree.clone()));
        }
        // A guard is on the outermost path that a pattern matches.
        let policy = &scope.policy;
        let below = || {
            path.ancestors()
                .take_while(|above| *above != work_tree.as_path())
        };
        let denied = below()
            .filter(|above| policy.denied.find(above).is_some())
            .last();
        let protected = below()
            .filter(|above| policy.protected.find(above).is_some())
            .last();
        let other =
            Some(path.as_path()).filter(|path| scope.admit_change(path).is_ok() && !path.is_dir());
        if let Some(guarded) = denied.or(protected).or(other) {
            effects.push(match denied {
                Some(_) => GitEffect::Denied(guarded.to_owned()),
                None => GitEffect::Protected(guarded.to_owned()),
            });
            self.opened.push(guarded.to_owned());
        }
        for effect in effects.into_iter().map(Effect::Git) {
            if !self.effects.contains(&effect) {
                self.effects.push(effect);
            }
        }
        Ok(())
    }

    /// Opens the worktree that is to be removed, if it and its git folder name each other.
    fn open_worktree(&mut self, arguments: &Arguments) {
        let Some(named) = arguments.paths_from(1).pop() else {
            return;
        };
        let git_folder = &self.request.git_folder;
        let worktrees = match git_folder.parent() {
            Some(parent) if parent.ends_with("worktrees") => parent.to_owned(),
            _ => git_folder.join("worktrees"),
        };
        let named_path = real_spelling(&self.request.folder.join(named));
        for entry in fs::read_dir(worktrees).into_iter().flatten().flatten() {
            let own_folder = entry.path();
            let pointer = read_pointer(&own_folder.join("gitdir"));
            let Some(worktree) = pointer.as_deref().and_then(Path::parent) else {
                continue;
            };
            let is_named = worktree == named_path || worktree.ends_with(named);
            if is_named && self.is_checkout_of(worktree, &own_folder) {
                self.opened.extend([worktree.to_owned(), own_folder]);
            }
        }
    }

    async fn open_submodules(&mut self) -> Result<()> {
        let mut modules = Vec::new();
        find_modules(
            &self.request.git_folder.join("modules"),
            MAX_MODULE_DEPTH,
            &mut modules,
        );
        for module in modules {
            self.open_config(&module, "config").await?;
            let Some(config) = self.configs.last() else {
                continue;
            };
            let settings = &config.settings;
            if let Some(setting) = settings
                .iter()
                .find(|setting| is_among(&setting.key, PROGRAM_KEYS))
            {
                fail!(
                    PermissionDenied,
                    "{} sets {}, which can start a program. {WAY_THROUGH}",
                    config.file.path.display(),
                    setting.key
                );
            }
        }
        Ok(())
    }

    /// Whether `worktree` names `git_folder` as its own, and lies inside an allowed folder.
    fn is_checkout_of(&self, worktree: &Path, git_folder: &Path) -> bool {
        let scope = &self.host.scope;
        read_pointer(&worktree.join(".git")).is_some_and(|named| named == git_folder)
            && scope.admit_change(worktree).is_ok()
            && scope.policy.protected.find(worktree).is_none()
            && !scope
                .folders
                .iter()
                .any(|folder| is_within(folder, worktree))
    }

    async fn open_config(&mut self, folder: &Path, name: &str) -> Result<()> {
        let file = ConfigFile::new(folder, name)?;
        self.host.scope.refuse_denied(&file.path)?;
        let text = if file.path.exists() {
            file.read()?
        } else {
            Vec::new()
        };
        let settings = self.host.parse_config(&text).await?;
        self.opened.push(file.path.clone());
        self.configs.push(OpenConfig {
            file,
            text,
            settings,
        });
        Ok(())
    }

    async fn run_git(&self, handler: Handler) -> Result<Output> {
        let (mut command, channel) = self.command()?;
        let ended = CancellationToken::new();
        // A sandbox ends with the thread that started it, so that thread waits for it.
        let running = blocking(move || {
            let helper = run_helper(&mut command, Stdio::null(), TIME_LIMIT, 16 * MIB);
            Ok(Handle::current().block_on(helper))
        });
        let serving = async {
            serve(channel, || Some((handler.clone(), ended.clone()))).await;
            std::future::pending().await
        };
        let output = tokio::select! {
            output = running => output?,
            never = serving => never,
        };
        Ok(match output {
            Ok(output) => Output {
                has_failed: !output.success,
                stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
                stderr: output.stderr,
            },
            Err(error) => Output {
                has_failed: true,
                stdout: String::new(),
                stderr: format!("longarm: git did not finish: {error}. Check `git status`."),
            },
        })
    }

    fn command(&self) -> Result<(Command, Channel)> {
        let Self { host, request, .. } = self;
        let sandbox = sandbox::in_use(&host.scope.policy).ok_or_else(|| {
            failure!(
                Unavailable,
                "the sandbox is off now. Run the command again."
            )
        })?;
        let mut scope = host.scope.clone();
        if self
            .effects
            .contains(&Effect::Git(GitEffect::Outside(request.work_tree.clone())))
        {
            scope.folders.push(request.work_tree.clone());
        }
        let scratch = host.private_folder();
        let mounts = SandboxMounts {
            scratch,
            writable_files: &FIFOS,
            temp: &host.temp,
            terminal: None,
        };
        let wrapped = sandbox::wrap_opening(sandbox, &scope, &mounts, &self.opened)?;
        let channel = Channel::create(scratch, &wrapped.scratch, &wrapped.program)
            .context("create a FIFO in", scratch)?;

        let mut line = wrapped.prefix;
        line.push(wrapped.program.into());
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).current_dir(&request.folder);
        command
            .env_clear()
            .envs(scope.policy.child_environment())
            .envs(request.identity.clone());
        // Git's scripts and helpers must not be ones that a command wrote.
        command
            .env("PATH", trusted_path())
            .env("TMPDIR", &wrapped.temp);
        command
            .env("GIT_EDITOR", "true")
            .env("GIT_TERMINAL_PROMPT", "0");
        command
            .args(["git", "--wider", "--scratch"])
            .arg(&wrapped.scratch);
        command.arg("--real").arg(owners_program("git")?).arg("--");
        // Git must not find another repository than the one whose files are opened.
        command.arg("--git-dir").arg(&request.git_folder);
        if request.work_tree != request.git_folder {
            command.arg("--work-tree").arg(&request.work_tree);
        }
        for Setting { key, value } in &request.settings {
            command.arg("-c").arg(format!("{key}={value}"));
        }
        let fixed = safe_git::NO_PROGRAMS.into_iter().chain(OWN_SETTINGS);
        command.args(fixed.flat_map(|setting| ["-c", setting]));
        command.arg(&request.subcommand).args(&request.arguments);
        Ok((command, channel))
    }

    async fn restore_if_harmed(&self, config: &OpenConfig) -> Result<()> {
        let path = &config.file.path;
        if config.text.is_empty() && path.symlink_metadata().is_err() {
            return Ok(());
        }
        let is_expected = |change: &KeyChange| {
            let is_inside = |value: &String| {
                let worktree = real_spelling(&path.with_file_name(value));
                is_within(&worktree, &self.request.work_tree)
            };
            let has_plain_urls = change
                .values
                .iter()
                .all(|url| settings::is_plain_address(url));
            change.is_harmless(&config.settings)
                || (change.key == "core.worktree" && change.values.iter().all(is_inside))
                || (is_among(&change.key, REMOTE_URLS) && has_plain_urls)
        };
        if let Ok(text) = config.file.read()
            && let Ok(now) = self.host.parse_config(&text).await
            && settings::changes(&config.settings, &now)
                .iter()
                .all(is_expected)
        {
            return Ok(());
        }
        config.file.replace(&config.text)?;
        fail!(
            PermissionDenied,
            "git did run, but it changed more than harmless keys in {}, so that file was put \
             back. Check `git status`, and tell the owner.",
            path.display()
        )
    }
}

/// The work tree must be allowed, or be the repository that an allowed folder is part of.
fn check_work_tree(host: &Host, request: &RunRequest) -> Result<()> {
    let work_tree = &request.work_tree;
    let scope = &host.scope;
    scope.refuse_denied(work_tree)?;
    let holds_allowed = scope
        .folders
        .iter()
        .any(|folder| is_within(folder, work_tree))
        && work_tree.join(".git").exists()
        && !is_too_broad(work_tree);
    if !is_within(&request.folder, work_tree) || !(scope.contains(work_tree) || holds_allowed) {
        fail!(
            PermissionDenied,
            "{} is outside the allowed folders. project_open asks the owner for another folder.",
            work_tree.display()
        );
    }
    Ok(())
}

/// The real path in a worktree's `.git` file, or in its git folder's `gitdir`.
fn read_pointer(file: &Path) -> Option<PathBuf> {
    let folder = file.parent()?;
    let text = ConfigFile::new(folder, file.file_name()?.to_str()?)
        .ok()?
        .read()
        .ok()?;
    sandbox::git_pointer_target(file, str::from_utf8(&text).ok()?)
}

/// Adds the git folders below `folder`. A submodule's name may hold slashes.
fn find_modules(folder: &Path, depth_left: usize, found: &mut Vec<PathBuf>) {
    let Some(depth_left) = depth_left.checked_sub(1) else {
        return;
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        let path = entry.path();
        if path.join("HEAD").is_file() {
            find_modules(&path.join("modules"), depth_left, found);
            found.push(path);
        } else {
            find_modules(&path, depth_left, found);
        }
    }
}
