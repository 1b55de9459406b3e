//! `web_fetch` and `http_request`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::paging::page;
use super::saving::Saving;
use super::tool::{Action, Call, Nature, Tool, budget};
use crate::failure::{Code, Doing, Result, blocking, fail, failure};
use crate::files::{self, Place};
use crate::gate::{Effect, Permit, Zone};
use crate::reply::Reply;
use crate::text::{self, MIB};
use crate::web::{self, Body, Clearance, DOWNLOAD_LIMIT, Document, Kind, Request, Response};

const TEXT_LIMIT: u64 = 16 * MIB;
const MEDIA_LIMIT: u64 = 64 * MIB;
const FETCH_TIME: Duration = Duration::from_secs(20);
const HEADERS_LIMIT: usize = 3000;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Markdown,
    Html,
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
    const NATURE: Nature = Nature::Fetches;

    async fn prepare(self, call: Call) -> Result<Action> {
        let url = web::parse_url(&self.url)?;
        let site = web::site_of(&url, &call.scope.policy).await;
        let mut clearance = call.clearance(vec![site.clone()])?;
        clearance.zones.retain(|zone| *zone != Zone::Public);
        clearance.zones.extend(call.scope.policy.network.then_some(Zone::Public));
        Ok(Action::new(shown(&url), vec![Effect::Fetch(site)], async move |permit| {
            let (format, offset) = (self.format.unwrap_or_default(), self.offset.unwrap_or(0));
            let (key, mut notices) = (shelf_key(&call, &url, format), Vec::new());
            if let Some(document) = call.bench.shelf.find(&key).filter(|_| offset > 0) {
                return Ok(present(&call, key, document, offset, budget(self.max_bytes), "web_fetch"));
            }
            notices.extend((offset > 0).then(|| "The page was no longer kept, and was fetched again.".to_owned()));
            let mut response = Request::get(url.clone(), call.work_time().min(FETCH_TIME)).send(&clearance).await?;
            let mut document = match read(&call, &url, &mut response, &mut notices).await? {
                Content::Text(mut document, Kind::Html) => {
                    self.refine(&call, &mut document, &response.url, &clearance, &permit, &mut notices).await?;
                    document
                }
                Content::Text(document, _) => document,
                Content::Other(reply) => return Ok(reply),
            };
            document.text = text::visible(&document.text.replace("\r\n", "\n"));
            Ok(present(&call, key, Arc::new(document), offset, budget(self.max_bytes), "web_fetch").noting(notices))
        }))
    }
}

impl WebFetch {
    /// Turns a page as it was sent into the page as it is wanted.
    async fn refine(
        &self,
        call: &Call,
        page: &mut Document,
        url: &Url,
        clearance: &Clearance,
        permit: &Permit,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let (is_html, render) = (self.format == Some(Format::Html), self.render.unwrap_or_default());
        let convert = async |html: &str| web::to_markdown(html, url, &call.bench.home.state, call.work_time()).await;
        let mut converted = match render {
            Render::Always => None,
            Render::Never if is_html => None,
            _ if is_html => convert(&page.text).await.ok(),
            _ => Some(convert(&page.text).await?),
        };
        let needs_scripts = converted.as_ref().is_some_and(|converted| converted.needs_scripts);
        if render == Render::Always || (render == Render::Auto && needs_scripts) {
            match call.bench.browser.render(url, clearance, call.work_time().min(FETCH_TIME), permit).await {
                Ok(html) => (page.text, page.is_rendered, converted) = (html, true, None),
                Err(failure) if render == Render::Always || failure.code == Code::PermissionDenied => {
                    return Err(failure);
                }
                Err(failure) => {
                    notices.push(format!("This page needs its scripts, which were not run: {}", failure.message))
                }
            }
        }
        match converted {
            _ if is_html => {}
            Some(converted) => page.text = converted.markdown,
            None => page.text = convert(&page.text).await?.markdown,
        }
        Ok(())
    }
}

/// Send an HTTP request, as to a dev server or an API, or download a file. Redirects are followed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpRequest {
    url: String,
    /// Default GET
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    /// Save the body as this file
    save_to: Option<String>,
    timeout_ms: Option<u64>,
}

