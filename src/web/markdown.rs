//! A page's main content as Markdown.
//!
//! A child process does the work, which a hostile page can crash or stall without harm.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use dom_query::{Document, Selection};
use dom_smoothie::{Config, Readability};
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use url::Url;

use crate::failure::{IoContext, Result, failure};
use crate::process;
use crate::text::MIB;

/// A page with scripts and fewer bytes of text than this is taken to need its scripts.
pub const SHELL_TEXT: usize = 200;
const MEMORY_LIMIT: u64 = 1024 * MIB;
const OUTPUT_LIMIT: u64 = 64 * MIB;

/// Selects what a reader does not see as text.
const INVISIBLE: &str = "script, style, noscript, template, svg, img[src^='data:'], [hidden]";
/// Selects what surrounds the content on every page of a site.
const BOILERPLATE: &str = "nav, body > header, body > footer, body > aside, [role=navigation], \
                           [role=banner], [role=contentinfo], dialog:not([open])";
/// Selects code blocks and table heads, which must not be lost.
const CODE_AND_TABLES: &str = "pre, th";

/// A page as Markdown.
#[derive(Serialize, Deserialize)]
pub struct Converted {
    pub markdown: String,
    /// The page seems to be empty until its scripts have run.
    pub needs_scripts: bool,
}

/// Converts `html`, which came from `url`. `folder` holds the page on its way to the child.
pub async fn to_markdown(
    html: &str,
    url: &Url,
    folder: &Path,
    timeout: Duration,
) -> Result<Converted> {
    let input = write_input(html, url, folder).context("write in", folder)?;
    let mut command = Command::new(process::own_program().context("write in", folder)?);
    command.arg("markdown").env_clear();
    let finished = process::run_helper(&mut command, input.into(), timeout, OUTPUT_LIMIT).await;
    let converted: Option<Converted> = match finished {
        Ok(output) => serde_json::from_slice(&output.stdout).ok(),
        Err(error) => {
            tracing::debug!("the Markdown converter did not finish: {error}");
            None
        }
    };
    converted.ok_or_else(|| {
        failure!(
            LimitExceeded,
            "the page is too large or too deeply nested to convert. Use format=html."
        )
    })
}

/// `longarm markdown`: reads a line with the URL and then the page, and prints a [`Converted`].
pub fn print_markdown() -> anyhow::Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(MEMORY_LIMIT);
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    let (url, html) = input.split_once('\n').unwrap_or_default();
    let converted = convert(html, &Url::parse(url)?)?;
    serde_json::to_writer(io::BufWriter::new(io::stdout()), &converted)?;
    Ok(())
}

/// The standard input for [`print_markdown`].
fn write_input(html: &str, url: &Url, folder: &Path) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    write!(file, "{url}\n{html}")?;
    file.rewind()?;
    Ok(file)
}

fn convert(html: &str, url: &Url) -> anyhow::Result<Converted> {
    let page = Document::from(html);
    let title = page.select("head > title").text();
    let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    let has_scripts = page.select("script:not([type*=json])").exists();

    page.select(INVISIBLE).remove();
    make_links_absolute(&page, url);
    give_tables_heads(&page);
    mark_preformatted_as_code(&page);
    let content = Document::from(main_content(page)?);
    let text = content.select("body").text();
    let text_length: usize = text.split_whitespace().map(str::len).sum();

    let mut markdown = converter().convert(&*content.html())?;
    let has_heading = markdown.lines().take(10).any(|line| line.starts_with("# "));
    if !has_heading && !title.is_empty() {
        markdown = format!("# {title}\n\n{markdown}");
    }
    Ok(Converted {
        markdown,
        needs_scripts: has_scripts && text_length < SHELL_TEXT,
    })
}

/// The HTML of the part of a page that is worth reading.
///
/// Readability guesses, and can drop a table or a list of links, so what a page itself marks as its
/// content comes first.
fn main_content(page: Document) -> anyhow::Result<String> {
    let whole_body = page.select("body").inner_html().to_string();
    page.select(BOILERPLATE).remove();
    for selector in ["main, [role=main]", "article"] {
        let marked = page.select(selector);
        if marked.length() == 1 && has_text(&marked) {
            return Ok(marked.inner_html().to_string());
        }
    }
    let body = page.select("body");
    let fallback = if has_text(&body) {
        body.inner_html().to_string()
    } else {
        whole_body
    };
    Ok(readable_article(page)?.unwrap_or(fallback))
}

/// The article that Readability finds, unless it lacks some of the page's code or tables.
fn readable_article(page: Document) -> anyhow::Result<Option<String>> {
    let blocks = page.select(CODE_AND_TABLES).length();
    let config = Config {
        keep_classes: true,
        ..Config::default()
    };
    let mut reader = Readability::with_document(page, None, Some(config))?;
    if !reader.is_probably_readable() {
        return Ok(None);
    }
    let Ok(article) = reader.parse() else {
        return Ok(None);
    };
    let html = String::from(article.content);
    let kept_blocks = Document::from(html.as_str())
        .select(CODE_AND_TABLES)
        .length();
    Ok((kept_blocks == blocks).then_some(html))
}

fn has_text(part: &Selection<'_>) -> bool {
    !part.text().trim().is_empty()
}

/// Also drops the links that lead to no other page, and every link's title.
fn make_links_absolute(page: &Document, url: &Url) {
    let declared_base = page.select("base[href]").attr("href");
    let declared_base = declared_base.and_then(|base| url.join(&base).ok());
    let base = declared_base.as_ref().unwrap_or(url);
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for element in page.select(selector).nodes() {
            element.remove_attr("title");
            let written = element.attr(attribute);
            match written.and_then(|written| link_target(base, &written)) {
                Some(target) => element.set_attr(attribute, target.as_str()),
                None => element.remove_attr(attribute),
            }
        }
    }
}

fn link_target(base: &Url, written: &str) -> Option<Url> {
    if written.starts_with('#') {
        return None;
    }
    let target = base.join(written).ok()?;
    (target.scheme() != "javascript").then_some(target)
}

/// Markdown has no table without a head, so the first row of a table of data becomes one.
fn give_tables_heads(page: &Document) {
    let headless = page.select("table:not(:has(th, table, p, div, pre))");
    for table in headless.iter() {
        table.select("tr").first().select("td").rename("th");
    }
}

/// Only code keeps its lines in Markdown.
fn mark_preformatted_as_code(page: &Document) {
    for block in page.select("pre:not(:has(code))").iter() {
        block.set_html(format!("<code>{}</code>", block.inner_html()));
    }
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
        .skip_tags(vec!["head"])
        .add_handler(vec!["table"], unpadded_table)
        .build()
}

/// Columns that are padded to line up cost a model many tokens.
fn unpadded_table(handlers: &dyn Handlers, element: &Element<'_>) -> Option<HandlerResult> {
    let table = handlers.fallback(element)?.content;
    let rows: Vec<String> = table.split('\n').map(unpadded_row).collect();
    Some(rows.join("\n").into())
}

fn unpadded_row(line: &str) -> String {
    let Some(row) = line
        .strip_prefix("| ")
        .and_then(|row| row.strip_suffix(" |"))
    else {
        return line.to_owned();
    };
    let mut cells = Vec::new();
    for cell in row.split(" | ") {
        let is_rule = cell.starts_with("---");
        cells.push(if is_rule { "---" } else { cell.trim_end() });
    }
    format!("| {} |", cells.join(" | "))
}
