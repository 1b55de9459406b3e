//! From an HTTP response to a result.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Call;
use super::paging::page;
use crate::blocking::blocking;
use crate::failure::{IoContext, Result};
use crate::files::{self, MEDIA_LIMIT};
use crate::reply::Reply;
use crate::text::{self, MIB};
use crate::web::{BodyKind, CachedPage, Response};

pub const FETCH_TIME: Duration = Duration::from_secs(20);
const TEXT_LIMIT: u64 = 16 * MIB;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Markdown,
    Html,
}

pub enum Content {
    Text(CachedPage, BodyKind),
    Other(Reply),
}

pub async fn read(
    call: &Call,
    asked: &Url,
    response: &mut Response,
    notices: &mut Vec<String>,
) -> Result<Content> {
    let is_media = ["application/pdf", "image/", "application/octet-stream"]
        .iter()
        .any(|kind| response.content_type().starts_with(kind));
    let mut body = response
        .receive(
            &call.app.home().state,
            if is_media { MEDIA_LIMIT } else { TEXT_LIMIT },
        )
        .await?;
    let (status, name) = (response.status.as_u16(), shown(&response.url));
    let (name, media_type) = (
        Path::new(&name),
        body.media_type()
            .map(|name| text::clip(name, 100).into_owned()),
    );
    let kind = body.kind().context("read", name)?;
    let text = match kind {
        BodyKind::Html | BodyKind::Text if body.size <= TEXT_LIMIT => {
            let name = name.to_owned();
            let (text, warning) = blocking(move || body.text().context("read", &name)).await?;
            notices.extend(warning);
            text
        }
        BodyKind::Pdf => {
            String::from_utf8_lossy(&files::pdf_text(body.file, name, call.work_time()).await?)
                .into_owned()
        }
        BodyKind::Image => {
            return Ok(Content::Other(
                super::read::picture(body.file, name)
                    .await?
                    .with("status", status),
            ));
        }
        _ => {
            let note = format!(
                "This is {} that cannot be shown as text. http_request with save_to saves it.",
                text::size(body.size)
            );
            return Ok(Content::Other(
                Reply::new(note)
                    .with("status", status)
                    .with_some("type", media_type),
            ));
        }
    };
    let final_url = (response.url != *asked).then(|| shown(&response.url));
    Ok(Content::Text(
        CachedPage {
            status,
            media_type,
            final_url,
            is_rendered: false,
            text,
        },
        kind,
    ))
}

pub fn present(
    call: &Call,
    key: String,
    document: Arc<CachedPage>,
    offset: usize,
    budget: usize,
    how: &str,
) -> Reply {
    let part = page(&document.text, offset, budget, how);
    let reply = Reply::new(&part.body)
        .with("status", document.status)
        .with_some("type", document.media_type.as_ref())
        .flag("rendered", document.is_rendered)
        .with_some("next_offset", part.field("next_offset"))
        .with_some("url", document.final_url.as_ref());
    call.app.page_cache().keep(key, document);
    reply
}

pub fn cache_key(call: &Call, url: &Url, format: Format) -> String {
    format!("{} {format:?} {url}", call.chat.id)
}

/// Without a password that it may hold.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    // Only a URL with no host refuses this.
    let _ = url.set_password(None);
    text::clip(url.as_str(), 2000).into_owned()
}
