//! OAuth, from registration and consent to the end of a grant.

#[cfg(target_os = "linux")]
mod documents;
mod tokens;

use crate::support::chrome::Tab;
use crate::support::http::{Response, request};
use crate::support::oauth::{Client, VERIFIER};
use crate::support::site::{Site, pages};
use crate::support::*;

fn get(url: &str) -> Response {
    request("GET", url, &[], "")
}

fn server(machine: Machine) -> (Machine, Client) {
    let mut machine = machine.with_signing_key();
    machine.start("full");
    let client = Client::of(&machine);
    (machine, client)
}

#[test]
fn the_owner_consents_in_a_browser_to_a_client_whose_name_stays_text() {
    let (machine, _) = server(Machine::new());
    let site = Site::serve(pages(&[("/back", "<p id=done>Connected")]));
    let name = "<img src=x onerror=alert(1)>";
    let back = site.at("/back");
    let metadata = json!({
        "client_name": name,
        "redirect_uris": [back],
        "token_endpoint_auth_method": "client_secret_post",
    });
    let client = Client::register(&machine.remote_base(), metadata);
    let mut tab = Tab::open(&machine, &client.page_url(&[("redirect_uri", &back)]));
    tab.await_text("client", name);
    tab.await_text("client", &back);
    for (code, id, text) in [
        ("WRONG".to_owned(), "fault", "wrong"),
        (machine.cli(&["pair"]).to_lowercase(), "done", "Connected"),
    ] {
        until("the form is there", || {
            tab.evaluate(&format!("allow.form.code.value = ' {code} '"))
                .is_string()
        });
        tab.press("allow");
        tab.await_text(id, text);
    }
    let returned = tab.evaluate("Object.fromEntries(new URLSearchParams(location.search))");
    assert_eq!(
        (&returned["state"], &returned["iss"]),
        (&json!("a&b \"c\""), &json!(client.base))
    );
    let code = returned["code"].as_str().unwrap();
    let unproven = client.exchange(code, &[("redirect_uri", &back), ("client_secret", "")]);
    assert_eq!(
        (unproven.status, &unproven.json()["error"]),
        (401, &json!("invalid_client"))
    );
    let chat = client.chat(&client.exchange(code, &[("redirect_uri", &back)]).json());
    assert_eq!(chat.output("echo hi"), "hi");
    assert_eq!(
        [Some("owner"), Some("other"), None].map(|subject| chat.by(subject).status()),
        [200, 403, 200]
    );
}

#[test]
fn an_unsafe_redirect_address_is_not_registered() {
    let (_machine, client) = server(Machine::new());
    for uris in [
        json!([]),
        json!(["http://client.example/"]),
        json!(["javascript:alert(1)"]),
        json!(["https://a.example/#b"]),
    ] {
        let refused = request(
            "POST",
            &format!("{}/oauth/register", client.base),
            &[],
            &json!({ "redirect_uris": uris }).to_string(),
        );
        assert_eq!(
            (refused.status, &refused.json()["error"]),
            (400, &json!("invalid_redirect_uri"))
        );
    }
}

#[test]
fn a_request_from_an_unknown_source_is_not_redirected() {
    let (_machine, client) = server(Machine::new());
    let ask = |change: (&str, &str)| get(&client.page_url(&[change]));
    for change in [
        ("client_id", "unknown"),
        ("redirect_uri", "https://client.example/back"),
        ("redirect_uri", "https://client.example:8/back?from=app"),
    ] {
        assert_eq!((ask(change).status, ask(change).location), (400, None));
    }
}

#[test]
fn a_faulty_request_for_consent_gets_the_error_of_the_specification() {
    let (_machine, client) = server(Machine::new());
    let ask = |change: (&str, &str)| get(&client.page_url(&[change]));
    for (change, error) in [
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("response_type", "token"), "unsupported_response_type"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
    ] {
        assert_eq!(
            [ask(change).returned("error"), ask(change).returned("iss")],
            [error, &client.base]
        );
    }
}

