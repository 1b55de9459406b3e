//! `project_open` and skills.

use crate::support::*;

const SANDBOX: &str = cfg_select! {
    target_os = "linux" => "sandbox: bubblewrap",
    target_os = "macos" => "sandbox: Seatbelt",
    _ => "sandbox: none",
};

fn commit_all(machine: &Machine) {
    machine.git(&["init", "-q"]);
    machine.git(&["add", "."]);
    machine.git(&["commit", "-qm", "First commit"]);
}

#[test]
fn one_call_orients_a_chat() {
    let mut machine = Machine::new();
    machine.write("AGENTS.md", "\u{feff}Outer rule.\r\n");
    machine.write("app/AGENTS.md", "Inner rule.");
    commit_all(&machine);
    machine.write("app/fresh", "new\n");
    let chat = machine.start(BALANCED);
    chat.output("cd /");
    machine.chat("other").background("echo up; sleep 300", "up");
    let opened = chat.call("project_open", json!({ "path": "app" })).body;
    for part in [
        SANDBOX,
        "files: AGENTS.md, fresh",
        "git: main; 1 changed\n?? fresh",
        "First commit",
        "sleep 300",
    ] {
        assert_has(&opened, part);
    }
    assert!(opened.find("Outer rule.").unwrap() < opened.find("Inner rule.").unwrap());
    assert_eq!(chat.output("cat fresh"), "new");
}

#[test]
fn a_chats_folder_outlives_a_restart() {
    let (mut machine, chat) = Machine::started("balanced");
    machine.write("app/fresh", "new\n");
    chat.call("project_open", json!({ "path": "app" }));
    machine.stop();
    assert_eq!(
        machine
            .start("balanced")
            .call("file_read", json!({ "path": "fresh" }))
            .body,
        "new\n"
    );
}

#[test]
fn reading_gits_state_runs_nothing_that_the_repository_configures() {
    let mut machine = Machine::new();
    machine.write("a", "a\n");
    machine.write("b", "b\n");
    commit_all(&machine);
    let hook = ".git/hooks/post-index-change";
    machine.script(
        hook,
        &format!("touch '{}'; cat", machine.home.join("ran").display()),
    );
    machine.write(".git/info/attributes", "a filter=one\nb filter=o'd=d.x\n");
    for key in [
        "core.fsmonitor",
        "core.pager",
        "filter.one.clean",
        "filter.o'd=d.x.process",
        "gpg.program",
    ] {
        machine.git(&["config", key, hook]);
    }
    machine.git(&["config", "filter.one.required", "true"]);
    machine.git(&["config", "log.showSignature", "true"]);
    machine.write("a", "c\n");
    // A new time alone makes git look at the content.
    machine.write("b", "b\n");
    assert_has(
        &machine.start("full").call("project_open", json!({})).body,
        "git: main; 1 changed\n M a",
    );
    assert!(!machine.has("../home/ran"));
    machine.git(&["config", "--remove-section", "filter.o'd=d.x"]);
    machine.git(&["status"]);
    assert!(machine.has("../home/ran"));
}

#[test]
fn a_new_skill_needs_no_restart() {
    let (machine, chat) = Machine::started("read-only");
    assert_eq!(chat.call("skill_load", json!({})).number("skills"), 0);
    machine.write(
        ".agents/skills/review/SKILL.md",
        "---\ndescription: For reviews\n---\nRead it.",
    );
    assert_has(
        &chat.call("skill_load", json!({})).body,
        "- review: For reviews",
    );
    assert_has(
        &chat.call("skill_load", json!({ "name": "review" })).body,
        "Read it.",
    );
}

fn write_release_skill(machine: &Machine) {
    machine.write(
        "skills/release/SKILL.md",
        "\u{feff}--- \r\nname: release\r\ndescription: >\r\n  Cut a\r\n  release\r\n---\r\nTag it.",
    );
}

#[test]
fn a_broken_skill_hides_no_other() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("skills/broken/SKILL.md", "---\nname: [\n---\n");
    write_release_skill(&machine);
    let listed = chat.call("skill_load", json!({})).body;
    assert_has(&listed, "- release: Cut a release");
    assert_has(&listed, &native("broken/SKILL.md cannot be used"));
}

#[test]
fn an_unknown_skill_is_answered_with_the_known_ones() {
    let (machine, chat) = Machine::started("read-only");
    write_release_skill(&machine);
    assert_has(
        &chat.refused("NOT_FOUND", "skill_load", json!({ "name": "../release" })),
        "- release",
    );
}

#[cfg(unix)]
#[test]
fn a_skill_is_read_neither_from_a_pipe_nor_through_a_link_that_leads_out() {
    let mut machine = Machine::new();
    machine.write(
        "skills/review/SKILL.md",
        "---\ndescription: For reviews\n---\nRead it.",
    );
    machine.write(
        "../outside/SKILL.md",
        "---\nname: leak\ndescription: hidden\n---\n",
    );
    machine.sh("ln -s ../../outside skills/link; mkdir skills/pipe; mkfifo skills/pipe/SKILL.md");
    let listed = machine
        .start("read-only")
        .call("skill_load", json!({}))
        .body;
    assert_has(&listed, "- review: For reviews");
    assert_has(&listed, "pipe/SKILL.md cannot be used");
    assert!(!listed.contains("hidden"));
}

#[test]
fn a_skills_folder_that_is_cut_is_named() {
    let (machine, chat) = Machine::started("full");
    for number in 0..201 {
        let path = format!("skills/{number:03}/SKILL.md");
        machine.write(&path, "---\ndescription: One of very many\n---\n");
    }
    for tool in ["skill_load", "project_open"] {
        assert_has(&chat.call(tool, json!({})).body, "over 200 entries");
    }
    assert_has(
        &chat.refused("NOT_FOUND", "skill_load", json!({ "name": "200" })),
        "over 200 entries",
    );
}
