//! `web_fetch`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::paging::budget;
use super::response::{Content, FETCH_TIME, Format, cache_key, present, read, shown};
use super::{Action, Call, Tool, ToolKind};
use crate::failure::{Code, Result};
use crate::gate::{Effect, Permit, Zone};
use crate::text;
use crate::web::{self, BodyKind, CachedPage, NetworkAllowlist, Request};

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
        allowlist.zones.retain(|zone| *zone != Zone::Public);
        allowlist
            .zones
            .extend(call.scope.policy.network.then_some(Zone::Public));
        Ok(Action::new(
            shown(&url),
            vec![Effect::Fetch(site)],
            async move |permit| {
                let (format, offset) = (self.format.unwrap_or_default(), self.offset.unwrap_or(0));
                let (key, mut notices) = (cache_key(&call, &url, format), Vec::new());
                if let Some(document) = call.app.page_cache().find(&key).filter(|_| offset > 0) {
                    return Ok(present(
                        &call,
                        key,
                        document,
                        offset,
                        budget(self.max_bytes),
                        "web_fetch",
                    ));
                }
                notices.extend(
                    (offset > 0)
                        .then(|| "The page was no longer kept, and was fetched again.".to_owned()),
                );
                let mut response = Request::get(url.clone(), call.work_time().min(FETCH_TIME))
                    .send(&allowlist, &permit)
                    .await?;
                let mut document = match read(&call, &url, &mut response, &mut notices).await? {
                    Content::Text(mut document, BodyKind::Html) => {
                        self.refine(
                            &call,
                            &mut document,
                            &response.url,
                            &allowlist,
                            &permit,
                            &mut notices,
                        )
                        .await?;
                        document
                    }
                    Content::Text(document, _) => document,
                    Content::Other(reply) => return Ok(reply),
                };
                document.text = text::visible(&document.text.replace("\r\n", "\n"));
                Ok(present(
                    &call,
                    key,
                    Arc::new(document),
                    offset,
                    budget(self.max_bytes),
                    "web_fetch",
                )
                .noting(notices))
            },
        ))
    }
}

impl WebFetch {
    /// Turns a page as it was sent into the page as it is wanted.
    async fn refine(
        &self,
        call: &Call,
        page: &mut CachedPage,
        url: &Url,
        allowlist: &NetworkAllowlist,
        permit: &Permit,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let (is_html, render) = (
            self.format == Some(Format::Html),
            self.render.unwrap_or_default(),
        );
        let convert = async |html: &str| {
            web::to_markdown(html, url, &call.app.home().state, call.work_time()).await
        };
        let mut converted = match render {
            Render::Always => None,
            Render::Never if is_html => None,
            _ if is_html => convert(&page.text).await.ok(),
            _ => Some(convert(&page.text).await?),
        };
        let needs_scripts = converted
            .as_ref()
            .is_some_and(|converted| converted.needs_scripts);
        if render == Render::Always || (render == Render::Auto && needs_scripts) {
            match call
                .app
                .browser()
                .render(url, allowlist, call.work_time().min(FETCH_TIME), permit)
                .await
            {
                Ok(html) => (page.text, page.is_rendered, converted) = (html, true, None),
                Err(failure)
                    if render == Render::Always || failure.code == Code::PermissionDenied =>
                {
                    return Err(failure);
                }
                Err(failure) => notices.push(format!(
                    "This page needs its scripts, which were not run: {}",
                    failure.message
                )),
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
