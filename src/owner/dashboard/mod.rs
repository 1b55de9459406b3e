//! The dashboard's page: its files, which are compiled in, and the secrets that let a tab in.
//!
//! The page is static. Its script trades the code in its link for a session, and with that sends
//! the same control requests as the command line does.

mod auth;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::routing::get;
use tower_http::set_header::SetResponseHeaderLayer;

pub use self::auth::DashboardAuth;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// The page's files. They hold no data, and need no credential.
pub fn assets() -> Router {
    let file = |kind: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    let set_header = |name, value: &'static str| {
        SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value))
    };
    let page = file("text/html; charset=utf-8", include_str!("index.html"));
    let style = file("text/css; charset=utf-8", include_str!("style.css"));
    let script = file("text/javascript; charset=utf-8", include_str!("app.js"));
    Router::new()
        .route("/dashboard", page)
        .route("/dashboard/style.css", style)
        .route("/dashboard/app.js", script)
        .layer(set_header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .layer(set_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(set_header(header::REFERRER_POLICY, "no-referrer"))
        .layer(set_header(header::CACHE_CONTROL, "no-store"))
}
