//! A search finds what was asked for, or says what it passed over.

use crate::support::*;

/// The files in which `arguments` find `needle`, from the workspace, with spaces between.
fn files_found(machine: &Machine, chat: &Chat, mut arguments: Value) -> String {
    arguments["query"] = json!("needle");
    let body = relative(machine, &chat.call("file_search", arguments).body);
    let files = body.lines().filter_map(|line| line.split_once(":1:"));
    files.map(|(file, _)| file).collect::<Vec<_>>().join(" ")
}

fn relative(machine: &Machine, text: &str) -> String {
    let prefix = native(&format!("{}/", machine.work.display()));
    text.replace(&prefix, "")
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn with_needles(names: &[&str]) -> (Machine, Chat) {
    let (machine, chat) = Machine::started("read-only");
    for name in names {
        machine.write(name, "needle\n");
    }
    (machine, chat)
}

#[test]
fn an_ignore_file_above_a_repository_hides_nothing() {
    let (machine, chat) = with_needles(&["app/a.py", "app/b.log", "plain.py"]);
    machine.git(&["init", "-q", "app"]);
    machine.write("../.gitignore", "*\n");
    machine.write(".ignore", "a.py\n");
    machine.write("app/.gitignore", "*.log\n");
    assert_eq!(files_found(&machine, &chat, json!({})), "app/a.py plain.py");
}

#[test]
fn a_project_that_an_outer_repository_ignores_is_searched() {
    let (machine, chat) = with_needles(&["src/a.py", "src/b.log"]);
    machine.git(&["init", "-q", ".."]);
    machine.write("../.gitignore", "*\n");
    machine.write(".gitignore", "*.log\n");
    let found = files_found(&machine, &chat, json!({ "path": "src" }));
    assert_eq!(found, "src/a.py");
}

#[test]
fn a_glob_brings_back_only_the_ignored_files_that_it_names() {
    let (machine, chat) = with_needles(&[".env", "deps/x/i.js", "src/a.js"]);
    machine.write(".gitignore", "deps/\n.env\n");
    for (glob, expected) in [
        ("**/*", "src/a.js"),
        ("*", "src/a.js"),
        ("*.js", "src/a.js"),
        (".env", ".env"),
        ("deps/**/*.js", "deps/x/i.js"),
    ] {
        let found = files_found(&machine, &chat, json!({ "glob": glob }));
        assert_eq!(found, expected, "{glob}");
    }
}

#[test]
fn globs_are_taken_as_models_write_them() {
    let (machine, chat) = with_needles(&["[user-id]/p.js", "a.md", "src/b.ts", "src/ui/c.tsx"]);
    let absolute = format!("{}/src/**", machine.work.display());
    for glob in [
        "*.{ts,tsx}",
        "*.{ts, tsx}",
        "*.ts,*.tsx",
        "*.ts *.tsx",
        r#"["*.ts", "*.tsx"]"#,
        "src",
        "src/",
        "./src/**",
        "/src/**",
        r"src\**\*.ts*",
        "!*.md, !*.js",
        absolute.as_str(),
    ] {
        let found = files_found(&machine, &chat, json!({ "glob": glob }));
        assert_eq!(found, "src/b.ts src/ui/c.tsx", "{glob}");
    }
    let found = |arguments: Value| files_found(&machine, &chat, arguments);
    assert_eq!(found(json!({ "glob": "src/ !ui/" })), "src/b.ts");
    assert_eq!(found(json!({ "glob": "src/*", "path": "src" })), "src/b.ts");
    assert_eq!(found(json!({ "glob": "[user-id]/*" })), "[user-id]/p.js");
}

#[test]
fn a_glob_that_is_not_at_the_top_matches_at_any_depth() {
    let (machine, chat) = with_needles(&["p/__tests__/b.ts", "p/src/a.ts"]);
    for glob in ["src/**/*.ts", "*.ts !__tests__/**", "a.(ts|js)"] {
        let found = files_found(&machine, &chat, json!({ "glob": glob }));
        assert_eq!(found, "p/src/a.ts", "{glob}");
    }
    let named = chat.call("file_search", json!({ "query": "a*.ts", "mode": "names" }));
    assert!(named.body.contains("a.ts") && !named.body.contains("b.ts"));
}

#[test]
fn context_stays_under_its_files_name() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("a", "needle\n");
    machine.write("b", "before\nneedle\n");
    let search = |limit: usize| {
        let arguments = json!({ "query": "needle", "context": 2, "limit": limit });
        relative(&machine, &chat.call("file_search", arguments).body)
    };
    assert_eq!(search(2), "a:1:needle\nb:\n1-before\nb:2:needle\n");
    assert!(search(1).starts_with("a:1:needle\n[…"));
}

#[test]
fn a_result_says_what_was_not_searched() {
    let (machine, chat) = with_needles(&["built/out", ".ssh/key"]);
    machine.write(".gitignore", "built/\n");
    machine.write("blob", b"\0needle");
    let none = chat.call("file_search", json!({ "query": "needle" })).body;
    assert_has_all(&none, &["1 ignored (built)", "1 binary (blob)", "1 denied"]);
    assert!(!none.contains(".ssh"), "{none}");

    machine.write("a", "needle\n");
    let some = chat.call("file_search", json!({ "query": "needle" })).text;
    assert_has(&some, "Not searched: 1 ignored; 1 binary; 1 denied");
}

#[test]
fn other_encodings_are_searched_as_text() {
    let (machine, chat) = Machine::started("read-only");
    let text = "Это обычный русский текст.\n";
    let (legacy, _, _) = encoding_rs::WINDOWS_1251.encode(text);
    let marked = format!("\u{feff}{text}");
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    machine.write("large", [&b"x\n".repeat(50_000)[..], &legacy[..]].concat());
    machine.write("small", &legacy);
    machine.write("wide", wide);
    let found = chat.call("file_search", json!({ "query": "русский" }));
    assert_eq!(found.body.matches(text).count(), 3, "{}", found.text);
}

#[cfg(unix)]
#[test]
fn no_odd_file_hangs_a_walk() {
    let (machine, chat) = with_needles(&["sub/a"]);
    machine.sh("mkfifo .gitignore sub/.git pipe; ln -s /dev/zero .ignore; ln -s . loop");
    assert_eq!(files_found(&machine, &chat, json!({})), "sub/a");
    let none = chat.call("file_search", json!({ "query": "absent" })).body;
    assert_has_all(&none, &["2 behind a link", "2 special"]);
    let listed = chat.call("file_list", json!({ "depth": 9 }));
    assert_has(&listed.body, "sub/a");
    assert_has(&chat.call("project_open", json!({})).body, "sub/");
}
