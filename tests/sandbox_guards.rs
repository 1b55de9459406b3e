//! Guards hold while shells live on, and a chat's shells share one sandbox.

use crate::support::*;

#[track_caller]
fn assert_fails(chat: &Chat, command: &str) {
    let answer = chat.run(command);
    assert!(
        !["", "0", "127"].contains(&answer.field("exit")),
        "{command}: {}",
        answer.text
    );
}

fn started_after(set_up: &str) -> (Machine, Chat) {
    let mut machine = Machine::new();
    machine.sh(set_up);
    let chat = machine.start("balanced");
    (machine, chat)
}

#[test]
fn no_folder_above_a_guarded_path_can_be_renamed() {
    let (machine, chat) = started_after(
        "mkdir -p apps/web/.claude target/refs; echo {} > apps/web/.claude/settings.json; \
         echo synthetic > target/refs/.netrc",
    );
    for folder in [
        "apps",
        "apps/web",
        "apps/web/.claude",
        "target",
        "target/refs",
    ] {
        assert_fails(&chat, &format!("mv {folder} old"));
    }
    assert!(
        !chat
            .run("cat target/refs/.netrc")
            .text
            .contains("synthetic")
    );
    assert_eq!(machine.read("apps/web/.claude/settings.json"), "{}\n");
}

#[test]
fn files_move_freely_past_a_folder_that_holds_a_guarded_one() {
    let (_machine, chat) = started_after(
        "git init -q; mkdir web; touch web/.envrc web/a; git add .; git commit -qm one",
    );
    chat.output("git mv web/a a && ln a web/b");
}

#[test]
fn a_link_to_a_guarded_file_cannot_be_swapped() {
    let (machine, chat) = started_after(
        "mkdir -p shared app; echo old | tee shared/env shared/tasks.json; \
         ln -s shared/env .envrc; ln -s ../shared app/.vscode",
    );
    for command in [
        "rm .envrc",
        "echo new > .envrc",
        "rm app/.vscode",
        "echo new > shared/tasks.json",
    ] {
        assert_fails(&chat, command);
    }
    assert_eq!(machine.read(".envrc"), "old\n");
}

#[test]
fn what_the_owner_adds_or_replaces_is_guarded_before_the_next_command() {
    let (machine, chat) = started_after("git init -q; mkdir sub");
    chat.output("cd sub; KEPT=yes; greet() { echo hello; }");
    machine.sh("git config one.a b; git config two.a b; touch sub/.envrc");
    machine.write("../home/.aws/credentials", "synthetic");
    assert_fails(&chat, "echo x >> ../.git/config");
    assert_fails(&chat, "echo x >> .envrc");
    let answer = chat.run("cat ~/.aws/credentials; greet; echo $KEPT");
    assert_has(&answer.body, "hello\nyes");
    assert!(!answer.text.contains("synthetic") && !answer.text.contains("appeared"));

    machine.sh("rm sub/.envrc");
    chat.output("cd ..; mv sub moved");
}

#[test]
fn a_guarded_path_that_a_command_makes_is_reported_and_then_guarded() {
    let (machine, chat) = started_after("true");
    let made = chat.run("mkdir -p deep/er; echo {} > deep/er/.mcp.json");
    assert_has(&made.text, "deep/er/.mcp.json. The owner is told");
    assert_has(&machine.cli(&["audit"]), "sandbox");
    assert_fails(&chat, "echo x > deep/er/.mcp.json");
    assert!(!chat.run("true").text.contains(".mcp.json"));
}

#[test]
fn a_workspace_that_is_made_anew_is_writable_and_guarded() {
    let (machine, chat) = started_after("touch .envrc");
    chat.output("true");
    std::fs::remove_dir_all(&machine.work).unwrap();
    machine.write("sub/.envrc", "");
    chat.output("touch new");
    assert_fails(&chat, "rm sub/.envrc");
}

#[test]
fn a_hidden_file_that_git_tracks_is_never_committed_as_empty_or_gone() {
    let (machine, chat) = started_after(
        "git init -q; mkdir -p .aws/ecs; echo {} > .aws/ecs/task.json; echo dummy > .netrc; \
         echo a > a; git add .; git commit -qm one; echo synthetic > .aws/credentials",
    );
    chat.output("echo b > a; git commit -qam two");
    assert_eq!(chat.output("git diff --name-only HEAD~"), "a");
    assert!(!chat.run("cat .aws/*").text.contains("synthetic"));

    machine.sh("echo synthetic >> .netrc; echo synthetic >> .aws/ecs/task.json");
    let read = chat.run("cat .netrc .aws/ecs/*; echo c > a; git commit -qam three");
    assert!(!read.text.contains("synthetic"), "{}", read.text);
    assert_eq!(chat.output("git show HEAD:.netrc"), "dummy");
}

