//! A shell never loses its state in silence, and works as the owner's own does.

use crate::shell_output::{each_shell, startup_file};
use crate::support::*;

fn in_background(command: &str) -> Value {
    json!({ "command": command, "background": true, "wait_ms": 30_000 })
}

#[test]
fn all_but_its_jobs_outlives_a_shell_that_exits() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output(
            r#"OUT=build; LIST=(a 'b c'); export ODD=$'x\n"\'\\'; BIG=$(seq 50000); unset LANG"#,
        );
        chat.output("greet() { echo hi; }; alias again=greet; umask 027; set -C");
        chat.run("die() { local OUT=other; exit 1; }; LATE=1; die")
            .done(1);
        assert_eq!(
            chat.output(r#"printf '%s|' "$OUT" "${LIST[@]}" "$ODD" ${#BIG} "$LANG" $LATE; again"#),
            "build|a|b c|x\n\"'\\|288893||1|hi"
        );
        assert_has(&chat.output("umask"), "027");
        chat.run("echo 1 > file; echo 2 > file").done(1);
    });
}

#[test]
fn a_killed_shell_says_what_its_successor_lacks() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("OUT=build");
        chat.run("LATE=1; kill -9 $$");
        let next = chat.run("echo $OUT$LATE");
        assert_eq!(next.done(0), "build");
        assert_has_all(&next.text, &["before its last command", "are lost"]);
    });
}

#[test]
fn no_value_reaches_the_disk() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.run("export TOKEN=hunter$((2 * 11)); exit").done(0);
        let copy = chat.call("shell_run", in_background("echo ${#TOKEN}"));
        assert_eq!(copy.done(0), "8");
        assert_eq!(chat.output("echo ${#TOKEN}"), "8");
        let files = machine.files_with("../state", "hunter22");
        assert!(files.is_empty(), "{files:?}");
    });
}

#[test]
fn after_a_restart_only_a_shell_with_variables_refuses_and_only_once() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let plain = json!({ "command": "cd .; ls | cat; [[ a =~ a ]]", "shell_name": "plain" });
        chat.call("shell_run", plain.clone()).done(0);
        chat.output("OUT=build");
        machine.kill();

        let chat = machine.start(policy);
        chat.call("shell_run", plain).done(0);
        let touch = json!({ "command": "touch ran$OUT", "request_id": "one" });
        let refusal = chat.refused("CONFLICT", "shell_run", touch.clone());
        assert_has_all(&refusal, &["(OUT)", "restarted"]);
        assert!(!machine.has("ran"));
        chat.call("shell_run", touch).done(0);
        assert!(machine.has("ran"));
    });
}

#[test]
fn a_copy_does_not_run_without_lost_variables() {
    let (mut machine, chat) = Machine::started("full");
    chat.output("OUT=build");
    machine.stop();
    let chat = machine.start("full");
    chat.refused("CONFLICT", "shell_run", in_background("touch ran"));
    assert!(!machine.has("ran"));
}

#[test]
fn closing_a_shell_resets_it() {
    let (_machine, chat) = Machine::started("full");
    chat.output("OUT=build");
    chat.call("shell_stop", json!({ "shell_name": "main" }));
    assert_eq!(chat.output("echo \"[$OUT]\""), "[]");
}

#[test]
fn a_narrower_policy_costs_one_refusal() {
    let (machine, chat) = Machine::started("network = true");
    chat.output("OUT=build");
    machine.write("../policy.toml", "network = false");
    let echo = json!({ "command": "echo \"[$OUT]\"" });
    assert_has(
        &chat.refused("CONFLICT", "shell_run", echo.clone()),
        "narrowed",
    );
    assert_eq!(chat.call("shell_run", echo).done(0), "[]");
}

#[test]
fn a_narrower_policy_reaches_a_shell_that_is_still_starting() {
    let mut machine = Machine::new().with("LONGARM_SHELL", "bash");
    let linger = "touch starting; until [ -e go ]; do sleep 0.02; done";
    startup_file(&machine, linger);
    let chat = machine.start("network = true");
    let mut call = chat.begin("shell_run", json!({ "command": "touch ran" }));
    until("the shell is starting", || machine.has("starting"));
    machine.write("../policy.toml", "network = false");
    // Any call takes up the new policy.
    chat.call("shell_list", json!({}));
    machine.write("go", "");
    assert_has_all(&call.answer().text, &["CONFLICT", "narrowed"]);
    assert!(!machine.has("ran"));
}

#[test]
fn a_stop_reaches_a_shell_that_is_still_starting() {
    let mut machine = Machine::new().with("LONGARM_SHELL", "bash");
    let linger = "touch starting; until [ -e go ]; do sleep 0.02; done";
    startup_file(&machine, linger);
    let chat = machine.start("balanced");
    let mut call = chat.begin("shell_run", json!({ "command": "touch ran" }));
    until("the shell is starting", || machine.has("starting"));
    let stopped = chat.call("shell_stop", json!({ "shell_name": "main" }));
    assert_eq!(stopped.field("status"), "closing");
    machine.write("go", "");
    assert_has_all(&call.answer().text, &["CONFLICT", "shell_stop"]);
    assert!(!machine.has("ran"));
    assert_eq!(chat.output("echo again"), "again");
}

