//! How the card of `project_changes` is offered. `tests/clients/card.test.mjs` draws it in a host.

use crate::support::*;

fn tools_with_a_card(chat: &Chat) -> Vec<Value> {
    let listed = chat.rpc("tools/list", json!({})).json();
    let tools = listed["result"]["tools"].as_array().unwrap().iter();
    let with_card = tools.filter(|tool| !tool["_meta"]["ui"].is_null());
    with_card.map(|tool| tool["name"].clone()).collect()
}

fn resources(chat: &Chat) -> Value {
    chat.rpc("resources/list", json!({})).json()["result"]["resources"].take()
}

#[test]
fn only_project_changes_has_a_card() {
    let (_machine, chat) = Machine::started("read-only");
    assert_eq!(tools_with_a_card(&chat), ["project_changes"]);
    assert_eq!(resources(&chat)[0]["mimeType"], "text/html;profile=mcp-app");
}

#[test]
fn a_setting_turns_the_card_off() {
    let mut machine = Machine::new().with("LONGARM_CARD", "off");
    let chat = machine.start("read-only");
    assert!(tools_with_a_card(&chat).is_empty());
    assert_eq!(resources(&chat), json!([]));
}
