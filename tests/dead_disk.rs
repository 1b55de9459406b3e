//! A mount that has stopped answering holds up only the calls that touch it.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::support::*;

/// More than a server has async workers.
const HUNG_CALLS: usize = 8;

/// Mounts at `dead` a FUSE file system that nobody serves, and then runs its arguments.
///
/// `cat` holds the device until the script's input closes. Every hung call then fails, so that even
/// a server that is stuck can be stopped.
const MOUNT_AND_RUN: &str = r#"
    exec 3<>/dev/fuse 4<&0
    mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead dead
    cat <&4 >/dev/null &
    exec "$@" 3>&- 4<&- </dev/null"#;

/// Of the server's threads, those that wait on a disk.
fn hung_threads(machine: &Machine) -> usize {
    let threads = fs::read_dir(format!("/proc/{}/task", machine.pid())).unwrap();
    threads
        .flatten()
        .filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok())
        .filter(|status| status.contains("State:\tD"))
        .count()
}

#[test]
fn calls_that_hang_on_the_disk_hold_up_nobody_else() {
    let device = fs::File::options().read(true).write(true).open("/dev/fuse");
    if device.is_err() {
        // `eprintln!` would be captured.
        writeln!(std::io::stderr(), "skipped: a dead mount needs /dev/fuse").unwrap();
        return;
    }
    let mut machine = Machine::new();
    machine.make_folder("dead");
    machine.write("alive", "here");
    let mut command = machine.command("unshare");
    command.args(["-Urm", "sh", "-ec", MOUNT_AND_RUN, "sh", &binary()]);
    command.stdin(Stdio::piped());
    let chat = machine.start_with(command, "full");
    let _keeps_the_mount_dead = machine.server.as_mut().unwrap().stdin.take();

    let hang = |number: usize| {
        let read = json!({ "path": format!("dead/{number}") });
        machine
            .chat(&format!("hung-{number}"))
            .begin("file_read", read)
    };
    let _calls: Vec<_> = (0..HUNG_CALLS).map(hang).collect();
    until("every call hangs", || hung_threads(&machine) >= HUNG_CALLS);

    let read = json!({ "path": "alive" });
    assert_eq!(chat.call("file_read", read.clone()).body, "here");
    machine.cli(&["pause"]);
    chat.refused("PAUSED", "file_read", read);
}
