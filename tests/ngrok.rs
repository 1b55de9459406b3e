//! The main job, through the real ngrok SDK and a loopback edge.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::atomic::Ordering;

use crate::support::edge::Edge;
use crate::support::*;

const TOKEN: &str = "synthetic_2abcDEFghiJKL";

fn behind(edge: &Edge) -> Machine {
    Machine::new()
        .with("LONGARM_TUNNEL", "auto")
        .with("NGROK_AUTHTOKEN", TOKEN)
        .with("LONGARM_NGROK_SERVER", &edge.agent_url)
}

fn await_tunnel(machine: &Machine, text: &str) {
    until(text, || machine.cli(&["status"]).contains(text));
}

#[test]
fn a_remote_chat_works_as_the_owner() {
    let edge = Edge::start();
    let mut machine = behind(&edge);
    machine.write("notes.txt", "one\ntwö\n");
    machine.start(BALANCED);
    let chat = Chat::new(&machine.cli(&["url"]), "remote");
    assert_eq!(chat.output("cat notes.txt"), "one\ntwö");
    assert_eq!(chat.by(Some("stranger")).status(), 403);
    chat.call(
        "apply_patch",
        patch(&["*** Update File: notes.txt", "@@", "-twö", "+thrée"]),
    );
    // Each end is reported, however the console's frames fall.
    for _ in 0..20 {
        assert_eq!(chat.output("cat notes.txt"), "one\nthrée");
    }
    assert_eq!(machine.audit()[0]["entrance"], "ngrok");
}

#[cfg(unix)]
#[test]
fn a_remote_chat_fixes_a_bug() {
    let edge = Edge::start();
    let mut machine = behind(&edge);
    machine.write("calc.py", "def add(a, b):\n    return a - b\n");
    machine.write(
        "check.py",
        "from calc import add\nassert add(2, 2) == 4, 'add is wrong'\n",
    );
    machine.sh("git init -q");
    machine.start("balanced");
    let url = machine.cli(&["url"]);
    until("the URL is printed", || machine.log().contains(&url));
    let chat = Chat::new(&url, "remote");
    assert_has(
        &chat.rpc("server/discover", json!({})).json()["result"]["supportedVersions"].to_string(),
        chat::MODERN,
    );
    assert_has(&chat.run("python3 -B check.py").done(1), "add is wrong");
    chat.call(
        "apply_patch",
        patch(&[
            "*** Update File: calc.py",
            "@@",
            "-    return a - b",
            "+    return a + b",
        ]),
    );
    assert_eq!(
        chat.output(
            "python3 -B check.py && git add . && git commit -qm fix && git log --format=%s"
        ),
        "fix"
    );
    assert_eq!(chat.by(Some("stranger")).status(), 403);
    assert_eq!(machine.audit()[0]["entrance"], "ngrok");
}

/// A server whose tunnel is up, and the tunnel's base URL.
fn connected(edge: &Edge) -> (Machine, String) {
    let mut machine = behind(edge).with("NGROK_URL", "https://mine.example/");
    machine.start("balanced");
    let base = machine.remote_base();
    (machine, base)
}

#[test]
fn the_owners_routes_are_not_served_through_the_tunnel() {
    let edge = Edge::start();
    let (_machine, base) = connected(&edge);
    for route in ["/healthz", "/control", "/dashboard"] {
        assert_eq!(
            http::request("GET", &format!("{base}{route}"), &[], "").status,
            404,
            "{route}"
        );
    }
}

#[test]
fn oauth_works_at_the_tunnels_address() {
    let edge = Edge::start();
    let (machine, base) = connected(&edge);
    let client = oauth::Client::of(&machine);
    assert_eq!(client.chat(&client.connect(&machine)).status(), 200);
    let resource = http::request(
        "GET",
        &format!("{base}/.well-known/oauth-protected-resource"),
        &[("Host", "a.example")],
        "",
    );
    assert_eq!(resource.json()["resource"], format!("{base}/mcp"));
}

#[test]
fn the_tunnel_is_opened_with_the_owners_settings() {
    let edge = Edge::start();
    let (_machine, _) = connected(&edge);
    until("the agent binds", || !edge.shared.binds.lock().is_empty());
    let auth = edge.shared.auths.lock()[0].clone();
    let bind = edge.shared.binds.lock()[0].clone();
    assert_eq!(
        (
            &auth["Extra"]["AuthToken"],
            &bind["ForwardsTo"],
            &bind["Opts"]["Domain"]
        ),
        (&json!(TOKEN), &json!("longarm"), &json!("mine.example"))
    );
    assert_eq!(
        bind["Opts"]["TrafficPolicy"],
        include_str!("../policies/ngrok.yml")
    );
}

