//! From a page's HTML to Markdown. Nothing here does I/O.
//!
//! The page's tree is rewritten, a step at a time, into the plain HTML that Markdown can express.
//! Text that a step leaves out is counted, so that the result can say so.

mod code;
mod content;
mod dom;
mod hidden;
mod links;
mod media;
mod notation;
mod refresh;
mod section;
mod tables;
#[cfg(test)]
mod tests;

use dom_query::Document;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use serde::{Deserialize, Serialize};
use url::Url;

use content::Layout;
pub use refresh::Refresh;

/// A page with scripts and fewer bytes of text than this is taken to need its scripts.
pub const SHELL_TEXT: usize = 200;

/// How much of a page is wanted.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Extent {
    MainContent,
    WholePage,
}

/// A page as Markdown.
#[derive(Serialize, Deserialize)]
pub struct Converted {
    pub markdown: String,
    /// The page seems to be empty until its scripts have run.
    pub needs_scripts: bool,
    /// How many bytes of text were left out as menus, margins or hidden parts.
    pub left_out: usize,
    /// Where in `markdown` the section that the URL's fragment names starts.
    pub section_start: Option<usize>,
    pub refresh: Option<Refresh>,
}

/// Converts `html`, which came from `url`.
pub fn convert(html: &str, url: &Url, extent: Extent) -> anyhow::Result<Converted> {
    let page = Document::from(html);
    let root = page.html_root();
    let title = dom::collapse_spaces(&page.select("head > title").text());
    let has_scripts = page.select("script:not([type*=json])").exists();
    let base = links::base_url(&root, url);
    let refresh = refresh::find(&root, url, &base);

    hidden::reveal(&root);
    notation::write_math(&root);
    page.select("head, title:not(svg *), script, style")
        .remove();
    section::mark(&root, url);
    media::replace_with_text(&root);
    hidden::label_tabs(&root);

    let mut left_out = 0;
    if extent == Extent::MainContent {
        left_out += hidden::remove_unreachable(&root);
    }
    let layout = Layout::of(root);
    let content_length = layout.content_length();
    if extent == Extent::MainContent {
        left_out += layout.keep_content();
    }

    notation::write_text_styles(&root);
    code::make_plain(&root);
    links::clean(&root, url, &base);
    tables::make_regular(&root);
    section::move_mark_into_text(&root);

    let mut markdown = converter().convert(&*page.html())?;
    let has_heading = markdown.lines().take(10).any(|line| line.starts_with("# "));
    if !has_heading && !title.is_empty() {
        markdown = format!("# {title}\n\n{markdown}");
    }
    let section_start = section::take_mark(&mut markdown);
    Ok(Converted {
        markdown,
        needs_scripts: has_scripts && content_length < SHELL_TEXT,
        left_out,
        section_start,
        refresh: refresh.map(|refresh| refresh.into_refresh(content_length)),
    })
}

fn converter() -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    HtmlToMarkdown::builder()
        .options(options)
        .add_handler(vec!["table"], tables::unpadded)
        .add_handler(vec![dom::VERBATIM], unescaped)
        .build()
}

fn unescaped(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let mut context = element.context;
    context.literal = true;
    Some(handlers.walk_children(element.node, context))
}
