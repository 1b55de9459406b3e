//! What checkpoints cover, and what is said or asked where they do not.

use super::undo;
use crate::support::*;

const MIB: u64 = 1 << 20;

fn asking_machine() -> Machine {
    Machine::new().with("LONGARM_MAX_WAIT_MS", "1500")
}

#[test]
fn every_kind_of_entry_comes_back_and_goes_again() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh(
        "mkdir -p dir/empty swap; echo x > swap/x; echo f > file; echo r > run; \
         chmod 755 run; ln -s file link; echo o > 'odd \"na\nme'; echo ro > ro; chmod 444 ro",
    );
    for command in [
        "chmod 600 run; chmod 700 dir",
        "rm link; ln -s dir link",
        "rm -r swap; echo now > swap; rm file; mkdir file; echo y > file/y",
        "rm -r swap; ln -s dir swap",
        "rm odd*; rmdir dir/empty; mkdir other",
        "echo new > new; mv -f new ro",
        "chmod -R a-w dir swap",
        "mv dir moved",
    ] {
        let before = machine.tree();
        let change = chat.run(command).number("change");
        let after = machine.tree();
        let undone = undo(&chat, change).number("change");
        assert_eq!(machine.tree(), before, "{command}");
        let redone = undo(&chat, undone).number("change");
        assert_eq!(machine.tree(), after, "{command}");
        undo(&chat, redone);
    }
}

#[test]
fn a_pipe_holds_nothing_up() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh("mkfifo old .gitignore");
    undo(&chat, chat.run("mkfifo new; mkdir made").number("change"));
    assert_eq!(machine.names("."), ".gitignore old");
}

#[test]
fn a_test_run_makes_no_change() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "data/\n");
    machine.write("src/a.py", "");
    let answer = chat.run(
        "for folder in src/__pycache__ .pytest_cache node_modules target build data; do \
         mkdir $folder; echo x > $folder/x; done; touch src/a.pyc src/a.o .coverage coverage.xml",
    );
    assert_eq!((answer.done(0).as_str(), answer.field("change")), ("", ""));
}

#[test]
fn small_ignored_files_and_tracked_build_folders_are_covered() {
    for version in ["2", "4"] {
        let (machine, chat) = Machine::started("balanced");
        machine.write(".gitignore", ".env\n");
        for name in [".env", "a", "build/rules.mk", "src/target/x86.rs"] {
            machine.write(name, "mine\n");
        }
        chat.output("true");
        machine.sh(&format!(
            "git init -q; git add -A; git update-index --index-version {version}"
        ));
        undo(&chat, chat.run("rm -r .env build src").number("change"));
        assert_eq!(machine.sh("cat .env build/* src/*/*"), "mine\nmine\nmine");
    }
}

#[test]
fn an_edit_of_gitignore_neither_makes_nor_deletes_files() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "data/\n");
    machine.write("data/a", "a");
    machine.write("src/b", "b");
    let before = machine.tree();
    let answer = chat.run("echo src/ > .gitignore");
    assert_has(&answer.text, "Change 1: M .gitignore. ");
    assert_eq!(chat.run("true").field("change"), "");
    chat.call("file_undo", json!({}));
    assert_eq!(machine.tree(), before);
}

#[test]
fn what_cannot_be_kept_is_said() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "data/\n");
    machine.write("data/a", "a");
    machine.write("small", "small");
    machine.resize("big", 40 * MIB);
    let answer = chat.run("mv big moved; rm -r small data");
    assert_has_all(
        &answer.text,
        &["cannot be undone: big.", "not covered by undo: data."],
    );
    assert_has(&chat.call("file_undo", json!({})).body, "Not restored");
    assert_eq!(machine.names("."), ".gitignore moved small");
}

#[test]
fn a_denied_path_is_neither_stored_nor_named() {
    let (machine, chat) =
        Machine::started("denied_paths = ['*.pem']\nsandbox = 'off'\napproval = 'never'");
    machine.write("key.pem", "very secret");
    let answer = chat.run("rm key.pem; touch a");
    assert_has(&answer.text, "Change 1: A a. ");
    assert!(!answer.text.contains("key.pem"), "{}", answer.text);
    assert!(machine.files_with("../state", "very secret").is_empty());
}

