//! A Jupyter notebook's cells and outputs as text.

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;

/// So that one long output does not bury the cells after it.
const OUTPUT_LIMIT: usize = 4000;
/// The forms of an output that are text, best first.
const TEXT_TYPES: [&str; 4] = ["text/markdown", "text/plain", "text/latex", "text/html"];

pub fn text(file: &[u8]) -> Result<String> {
    let (json, _, _) = encoding_rs::UTF_8.decode(file);
    let notebook: Value = serde_json::from_str(&json)?;
    // Before version 4, cells were in a worksheet and some of their keys had other names.
    let cells = notebook["cells"].as_array();
    let cells = cells.or(notebook["worksheets"][0]["cells"].as_array());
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
        return (stream.to_owned(), joined(&output["text"]));
    };
    let shown = TEXT_TYPES.into_iter().find(|kind| data.contains_key(*kind));
    let kinds = data.keys().map(String::as_str);
    let is_left_out = |kind: &&str| Some(*kind) != shown && *kind != "text/plain";
    let left_out: Vec<&str> = kinds.filter(is_left_out).collect();
    let heading = if left_out.is_empty() {
        "output".to_owned()
    } else {
        format!("output; left out: {}", left_out.join(", "))
    };
    let content = shown.map(|kind| joined(&data[kind]));
    (heading, content.unwrap_or_default())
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
}
