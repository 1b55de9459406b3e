//! `longarm git`, which runs one git command inside the sandbox: whole, or not at all.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};

use super::arguments::{Arguments, count_globals, is_listed, split_alias};
use super::channel::{self, SHIM_FOLDER, SIGNER};
use super::draft::Draft;
use super::repository::{Git, Repository};
use super::request::{ConfigRequest, Request, RunRequest};
use super::touched::Forecast;
use super::wider_run::IDENTITY_VARIABLES;
use super::{WAY_THROUGH, hooks, platform, signer, walls};
use crate::config::is_too_broad;
use crate::gate::real_spelling;
use crate::process::become_command;

const MAX_ALIAS_DEPTH: usize = 10;
const MAY_SIGN: &str = "commit commit-tree tag merge pull rebase cherry-pick revert am";
const RUNS_HOOKS: &str =
    "commit push switch checkout restore merge pull rebase cherry-pick revert am worktree hook";
const MOVES_HEAD: &str = "switch checkout merge pull rebase cherry-pick revert am bisect";

/// The arguments that the scripts in a shell's scratch folder give to `longarm git`.
#[derive(clap::Args)]
pub struct Shim {
    #[arg(long)]
    scratch: PathBuf,
    #[arg(long, default_value = "git")]
    real: PathBuf,
    /// Stand in for git's signing program.
    #[arg(long)]
    sign: bool,
    /// The server started this, in a sandbox that lets the command finish.
    #[arg(long)]
    wider: bool,
    #[arg(last = true)]
    words: Vec<OsString>,
}

impl Shim {
    pub fn run(self) -> Result<ExitCode> {
        let mut git = Git {
            program: self.real.clone(),
            globals: Vec::new(),
        };
        let words = self
            .words
            .iter()
            .map(|word| word.to_str().map(str::to_owned));
        let Some(mut words) = words.collect::<Option<Vec<String>>>() else {
            return Ok(become_command(git.command().args(&self.words))?);
        };
        if self.sign {
            return signer::run(&self.scratch, &git, &words);
        }
        for _ in 0..MAX_ALIAS_DEPTH {
            let globals = count_globals(&words);
            git.globals.extend(words.drain(..globals));
            let asks_for_help = words.iter().any(|word| word == "--help");
            let Some(subcommand) = words.first().filter(|_| !asks_for_help).cloned() else {
                break;
            };
            let Some(repository) = Repository::find(&git) else {
                break;
            };
            let Some(alias) = find_alias(&repository, &subcommand) else {
                return self.run_in(&repository, Arguments::parse(&subcommand, &words[1..]));
            };
            if let Some(script) = alias.strip_prefix('!') {
                // Git puts its own folder first on the PATH of an alias.
                let shims = channel::quoted(&self.scratch.join(SHIM_FOLDER));
                let setting = format!("alias.{subcommand}=!PATH={shims}:$PATH; {script}");
                git.globals.extend(["-c".to_owned(), setting]);
                break;
            }
            words.splice(..1, split_alias(alias));
        }
        Ok(become_command(git.command().args(&words))?)
    }

    fn run_in(&self, repository: &Repository, arguments: Arguments) -> Result<ExitCode> {
        let arguments = with_removal_checked(repository, with_patch_saved(arguments)?);
        let forecast = Forecast {
            repository,
            arguments: &arguments,
        };
        if !self.wider {
            refuse_hidden_files(&forecast)?;
            refuse_closed_worktree(repository, &arguments)?;
            let blocked = walls::blocked(&repository.work_tree, forecast.touched());
            let is_guarded = platform::is_read_only(&repository.config());
            let writes_git_files = arguments.writes_git_files() || forecast.moves_submodule();
            if !blocked.is_empty() || (is_guarded && writes_git_files) {
                return self.hand_over(repository, &arguments, blocked);
            }
        }
        signer::ask_ahead(&self.scratch, repository, &arguments)?;
        let moves_head = is_listed(&arguments.subcommand, MOVES_HEAD);
        let old_head = moves_head.then(|| repository.git.commit("HEAD")).flatten();
        let status = self.run_real(repository, &arguments)?;
        if let Some(old_head) = old_head {
            report_files_left_behind(&forecast, &old_head)?;
        }
        if status.code() == Some(128) {
            suggest_credentials(repository, &arguments);
        }
        let code = status.code().and_then(|code| u8::try_from(code).ok());
        Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
    }

