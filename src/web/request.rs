//! One request, with its redirects. It carries no cookie or credential but those that the caller gives.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{self, HeaderMap};
use reqwest::{Client, Method, StatusCode, redirect};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::host_and_port;
use super::{Body, NetworkAllowlist};
use crate::failure::{Failure, IoContext, Result, fail, failure};
use crate::gate::{Effect, Permit, Site, Zone};
use crate::text::{self, MIB};

pub const DOWNLOAD_LIMIT: u64 = 4096 * MIB;
const MAX_REDIRECTS: usize = 10;
const USER_AGENT: &str = concat!(
    "Mozilla/5.0 (compatible; Longarm/",
    env!("CARGO_PKG_VERSION"),
    ")"
);

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// For the whole exchange, the body included.
    pub time: Duration,
    /// Whether a compressed body is unpacked. A download keeps the bytes that were sent.
    pub unpacks: bool,
}

pub struct Response {
    /// After redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    inner: reqwest::Response,
    time: Duration,
    deadline: Instant,
}

impl Request {
    pub fn get(url: Url, time: Duration) -> Self {
        let (method, headers) = (Method::GET, HeaderMap::new());
        Self {
            method,
            url,
            headers,
            body: None,
            time,
            unpacks: true,
        }
    }

    pub async fn send(mut self, allowlist: &NetworkAllowlist, permit: &Permit) -> Result<Response> {
        permit.require_any("an HTTP request", |effect| self.is_covered_by(effect))?;
        let deadline = Instant::now() + self.time;
        for hop in 0..=MAX_REDIRECTS {
            let sent = timeout_at(deadline, self.send_once(allowlist)).await.unwrap_or_else(|_| {
                let (host, seconds) = (self.url.authority(), self.time.as_secs_f32());
                fail!(Timeout, "{host} did not answer within {seconds:.1} s. It may still have acted on the request.")
            });
            let inner = sent.map_err(|failure| match hop {
                0 => failure,
                _ => failure.followed_by(&format!(
                    "A redirect led to {}",
                    text::clip(self.url.as_str(), 500)
                )),
            })?;
            let (status, headers) = (inner.status(), inner.headers().clone());
            let location = headers
                .get(header::LOCATION)
                .filter(|_| status.is_redirection());
            match location.and_then(|location| {
                self.url
                    .join(&String::from_utf8_lossy(location.as_bytes()))
                    .ok()
            }) {
                Some(next) => self.redirect(status, next)?,
                None => {
                    return Ok(Response {
                        url: self.url,
                        status,
                        headers,
                        inner,
                        time: self.time,
                        deadline,
                    });
                }
            }
        }
        fail!(
            Failed,
            "{} redirects more than {MAX_REDIRECTS} times, so it is probably a loop.",
            self.url.authority()
        )
    }

    /// For the first hop. The allowlist judges where redirects lead.
    fn is_covered_by(&self, effect: &Effect) -> bool {
        let is_to = |site: &Site| host_and_port(&self.url) == (site.host.as_str(), site.port);
        let sends_only_its_address =
            self.method == Method::GET && self.headers.is_empty() && self.body.is_none();
        match effect {
            Effect::Contact(site) => is_to(site),
            Effect::Fetch(site) => is_to(site) && sends_only_its_address,
            Effect::FetchAttachment => sends_only_its_address,
            _ => false,
        }
    }

    async fn send_once(&self, allowlist: &NetworkAllowlist) -> Result<reqwest::Response> {
        let addresses = allowlist.admit_url(&self.url).await?;
        let mut client = Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(USER_AGENT)
            .gzip(self.unpacks)
            .brotli(self.unpacks)
            .deflate(self.unpacks)
            .resolve_to_addrs(host_and_port(&self.url).0, &addresses);
        if addresses
            .iter()
            .any(|address| Zone::of(address.ip()) != Zone::Public)
        {
            client = client.no_proxy();
        }
        // Reading the system's certificates takes longer than a request to a dev server.
        if self.url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| broken(&self.url, error))?;
        let mut request = client
            .request(self.method.clone(), self.url.clone())
            .headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        request
            .send()
            .await
            .map_err(|error| broken(&self.url, error))
    }

    fn redirect(&mut self, status: StatusCode, next: Url) -> Result<()> {
        if !["http", "https"].contains(&next.scheme()) {
            fail!(
                PermissionDenied,
                "{} redirects to a {}: address, which is not opened.",
                self.url.authority(),
                next.scheme()
            );
        }
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        // Any of the caller's headers may be a credential for the first site.
        if next.origin() != self.url.origin() {
            let kept = [
                header::ACCEPT,
                header::CONTENT_TYPE,
                header::USER_AGENT,
                header::RANGE,
            ];
            let kept = kept
                .into_iter()
                .filter_map(|name| Some((name.clone(), self.headers.get(name)?.clone())));
            self.headers = kept.collect();
        }
        self.url = next;
        Ok(())
    }
}

impl Response {
    pub fn content_type(&self) -> &str {
        self.headers
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    /// Streams the body into a file with no name, so that nothing is left in `folder` however this ends.
    pub async fn receive(&mut self, folder: &Path, limit: u64) -> Result<Body> {
        let file = tempfile::tempfile_in(folder).context("create a file in", folder)?;
        let mut file =
            tokio::io::BufWriter::with_capacity(256 * 1024, tokio::fs::File::from_std(file));
        let (announced, mut size, host) = (
            self.inner.content_length().unwrap_or(0),
            0,
            self.url.authority(),
        );
        while announced.max(size) <= limit {
            let Ok(chunk) = timeout_at(self.deadline, self.inner.chunk()).await else {
                fail!(
                    Timeout,
                    "{host} had sent {} and not finished after {:.1} s, so nothing was kept. For a stream or a long \
                     download, use curl in a shell.",
                    text::size(size),
                    self.time.as_secs_f32()
                );
            };
            let Some(chunk) =
                chunk.map_err(|error| broken(&self.url, error).followed_by("Nothing was kept."))?
            else {
                file.flush().await.context("write in", folder)?;
                let file = file.into_inner().into_std().await;
                return Ok(Body {
                    file,
                    size,
                    content_type: self.content_type().to_ascii_lowercase(),
                });
            };
            size += chunk.len() as u64;
            file.write_all(&chunk).await.context("write in", folder)?;
        }
        let advice = if limit < DOWNLOAD_LIMIT {
            "http_request with save_to"
        } else {
            "curl in a shell"
        };
        fail!(
            LimitExceeded,
            "the answer from {host} is over {}, so nothing was kept. Use {advice}.",
            text::size(limit)
        )
    }
}

/// Only the host is named: the rest of a URL may be a credential.
fn broken(url: &Url, error: reqwest::Error) -> Failure {
    let (is_connect, error) = (error.is_connect(), error.without_url());
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let advice = match is_connect {
        true if cause.contains("certificate") => {
            "Its certificate is not trusted, so nothing was sent."
        }
        true => "Check the address, and that its server is running.",
        false => "It may have acted on the request.",
    };
    failure!(
        Failed,
        "the connection to {}:{} failed: {cause}. {advice}",
        host_and_port(url).0,
        host_and_port(url).1
    )
}
