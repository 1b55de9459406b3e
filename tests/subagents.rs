//! Subagents, in real Chromium against a stand-in for chatgpt.com. Every case counts its
//! submissions.

use crate::support::chat::Answer;
use crate::support::chatgpt::{ChatGpt, answer};
use crate::support::*;

fn with_page(quirks: &str) -> (ChatGpt, Machine) {
    let site = ChatGpt::new(quirks);
    let machine = Machine::new()
        .with_chromium()
        .with("LONGARM_CHATGPT_URL", &site.site.url)
        .with("LONGARM_CHATGPT_PACE_MS", "40");
    (site, machine)
}

fn assignment(agent: &str, prompt: &str) -> Value {
    json!({ "agents": [{ "agent_id": agent, "prompt": prompt }] })
}

#[track_caller]
fn begin(chat: &Chat, agent: &str, prompt: &str) -> u64 {
    chat.call("subagent_run", assignment(agent, prompt))
        .number("turn_ids")
}

fn result(chat: &Chat, turn: u64) -> Answer {
    eventually("the turn ends", || {
        let result = chat.call("subagent_result", json!({ "turn_ids": [turn] }));
        (result.field("status") != "running").then_some(result)
    })
}

#[track_caller]
fn ask(chat: &Chat, agent: &str, prompt: &str) -> String {
    result(chat, begin(chat, agent, prompt)).body
}

