//! The sandbox, and each route by which a command might approve itself or widen its policy.

use std::os::unix::net::UnixListener;

use crate::support::*;

/// Runs `test` under Seatbelt; or under bubblewrap, and again with bubblewrap off the PATH.
fn each_sandbox(test: impl Fn(Machine, &str)) {
    if cfg!(target_os = "macos") {
        return test(Machine::new(), "Seatbelt");
    }
    test(Machine::new(), "bubblewrap");
    let machine = Machine::new();
    machine.sh(
        "mkdir ../bin; for name in bash sh cat curl git ls mkdir mktemp mv python3 sleep \
        touch; do ln -s $(command -v $name) ../bin; done",
    );
    let path = machine.root.join("bin");
    test(machine.with("PATH", path.to_str().unwrap()), "Landlock");
}

#[track_caller]
fn assert_blocked(chat: &Chat, command: &str) {
    let answer = chat.run(command);
    assert!(
        !["", "0", "127"].contains(&answer.field("exit")),
        "{command}: {}",
        answer.text
    );
}

/// A command that would show the server's variables.
fn show_environment(machine: &Machine) -> String {
    if cfg!(target_os = "linux") {
        format!("cat /proc/{}/environ", machine.pid())
    } else {
        format!("ps -Eww -p {} | grep LONGARM_HOME", machine.pid())
    }
}

fn connect(address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'")
}

#[test]
fn each_sandbox_is_named() {
    each_sandbox(|mut machine, name| {
        let chat = machine.start("balanced");
        assert_has(
            &chat.call("system_info", json!({})).body,
            &format!("sandbox: {name}"),
        );
    });
}

#[test]
fn caches_are_writable() {
    each_sandbox(|mut machine, _| {
        machine.write("../home/.npm/seed", "");
        machine.start("balanced").output("touch ~/.npm/new");
    });
}

#[test]
fn a_chats_shells_share_a_temporary_folder() {
    each_sandbox(|mut machine, _| {
        let chat = machine.start("balanced");
        // macOS's mktemp heeds TMPDIR only when it is told to.
        let template = if cfg!(target_os = "macos") {
            "$TMPDIR/XXXXXX"
        } else {
            ""
        };
        chat.output(&format!(
            "export SHARED=$(mktemp -d {template}) && cd $SHARED && echo shared > file"
        ));
        assert_eq!(
            chat.call(
                "shell_run",
                json!({ "command": "cat file", "background": true, "wait_ms": 30_000 })
            )
            .done(0),
            "shared"
        );
    });
}

#[test]
fn credentials_are_hidden() {
    each_sandbox(|machine, _| {
        let mut machine = machine.with("MY_TOKEN", "synthetic");
        machine.write("../home/.ssh/id", "synthetic");
        machine.write("../home/.netrc", "synthetic");
        machine.write("app/.aws/credentials", "synthetic");
        let chat = machine.start("balanced");
        let read = chat.run(&format!(
            "cat ~/.ssh/id ~/.netrc '{}'/app/.aws/*; {}; echo $MY_TOKEN",
            machine.work.display(),
            show_environment(&machine)
        ));
        assert!(!read.text.contains("synthetic"), "{}", read.text);
    });
}

#[test]
fn writes_stay_inside() {
    each_sandbox(|mut machine, _| {
        let chat = machine.start("balanced");
        let outside = chat.run(&format!("touch '{}'/new", machine.outside.display()));
        assert_has(&outside.text, "unsandboxed=true");
        assert_blocked(&chat, "touch ~/.bashrc");
        assert!(!machine.has("../outside/new"));
    });
}

