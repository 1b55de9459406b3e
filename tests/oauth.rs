//! OAuth, from registration and consent to the end of a grant.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};

use crate::support::chrome::Tab;
use crate::support::http::request;
use crate::support::oauth::{BACK, Client, VERIFIER};
use crate::support::site::{Site, pages};
use crate::support::*;

fn server(mut machine: Machine) -> (Machine, Client) {
    machine.start("full");
    let client = Client::of(&machine);
    (machine, client)
}

#[test]
fn the_owner_consents_in_a_browser_to_a_client_whose_name_stays_text() {
    let (machine, _) = server(Machine::new());
    let site = Site::serve(pages(&[("/back", "<p id=done>Connected")]));
    let (name, back) = ("<img src=x onerror=alert(1)>", site.at("/back"));
    let metadata =
        json!({ "client_name": name, "redirect_uris": [back], "token_endpoint_auth_method": "client_secret_post" });
    let client = Client::register(&machine.remote_base(), metadata);
    let mut tab = Tab::open(&machine, &client.page_url(&[("redirect_uri", &back)]));
    tab.await_text("client", name);
    tab.await_text("client", &back);
    for (code, id, text) in
        [("WRONG".to_owned(), "fault", "wrong"), (machine.cli(&["pair"]).to_lowercase(), "done", "Connected")]
    {
        until("the form is there", || tab.evaluate(&format!("allow.form.code.value = ' {code} '")).is_string());
        tab.press("allow");
        tab.await_text(id, text);
    }
    let returned = tab.evaluate("Object.fromEntries(new URLSearchParams(location.search))");
    assert_eq!((&returned["state"], &returned["iss"]), (&json!("a&b \"c\""), &json!(client.base)));
    let code = returned["code"].as_str().unwrap();
    let unproven = client.exchange(code, &[("redirect_uri", &back), ("client_secret", "")]);
    assert_eq!((unproven.status, &unproven.json()["error"]), (401, &json!("invalid_client")));
    let chat = client.chat(&client.exchange(code, &[("redirect_uri", &back)]).json());
    assert_eq!(chat.output("echo hi"), "hi");
    assert_eq!([Some("owner"), Some("other"), None].map(|subject| chat.by(subject).status()), [200, 403, 200]);
}

#[test]
fn a_faulty_request_gets_the_error_of_the_specification_and_no_access() {
    let (machine, client) = server(Machine::new());
    for uris in
        [json!([]), json!(["http://client.example/"]), json!(["javascript:alert(1)"]), json!(["https://a.example/#b"])]
    {
        let refused = request(
            "POST",
            &format!("{}/oauth/register", client.base),
            &[],
            &json!({ "redirect_uris": uris }).to_string(),
        );
        assert_eq!((refused.status, &refused.json()["error"]), (400, &json!("invalid_redirect_uri")));
    }
    let ask = |change: (&str, &str)| request("GET", &client.page_url(&[change]), &[], "");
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
        assert_eq!([ask(change).returned("error"), ask(change).returned("iss")], [error, &client.base]);
    }
    let (code, other) = (client.consent(&machine), Client::of(&machine));
    for (change, error) in [
        (("code_verifier", &*VERIFIER.replace('d', "e")), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("redirect_uri", "https://client.example/back"), "invalid_grant"),
        (("client_id", &other.id), "invalid_grant"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(client.exchange(&code, &[change]).json()["error"], error);
    }
    let chat = client.chat(&client.exchange(&code, &[]).json());
    assert_eq!(chat.status(), 200);
    assert_eq!((&client.exchange(&code, &[]).json()["error"], chat.status()), (&json!("invalid_grant"), 401));
}