#[test]
fn a_moved_head_is_said() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("nested/a", "a");
    machine.sh("cd nested; git init -q; git add -A; git commit -qm one; git pack-refs --all");
    let answer = chat.run("cd nested; echo b > a; git commit -qam two");
    assert_has_all(
        &answer.text,
        &["M nested/a", "HEAD moved in nested from main ("],
    );
    assert!(!chat.run("git status").text.contains("HEAD moved"));
}

/// The calls wait for the owner side by side.
fn assert_each_removes_a_repository<const N: usize>(chat: &Chat, commands: [&str; N]) {
    let calls = commands.map(|command| chat.begin("shell_run", json!({ "command": command })));
    for mut call in calls {
        assert_has_all(
            &call.answer().text,
            &["APPROVAL_PENDING", "removes a repository"],
        );
    }
}

#[test]
fn removing_a_repository_asks() {
    let mut machine = asking_machine();
    machine.write("deep/nested/a", "a");
    machine.write("plain/a", "a");
    machine.sh("git init -q; git init -q deep/nested; touch .git/index.lock");
    let chat = machine.start("balanced");
    let commands = [
        "rm -rf .git",
        "rm -rf .",
        "rm -r deep",
        "rm -rf *",
        "cd deep && rm -rf nested",
        "bash -c 'cd plain'; rm -rf .git",
        "git clone -q missing copy; cd copy; rm -rf .git",
        "root=$PWD; cd plain; cd \"$root\"; rm -rf .git",
        "false && cd plain; rm -rf .git",
    ];
    assert_each_removes_a_repository(&chat, commands);
    chat.output("git init -q copy && cd copy && rm -rf .git && cd ..");
    chat.output("rm -rf plain .git/index.lock");
}

#[test]
fn removing_a_repository_that_is_found_or_listed_asks() {
    let mut machine = asking_machine();
    machine.write("deep/nested/a.pyc", "a");
    machine.sh("git init -q; git init -q deep/nested; touch .git/index.lock");
    let chat = machine.start("balanced");
    let commands = [
        "find . -name .git -type d -prune -exec rm -rf {} +",
        "find . -type f -not -name '*.go' -delete",
        "find . -type f -not -path './.git/*' -delete",
        "find deep -name nested | xargs rm -rf",
        "rm -rf $(ls -A)",
        "for f in .[!.]*; do rm -rf \"$f\"; done",
        "mv .git /tmp/old",
    ];
    assert_each_removes_a_repository(&chat, commands);
    chat.output("find .git -name '*.lock' -delete");
    chat.output("find . -type f \\! -path '*/.git/*' -delete");
    assert_eq!(machine.names("deep/nested"), ".git");
}

#[test]
fn a_repository_that_a_script_broke_is_said_once() {
    let (machine, chat) = Machine::started("balanced");
    machine.write("clean.sh", "rm -rf \"$1\"");
    machine.sh("git init -q; git init -q nested");
    let answer = chat.run("sh clean.sh nested/.git/objects");
    assert_has(&answer.text, "The repository in nested is broken");
    assert!(!chat.run("true").text.contains("broken"));
    let answer = chat.run("sh clean.sh .git 2>/dev/null");
    let is_said = ["The repository is broken", "not covered by undo: .git"]
        .iter()
        .any(|sentence| answer.text.contains(sentence));
    assert!(is_said, "{}", answer.text);
}

#[test]
fn past_the_limit_it_is_said_once_and_deletions_ask() {
    let mut machine = asking_machine();
    for number in 0..40 {
        machine.resize(&number.to_string(), 30 * MIB);
    }
    let chat = machine.start("balanced");
    assert_has(&chat.run("true").text, "past the limit");
    assert!(!chat.run("touch a").text.contains("past the limit"));
    chat.refused(
        "APPROVAL_PENDING",
        "shell_run",
        json!({ "command": "rm a" }),
    );
    until("the owner is told", || {
        machine.log().contains("past the limit")
    });
}

