//! What checkpoints add to a command.

use crate::support::*;
use crate::timing::*;

const FILES: usize = 25_000;
const ROUNDS: usize = 31;

pub fn checkpoints() {
    let mut machine = Machine::new();
    for number in 0..FILES {
        let name = format!("{}/{}/{number}.rs", number / 500, number / 25);
        machine.write(&name, format!("// line of file {number}\n").repeat(100));
    }
    // With gc, git would go on packing in the background.
    machine
        .sh("git init -q; git add -A; git -c gc.auto=0 -c maintenance.auto=false commit -qm one");
    let chat = machine.start("balanced");
    let first = timed(|| {
        chat.call("project_open", json!({}));
        assert!(!chat.run("true").text.contains("not covered"));
    });
    report(
        "The first index of 25,000 files",
        format!("{first:.0} ms"),
        "",
    );

    let git_status = || machine.git(&["status", "--porcelain"]);
    let beside_git = |measure: &str, command: &dyn Fn(usize)| {
        let (ours, theirs): (Vec<f64>, Vec<f64>) = (0..ROUNDS)
            .map(|round| (timed(|| command(round)), timed(git_status)))
            .unzip();
        let (ours, theirs) = (median(ours.into_iter()), median(theirs.into_iter()));
        let result = format!("{ours:.0} ms, {:.2}× `git status`", ours / theirs);
        report(measure, result, "2×");
    };
    beside_git("A command there", &|_| {
        assert_eq!(chat.run("true").field("change"), "");
    });
    beside_git("The same, when it changes a file", &|round| {
        let answer = chat.run(&format!("echo {round} > 0/0/0.rs"));
        assert_ne!(answer.field("change"), "");
    });

    let before = machine.tree();
    let change = chat.run("rm -r 1 2 3 4 5 6 7 8 9 10").number("change");
    let undo = timed(|| drop(chat.call("file_undo", json!({ "change": change }))));
    assert!(machine.tree() == before);
    report(
        "Undoing the deletion of 5,000 files",
        format!("{undo:.0} ms"),
        "",
    );
}