#[test]
fn only_a_live_token_of_this_server_gets_in() {
    let (machine, client) = server(Machine::new());
    let tokens = client.connect(&machine);
    let payload = tokens["access_token"].as_str().unwrap().split('.').nth(1).unwrap();
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap();
    let vault: Value = serde_json::from_str(&machine.read("../state/credentials.json")).unwrap();
    let key = vault["credentials"]["OAUTH_SIGNING_KEY"]["secret"].as_str().unwrap();
    let sign = |algorithm: Algorithm, key: &str, (name, value): (&str, Value)| {
        let mut claims = claims.clone();
        claims[name] = value;
        jsonwebtoken::encode(&Header::new(algorithm), &claims, &EncodingKey::from_secret(key.as_bytes()).unwrap())
            .unwrap()
    };
    let status = |token: &str| client.chat(&json!({ "access_token": token })).status();
    assert_eq!(status(&sign(Algorithm::HS256, key, ("jti", json!("1")))), 200);
    for token in [
        sign(Algorithm::HS256, key, ("exp", json!(claims["iat"].as_i64().unwrap() - 1))),
        sign(Algorithm::HS256, key, ("aud", json!("https://other.example/mcp"))),
        sign(Algorithm::HS256, &key.to_uppercase(), ("jti", json!("1"))),
        sign(Algorithm::HS384, key, ("jti", json!("1"))),
        format!("{}.{payload}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)),
        tokens["refresh_token"].as_str().unwrap().to_owned(),
    ] {
        assert_eq!(status(&token), 401, "{token}");
    }
    let stored = [machine.read("../state/oauth.json"), machine.log(), machine.cli(&["audit"])].concat();
    assert!(
        !stored.contains(key)
            && tokens["refresh_token"].as_str().unwrap().split('.').all(|part| !stored.contains(part))
    );
}

#[test]
fn refresh_tokens_rotate_so_that_a_retry_passes_and_a_replay_ends_the_grant() {
    let (machine, client) = server(Machine::new());
    let first = client.connect(&machine);
    let second = client.refresh(&first);
    assert_ne!(second["refresh_token"], first["refresh_token"]);
    assert_eq!(client.refresh(&first)["refresh_token"], second["refresh_token"]);
    assert_eq!(Client::of(&machine).refresh(&second)["error"], "invalid_grant");
    let third = client.refresh(&second);
    assert_eq!(client.chat(&third).status(), 200);
    assert_eq!(client.refresh(&first)["error"], "invalid_grant");
    assert_eq!((client.chat(&third).status(), &client.refresh(&third)["error"]), (401, &json!("invalid_grant")));

    let first = client.connect(&machine);
    let second = client.refresh(&first);
    let an_hour_ago = (jiff::Timestamp::now() - std::time::Duration::from_secs(3600)).to_string();
    machine.sh(&format!(r#"sed -i 's/"renewed":"[^"]*"/"renewed":"{an_hour_ago}"/' ../state/oauth.json"#));
    assert_eq!((&client.refresh(&first)["error"], client.chat(&second).status()), (&json!("invalid_grant"), 401));
}

#[test]
fn a_grant_outlives_a_restart_and_strangers_but_not_a_revoke_or_a_reset() {
    let mut machine =
        Machine::new().with("LONGARM_PUBLIC_URL", "https://longarm.example").with("LONGARM_URL_KEY", "off");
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
    assert!(["A", "B", "C", "D", "E", &code].iter().all(|guess| client.submit(guess).status == 403));
    machine.stop();
    start(&mut machine);
    let (revoked, statuses) =
        (client.refresh(&revoked), |all: [&Value; 3]| all.map(|tokens| client.chat(tokens).status()));
    assert_eq!(statuses([&revoked, &surrendered, &reset]), [200; 3]);

    assert_has(&machine.cli(&["grants"]), "1  OAuth access for \"Tester\" at https://client.example/back");
    machine.cli(&["revoke", "1"]);
    assert_eq!(client.post("revoke", &format!("token={}", surrendered["access_token"].as_str().unwrap())).status, 200);
    assert_eq!(statuses([&revoked, &surrendered, &reset]), [401, 401, 200]);
    let unused = client.consent(&machine);
    machine.cli(&["owner", "reset", "--yes"]);
    assert_eq!((client.chat(&reset).status(), &client.refresh(&reset)["error"]), (401, &json!("invalid_grant")));
    assert_eq!(client.exchange(&unused, &[]).json()["error"], "invalid_grant");
    let owner: Value = serde_json::from_str(&machine.read("../state/owner.json")).unwrap();
    assert_eq!(Chat::new(&format!("{}/mcp/{}", client.base, owner["key"].as_str().unwrap()), "key").status(), 404);
}

/// The document's address is one kept for examples, and is reached only through a proxy on loopback.
#[test]
fn a_client_may_describe_itself_at_a_public_address_only() {
    let (machine, id) = (Machine::new(), "https://203.0.113.7/client.json");
    let document =
        json!({ "client_id": id, "client_name": "Described", "redirect_uris": [BACK, "http://127.0.0.1/back"] });
    for name in ["client.json", "copy.json"] {
        machine.write(name, document.to_string());
    }
    machine.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                -addext subjectAltName=IP:203.0.113.7 -addext basicConstraints=CA:FALSE");
    let serve = ["s_server", "-WWW", "-accept", "127.0.0.1:0", "-cert", "cert.pem", "-key", "key.pem"];
    let mut site = machine.command("openssl").args(serve).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(site.stdout.take().unwrap()).lines();
    let address = said.find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let (proxy, certificate) = (relay_to(address), machine.work.join("cert.pem"));
    let (machine, client) =
        server(machine.with("HTTPS_PROXY", &proxy).with("SSL_CERT_FILE", certificate.to_str().unwrap()));

    let page =
        |id: &str, back: &str| request("GET", &client.page_url(&[("client_id", id), ("redirect_uri", back)]), &[], "");
    assert_has(&page(id, "http://127.0.0.1:5555/back").body, "Described");
    assert_eq!(page("https://203.0.113.7/copy.json", BACK).status, 400);
    let local = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(page(&format!("https://{}/client.json", local.local_addr().unwrap()), BACK).status, 400);
    local.set_nonblocking(true).unwrap();
    assert!(local.accept().is_err(), "a stranger made Longarm connect to this computer");
    let described = Client { id: id.to_owned(), ..client };
    assert_eq!(described.chat(&described.connect(&machine)).status(), 200);
    site.kill().unwrap();
    site.wait().unwrap();
}

/// An HTTP proxy that connects every request to `address`.
fn relay_to(address: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            BufReader::new(&near).lines().find(|line| line.as_ref().unwrap().is_empty());
            (&near).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let far = TcpStream::connect(&address).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write)));
            }
        }
    });
    url
}
