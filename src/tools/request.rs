//! `http_request`: any method and headers, with the body shown or saved as a file.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::download::Destination;
use super::paging::{DEFAULT_BUDGET, page};
use super::response::{self, Content, FETCH_TIME, Format};
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, Permit};
use crate::reply::Reply;
use crate::text;
use crate::web::{self, DOWNLOAD_LIMIT, Request, Response};

/// How many bytes of a response's headers are shown.
const HEADERS_LIMIT: usize = 3000;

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
    const KIND: ToolKind = ToolKind::Runs;

    async fn prepare(self, call: Call) -> Result<Action> {
        let url = web::parse_url(&self.url)?;
        let method = parse_method(self.method.as_deref())?;
        let headers = parse_headers(self.headers.unwrap_or_default())?;
        let site = web::site_of(&url, &call.scope.policy).await;
        let allowlist = call.allowlist(vec![site.clone()])?;
        let destination = match non_empty(self.save_to.as_deref()) {
            Some(path) => Some(Destination::plan(&call, call.target_path(path)?).await?),
            None => None,
        };

        let mut summary = format!("{method} {}", web::display_url(&url));
        let mut effects = vec![Effect::Contact(site)];
        if let Some(destination) = &destination {
            summary += &format!(" > {}", destination.target.path().display());
            effects.extend(destination.effects.clone());
        }
        // The audit log gets only the summary, since a header or a body may be a credential.
        let body = self.body.as_deref().unwrap_or_default();
        let detail = response::url_detail(&url) + &header_lines(&headers) + body;
        let action = Action::new(summary, effects, async move |permit| {
            // Models send 0 for a number that they mean to leave out.
            let timeout = match self.timeout_ms.filter(|milliseconds| *milliseconds > 0) {
                Some(milliseconds) => Duration::from_millis(milliseconds).min(call.work_time()),
                None if destination.is_some() => call.work_time(),
                None => FETCH_TIME.min(call.work_time()),
            };
            let request = Request {
                method,
                headers,
                body: self.body,
                unpacks: destination.is_none(),
                ..Request::get(url.clone(), timeout)
            };
            let response = request.send(&allowlist, &permit).await?;
            receive(&call, &url, response, destination, permit).await
        });
        Ok(action.with_detail(detail))
    }
}

/// Saves the body if there is a destination and the request succeeded. Otherwise shows it.
async fn receive(
    call: &Call,
    url: &Url,
    mut response: Response,
    destination: Option<Destination>,
    permit: Permit,
) -> Result<Reply> {
    let headers = header_lines(&response.headers);
    let headers = text::clip(headers.trim_end(), HEADERS_LIMIT);
    let mut notices = vec![format!("Response headers:\n{headers}")];
    notices.extend(response::certificate_notice(&response));

    if let Some(destination) = destination {
        if response.status.is_success() {
            let folder = &call.app.home().state;
            let body = response.receive(folder, DOWNLOAD_LIMIT).await?;
            let saved = destination.save(call, body.file, permit).await?;
            return Ok(saved
                .with("status", response.status.as_u16())
                .with("size", body.size)
                .noting(notices));
        }
        notices.push("Nothing was saved, since the status is not a success.".to_owned());
    }

    let reply = match response::read(call, url, &mut response, &mut notices).await? {
        Content::Html(document) | Content::Text(document) => {
            let next_call = "web_fetch of this url with format=html";
            let part = page(&document.text, 0, DEFAULT_BUDGET, next_call);
            let reply = response::page_reply(&document, part);
            let key = response::cache_key(call, url, Format::Html);
            call.app.page_cache().keep(key, Arc::new(document));
            reply
        }
        Content::Other(reply) => reply,
    };
    Ok(reply.noting(notices))
}

fn parse_method(written: Option<&str>) -> Result<Method> {
    let name = non_empty(written).unwrap_or("GET").trim().to_uppercase();
    Method::from_bytes(name.as_bytes()).map_err(|_| {
        failure!(
            InvalidArgument,
            "`{}` is not an HTTP method, such as GET or POST.",
            text::clip(&name, 40)
        )
    })
}

fn parse_headers(written: BTreeMap<String, String>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in written {
        let forbidden = || {
            failure!(
                InvalidArgument,
                "the header `{}` has a character that HTTP forbids, such as a line break.",
                text::one_line(&text::clip(&name, 80))
            )
        };
        let key = HeaderName::try_from(name.trim()).map_err(|_| forbidden())?;
        let value = HeaderValue::try_from(value.trim()).map_err(|_| forbidden())?;
        if headers.try_append(key, value).is_err() {
            fail!(LimitExceeded, "there are too many headers.");
        }
    }
    Ok(headers)
}

fn header_lines(headers: &HeaderMap) -> String {
    let mut lines = String::new();
    for (name, value) in headers {
        let value = text::one_line(&String::from_utf8_lossy(value.as_bytes()));
        lines += &format!("{name}: {value}\n");
    }
    lines
}
