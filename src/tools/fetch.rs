//! `web_fetch`: a page as Markdown or HTML, rendered in the browser if it needs its scripts.

use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use super::paging::{TextPage, budget, markdown_pattern, page, passages};
use super::response::{self, Content, FETCH_TIME, Format};
use super::{Action, Call, Tool, ToolKind};
use crate::browser::RenderedPage;
use crate::failure::{Code, Result, fail, failure};
use crate::gate::{Effect, Permit, Zone};
use crate::reply::Reply;
use crate::text;
use crate::web::{self, CachedPage, Converted, Extent, MAX_REDIRECTS, NetworkAllowlist, Request};

/// Room for the note on how to get more matches.
const NOTE_ROOM: usize = 70;
/// These only say where a line may break, so a page's text loses nothing with them.
const ZERO_WIDTH_SPACES: [char; 3] = ['\u{200b}', '\u{2060}', '\u{feff}'];

/// Read a web page's main content as Markdown, or a PDF, JSON, text or image. It sends no cookies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    /// A #fragment starts at its section
    url: String,
    /// Only the passages with this text
    find: Option<String>,
    format: Option<Format>,
    /// Run its scripts in a browser. Default: when it needs them
    render: Option<Render>,
    /// From next_offset; the page is not fetched again
    offset: Option<usize>,
    max_bytes: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Render {
    #[default]
    Auto,
    Always,
    Never,
}

impl Tool for WebFetch {
    const NAME: &'static str = "web_fetch";
    const KIND: ToolKind = ToolKind::Fetches;

    async fn prepare(self, call: Call) -> Result<Action> {
        let url = web::parse_url(&self.url)?;
        let wanted = self.find.as_deref().filter(|text| !text.trim().is_empty());
        let pattern = wanted.map(markdown_pattern).transpose()?;
        let site = web::site_of(&url, &call.scope.policy).await;
        let mut allowlist = call.allowlist(vec![site.clone()])?;
        // A fetch sends nothing but an address, so the network setting alone decides whether it may
        // be led to a public site.
        allowlist.zones.retain(|zone| *zone != Zone::Public);
        if call.scope.policy.network {
            allowlist.zones.push(Zone::Public);
        }
        let summary = web::display_url(&url);
        let detail = response::url_detail(&url);
        let effects = vec![Effect::Fetch(site)];
        let action = Action::new(summary, effects, move |permit| {
            let fetch = Fetch {
                call,
                url,
                pattern,
                format: self.format.unwrap_or_default(),
                render: self.render.unwrap_or_default(),
                offset: self.offset.unwrap_or(0),
                budget: budget(self.max_bytes),
                allowlist,
                permit,
                notices: Vec::new(),
            };
            fetch.run()
        });
        Ok(action.with_detail(detail))
    }
}

/// A `web_fetch` that has passed the gate.
struct Fetch {
    call: Call,
    url: Url,
    pattern: Option<Regex>,
    format: Format,
    render: Render,
    offset: usize,
    budget: usize,
    allowlist: NetworkAllowlist,
    permit: Permit,
    notices: Vec<String>,
}

/// What came of a page of HTML.
enum Outcome {
    Document(CachedPage),
    /// The page only sends its reader to this address.
    Refresh(Url),
}

impl Fetch {
    async fn run(mut self) -> Result<Reply> {
        let key = response::cache_key(&self.call, &self.url, self.format);
        if self.offset > 0 {
            let kept = self.call.app.page_cache().find(&key);
            if let Some(document) = kept {
                return Ok(self.show_and_keep(key, document));
            }
            let notice = "The page was no longer kept, and was fetched again.";
            self.notices.push(notice.to_owned());
        }

        let deadline = Instant::now() + self.timeout();
        let mut refresh = None;
        for _ in 0..=MAX_REDIRECTS {
            let time_left = deadline.saturating_duration_since(Instant::now());
            let request = Request::get(self.url.clone(), time_left);
            let mut response = match refresh.take() {
                Some(next) => {
                    request
                        .follow_refresh(next, &self.allowlist, &self.permit)
                        .await?
                }
                None => request.send(&self.allowlist, &self.permit).await?,
            };
            self.notices.extend(response::certificate_notice(&response));
            self.notices.dedup();
            let content =
                response::read(&self.call, &self.url, &mut response, &mut self.notices).await?;
            let outcome = match content {
                Content::Html(document) => self.convert(document, &response.url).await?,
                Content::Text(document) => Outcome::Document(document),
                Content::Other(reply) => return Ok(reply.noting(self.notices)),
            };
            match outcome {
                Outcome::Refresh(next) => refresh = Some(next),
                Outcome::Document(mut document) => {
                    document.text = shown_text(&document.text);
                    return Ok(self.show_and_keep(key, Arc::new(document)));
                }
            }
        }
        fail!(
            Failed,
            "{} refreshes to another page more than {MAX_REDIRECTS} times, so it is probably a \
             loop. format=html with render=never gives the first page.",
            web::host_and_port(&self.url)
        )
    }

