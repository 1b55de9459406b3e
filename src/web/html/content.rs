//! Telling a page's content from the menus and margins around it.
//!
//! Only what the page itself marks as a margin goes, and only if it holds little but links. When in
//! doubt a part stays: a spare menu costs some tokens, while lost content gives a wrong answer.

use std::collections::HashSet;

use dom_query::{NodeId, NodeRef};

use super::dom::{self, select, text_length};
use super::section;

const MAIN: &str = "main, [role=main]";
/// Selects what surrounds the content on every page of a site.
const MARGINS: &str = "nav, body > header, body > footer, body > aside, [role=navigation], \
                       [role=banner], [role=contentinfo], dialog:not([open])";
/// Selects what is named like a margin. Names prove less, so such an element must be mostly links.
const NAMED_MARGINS: &str = "#nav, #navbar, #menu, #sidebar, #header, #footer, .nav, .navbar, \
                             .sidebar, .sphinxsidebar, .footer, .breadcrumb, .breadcrumbs";
/// A part with this many bytes of text outside its links is content, whatever it is marked as.
const CONTENT_PROSE: usize = 600;

/// The parts of a page.
pub struct Layout<'a> {
    root: NodeRef<'a>,
    /// None is inside another.
    margins: Vec<NodeRef<'a>>,
    /// What the page marks as its content, if that is one element.
    main: Option<NodeRef<'a>>,
}

impl<'a> Layout<'a> {
    pub fn of(root: NodeRef<'a>) -> Self {
        let mut margins = select(&root, NAMED_MARGINS);
        margins.retain(|part| prose_length(part) * 2 < text_length(part));
        margins.extend(select(&root, MARGINS));
        let titles = select(&root, "h1").len();
        margins.retain(|part| !holds_content(part, titles));

        let mut mains = outermost(select(&root, MAIN));
        mains.retain(|main| text_length(main) > 0);
        Self {
            root,
            margins: outermost(margins),
            main: mains.first().copied().filter(|_| mains.len() == 1),
        }
    }

    pub fn content_length(&self) -> usize {
        match &self.main {
            Some(main) => text_length(main),
            None => self.length_without_margins(),
        }
    }

    /// Removes what surrounds the content, and returns the length of its text.
    pub fn keep_content(self) -> usize {
        if self.is_only_margins() {
            return 0;
        }
        let whole = text_length(&self.root);
        for margin in &self.margins {
            margin.remove_from_parent();
        }
        if let Some(main) = self.main.filter(|main| self.is_all_content_in(main)) {
            main.remove_from_parent();
            self.root.remove_children();
            self.root.append_child(&main);
        }
        whole - text_length(&self.root)
    }

    fn length_without_margins(&self) -> usize {
        let margins: usize = self.margins.iter().map(text_length).sum();
        text_length(&self.root).saturating_sub(margins)
    }

    /// A table of contents may be nothing but a title and a `nav`.
    fn is_only_margins(&self) -> bool {
        let margins = ids(&self.margins);
        let mut titles = select(&self.root, "h1");
        titles.retain(|title| !is_inside(title, &margins));
        self.length_without_margins() <= titles.iter().map(text_length).sum::<usize>()
    }

    fn is_all_content_in(&self, main: &NodeRef<'_>) -> bool {
        let inside = prose_length(main);
        let outside = prose_length(&self.root).saturating_sub(inside);
        let blocks = "pre, th, article";
        outside < CONTENT_PROSE
            && outside * 4 <= inside
            && select(main, blocks).len() >= select(&self.root, blocks).len()
            && dom::contains(main, "h1") == dom::contains(&self.root, "h1")
            && section::is_in(main) == section::is_in(&self.root)
    }
}

/// `titles` is the number of `h1` elements in the whole page.
fn holds_content(part: &NodeRef<'_>, titles: usize) -> bool {
    let has_every_title = titles > 0 && select(part, "h1").len() == titles;
    has_every_title
        || prose_length(part) >= CONTENT_PROSE
        || part.is("body, main, [role=main]")
        || dom::contains(part, "pre, article, main, [role=main]")
        || section::is_in(part)
}

/// The length of the text outside links.
fn prose_length(part: &NodeRef<'_>) -> usize {
    let links: usize = select(part, "a[href]").iter().map(text_length).sum();
    text_length(part).saturating_sub(links)
}

/// Each part once, without those that are inside another.
fn outermost(mut parts: Vec<NodeRef<'_>>) -> Vec<NodeRef<'_>> {
    let all = ids(&parts);
    let mut seen = HashSet::new();
    parts.retain(|part| !is_inside(part, &all) && seen.insert(part.id));
    parts
}

fn ids(parts: &[NodeRef<'_>]) -> HashSet<NodeId> {
    parts.iter().map(|part| part.id).collect()
}

fn is_inside(node: &NodeRef<'_>, parts: &HashSet<NodeId>) -> bool {
    node.ancestors_it(None)
        .any(|ancestor| parts.contains(&ancestor.id))
}
