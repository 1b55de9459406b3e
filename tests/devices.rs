//! Answering from a phone: passkeys in a real Chromium's virtual authenticator, links and rings.

use std::sync::mpsc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;

use crate::support::chrome::Tab;
use crate::support::http::{Response, free_port, request};
use crate::support::site::{Site, pages};
use crate::support::*;

/// A stored device, and the throwaway private key of its passkey.
const STORED_DEVICES: &str = include_str!("released/3/devices.json");
const STORED_PASSKEY: &str = include_str!("released/3/device-passkey.json");
/// Passkeys need a host name, and this is the only one that a test's Chromium can look up.
const LOCALHOST_ONLY: &str =
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
/// Longer than a test's client waits, so a call that waits it out fails its test.
const LONG_WAIT: &str = "600000";

/// A browser with a fingerprint reader.
struct Phone {
    tab: Tab,
    authenticator: Value,
}

fn behind_a_proxy() -> Machine {
    let port = free_port();
    Machine::new()
        .with("LONGARM_PROXY_PORT", &port)
        .with("LONGARM_PUBLIC_URL", &format!("http://localhost:{port}"))
}

fn with_stored_device() -> Machine {
    let machine = behind_a_proxy();
    machine.write("../state/devices.json", STORED_DEVICES);
    machine
}

fn start(machine: &mut Machine) -> Chat {
    machine.launch(machine.command(BINARY))
}

fn owner_url(machine: &Machine, rest: &str) -> String {
    format!("{}/owner{rest}", machine.env["LONGARM_PUBLIC_URL"])
}

fn new_link(machine: &Machine) -> String {
    let printed = machine.cli(&["device", "add"]);
    assert_has(&printed, "█▀");
    let link = printed.lines().find(|line| line.starts_with("http"));
    link.unwrap().to_owned()
}

fn send(machine: &Machine, route: &str, session: &str, body: &Value) -> Response {
    let bearer = format!("Bearer {session}");
    let url = owner_url(machine, route);
    request(
        "POST",
        &url,
        &[("Authorization", &bearer)],
        &body.to_string(),
    )
}

/// A call that always needs approval.
fn echo(word: &str) -> Value {
    json!({ "command": format!("echo {word}"), "unsandboxed": true })
}

fn approval(id: &Value) -> Value {
    json!({ "order": "answer", "id": id, "answer": "once" })
}

/// Leaves a request waiting, and gives its id.
fn ask(machine: &Machine, chat: &Chat, word: &str) -> Value {
    chat.refused("APPROVAL_PENDING", "shell_run", echo(word));
    machine.requests().last().unwrap()["id"].clone()
}

impl Phone {
    fn new(machine: &Machine) -> Self {
        let mut tab = Tab::open_with(machine, "about:blank", &[LOCALHOST_ONLY]);
        tab.send("WebAuthn.enable", json!({}));
        let options = json!({
            "protocol": "ctap2",
            "transport": "internal",
            "hasResidentKey": true,
            "hasUserVerification": true,
            "isUserVerified": true,
        });
        let added = tab.send(
            "WebAuthn.addVirtualAuthenticator",
            json!({ "options": options }),
        );
        let authenticator = added["authenticatorId"].clone();
        Self { tab, authenticator }
    }

    /// It holds the stored device's passkey, and shows a page that sends nothing by itself.
    fn stored(machine: &Machine) -> Self {
        let mut phone = Self::new(machine);
        let credential: Value = serde_json::from_str(STORED_PASSKEY).unwrap();
        let added = json!({ "authenticatorId": phone.authenticator, "credential": credential });
        phone.tab.send("WebAuthn.addCredential", added);
        phone.open(&owner_url(machine, "/enrol"));
        phone
    }

    fn open(&mut self, url: &str) {
        self.tab.send("Page.navigate", json!({ "url": url }));
        self.await_page(url);
    }

    fn await_page(&mut self, url: &str) {
        let script = "document.readyState === 'complete' && location.href";
        until("the page is open", || self.tab.evaluate(script) == url);
    }