fn await_progress(chat: &Chat, turn: u64) {
    until("it searches", || {
        chat.call(
            "subagent_result",
            json!({ "turn_ids": [turn], "wait_ms": 50 }),
        )
        .body
        .contains("searching the web")
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_keyring_that_prompts_is_named_as_the_cause() {
    let (site, mut machine) = with_page("C");
    let _display = display::Display::start(&mut machine, "1280x800");
    assert_has(
        &ask(&machine.start("full"), "a", "inline"),
        "unlock the keyring",
    );
    assert!(site.submissions().is_empty());
}

#[test]
fn three_agents_work_at_once_for_their_own_chat() {
    let (site, mut machine) = with_page("C");
    let chat = machine.start("full");
    let agents =
        ["a", "b", "c"].map(|name| json!({ "agent_id": name, "prompt": format!("hold {name}") }));
    assert_eq!(
        chat.call("subagent_run", json!({ "agents": agents }))
            .field("turn_ids"),
        "1,2,3"
    );
    for turn in 1..=3 {
        await_progress(&chat, turn);
    }
    chat.refused("CONFLICT", "subagent_run", assignment("a", "more"));
    chat.refused("LIMIT_EXCEEDED", "subagent_run", assignment("d", "more"));
    machine
        .chat("other")
        .refused("NOT_FOUND", "subagent_result", json!({ "turn_ids": [1] }));
    assert_eq!(
        chat.call("browser_read", json!({ "view": "tabs" }))
            .number("tabs"),
        0
    );
    site.release();
    until("one is announced", || {
        chat.call("shell_list", json!({}))
            .text
            .contains("A subagent has finished")
    });
    let all = chat.call("subagent_result", json!({ "turn_ids": [1, 2, 3] }));
    for (index, submission) in site.submissions().iter().enumerate() {
        assert_has(
            &all.body,
            &format!(
                "agent_id={}\n{}",
                &submission.prompt[5..6],
                answer(index + 1)
            ),
        );
    }
    assert_eq!((all.field("status"), site.submissions().len()), ("done", 3));
    assert!(!chat.call("shell_list", json!({})).text.contains("subagent"));
}

#[test]
fn a_prompt_is_sent_once_in_every_variant_of_the_page() {
    let (site, mut machine) = with_page("");
    let chat = machine.start("full");
    for (index, quirks) in ["A late", "B announcement", "B no-button", "C decoy"]
        .into_iter()
        .enumerate()
    {
        site.set_quirks(quirks);
        assert_has(
            &ask(&chat, quirks, "inline `code`\nand a second line"),
            &answer(index + 1),
        );
        assert_eq!(site.submissions().len(), index + 1);
        assert!(
            site.submissions()[index]
                .prompt
                .starts_with("inline \\`code\\`\n"),
            "{}",
            site.submissions()[index].prompt
        );
    }
}

#[test]
fn chat_is_chosen_in_every_form_of_the_switch() {
    let (site, mut machine) = with_page("");
    let chat = machine.start("full");
    let forms = [
        "C work",
        "C work translated radios",
        "C work late-switch",
        "A work-radios",
        "A work-radios radios",
    ];
    for (index, quirks) in forms.into_iter().enumerate() {
        site.set_quirks(quirks);
        assert_has(&ask(&chat, quirks, "inline"), &answer(index + 1));
        let prompt = &site.submissions()[index].prompt;
        assert!(prompt.starts_with("inline"), "{quirks}: {prompt}");
    }
}

#[test]
fn nothing_is_sent_while_work_stays_chosen() {
    let (site, mut machine) = with_page("");
    let chat = machine.start("full");
    for quirks in [
        "A work-radios covered",
        "C work folded",
        "C work stuck late-switch",
    ] {
        site.set_quirks(quirks);
        let report = ask(&chat, quirks, "inline");
        assert_has_all(
            &report,
            &["status=failed", "Work", "The prompt was not sent"],
        );
    }
    assert!(site.submissions().is_empty());
}

#[test]
fn every_follow_up_goes_on_in_the_same_conversation() {
    let (site, machine) = with_page("C");
    let mut machine = machine
        .with("LONGARM_CHATGPT_URL", &site.site.at("/g/g-p-1/project"))
        .with("LONGARM_CHATGPT_PROFILE", "Work");
    let chat = machine.start("full");
    let routes = [
        "inline",
        "conversation-turn-",
        "conv-turn-low-ttl-",
        "resume-all",
        "resume-rest",
    ];
    for (index, route) in routes.into_iter().enumerate() {
        assert_has(&ask(&chat, "a", route), &answer(index + 1));
    }
    assert_eq!(
        site.site.hits("/c/conversation-1"),
        0,
        "no answer was read from the saved conversation"
    );
    machine.stop();
    let chat = machine.start("full");
    assert_has(&result(&chat, 2).body, &answer(2));
    assert_has(&ask(&chat, "a", "inline"), &answer(6));
    let submissions = site.submissions();
    assert!(
        submissions.len() == 6
            && submissions
                .iter()
                .all(|submission| submission.conversation == "conversation-1")
    );
    assert_eq!(submissions[0].page, "/g/g-p-1/project");
    assert!(machine.state.join("chrome/chatgpt/Work").is_dir());
}

#[test]
fn a_turn_that_cannot_go_on_names_its_cause() {
    let (site, mut machine) = with_page("");
    let chat = machine.start("full");
    for (quirks, prompt, cause, sent) in [
        (
            "A signed-out",
            "inline",
            "longarm browser login`. The prompt was not sent",
            0,
        ),
        ("human-check", "inline", "LONGARM_CHATGPT_CDP", 0),
        (
            "C truncating",
            "inline and much longer",
            "typing the whole prompt",
            0,
        ),
        (
            "C deaf",
            "inline",
            "may have been sent, and is not sent again",
            0,
        ),
        ("C", "500", "HTTP 500", 1),
        ("C", "unfinished", "no final answer", 2),
        ("C", "429", "rate limit", 3),
    ] {
        site.set_quirks(quirks);
        let report = ask(&chat, &format!("{quirks}{prompt}"), prompt);
        assert_has_all(&report, &["status=failed", cause]);
        assert_eq!(site.submissions().len(), sent);
    }
    until("the owner is told", || {
        machine.log().contains("signed out") && machine.log().contains("rate limit")
    });
    machine.stop();
    assert_has(
        &machine
            .start("full")
            .refused("LIMIT_EXCEEDED", "subagent_run", assignment("a", "inline")),
        "rate limit",
    );
}

#[test]
fn a_limit_dialog_is_not_clicked_away() {
    let (site, mut machine) = with_page("A limit");
    assert_has(
        &ask(&machine.start("full"), "a", "inline"),
        "Too many requests",
    );
    assert!(site.submissions().is_empty());
}

#[test]
fn a_missed_answer_is_read_from_either_form_of_history() {
    let (site, mut machine) = with_page("C");
    let chat = machine.start("full");
    assert_has(&ask(&chat, "a", "cut"), &answer(1));
    site.set_quirks("C tree");
    assert_has(&ask(&chat, "a", "cut"), &answer(2));
    assert_has(&ask(&chat, "a", "stall"), &answer(3));
    assert_eq!(site.submissions().len(), 3);
}

#[cfg(unix)]
#[test]
fn a_crash_in_mid_answer_sends_nothing_again() {
    use rustix::process::{Signal, kill_process};

    let (site, mut machine) = with_page("C");
    let chat = machine.start("full");
    let first = begin(&chat, "a", "hold");
    await_progress(&chat, first);
    kill_process(machine.chromium_pid(), Signal::KILL).unwrap();
    assert_eq!(result(&chat, first).field("status"), "unknown");
    assert_has(&ask(&chat, "a", "inline"), "has no answer yet");
    let second = begin(&chat, "b", "hold");
    await_progress(&chat, second);
    machine.end(Signal::KILL);
    until("Chromium ends", || !machine.runs("--user-data-dir"));
    site.release();
    let chat = machine.start("full");
    assert_has(&result(&chat, second).body, &answer(2));
    assert_has(&ask(&chat, "a", "inline"), &answer(3));
    assert_has(&result(&chat, first).body, &answer(1));
    assert_eq!(site.submissions().len(), 3);
}

#[test]
fn subagents_of_subagents_start_no_more() {
    let (site, mut machine) = with_page("C");
    machine.start("full");
    let remote = |name: &str| Chat::new(&machine.cli(&["url"]), name);
    let owner = remote("owner");
    begin(&owner, "child", "hold");
    begin(&remote("child"), "grandchild", "hold");
    assert_has(
        &remote("grandchild").refused("LIMIT_EXCEEDED", "subagent_run", assignment("a", "hold")),
        "Do the task here",
    );
    site.release();
    assert_has(&ask(&owner, "another", "inline"), "status=done");
}

#[test]
fn an_existing_chrome_is_left_as_it_was_after_use() {
    let (site, machine) = with_page("C");
    let owners = chrome::Tab::open_with(&machine, "about:blank", &["--remote-debugging-port=0"]);
    let port = eventually("it listens", || {
        Some(
            std::fs::read_to_string(machine.root.join("chromium/DevToolsActivePort"))
                .ok()?
                .lines()
                .next()?
                .to_owned(),
        )
    });
    let address = format!("http://127.0.0.1:{port}");
    let mut machine = machine
        .with("LONGARM_CHATGPT_CDP", &address)
        .with("LONGARM_CHROME", "/no/chrome");
    let chat = machine.start("full");
    assert_has(&ask(&chat, "a", "inline"), &answer(1));
    chat.refused(
        "PERMISSION_DENIED",
        "http_request",
        json!({ "url": format!("{address}/json") }),
    );
    machine.stop();
    until("only its own tab is left", || {
        let tabs = http::request("GET", &format!("{address}/json"), &[], "").body;
        tabs.contains("about:blank") && !tabs.contains(&site.site.url)
    });
    drop(owners);
}

#[test]
fn signing_in_points_to_an_existing_chrome() {
    let address = "http://127.0.0.1:9";
    let machine = Machine::new().with("LONGARM_CHATGPT_CDP", address);
    assert_has(&machine.cli(&["browser", "login"]), address);
}

/// Elsewhere, no variable says whether there is a display.
#[cfg(target_os = "linux")]
#[test]
fn signing_in_without_a_display_says_how_to_get_one() {
    let machine = Machine::new().with("LONGARM_CHROME", "/no/chrome");
    assert_has(&machine.cli_error(&["browser", "login"]), "ssh -X");
}
