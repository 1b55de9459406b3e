//! `web_fetch`: a page as Markdown or HTML, rendered in the browser if it needs its scripts.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::paging::{budget, page};
use super::response::{self, Content, FETCH_TIME, Format, display_url};
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Code, Result};
use crate::gate::{Effect, Permit, Zone};
use crate::reply::Reply;
use crate::text;
use crate::web::{self, CachedPage, NetworkAllowlist, Request};

/// Read a web page's main content as Markdown, or a PDF, JSON, text or image. It sends no cookies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    url: String,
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
        let site = web::site_of(&url, &call.scope.policy).await;
        let mut allowlist = call.allowlist(vec![site.clone()])?;
        // A fetch sends nothing but an address, so the network setting alone decides whether it may
        // be led to a public site.
        allowlist.zones.retain(|zone| *zone != Zone::Public);
        if call.scope.policy.network {
            allowlist.zones.push(Zone::Public);
        }
        let summary = display_url(&url);
        let effects = vec![Effect::Fetch(site)];
        Ok(Action::new(summary, effects, move |permit| {
            let fetch = Fetch {
                call,
                url,
                format: self.format.unwrap_or_default(),
                render: self.render.unwrap_or_default(),
                offset: self.offset.unwrap_or(0),
                budget: budget(self.max_bytes),
                allowlist,
                permit,
                notices: Vec::new(),
            };
            fetch.run()
        }))
    }
}

/// A `web_fetch` that has passed the gate.
struct Fetch {
    call: Call,
    url: Url,
    format: Format,
    render: Render,
    offset: usize,
    budget: usize,
    allowlist: NetworkAllowlist,
    permit: Permit,
    notices: Vec<String>,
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

        let request = Request::get(self.url.clone(), self.timeout());
        let mut response = request.send(&self.allowlist, &self.permit).await?;
        let content =
            response::read(&self.call, &self.url, &mut response, &mut self.notices).await?;
        let mut document = match content {
            Content::Html(document) => self.convert(document, &response.url).await?,
            Content::Text(document) => document,
            Content::Other(reply) => return Ok(reply),
        };
        document.text = text::visible(&document.text.replace("\r\n", "\n"));
        Ok(self.show_and_keep(key, Arc::new(document)))
    }

    /// Turns the HTML that came from `url` into the page as it is wanted.
    async fn convert(&mut self, mut document: CachedPage, url: &Url) -> Result<CachedPage> {
        let folder = self.call.app.home().state.clone();
        let wants_markdown = self.format == Format::Markdown;

        // Only a conversion tells whether a page needs its scripts.
        let mut markdown = None;
        let mut should_render = self.render == Render::Always;
        if self.render == Render::Auto {
            match web::to_markdown(&document.text, url, &folder, self.call.work_time()).await {
                Ok(converted) => {
                    should_render = converted.needs_scripts;
                    markdown = Some(converted.markdown);
                }
                Err(failure) if wants_markdown => return Err(failure),
                Err(failure) => tracing::debug!(
                    "cannot tell whether a page needs its scripts: {}",
                    failure.code.name()
                ),
            }
        }

        if should_render && let Some(html) = self.render_in_browser(url).await? {
            document.text = html;
            document.is_rendered = true;
            markdown = None;
        }

        if wants_markdown {
            document.text = match markdown {
                Some(markdown) => markdown,
                None => {
                    let timeout = self.call.work_time();
                    let converted = web::to_markdown(&document.text, url, &folder, timeout).await?;
                    converted.markdown
                }
            };
        }
        Ok(document)
    }

    /// The page's HTML once its scripts have run. Gives none, with a notice, if the browser fails
    /// and the call can do without it.
    async fn render_in_browser(&mut self, url: &Url) -> Result<Option<String>> {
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
            Ok(html) => return Ok(Some(html)),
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
    fn show_and_keep(self, key: String, document: Arc<CachedPage>) -> Reply {
        let part = page(&document.text, self.offset, self.budget, WebFetch::NAME);
        let reply = response::page_reply(&document, part);
        self.call.app.page_cache().keep(key, document);
        reply.noting(self.notices)
    }

    fn timeout(&self) -> Duration {
        self.call.work_time().min(FETCH_TIME)
    }
}
