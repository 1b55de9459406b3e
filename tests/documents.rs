//! Reading PDFs, Office files, notebooks, and several files at once.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
const SCAN: &str = "q 400 0 0 400 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q";

/// A PDF with a page for each of `streams`. `extra` goes in each page's dictionary.
fn pdf(streams: &[String], extra: &str) -> String {
    let pages = (0..streams.len()).map(|index| format!("{} 0 R ", 3 + 2 * index));
    let pages: String = pages.collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!(
            "<< /Type /Pages /Kids [{pages}] /Count {} >>",
            streams.len()
        ),
    ];
    for stream in streams {
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 400] /Contents {} 0 R /Resources << \
             /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> {extra} >>",
            objects.len() + 2
        ));
        let length = stream.len();
        objects.push(format!(
            "<< /Length {length} >>\nstream\n{stream}\nendstream"
        ));
    }
    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let start = file.len();
    format!("{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n")
}

fn line(text: &str) -> String {
    format!("BT /F 12 Tf 10 50 Td ({text}) Tj ET")
}

/// The text of a PDF with one page.
fn page_text(stream: &str, extra: &str) -> String {
    let (machine, chat) = Machine::started("read-only");
    machine.write("a.pdf", pdf(&[stream.to_owned()], extra));
    chat.call("file_read", json!({ "path": "a.pdf" })).body
}

fn has_picture(result: &Value) -> bool {
    let blocks = result["content"].as_array().unwrap();
    blocks.iter().any(|block| block["type"] == "image")
}

fn relationship(kind: &str, target: &str) -> String {
    format!(
        r#"<Relationships xmlns="{PACKAGE}/relationships">
        <Relationship Id="r" Type="{OFFICE}/{kind}" Target="{target}"/></Relationships>"#
    )
}

