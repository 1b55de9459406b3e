//! The server runs no program that a sandboxed command could have put on its PATH.

use crate::support::*;

#[test]
fn the_servers_git_is_none_that_a_command_can_replace() {
    let machine = Machine::new();
    let mark = machine.outside.join("ran");
    for folder in ["bin", "../cache", "../elsewhere"] {
        machine.script(
            &format!("{folder}/git"),
            &format!("touch '{}'; exit 1", mark.display()),
        );
    }
    machine.sh(
        "git init -q; echo dummy > .netrc; git add .netrc; git commit -qm planted-test
        ln -s ../elsewhere/git step; cd ..; mkdir to-file by-step
        ln -s cache to-folder; ln -s ../cache/git to-file/git; ln -s '../my work/step' by-step/git",
    );
    let folders = ["my work/bin", "cache", "to-folder", "to-file", "by-step"];
    let planted = folders.map(|name| machine.root.join(name).display().to_string());
    let path = format!("{}:{}", planted.join(":"), machine.env["PATH"]);
    let mut machine = machine.with("PATH", &path);
    let chat = machine.start("writable_caches = ['cache']");

    // Only a real git can tell that this hidden file is tracked, or name the commit.
    assert_eq!(chat.output("cat .netrc"), "dummy");
    let opened = chat.call("project_open", json!({ "path": "." }));
    assert_has(&opened.body, "planted-test");
    assert!(!mark.exists());
}