#[test]
fn a_command_in_another_allowed_folder_is_covered_there() {
    let (machine, chat) = Machine::started("balanced");
    machine.make_folder("app");
    machine.write("lib/a", "a");
    chat.call("project_open", json!({ "path": "app" }));
    chat.call("shell_run", json!({ "command": "rm a", "cwd": "../lib" }));
    chat.call("file_undo", json!({}));
    assert_eq!(machine.read("lib/a"), "a");
}

#[test]
fn an_undo_never_deletes_what_was_moved_in_from_an_uncovered_place() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "data/\n*.patch\n");
    for name in ["vendor/x", "build/x", "data/x"] {
        machine.write(name, "the only copy");
    }
    machine.resize("big.patch", 2 * MIB);
    for command in [
        "mv vendor third_party",
        "mv build build2; mkdir build",
        "mv data kept",
        "mv big.patch big.txt",
    ] {
        assert_has(&chat.run(command).text, "file_undo refuses it");
        let after = machine.tree();
        assert_has(
            &chat.refused("CONFLICT", "file_undo", json!({})),
            "only copy",
        );
        assert!(machine.tree() == after, "{command}");
    }
}

#[test]
fn the_loss_of_what_is_not_covered_is_said() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "*.patch\n");
    machine.write("vendor/x", "x");
    machine.resize("big.patch", 2 * MIB);
    assert_has(
        &chat.run("echo oops > big.patch").text,
        "Changed, and not covered by undo: big.patch.",
    );
    assert_has(
        &chat.run("rm -rf vendor").text,
        "Gone, and not covered by undo: vendor.",
    );
}

#[test]
fn a_plain_deletion_inside_an_uncovered_folder_is_said() {
    let (machine, chat) = Machine::started("balanced");
    machine.write(".gitignore", "data/\n");
    for name in ["data/a.csv", "data/b.csv", "data/kept", "__pycache__/x"] {
        machine.write(name, "x");
    }
    let command = "rm -f data/*.csv data/never __pycache__/x; true || rm data/kept";
    assert_has(
        &chat.run(command).text,
        "Gone, and not covered by undo: data/",
    );
    machine.write("data/a.csv", "x");
    assert_has(
        &chat.run(command).text,
        "Gone, and not covered by undo: data/a.csv.",
    );
}

#[test]
fn a_write_through_a_hard_link_is_undone_and_redone() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh("echo one > h1; ln h1 h2");
    let undone = undo(&chat, chat.run("echo more >> h1").number("change"));
    assert_eq!(machine.sh("test h1 -ef h2 && cat h1 h2"), "one\none");
    undo(&chat, undone.number("change"));
    assert_eq!(machine.read("h2"), "one\nmore\n");
}

#[test]
fn undoing_a_new_hard_link_spares_the_file_that_it_leads_to() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh("echo a > a; echo b > b; ln a twin");
    for command in ["ln -f a b", "ln a c; mv c b", "ln -f a b; echo more >> a"] {
        undo(&chat, chat.run(command).number("change"));
        assert_eq!(machine.sh("cat a b twin"), "a\nb\na", "{command}");
    }
}

#[test]
fn undoing_a_stretch_spares_a_file_that_was_linked_in_it() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh("echo a > a; echo b > b");
    for first in ["echo more >> b", "rm b"] {
        let since = chat.run(first).number("change");
        chat.output("ln -f a b");
        chat.call("file_undo", json!({ "since": since }));
        assert_eq!(machine.sh("cat a b"), "a\nb", "{first}");
    }
}

#[test]
fn an_undo_reaches_an_uncovered_name_that_the_command_wrote_through() {
    let (machine, chat) = Machine::started("balanced");
    machine.sh("echo one > a; ln a ../twin");
    undo(&chat, chat.run("echo other > a").number("change"));
    assert_eq!(machine.sh("test a -ef ../twin && cat a"), "one");
}