/// An Office file whose main part is the first.
fn package(parts: &[(&str, &str)]) -> Vec<u8> {
    let types = format!(r#"<Types xmlns="{PACKAGE}/content-types"/>"#);
    let root = relationship("officeDocument", parts[0].0);
    let common = [
        ("[Content_Types].xml", types.as_str()),
        ("_rels/.rels", root.as_str()),
    ];
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in common.iter().chain(parts) {
        archive
            .start_file(*name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_rotated_table_keeps_its_cells_and_rows() {
    let stream = "BT /F 12 Tf 0 1 -1 0 50 20 Tm (Widget) Tj 130 0 Td (637) Tj \
                  -130 -30 Td (Gadget) Tj 130 0 Td (48) Tj ET";
    assert_eq!(
        page_text(stream, "/Rotate 90"),
        "[page 1]\nWidget\t637\nGadget\t48\n"
    );
}

#[test]
fn overprinted_text_comes_once() {
    let stream = "BT /F 12 Tf 10 50 Td (Bold all) Tj 0.3 0 Td (Bold all) Tj ET";
    assert_eq!(page_text(stream, ""), "[page 1]\nBold all\n");
}

#[test]
fn actual_text_stands_for_its_glyphs() {
    let stream = format!("/Span << /ActualText (meant) >> BDC {} EMC", line("drawn"));
    assert_eq!(page_text(&stream, ""), "[page 1]\nmeant\n");
}

#[test]
fn answers_and_comments_follow_their_page() {
    let annotations = "/Annots [<< /Subtype /Widget /FT /Tx /T (Name) /V (Ada) >> \
        << /Subtype /Widget /Parent << /FT /Btn /T (Agree) /V /Yes >> >> \
        << /Subtype /Widget /FT /Ch /T (Land) /V (fr) /Opt [[(fr) (France)]] >> \
        << /Subtype /Text /T (Bo) /Contents (Too long) >>]";
    assert_has(
        &page_text(&line("Form"), annotations),
        "[field] Name: Ada\n[field] Agree: checked\n[field] Land: France\n[comment by Bo] Too long",
    );
}

#[test]
fn a_pdf_is_read_by_page_or_by_offset() {
    let (machine, chat) = Machine::started("read-only");
    let pages: Vec<String> = (1..=30).map(|n| line(&format!("Sheet {n}"))).collect();
    machine.write("a.pdf", pdf(&pages, ""));
    let one = chat.call("file_read", json!({ "path": "a.pdf", "page": 7 }));
    assert_eq!(one.body, "[page 7]\nSheet 7\n");
    assert_eq!(one.field("pages"), "30");
    let beyond = json!({ "path": "a.pdf", "page": 31 });
    assert_has(
        &chat.refused("INVALID_ARGUMENT", "file_read", beyond),
        "1 to 30",
    );

    let whole = chat.call("file_read", json!({ "path": "a.pdf" })).body;
    let start = chat.call("file_read", json!({ "path": "a.pdf", "max_bytes": 200 }));
    let offset = start.number("next_offset") as usize;
    let rest = chat.call("file_read", json!({ "path": "a.pdf", "offset": offset }));
    assert!(start.body.starts_with(&whole[..offset]));
    assert_eq!(rest.body, whole[offset..]);
}

#[test]
fn a_scan_is_named_and_then_shown() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("a.pdf", pdf(&[line("Cover"), SCAN.to_owned()], ""));
    let all = chat.call("file_read", json!({ "path": "a.pdf" }));
    assert!(!has_picture(&all.raw));
    assert_has(&all.text, ": 2. A read with page=N");
    let scan = chat.call("file_read", json!({ "path": "a.pdf", "page": 2 }));
    assert!(has_picture(&scan.raw), "{}", scan.text);
}

#[test]
fn a_word_file_is_read_whatever_its_name() {
    let (machine, chat) = Machine::started("read-only");
    let body = r#"<w:document
        xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
        <w:body><w:p><w:r><w:t>Launch in spring</w:t></w:r></w:p></w:body></w:document>"#;
    for name in ["plan.docx", "plan.doc", "plan"] {
        machine.write(name, package(&[("word/document.xml", body)]));
        let read = chat.call("file_read", json!({ "path": name }));
        assert_has_all(&read.text, &["Launch in spring", "Tracked changes"]);
    }
    machine.write("cut.docx", b"PK\x03\x04\0\0");
    chat.refused(
        "INVALID_ARGUMENT",
        "file_read",
        json!({ "path": "cut.docx" }),
    );
}

#[test]
fn cells_after_a_merged_one_stay_in_their_columns() {
    let (machine, chat) = Machine::started("read-only");
    let cell = |span: u32, text: &str| {
        format!(
            r#"<w:tc><w:tcPr><w:gridSpan w:val="{span}"/></w:tcPr>
            <w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>"#
        )
    };
    let head = [cell(1, "Item"), cell(1, "Count"), cell(1, "Price")].concat();
    let total = [cell(2, "Total"), cell(1, "90")].concat();
    let body = format!(
        r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
        <w:body><w:tbl><w:tr>{head}</w:tr><w:tr>{total}</w:tr></w:tbl></w:body></w:document>"#
    );
    machine.write("a.docx", package(&[("word/document.xml", body.as_str())]));
    let read = chat.call("file_read", json!({ "path": "a.docx" }));
    assert_has(&read.body, "| Total |  | 90 |");
}

#[test]
fn a_sheet_has_its_addresses_and_formulas() {
    let (machine, chat) = Machine::started("read-only");
    let main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
    let book = format!(
        r#"<workbook xmlns="{main}" xmlns:r="{OFFICE}">
        <sheets><sheet name="Sales" sheetId="1" r:id="r"/></sheets></workbook>"#
    );
    let sheet = format!(
        r#"<worksheet xmlns="{main}"><sheetData><row r="3"><c r="B3"><v>2</v></c>
        <c r="D3"><f>B3*2</f><v>4</v></c></row></sheetData></worksheet>"#
    );
    let link = relationship("worksheet", "worksheets/sheet1.xml");
    let parts = [
        ("xl/workbook.xml", book.as_str()),
        ("xl/_rels/workbook.xml.rels", link.as_str()),
        ("xl/worksheets/sheet1.xml", sheet.as_str()),
    ];
    machine.write("a.xlsx", package(&parts));
    let read = chat.call("file_read", json!({ "path": "a.xlsx" }));
    assert_eq!(read.body, "## Sales\nrow|B|D\n3|2|4 {=B3*2}\n");
}

#[test]
fn a_notebook_is_json_until_its_cells_are_asked_for() {
    let (machine, chat) = Machine::started("read-only");
    let notebook = json!({ "cells": [{ "cell_type": "code", "source": "fit(b)" }] }).to_string();
    machine.write("n.ipynb", &notebook);
    let plain = chat.call("file_read", json!({ "path": "n.ipynb" }));
    assert_eq!(plain.body, notebook);
    assert_has(&plain.text, "cells=true");
    let cells = chat.call("file_read", json!({ "path": "n.ipynb", "cells": true }));
    assert_eq!(cells.body, "[cell 1: code]\nfit(b)\n");
}

#[test]
fn several_files_share_the_budget_and_fail_alone() {
    let (machine, chat) = Machine::started("read-only");
    let long: String = (1..=2000).map(|n| format!("line {n}.\n")).collect();
    machine.write("long", long);
    machine.write("short", "ALPHA");
    let paths = ["long", "missing", "long:1500-1501", "short", "long:1000"];
    let read = chat.call("file_read", json!({ "paths": paths, "max_bytes": 3000 }));
    assert_eq!(read.head, "files=5 failed=1 more=true");
    assert!(read.body.len() <= 3000, "{}", read.body);
    let parts = [
        "\nline 50.\n",
        "==> missing <== NOT_FOUND",
        "\nline 1500.\nline 1501.\n==> short",
        "\nALPHA\n",
        "\nline 1050.\n",
    ];
    assert_has_all(&read.body, &parts);
}

#[cfg(unix)]
#[test]
fn a_name_that_looks_like_a_range_is_still_a_name() {
    let (machine, chat) = Machine::started("read-only");
    machine.write("log", "other\n");
    machine.write("log:1-2", "one\ntwo\nthree\n");
    let read = |path: &str| chat.call("file_read", json!({ "paths": [path] })).body;
    assert_has(&read("log:1-2"), "\none\ntwo\nthree\n");
    assert!(read("log:1-2:2-2").ends_with("\ntwo\n"));
}
