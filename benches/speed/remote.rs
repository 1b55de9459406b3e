//! What OAuth and OpenAI's tunnel add to a call, and what strangers cost.

use crate::support::http::{Connection, request};
use crate::support::oauth::Client;
use crate::support::plane::{Plane, command};
use crate::support::*;
use crate::timing::*;

pub fn remote() {
    let mut machine = Machine::new();
    let plane = Plane::serve(&mut machine);
    let local = machine.start("full");
    let client = Client::of(&machine);
    let chats = [local, client.chat(&client.connect(&machine))];
    let mut connections = chats.each_ref().map(|chat| Connection::open(&chat.url));
    let mut call = |which: usize| {
        timed(|| {
            chats[which].send_on(
                &mut connections[which],
                "tools/call",
                json!({ "name": "shell_list", "arguments": {} }),
            );
            assert_eq!(connections[which].answer().error, None);
        })
    };
    let rounds: Vec<[f64; 2]> = (0..2000).map(|_| [call(0), call(1)]).collect();
    let [plain, with_token] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
    report(
        "What a token's check adds to a call",
        format!("{:.3} ms", with_token - plain),
        "0.1 ms",
    );
    let tunnelled = repeat(500, |round| {
        plane.deliver([command(
            &round.to_string(),
            &chats[0],
            "shell_list",
            json!({}),
        )]);
        assert_eq!(
            plane.answer(&round.to_string())["resp_json"]["result"]["isError"],
            false
        );
    });
    report(
        "What OpenAI's tunnel adds to a call",
        format!("{:.2} ms", tunnelled - plain),
        "2 ms",
    );

    let stranger = client.chat(&json!({ "access_token": "made.up.token" }));
    let knock = |rounds: usize| {
        for _ in 0..rounds {
            let newcomer =
                Client::register(&client.base, json!({ "redirect_uris": [oauth::BACK] }));
            let page = request(
                "GET",
                &newcomer.page_url(&[("redirect_uri", "https://a.example")]),
                &[],
                "",
            );
            let statuses = [
                stranger.status(),
                page.status,
                newcomer.submit("GUESS").status,
                newcomer.exchange("guess", &[]).status,
            ];
            assert_eq!(statuses, [401, 400, 403, 400]);
        }
    };
    let disk = || -> i64 { machine.sh("du -sb ../state | cut -f1").parse().unwrap() };
    knock(100);
    let memory_before = machine.memory_mib("VmRSS");
    let disk_before = disk();
    knock(2500);
    let growth = format!(
        "{:.1} MiB of memory, {} bytes of disk",
        machine.memory_mib("VmRSS") - memory_before,
        disk() - disk_before
    );
    report(
        "What 10,000 refusals and 2,500 registrations add",
        growth,
        "flat",
    );
}
