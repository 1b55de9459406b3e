//! Finding the `@path` imports of a CLAUDE.md.

/// The paths as written, in order. What is in a code block or a code span is no import.
pub fn imports(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut open_fence: Option<&str> = None;
    for line in text.lines() {
        let fence = ["```", "~~~"]
            .into_iter()
            .find(|fence| line.trim_start().starts_with(*fence));
        match open_fence {
            Some(_) if fence == open_fence => open_fence = None,
            Some(_) => {}
            None if fence.is_some() => open_fence = fence,
            None => {
                let outside_spans = line.split('`').step_by(2);
                let words = outside_spans.flat_map(str::split_whitespace);
                found.extend(words.filter_map(imported_path));
            }
        }
    }
    found
}

fn imported_path(word: &str) -> Option<&str> {
    let path = word.trim_start_matches(['(', '*']).strip_prefix('@')?;
    let path = path.split('#').next().unwrap_or_default();
    let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*']);
    (!path.is_empty()).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_addresses_are_no_imports() {
        let text = "See @a.md, (@~/b.md#top).\nme@x.org ` @c.md `\n```\n~~~\n@d.md\n```\n- @e";
        assert_eq!(imports(text), ["a.md", "~/b.md", "e"]);
    }
}
