//! Links and images: each gets a whole address, and those that tell a reader nothing go.

use dom_query::NodeRef;
use url::{Position, Url};

use super::dom::{self, attribute, select};

/// What a link to its own heading, or back from a footnote, shows.
const ANCHOR_SIGNS: [char; 9] = [
    '§', '¶', '#', '🔗', '↩', 'ⓘ', '\u{200b}', '\u{fe0e}', '\u{fe0f}',
];
const ANCHOR_CLASSES: &str = ".headerlink, .hash-link, .header-anchor, .anchor, .anchorjs-link";
const BLOCKS: &str = "div, p, br, ul, ol, li, h1, h2, h3, h4, h5, h6, article, section, header, \
                      footer, figure, figcaption";

/// What the relative addresses in the page at `url` start from.
pub fn base_url(root: &NodeRef<'_>, url: &Url) -> Url {
    let declared = select(root, "base[href]")
        .first()
        .and_then(|base| url.join(&attribute(base, "href")).ok());
    declared.unwrap_or_else(|| url.clone())
}

pub fn is_same_page(one: &Url, other: &Url) -> bool {
    one[..Position::AfterQuery] == other[..Position::AfterQuery]
}

pub fn clean(root: &NodeRef<'_>, url: &Url, base: &Url) {
    for image in select(root, "img[src]") {
        image.remove_attr("title");
        match base.join(&attribute(&image, "src")) {
            Ok(source) => image.set_attr("src", source.as_str()),
            Err(_) => dom::replace_with_text(&image, &attribute(&image, "alt")),
        }
    }
    for link in select(root, "a[href]") {
        link.remove_attr("title");
        match other_page(&attribute(&link, "href"), url, base) {
            None if is_anchor_sign(&link) => link.remove_from_parent(),
            Some(target) if can_be_link_text(&link) => {
                link.set_attr("href", target.as_str());
                put_on_one_line(&link);
            }
            _ => link.remove_attr("href"),
        }
    }
}

/// Where a link leads, unless that is a script or a place in its own page.
fn other_page(written: &str, url: &Url, base: &Url) -> Option<Url> {
    if written.starts_with('#') {
        return None;
    }
    let target = base.join(written).ok()?;
    let is_in_page = target.fragment().is_some() && is_same_page(&target, url);
    (!is_in_page && !matches!(target.scheme(), "javascript" | "data")).then_some(target)
}

fn is_anchor_sign(link: &NodeRef<'_>) -> bool {
    let text = link.text();
    let text = text.trim();
    if text.contains(char::is_alphanumeric) || dom::contains(link, "img, code") {
        return false;
    }
    text.trim_matches(ANCHOR_SIGNS).is_empty() || link.is(ANCHOR_CLASSES)
}

fn can_be_link_text(link: &NodeRef<'_>) -> bool {
    let is_shown = dom::text_length(link) > 0 || dom::contains(link, "img[src]");
    is_shown && (link.first_element_child().is_none() || !dom::contains(link, "pre, table"))
}

/// A card is a link around several blocks, which Markdown cannot write.
fn put_on_one_line(link: &NodeRef<'_>) {
    if link.first_element_child().is_none() {
        return;
    }
    for block in select(link, BLOCKS) {
        block.insert_after(&link.tree.new_text(" "));
        dom::replace_with_children(&block, &block);
    }
}
