//! Reading, listing and searching.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

fn numbered_lines() -> String {
    (1..=20_000)
        .map(|number| format!("ligne {number} \u{a0a}\n"))
        .collect()
}

/// The same lines are in `plain` as UTF-8, and in `wide` as UTF-16.
fn with_long_files() -> (Machine, Chat) {
    let mut machine = Machine::new();
    let text = numbered_lines();
    machine.write("plain", &text);
    machine.write(
        "wide",
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    let chat = machine.start("read-only");
    (machine, chat)
}

#[test]
fn any_range_of_lines_can_be_read() {
    let (_machine, chat) = with_long_files();
    for path in ["plain", "wide"] {
        let read = |start: i64, lines: Option<u64>| {
            chat.call(
                "file_read",
                json!({ "path": path, "start_line": start, "lines": lines }),
            )
            .body
        };
        assert_eq!(read(15_000, Some(1)), "ligne 15000 \u{a0a}\n");
        assert_eq!(read(-2, None), "ligne 19999 \u{a0a}\nligne 20000 \u{a0a}\n");
        assert_eq!(read(-99_999, Some(1)), "ligne 1 \u{a0a}\n");
        assert_has(&read(20_001, None), "only 20000 lines");
    }
}

#[test]
fn the_pages_of_a_file_add_up_to_the_whole() {
    let (machine, chat) = with_long_files();
    let text = numbered_lines();
    machine.write("minified", "界é".repeat(9000));
    for (path, whole) in [
        ("plain", &text),
        ("wide", &text),
        ("minified", &machine.read("minified")),
    ] {
        let mut offset = Some(0);
        let mut paged = String::new();
        while let Some(from) = offset {
            let page = chat.call("file_read", json!({ "path": path, "offset": from }));
            assert!(page.body.len() <= 16_000);
            let text = page.body.split("[… cut").next().unwrap();
            paged += if path == "minified" {
                text.trim_end()
            } else {
                text
            };
            offset = page.field("next_offset").parse::<u64>().ok();
        }
        assert_eq!(&paged, whole);
    }
}

#[test]
fn a_wide_image_is_scaled_down() {
    let (machine, chat) = Machine::started("read-only");
    write_wide_image(&machine);
    let picture = chat.call("file_read", json!({ "path": "wide.png" }));
    let sent = image::load_from_memory(
        &STANDARD
            .decode(picture.raw["content"][1]["data"].as_str().unwrap())
            .unwrap(),
    )
    .unwrap();
    assert_eq!(
        (picture.field("pixels"), sent.width(), sent.height()),
        ("3200x40", 1600, 20)
    );
}

#[test]
fn a_binary_file_is_told_from_text_that_starts_like_one() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("data", b"\0\x01\x02\x03\x04");
    machine.write("BMW", "BM is how a bitmap starts\n");
    let read = |path: &str| chat.call("file_read", json!({ "path": path }));
    assert_eq!(read("data").field("type"), "binary");
    assert_eq!(read("BMW").field("lines"), "1-1");
}

#[test]
fn bytes_can_be_read_as_base64() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("data", b"\0\x01\x02\x03\x04");
    assert_eq!(
        chat.call(
            "file_read",
            json!({ "path": "data", "base64": true, "offset": 2 })
        )
        .body,
        "AgME"
    );
    let from_line = json!({ "path": "data", "base64": true, "start_line": 2 });
    chat.refused("INVALID_ARGUMENT", "file_read", from_line);
}

#[test]
fn what_cannot_be_decoded_is_refused() {
    let (machine, chat) = Machine::started("read-only");
    write_wide_image(&machine);
    machine.write(
        "broken.png",
        &std::fs::read(machine.work.join("wide.png")).unwrap()[..200],
    );
    machine.write("broken.pdf", "%PDF-1.4\nnothing more");
    for path in ["broken.png", "broken.pdf", "."] {
        chat.refused("INVALID_ARGUMENT", "file_read", json!({ "path": path }));
    }
}

fn write_wide_image(machine: &Machine) {
    image::RgbImage::from_fn(3200, 40, |x, _| image::Rgb([x as u8, 0, 0]))
        .save(machine.work.join("wide.png"))
        .unwrap();
}

#[test]
fn a_name_is_found_as_a_model_would_type_it() {
    let mut machine = Machine::new();
    machine.write("cafe\u{301}/Shot 9.41\u{202f}AM.txt", "found");
    let chat = machine.start("balanced");
    assert_eq!(
        chat.call("file_read", json!({ "path": "café/Shot 9.41 AM.txt" }))
            .body,
        "found"
    );
    let edit = json!({ "path": "café/Shot 9.41 AM.txt", "old_text": "found", "new_text": "" });
    assert_has(
        &chat.refused("NOT_FOUND", "file_edit", edit),
        "9.41\u{202f}AM.txt?",
    );
}

/// Three hundred files in `many`, each with one match for `a.b(c)`.
fn with_many_files() -> (Machine, Chat) {
    let (machine, chat) = Machine::started("read-only");
    for number in 0..300 {
        machine.write(&format!("many/{number:03}.txt"), "before\r\na.b(c)\r\n");
    }
    (machine, chat)
}