    fn run(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let outcome = self.tab.send("Runtime.evaluate", params);
        assert!(outcome["exceptionDetails"].is_null(), "{outcome}");
        outcome["result"]["value"].clone()
    }

    /// Sends a control request as the page does.
    fn order(&mut self, order: &Value) -> Value {
        self.run(&format!(
            "import('/owner/api.js').then(api => api.send({order}))"
        ))
    }

    /// The answer to a challenge, which is not sent.
    fn sign(&mut self, challenge: &Response) -> Value {
        let challenge = challenge.json();
        let options = &challenge["options"]["publicKey"];
        let credential = self.run(&format!(
            "navigator.credentials
                .get({{ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON({options}) }})
                .then(credential => credential.toJSON())"
        ));
        json!({ "ceremony": challenge["ceremony"], "credential": credential })
    }

    fn sign_in(&mut self, machine: &Machine) -> String {
        let signed = self.sign(&send(machine, "/session/start", "", &json!({})));
        let session = send(machine, "/session/finish", "", &signed).json();
        assert_eq!(send(machine, "/session/finish", "", &signed).status, 403);
        session.as_str().unwrap().to_owned()
    }
}

#[test]
fn a_phone_is_enrolled_and_approves_by_the_link() {
    let mut machine = behind_a_proxy().with("LONGARM_MAX_WAIT_MS", LONG_WAIT);
    let chat = start(&mut machine);
    let page = owner_url(&machine, "");
    assert_eq!(request("GET", &page, &[], "").status, 404);

    let enrolment = new_link(&machine);
    let mut phone = Phone::new(&machine);
    phone.open(&enrolment);
    phone.run("document.getElementById('device-name').value = 'My phone'");
    phone.tab.press("enrol");
    until("the device is listed", || {
        machine
            .cli(&["grants"])
            .contains("1  the device \"My phone\"")
    });
    until("the page opens", || {
        phone.tab.evaluate("location.pathname") == "/owner"
    });
    phone.run("sessionStorage.clear()");
    phone.open(&enrolment);
    phone.tab.press("enrol");
    phone.tab.await_text("passkey-fault", "This link was used");

    let mut call = chat.begin("shell_run", echo("approved"));
    let id: Value = machine.pending().parse().unwrap();
    phone.open(&format!("{page}#request-{id}"));
    phone.tab.press("sign-in");
    let seen = phone.order(&json!({ "order": "approvals" }));
    assert_has(seen[0]["summary"].as_str().unwrap(), "echo approved");
    assert_eq!(
        phone.order(&approval(&id)),
        format!("Approved request {id}.")
    );
    let mut answer = call.answer();
    // Whether the call waited depends on when the page stopped watching.
    if answer.error.is_some() {
        answer = chat.call("shell_run", echo("approved"));
    }
    assert_eq!(answer.done(0), "approved");
    assert_eq!(phone.tab.complaints, [Value::Null; 0]);
}

#[test]
fn the_link_comes_promptly_and_alone_does_nothing() {
    let mut machine = with_stored_device().with("LONGARM_MAX_WAIT_MS", LONG_WAIT);
    let chat = start(&mut machine);
    let pending = chat.refused("APPROVAL_PENDING", "shell_run", echo("private"));
    let id = machine.requests()[0]["id"].clone();
    let link = owner_url(&machine, &format!("#request-{id}"));
    assert_has_all(&pending, &[&link, &format!("longarm approve {id}")]);

    let page = request("GET", &owner_url(&machine, ""), &[], "");
    assert_eq!(page.status, 200);
    assert!(!page.body.contains("echo private"));
    assert_has(&page.headers, "frame-ancestors 'none'");
    let url = machine.cli(&["url"]);
    let enrolment = new_link(&machine);
    let url_key = url.rsplit('/').next().unwrap();
    let enrolment_code = enrolment.rsplit('#').next().unwrap();
    for secret in ["", url_key, enrolment_code] {
        for order in [json!({ "order": "approvals" }), approval(&id)] {
            assert_eq!(send(&machine, "/control", secret, &order).status, 401);
        }
    }
    let uninvited = json!({ "code": url_key, "name": "other" });
    assert_eq!(send(&machine, "/enrol/start", "", &uninvited).status, 403);
    assert_eq!(machine.requests().len(), 1);
}

