//! Typing into fields and editors.

use super::{act, find, showing, step};
use crate::support::*;

/// Like Monaco, it keeps its text outside its text area, and takes a paste as it is.
const EDITOR: &str = r#"<div class=monaco-editor>
    <textarea class=inputarea aria-label=Code></textarea></div><script>
    let [code, isSelected] = ['old = 1', false];
    const root = document.querySelector('.monaco-editor');
    const editor = {
        getDomNode: () => root,
        getValue: () => code,
        getModel: () => ({ getFullModelRange() {} }),
        setSelection: () => (isSelected = true),
    };
    window.monaco = { editor: { getEditors: () => [editor] } };
    root.onpaste = (event) =>
        (code = (isSelected ? '' : code) + event.clipboardData.getData('text'));
    </script>"#;

#[test]
fn a_field_gets_a_key_for_each_character() {
    let (_machine, chat, page) =
        showing(r#"<input aria-label=Filter onkeyup="out.append(event.key)"><p id=out>keys "#);
    let typed = act(&chat, &[step("type", &find(&page, "Filter"), "Zoë")]);
    assert_has_all(&typed.body, &["keys Zoë", r#"value="Zoë""#]);
}

#[test]
fn text_that_a_field_cuts_short_ends_the_batch() {
    let (_machine, chat, page) = showing("<input aria-label=Code maxlength=3>");
    let steps = [step("type", &find(&page, "Code"), "abcdef")];
    let failure = chat.refused("CONFLICT", "browser_act", json!({ "steps": steps }));
    assert_has(&failure, r#"it holds "abc""#);
}

#[test]
fn an_editors_text_is_replaced_and_read() {
    let (_machine, chat, page) = showing(EDITOR);
    act(
        &chat,
        &[step("type", &find(&page, "Code"), "if x:\n    y()")],
    );
    let text = chat.call("browser_read", json!({ "view": "text" })).body;
    assert_has(&text, "Code\nif x:\n    y()");
}

#[test]
fn a_dialog_that_stops_the_typing_ends_the_batch() {
    let (_machine, chat, page) = showing("<input aria-label=Code oninput=alert(1)>");
    let steps = [
        step("type", &find(&page, "Code"), "abcdef"),
        json!({ "action": "dialog", "accept": true }),
    ];
    let failure = chat.refused("CONFLICT", "browser_act", json!({ "steps": steps }));
    assert_has(&failure, "a dialog stopped the typing");
}
