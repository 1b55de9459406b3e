//! From an HTTP response to a result, for `web_fetch` and `http_request`.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Position, Url};

use super::Call;
use super::paging::TextPage;
use super::read::image_reply;
use crate::blocking::blocking;
use crate::failure::{IoContext, Result};
use crate::files::{self, MEDIA_LIMIT};
use crate::reply::Reply;
use crate::text::{self, MIB};
use crate::web::{BodyKind, CachedPage, Response, display_url};

/// How long a request may take, unless it is a download or the call says otherwise.
pub const FETCH_TIME: Duration = Duration::from_secs(20);
const TEXT_LIMIT: u64 = 16 * MIB;
/// A body whose content type starts like this may be larger than a text.
const MEDIA_TYPES: [&str; 3] = ["application/pdf", "image/", "application/octet-stream"];

// The form in which a page is wanted. A doc comment here would be shown to models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Markdown,
    Full,
    Html,
}

/// What a response's body turned out to be.
pub enum Content {
    Html(CachedPage),
    /// Any other text, or the text of a PDF.
    Text(CachedPage),
    /// An image, or a note on a body that cannot be shown.
    Other(Reply),
}

/// Receives the body of the response to a request for `requested`. Warnings go in `notices`.
pub async fn read(
    call: &Call,
    requested: &Url,
    response: &mut Response,
    notices: &mut Vec<String>,
) -> Result<Content> {
    let limit = size_limit(response.content_type());
    let mut body = response.receive(&call.app.home().state, limit).await?;
    let status = response.status.as_u16();
    let media_type = body
        .media_type()
        .map(|name| text::clip(name, 100).into_owned());
    let final_url = display_url(&response.url);
    // Failures name the address where they would name a file.
    let name = Path::new(&final_url);

    let kind = body.kind().context("read", name)?;
    let text = match kind {
        BodyKind::Html | BodyKind::Text if body.size <= TEXT_LIMIT => {
            let name = name.to_owned();
            let (text, warning) = blocking(move || body.text().context("read", &name)).await?;
            notices.extend(warning);
            text
        }
        BodyKind::Pdf => {
            let bytes = files::pdf_text(body.file, name, call.work_time()).await?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
        BodyKind::Image => {
            let reply = image_reply(body.file, name).await?;
            return Ok(Content::Other(reply.with("status", status)));
        }
        BodyKind::Html | BodyKind::Text | BodyKind::Binary => {
            let note = format!(
                "This is {} that cannot be shown as text. http_request with save_to saves it.",
                text::size(body.size)
            );
            let reply = Reply::new(note).with("status", status);
            return Ok(Content::Other(reply.with_some("type", media_type)));
        }
    };
    let was_redirected = response.url != *requested;
    let document = CachedPage {
        status,
        media_type,
        final_url: was_redirected.then_some(final_url),
        is_rendered: false,
        is_cut: false,
        text,
        left_out: 0,
    };
    if kind == BodyKind::Html {
        Ok(Content::Html(document))
    } else {
        Ok(Content::Text(document))
    }
}

/// What a result must say about how `response` was reached.
pub fn certificate_notice(response: &Response) -> Option<String> {
    let notice = "The certificate was not checked, since its server is on this computer.";
    response
        .has_unchecked_certificate
        .then(|| notice.to_owned())
}

fn size_limit(content_type: &str) -> u64 {
    let is_media = MEDIA_TYPES
        .iter()
        .any(|start| content_type.starts_with(start));
    if is_media { MEDIA_LIMIT } else { TEXT_LIMIT }
}

/// One part of a document's text, under a head that describes the document.
pub fn page_reply(document: &CachedPage, part: TextPage) -> Reply {
    Reply::new(part.body)
        .with("status", document.status)
        .with_some("type", document.media_type.as_ref())
        .flag("rendered", document.is_rendered)
        .with_some("next_offset", part.next_offset)
        .with_some("url", document.final_url.as_ref())
}

/// A document is kept for one chat, in one format, whichever section was asked for.
pub fn cache_key(call: &Call, url: &Url, format: Format) -> String {
    let page = &url[..Position::AfterQuery];
    format!("{} {format:?} {page}", call.chat.id)
}

/// For an owner who is asked: a line with the whole address, if [`display_url`] leaves some out.
pub fn url_detail(url: &Url) -> String {
    if display_url(url) == url.as_str() {
        String::new()
    } else {
        format!("{url}\n")
    }
}