#[test]
fn a_touch_stands_for_one_answer_to_one_request() {
    let mut machine = with_stored_device();
    let chat = start(&mut machine);
    let mut phone = Phone::stored(&machine);
    let session = phone.sign_in(&machine);
    let control = |order: &Value| send(&machine, "/control", &session, order);
    let touch = |signed: &Value| send(&machine, "/touch", &session, signed).status;
    let [first, second] = ["one", "two"].map(|word| ask(&machine, &chat, word));

    let challenge = control(&approval(&first));
    assert_eq!(challenge.status, 428);
    let signed = phone.sign(&challenge);
    let for_good = json!({ "order": "answer", "id": first, "answer": "always" });
    for other in [approval(&second), for_good] {
        let ceremony = control(&other).json()["ceremony"].take();
        let moved = json!({ "ceremony": ceremony, "credential": signed["credential"] });
        assert_eq!(touch(&moved), 403);
    }
    assert_eq!(machine.requests().len(), 2);
    assert_eq!([touch(&signed), touch(&signed)], [200, 403]);
    assert_eq!(machine.pending(), second.to_string());

    let yet_to_come = json!(second.as_u64().unwrap() + 1);
    let add_folder = json!({ "order": "allow", "folder": machine.outside });
    for order in [
        approval(&yet_to_come),
        add_folder,
        json!({ "order": "stop" }),
    ] {
        assert_eq!(control(&order).status, 403, "{order}");
    }
}

#[test]
fn a_touch_on_another_origin_is_refused() {
    let mut machine = with_stored_device();
    let chat = start(&mut machine);
    let mut phone = Phone::stored(&machine);
    let session = phone.sign_in(&machine);
    let id = ask(&machine, &chat, "one");

    // A browser lets another port of the same host use the passkey.
    let site = Site::serve(pages(&[("/", "Another page")]));
    phone.open(&site.at("/").replace("127.0.0.1", "localhost"));
    let signed = phone.sign(&send(&machine, "/control", &session, &approval(&id)));
    let refusal = send(&machine, "/touch", &session, &signed);
    assert_eq!(refusal.status, 403);
    assert_has(&refusal.body, "origin");
    assert_eq!(machine.requests().len(), 1);
}

#[test]
fn a_revoked_device_loses_its_session_and_its_touches() {
    let mut machine = with_stored_device();
    let chat = start(&mut machine);
    let mut phone = Phone::stored(&machine);
    let session = phone.sign_in(&machine);
    let id = ask(&machine, &chat, "one");
    let touch = phone.sign(&send(&machine, "/control", &session, &approval(&id)));
    let sign_in = phone.sign(&send(&machine, "/session/start", "", &json!({})));
    let listing = json!({ "order": "approvals" });

    assert_has(&machine.cli(&["revoke", "40"]), "Sample phone");
    assert_eq!(send(&machine, "/control", &session, &listing).status, 404);
    // A live link brings the routes back.
    new_link(&machine);
    assert_eq!(send(&machine, "/control", &session, &listing).status, 401);
    assert_eq!(send(&machine, "/touch", &session, &touch).status, 401);
    assert_eq!(send(&machine, "/session/finish", "", &sign_in).status, 403);
    assert_eq!(machine.requests().len(), 1);
}

#[test]
fn a_page_starts_afresh_once_its_session_has_ended() {
    let mut machine = with_stored_device();
    start(&mut machine);
    let mut phone = Phone::stored(&machine);
    phone.open(&owner_url(&machine, ""));
    phone.tab.press("sign-in");
    phone.tab.await_text("state", "Taking calls");
    phone.run("window.isOld = true, sessionStorage.setItem('session', 'ended'), pause.click()");
    phone.tab.press("sign-in");
    let is_new = "!window.isOld && document.body.dataset.health === 'up'";
    until("the page is new", || phone.tab.evaluate(is_new) == true);
    assert_eq!(machine.status()["paused"], false);
}

