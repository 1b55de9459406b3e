//! Killing the server at random moments, while it changes many files and its own state.

use std::fs;
use std::time::Instant;

use rustix::process::Signal;

use crate::support::*;

const KILLS: usize = 200;
const FILES: usize = 24;

pub fn kills() {
    let mut machine = Machine::new();
    let mut random = fastrand::Rng::with_seed(1);
    for file in 0..FILES {
        machine.write(&name(file), content(0));
    }
    machine.write("folder-0/moved", content(0));
    // A file with two names is written in place.
    fs::hard_link(machine.work.join(name(0)), machine.work.join("link")).unwrap();
    let mut generation = 0;
    let mut mid_commit = 0;
    let mut changes = 0;
    let mut owner = restart(&mut machine);
    let key = key_of(&owner);
    for _ in 0..KILLS {
        // One change is timed, so that on any disk the kill can fall anywhere in the next.
        let began = Instant::now();
        assert!(is_answered(&owner, advance(generation)));
        let delay = began.elapsed().mul_f64(1.5 * random.f64());
        changes += 1;
        generation += 1;
        let state = machine.state.clone();
        let granted = machine.outside.clone();
        let acknowledged = std::thread::scope(|scope| {
            let changing = scope.spawn(|| {
                (generation..)
                    .find(|from| !is_answered(&owner, advance(*from)))
                    .unwrap()
            });
            let mut granting = machine.command(&binary());
            scope.spawn(move || granting.arg("allow").arg(granted).output());
            std::thread::sleep(delay);
            machine.end(Signal::KILL);
            changing.join().unwrap()
        });
        let is_unfinished = |entry: fs::DirEntry| {
            entry
                .path()
                .extension()
                .is_some_and(|phase| phase != "done")
        };
        mid_commit += usize::from(
            fs::read_dir(state.join("undo"))
                .unwrap()
                .flatten()
                .any(is_unfinished),
        );
        // Even before the restart, each file that is replaced whole is one version or the other.
        for file in 1..FILES {
            assert!(
                [content(acknowledged), content(acknowledged + 1)]
                    .contains(&machine.read(&name(file)))
            );
        }

        owner = restart(&mut machine);
        assert_eq!(
            (key_of(&owner), owner.by(Some("stranger")).status()),
            (key.clone(), 403)
        );
        let now = usize::from(machine.read(&name(1)) != content(acknowledged)) + acknowledged;
        assert_whole(&machine, now);
        changes += now - generation;
        generation = now;
        if random.u8(..4) == 0 {
            machine.cli(&["undo"]);
            generation -= 1;
            assert_whole(&machine, generation);
        }
        for grant in machine
            .cli(&["grants"])
            .lines()
            .filter(|line| line.contains("outside"))
        {
            machine.cli(&["revoke", grant.split(' ').next().unwrap()]);
        }
    }
    let logged = machine
        .audit()
        .iter()
        .filter(|call| call["tool"] == "apply_patch")
        .count();
    assert!(
        logged >= changes,
        "{logged} of {changes} changes are in the audit log"
    );
    println!(
        "{KILLS} kills, {mid_commit} of them in mid-commit, among {changes} changes of {} files: \
         all whole.",
        FILES + 1
    );
}

/// The owner's chat, through the remote URL.
fn restart(machine: &mut Machine) -> Chat {
    machine.start("full");
    let owner = Chat::new(&machine.cli(&["url"]), "owner");
    assert!(
        !machine.has("../state/audit.jsonl")
            || machine
                .cli(&["owner", "show"])
                .contains("Owner: owner, since")
    );
    assert_eq!(owner.status(), 200);
    owner
}

fn key_of(chat: &Chat) -> String {
    chat.url.rsplit('/').next().unwrap().to_owned()
}

fn is_answered(chat: &Chat, patch: Value) -> bool {
    let Ok(mut connection) = http::Connection::try_open(&chat.url) else {
        return false;
    };
    chat.send_on(
        &mut connection,
        "tools/call",
        json!({ "name": "apply_patch", "arguments": patch }),
    );
    let Ok(reply) = connection.try_receive() else {
        return false;
    };
    assert_eq!(reply.json()["result"]["isError"], false, "{}", reply.body);
    true
}

fn advance(from: usize) -> Value {
    let to = from + 1;
    let chunk = format!("@@\n-generation {from}\n+generation {to}");
    let mut sections: Vec<String> = (0..FILES)
        .map(|file| format!("*** Update File: {}\n{chunk}", name(file)))
        .collect();
    sections.push(format!(
        "*** Update File: folder-{}/moved\n*** Move to: folder-{}/moved\n{chunk}",
        from % 2,
        to % 2
    ));
    patch(&[&sections.join("\n")])
}

fn assert_whole(machine: &Machine, generation: usize) {
    let mut expected: Vec<String> = (0..FILES)
        .map(name)
        .chain([
            "link".to_owned(),
            format!("folder-{}/moved", generation % 2),
        ])
        .collect();
    expected.sort();
    assert_eq!(
        machine.sh("find . -type f -printf '%P\\n' | LC_ALL=C sort"),
        expected.join("\n")
    );
    for file in &expected {
        assert!(machine.read(file) == content(generation), "{file} is torn");
    }
}

fn name(file: usize) -> String {
    format!("part-{}/{file}", file % 3)
}

fn content(generation: usize) -> String {
    format!(
        "{0}generation {generation}\n{0}",
        "a line that stays\n".repeat(500)
    )
}
