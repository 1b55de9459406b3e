//! One request, with its redirects. It carries no cookie or credential but the caller's.

use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, Method, StatusCode, redirect};
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::{display_url, host_and_port, host_of, is_http_or_https, port_of};
use super::allowlist::{NetworkAllowlist, Route};
use super::response::{Response, connection_failure};
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit, Site, Zone};

pub const MAX_REDIRECTS: usize = 10;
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
    pub async fn send(self, allowlist: &NetworkAllowlist, permit: &Permit) -> Result<Response> {
        permit.require_any("an HTTP request", |effect| self.is_covered_by(effect))?;
        self.send_each_hop(allowlist).await
    }

    /// Goes on to `next`, where the page that this request led to sends its reader. It is judged
    /// as a redirect is.
    pub async fn follow_refresh(
        mut self,
        next: Url,
        allowlist: &NetworkAllowlist,
        permit: &Permit,
    ) -> Result<Response> {
        permit.require_any("an HTTP request", |effect| self.is_covered_by(effect))?;
        let origin = format!("A refresh led to {}", display_url(&next));
        self.follow_redirect(StatusCode::SEE_OTHER, next)?;
        let sent = self.send_each_hop(allowlist).await;
        sent.map_err(|failure| failure.followed_by(&origin))
    }

    async fn send_each_hop(mut self, allowlist: &NetworkAllowlist) -> Result<Response> {
        let deadline = Instant::now() + self.time;
        let mut has_unchecked_certificate = false;
        for hop in 0..=MAX_REDIRECTS {
            let (response, route) = match self.send_before(deadline, allowlist).await {
                Ok(sent) => sent,
                Err(failure) if hop == 0 => return Err(failure),
                Err(failure) => {
                    let url = display_url(&self.url);
                    return Err(failure.followed_by(&format!("A redirect led to {url}")));
                }
            };
            has_unchecked_certificate |= self.accepts_any_certificate(&route);
            let Some(next) = self.redirect_target(&response) else {
                let mut response = Response::new(self.url, response, self.time, deadline);
                response.has_unchecked_certificate = has_unchecked_certificate;
                return Ok(response);
            };
            self.follow_redirect(response.status(), next)?;
        }
        fail!(
            Failed,
            "{} redirects more than {MAX_REDIRECTS} times, so it is probably a loop.",
            host_and_port(&self.url)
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
    ) -> Result<(reqwest::Response, Route)> {
        let Ok(sent) = timeout_at(deadline, self.send_once(allowlist)).await else {
            fail!(
                Timeout,
                "{} did not answer within {:.1} s. It may still have acted on the request.",
                host_and_port(&self.url),
                self.time.as_secs_f32()
            );
        };
        sent
    }

    async fn send_once(&self, allowlist: &NetworkAllowlist) -> Result<(reqwest::Response, Route)> {
        let route = allowlist.route(&self.url).await?;
        let client = self.client(&route)?;
        let mut request = client
            .request(self.method.clone(), self.url.clone())
            .headers(self.headers.clone());
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        let sent = request.send().await;
        let response = sent.map_err(|error| connection_failure(&self.url, error))?;
        Ok((response, route))
    }

    /// A dev server signs its own certificate, and no network lies between it and Longarm.
    fn accepts_any_certificate(&self, route: &Route) -> bool {
        self.url.scheme() == "https" && route.is_within(Zone::Local)
    }

    /// A client for this hop alone, which connects as `route` says.
    fn client(&self, route: &Route) -> Result<Client> {
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(USER_AGENT)
            .gzip(self.unpacks)
            .brotli(self.unpacks)
            .deflate(self.unpacks)
            .tls_danger_accept_invalid_certs(self.accepts_any_certificate(route));
        if let Route::Addresses(addresses) = route {
            builder = builder.resolve_to_addrs(host_of(&self.url), addresses);
            if !route.is_within(Zone::Public) {
                builder = builder.no_proxy();
            }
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
    fn follow_redirect(&mut self, status: StatusCode, mut next: Url) -> Result<()> {
        if !is_http_or_https(&next) {
            fail!(
                PermissionDenied,
                "{} redirects to a {}: address, which is not opened.",
                host_and_port(&self.url),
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
        if next.fragment().is_none() {
            next.set_fragment(self.url.fragment());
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