/// The result's text, with each path relative to the workspace and spelt with `/`.
fn found(machine: &Machine, result: &chat::Answer) -> String {
    let prefix = native(&format!("{}/", machine.work.display()));
    result
        .body
        .replace(&prefix, "")
        .replace(std::path::MAIN_SEPARATOR, "/")
}

#[test]
fn a_cut_search_keeps_the_first_matches_in_order() {
    let (machine, chat) = with_many_files();
    let expected: String = (0..200)
        .map(|number| format!("many/{number:03}.txt:2:a.b(c)\n"))
        .collect();
    let cut = chat.call("file_search", json!({ "query": "a.b(", "limit": 200 }));
    assert_eq!(cut.field("more"), "true");
    assert!(found(&machine, &cut).starts_with(&format!("{expected}[…")));
}

#[test]
fn a_search_that_just_fits_is_not_called_cut() {
    let (_machine, chat) = with_many_files();
    let all = json!({ "query": r"^a\.b.c.$", "regex": true, "limit": 300, "max_bytes": 50_000 });
    let result = chat.call("file_search", all);
    assert_eq!(result.number("matches"), 300);
    assert_eq!(result.field("more"), "");
}

#[test]
fn a_match_can_come_with_its_context() {
    let (machine, chat) = with_many_files();
    let search = json!({ "query": "a.b", "path": "many/007.txt", "context": 1 });
    let result = chat.call("file_search", search);
    assert_eq!(
        found(&machine, &result),
        "many/007.txt:\n1-before\nmany/007.txt:2:a.b(c)\n"
    );
}

#[test]
fn a_file_is_found_by_a_part_of_its_path() {
    let (machine, chat) = with_many_files();
    for query in ["299", "many/299"] {
        let result = chat.call("file_search", json!({ "query": query, "mode": "names" }));
        assert!(found(&machine, &result).starts_with("many/299.txt  16 B  2"));
    }
}

#[test]
fn a_search_passes_over_ignored_files_unless_it_is_told() {
    let (machine, chat) = Machine::started("read-only");
    machine.write(".gitignore", "built/\n");
    machine.write("built/out", "needle");
    machine.write(".github/ci.yml", "Needle");
    machine.write("binary", b"\0needle");
    machine.write("script.js", "needle");
    let search = |arguments: Value| found(&machine, &chat.call("file_search", arguments));
    assert_eq!(
        search(json!({ "query": "needle", "ignore_case": true })),
        ".github/ci.yml:1:Needle\nscript.js:1:needle\n"
    );
    assert_eq!(
        search(json!({ "query": "needle", "include_ignored": true, "glob": "!*.js" })),
        "built/out:1:needle\n"
    );
}

#[test]
fn a_long_line_is_cut_round_its_match() {
    let (machine, chat) = Machine::started("read-only");
    machine.write(
        "long.js",
        format!("{}needle{}", "界".repeat(9000), "x".repeat(9000)),
    );
    let line = found(
        &machine,
        &chat.call("file_search", json!({ "query": "needle" })),
    );
    assert!(line.starts_with("long.js:1:…界"), "{line}");
    assert!(line.contains("界needlex") && line.len() < 400, "{line}");
}

#[test]
fn a_malformed_pattern_is_refused() {
    let (_machine, chat) = Machine::started("read-only");
    chat.refused(
        "INVALID_ARGUMENT",
        "file_search",
        json!({ "query": "(", "regex": true }),
    );
    chat.refused(
        "INVALID_ARGUMENT",
        "file_search",
        json!({ "query": "x", "glob": "[" }),
    );
}

#[test]
fn a_cut_listing_keeps_the_top() {
    let mut machine = Machine::new();
    for name in ["a/1", "a/2", "a/3", "m"] {
        machine.write(name, "");
    }
    machine.make_folder("z");
    let chat = machine.start("balanced");
    let listed = chat.call("file_list", json!({ "depth": 2, "limit": 4 }));
    assert_eq!(
        listed_names(&listed.body),
        ["a/", &native("a/1"), "m", "z/"]
    );
    assert_eq!(listed.field("more"), "true");
    assert_has(
        &chat.call("file_list", json!({ "path": "a/1" })).body,
        "0 B",
    );
}

#[test]
fn a_link_is_described_without_being_followed_out() {
    let mut machine = Machine::new();
    machine.link_folder("link", "../outside");
    let chat = machine.start("balanced");
    let described = native("link -> ../outside");
    assert_eq!(
        listed_names(&chat.call("file_list", json!({ "depth": 2 })).body),
        [described.as_str()]
    );
    assert_has(
        &chat.call("file_list", json!({ "path": "link" })).body,
        &described,
    );
    chat.refused("PERMISSION_DENIED", "file_list", json!({ "path": "link/" }));
}

#[cfg(unix)]
#[test]
fn a_name_with_a_line_end_is_listed_on_one_line() {
    let mut machine = Machine::new();
    machine.write("new\nline", "");
    assert_eq!(
        listed_names(&machine.start("balanced").call("file_list", json!({})).body),
        ["new\\nline"]
    );
}

fn listed_names(listing: &str) -> Vec<&str> {
    listing
        .lines()
        .filter_map(|line| Some(line.split_once("  ")?.0))
        .collect()
}
