//! What lies on a PDF's page beside its text: a form's answers, comments and links.

use std::collections::HashSet;
use std::iter::successors;

use encoding_rs::Encoding;
use hayro::hayro_syntax::object::{Array, Dict, Object};
use hayro::hayro_syntax::page::Page;

/// A damaged file's fields may be each other's parents.
const DEEPEST_FIELD: usize = 32;
// A field's flags.
const PASSWORD: u32 = 1 << 13;
const RADIO_BUTTON: u32 = 1 << 15;
const PUSH_BUTTON: u32 = 1 << 16;
/// Bytes 0x80 to 0xA0 of PDFDocEncoding, which is otherwise close to Latin-1.
const HIGH_CHARACTERS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// A line for each annotation that adds something to `page_text`.
pub fn describe(page: &Page<'_>, page_text: &str) -> String {
    let annotations = page.raw().get::<Array<'_>>("Annots").unwrap_or_default();
    let mut seen = HashSet::new();
    let mut text = String::new();
    for annotation in annotations.filter_iter::<Dict<'_>>() {
        let line = match string_at(&annotation, "Subtype").as_deref() {
            Some("Widget") => field(&annotation),
            Some("Link") => link(&annotation, page_text),
            // It shows the comment of another annotation.
            Some("Popup") => None,
            kind => comment(&annotation, kind.unwrap_or("Text")),
        };
        if let Some(line) = line.filter(|line| seen.insert(line.clone())) {
            text += &line;
            text.push('\n');
        }
    }
    text
}

/// The text of the string, name or stream at `key`.
pub fn string_at(dictionary: &Dict<'_>, key: &str) -> Option<String> {
    string_of(&dictionary.get::<Object<'_>>(key)?)
}

fn string_of(object: &Object<'_>) -> Option<String> {
    match object {
        Object::String(string) => Some(decode(string.as_bytes())),
        Object::Name(name) => Some(match str::from_utf8(name) {
            Ok(text) => text.to_owned(),
            Err(_) => decode(name),
        }),
        Object::Stream(stream) => Some(decode(&stream.decoded().ok()?)),
        Object::Number(number) => Some(number.as_f64().to_string()),
        _ => None,
    }
}

fn decode(bytes: &[u8]) -> String {
    let character = |byte: &u8| {
        let index = byte.checked_sub(0x80).map(usize::from);
        let high = index.and_then(|index| HIGH_CHARACTERS.chars().nth(index));
        high.unwrap_or(char::from(*byte))
    };
    let text: String = match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0.into_owned(),
        None => bytes.iter().map(character).collect(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn link(annotation: &Dict<'_>, page_text: &str) -> Option<String> {
    let address = string_at(&annotation.get::<Dict<'_>>("A")?, "URI")?;
    (!page_text.contains(&address)).then(|| format!("[link] {address}"))
}

fn comment(annotation: &Dict<'_>, kind: &str) -> Option<String> {
    let filled = |key: &str| string_at(annotation, key).filter(|text| !text.trim().is_empty());
    let text = match filled("Contents") {
        Some(text) => text,
        None if kind == "StrikeOut" => "Some of this page's text is struck out.".to_owned(),
        None => return None,
    };
    let kind = if kind == "Text" { "comment" } else { kind };
    let author = filled("T").map(|name| format!(" by {name}"));
    Some(format!("[{kind}{}] {text}", author.unwrap_or_default()))
}

fn field<'a>(widget: &Dict<'a>) -> Option<String> {
    // A field takes what it lacks from its parents.
    let parent = |field: &Dict<'a>| field.get::<Dict<'a>>("Parent");
    let family: Vec<Dict<'a>> = successors(Some(widget.clone()), parent)
        .take(DEEPEST_FIELD)
        .collect();
    let inherited = |key: &str| family.iter().find_map(|field| field.get::<Object<'a>>(key));
    let inherited_text = |key: &str| string_of(&inherited(key)?);
    let flags = family.iter().find_map(|field| field.get::<u32>("Ff"));
    let has_flag = |flag: u32| flags.is_some_and(|flags| flags & flag != 0);
    let options = inherited("Opt").map(items).unwrap_or_default();

    let answer = match inherited_text("FT")?.as_str() {
        "Btn" if has_flag(PUSH_BUTTON) => return None,
        "Btn" => {
            let state = inherited_text("V").or_else(|| string_at(widget, "AS"));
            match state.filter(|state| !matches!(state.as_str(), "" | "Off")) {
                Some(state) => chosen_button(state, &options, has_flag(RADIO_BUTTON)),
                // Another button of its group may be on.
                None if has_flag(RADIO_BUTTON) && inherited("V").is_none() => return None,
                None => "not checked".to_owned(),
            }
        }
        "Sig" if inherited("V").is_some() => "signed (not verified)".to_owned(),
        "Tx" if has_flag(PASSWORD) => "(hidden)".to_owned(),
        _ => {
            let values = inherited("V").map(items).unwrap_or_default();
            let values = values.iter().filter_map(string_of);
            let labels: Vec<String> = values.map(|value| label(value, &options)).collect();
            labels.join(", ")
        }
    };
    let names = family.iter().rev().filter_map(|own| string_at(own, "T"));
    let mut name = names.collect::<Vec<_>>().join(".");
    if let Some(tip) = inherited_text("TU").filter(|tip| !tip.is_empty() && *tip != name) {
        name += &format!(" ({tip})");
    }
    let answer = if answer.is_empty() {
        "(empty)"
    } else {
        &answer
    };
    Some(format!("[field] {name}: {answer}"))
}

/// An array's items, or the one object.
fn items<'a>(object: Object<'a>) -> Vec<Object<'a>> {
    match object {
        Object::Array(array) => array.iter::<Object<'a>>().collect(),
        other => vec![other],
    }
}

/// A button's state may be an index among its group's options.
fn chosen_button(state: String, options: &[Object<'_>], is_radio: bool) -> String {
    let index = state.parse::<usize>().ok();
    let option = index.and_then(|index| string_of(options.get(index)?));
    match option.unwrap_or(state) {
        state if is_radio => state,
        state if matches!(state.as_str(), "Yes" | "On") => "checked".to_owned(),
        state => format!("checked ({state})"),
    }
}

/// An option may be a pair of the value that is stored and the label that is shown.
fn label(value: String, options: &[Object<'_>]) -> String {
    for option in options {
        let pair: Vec<String> = items(option.clone()).iter().filter_map(string_of).collect();
        if let [stored, shown] = pair.as_slice()
            && *stored == value
        {
            return shown.clone();
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_decoded_by_their_mark() {
        assert_eq!(decode(b"\xfe\xff\x4e\x2d"), "中");
        assert_eq!(decode(b"\xa0 \xe9\x84\r"), "€ é—\n");
    }
}
