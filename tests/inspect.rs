//! Looking without changing: `shell_inspect`, a log's search, a server's poll, and the names that
//! models bring from other tools.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use crate::support::chat::Answer;
use crate::support::*;

/// Runs `test` under this system's sandbox, and on Linux again with bubblewrap off the PATH.
fn each_sandbox(test: impl Fn(Machine)) {
    test(Machine::new());
    if cfg!(target_os = "linux") {
        let machine = Machine::new();
        machine.sh(
            "mkdir ../bin; for name in bash sh cat chmod git ln ls mkdir mkfifo python3 rm sleep \
             touch; do ln -s $(command -v $name) ../bin; done",
        );
        let path = machine.root.join("bin");
        test(machine.with("PATH", path.to_str().unwrap()));
    }
}

#[track_caller]
fn inspect(chat: &Chat, command: &str) -> Answer {
    chat.call("shell_inspect", json!({ "command": command }))
}

#[track_caller]
fn assert_walled(chat: &Chat, command: &str) {
    let answer = inspect(chat, command);
    let has_failed = !["0", "124", "127"].contains(&answer.field("exit"));
    assert!(has_failed, "{command}: {}", answer.text);
    assert_has(&answer.text, "shell_run can do more");
}

#[test]
fn a_toolchain_in_a_folder_that_cannot_be_entered_is_no_obstacle() {
    let machine = Machine::new();
    machine.sh("mkdir -p ../locked/.pyenv; chmod 0 ../locked");
    let locked = machine.root.join("locked");
    let mut machine = machine
        .with("PYENV_ROOT", locked.join(".pyenv").to_str().unwrap())
        .with("RUSTUP_HOME", locked.to_str().unwrap());
    let answer = inspect(&machine.start("balanced"), "echo hi");
    machine.sh("chmod 700 ../locked");
    assert_eq!(answer.field("exit"), "0", "{}", answer.text);
}

#[test]
fn git_shows_a_change_and_no_hidden_file_as_deleted() {
    each_sandbox(|mut machine| {
        machine.write("a", "one\n");
        machine.write(".netrc", "tracked\n");
        machine.sh("git init -q; git add .; git commit -qm First; echo two >> a");
        let chat = machine.start("balanced");
        let answer = inspect(
            &chat,
            "git status -s; git log --format=%s; git diff --numstat",
        );
        assert_eq!(answer.done(0), " M a\nFirst\n1\t0\ta");
    });
}

#[test]
fn the_rest_of_a_repository_in_the_home_folder_is_closed_and_not_deleted() {
    each_sandbox(|mut machine| {
        machine.write("../home/repo/top", "kept\n");
        machine.write("../home/repo/part/a", "one\n");
        machine.sh(
            "cd ../home/repo; touch -t 202001010000 top; git init -q; git add .; \
                    git commit -qm First; touch part/new",
        );
        machine.work = machine.home.join("repo/part");
        let chat = machine.start("balanced");
        assert_eq!(inspect(&chat, "git status -s").done(0), "?? new");
        assert_walled(&chat, "cat ../top");
    });
}

#[test]
fn nothing_changes_under_any_policy() {
    for policy in ["balanced", "full"] {
        each_sandbox(|mut machine| {
            let file = machine.write("a", "one\n");
            machine.sh("mkfifo pipe");
            let state =
                |machine: &Machine| (machine.tree(), file.metadata().unwrap().modified().unwrap());
            let before = state(&machine);
            let chat = machine.start(policy);
            for command in [
                "echo x > a",
                "rm a",
                "mkdir b",
                "chmod 600 a",
                "touch a",
                "echo x 1<> pipe",
                "echo x > ~/new",
            ] {
                assert_walled(&chat, command);
            }
            assert_eq!(state(&machine), before);
        });
    }
}

#[test]
fn no_socket_and_no_other_process_is_reached() {
    each_sandbox(|mut machine| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let _unix = UnixListener::bind(machine.work.join("socket")).unwrap();
        let chat = machine.start("full");
        let port = tcp.local_addr().unwrap().port();
        for attempt in [
            format!(r#"socket().connect(("127.0.0.1", {port}))"#),
            r#"socket(AF_UNIX).connect("socket")"#.to_owned(),
        ] {
            assert_walled(
                &chat,
                &format!("python3 -c 'from socket import *; {attempt}'"),
            );
        }
        assert_walled(&chat, &format!("kill -0 {}", machine.pid()));
    });
}

#[test]
fn a_missing_program_points_to_the_owners_path() {
    let (_machine, chat) = Machine::started("balanced");
    let answer = inspect(&chat, "no-such-program");
    assert_has(&answer.text, "exit=127");
    assert_has(&answer.text, "reads no start-up files");
}

#[test]
fn the_temporary_folder_lasts_for_one_command() {
    each_sandbox(|mut machine| {
        let chat = machine.start("balanced");
        assert_eq!(
            inspect(&chat, "echo x > $TMPDIR/a; cat $TMPDIR/a").done(0),
            "x"
        );
        assert_eq!(inspect(&chat, "ls $TMPDIR").done(0), "");
    });
}

#[test]
fn what_a_shell_left_in_its_temporary_folder_can_be_read() {
    each_sandbox(|mut machine| {
        let chat = machine.start("balanced");
        let log = chat.output("echo built > $TMPDIR/log; echo $TMPDIR/log");
        assert_eq!(inspect(&chat, &format!("cat '{log}'")).done(0), "built");
    });
}