#[test]
fn the_tunnel_comes_back_however_its_connection_is_lost() {
    let edge = Edge::start();
    let mut machine = behind(&edge);
    let local = machine.start("full");
    let chat = Chat::new(&machine.cli(&["url"]), "remote");
    chat.output("mkdir kept; cd kept");
    for (round, fault) in [&edge.shared.cut, &edge.shared.reset, &edge.shared.mute]
        .into_iter()
        .enumerate()
    {
        fault.notify_one();
        assert_eq!(local.output("echo unaffected"), "unaffected");
        until("the agent binds again", || {
            edge.shared.binds.lock().len() == round + 2
        });
        await_tunnel(&machine, "connected at");
        assert!(chat.run("echo again").field("cwd").ends_with("kept"));
    }
}

#[test]
fn an_endpoint_that_is_held_for_our_own_lost_session_blames_no_other_agent() {
    let edge = Edge::start();
    let mut machine = behind(&edge);
    machine.start("full");
    await_tunnel(&machine, "connected at");
    edge.shared.forgets_sessions.store(true, Ordering::SeqCst);
    edge.shared.reset.notify_one();
    await_tunnel(&machine, "Longarm's own last connection");
    *edge.shared.holder.lock() = None;
    await_tunnel(&machine, "connected at");
    assert!(
        !machine.log().contains("domain is in use"),
        "{}",
        machine.log()
    );
    assert_eq!(
        edge.shared.auths.lock()[0]["Extra"]["ClientType"],
        "ngrok-rust"
    );
}

#[test]
fn ngrok_is_reached_through_the_owners_proxy() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut machine = behind(&Edge::start())
        .with("LONGARM_NGROK_SERVER", "https://127.0.0.1:9")
        .with(
            "HTTPS_PROXY",
            &format!("http://me:secret@{}", proxy.local_addr().unwrap()),
        );
    machine.start("full");
    let answer = |status: &str| {
        let mut client = BufReader::new(proxy.accept().unwrap().0);
        let head: Vec<String> = client
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        assert_eq!(head[0], "CONNECT 127.0.0.1:9 HTTP/1.1");
        assert_has(&head.concat(), "Basic bWU6c2VjcmV0");
        write!(client.get_mut(), "HTTP/1.1 {status}\r\n\r\n").unwrap();
        client
    };
    answer("403 Forbidden");
    await_tunnel(&machine, "the proxy 127.0.0.1");
    const TLS_HANDSHAKE: u8 = 22;
    assert_eq!(
        answer("200 OK").bytes().next().unwrap().unwrap(),
        TLS_HANDSHAKE
    );
}

#[test]
fn each_refusal_gets_its_remedy() {
    for (refuse, error, remedy) in [
        (
            Edge::refuse_token as fn(&Edge, &str),
            format!("Your authtoken: {TOKEN}\n\nERR_NGROK_107"),
            "refused the token",
        ),
        (
            Edge::refuse_listener,
            "The endpoint is already online.\n\nERR_NGROK_334".to_owned(),
            "domain is in use",
        ),
        (
            Edge::refuse_listener,
            "Monthly bandwidth reached.\n\nERR_NGROK_725".to_owned(),
            "quota is spent",
        ),
    ] {
        let edge = Edge::start();
        refuse(&edge, &error);
        let mut machine = behind(&edge);
        let local = machine.start("full");
        await_tunnel(&machine, remedy);
        until("the remedy is printed", || machine.log().contains(remedy));
        assert!(!(machine.log() + &machine.cli(&["status"])).contains(TOKEN));
        assert_eq!(local.status(), 200);
    }
}

#[test]
fn the_token_is_found_in_ngroks_own_file() {
    let edge = Edge::start();
    let mut machine = behind(&edge).with("NGROK_AUTHTOKEN", "");
    let file = machine.write(
        "../home/.ngrok2/ngrok.yml",
        "version: \"3\"\r\nagent:\r\n  authtoken: from_file\r\n",
    );
    let chat = machine.start("full");
    until("the agent binds", || !edge.shared.binds.lock().is_empty());
    assert_eq!(
        edge.shared.auths.lock()[0]["Extra"]["AuthToken"],
        "from_file"
    );
    chat.refused("PERMISSION_DENIED", "file_read", json!({ "path": file }));
}

#[test]
fn the_traffic_policy_can_be_off() {
    let edge = Edge::start();
    let mut machine = behind(&edge).with("LONGARM_NGROK_POLICY", "off");
    machine.start("full");
    until("the agent binds", || !edge.shared.binds.lock().is_empty());
    assert_eq!(
        edge.shared.binds.lock()[0]["Opts"]["TrafficPolicy"],
        Value::Null
    );
}

#[test]
fn restart_brings_up_the_tunnel_that_a_bridges_server_goes_without() {
    let edge = Edge::start();
    let machine = behind(&edge).with("LONGARM_CHROME", "no-such-browser");
    let mut bridge = bridge::Bridge::open(&machine, &machine.work);
    bridge.attempt("file_list", json!({}));
    for verb in ["url", "doctor"] {
        assert_has(
            &machine.cli_error(&[verb]),
            "`longarm restart` brings it up",
        );
    }
    machine.cli(&["restart"]);
    await_tunnel(&machine, "connected at");
}
