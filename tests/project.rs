//! `project_open` and skills.

use crate::support::*;

#[test]
fn one_call_orients_a_chat_and_its_folder_outlives_a_restart() {
    let mut machine = Machine::new();
    machine.write("AGENTS.md", "\u{feff}Outer rule.\r\n");
    machine.write("app/AGENTS.md", "Inner rule.");
    machine.sh("git init -q; git add .; git commit -qm 'First commit'; echo new > app/fresh");
    let chat = machine.start("balanced");
    chat.output("cd /");
    machine.chat("other").background("echo up; sleep 300", "up");
    let opened = chat.call("project_open", json!({ "path": "app" })).body;
    for part in [
        "sandbox: bubblewrap",
        "files: AGENTS.md, fresh",
        "git: main; 1 changed\n?? fresh",
        "First commit",
        "sleep 300",
    ] {
        assert_has(&opened, part);
    }
    assert!(opened.find("Outer rule.").unwrap() < opened.find("Inner rule.").unwrap());
    assert_eq!(chat.output("ls fresh"), "fresh");
    machine.stop();
    assert_eq!(machine.start("balanced").call("file_read", json!({ "path": "fresh" })).body, "new\n");
}

#[test]
fn reading_gits_state_runs_nothing_that_the_repository_configures() {
    let mut machine = Machine::new();
    machine.sh(r#"git init -q; echo a > a; echo b > b; git add .; git commit -qm first
        printf '#!/bin/sh\ntouch "%s/ran"; cat\n' "$HOME" > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
        printf "a filter=one\nb filter=o'd=d.x\n" > .git/info/attributes
        for key in core.fsmonitor core.pager filter.one.clean "filter.o'd=d.x.process" gpg.program; do
            git config "$key" .git/hooks/post-index-change
        done
        git config filter.one.required true; git config log.showSignature true; echo c > a; touch b"#);
    assert_has(&machine.start("full").call("project_open", json!({})).body, "git: main; 1 changed\n M a");
    assert!(!machine.has("../home/ran"));
    machine.sh("git config --remove-section \"filter.o'd=d.x\"; git status </dev/null");
    assert!(machine.has("../home/ran"));
}

#[test]
fn skills_need_no_restart_and_a_broken_one_hides_no_other() {
    let mut machine = Machine::new();
    let chat = machine.start("read-only");
    assert_eq!(chat.call("skill_load", json!({})).number("skills"), 0);
    machine.write("skills/broken/SKILL.md", "---\nname: [\n---\n");
    machine.write(
        "skills/release/SKILL.md",
        "\u{feff}--- \r\nname: release\r\ndescription: >\r\n  Cut a\r\n  release\r\n---\r\nTag it.",
    );
    machine.write(".agents/skills/review/SKILL.md", "---\ndescription: For reviews\n---\nRead it.");
    machine.write("../outside/SKILL.md", "---\nname: leak\ndescription: hidden\n---\n");
    machine.sh("ln -s ../../outside skills/link; mkdir skills/pipe; mkfifo skills/pipe/SKILL.md");
    let listed = chat.call("skill_load", json!({})).body;
    for part in [
        "- release: Cut a release",
        "- review: For reviews",
        "broken/SKILL.md cannot be used",
        "pipe/SKILL.md cannot be used",
    ] {
        assert_has(&listed, part);
    }
    assert!(!listed.contains("hidden"));
    assert_has(&chat.call("skill_load", json!({ "name": "review" })).body, "Read it.");
    assert_has(&chat.refused("NOT_FOUND", "skill_load", json!({ "name": "../release" })), "- release");
}
