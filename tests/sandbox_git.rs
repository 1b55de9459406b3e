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

#[test]
fn a_request_to_sign_shows_a_long_message_to_its_end() {
    let mut machine = cloned();
    machine.sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        git config --global gpg.format ssh; git config --global user.signingkey '~/.ssh/key'");
    machine.write("message", format!("{}the-end", "a line\n".repeat(500)));
    let chat = machine.start("balanced");
    let commit = "git commit -S --allow-empty -F message";
    let _call = chat.begin("shell_run", json!({ "command": commit }));
    machine.pending();
    assert_has(&machine.cli(&["approvals"]), "the-end");
}

#[test]
fn a_workspace_whose_git_folder_is_outside_tracks_and_renames_unasked() {
    for workspace in ["linked", "super/module", "repo/package"] {
        let mut machine = Machine::new();
        machine.sh(
            "cd ..; git init -q repo; cd repo; mkdir package; git commit -q --allow-empty -m one
            git remote add origin \"$PWD\"; git fetch -q; git worktree add -q ../linked
            git init -q ../super; cd ../super
            git -c protocol.file.allow=always submodule -q add \"$OLDPWD\" module",
        );
        machine.work = machine.root.join(workspace);
        machine.start("balanced").output(
            "git branch -u origin/main && git switch -c new origin/main && git branch -m mine && \
             git remote add fork /nowhere",
        );
        assert_has_all(
            &machine.sh("git config --local --list"),
            &["branch.mine.remote=origin", "remote.fork.url=/nowhere"],
        );
    }
}

#[test]
fn a_branch_in_use_is_named_with_its_real_worktree() {
    let mut machine = cloned();
    machine.sh("git worktree add -q side -b side");
    let refusal = machine.start("balanced").run("git -C side switch main");
    assert_has(&refusal.done(128), &format!("'{}'", machine.work.display()));
}

#[test]
fn a_worktree_outside_is_refused_before_its_branch_is_made() {
    let mut machine = cloned();
    let chat = machine.start("balanced");
    let refusal = chat.run("git worktree add -b side ../outside/new").done(1);
    let way = format!("project_open {}", machine.outside.display());
    assert_has_all(&refusal, &["did not start", &way]);
    assert_eq!(machine.sh("git branch --list side"), "");
}

#[test]
fn a_submodule_with_a_protected_file_moves_and_goes_whole() {
    let mut machine = cloned();
    machine.sh(
        "git -c protocol.file.allow=always submodule -q add \"$PWD/up.git\" lib
        git commit -qm lib",
    );
    let chat = machine.start("balanced");
    run_answering(&machine, &chat, "git rm lib", &["deny"], 1);
    assert_eq!(machine.sh("git status --porcelain"), "");
    run_answering(&machine, &chat, "git mv lib ext", &["approve"], 0);
    assert_eq!(machine.sh("git commit -qm ext; git -C ext status -s"), "");
    run_answering(&machine, &chat, "git rm ext", &["approve"], 0);
    assert!(!machine.has("ext"));
}

#[test]
fn a_bisection_over_a_protected_file_asks_and_is_whole() {
    let mut machine = cloned();
    machine.sh("for n in $(seq 2 8); do echo $n > .vscode/settings.json; git commit -qam $n; done");
    let chat = machine.start("balanced");
    let step = |command: &str| {
        run_answering(&machine, &chat, command, &["approve"], 0);
        assert_eq!(machine.sh("git status --porcelain"), "", "{command}");
    };
    step("git bisect start HEAD HEAD~7");
    let refusal = chat.run("git bisect run true").done(1);
    assert_has_all(&refusal, &["did not start", "git bisect good"]);
    step("git bisect good");
    step("git bisect reset");
    assert_eq!(machine.read(".vscode/settings.json"), "8\n");
}

#[test]
fn a_signature_is_checked_while_the_key_stays_hidden() {
    let mut machine = cloned();
    machine.sh("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo \"test@example.com $(cat ~/.ssh/key.pub)\" > ~/.ssh/allowed_signers
        git config --global gpg.ssh.allowedSignersFile '~/.ssh/allowed_signers'
        git config gpg.format ssh; git config user.signingkey ~/.ssh/key
        git commit -qS --allow-empty -m signed");
    let chat = machine.start("balanced");
    assert_eq!(chat.output("git log -1 --format=%G? | cat"), "G");
    chat.run("cat ~/.ssh/key").done(1);
}

#[test]
fn the_lack_of_an_editor_is_named_only_where_a_message_is_missing() {
    let mut machine = cloned();
    machine.sh(
        "git switch -qc side; echo 3 > a; git commit -qam three; git switch -q main
        echo 4 > a; git commit -qam four; git rebase side || git add a",
    );
    let chat = machine.start("balanced");
    let continued = chat.output("git rebase --continue");
    assert!(!continued.contains("no editor"), "{continued}");
    assert_has(&chat.run("git commit --allow-empty").done(1), "no editor");
}
