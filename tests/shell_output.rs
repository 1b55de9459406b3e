//! What commands print and ask, in bash and zsh, with and without the sandbox.

use crate::support::processes::Process;
use crate::support::*;

/// Only Linux shows that a process is reading. Elsewhere it takes a prompt.
const PROMPT: &str = if cfg!(target_os = "linux") {
    ""
} else {
    "printf 'Say: '; "
};

pub fn each_shell(test: impl Fn(Machine, &str)) {
    for shell in SHELLS {
        for policy in ["full", "balanced"] {
            eprintln!("{shell} under {policy}");
            test(Machine::new().with("LONGARM_SHELL", shell), policy);
        }
    }
}

pub fn startup_file(machine: &Machine, text: &str) {
    machine.write(
        &format!("../home/.{}rc", machine.env["LONGARM_SHELL"]),
        text,
    );
}

#[test]
fn a_shell_is_the_owners_environment_without_its_noise() {
    each_shell(|mut machine, policy| {
        startup_file(
            &machine,
            "echo banner; PS1='fancy> '; PROMPT_COMMAND='echo hook'; precmd() { echo hook; }\n\
            alias hello='echo from rc'; export PAGER=less PATH=/front:/bin:/usr/bin:/back; \
            cd /; read answer; set -u\n",
        );
        let chat = machine.start(policy);
        assert_eq!(
            chat.output("hello; echo ${PATH#*/git-bin:} $PAGER$UNSET; pwd"),
            format!(
                "from rc\n/front:{}:/back cat\n{}",
                machine.env["PATH"],
                machine.work.display()
            )
        );
        chat.output("greet() { echo hi $WHO; }; WHO=you; PROMPT_COMMAND='echo again'; PS1='new> '");
        assert_eq!(chat.run("greet # wow!\n(exit 5)").done(5), "hi you");
        assert_has(&chat.output("history"), "greet() {");
    });
}

#[test]
fn shell_options_last_for_one_command() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes");
        assert_eq!(
            chat.run("set -euo pipefail; f() { (exit 3) | cat; echo no; }; echo a; f; echo no")
                .done(3),
            "a"
        );
        chat.run("set -x; false").done(1);
        assert_eq!(
            chat.output("false | true; echo \"$UNSET$KEPT\" [x]*"),
            "yes [x]*"
        );
    });
}

#[test]
fn a_command_that_redirects_its_shell_does_not_harm_the_next() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes");
        assert_eq!(
            chat.output("exec >/dev/null 2>&1 </dev/null; echo hidden"),
            ""
        );
        assert_eq!(chat.output("echo $KEPT"), "yes");
    });
}

#[test]
fn a_syntax_error_does_not_harm_the_next_command() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes");
        assert_ne!(chat.run("echo 'open").field("exit"), "0");
        assert_eq!(chat.output("echo $KEPT"), "yes");
    });
}

#[test]
fn a_long_here_document_arrives_whole() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes");
        let text = "a line with $HOME, `ticks`, a\ttab and é!\n".repeat(30_000);
        chat.output(&format!("cat > big <<'END'\n{text}END"));
        assert_eq!(machine.read("big"), text);
        assert_eq!(chat.output("echo $KEPT"), "yes");
    });
}

#[test]
fn a_shell_that_exits_comes_back_in_its_folder() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        chat.output("KEPT=yes");
        assert_has(&chat.run("mkdir sub; cd sub; exit 7").text, "exit=7");
        let next = chat.run("exec echo ${PWD##*/} $KEPT");
        assert_eq!(next.done(0), "sub yes");
        assert_has(&next.text, "but not its jobs");
    });
}

#[test]
fn apply_patch_in_a_command_is_a_change_like_any_other() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let adding = |path: &str| {
            format!(
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+$text\n\
                 *** End Patch\nEOF"
            )
        };
        let applied = chat.run(&format!(
            "mkdir sub && cd sub && {}\ncat new",
            adding("new")
        ));
        assert!(applied.done(0).ends_with("\n$text"));
        assert_has(
            &chat.run(&adding("../../state/new")).done(1),
            "PERMISSION_DENIED",
        );
        chat.call("file_undo", json!({ "change": applied.number("change") }));
        assert!(!machine.has("sub/new"));
    });
}

