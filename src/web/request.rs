//! One request, with its redirects. It carries no cookie or credential but the caller's.

use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, Method, StatusCode, redirect};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::{host_of, is_http_or_https, port_of};
use super::allowlist::NetworkAllowlist;
use super::response::{Response, connection_failure};
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit, Site, Zone};
use crate::text;

const MAX_REDIRECTS: usize = 10;
const USER_AGENT: &str = concat!(
    "Mozilla/5.0 (compatible; Longarm/",
    env!("CARGO_PKG_VERSION"),
    ")"
);

/// An HTTP request that has not been sent.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// The time allowed for the whole exchange, the response's body included.
    pub time: Duration,
    /// Whether a compressed body is unpacked. A download keeps the bytes that were sent.
    pub unpacks: bool,
}

impl Request {
    pub fn get(url: Url, time: Duration) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: None,
            time,
            unpacks: true,
        }
    }

    /// Sends the request and follows its redirects. `permit` must cover the first hop, and
    /// `allowlist` every one.
    pub async fn send(mut self, allowlist: &NetworkAllowlist, permit: &Permit) -> Result<Response> {
        permit.require_any("an HTTP request", |effect| self.is_covered_by(effect))?;
        let deadline = Instant::now() + self.time;
        for hop in 0..=MAX_REDIRECTS {
            let response = match self.send_before(deadline, allowlist).await {
                Ok(response) => response,
                Err(failure) if hop == 0 => return Err(failure),
                Err(failure) => {
                    let url = text::clip(self.url.as_str(), 500);
                    return Err(failure.followed_by(&format!("A redirect led to {url}")));
                }
            };
            let Some(next) = self.redirect_target(&response) else {
                return Ok(Response::new(self.url, response, self.time, deadline));
            };
            self.follow_redirect(response.status(), next)?;
        }
        fail!(
            Failed,
            "{} redirects more than {MAX_REDIRECTS} times, so it is probably a loop.",
            self.url.authority()
        )
    }

    fn is_covered_by(&self, effect: &Effect) -> bool {
        let is_to =
            |site: &Site| site.host == host_of(&self.url) && site.port == port_of(&self.url);
        let sends_only_its_address =
            self.method == Method::GET && self.headers.is_empty() && self.body.is_none();
        match effect {
            Effect::Contact(site) => is_to(site),
            Effect::Fetch(site) => is_to(site) && sends_only_its_address,
            Effect::FetchAttachment => sends_only_its_address,
            _ => false,
        }
    }

    async fn send_before(
        &self,
        deadline: Instant,
        allowlist: &NetworkAllowlist,
    ) -> Result<reqwest::Response> {
        let Ok(sent) = timeout_at(deadline, self.send_once(allowlist)).await else {
            fail!(
                Timeout,
                "{} did not answer within {:.1} s. It may still have acted on the request.",
                self.url.authority(),
                self.time.as_secs_f32()
            );
        };
        sent
    }

    async fn send_once(&self, allowlist: &NetworkAllowlist) -> Result<reqwest::Response> {
        let client = self.client(allowlist).await?;
        let mut request = client
            .request(self.method.clone(), self.url.clone())
            .headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        let sent = request.send().await;
        sent.map_err(|error| connection_failure(&self.url, error))
    }

    /// A client for this hop alone, which connects to the addresses that `allowlist` admitted.
    async fn client(&self, allowlist: &NetworkAllowlist) -> Result<Client> {
        let addresses = allowlist.admit_url(&self.url).await?;
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(USER_AGENT)
            .gzip(self.unpacks)
            .brotli(self.unpacks)
            .deflate(self.unpacks)
            .resolve_to_addrs(host_of(&self.url), &addresses);
        let is_public = addresses
            .iter()
            .all(|address| Zone::of(address.ip()) == Zone::Public);
        if !is_public {
            builder = builder.no_proxy();
        }
        // Reading the system's certificates takes longer than a request to a dev server.
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        builder
            .build()
            .map_err(|error| connection_failure(&self.url, error))
    }

    fn redirect_target(&self, response: &reqwest::Response) -> Option<Url> {
        if !response.status().is_redirection() {
            return None;
        }
        let location = response.headers().get(header::LOCATION)?;
        let location = String::from_utf8_lossy(location.as_bytes());
        self.url.join(&location).ok()
    }

    /// Turns this into the request that a redirect to `next` asks for.
    fn follow_redirect(&mut self, status: StatusCode, next: Url) -> Result<()> {
        if !is_http_or_https(&next) {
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
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
        }
        if next.origin() != self.url.origin() {
            self.headers = headers_for_another_origin(&self.headers);
        }
        self.url = next;
        Ok(())
    }
}

/// Any header but these few may be a credential for the first site.
fn headers_for_another_origin(headers: &HeaderMap) -> HeaderMap {
    let harmless: [HeaderName; 4] = [
        header::ACCEPT,
        header::CONTENT_TYPE,
        header::USER_AGENT,
        header::RANGE,
    ];
    let mut kept = HeaderMap::new();
    for name in harmless {
        if let Some(value) = headers.get(&name) {
            kept.insert(name, value.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderValue;

    use super::*;
    use crate::web::public_site;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    fn request_with_a_key() -> Request {
        let mut request = Request::get(url("http://localhost:1/"), Duration::ZERO);
        let key = HeaderValue::from_static("key");
        request.headers.insert("x-api-key", key);
        request
    }

    #[test]
    fn a_credential_follows_a_redirect_only_within_its_origin() {
        let mut request = request_with_a_key();
        let same_origin = url("http://localhost:1/next");
        request
            .follow_redirect(StatusCode::FOUND, same_origin)
            .unwrap();
        assert!(request.headers.contains_key("x-api-key"));
        let other_origin = url("http://localhost:2/");
        request
            .follow_redirect(StatusCode::FOUND, other_origin)
            .unwrap();
        assert!(request.headers.is_empty());
    }

    #[test]
    fn a_permit_to_fetch_does_not_cover_headers() {
        let request = request_with_a_key();
        let site = public_site(&request.url);
        assert!(!request.is_covered_by(&Effect::Fetch(site.clone())));
        assert!(request.is_covered_by(&Effect::Contact(site)));
    }
}
