//! Reading, listing and searching.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

#[test]
fn any_range_can_be_read() {
    let mut machine = Machine::new();
    let text: String = (1..=20_000)
        .map(|number| format!("ligne {number} \u{a0a}\n"))
        .collect();
    machine.write("plain", &text);
    machine.write(
        "wide",
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>(),
    );
    machine.write("minified", "界é".repeat(9000));
    let chat = machine.start("read-only");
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
    for (path, whole) in [
        ("plain", &text),
        ("wide", &text),
        ("minified", &machine.read("minified")),
    ] {
        let (mut offset, mut paged) = (Some(0), String::new());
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
fn images_pdfs_and_binaries_are_each_given_as_what_they_are() {
    let mut machine = Machine::new();
    image::RgbImage::from_fn(3200, 40, |x, _| image::Rgb([x as u8, 0, 0]))
        .save(machine.work.join("wide.png"))
        .unwrap();
    machine.write(
        "broken.png",
        &std::fs::read(machine.work.join("wide.png")).unwrap()[..200],
    );
    machine.write("note.pdf", pdf("Hello from a page"));
    machine.write("broken.pdf", "%PDF-1.4\nnothing more");
    machine.write("data", b"\0\x01\x02\x03\x04");
    machine.write("BMW", "BM is how a bitmap starts\n");
    let chat = machine.start("read-only");
    let read = |path: &str| chat.call("file_read", json!({ "path": path }));
    let picture = read("wide.png");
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
    assert_has(&read("note.pdf").body, "[page 1]\nHello from a page");
    assert_eq!(
        (read("data").field("type"), read("BMW").field("lines")),
        ("binary", "1-1")
    );
    assert_eq!(
        chat.call(
            "file_read",
            json!({ "path": "data", "base64": true, "offset": 2 })
        )
        .body,
        "AgME"
    );
    for path in ["broken.png", "broken.pdf", "."] {
        chat.refused("INVALID_ARGUMENT", "file_read", json!({ "path": path }));
    }
}

fn pdf(text: &str) -> String {
    let stream = format!("BT /F 12 Tf 10 50 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 99] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>",
        &format!(
            "<< /Length {} >>\nstream\n{stream}\nendstream",
            stream.len()
        ),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut file, mut table) = (
        "%PDF-1.4\n".to_owned(),
        "xref\n0 6\n0000000000 65535 f \n".to_owned(),
    );
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        file.len()
    )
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

#[test]
fn search_is_ordered_honours_ignore_files_and_says_when_it_is_cut() {
    let mut machine = Machine::new();
    (0..300).for_each(|number| {
        drop(machine.write(&format!("many/{number:03}.txt"), "before\r\na.b(c)\r\n"))
    });
    machine.write(".gitignore", "built/\n");
    machine.write("built/out", "needle");
    machine.write(".github/ci.yml", "Needle");
    machine.write("binary", b"\0needle");
    machine.write(
        "long.js",
        format!("{}needle{}", "界".repeat(9000), "x".repeat(9000)),
    );
    let chat = machine.start("read-only");
    let prefix = native(&format!("{}/", machine.work.display()));
    let search = |arguments: Value| {
        let answer = chat.call("file_search", arguments);
        (
            answer
                .body
                .replace(&prefix, "")
                .replace(std::path::MAIN_SEPARATOR, "/"),
            answer.field("more") == "true",
        )
    };
    let expected: String = (0..200)
        .map(|number| format!("many/{number:03}.txt:2:a.b(c)\n"))
        .collect();
    let (cut, more) = search(json!({ "query": "a.b(", "limit": 200 }));
    assert!(more && cut.starts_with(&format!("{expected}[…")));
    assert!(
        !search(json!({ "query": r"^a\.b.c.$", "regex": true, "limit": 300, "max_bytes": 50_000 }))
            .1
    );
    assert_eq!(
        search(json!({ "query": "a.b", "path": "many/007.txt", "context": 1 })).0,
        "1-before\nmany/007.txt:2:a.b(c)\n"
    );
    let (found, _) = search(json!({ "query": "needle", "ignore_case": true }));
    assert!(
        found.starts_with(".github/ci.yml:1:Needle\nlong.js:1:…界")
            && found.contains("界needlex")
            && found.len() < 400,
        "{found}"
    );
    assert_eq!(
        search(json!({ "query": "needle", "include_ignored": true, "glob": "!*.js" })).0,
        "built/out:1:needle\n"
    );
    for query in ["299", "many/299"] {
        assert!(
            search(json!({ "query": query, "mode": "names" }))
                .0
                .starts_with("many/299.txt  16 B  2")
        );
    }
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
    ["a/1", "a/2", "a/3", "m"]
        .into_iter()
        .for_each(|name| drop(machine.write(name, "")));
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
fn a_link_is_described_and_not_followed_out() {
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