#[test]
fn a_program_that_waits_for_input_can_be_answered() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        for (command, typed, expected) in [
            (
                format!("{PROMPT}read name; echo \"got $name\""),
                "me\n",
                "got me",
            ),
            ("python3 -q".to_owned(), "6 * 7\nexit()\n", "42"),
            ("bash --norc".to_owned(), "echo $((6 * 7)); exit\n", "42"),
            (
                format!("{PROMPT}head -n 1 | wc -c"),
                &format!("{}\n", "x".repeat(9000)),
                "9001",
            ),
        ] {
            let asked = chat.run(&command);
            assert_eq!(asked.field("status"), "waiting", "{}", asked.text);
            assert_has(
                &chat
                    .call(
                        "shell_input",
                        json!({ "id": asked.number("id"), "text": typed, "wait_ms": 30_000 }),
                    )
                    .done(0),
                expected,
            );
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn reading_a_pipe_is_not_waiting_for_input() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let reading_a_pipe = chat.run("printf 'Working: '; sleep 0.7 | cat");
        assert_eq!(reading_a_pipe.done(0), "Working: ");
    });
}

#[test]
fn what_is_typed_at_a_password_prompt_goes_nowhere_else() {
    each_shell(|mut machine, policy| {
        let chat = machine.start(policy);
        let id = chat.run("read -s word; echo ${#word}").number("id");
        chat.refused(
            "INVALID_ARGUMENT",
            "shell_input",
            json!({ "id": id, "text": "hunter22", "keys": ["entr"] }),
        );
        assert_eq!(
            chat.call(
                "shell_input",
                json!({ "id": id, "text": "hunter22\ntouch smuggled\n" })
            )
            .done(0)
            .trim(),
            "8"
        );
        chat.refused(
            "CONFLICT",
            "shell_input",
            json!({ "id": id, "text": "hunter22\n" }),
        );
        assert_eq!(chat.run(&format!("{PROMPT}cat")).field("status"), "waiting");
        assert!(!machine.has("smuggled"));
        for text in ["hunter22", "smuggled"] {
            let files = [
                machine.files_with("../state", text),
                machine.files_with("../server.log", text),
            ]
            .concat();
            assert!(files.is_empty(), "{files:?}");
        }
    });
}

#[test]
fn git_opens_an_editor_only_for_an_interactive_rebase() {
    let mut machine = Machine::new();
    machine.sh(
        "git init -q; for n in one two three; do echo $n > $n; git add .; git commit -qm $n; done",
    );
    let chat = machine.start("balanced");
    chat.output("git commit -q --amend && git -c core.pager=less log");
    let editor = chat.run("git rebase -i HEAD~2");
    assert_eq!(
        (editor.field("status"), editor.field("screen")),
        ("waiting", "true")
    );
    assert_has(&editor.body, "pick ");
    chat.call(
        "shell_input",
        json!({ "id": editor.number("id"), "text": "dd:wq\n", "wait_ms": 30_000 }),
    )
    .done(0);
    assert_eq!(chat.output("git log --format=%s"), "three\none");
}

#[test]
fn terminal_queries_are_answered() {
    let (_machine, chat) = Machine::started("full");
    assert_eq!(
        chat.output(r"stty -echo -icanon; printf 'ab\e[6n'; read -d R at; echo ${at#*[}"),
        "ab1;3"
    );
}

#[test]
fn odd_bytes_are_harmless() {
    let (_machine, chat) = Machine::started("full");
    assert_eq!(
        chat.output(r"printf 'a\0b\xffc\e]0;unfinished'"),
        "ab\u{fffd}c"
    );
    chat.output("head -c 300000 /dev/urandom");
    assert_eq!(chat.output("echo fine"), "fine");
}

#[test]
fn a_flood_with_no_line_ends_leaves_memory_flat() {
    let (machine, chat) = Machine::started("full");
    chat.output("seq 20000");
    let flood = r"printf '\e]0;'; head -c 40000000 /dev/zero | tr '\0' x; echo LAST";
    let growth = Process(machine.pid()).peak_growth_mib(|| {
        assert!(
            chat.call("shell_run", json!({ "command": flood, "wait_ms": 50_000 }))
                .done(0)
                .ends_with("xLAST")
        );
    });
    assert!(growth < 10.0, "{growth} MiB");
}
