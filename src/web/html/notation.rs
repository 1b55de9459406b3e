//! Notation whose meaning is in its layout: formulas, raised and lowered text, and struck-out text.

use dom_query::NodeRef;

use super::dom::{self, VERBATIM, select};

/// Selects the drawn copies of formulas whose source is in the page too.
const DRAWN_COPIES: &str = ".katex-mathml ~ .katex-html, .MathJax_Preview, \
                            .mwe-math-element:has(math) img, mjx-container:has(math) mjx-math";

/// Writes formulas as TeX between dollar signs.
pub fn write_math(root: &NodeRef<'_>) {
    for copy in select(root, DRAWN_COPIES) {
        copy.remove_from_parent();
    }
    // These hold TeX for a script to draw, in which every backslash counts.
    for source in select(root, "span.math, div.math, .arithmatex") {
        for text in source.children().iter().filter(|child| child.is_text()) {
            let tex = text.text().replace('\n', " ");
            text.replace_with(&dom::new_element(root, VERBATIM, &tex));
        }
    }
    for formula in select(root, "math, script[type^='math/tex']") {
        let is_block = formula.is("[display=block], [type*=display]");
        let fence = if is_block { "$$" } else { "$" };
        let tex = dom::collapse_spaces(&source_of(&formula));
        let written = format!("{fence}{tex}{fence}");
        formula.replace_with(&dom::new_element(root, VERBATIM, &written));
    }
}

/// Writes `2^31`, `x_(i+1)` and `~~struck out~~`.
pub fn write_text_styles(root: &NodeRef<'_>) {
    for (selector, sign) in [("sup", "^"), ("sub", "_")] {
        for element in select(root, selector) {
            if needs_parentheses(&element) {
                enclose(&element, &format!("{sign}("), ")");
            } else {
                enclose(&element, sign, "");
            }
        }
    }
    for element in select(root, "del, s, strike, [style*=line-through]") {
        enclose(&element, "~~", "~~");
    }
}

fn enclose(element: &NodeRef<'_>, opening: &str, closing: &str) {
    if dom::text_length(element) == 0 {
        return;
    }
    // Text cannot stand between a table's cells.
    let holders = if element.has_name("tr") {
        element.element_children()
    } else {
        vec![*element]
    };
    for holder in holders {
        holder.prepend_child(&dom::new_element(element, VERBATIM, opening));
        holder.append_child(&dom::new_element(element, VERBATIM, closing));
    }
}

/// Whether a reader could not tell where raised or lowered text ends.
fn needs_parentheses(element: &NodeRef<'_>) -> bool {
    let text = element.text();
    let is_footnote = text.starts_with('[') && text.ends_with(']');
    let runs_on = element
        .next_sibling()
        .is_some_and(|next| next.text().starts_with(char::is_alphanumeric));
    !is_footnote && (runs_on || !text.chars().all(char::is_alphanumeric))
}

fn source_of(formula: &NodeRef<'_>) -> String {
    if formula.has_name("script") {
        return formula.text().to_string();
    }
    if let Some(tex) = select(formula, "annotation[encoding*=tex]").first() {
        return tex.text().to_string();
    }
    match formula.attr("alttext") {
        Some(text) => text.to_string(),
        None => mathml_to_tex(formula),
    }
}

fn mathml_to_tex(node: &NodeRef<'_>) -> String {
    let parts: Vec<String> = node.element_children().iter().map(mathml_to_tex).collect();
    let name = node.node_name().unwrap_or_default();
    match (&*name, parts.as_slice()) {
        ("annotation" | "annotation-xml" | "mphantom", _) => String::new(),
        // These are the invisible operators, such as "times".
        (_, []) => node.text().replace(['\u{2061}', '\u{2062}'], " "),
        ("msup" | "mover", [base, above]) => format!("{}^{}", group(base), group(above)),
        ("msub" | "munder", [base, below]) => format!("{}_{}", group(base), group(below)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{}_{}^{}", group(base), group(below), group(above))
        }
        ("mfrac", [above, below]) => format!("\\frac{{{above}}}{{{below}}}"),
        ("mroot", [base, degree]) => format!("\\sqrt[{degree}]{{{base}}}"),
        ("msqrt", _) => format!("\\sqrt{{{}}}", parts.concat()),
        ("mtable", _) => format!("\\begin{{matrix}}{}\\end{{matrix}}", parts.join(" \\\\ ")),
        ("mtr", _) => parts.join(" & "),
        ("mfenced", _) => {
            let open = node.attr_or("open", "(");
            let close = node.attr_or("close", ")");
            format!("{open}{}{close}", parts.join(","))
        }
        _ => parts.join(" "),
    }
}

fn group(tex: &str) -> String {
    if tex.chars().count() == 1 {
        tex.to_owned()
    } else {
        format!("{{{tex}}}")
    }
}
