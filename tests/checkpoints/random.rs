//! Random commands, edits and undos always return to the same bytes.

use fastrand::Rng;

use crate::support::*;

const SEEDS: u64 = 6;
const STEPS: usize = 60;
/// Few, so that files, folders and links keep taking each other's places.
const PATHS: [&str; 8] = ["a", "b", "a/a", "a/b", "b/a", "a/a/c", "c d", "c d/é"];

/// A change that is in effect, and the tree before it.
struct Made {
    change: u64,
    before: String,
}

#[test]
fn random_work_is_undone_to_the_same_bytes() {
    for seed in 0..SEEDS {
        try_seed(seed);
    }
}

fn try_seed(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (machine, chat) = Machine::started("balanced");
    machine.write("a/b", b"\xff\r\n");
    let mut history: Vec<Made> = Vec::new();
    let mut story = format!("seed {seed}");
    for step in 0..=STEPS {
        let before = machine.tree();
        let is_last = step == STEPS;
        if !history.is_empty() && (is_last || random.u8(..4) == 0) {
            let (kept, arguments) = match random.bool() {
                _ if is_last => (0, json!({ "since": history[0].change })),
                true => (history.len() - 1, json!({})),
                false => {
                    let kept = random.usize(..history.len());
                    (kept, json!({ "since": history[kept].change }))
                }
            };
            story += &format!("\nfile_undo {arguments}");
            let answer = chat.attempt("file_undo", arguments);
            assert_eq!(answer.error, None, "{story}\n{}", answer.text);
            assert_eq!(machine.tree(), history[kept].before, "{story}");
            history.truncate(kept);
            continue;
        }
        let (tool, arguments) = random_call(&mut random, step);
        story += &format!("\n{tool} {arguments}");
        // Many fail, as when a folder is missing. Those must change nothing, or say what they did.
        let answer = chat.attempt(tool, arguments);
        match answer.field("change").parse() {
            Ok(change) if answer.error.is_none() => history.push(Made { change, before }),
            _ => assert_eq!(machine.tree(), before, "{story}"),
        }
    }
}

fn random_call(random: &mut Rng, step: usize) -> (&'static str, Value) {
    let path = PATHS[random.usize(..PATHS.len())];
    let other = PATHS[random.usize(..PATHS.len())];
    let manage = |arguments: Value| ("file_manage", arguments);
    match random.u8(..10) {
        0 => (
            "file_write",
            json!({ "path": path, "content": format!("{step}\n") }),
        ),
        1 => manage(json!({ "action": "move", "path": path, "to": other, "overwrite": true })),
        2 => manage(json!({ "action": "copy", "path": path, "to": other })),
        3 => manage(json!({ "action": "delete", "path": path, "recursive": true })),
        _ => {
            let count = random.usize(1..4);
            let commands: Vec<String> = (0..count).map(|_| random_command(random)).collect();
            ("shell_run", json!({ "command": commands.join("; ") }))
        }
    }
}

fn random_command(random: &mut Rng) -> String {
    let path = PATHS[random.usize(..PATHS.len())];
    let other = PATHS[random.usize(..PATHS.len())];
    let digit = random.digit(10);
    match random.u8(..9) {
        0 | 1 => format!("echo {digit} > '{path}'"),
        2 => format!("echo {digit} >> '{path}'"),
        3 => format!("mkdir -p '{path}'"),
        4 => format!("rm -rf '{path}'"),
        5 => format!("mv -f '{path}' '{other}'"),
        6 => format!("cp -R '{path}' '{other}'"),
        7 => format!("ln -s '{other}' '{path}'"),
        _ => format!("chmod 7{}0 '{path}'", random.u8(..8)),
    }
}
