//! Which commands ask, and how far the approval of one goes.

use super::{answered, assert_asks, unsandboxed};
use crate::support::dialect::await_file;
use crate::support::*;

#[test]
fn a_dangerous_command_asks_however_the_shell_is_given_it() {
    let (machine, chat) = Machine::started("balanced");
    for command in [">/dev/null git clean -fd", "bash <<EOF\ngit clean -fd\nEOF"] {
        assert_asks(&machine, &chat, "shell_run", json!({ "command": command }));
    }
}

#[test]
fn a_dry_run_of_git_clean_does_not_ask() {
    let mut machine = Machine::new();
    machine.git(&["init", "-q"]);
    machine.write("untracked", "");
    let chat = machine.start("balanced");
    assert_has(&chat.output("git clean -nd"), "Would remove untracked");
}

#[test]
fn a_standing_approval_covers_one_prefix_in_one_project_until_it_is_revoked() {
    let mut machine = Machine::new().with("OWN_TOKEN", "mine");
    machine.sh("git init -q; git commit -q --allow-empty -m first; \
        git init -q --bare ../outside; git remote add origin ../outside");
    let chat = machine.start("balanced");
    assert_has(
        &chat.run("git push -u origin main").text,
        "unsandboxed=true",
    );
    answered(
        &machine,
        &chat,
        "shell_run",
        unsandboxed("git push -u origin main"),
        &["approve", "--always"],
    )
    .done(0);
    assert_eq!(
        answered(
            &machine,
            &chat,
            "shell_run",
            unsandboxed("echo $OWN_TOKEN"),
            &["approve", "--chat"]
        )
        .done(0),
        "mine"
    );
    machine.stop();
    machine.start("balanced");
    let chat = machine.chat("later");
    chat.call("shell_run", unsandboxed("git push")).done(0);
    for command in [
        "git push; touch ../outside/x",
        "git push --force",
        "git fetch",
        "echo $OWN_TOKEN",
    ] {
        assert_asks(&machine, &chat, "shell_run", unsandboxed(command));
    }
    assert_asks(
        &machine,
        &chat,
        "shell_run",
        json!({ "command": "git push", "unsandboxed": true, "cwd": "../outside" }),
    );
    let grants = machine.cli(&["grants"]);
    assert!(
        grants.lines().count() == 1 && grants.contains("`git push …`"),
        "{grants}"
    );
    machine.cli(&["revoke", grants.split(' ').next().unwrap()]);
    assert_asks(&machine, &chat, "shell_run", unsandboxed("git push"));
}

/// The second command arrives as the first is about to end. That is a race, hence the rounds.
#[test]
fn a_sandboxed_command_never_runs_in_the_shell_of_an_unsandboxed_one() {
    let (machine, chat) = Machine::started("balanced");
    for round in 0..25 {
        let go = format!("go-{round}");
        let waiting = json!({ "command": await_file(&go), "unsandboxed": true, "wait_ms": 0 });
        let job = answered(&machine, &chat, "shell_run", waiting, &["approve"]).number("id");

        let write = format!("touch '{}/{round}'", machine.outside.display());
        let same_shell = json!({ "command": write, "shell_name": format!("job-{job}") });
        let mut plain = chat.begin("shell_run", same_shell);
        until("the plain call arrives", || {
            machine
                .audit()
                .iter()
                .any(|entry| entry["summary"] == write)
        });
        machine.write(&go, "");
        plain.answer();
        chat.call("shell_poll", json!({ "id": job })).done(0);
    }
    assert_eq!(machine.names("../outside"), "");
}

#[test]
fn a_patch_that_waits_for_approval_is_withdrawn_when_its_command_is_stopped() {
    let mut machine = Machine::new();
    machine.git(&["init", "-q"]);
    let chat = machine.start("balanced");
    let command = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .git/hooks/new\n+x\n\
                   *** End Patch\nEOF";
    let job = chat.call("shell_run", json!({ "command": command, "wait_ms": 0 }));
    let request = machine.pending();

    chat.call("shell_stop", json!({ "id": job.number("id") }));
    until("the request is withdrawn", || machine.requests().is_empty());
    assert_has(&machine.cli_error(&["approve", &request]), "not waiting");
    machine.await_outcome("apply_patch");
    assert!(!machine.has(".git/hooks/new"));
}