impl Tool for HttpRequest {
    const NAME: &'static str = "http_request";
    const NATURE: Nature = Nature::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        let (url, method) = (web::parse_url(&self.url)?, self.method.as_deref().unwrap_or("GET").trim().to_uppercase());
        let method = Method::from_bytes(method.as_bytes()).map_err(|_| {
            failure!(InvalidArgument, "`{}` is not an HTTP method, such as GET or POST.", text::clip(&method, 40))
        })?;
        let headers = header_map(self.headers.unwrap_or_default())?;
        let site = web::site_of(&url, &call.scope.policy).await;
        let (clearance, mut effects) = (call.clearance(vec![site.clone()])?, vec![Effect::Contact(site)]);
        let mut summary = format!("{method} {}", shown(&url));
        let saving = match &self.save_to {
            Some(path) => Some(Saving::plan(&call, Place::target(&call.scope, &call.named_path(path)?)?).await?),
            None => None,
        };
        if let Some(saving) = &saving {
            effects.extend(saving.effects.clone());
            summary += &format!(" > {}", saving.place.path().display());
        }
        // The audit log gets only the summary, since a header or a body may be a credential.
        let detail = format!("{}{}", header_lines(&headers), self.body.as_deref().unwrap_or_default());
        let action = Action::new(summary, effects, async move |permit| {
            let usual = if saving.is_some() { call.work_time() } else { call.work_time().min(FETCH_TIME) };
            let time = self.timeout_ms.map_or(usual, |limit| Duration::from_millis(limit).min(call.work_time()));
            let request = Request {
                method,
                headers,
                body: self.body,
                unpacks: saving.is_none(),
                ..Request::get(url.clone(), time)
            };
            let mut response = request.send(&clearance).await?;
            let mut notices = vec![format!(
                "Response headers:\n{}",
                text::clip(header_lines(&response.headers).trim_end(), HEADERS_LIMIT)
            )];
            let reply = match saving {
                Some(saving) if response.status.is_success() => {
                    let Body { file, size, .. } = response.receive(&call.bench.home.state, DOWNLOAD_LIMIT).await?;
                    saving
                        .commit(&call, file, permit)
                        .await?
                        .with("status", response.status.as_u16())
                        .with("size", size)
                }
                unsaved => {
                    notices.extend(unsaved.map(|_| "Nothing was saved, since the status is not a success.".to_owned()));
                    match read(&call, &url, &mut response, &mut notices).await? {
                        Content::Text(document, _) => {
                            let (key, how) =
                                (shelf_key(&call, &url, Format::Html), "web_fetch of this url with format=html");
                            present(&call, key, Arc::new(document), 0, budget(None), how)
                        }
                        Content::Other(reply) => reply,
                    }
                }
            };
            Ok(reply.noting(notices))
        });
        Ok(Action { detail, ..action })
    }
}

enum Content {
    Text(Document, Kind),
    Other(Reply),
}

async fn read(call: &Call, asked: &Url, response: &mut Response, notices: &mut Vec<String>) -> Result<Content> {
    let is_media = ["application/pdf", "image/", "application/octet-stream"]
        .iter()
        .any(|kind| response.content_type().starts_with(kind));
    let mut body = response.receive(&call.bench.home.state, if is_media { MEDIA_LIMIT } else { TEXT_LIMIT }).await?;
    let (status, name) = (response.status.as_u16(), shown(&response.url));
    let (name, media_type) = (Path::new(&name), body.media_type().map(|name| text::clip(name, 100).into_owned()));
    let kind = body.kind().doing("read", name)?;
    let text = match kind {
        Kind::Html | Kind::Text if body.size <= TEXT_LIMIT => {
            let name = name.to_owned();
            let (text, warning) = blocking(move || body.text().doing("read", &name)).await?;
            notices.extend(warning);
            text
        }
        Kind::Pdf => String::from_utf8_lossy(&files::pdf_text(body.file, name, call.work_time()).await?).into_owned(),
        Kind::Image => return Ok(Content::Other(super::read::picture(body.file, name).await?.with("status", status))),
        _ => {
            let note = format!(
                "This is {} that cannot be shown as text. http_request with save_to saves it.",
                text::size(body.size)
            );
            return Ok(Content::Other(Reply::new(note).with("status", status).with_some("type", media_type)));
        }
    };
    let final_url = (response.url != *asked).then(|| shown(&response.url));
    Ok(Content::Text(Document { status, media_type, final_url, is_rendered: false, text }, kind))
}

fn present(call: &Call, key: String, document: Arc<Document>, offset: usize, budget: usize, how: &str) -> Reply {
    let part = page(&document.text, offset, budget, how);
    let reply = Reply::new(&part.body)
        .with("status", document.status)
        .with_some("type", document.media_type.as_ref())
        .with_some("rendered", document.is_rendered.then_some(true))
        .with_some("next_offset", part.field("next_offset"))
        .with_some("url", document.final_url.as_ref());
    call.bench.shelf.keep(key, document);
    reply
}

fn shelf_key(call: &Call, url: &Url, format: Format) -> String {
    format!("{} {format:?} {url}", call.chat.id)
}

/// Without a password that it may hold.
fn shown(url: &Url) -> String {
    let mut url = url.clone();
    // Only a URL with no host refuses this.
    let _ = url.set_password(None);
    text::clip(url.as_str(), 2000).into_owned()
}

fn header_map(headers: BTreeMap<String, String>) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let (Ok(key), Ok(value)) = (HeaderName::try_from(name.trim()), HeaderValue::try_from(value.trim())) else {
            fail!(
                InvalidArgument,
                "the header `{}` has a character that HTTP forbids, such as a line break.",
                text::one_line(&text::clip(&name, 80))
            );
        };
        map.try_append(key, value).map_err(|_| failure!(LimitExceeded, "there are too many headers."))?;
    }
    Ok(map)
}

fn header_lines(headers: &HeaderMap) -> String {
    headers
        .iter()
        .map(|(name, value)| format!("{name}: {}\n", text::one_line(&String::from_utf8_lossy(value.as_bytes()))))
        .collect()
}
