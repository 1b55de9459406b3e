//! What the link to another machine adds to a call, with both machines on this one and no ssh.

use crate::support::http::Connection;
use crate::support::*;
use crate::timing::*;

pub fn link() {
    let (far, direct) = Machine::started("full");
    let (near, linked) = Machine::started("full");
    let home = format!("LONGARM_HOME={}", far.state.display());
    let program = binary();
    let add = ["machine", "add", "box", "--", "env", &home, &program];
    let bridge = ["stdio", "--workspace", far.work.to_str().unwrap()];
    near.cli(&[&add[..], &bridge[..]].concat());
    linked.call("project_open", json!({ "machine": "box" }));
    far.write("a.txt", "a line of text\n".repeat(700));

    let chats = [direct, linked];
    let mut connections = chats.each_ref().map(|chat| Connection::open(&chat.url));
    for (what, name, arguments) in [
        ("a read of 10 KB", "file_read", json!({ "path": "a.txt" })),
        ("a command", "shell_run", json!({ "command": "true" })),
    ] {
        let params = json!({ "name": name, "arguments": arguments });
        let mut call = |which: usize| {
            timed(|| {
                chats[which].send_on(&mut connections[which], "tools/call", params.clone());
                assert_eq!(connections[which].answer().error, None);
            })
        };
        let rounds: Vec<[f64; 2]> = (0..1000).map(|_| [call(0), call(1)]).collect();
        let [there, over_link] =
            [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
        report(
            &format!("What a link adds to {what}"),
            format!("{:.2} ms", over_link - there),
            "2 ms",
        );
    }
}