    fn run_real(&self, repository: &Repository, arguments: &Arguments) -> Result<ExitStatus> {
        let mut command = repository.git.command();
        let shim_folder = self.scratch.join(SHIM_FOLDER);
        let mut wrapped_hooks = None;
        if is_listed(&arguments.subcommand, RUNS_HOOKS) {
            wrapped_hooks =
                hooks::wrap(repository, &shim_folder).context("cannot prepare git's hooks")?;
        }
        if let Some(folder) = &wrapped_hooks {
            command
                .arg("-c")
                .arg(format!("core.hooksPath={}", folder.path().display()));
        }
        if is_listed(&arguments.subcommand, MAY_SIGN) {
            let signer = shim_folder.join(SIGNER);
            for format in ["openpgp", "x509", "ssh"] {
                command
                    .arg("-c")
                    .arg(format!("gpg.{format}.program={}", signer.display()));
            }
        }
        let mut draft = None;
        if arguments.may_write_config() && platform::is_read_only(&repository.config()) {
            let created = Draft::create(repository, &arguments.subcommand)
                .context("cannot copy git's config")?;
            created.apply_to(&mut command);
            draft = Some(created);
        }
        command.arg(&arguments.subcommand).args(&arguments.words);
        let status = match &draft {
            Some(draft) => draft.run(&mut command, arguments),
            None => command.status(),
        };
        let status = status.context("cannot run git")?;
        if let Some(draft) = draft {
            let changes = draft.finish().context("cannot save git's config")?;
            self.save(ConfigRequest {
                common_folder: repository.common_folder.clone(),
                changes,
            })?;
        }
        Ok(status)
    }

    fn save(&self, request: ConfigRequest) -> Result<()> {
        if request.changes.is_empty() {
            return Ok(());
        }
        let keys: Vec<String> = request
            .changes
            .iter()
            .map(|change| change.key.clone())
            .collect();
        let keys = walls::name_some(&keys);
        match channel::send(&self.scratch, &Request::Configure(request)) {
            Ok(_) => Ok(()),
            Err(cause) => {
                bail!("the sandbox guards git's config, and {keys} did not change. {cause}")
            }
        }
    }

    /// Has the server run the whole command, in a sandbox that lets it finish.
    fn hand_over(
        &self,
        repository: &Repository,
        arguments: &Arguments,
        blocked: Vec<String>,
    ) -> Result<ExitCode> {
        let subcommand = &arguments.subcommand;
        let wall = if blocked.is_empty() {
            format!("git {subcommand} did not start: the sandbox guards git's own files.")
        } else {
            let names = walls::name_some(&blocked);
            format!("git {subcommand} did not start: the sandbox keeps it from changing {names}.")
        };
        if subcommand == "bisect" && arguments.verb() == "run" {
            bail!(
                "{wall} Run the test yourself at each step, and then `git bisect good` or `git \
                 bisect bad`, which ask the owner. Or: {WAY_THROUGH}"
            );
        }
        if is_redirected(repository) {
            bail!("{wall} {WAY_THROUGH}");
        }
        let (settings, dropped): (Vec<_>, Vec<_>) = repository
            .given_settings
            .iter()
            .cloned()
            .partition(|setting| setting.may_be_passed_on());
        let identity = IDENTITY_VARIABLES.split(' ');
        let identity = identity.filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)));
        let request = Request::Run(RunRequest {
            work_tree: repository.work_tree.clone(),
            git_folder: repository.git_folder.clone(),
            folder: repository.folder.clone(),
            settings,
            identity: identity.collect(),
            subcommand: subcommand.clone(),
            arguments: arguments.words.clone(),
            blocked,
        });
        let old_head = repository.git.commit("HEAD").unwrap_or_default();
        let output =
            channel::send(&self.scratch, &request).map_err(|cause| anyhow!("{wall} {cause}"))?;
        print!("{}", output.stdout);
        if !output.stderr.is_empty() {
            eprintln!("{}", output.stderr);
        }
        for setting in dropped
            .iter()
            .filter(|setting| !setting.key.starts_with("alias."))
        {
            eprintln!("longarm: git {subcommand} ran without -c {}.", setting.key);
        }
        if output.has_failed {
            return Ok(ExitCode::FAILURE);
        }
        let Some(hook) = hooks::after_server_run(repository, arguments, &old_head) else {
            return Ok(ExitCode::SUCCESS);
        };
        let status = self.run_real(repository, &hook)?;
        // Of these hooks, only post-checkout sets git's exit status.
        let has_succeeded = status.success() || is_listed(subcommand, "merge pull");
        Ok(if has_succeeded {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

/// An alias cannot replace one of git's own subcommands.
fn find_alias<'a>(repository: &'a Repository, name: &str) -> Option<&'a str> {
    let alias = repository.setting(&format!("alias.{}", name.to_ascii_lowercase()))?;
    let own = repository.git.read(&["--list-cmds=main,others"])?;
    (!is_listed(name, &own)).then_some(alias)
}

/// A patch on standard input is needed twice, so it becomes a file. The file is named by its
/// content, so that the same command is the same request to the owner.
fn with_patch_saved(arguments: Arguments) -> Result<Arguments> {
    let resumes = "--abort --continue -r --resolved --skip --quit --retry --show-current-patch -h";
    let reads_input = is_listed(&arguments.subcommand, "apply am")
        && arguments.paths_from(0).iter().all(|path| *path == "-")
        && !arguments.has(resumes)
        && !io::stdin().is_terminal();
    if !reads_input {
        return Ok(arguments);
    }
    let mut patch = Vec::new();
    io::stdin().read_to_end(&mut patch)?;
    let file = env::temp_dir().join(format!("{}.patch", &blake3::hash(&patch).to_hex()[..16]));
    fs::write(&file, patch).context("cannot save the patch")?;
    let mut words = arguments.words;
    words.retain(|word| word != "-");
    words.push(file.display().to_string());
    Ok(Arguments::parse(&arguments.subcommand, &words))
}

