//! A page's main content as Markdown. A child process does the work, which a hostile page can crash or stall without harm.

use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use dom_query::{Document, Selection};
use dom_smoothie::{Config, Readability};
use htmd::element_handler::Handlers;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::failure::{IoContext, Result, fail};
use crate::process;
use crate::text::MIB;

const MEMORY_LIMIT: u64 = 1024 * MIB;
const OUTPUT_LIMIT: u64 = 64 * MIB;
/// A page with scripts and less text than this is taken for an empty shell.
pub const SHELL_TEXT: usize = 200;
const UNSEEN: &str = "script, style, noscript, template, svg, img[src^='data:'], [hidden]";
const SURROUNDINGS: &str = "nav, body > header, body > footer, body > aside, [role=navigation], [role=banner], \
    [role=contentinfo], dialog:not([open])";

#[derive(Serialize, Deserialize)]
pub struct Converted {
    pub markdown: String,
    pub needs_scripts: bool,
}

/// `folder` holds the page on its way to the child.
pub async fn to_markdown(
    html: &str,
    url: &Url,
    folder: &Path,
    time: Duration,
) -> Result<Converted> {
    let stage = || {
        let mut file = tempfile::tempfile_in(folder)?;
        write!(file, "{url}\n{html}")?;
        file.rewind()?;
        Ok((file, tokio::process::Command::new(process::own_program()?)))
    };
    let (file, mut command) = stage().context("write in", folder)?;
    let output = process::run_helper(
        command.arg("markdown").env_clear(),
        file.into(),
        time,
        OUTPUT_LIMIT,
    )
    .await;
    match output
        .ok()
        .and_then(|output| serde_json::from_slice(&output.stdout).ok())
    {
        Some(converted) => Ok(converted),
        None => fail!(
            LimitExceeded,
            "the page is too large or too deeply nested to convert. Use format=html."
        ),
    }
}

/// `longarm markdown`: a line with the URL and then the page on standard input, a [`Converted`] on standard output.
pub fn print_markdown() -> anyhow::Result<()> {
    // Where memory cannot be limited, the time limit still holds.
    let _ = process::limit_own_memory(MEMORY_LIMIT);
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    let (url, html) = input.split_once('\n').unwrap_or_default();
    Ok(serde_json::to_writer(
        io::BufWriter::new(io::stdout()),
        &convert(html, &url.parse()?)?,
    )?)
}

fn convert(html: &str, url: &Url) -> anyhow::Result<Converted> {
    let page = Document::from(html);
    let title = page
        .select("head > title")
        .text()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let has_scripts = page.select("script:not([type*=json])").exists();
    page.select(UNSEEN).remove();
    resolve_links(&page, url);
    give_tables_heads(&page);
    // Only code keeps its lines in Markdown.
    for block in page.select("pre:not(:has(code))").iter() {
        block.set_html(format!("<code>{}</code>", block.inner_html()));
    }
    let content = Document::from(main_content(page)?);
    let letters = content
        .select("body")
        .text()
        .split_whitespace()
        .map(str::len)
        .sum::<usize>();
    let markdown = converter().convert(&*content.html())?;
    let is_titled =
        title.is_empty() || markdown.lines().take(10).any(|line| line.starts_with("# "));
    Ok(Converted {
        markdown: if is_titled {
            markdown
        } else {
            format!("# {title}\n\n{markdown}")
        },
        needs_scripts: has_scripts && letters < SHELL_TEXT,
    })
}

/// Readability guesses, and can drop a table or a list of links, so a page's own word on its content comes first.
fn main_content(page: Document) -> anyhow::Result<String> {
    let whole = page.select("body").inner_html().to_string();
    page.select(SURROUNDINGS).remove();
    let has_text = |part: &Selection<'_>| !part.text().trim().is_empty();
    let mut marked = ["main, [role=main]", "article"]
        .into_iter()
        .map(|selector| page.select(selector));
    if let Some(part) = marked.find(|part| part.length() == 1 && has_text(part)) {
        return Ok(part.inner_html().to_string());
    }
    let body = page.select("body");
    let (rest, blocks) = (
        has_text(&body).then(|| body.inner_html().to_string()),
        page.select("pre, th").length(),
    );
    let mut reader = Readability::with_document(
        page,
        None,
        Some(Config {
            keep_classes: true,
            ..Config::default()
        }),
    )?;
    let article = reader
        .is_probably_readable()
        .then(|| reader.parse().ok())
        .flatten()
        .map(|article| article.content);
    let keeps_blocks =
        |article: &String| Document::from(&**article).select("pre, th").length() == blocks;
    Ok(article
        .map(String::from)
        .filter(keeps_blocks)
        .or(rest)
        .unwrap_or(whole))
}

fn resolve_links(page: &Document, url: &Url) {
    let base = page
        .select("base[href]")
        .attr("href")
        .and_then(|base| url.join(&base).ok())
        .unwrap_or(url.clone());
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for element in page.select(selector).nodes() {
            element.remove_attr("title");
            let written = element
                .attr(attribute)
                .filter(|target| !target.starts_with(['#']));
            match written
                .and_then(|target| base.join(&target).ok())
                .filter(|target| target.scheme() != "javascript")
            {
                Some(target) => element.set_attr(attribute, target.as_str()),
                None => element.remove_attr(attribute),
            }
        }
    }
}

/// Markdown has no table without a head, so the first row of a table of data becomes one.
fn give_tables_heads(page: &Document) {
    for table in page
        .select("table:not(:has(th, table, p, div, pre))")
        .iter()
    {
        table.select("tr").first().select("td").rename("th");
    }
}

fn converter() -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    // Columns that are padded to line up cost a model many tokens.
    let unpadded = |handlers: &dyn Handlers, element: &Element<'_>| {
        let trim = |row: &str| {
            let cells = row.split(" | ").map(|cell| {
                if cell.starts_with("---") {
                    "---"
                } else {
                    cell.trim_end()
                }
            });
            cells.collect::<Vec<_>>().join(" | ")
        };
        let row = |line: &str| match line
            .strip_prefix("| ")
            .and_then(|row| row.strip_suffix(" |"))
        {
            Some(row) => format!("| {} |", trim(row)),
            None => line.to_owned(),
        };
        Some(
            handlers
                .fallback(element)?
                .content
                .split('\n')
                .map(row)
                .collect::<Vec<_>>()
                .join("\n")
                .into(),
        )
    };
    HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(vec!["head"])
        .add_handler(vec!["table"], unpadded)
        .build()
}
