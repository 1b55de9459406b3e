//! What the file tools read of the shell's world, and how the sandbox names its walls.

use crate::support::*;

/// Runs `test` under Seatbelt; or under bubblewrap, and again with bubblewrap off the PATH.
fn each_sandbox(test: impl Fn(Machine)) {
    test(Machine::new());
    if cfg!(target_os = "linux") {
        let machine = Machine::new();
        machine.sh(
            "mkdir ../bin; for name in bash sh cat chmod ln ls mkdir seq sleep touch; \
             do ln -s $(command -v $name) ../bin; done",
        );
        let path = machine.root.join("bin");
        test(machine.with("PATH", path.to_str().unwrap()));
    }
}

#[test]
fn the_file_tools_read_the_shells_temporary_folder() {
    each_sandbox(|mut machine| {
        let chat = machine.start("balanced");
        let temp = chat.output("echo 3 passed > \"$TMPDIR/walls.log\"; echo $TMPDIR");
        let log = format!("{temp}/walls.log");
        for path in [log.as_str(), "$TMPDIR/walls.log"] {
            let read = chat.call("file_read", json!({ "path": path }));
            assert_eq!((read.field("path"), &*read.body), (&*log, "3 passed\n"));
        }
        let listed = chat.call("file_list", json!({ "path": temp }));
        assert_has(&listed.body, "walls.log");
        let found = chat.call("file_search", json!({ "path": temp, "query": "passed" }));
        assert_has(&found.body, &format!("{log}:1:3 passed"));

        let by_another = machine
            .chat("other")
            .attempt("file_read", json!({ "path": log }));
        assert!(by_another.error.is_some(), "{}", by_another.text);
        let write = json!({ "path": log, "content": "" });
        assert_has(
            &chat.refused("PERMISSION_DENIED", "file_write", write),
            "shell_run",
        );
    });
}

#[test]
fn a_link_in_the_temporary_folder_opens_nothing_else() {
    each_sandbox(|mut machine| {
        machine.write("../outside/file", "private");
        let chat = machine.start("balanced");
        chat.output(&format!(
            "echo own > $TMPDIR/file; ln -s $TMPDIR/file $TMPDIR/own; \
             ln -s '{}/server.json' $TMPDIR/state; ln -s '{}/file' $TMPDIR/outside",
            machine.state.display(),
            machine.outside.display()
        ));
        assert_has(
            &chat
                .call("file_read", json!({ "path": "$TMPDIR/own" }))
                .body,
            "own",
        );
        for path in ["$TMPDIR/state", "$TMPDIR/outside"] {
            chat.refused("PERMISSION_DENIED", "file_read", json!({ "path": path }));
        }
    });
}

#[test]
fn a_dependencys_source_is_read_but_not_changed() {
    let mut machine = Machine::new();
    machine.write("../home/.cargo/registry/src/pad/lib.rs", "fn pad() {}");
    let chat = machine.start("balanced");
    let path = "~/.cargo/registry/src/pad/lib.rs";
    assert_has(
        &chat.call("file_read", json!({ "path": path })).body,
        "fn pad",
    );
    let delete = json!({ "action": "delete", "path": path });
    chat.refused("PERMISSION_DENIED", "file_manage", delete);
}

#[test]
fn read_only_opens_no_sources() {
    let (_machine, chat) = Machine::started("read-only");
    chat.refused(
        "PERMISSION_DENIED",
        "file_list",
        json!({ "path": "/usr/include" }),
    );
}

#[test]
fn a_wall_is_named_though_the_command_succeeds_and_its_error_is_clipped() {
    each_sandbox(|mut machine| {
        let chat = machine.start("balanced");
        let file = format!("{}/new", machine.outside.display());
        let answer = chat.run(&format!("seq 30000; touch '{file}'; seq 30000"));
        assert!(!answer.done(0).contains(&file));
        assert_has_all(&answer.text, &["sandbox", &file, "project_open"]);
    });
}

#[test]
fn a_hidden_file_is_named() {
    each_sandbox(|mut machine| {
        machine.write("../home/.aws/credentials", "synthetic");
        let answer = machine
            .start("balanced")
            .run("cat ~/.aws/credentials 2>/dev/null; true");
        assert_has_all(
            &answer.text,
            &["sandbox", ".aws/credentials", "unsandboxed=true"],
        );
    });
}

#[test]
fn a_files_own_mode_is_no_wall() {
    each_sandbox(|mut machine| {
        let chat = machine.start("balanced");
        let answer = chat.run("touch locked; chmod 000 locked; cat locked");
        assert_has(&answer.body, "Permission denied");
        assert!(!answer.text.contains("sandbox"), "{}", answer.text);
    });
}

#[test]
fn an_unsandboxed_command_is_told_only_of_variables_that_it_could_miss() {
    let (_machine, chat) = Machine::started("full");
    chat.output("P=1; Q=2; export R=3");
    let call = json!({ "command": "echo -P $Q", "unsandboxed": true });
    assert_has(&chat.call("shell_run", call).text, "(Q, R)");
}