#[test]
fn a_wider_sandbox_keeps_the_state_and_the_jobs() {
    let (machine, chat) = Machine::started("network = false");
    chat.output("OUT=build; show() { echo $OUT; }; sleep 311 &");
    until("the job runs", || machine.runs("sleep 311"));
    machine.write("../policy.toml", "network = true");
    assert_eq!(chat.output("show"), "build");
    assert!(machine.runs("sleep 311"));
    assert_has(&chat.call("shell_list", json!({})).text, "main-old-");

    chat.call("shell_stop", json!({ "shell_name": "main" }));
    until("the job ends", || !machine.runs("sleep 311"));
}

#[test]
fn a_newly_passed_variable_reaches_the_same_shell() {
    let mut machine = Machine::new().with("EXTRA", "it's here");
    let chat = machine.start("network = true");
    chat.output("sleep 312 &");
    machine.write("../policy.toml", "network = true\npass_env = ['EXTRA']");
    let next = chat.run("printenv EXTRA; jobs >listed; grep -c 312 listed");
    assert_eq!(next.done(0), "it's here\n1");
    assert!(!next.text.contains("The shell"), "{}", next.text);
}

#[test]
fn folders_mean_nothing_to_a_shell_with_no_sandbox() {
    let policy = "mode = 'full'\napproval = 'never'\nsandbox = 'off'\n";
    let (machine, chat) = Machine::started(policy);
    let shell = chat.output("echo $$");
    for folders in ["['outside']", "[]"] {
        machine.write(
            "../policy.toml",
            format!("{policy}allowed_folders = {folders}"),
        );
        assert_eq!(chat.output("echo $$"), shell);
    }
}

#[test]
fn an_unsandboxed_command_names_the_variables_that_it_lacks() {
    let (_machine, chat) = Machine::started("full");
    chat.output("export OUT=build");
    let call = json!({ "command": "echo \"[$OUT]\"", "unsandboxed": true });
    let answer = chat.call("shell_run", call);
    assert_eq!(answer.done(0), "[]");
    assert_has_all(&answer.text, &["lacks variables", "(OUT)"]);
}

#[test]
fn hooks_that_set_variables_run_and_themes_do_not() {
    each_shell(|mut machine, policy| {
        startup_file(
            &machine,
            "note() { echo noise; export HERE=${PWD##*/}; }; theme() { touch drawn; PS1='> '; }\n\
             if [ -n \"$BASH\" ]; then PROMPT_COMMAND='theme; note'\n\
             else precmd_functions=(theme note); fi\n",
        );
        machine.make_folder("sub");
        let chat = machine.start(policy);
        let moved = json!({ "command": "echo $HERE; ls; (exit 3)", "cwd": "sub" });
        assert_eq!(chat.call("shell_run", moved).done(3), "sub");

        // The chat set nothing, so a restart costs it nothing.
        machine.stop();
        assert_eq!(machine.start(policy).output("echo $HERE"), "sub");
    });
}

#[test]
fn only_the_owners_aliases_of_standard_commands_are_dropped() {
    each_shell(|mut machine, policy| {
        startup_file(&machine, "alias cp='cp -i' cat=bat hello='echo hi'\n");
        let chat = machine.start(policy);
        assert_eq!(
            chat.output("echo a >a; echo b >b; cp a b; cat b; hello"),
            "a\nhi"
        );
        chat.output("alias cat='echo mine'");
        assert_eq!(chat.output("cat"), "mine");
    });
}

#[test]
fn a_version_manager_can_move_its_folder_to_the_front() {
    each_shell(|machine, policy| {
        let path = format!("{}:/shims", machine.env["PATH"]);
        let mut machine = machine.with("PATH", &path);
        startup_file(&machine, "PATH=/shims:$PATH\n");
        assert_has(
            &machine.start(policy).output("echo $PATH"),
            &format!("/shims:{path}"),
        );
    });
}

#[test]
fn a_cache_that_a_start_up_file_moves_can_be_written() {
    each_shell(|mut machine, policy| {
        startup_file(&machine, "export NPM_CONFIG_CACHE=$HOME/moved\n");
        let write = r#"mkdir -p "$NPM_CONFIG_CACHE" && touch "$NPM_CONFIG_CACHE/entry""#;
        machine.start(policy).run(write).done(0);
    });
}

#[test]
fn an_owner_whose_shell_is_fish_gets_its_path() {
    let machine = Machine::new();
    let fish = machine.script("../fish", "echo hello; echo longarm-path=/from/fish:$PATH");
    let mut machine = machine.with("SHELL", fish.to_str().unwrap());
    assert_has(&machine.start("full").output("echo $PATH"), "/from/fish:");
}
