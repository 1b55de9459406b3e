//! Clicks of each kind, drags, positions, the viewport, and popups.

use super::{act, click, find, showing, step};
use crate::support::*;

#[test]
fn each_kind_of_click_reaches_the_page() {
    let (_machine, chat, page) = showing(
        r#"<p ondblclick="this.after('opened')">File</p>
        <p oncontextmenu="this.after('menu'); return false">Folder</p>
        <script>document.write(`mouse ${matchMedia('(pointer: fine)').matches}`)</script>"#,
    );
    let steps = [
        step("double_click", &find(&page, "File"), ""),
        step("right_click", &find(&page, "Folder"), ""),
    ];
    assert_has_all(&act(&chat, &steps).body, &["opened", "menu", "mouse true"]);
}

#[test]
fn an_html_drag_reaches_a_target_below_the_viewport() {
    let (_machine, chat, page) = showing(
        r#"<p draggable=true>Card</p><div style="height:2000px"></div>
        <p ondragover="return false" ondrop="this.after('dropped')">Bin</p>"#,
    );
    let drag = json!({ "action": "drag", "ref": find(&page, "Card"), "to": find(&page, "Bin") });
    assert_has(&act(&chat, &[drag]).body, "dropped");
}

#[test]
fn a_pointer_drag_goes_between_positions() {
    let (_machine, chat, _) = showing(
        "<script>onpointerdown = onpointerup = (event) =>
            document.body.append(`${event.type} ${event.x},${event.y};`)</script><body>",
    );
    let drag = json!({ "action": "drag", "x": 20, "y": 30, "to": "200,90" });
    assert_has(
        &act(&chat, &[drag]).body,
        "pointerdown 20,30;pointerup 200,90;",
    );
}

#[test]
fn a_position_is_one_of_the_latest_screenshot() {
    let (_machine, chat, page) = showing(
        r#"<body style="margin:0;height:3000px" onclick="out.textContent = `at ${event.pageY}`">
        <button style="position:absolute;top:1500px;width:90px;height:40px">Far</button>
        <p id=out>"#,
    );
    let click_at = |y: u32| json!({ "action": "click", "x": 20, "y": y });
    chat.refused(
        "INVALID_ARGUMENT",
        "browser_act",
        json!({ "steps": [click_at(2000)] }),
    );
    let whole = chat.call(
        "browser_read",
        json!({ "view": "screenshot", "full_page": true }),
    );
    assert_has(&whole.body, "The screenshot is 1280 by 30");
    assert_has(&act(&chat, &[click_at(2000)]).body, "at 2000");
    let part = chat.call("browser_read", json!({ "ref": find(&page, "Far") }));
    assert_has(&part.body, "90 by 40");
    assert_has(&act(&chat, &[click_at(10)]).body, "at 1510");
}

#[test]
fn the_viewport_takes_any_size() {
    let (_machine, chat, _) = showing("<p>Page");
    let resize = json!({ "action": "resize", "width": 390, "height": 844 });
    let size = step("evaluate", "", "[innerWidth, innerHeight]");
    assert_has(&act(&chat, &[resize, size]).body, "gave [390,844]");
}

#[test]
fn references_outlive_a_popup_that_fades_out() {
    let (_machine, chat, page) = showing(
        r#"<div id=app><input aria-label=Name>
            <button onclick="app.ariaHidden = true; box.hidden = false">Ask</button></div>
        <div id=box role=dialog hidden style="transition: opacity 400ms"
            ontransitionend="box.remove(); app.ariaHidden = null">
            <button onclick="box.style.opacity = 0">OK</button></div>"#,
    );
    let popup = act(&chat, &[click(&page, "Ask")]);
    let closed = act(&chat, &[click(&popup, "OK")]);
    assert_eq!(find(&closed, "Name"), find(&page, "Name"));
}

#[test]
fn select_chooses_in_a_list_that_the_page_draws() {
    let (_machine, chat, page) = showing(
        r#"<div role=combobox tabindex=0 aria-label=Size onclick="list.hidden = false">Small</div>
        <div id=list role=listbox hidden onclick="this.after(`chose ${event.target.innerText}`)">
            <div role=option>Small</div><div role=option>Large</div></div>"#,
    );
    let choose = step("select", &find(&page, "Size"), "large");
    assert_has(&act(&chat, &[choose]).body, "chose Large");
}

#[test]
fn a_drawn_slider_is_dragged_by_its_thumb() {
    let (_machine, chat, page) = showing(
        r#"<div style="width:20px;height:20px" onpointerdown="this.after('held')">
        <input type=range aria-label=Volume style="position:absolute;clip:rect(0 0 0 0)"></div>
        <script>onpointerup = (event) => document.body.append(` until ${event.x}`)</script>"#,
    );
    let drag = json!({ "action": "drag", "ref": find(&page, "Volume"), "to": "200,18" });
    assert_has_all(&act(&chat, &[drag]).body, &["held", "until 200"]);
}

#[test]
fn select_keeps_an_option_that_is_chosen_already() {
    let (_machine, chat, page) = showing(
        r#"<div role=combobox tabindex=0 aria-label=Extras onclick="list.hidden = false">Egg</div>
        <div id=list role=listbox aria-multiselectable=true hidden>
            <div role=option aria-selected=true onclick="this.ariaSelected = false">Egg</div>
        </div>"#,
    );
    let choose = step("select", &find(&page, "Extras"), "Egg");
    assert_has(&act(&chat, &[choose]).body, r#"option "Egg" selected"#);
}