/// Git's check that a worktree is clean may run filters, so it is made here. The server removes a
/// worktree only with `--force`, which skips that check.
fn with_removal_checked(repository: &Repository, mut arguments: Arguments) -> Arguments {
    let is_removal = arguments.subcommand == "worktree" && arguments.verb() == "remove";
    let named = arguments.paths_from(1).pop().filter(|_| is_removal);
    let Some(worktree) = named.filter(|_| !arguments.has("-f --force")) else {
        return arguments;
    };
    let read = |words: &[&str]| {
        repository
            .git
            .read(&[["-C", worktree].as_slice(), words].concat())
    };
    let status = read(&["status", "--porcelain", "--ignore-submodules=none"]);
    let submodules = read(&["submodule", "foreach", "-q", "echo x"]);
    let modules = read(&[
        "rev-parse",
        "--path-format=absolute",
        "--git-path",
        "modules",
    ]);
    let is_clean = status.is_some_and(|changes| changes.is_empty())
        && submodules.is_some_and(|names| names.is_empty())
        && modules.is_some_and(|folder| !Path::new(&folder).exists());
    if is_clean {
        arguments.words.insert(1, "--force".to_owned());
    }
    Arguments::parse(&arguments.subcommand, &arguments.words)
}

fn refuse_hidden_files(forecast: &Forecast<'_>) -> Result<()> {
    let mut hidden = forecast.staged();
    hidden.retain(|name| walls::is_hidden(&forecast.repository.work_tree.join(name)));
    if !hidden.is_empty() {
        bail!(
            "git {} did not start: the sandbox hides {} (denied_paths), which git would record as \
             deleted or empty. Name the other files with `git add`, and commit without -a.",
            forecast.arguments.subcommand,
            walls::name_some(&hidden)
        );
    }
    Ok(())
}

/// Git makes a new worktree's branch before it finds that it cannot make the folder.
fn refuse_closed_worktree(repository: &Repository, arguments: &Arguments) -> Result<()> {
    let is_addition = arguments.subcommand == "worktree" && arguments.verb() == "add";
    let paths = arguments.paths_from(1);
    let Some(named) = paths.first().filter(|_| is_addition) else {
        return Ok(());
    };
    let worktree = real_spelling(&repository.folder.join(named));
    let Some(closed) = walls::closed_folder_above(&worktree.join(".git")).map(Path::to_owned)
    else {
        return Ok(());
    };
    let other_way = if is_too_broad(&closed) {
        WAY_THROUGH.to_owned()
    } else {
        format!(
            "project_open {} asks the owner for that folder.",
            closed.display()
        )
    };
    bail!(
        "git worktree did not start: the sandbox does not let {} be written. Put the worktree in \
         an allowed folder. Or: {other_way}",
        worktree.display()
    )
}

/// Git exits with 0 when it cannot replace a file. This catches what the forecast missed.
fn report_files_left_behind(forecast: &Forecast<'_>, old_head: &str) -> Result<()> {
    let changed = forecast.diff(&[old_head, "HEAD"], &[]);
    let mut left = walls::blocked(&forecast.repository.work_tree, changed);
    if !left.is_empty() {
        let stale = forecast.diff(&[], &[]);
        left.retain(|name| stale.contains(name));
    }
    if !left.is_empty() {
        bail!(
            "HEAD has moved, but the sandbox kept git from updating {}. Finish with `git restore` \
             of those files, which asks the owner.",
            walls::name_some(&left)
        );
    }
    Ok(())
}

/// Whether the caller chose an index or a work tree, which the server's git would not know of.
fn is_redirected(repository: &Repository) -> bool {
    let is_place = |word: &String| word.starts_with("--git-dir") || word.starts_with("--work-tree");
    let index = env::var_os("GIT_INDEX_FILE").map(|file| repository.work_tree.join(file));
    repository.git.globals.iter().any(is_place)
        || env::var_os("GIT_WORK_TREE").is_some()
        || index.is_some_and(|index| index != repository.git_folder.join("index"))
}

fn suggest_credentials(repository: &Repository, arguments: &Arguments) {
    let subcommand = &arguments.subcommand;
    if !is_listed(subcommand, "push fetch pull") {
        return;
    }
    let remote = arguments.operands.first().map_or("origin", String::as_str);
    let address = repository
        .setting(&format!("remote.{remote}.url"))
        .unwrap_or(remote);
    if address.contains(':') && !address.starts_with("file:") {
        eprintln!(
            "longarm: the sandbox has none of the owner's keys or passwords. If git {subcommand} \
             lacked those, run it alone with unsandboxed=true; one standing approval covers it."
        );
    }
}