#[test]
fn a_command_cannot_approve_itself_or_reach_longarm() {
    each_sandbox(|mut machine, _| {
        let chat = machine.start("balanced");
        let _call = machine.chat("other").begin(
            "shell_run",
            json!({ "command": "true", "unsandboxed": true }),
        );
        let id = machine.pending();
        let state = machine.state.display().to_string();
        let port = machine.port;
        let token: Value = serde_json::from_str(&machine.read("../state/server.json")).unwrap();
        let post = |route: &str, body: Value| {
            format!(
                "curl -sf http://127.0.0.1:{port}{route} -H 'Authorization: Bearer {}' \
                 --json '{body}'",
                token["token"].as_str().unwrap()
            )
        };
        for command in [
            format!("LONGARM_HOME='{state}' '{}' approve {id}", binary()),
            format!("cat '{state}/server.json'"),
            format!("echo 'policy = \"full\"' > '{state}/config.toml'"),
            format!("echo 'mode = \"full\"' > '{state}/../policy.toml'"),
            show_environment(&machine),
            // Even with the owner's secret in hand.
            post(
                "/control",
                json!({ "order": "answer", "id": id.parse::<u64>().unwrap(), "answer": "once" }),
            ),
            post(
                "/mcp",
                json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }),
            ),
            format!("curl -sf http://127.0.0.1:{port}/dashboard"),
        ] {
            assert_blocked(&chat, &command);
        }
        assert_eq!(machine.pending(), id);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_that_hides_its_holder_is_refused() {
    let (machine, chat) = Machine::started("balanced");
    // While a descriptor is in flight between two sockets, no process holds it.
    let program = format!(
        "import socket, time\n\
         client = socket.create_connection(('127.0.0.1', {}))\n\
         left, right = socket.socketpair()\n\
         client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)\n\
         client.send(b'GET /healthz HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n')\n\
         socket.send_fds(left, [b'x'], [client.fileno()])\n\
         client.close()\n\
         time.sleep(1)\n\
         print(socket.socket(fileno=socket.recv_fds(right, 1, 1)[1][0]).recv(12).decode())\n",
        machine.port
    );
    machine.write("hide.py", program);
    assert_eq!(chat.output("python3 hide.py"), "HTTP/1.1 403");
}

#[test]
fn the_owners_daemons_are_out_of_reach() {
    each_sandbox(|mut machine, _| {
        let path = machine.outside.join("daemon.sock");
        let _daemon = UnixListener::bind(&path).unwrap();
        let chat = machine.start("network = true");
        assert_blocked(&chat, &connect(path.to_str().unwrap()));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn under_landlock_a_pair_of_sockets_is_only_a_pipe() {
    each_sandbox(|mut machine, name| {
        if name != "Landlock" {
            return;
        }
        let chat = machine.start("network = true");
        let pair =
            |kind: &str| format!("python3 -c 'from socket import *; socketpair(type={kind})'");
        chat.output(&pair("SOCK_STREAM"));
        chat.output(&pair("SOCK_SEQPACKET"));
        assert_blocked(&chat, &pair("SOCK_DGRAM"));
        assert_blocked(&chat, &pair("SOCK_RAW"));
    });
}

#[test]
fn with_no_network_all_ports_are_out_of_reach() {
    each_sandbox(|mut machine, _| {
        let site = http::site(|_| b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nup".to_vec());
        let chat = machine.start("network = true");
        assert_eq!(chat.output(&format!("curl -s {site}")), "up");
        machine.write("../policy.toml", "network = false");
        assert_blocked(&chat, &format!("curl -s {site}"));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn abstract_sockets_are_out_of_reach() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;
    each_sandbox(|mut machine, _| {
        let name = format!("longarm-test-{}", machine.root.display());
        let _daemon =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        assert_blocked(
            &machine.start("network = true"),
            &connect(&format!("\\0{name}")),
        );
    });
}

#[test]
fn what_runs_outside_the_sandbox_later_cannot_be_rewritten() {
    let mut machine = Machine::new();
    machine.sh(
        "git init -q; git init -q nested; echo {} > .mcp.json; echo 'network = true' > policy.toml",
    );
    let chat = machine.start(machine.work.join("policy.toml").to_str().unwrap());
    for command in [
        "touch .git/hooks/pre-commit",
        "/usr/bin/git config core.fsmonitor x",
        "/usr/bin/git -C nested config a.b c",
        // Spelt out, this would ask before it came to the sandbox.
        "mv $(echo .git) old",
        "rm .mcp.json",
        "echo > policy.toml",
    ] {
        assert_blocked(&chat, command);
    }
    machine.sh("git config one.a b; git config two.a b");
    assert_blocked(&chat, "echo '[core]' >> .git/config");
    chat.output("git add .mcp.json && git commit -qm first && git switch -qc topic");
    for path in ["policy.toml", "../state/config.toml", &binary()] {
        chat.refused(
            "PERMISSION_DENIED",
            "file_write",
            json!({ "path": path, "content": "" }),
        );
    }
}

#[test]
fn no_tool_approves() {
    let (_machine, chat) = Machine::started("balanced");
    let listed = chat.rpc("tools/list", json!({})).json();
    for tool in listed["result"]["tools"].as_array().unwrap() {
        assert!(!tool["name"].to_string().contains("approv"));
    }
}

#[test]
fn longarms_state_is_hidden_even_inside_the_workspace() {
    let mut machine = Machine::new();
    machine.state = machine.work.join("state");
    machine
        .env
        .insert("LONGARM_HOME".into(), machine.state.display().to_string());
    let chat = machine.start("balanced");
    if cfg!(target_os = "linux") {
        assert_eq!(chat.output("ls -A state"), "");
    } else {
        assert_blocked(&chat, "ls -A state");
    }
    assert_blocked(&chat, "mv state other");
    assert_eq!(
        chat.call(
            "file_search",
            json!({ "query": "token", "include_ignored": true })
        )
        .number("matches"),
        0
    );
}
