//! A Jupyter notebook's cells and outputs as text.

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

/// So that one long output does not bury the cells after it.
const OUTPUT_LIMIT: usize = 4000;
/// The forms of an output that are text, best first.
const TEXT_TYPES: [&str; 4] = ["text/markdown", "text/plain", "text/latex", "text/html"];
/// Before version 4, an output had these forms beside its text.
const OLD_FORMS: [&str; 7] = ["png", "jpeg", "svg", "html", "latex", "javascript", "json"];

pub fn text(file: &[u8]) -> Result<String> {
    let (json, _, _) = encoding_rs::UTF_8.decode(file);
    let mut notebook: Value = serde_json::from_str(&json)?;
    // Before version 4, cells were in worksheets and some of their keys had other names.
    if notebook.get("cells").is_none()
        && let Some(Value::Array(sheets)) = notebook.get_mut("worksheets")
    {
        let cells = sheets
            .iter_mut()
            .filter_map(|sheet| sheet.get_mut("cells")?.as_array_mut());
        let mut cells: Vec<Value> = cells.flat_map(std::mem::take).collect();
        cells.iter_mut().for_each(restore_line_breaks);
        notebook["cells"] = Value::Array(cells);
    }
    let cells = notebook["cells"].as_array();
    let cells = cells.context("it has no cells, so it is no notebook")?;
    let colours = Regex::new(r"\x1b\[[0-9;]*[A-Za-z]")?;
    let inline_data = Regex::new(r";base64,[A-Za-z0-9+/=]{200,}")?;

    let mut text = String::new();
    for (number, cell) in (1..).zip(cells) {
        let kind = cell["cell_type"].as_str().unwrap_or("unknown");
        let run = cell["execution_count"].as_u64();
        let run = run
            .map(|count| format!(", run {count}"))
            .unwrap_or_default();
        text += &format!("[cell {number}: {kind}{run}]\n");
        let source = joined(&cell["source"]) + &joined(&cell["input"]);
        push_lines(
            &mut text,
            &inline_data.replace_all(&source, ";base64,[left out]"),
        );
        if cell["attachments"]
            .as_object()
            .is_some_and(|all| !all.is_empty())
        {
            text += "[attachments left out]\n";
        }
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let (heading, content) = describe(output);
            text += &format!("[{heading}]\n");
            push_lines(&mut text, &shortened(&colours.replace_all(&content, "")));
        }
    }
    if cells.is_empty() {
        text += "[The notebook has no cells.]";
    }
    Ok(text)
}

/// Version 2, and the first writers of version 3, stored lines without their breaks.
fn restore_line_breaks(part: &mut Value) {
    for key in ["source", "input", "text"] {
        if let Some(Value::Array(lines)) = part.get_mut(key) {
            let texts: Vec<&str> = lines.iter().filter_map(Value::as_str).collect();
            if !texts.iter().any(|line| line.ends_with(['\n', '\r'])) {
                let whole = texts.join("\n");
                *lines = vec![Value::String(whole)];
            }
        }
    }
    if let Some(Value::Array(outputs)) = part.get_mut("outputs") {
        outputs.iter_mut().for_each(restore_line_breaks);
    }
}

/// An output's heading and its text.
fn describe(output: &Value) -> (String, String) {
    if let Some(name) = output["ename"].as_str() {
        let lines = output["traceback"].as_array().into_iter().flatten();
        let mut lines: Vec<&str> = lines.filter_map(Value::as_str).collect();
        let message = format!("{name}: {}", joined(&output["evalue"]));
        lines.insert(0, &message);
        return ("error".to_owned(), lines.join("\n"));
    }
    let Some(data) = output["data"].as_object() else {
        let stream = output["name"].as_str().unwrap_or("output");
        let mut left_out = OLD_FORMS.to_vec();
        left_out.retain(|form| output.get(*form).is_some());
        return (heading(stream, &left_out), joined(&output["text"]));
    };
    let shown = TEXT_TYPES.into_iter().find(|kind| data.contains_key(*kind));
    let kinds = data.keys().map(String::as_str);
    let is_left_out = |kind: &&str| Some(*kind) != shown && *kind != "text/plain";
    let left_out: Vec<&str> = kinds.filter(is_left_out).collect();
    let content = shown.map(|kind| joined(&data[kind]));
    (heading("output", &left_out), content.unwrap_or_default())
}

fn heading(name: &str, left_out: &[&str]) -> String {
    if left_out.is_empty() {
        return name.to_owned();
    }
    format!("{name}; left out: {}", left_out.join(", "))
}

/// A notebook keeps a text whole, or as a list of its lines.
fn joined(value: &Value) -> String {
    match value {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn shortened(output: &str) -> String {
    if output.len() <= OUTPUT_LIMIT {
        return output.to_owned();
    }
    let head_end = output.floor_char_boundary(OUTPUT_LIMIT / 2);
    let tail_start = output.ceil_char_boundary(output.len() - OUTPUT_LIMIT / 2);
    format!(
        "{}\n[… {} bytes left out; the notebook's JSON has them …]\n{}",
        &output[..head_end],
        tail_start - head_end,
        &output[tail_start..]
    )
}

fn push_lines(text: &mut String, lines: &str) {
    *text += lines;
    if !text.ends_with('\n') {
        text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn outputs_follow_their_cell_without_pictures_or_colours() {
        let notebook = json!({ "cells": [{
            "cell_type": "code",
            "source": ["a = 1\n", "plot(a)"],
            "outputs": [
                { "data": { "image/png": "AAAA", "text/plain": "<Figure>" } },
                { "ename": "KeyError", "evalue": "'b'", "traceback": ["\u{1b}[31mline 2"] },
            ],
        }] });
        assert_eq!(
            text(notebook.to_string().as_bytes()).unwrap(),
            "[cell 1: code]\na = 1\nplot(a)\n[output; left out: image/png]\n<Figure>\n\
             [error]\nKeyError: 'b'\nline 2\n"
        );
    }

    #[test]
    fn an_old_notebook_keeps_its_line_breaks_and_all_its_worksheets() {
        let output = json!({ "text": ["1", "2"], "png": "AAAA" });
        let notebook = json!({ "worksheets": [
            { "cells": [{ "cell_type": "code", "input": ["a", "", "b"], "outputs": [output] }] },
            { "cells": [{ "cell_type": "markdown", "source": ["c\n", "d"] }] },
        ] });
        assert_eq!(
            text(notebook.to_string().as_bytes()).unwrap(),
            "[cell 1: code]\na\n\nb\n[output; left out: png]\n1\n2\n[cell 2: markdown]\nc\nd\n"
        );
    }
}