    /// Turns the HTML that came from `url` into the page as it is wanted.
    async fn convert(&mut self, mut document: CachedPage, url: &Url) -> Result<Outcome> {
        let wants_markdown = self.format != Format::Html;

        // Only a conversion tells whether a page needs its scripts.
        let mut converted = None;
        if self.render == Render::Auto || (wants_markdown && self.render == Render::Never) {
            match self.markdown_of(&document.text, url).await {
                Ok(page) => converted = Some(page),
                Err(failure) if wants_markdown => return Err(failure),
                Err(failure) => tracing::debug!(
                    "cannot tell whether a page needs its scripts: {}",
                    failure.code.name()
                ),
            }
        }
        let refresh = converted.as_ref().and_then(|page| page.refresh.as_ref());
        if wants_markdown && let Some(refresh) = refresh.filter(|refresh| refresh.is_redirect) {
            let next = Url::parse(&refresh.url)
                .map_err(|error| failure!(Failed, "the page refreshes to no URL: {error}."))?;
            return Ok(Outcome::Refresh(next));
        }

        let should_render = match self.render {
            Render::Auto => converted.as_ref().is_some_and(|page| page.needs_scripts),
            Render::Always => true,
            Render::Never => false,
        };
        if should_render && let Some(rendered) = self.render_in_browser(url).await? {
            document.text = rendered.html;
            document.is_cut = rendered.is_cut;
            document.is_rendered = true;
            converted = None;
        }

        if wants_markdown {
            let converted = match converted {
                Some(converted) => converted,
                None => self.markdown_of(&document.text, url).await?,
            };
            self.start_at_section(&converted, url);
            if let Some(refresh) = &converted.refresh {
                let next = text::clip(&refresh.url, 500);
                let notice = format!("The page's refresh was not followed. It leads to {next}");
                self.notices.push(notice);
            }
            document.text = converted.markdown.replace(ZERO_WIDTH_SPACES, "");
            document.left_out = converted.left_out;
        }
        Ok(Outcome::Document(document))
    }

    async fn markdown_of(&self, html: &str, url: &Url) -> Result<Converted> {
        let extent = match self.format {
            Format::Full => Extent::WholePage,
            Format::Markdown | Format::Html => Extent::MainContent,
        };
        let folder = self.call.app.home().state.clone();
        web::to_markdown(html, url, extent, &folder, self.call.work_time()).await
    }

    /// Moves the offset to the section that `url` names, unless the call asks for another part.
    fn start_at_section(&mut self, converted: &Converted, url: &Url) {
        // These fragments are an app's routes.
        let is_section = |name: &&str| !name.is_empty() && !name.starts_with(['/', '!']);
        let Some(name) = url.fragment().filter(is_section) else {
            return;
        };
        if self.offset > 0 {
            return;
        }
        let name = text::clip(name, 100);
        if self.pattern.is_some() {
            let notice = format!("find searched the whole page, and not only #{name}.");
            self.notices.push(notice);
            return;
        }
        let before = converted
            .section_start
            .and_then(|start| converted.markdown.get(..start));
        let Some(before) = before else {
            self.notices.push(format!(
                "The page has no #{name}, so this is its start. find searches its text."
            ));
            return;
        };
        self.offset = shown_text(&before.replace(ZERO_WIDTH_SPACES, "")).len();
        if self.offset > 0 {
            self.notices.push(format!(
                "This starts at #{name}, offset={}. The URL without it gives what comes before.",
                self.offset
            ));
        }
    }

    /// The page's HTML once its scripts have run. Gives none, with a notice, if the browser fails
    /// and the call can do without it.
    async fn render_in_browser(&mut self, url: &Url) -> Result<Option<RenderedPage>> {
        let browser = self.call.app.browser();
        let rendered = browser
            .render(
                &self.url,
                url,
                &self.allowlist,
                self.timeout(),
                &self.permit,
            )
            .await;
        let failure = match rendered {
            Ok(page) => return Ok(Some(page)),
            Err(failure) => failure,
        };
        if self.render == Render::Always || failure.code == Code::PermissionDenied {
            return Err(failure);
        }
        self.notices.push(format!(
            "This page needs its scripts, which were not run: {}",
            failure.message
        ));
        Ok(None)
    }

    /// Gives the part that was asked for, and keeps the document for the calls that read on.
    fn show_and_keep(mut self, key: String, document: Arc<CachedPage>) -> Reply {
        let reply = match &self.pattern {
            Some(pattern) => self.search(&document, pattern),
            None => {
                let part = page(&document.text, self.offset, self.budget, WebFetch::NAME);
                response::page_reply(&document, part)
            }
        };
        if document.is_cut {
            let notice = "The rendered page has over 16 million characters of HTML, and the rest \
                          was left out. render=never gives the page as it was sent.";
            self.notices.push(notice.to_owned());
        }
        if document.left_out > 0 {
            self.notices.push(format!(
                "Menus, margins and hidden parts were left out ({} of text); format=full has them.",
                text::size(document.left_out as u64)
            ));
        }
        self.call.app.page_cache().keep(key, document);
        reply.noting(self.notices)
    }

    fn search(&self, document: &CachedPage, pattern: &Regex) -> Reply {
        let matches = pattern.find_iter(&document.text).count();
        let mut part = if matches == 0 {
            TextPage {
                body: "No match. find takes plain text, in any letter case.".to_owned(),
                next_offset: None,
            }
        } else {
            let room = self.budget.saturating_sub(NOTE_ROOM).max(self.budget / 2);
            passages(&document.text, pattern, self.offset, room)
        };
        if let Some(next) = part.next_offset {
            if !part.body.ends_with('\n') {
                part.body.push('\n');
            }
            part.body += &format!("[… more matches; the same find goes on with offset={next} …]");
        }
        response::page_reply(document, part).with("matches", matches)
    }

    fn timeout(&self) -> Duration {
        self.call.work_time().min(FETCH_TIME)
    }
}

fn shown_text(fetched: &str) -> String {
    text::visible(&fetched.replace("\r\n", "\n"))
}