#[test]
fn a_forged_git_file_opens_no_other_repository() {
    let (machine, chat) = started_after(
        "cd ../outside; git init -q; git commit -q --allow-empty -m one; git worktree add -q side",
    );
    let git_folder = machine.outside.join(".git");
    chat.output(&format!(
        "echo 'gitdir: {}/worktrees/side' > .git",
        git_folder.display()
    ));
    assert_fails(&chat, &format!("touch '{}/new'", git_folder.display()));
}

#[test]
fn a_worktrees_repository_is_open_except_for_what_runs_later() {
    let (_machine, chat) = started_after(
        "git init -q ../outside; git -C ../outside commit -q --allow-empty -m one; \
         git clone -q --bare ../outside ../outside/bare.git; \
         git -C ../outside/bare.git worktree add -q \"$PWD\" -b side",
    );
    chat.output("touch a; git add a; git commit -qm two; G=$(git rev-parse --git-common-dir)");
    for file in [
        "config",
        "hooks/pre-commit",
        "worktrees/*/commondir",
        "../new",
    ] {
        assert_fails(&chat, &format!("echo x | tee $G/{file}"));
    }
}

#[cfg(target_os = "linux")]
mod bubblewrap {
    use super::*;

    fn start_in_background(chat: &Chat, command: &str) -> u64 {
        let request = json!({ "command": command, "background": true, "until": "up" });
        chat.call("shell_run", request).number("id")
    }

    #[test]
    fn a_chat_sees_and_signals_its_own_jobs_and_no_others() {
        let (machine, chat) = started_after("true");
        let job = start_in_background(&chat, "sh -c 'echo $$ > pid; echo up; exec sleep 4321'");
        assert_fails(&machine.chat("other"), "pgrep -f 'slee[p] 4321'");
        assert_has(&chat.output("readlink /proc/$(cat pid)/exe"), "sleep");
        chat.output("kill $(cat pid)");
        chat.call("shell_poll", json!({ "id": job })).done(143);
    }

    #[test]
    fn with_no_network_a_chat_reaches_its_own_server() {
        let mut machine = Machine::new();
        let chat = machine.start("network = false");
        let server = "import socket; s = socket.create_server(('127.0.0.1', 8000)); \
                      print('up', flush=True); s.accept()[0].send(b'hello')";
        start_in_background(&chat, &format!("python3 -c \"{server}\""));
        assert_eq!(chat.output("head -c5 </dev/tcp/127.0.0.1/8000"), "hello");
    }

    #[test]
    fn a_new_folder_opens_in_the_same_shell_with_its_guards() {
        let (machine, chat) = started_after("touch ../outside/.envrc");
        let shell = chat.output("sleep 300 & echo $$");
        let outside = machine.outside.to_str().unwrap();
        machine.cli(&["allow", outside]);
        let after = chat.output(&format!("touch '{outside}/new' && kill -0 %1 && echo $$"));
        assert_eq!(shell.lines().last(), Some(&*after));
        assert_fails(&chat, &format!("rm '{outside}/.envrc'"));
    }

    #[test]
    fn a_running_job_loses_a_replaced_file_again() {
        let (machine, chat) = started_after("git init -q");
        let wait = "echo up; until [ -e replaced ]; do sleep .01; done; \
                    while [ -w .git/config ]; do sleep .01; done";
        let job = start_in_background(&chat, wait);
        machine.sh("git config a.b c; touch replaced");
        chat.call("shell_poll", json!({ "id": job })).done(0);
    }

    #[test]
    fn a_command_cannot_shed_the_guards_in_a_namespace_of_its_own() {
        let (_machine, chat) = started_after("touch .envrc");
        assert_fails(&chat, "unshare --user --map-root-user --mount true");
        // Chrome's own sandbox needs these.
        chat.output("unshare --user --pid --net --fork true");
    }

    #[test]
    fn killing_every_process_costs_no_more_than_the_shell() {
        let (_machine, chat) = started_after("true");
        chat.output("KEPT=yes");
        chat.run("kill -9 1 -1 $$");
        assert_eq!(chat.output("echo $KEPT"), "yes");
    }
}
