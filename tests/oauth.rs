//! OAuth, from registration and consent to the end of a grant.

#[cfg(target_os = "linux")]
mod documents;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};

use crate::support::chrome::Tab;
use crate::support::http::{Response, request};
use crate::support::oauth::{BACK, Client, SIGNING_KEY, VERIFIER};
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
    let (name, back) = ("<img src=x onerror=alert(1)>", site.at("/back"));
    let metadata = json!({ "client_name": name, "redirect_uris": [back], "token_endpoint_auth_method": "client_secret_post" });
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
fn a_faulty_request_gets_the_error_of_the_specification_and_no_access() {
    let (machine, client) = server(Machine::new());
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
    let ask = |change: (&str, &str)| get(&client.page_url(&[change]));
    for change in [
        ("client_id", "unknown"),
        ("redirect_uri", "https://client.example/back"),
        ("redirect_uri", "https://client.example:8/back?from=app"),
    ] {
        assert_eq!((ask(change).status, ask(change).location), (400, None));
    }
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
    let (code, other) = (client.consent(&machine), Client::of(&machine));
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
    let chat = client.chat(&client.exchange(&code, &[]).json());
    assert_eq!(chat.status(), 200);
    assert_eq!(
        (&client.exchange(&code, &[]).json()["error"], chat.status()),
        (&json!("invalid_grant"), 401)
    );
}

#[test]
fn only_a_live_token_of_this_server_gets_in() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    let payload = tokens["access_token"]
        .as_str()
        .unwrap()
        .split('.')
        .nth(1)
        .unwrap();
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap();
    let lifetime = claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap();
    assert_eq!(
        (lifetime, &tokens["expires_in"]),
        (30 * 24 * 60 * 60, &json!(lifetime))
    );
    let key = SIGNING_KEY;
    let sign = |algorithm: Algorithm, key: &str, (name, value): (&str, Value)| {
        let mut claims = claims.clone();
        claims[name] = value;
        jsonwebtoken::encode(
            &Header::new(algorithm),
            &claims,
            &EncodingKey::from_secret(key.as_bytes()).unwrap(),
        )
        .unwrap()
    };
    let status = |token: &str| client.chat(&json!({ "access_token": token })).status();
    assert_eq!(
        status(&sign(Algorithm::HS256, key, ("jti", json!("1")))),
        200
    );
    for token in [
        sign(
            Algorithm::HS256,
            key,
            ("exp", json!(claims["iat"].as_i64().unwrap() - 1)),
        ),
        sign(
            Algorithm::HS256,
            key,
            ("aud", json!("https://other.example/mcp")),
        ),
        sign(Algorithm::HS256, &key.to_uppercase(), ("jti", json!("1"))),
        sign(Algorithm::HS384, key, ("jti", json!("1"))),
        format!("{}.{payload}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)),
        tokens["refresh_token"].as_str().unwrap().to_owned(),
    ] {
        assert_eq!(status(&token), 401, "{token}");
    }
    let stored = [
        machine.read("../state/oauth.json"),
        machine.log(),
        machine.cli(&["audit"]),
    ]
    .concat();
    assert!(
        !stored.contains(key)
            && tokens["refresh_token"]
                .as_str()
                .unwrap()
                .split('.')
                .all(|part| !stored.contains(part))
    );
}