#[test]
fn a_reset_ends_devices_and_links() {
    let mut machine = with_stored_device();
    start(&mut machine);
    new_link(&machine);
    assert_has(&machine.cli(&["grants"]), "40  the device \"Sample phone\"");
    machine.cli(&["owner", "reset", "--keep-url", "--yes"]);
    assert_eq!(machine.cli(&["grants"]), "There are no grants.");
    assert_eq!(
        request("GET", &owner_url(&machine, ""), &[], "").status,
        404
    );
}

#[test]
fn the_page_asks_before_it_revokes_a_device() {
    let mut machine = with_stored_device();
    start(&mut machine);
    let mut tab = Tab::open(&machine, &machine.cli(&["dashboard"]));
    tab.await_text("state", "Taking calls");
    for control in ["nav-grants", "revoke-40"] {
        tab.press(control);
    }
    tab.await_text("confirm", "Revoke");
    assert_has(&machine.cli(&["grants"]), "Sample phone");
    tab.press("confirm");
    tab.await_text("revoke-40", "Ended");
    assert_eq!(machine.cli(&["grants"]), "There are no grants.");
}

#[test]
fn a_device_needs_a_public_address_with_a_host_name() {
    let mut local_only = Machine::new();
    start(&mut local_only);
    assert_has(&local_only.cli_error(&["device", "add"]), "public address");
    let (by_number, _) = Machine::started("balanced");
    assert_has(&by_number.cli_error(&["device", "add"]), "host name");
}

#[test]
fn a_rung_owner_is_waited_for() {
    let (sender, rings) = mpsc::channel();
    let take_ring = move |headers: HeaderMap, body: String| {
        sender.send((headers, body)).unwrap();
        async {}
    };
    let ntfy = Site::serve(Router::new().route("/topic", post(take_ring)));
    let mut machine = with_stored_device().with("LONGARM_NOTIFY_URL", &ntfy.at("/topic"));
    let chat = start(&mut machine);

    let mut call = chat.begin("shell_run", echo("private"));
    let id = machine.pending();
    let (headers, body) = eventually("the phone rings", || rings.try_recv().ok());
    let link = owner_url(&machine, &format!("#request-{id}"));
    assert_eq!(
        body,
        format!("Request {id} waits for your approval.\n{link}")
    );
    assert_eq!(headers["click"], link);
    assert!(!format!("{headers:?}").contains("private"));
    machine.cli(&["approve", &id]);
    assert_eq!(call.answer().done(0), "private");
    assert_eq!(ntfy.hits("/topic"), 1);
}

#[test]
fn a_ring_that_fails_is_reported_and_not_waited_on() {
    let ntfy = Site::serve(Router::new().route("/topic", post(StatusCode::TOO_MANY_REQUESTS)));
    let mut machine = with_stored_device()
        .with("LONGARM_MAX_WAIT_MS", LONG_WAIT)
        .with("LONGARM_NOTIFY_URL", &ntfy.at("/topic"));
    let chat = start(&mut machine);
    ask(&machine, &chat, "one");
    until("the log says so", || machine.log().contains("429 Too Many"));
    assert!(!machine.log().contains("/topic"));
}

#[test]
fn a_chat_is_told_once_of_a_late_answer() {
    let mut machine = with_stored_device();
    let chat = start(&mut machine);
    let next_result = |chat: &Chat| chat.call("shell_list", json!({})).text;
    for (command, told) in [("approve", "approved"), ("deny", "denied")] {
        let id = ask(&machine, &chat, command);
        machine.cli(&[command, &id.to_string()]);
        let notice = format!("The owner has {told} request {id}");
        assert!(!next_result(&machine.chat("other")).contains(&notice));
        assert_has(&next_result(&chat), &notice);
        assert!(!next_result(&chat).contains(&notice));
    }
    assert_eq!(chat.call("shell_run", echo("approve")).done(0), "approve");
}
