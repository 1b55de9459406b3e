//! The answer to a request: receiving its body, or explaining why the connection failed.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap};
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::{host_and_port, host_of, port_of};
use super::body::Body;
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::text::{self, MIB};

/// The largest body that is saved to a file.
pub const DOWNLOAD_LIMIT: u64 = 4096 * MIB;

/// A response whose head has arrived, and whose body is still to be received.
pub struct Response {
    /// After redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Some hop was to this computer over HTTPS, where any certificate is accepted.
    pub has_unchecked_certificate: bool,
    inner: reqwest::Response,
    /// The time that the whole exchange was given, for messages.
    timeout: Duration,
    deadline: Instant,
}

impl Response {
    pub(super) fn new(
        url: Url,
        inner: reqwest::Response,
        timeout: Duration,
        deadline: Instant,
    ) -> Self {
        Self {
            url,
            status: inner.status(),
            headers: inner.headers().clone(),
            has_unchecked_certificate: false,
            inner,
            timeout,
            deadline,
        }
    }

    /// Empty if the response names none.
    pub fn content_type(&self) -> &str {
        self.headers
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    /// Streams the body into a file with no name, so nothing is left in `folder` however this ends.
    pub async fn receive(&mut self, folder: &Path, limit: u64) -> Result<Body> {
        let file = tempfile::tempfile_in(folder).context("create a file in", folder)?;
        let mut writer = BufWriter::with_capacity(256 * 1024, tokio::fs::File::from_std(file));
        let announced = self.inner.content_length();
        if announced.is_some_and(|size| size > limit) {
            return Err(self.too_large(limit));
        }
        let mut size = 0;
        while let Some(chunk) = self.next_chunk(size).await? {
            size += chunk.len() as u64;
            if size > limit {
                return Err(self.too_large(limit));
            }
            writer.write_all(&chunk).await.context("write in", folder)?;
        }
        writer.flush().await.context("write in", folder)?;
        let file = writer.into_inner().into_std().await;
        Ok(Body {
            file,
            size,
            content_type: self.content_type().to_ascii_lowercase(),
        })
    }

    /// `None` at the body's end. `received` is the size so far, for messages.
    async fn next_chunk(&mut self, received: u64) -> Result<Option<Bytes>> {
        let Ok(chunk) = timeout_at(self.deadline, self.inner.chunk()).await else {
            fail!(
                Timeout,
                "{} had sent {} and not finished after {:.1} s, so nothing was kept. For a stream \
                 or a long download, use curl in a shell.",
                host_and_port(&self.url),
                text::size(received),
                self.timeout.as_secs_f32()
            );
        };
        chunk.map_err(|error| connection_failure(&self.url, error).followed_by("Nothing was kept."))
    }

    fn too_large(&self, limit: u64) -> Failure {
        let advice = if limit < DOWNLOAD_LIMIT {
            "http_request with save_to"
        } else {
            "curl in a shell"
        };
        failure!(
            LimitExceeded,
            "the answer from {} is over {}, so nothing was kept. Use {advice}.",
            host_and_port(&self.url),
            text::size(limit)
        )
    }
}

/// Only the host is named: the rest of a URL may be a credential.
pub(super) fn connection_failure(url: &Url, error: reqwest::Error) -> Failure {
    let was_connected = !error.is_connect();
    let cause = root_cause(&error.without_url());
    let advice = if was_connected {
        "It may have acted on the request."
    } else if cause.contains("certificate") {
        "Its certificate is not trusted, so nothing was sent."
    } else {
        "Check the address, and that its server is running."
    };
    failure!(
        Failed,
        "the connection to {}:{} failed: {cause}. {advice}",
        host_of(url),
        port_of(url)
    )
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
