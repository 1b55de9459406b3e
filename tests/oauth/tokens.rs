//! Access tokens, refresh tokens, and how a grant ends.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};

use super::server;
use crate::support::oauth::{BACK, Client, SIGNING_KEY};
use crate::support::*;

/// The middle part of the access token.
fn payload(tokens: &Value) -> &str {
    let token = tokens["access_token"].as_str().unwrap();
    token.split('.').nth(1).unwrap()
}

fn claims(tokens: &Value) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload(tokens)).unwrap()).unwrap()
}

#[test]
fn an_access_token_lasts_thirty_days() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    let claims = claims(&tokens);
    let lifetime = claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap();
    assert_eq!(
        (lifetime, &tokens["expires_in"]),
        (30 * 24 * 60 * 60, &json!(lifetime))
    );
}

#[test]
fn only_a_live_token_of_this_server_gets_in() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    let payload = payload(&tokens);
    let claims = claims(&tokens);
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
}

#[test]
fn no_record_holds_a_secret() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    let refresh_token = tokens["refresh_token"].as_str().unwrap();
    assert_eq!(client.chat(&tokens).status(), 200);
    let mistaken = client.chat(&json!({ "access_token": refresh_token }));
    assert_eq!(mistaken.status(), 401);
    let stored = [
        machine.read("../state/oauth.json"),
        machine.log(),
        machine.cli(&["audit"]),
    ]
    .concat();
    assert!(!stored.contains(SIGNING_KEY));
    assert!(refresh_token.split('.').all(|part| !stored.contains(part)));
}

#[test]
fn a_refresh_that_is_retried_gets_the_same_new_token() {
    let (machine, client) = server(Machine::new());
    let first = client.connect(&machine);
    let second = client.refresh(&first);
    assert_ne!(second["refresh_token"], first["refresh_token"]);
    assert_eq!(
        client.refresh(&first)["refresh_token"],
        second["refresh_token"]
    );
}

#[test]
fn a_refresh_token_is_for_its_own_client_alone() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    assert_eq!(
        Client::of(&machine).refresh(&tokens)["error"],
        "invalid_grant"
    );
    assert_eq!(client.chat(&client.refresh(&tokens)).status(), 200);
}

#[test]
fn an_older_refresh_token_ends_the_grant() {
    let (machine, client) = server(Machine::new());
    let first = client.connect(&machine);
    let second = client.refresh(&first);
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
}

#[test]
fn a_late_retry_of_a_refresh_ends_the_grant() {
    let (machine, client) = server(Machine::new());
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

/// A server that takes OAuth alone, at an address that a restart keeps.
fn server_with_a_fixed_address() -> (Machine, Client) {
    let port = http::free_port();
    let mut machine = Machine::new()
        .with_signing_key()
        .with("LONGARM_PUBLIC_URL", "https://longarm.example")
        .with("LONGARM_URL_KEY", "off")
        .with("LONGARM_PROXY_PORT", &port);
    machine.launch(machine.command(BINARY));
    assert_eq!(machine.cli(&["url"]), "https://longarm.example/mcp");
    let client = Client::register(
        &format!("http://127.0.0.1:{port}"),
        json!({ "client_name": "Tester", "redirect_uris": [BACK] }),
    );
    (machine, client)
}

#[test]
fn wrong_guesses_spend_the_pairing_code_but_no_grant() {
    let (machine, client) = server_with_a_fixed_address();
    let tokens = client.connect(&machine);
    let code = machine.cli(&["pair"]);
    for guess in ["A", "B", "C", "D", "E", &code] {
        assert_eq!(client.submit(guess).status, 403);
    }
    assert_eq!(client.chat(&tokens).status(), 200);
}

#[test]
fn a_grant_outlives_a_restart() {
    let (mut machine, client) = server_with_a_fixed_address();
    let tokens = client.connect(&machine);
    machine.stop();
    machine.launch(machine.command(BINARY));
    assert_eq!(client.chat(&tokens).status(), 200);
    assert_eq!(client.chat(&client.refresh(&tokens)).status(), 200);
}

#[test]
fn either_side_can_end_one_grant() {
    let (machine, client) = server_with_a_fixed_address();
    let [revoked, surrendered, kept] = [(); 3].map(|()| client.connect(&machine));
    assert_has(
        &machine.cli(&["grants"]),
        "1  OAuth access for \"Tester\" at https://client.example/back",
    );
    machine.cli(&["revoke", "1"]);
    let form = format!("token={}", surrendered["access_token"].as_str().unwrap());
    assert_eq!(client.post("revoke", &form).status, 200);
    let statuses = [revoked, surrendered, kept].map(|tokens| client.chat(&tokens).status());
    assert_eq!(statuses, [401, 401, 200]);
}

#[test]
fn a_reset_of_the_owner_leaves_no_way_in() {
    let (machine, client) = server_with_a_fixed_address();
    let reset = client.connect(&machine);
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
fn a_damaged_file_of_grants_hides_no_other_grant() {
    let (machine, _client) = server(Machine::new());
    let file = machine.write("../outside/shared/a.txt", "");
    machine.cli(&["allow", file.parent().unwrap().to_str().unwrap()]);
    machine.write("../state/oauth.json", "{");
    assert_has_all(
        &machine.cli(&["grants"]),
        &["the folder", "Some grants are not listed", "oauth.json"],
    );
    assert_has(&machine.cli_error(&["revoke", "999"]), "oauth.json");
}