#[test]
fn refresh_tokens_rotate_so_that_a_retry_passes_and_a_replay_ends_the_grant() {
    let (machine, client) = server(Machine::new());
    let first = client.connect(&machine);
    let second = client.refresh(&first);
    assert_ne!(second["refresh_token"], first["refresh_token"]);
    assert_eq!(
        client.refresh(&first)["refresh_token"],
        second["refresh_token"]
    );
    assert_eq!(
        Client::of(&machine).refresh(&second)["error"],
        "invalid_grant"
    );
    let third = client.refresh(&second);
    assert_eq!(client.chat(&third).status(), 200);
    assert_eq!(client.refresh(&first)["error"], "invalid_grant");
    assert_eq!(
        (
            client.chat(&third).status(),
            &client.refresh(&third)["error"]
        ),
        (401, &json!("invalid_grant"))
    );

    let first = client.connect(&machine);
    let second = client.refresh(&first);
    let an_hour_ago = (jiff::Timestamp::now() - std::time::Duration::from_secs(3600)).to_string();
    let mut stored: Value = serde_json::from_str(&machine.read("../state/oauth.json")).unwrap();
    stored["grants"][0]["renewed"] = json!(an_hour_ago);
    machine.write("../state/oauth.json", stored.to_string());
    assert_eq!(
        (
            &client.refresh(&first)["error"],
            client.chat(&second).status()
        ),
        (&json!("invalid_grant"), 401)
    );
}

#[test]
fn a_grant_outlives_a_restart_and_strangers_but_not_a_revoke_or_a_reset() {
    let mut machine = Machine::new()
        .with_signing_key()
        .with("LONGARM_PUBLIC_URL", "https://longarm.example")
        .with("LONGARM_URL_KEY", "off");
    let port = http::free_port();
    let start = |machine: &mut Machine| {
        let mut command = machine.command(BINARY);
        command.args(["--proxy-port", &port]);
        machine.launch(command);
    };
    start(&mut machine);
    assert_eq!(machine.cli(&["url"]), "https://longarm.example/mcp");
    let client = Client::register(
        &format!("http://127.0.0.1:{port}"),
        json!({ "client_name": "Tester", "redirect_uris": [BACK] }),
    );
    let [revoked, surrendered, reset] = [(); 3].map(|()| client.connect(&machine));
    let code = machine.cli(&["pair"]);
    assert!(
        ["A", "B", "C", "D", "E", &code]
            .iter()
            .all(|guess| client.submit(guess).status == 403)
    );
    machine.stop();
    start(&mut machine);
    let (revoked, statuses) = (client.refresh(&revoked), |all: [&Value; 3]| {
        all.map(|tokens| client.chat(tokens).status())
    });
    assert_eq!(statuses([&revoked, &surrendered, &reset]), [200; 3]);

    assert_has(
        &machine.cli(&["grants"]),
        "1  OAuth access for \"Tester\" at https://client.example/back",
    );
    machine.cli(&["revoke", "1"]);
    assert_eq!(
        client
            .post(
                "revoke",
                &format!("token={}", surrendered["access_token"].as_str().unwrap())
            )
            .status,
        200
    );
    assert_eq!(statuses([&revoked, &surrendered, &reset]), [401, 401, 200]);
    let unused = client.consent(&machine);
    machine.cli(&["owner", "reset", "--yes"]);
    assert_eq!(
        (
            client.chat(&reset).status(),
            &client.refresh(&reset)["error"]
        ),
        (401, &json!("invalid_grant"))
    );
    assert_eq!(
        client.exchange(&unused, &[]).json()["error"],
        "invalid_grant"
    );
    let owner: Value = serde_json::from_str(&machine.read("../state/owner.json")).unwrap();
    assert_eq!(
        Chat::new(
            &format!("{}/mcp/{}", client.base, owner["key"].as_str().unwrap()),
            "key"
        )
        .status(),
        404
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
fn the_url_with_the_key_names_no_authorization_server_and_says_the_same_of_any_key() {
    let (machine, client) = server(Machine::new());
    let url = machine.cli(&["url"]);
    for key in [url.rsplit('/').next().unwrap(), "lak_wrong"] {
        let answer = get(&format!(
            "{}/.well-known/oauth-protected-resource/mcp/{key}",
            client.base
        ));
        let resource = format!("{}/mcp/{key}", client.base);
        let expected = json!({ "resource": resource, "resource_name": "Longarm", "authorization_servers": [], "scopes_supported": [] });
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
