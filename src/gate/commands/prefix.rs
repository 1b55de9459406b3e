//! The prefix of a command that a standing approval covers.
//!
//! A runner, such as `uv run`, starts whatever it is given. So its prefix goes on into the command
//! that it runs, and where that cannot be told there is none.

use super::programs;

/// Programs, with the subcommands that a program's or a script's name follows. With none, the name
/// comes at once.
const RUNNERS: [(&str, &str); 7] = [
    ("uvx bunx pnpx pnx", ""),
    ("uv poetry pipx pipenv pdm hatch rye pixi", "run"),
    ("npm", "exec x run run-script"),
    ("pnpm yarn", "exec dlx run"),
    ("bundle bundler asdf rbenv pyenv volta", "exec run"),
    ("composer", "exec run run-script"),
    ("corepack", ""),
];

/// Runners that are first given something else, such as an image or a folder, or that run code
/// which a command can rewrite.
const OPAQUE_RUNNERS: [(&str, &str); 9] = [
    ("go", "run tool"),
    ("cargo", "run r"),
    ("dotnet swift zig gleam mix stack cabal opam", "run exec"),
    ("conda mamba micromamba rustup flatpak snap", "run"),
    ("mise rtx direnv fnm nvm", "exec x run r"),
    ("docker podman nerdctl docker-compose kubectl", "run exec"),
    ("nix devbox", "run shell develop"),
    ("pnpm yarn", "node workspace workspaces"),
    ("nix-shell dotenv cross-env tsx ts-node", ""),
];

/// `None` if approving any prefix would approve more than the owner can see.
pub fn of(words: &[String]) -> Option<String> {
    let mut start = 0;
    loop {
        let command = &words[start..];
        let program = command.first()?;
        // A program named by its path may be one that the model can rewrite, and so may a script.
        let is_file = program.contains(['/', '\\']) || (start > 0 && program.contains('.'));
        if is_file
            || program.contains('=')
            || programs::runs_anything(program)
            || runner_length(command, &OPAQUE_RUNNERS).is_some()
        {
            return None;
        }
        let Some(length) = runner_length(command, &RUNNERS) else {
            let end = match command.get(1) {
                Some(option) if option.starts_with('-') => words.len(),
                _ => words.len().min(start + 2),
            };
            return Some(words[..end].join(" "));
        };
        // An option's value could pass for the program.
        let mut leading = command.iter().take(length + 1);
        if leading.any(|word| word.starts_with('-')) {
            return None;
        }
        start += length;
    }
}

/// How many words of `command` name one of `runners`, wherever its subcommand stands.
fn runner_length(command: &[String], runners: &[(&str, &str)]) -> Option<usize> {
    let program = programs::name(command.first()?).to_ascii_lowercase();
    let is_in = |word: &str, list: &str| list.split_whitespace().any(|listed| listed == word);
    let (_, subcommands) = runners.iter().find(|(names, _)| is_in(&program, names))?;
    if subcommands.is_empty() {
        return Some(1);
    }
    let position = command.iter().position(|word| is_in(word, subcommands))?;
    Some(position + 1)
}