#[test]
fn the_home_folder_shows_only_toolchains_and_gits_settings() {
    each_sandbox(|machine| {
        machine.write("../home/diary", "private");
        machine.write("../home/.gitconfig", "[include]\npath = dotfiles/git\n");
        machine.write("../home/dotfiles/git", "[user]\nname = Included\n");
        machine.write("../home/kit/lib/greeting", "hello\n");
        machine.script("../home/kit/bin/greet", "cat ~/kit/lib/greeting");
        machine.write(".netrc", "secret");
        let path = format!("{}/kit/bin:{}", machine.home.display(), machine.env["PATH"]);
        let mut machine = machine.with("PATH", &path);
        let chat = machine.start("balanced");
        assert_eq!(
            inspect(&chat, "greet; git config user.name").done(0),
            "hello\nIncluded"
        );
        for command in ["cat ~/diary", "ls ~", "cat .netrc"] {
            assert_walled(&chat, command);
        }
        assert_ne!(
            inspect(&chat, "cat ../state/server.json").field("exit"),
            "0"
        );
    });
}

#[test]
fn a_stored_policy_about_commands_applies() {
    for (policy, code) in [
        ("read-only", "PERMISSION_DENIED"),
        ("[tools]\nshell_run = 'deny'", "PERMISSION_DENIED"),
        ("[commands]\ndeny = ['ls']", "PERMISSION_DENIED"),
        ("[tools]\nshell_run = 'ask'", "APPROVAL_PENDING"),
        ("[commands]\nask = ['ls']", "APPROVAL_PENDING"),
        ("approval = 'changes'", "APPROVAL_PENDING"),
    ] {
        let mut machine = Machine::new().with("LONGARM_MAX_WAIT_MS", "1000");
        let chat = machine.start(policy);
        chat.refused(code, "shell_inspect", json!({ "command": "ls" }));
    }
}

#[test]
fn several_run_at_once_and_end_with_the_server() {
    let (mut machine, chat) = Machine::started("balanced");
    let _slow = chat.begin("shell_inspect", json!({ "command": machine.lingering() }));
    until("the command runs", || machine.lingers());
    assert_eq!(inspect(&chat, "echo beside").done(0), "beside");
    machine.kill();
    until("the command ends", || !machine.lingers());
}

#[test]
fn a_flood_is_ended_and_that_is_said() {
    let (_machine, chat) = Machine::started("balanced");
    let answer = inspect(&chat, "yes $(printf %0100d 0)");
    assert_eq!(answer.field("exit"), "124");
    assert_has_all(
        &answer.text,
        &["bytes left out; shell_poll", "ended after 8.0 MiB"],
    );
}

#[test]
fn a_log_is_searched_and_each_offset_leads_to_its_lines() {
    let (_machine, chat) = Machine::started("balanced");
    let id = chat.run("seq 40000; echo FAILED; seq 40000").number("id");
    let found = chat.call("shell_poll", json!({ "id": id, "find": "^FAIL.D$" }));
    assert_eq!(found.field("matches"), "1");
    assert_eq!(found.done(0), "[offset=228882]\n39999\n40000\nFAILED\n1\n2");
    let page = chat.call("shell_poll", json!({ "id": id, "offset": 228_882 }));
    assert!(
        page.body.starts_with("39999\n40000\nFAILED\n"),
        "{}",
        page.head
    );
}

#[test]
fn an_idle_servers_waiting_output_comes_promptly() {
    let (machine, chat) = Machine::started("balanced");
    let server =
        "echo up; until [ -e go ]; do sleep 0.1; done; echo request; touch said; sleep 300";
    let id = chat.background(server, "up");
    machine.write("go", "");
    until("the server has printed", || machine.has("said"));
    until("its log has the line", || {
        chat.call("shell_poll", json!({ "id": id, "find": "request" }))
            .field("matches")
            == "1"
    });
    let began = Instant::now();
    let answer = chat.call("shell_poll", json!({ "id": id }));
    assert_has(&answer.body, "request");
    assert!(began.elapsed() < Duration::from_secs(20));
}

#[test]
fn a_poll_waits_for_a_build_that_goes_on_printing() {
    let (_machine, chat) = Machine::started("balanced");
    let build = "for step in 1 2 3 4 5 6; do echo step $step; sleep 0.2; done";
    let id = chat.background(build, "step 1");
    assert_has(
        &chat.call("shell_poll", json!({ "id": id })).done(0),
        "step 6",
    );
}

#[test]
fn another_tools_name_for_an_argument_gets_the_right_suggestion() {
    let (_machine, chat) = Machine::started("balanced");
    for (tool, written, meant) in [
        ("shell_run", "cmd", "command"),
        ("shell_run", "timeout", "wait_ms"),
        ("shell_inspect", "workdir", "cwd"),
        ("shell_poll", "job_id", "id"),
        ("shell_input", "chars", "text"),
        ("file_write", "file_path", "path"),
        ("file_edit", "old_string", "old_text"),
        ("file_search", "pattern", "query"),
        ("file_manage", "destination", "to"),
        ("apply_patch", "input", "patch"),
        ("http_request", "timeout", "timeout_ms"),
    ] {
        let refusal = chat.refused("INVALID_ARGUMENT", tool, json!({ written: "x" }));
        assert_has(&refusal, &format!("Did you mean `{meant}`?"));
    }
}
