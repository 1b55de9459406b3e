//! `http_request`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::budget;
use super::response::{Content, FETCH_TIME, Format, cache_key, present, read, shown};
use super::saving::Saving;
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Result, fail, failure};
use crate::files::CheckedPath;
use crate::gate::Effect;
use crate::text;
use crate::web::{self, Body, DOWNLOAD_LIMIT, Request};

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
        let (url, method) = (
            web::parse_url(&self.url)?,
            self.method
                .as_deref()
                .unwrap_or("GET")
                .trim()
                .to_uppercase(),
        );
        let method = Method::from_bytes(method.as_bytes()).map_err(|_| {
            failure!(
                InvalidArgument,
                "`{}` is not an HTTP method, such as GET or POST.",
                text::clip(&method, 40)
            )
        })?;
        let headers = header_map(self.headers.unwrap_or_default())?;
        let site = web::site_of(&url, &call.scope.policy).await;
        let (allowlist, mut effects) = (
            call.allowlist(vec![site.clone()])?,
            vec![Effect::Contact(site)],
        );
        let mut summary = format!("{method} {}", shown(&url));
        let saving = match &self.save_to {
            Some(path) => Some(
                Saving::plan(
                    &call,
                    CheckedPath::target(&call.scope, &call.named_path(path)?)?,
                )
                .await?,
            ),
            None => None,
        };
        if let Some(saving) = &saving {
            effects.extend(saving.effects.clone());
            summary += &format!(" > {}", saving.place.path().display());
        }
        // The audit log gets only the summary, since a header or a body may be a credential.
        let detail = format!(
            "{}{}",
            header_lines(&headers),
            self.body.as_deref().unwrap_or_default()
        );
        let action = Action::new(summary, effects, async move |permit| {
            let usual = if saving.is_some() {
                call.work_time()
            } else {
                call.work_time().min(FETCH_TIME)
            };
            let time = self.timeout_ms.map_or(usual, |limit| {
                Duration::from_millis(limit).min(call.work_time())
            });
            let request = Request {
                method,
                headers,
                body: self.body,
                unpacks: saving.is_none(),
                ..Request::get(url.clone(), time)
            };
            let mut response = request.send(&allowlist, &permit).await?;
            let mut notices = vec![format!(
                "Response headers:\n{}",
                text::clip(header_lines(&response.headers).trim_end(), HEADERS_LIMIT)
            )];
            let reply = match saving {
                Some(saving) if response.status.is_success() => {
                    let Body { file, size, .. } = response
                        .receive(&call.app.home().state, DOWNLOAD_LIMIT)
                        .await?;
                    saving
                        .commit(&call, file, permit)
                        .await?
                        .with("status", response.status.as_u16())
                        .with("size", size)
                }
                unsaved => {
                    notices.extend(unsaved.map(|_| {
                        "Nothing was saved, since the status is not a success.".to_owned()
                    }));
                    match read(&call, &url, &mut response, &mut notices).await? {
                        Content::Text(document, _) => {
                            let (key, how) = (
                                cache_key(&call, &url, Format::Html),
                                "web_fetch of this url with format=html",
                            );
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

fn header_map(headers: BTreeMap<String, String>) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let (Ok(key), Ok(value)) = (
            HeaderName::try_from(name.trim()),
            HeaderValue::try_from(value.trim()),
        ) else {
            fail!(
                InvalidArgument,
                "the header `{}` has a character that HTTP forbids, such as a line break.",
                text::one_line(&text::clip(&name, 80))
            );
        };
        map.try_append(key, value)
            .map_err(|_| failure!(LimitExceeded, "there are too many headers."))?;
    }
    Ok(map)
}

fn header_lines(headers: &HeaderMap) -> String {
    headers
        .iter()
        .map(|(name, value)| {
            format!(
                "{name}: {}\n",
                text::one_line(&String::from_utf8_lossy(value.as_bytes()))
            )
        })
        .collect()
}
