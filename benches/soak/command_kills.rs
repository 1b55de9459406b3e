//! Killing the server at random moments of a command: in its scans, its work, and its recording.

use std::time::Instant;

use crate::support::*;

const KILLS: usize = 200;
const FILES: usize = 60;

pub fn kills() {
    let mut machine = Machine::new();
    let mut random = fastrand::Rng::with_seed(1);
    for file in 0..FILES {
        machine.write(&name(file), format!("file {file}\n").repeat(200));
    }
    let mut chat = machine.start("full");
    let mut recovered = 0;
    for round in 0..KILLS {
        // The owner's latest edit is what must come back.
        machine.write(
            &name(random.usize(..FILES)),
            format!("the owner's {round}\n"),
        );
        let before = machine.tree();
        let command = format!("sed -i s/^/{round}/ part-0/*; rm -r part-1; mv part-2 moved");

        // One command is timed, so that on any disk the kill can fall anywhere in the next.
        chat.output("true");
        let began = Instant::now();
        chat.output(&command);
        let delay = began.elapsed().mul_f64(1.3 * random.f64());
        let last = chat.call("file_undo", json!({})).number("change");
        assert!(machine.tree() == before, "round {round}: an undo missed");

        let _call = chat.begin("shell_run", json!({ "command": format!("{command};") }));
        std::thread::sleep(delay);
        machine.kill();
        until("the command's processes end", || !machine.runs(""));
        chat = machine.start("full");

        let by_number = json!({ "change": last + 1 });
        if machine.tree() == before {
            chat.refused("NOT_FOUND", "file_undo", by_number);
            continue;
        }
        let shown = chat.call("project_changes", json!({ "since": last + 1 }));
        recovered += usize::from(shown.text.contains("uncertain"));
        // The next number shows that the command was recorded only once.
        assert_eq!(chat.call("file_undo", by_number).number("change"), last + 2);
        assert!(machine.tree() == before, "round {round}: work was lost");
    }
    println!(
        "{KILLS} kills during commands, {recovered} of them recorded by the next server: all \
         undone whole."
    );
}

fn name(file: usize) -> String {
    format!("part-{}/{file}", file % 3)
}