#[test]
fn a_faulty_exchange_gets_the_error_of_the_specification() {
    let (machine, client) = server(Machine::new());
    let code = client.consent(&machine);
    let other = Client::of(&machine);
    for (change, error) in [
        (
            ("code_verifier", &*VERIFIER.replace('d', "e")),
            "invalid_grant",
        ),
        (("code_verifier", ""), "invalid_request"),
        (
            ("redirect_uri", "https://client.example/back"),
            "invalid_grant",
        ),
        (("client_id", &other.id), "invalid_grant"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(client.exchange(&code, &[change]).json()["error"], error);
    }
    // None of those has used the code up.
    assert_eq!(
        client.chat(&client.exchange(&code, &[]).json()).status(),
        200
    );
}

#[test]
fn a_code_that_is_used_twice_ends_its_grant() {
    let (machine, client) = server(Machine::new());
    let code = client.consent(&machine);
    let chat = client.chat(&client.exchange(&code, &[]).json());
    assert_eq!(chat.status(), 200);
    assert_eq!(
        (&client.exchange(&code, &[]).json()["error"], chat.status()),
        (&json!("invalid_grant"), 401)
    );
}

#[test]
fn documents_are_offered_only_when_they_can_be_fetched() {
    for (setting, policy, cause) in [
        ("on", "full", None),
        ("off", "full", Some("DOCUMENTS is off")),
        ("on", OFFLINE, Some("network = false")),
    ] {
        let mut machine = Machine::new().with("LONGARM_OAUTH_DOCUMENTS", setting);
        machine.start(policy);
        let client = Client::of(&machine);
        let metadata = get(&format!(
            "{}/.well-known/oauth-authorization-server",
            client.base
        ))
        .json();
        assert_eq!(
            metadata["client_id_metadata_document_supported"],
            cause.is_none()
        );
        if let Some(cause) = cause {
            assert_has(
                &get(&client.page_url(&[("client_id", "https://127.0.0.1/client.json")])).body,
                cause,
            );
        }
    }
}

#[test]
fn the_url_with_a_key_names_no_authorization_server_whatever_the_key() {
    let (machine, client) = server(Machine::new());
    let url = machine.cli(&["url"]);
    for key in [url.rsplit('/').next().unwrap(), "lak_wrong"] {
        let answer = get(&format!(
            "{}/.well-known/oauth-protected-resource/mcp/{key}",
            client.base
        ));
        let resource = format!("{}/mcp/{key}", client.base);
        let expected = json!({
            "resource": resource,
            "resource_name": "Longarm",
            "authorization_servers": [],
            "scopes_supported": [],
        });
        assert_eq!((answer.status, answer.json()), (200, expected));
    }
}

#[test]
fn any_page_may_call_the_routes_for_programs_but_not_read_the_consent_page() {
    let (_machine, client) = server(Machine::new());
    let origin = ("Origin", "https://client.example");
    for (method, route, is_open) in [
        ("GET", ".well-known/oauth-protected-resource/mcp", true),
        ("GET", ".well-known/oauth-authorization-server", true),
        ("POST", "oauth/register", true),
        ("POST", "oauth/token", true),
        ("POST", "oauth/revoke", true),
        ("GET", "oauth/authorize", false),
        ("POST", "oauth/authorize", false),
    ] {
        let url = format!("{}/{route}", client.base);
        let asking = [
            origin,
            ("Access-Control-Request-Method", method),
            ("Access-Control-Request-Headers", "authorization"),
        ];
        let preflight = request("OPTIONS", &url, &asking, "");
        assert_eq!(preflight.status == 200, is_open, "{route}");
        assert_eq!(
            preflight
                .headers
                .contains("access-control-allow-headers: authorization"),
            is_open,
            "{route}"
        );
        for answer in [preflight, request(method, &url, &[origin], "")] {
            assert_eq!(
                answer.headers.contains("access-control-allow-origin: *"),
                is_open,
                "{route}"
            );
        }
    }
}

#[test]
fn an_app_returns_by_its_own_scheme_or_to_any_loopback_port() {
    let (machine, registered) = server(Machine::new());
    let link = "cursor://anysphere.cursor-mcp/oauth/callback";
    let client = Client::register(
        &registered.base,
        json!({ "redirect_uris": [link, "http://localhost:8787/back"] }),
    );
    for (back, shown) in [
        (link, "The app that opens cursor: links"),
        ("http://localhost:5555/back", "localhost:5555"),
    ] {
        assert_has(
            &get(&client.page_url(&[("redirect_uri", back)])).body,
            &format!("<strong>{shown}</strong>"),
        );
        let consented = client.submit_to(back, &machine.cli(&["pair"]));
        assert!(
            consented
                .location
                .as_ref()
                .unwrap()
                .as_str()
                .starts_with(back)
        );
        let tokens = client
            .exchange(&consented.returned("code"), &[("redirect_uri", back)])
            .json();
        assert_eq!(client.chat(&tokens).status(), 200);
    }
    let faulty = get(&client.page_url(&[("redirect_uri", link), ("code_challenge", "")]));
    assert_eq!(
        (faulty.status, faulty.location),
        (400, None),
        "a link alone opened the app"
    );
}
