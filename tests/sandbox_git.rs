//! Git in a sandboxed shell works whole and unasked, or asks before it starts.

use crate::support::*;

/// A repository with the remote `up.git`, and a branch that changes a protected file.
fn cloned() -> Machine {
    let machine = Machine::new();
    machine.sh(
        "git init -q; mkdir .vscode; echo 1 > .vscode/settings.json; echo 1 > a; git add .
        git commit -qm one; git branch teammate; git switch -qc next
        echo 2 > .vscode/settings.json; echo 2 > a; git commit -qam two; git switch -q main
        git clone -q --bare . up.git; echo up.git > .git/info/exclude; git branch -qD teammate
        git remote add origin \"$PWD/up.git\"; git fetch -q",
    );
    machine
}

/// Runs a command, and gives the owner's `answer` to the one request that it makes.
fn run_answering(
    machine: &Machine,
    chat: &Chat,
    command: &str,
    answer: &[&str],
    exit: u64,
) -> String {
    let mut call = chat.begin("shell_run", json!({ "command": command }));
    let request = machine.pending();
    machine.cli(&[answer, [request.as_str()].as_slice()].concat());
    call.answer().done(exit)
}

#[test]
fn branches_and_remotes_need_no_approval() {
    let mut machine = cloned();
    machine.sh("git config alias.sw switch");
    let chat = machine.start("balanced");
    chat.output(
        "git sw teammate && git branch -m mine && git remote rename origin up && git -C .vscode \
         config pull.rebase true && git switch -c new && git push -u up new && git worktree add \
         side -b side up/main && git -C side status",
    );
    assert_has_all(
        &machine.sh("git config --local --list"),
        &[
            "branch.mine.remote=up",
            "pull.rebase=true",
            "branch.new.merge=refs/heads/new",
        ],
    );
    assert_has(&machine.sh("git -C side status -sb"), "side...up/main");
    chat.output("git worktree remove side");
    assert!(!machine.has("side"));
}

#[test]
fn a_key_that_names_a_program_asks() {
    let mut machine = cloned();
    let chat = machine.start("balanced");
    let denied = run_answering(&machine, &chat, "git config core.pager less", &["deny"], 1);
    assert_has(&denied, "core.pager did not change");
    assert!(!machine.read(".git/config").contains("pager"));
}

#[test]
fn a_switch_over_a_protected_file_is_whole_or_does_not_start() {
    let mut machine = cloned();
    machine.script(".git/hooks/post-checkout", "echo hook ran");
    let chat = machine.start("balanced");
    let denied = run_answering(&machine, &chat, "git checkout next", &["deny"], 1);
    assert_has(&denied, ".vscode/settings.json");
    assert_eq!(machine.sh("git status -sb"), "## main");

    let approved = run_answering(&machine, &chat, "git switch next", &["approve"], 0);
    assert_has(&approved, "hook ran");
    assert_eq!(machine.sh("git status -sb"), "## next");
    chat.run("echo 3 > .vscode/settings.json");
    assert_eq!(machine.read(".vscode/settings.json"), "2\n");
}

#[test]
fn a_hook_can_set_a_harmless_key() {
    let mut machine = cloned();
    machine.script(".git/hooks/pre-commit", "git config user.name Hook");
    machine
        .start("balanced")
        .output("git commit --allow-empty -m empty");
    assert_eq!(machine.sh("git config user.name"), "Hook");
}

#[test]
fn submodules_need_no_approval() {
    let mut machine = cloned();
    machine.sh(
        "git config --global protocol.file.allow always; git init -q plain
        echo plain >> .git/info/exclude; cd plain; echo 1 > a; git add a; git commit -qm one",
    );
    let chat = machine.start("balanced");
    for command in [
        "git submodule add \"$PWD/plain\" lib && git commit -m lib",
        "git submodule sync && git submodule update",
        "git submodule deinit lib",
        "git submodule update --init",
    ] {
        chat.output(command);
    }
    assert_eq!(machine.read("lib/a"), "1\n");
    assert_eq!(machine.sh("git status --porcelain"), "");
}

#[test]
fn one_standing_approval_covers_signing() {
    let mut machine = cloned();
    machine.sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        git config --global gpg.format ssh; git config --global user.signingkey '~/.ssh/key'");
    let chat = machine.start("balanced");
    let commit = "git commit -S --allow-empty -m signed";
    run_answering(&machine, &chat, commit, &["approve", "--always"], 0);
    chat.output("git tag -s v1 -m one");
    for object in ["HEAD", "v1"] {
        assert_has(
            &machine.sh(&format!("git cat-file -p {object}")),
            "SSH SIGNATURE",
        );
    }
}
