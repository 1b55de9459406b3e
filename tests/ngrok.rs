//! The main job, through the real ngrok SDK and a loopback edge.

use crate::support::chat::MODERN;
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
fn a_remote_chat_becomes_the_owner_and_fixes_a_bug() {
    let edge = Edge::start();
    let mut machine = behind(&edge).with("NGROK_URL", "https://mine.example/");
    machine.write("calc.py", "def add(a, b):\n    return a - b\n");
    machine.write("check.py", "from calc import add\nassert add(2, 2) == 4, 'add is wrong'\n");
    machine.sh("git init -q");
    machine.start("balanced");
    let url = machine.cli(&["url"]);
    until("the URL is printed", || machine.log().contains(&url));
    let chat = Chat::new(&url, "remote");
    assert_has(&chat.rpc("server/discover", json!({})).json()["result"]["supportedVersions"].to_string(), MODERN);
    assert_has(&chat.run("python3 -B check.py").done(1), "add is wrong");
    chat.call("apply_patch", patch(&["*** Update File: calc.py", "@@", "-    return a - b", "+    return a + b"]));
    assert_eq!(chat.output("python3 -B check.py && git add . && git commit -qm fix && git log --format=%s"), "fix");
    assert_eq!(chat.by(Some("stranger")).status(), 403);
    assert_eq!(machine.audit()[0]["entrance"], "ngrok");
    let base = url.split("/mcp/").next().unwrap();
    for route in ["/healthz", "/control", "/dashboard"] {
        assert_eq!(http::request("GET", &format!("{base}{route}"), &[], "").status, 404, "{route}");
    }

    let client = oauth::Client::of(&machine);
    assert_eq!(client.chat(&client.connect(&machine)).status(), 200);
    let resource =
        http::request("GET", &format!("{base}/.well-known/oauth-protected-resource"), &[("Host", "a.example")], "");
    assert_eq!(resource.json()["resource"], format!("{base}/mcp"));

    let (auth, bind) = (edge.shared.auths.lock()[0].clone(), edge.shared.binds.lock()[0].clone());
    assert_eq!(
        (&auth["Extra"]["AuthToken"], &bind["ForwardsTo"], &bind["Opts"]["Domain"]),
        (&json!(TOKEN), &json!("longarm"), &json!("mine.example"))
    );
    assert_eq!(bind["Opts"]["TrafficPolicy"], include_str!("../policies/ngrok.yml"));
}

#[test]
fn the_tunnel_comes_back_after_a_dropped_and_a_silent_connection() {
    let edge = Edge::start();
    let mut machine = behind(&edge);
    let local = machine.start("full");
    let chat = Chat::new(&machine.cli(&["url"]), "remote");
    chat.output("KEPT=yes");
    for (round, fault) in [&edge.shared.cut, &edge.shared.mute].into_iter().enumerate() {
        fault.notify_one();
        assert_eq!(local.output("echo unaffected"), "unaffected");
        until("the agent binds again", || edge.shared.binds.lock().len() == round + 2);
        await_tunnel(&machine, "connected at");
        assert_eq!(chat.output("echo $KEPT"), "yes");
    }
}

#[test]
fn each_refusal_gets_its_remedy() {
    for (refuse, error, remedy) in [
        (
            Edge::refuse_token as fn(&Edge, &str),
            format!("Your authtoken: {TOKEN}\n\nERR_NGROK_107"),
            "refused the token",
        ),
        (Edge::refuse_listener, "The endpoint is already online.\n\nERR_NGROK_334".to_owned(), "domain is in use"),
        (Edge::refuse_listener, "Monthly bandwidth reached.\n\nERR_NGROK_725".to_owned(), "quota is spent"),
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
fn the_token_is_found_in_ngroks_own_file_and_the_traffic_policy_can_be_off() {
    let edge = Edge::start();
    let mut machine = behind(&edge).with("NGROK_AUTHTOKEN", "").with("LONGARM_NGROK_POLICY", "off");
    machine.write("../home/.config/ngrok/ngrok.yml", "version: \"3\"\r\nagent:\r\n  authtoken: from_file\r\n");
    let chat = machine.start("full");
    until("the agent binds", || !edge.shared.binds.lock().is_empty());
    assert_eq!(edge.shared.auths.lock()[0]["Extra"]["AuthToken"], "from_file");
    assert_eq!(edge.shared.binds.lock()[0]["Opts"]["TrafficPolicy"], Value::Null);
    chat.refused("PERMISSION_DENIED", "file_read", json!({ "path": "~/.config/ngrok/ngrok.yml" }));
}
