//! Code as it would be typed: with no links, colours or line numbers.

use dom_query::NodeRef;

use super::dom::{self, attribute, select};

/// Selects what may be line numbers, in a code block or in the table around one.
const LINE_NUMBERS: &str = "[class*=lineno], [class*=line-n], [class*=lineN], [class*=gutter], \
                            .ln, .lnt, .blob-num, .hljs-ln-numbers, [data-nosnippet], \
                            [aria-hidden=true], [style*=user-select]";
/// Selects declarations that rustdoc and Sphinx write as headings.
const SIGNATURES: &str = ".code-header, dt.sig";
/// Selects what is beside a declaration and no part of it.
const SIGNATURE_EXTRAS: &str = ".headerlink, .viewcode-link, .tooltip";
const LINE_CLASSES: [&str; 4] = ["line", "code-line", "token-line", "cm-line"];

pub fn make_plain(root: &NodeRef<'_>) {
    // Some highlighters make a table's row of each line.
    for listing in select(root, "table:has(td.blob-code):not(pre *)") {
        listing.rename("pre");
    }
    for table in select(root, "table:has(pre):not(:has(th))") {
        remove_number_column(&table);
    }
    for signature in select(root, SIGNATURES) {
        for extra in select(&signature, SIGNATURE_EXTRAS) {
            extra.remove_from_parent();
        }
        set_code(&signature, &dom::collapse_spaces(&plain_text(&signature)));
    }
    for block in select(root, "pre") {
        rewrite_block(&block);
    }
    for code in select(root, "code:not(pre *)") {
        // A link that is the whole of the code can go around it.
        if let [link] = code.children().as_slice()
            && link.is("a[href]")
        {
            link.rename("code");
            code.rename("a");
            code.set_attr("href", &attribute(link, "href"));
            link.set_text(plain_text(link));
        } else if !dom::contains(&code, "pre") {
            code.set_text(plain_text(&code));
        } else {
            code.rename("div");
        }
    }
}

fn rewrite_block(block: &NodeRef<'_>) {
    for numbers in select(block, LINE_NUMBERS) {
        if is_numbers(&numbers) {
            numbers.remove_from_parent();
        }
    }
    let language = language_of(block);
    let text = plain_text(block);
    if text.trim().is_empty() {
        block.remove_from_parent();
        return;
    }
    let code = set_code(block, text.trim_matches('\n'));
    block.remove_attr("class");
    if let Some(language) = language {
        code.set_attr("class", &format!("language-{language}"));
    }
}

/// Pygments, Rouge and Chroma put a listing's numbers in one cell, and its code in the next.
fn remove_number_column(table: &NodeRef<'_>) {
    if let [numbers, code] = select(table, "td").as_slice()
        && is_numbers(numbers)
        && dom::contains(code, "pre")
    {
        numbers.remove_from_parent();
    }
}

fn is_numbers(node: &NodeRef<'_>) -> bool {
    let text = node.text();
    let digits = text.trim();
    !digits.is_empty()
        && digits
            .chars()
            .all(|character| character.is_ascii_digit() || character.is_whitespace())
}

/// Makes a `code` element with `text` the only child of `parent`.
fn set_code<'a>(parent: &NodeRef<'a>, text: &str) -> NodeRef<'a> {
    let code = dom::new_element(parent, "code", text);
    parent.remove_children();
    parent.append_child(&code);
    code
}

/// Highlighters name the language on the code, on its block, or on a wrapper.
fn language_of(block: &NodeRef<'_>) -> Option<String> {
    let mut holders = select(block, "code");
    holders.push(*block);
    holders.extend(block.ancestors(Some(2)));
    let mut names = Vec::new();
    for holder in &holders {
        for class in attribute(holder, "class").split_whitespace() {
            let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
            let name = prefixes.iter().find_map(|start| class.strip_prefix(start));
            names.extend(name.map(str::to_owned));
        }
        names.push(attribute(holder, "data-language"));
        if holder.has_class("rust") {
            names.push("rust".to_owned());
        }
    }
    names
        .into_iter()
        .find(|name| !matches!(name.as_str(), "" | "default" | "none"))
}

fn plain_text(node: &NodeRef<'_>) -> String {
    let mut text = String::new();
    for child in node.children() {
        push_text(&mut text, &child);
    }
    text
}

/// Lines may be ended by line breaks, by `br`, or by being an element each.
fn push_text(text: &mut String, node: &NodeRef<'_>) {
    if node.is_text() {
        text.push_str(&node.text().replace('\u{a0}', " "));
        return;
    }
    if node.has_name("br") {
        text.push('\n');
        return;
    }
    let is_line = node.has_name("tr") || LINE_CLASSES.iter().any(|class| node.has_class(class));
    let is_block = ["div", "p", "li"].iter().any(|name| node.has_name(name));
    if is_block && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let start = text.len();
    // The space between a table's cells is no part of the code.
    let holds_cells = node.has_name("tr") || node.has_name("tbody");
    for child in node.children() {
        if !(holds_cells && child.is_text()) {
            push_text(text, &child);
        }
    }
    let ends_line = is_line || (is_block && text.len() > start);
    if ends_line && !text[start..].ends_with('\n') && !is_before_line_break(node) {
        text.push('\n');
    }
}

fn is_before_line_break(node: &NodeRef<'_>) -> bool {
    let is_break = |next: NodeRef<'_>| {
        next.has_name("br") || (next.is_text() && next.text().starts_with('\n'))
    };
    !node.has_name("tr") && node.next_sibling().is_some_and(is_break)
}
