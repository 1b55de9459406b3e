//! Undoing changes.

use crate::support::*;

#[test]
fn repeated_undos_step_back_through_every_kind_of_change() {
    let mut machine = Machine::new();
    machine.make_folder("dir/empty");
    machine.write("dir/a", "a\n");
    machine.write("other/b", "b\n");
    #[cfg(unix)]
    machine.sh("chmod 700 dir dir/a; ln -s a dir/link");
    // The other systems refuse a name that is not Unicode.
    #[cfg(target_os = "linux")]
    machine.sh(r#"echo x > "dir/$(printf '\377')""#);
    let chat = machine.start("balanced");
    let mut trees = Vec::new();
    for (tool, arguments) in [
        (
            "file_manage",
            json!({ "action": "copy", "path": "dir/", "to": "-copy/файл 界" }),
        ),
        (
            "file_manage",
            json!({ "action": "move", "path": "dir", "to": "other", "overwrite": true }),
        ),
        (
            "file_manage",
            json!({ "action": "move", "path": "other/a", "to": "deep/er/a" }),
        ),
        (
            "file_write",
            json!({ "path": "deep/er/a", "content": "AAEC", "base64": true }),
        ),
        (
            "apply_patch",
            patch(&[
                "*** Delete File: deep/er/a",
                "*** Add File: deep/er/a/b",
                "+b",
            ]),
        ),
        (
            "file_manage",
            json!({ "action": "mkdir", "path": "made/here" }),
        ),
        (
            "file_manage",
            json!({ "action": "delete", "path": "other", "recursive": true }),
        ),
    ] {
        trees.push(machine.tree());
        chat.call(tool, arguments);
    }
    for tree in trees.into_iter().rev() {
        chat.call("file_undo", json!({}));
        assert_eq!(machine.tree(), tree);
    }
}

/// A chat has made `dir/mine`. Also gives that change's number.
fn with_one_change() -> (Machine, Chat, u64) {
    let (machine, chat) = Machine::started("balanced");
    let made = chat
        .call("file_write", json!({ "path": "dir/mine", "content": "1" }))
        .number("change");
    (machine, chat, made)
}

#[test]
fn a_chat_undoes_only_its_own_changes_by_default() {
    let (machine, _, _) = with_one_change();
    machine
        .chat("other")
        .refused("NOT_FOUND", "file_undo", json!({}));
}

#[test]
fn undo_spares_a_later_edit() {
    let (machine, chat, made) = with_one_change();
    machine.write("dir/mine", "2");
    chat.refused("CONFLICT", "file_undo", json!({ "change": made }));
}

#[test]
fn undo_needs_no_server() {
    let (mut machine, _, made) = with_one_change();
    machine.write("dir/theirs", "later");
    machine.stop();
    assert_has(&machine.cli(&["undo"]), &format!("Undid change {made}"));
    assert!(!machine.has("dir/mine") && machine.has("dir/theirs"));
}

#[test]
fn an_undo_can_be_undone() {
    let (mut machine, _, made) = with_one_change();
    machine.stop();
    machine.cli(&["undo"]);
    machine.start("balanced");
    machine.cli(&["undo", &(made + 1).to_string()]);
    assert_eq!(machine.read("dir/mine"), "1");
}
