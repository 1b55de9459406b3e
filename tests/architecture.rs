//! The source keeps to `wiki/architecture.md`.

use std::fs;
use std::path::Path;

use regex::Regex;

const PLATFORMS: [&str; 4] = ["linux", "macos", "unix", "windows"];

/// Each file's path below `src/`, and its code without its tests.
pub fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root)
        .flatten()
        .map(ignore::DirEntry::into_path);
    let tests = Regex::new(r"(?s)#\[cfg\(test\)\]\s*(#\[.*?\]\s*)?mod tests \{.*").unwrap();
    let read = |file: &Path| {
        tests
            .replace(&fs::read_to_string(file).unwrap(), "")
            .into_owned()
    };
    (files.filter(|file| {
        file.extension().is_some_and(|ending| ending == "rs") && !file.ends_with("tests.rs")
    }))
    .map(|file| {
        (
            file.strip_prefix(&root)
                .unwrap()
                .to_str()
                .unwrap()
                .replace('\\', "/"),
            read(&file),
        )
    })
    .collect()
}

/// The files that match `pattern` and are not among `homes`.
fn strays(pattern: &str, homes: &[&str]) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let is_at_home = |path: &str| homes.iter().any(|home| path.contains(home));
    sources()
        .into_iter()
        .filter(|(path, code)| pattern.is_match(code) && !is_at_home(path))
        .map(|(path, _)| path)
        .collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let page = include_str!("../wiki/architecture.md");
    let folders: Vec<&str> = page
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once("/` |")?.0))
        .collect();
    let (mention, name) = (
        Regex::new(r"crate::(\w+|\{[^;]*)").unwrap(),
        Regex::new(r"\w+").unwrap(),
    );
    for (path, code) in sources().iter().filter(|(path, _)| path != "lib.rs") {
        let rank = path.split_once('/').map_or(folders.len(), |(own, _)| {
            folders
                .iter()
                .position(|folder| *folder == own)
                .unwrap_or_else(|| panic!("{own}/ is not in the table"))
        });
        for used in mention
            .find_iter(code)
            .flat_map(|found| name.find_iter(found.as_str()))
        {
            assert!(
                !folders[..rank].contains(&used.as_str()),
                "{path} uses {}/, which is above it",
                used.as_str()
            );
        }
        assert!(
            code.matches("super::super").count() == 0 || path.matches('/').count() > 1,
            "{path} leaves its folder"
        );
    }
}

#[test]
fn each_concern_stays_in_its_own_files() {
    for (pattern, homes) in [
        (
            r"\brmcp::",
            &[
                "server/mcp.rs",
                "mcp_client/connection.rs",
                "mcp_client/http.rs",
            ][..],
        ),
        (
            r"\baxum::(extract|http|routing|Router)",
            &["server/", "owner/", "tunnel/", "cli/doctor/"],
        ),
        (
            r"\bReply\b",
            &[
                "reply.rs",
                "tools/",
                "chat/state.rs",
                "server/mcp.rs",
                "cli/doctor/",
            ],
        ),
        (
            r"\bPermit::issue\(",
            &["gate/mod.rs", "gate/audit_guard.rs"],
        ),
        (r"\bunsafe_code\b", &PLATFORMS),
        (
            r"\bstd::os::",
            &[
                &PLATFORMS[..],
                &[
                    "sandbox/bubblewrap/",
                    "sandbox/landlock.rs",
                    "sandbox/stamp.rs",
                ],
            ]
            .concat(),
        ),
    ] {
        assert_eq!(
            strays(pattern, homes),
            [""; 0],
            "{pattern} belongs in {homes:?}"
        );
    }
}

#[test]
fn the_tools_and_the_pure_parts_open_nothing_themselves() {
    let pure = [
        "gate/decide.rs",
        "gate/commands/",
        "patch/parse.rs",
        "patch/locate.rs",
        "patch/update.rs",
        "shell/terminal/",
        "subagent/stream.rs",
    ];
    let acting = strays(
        r"\bfs::([a-z]|\{self)|File::(open|create)|Command::new|TcpStream|\benv::var",
        &["tools/system.rs"],
    );
    let is_barred =
        |path: &&String| path.starts_with("tools/") || pure.iter().any(|part| path.contains(part));
    assert_eq!(acting.iter().find(is_barred), None);
}

#[test]
fn each_file_is_short_and_says_its_job() {
    for (path, code) in sources() {
        assert!(code.starts_with("//! "), "{path} has no header");
        assert!(code.lines().count() <= 500, "{path} has grown past one job");
    }
}
