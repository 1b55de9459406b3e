//! The dashboard's page: its files, which are compiled in, and the secrets that let a tab in.
//!
//! The page is static. On the local port, `api.js` trades the code in its link for a session, and
//! with that sends the same control requests as the command line does. Under `/owner` a passkey
//! opens the session instead, by `passkey.js`.

mod assets;
mod auth;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::routing::get;
use tower_http::set_header::SetResponseHeaderLayer;

use self::assets::{ASSETS, Asset, PASSKEY_ASSETS};
pub use self::auth::DashboardAuth;

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// The page's files on the local port. They hold no data, and need no credential.
pub fn local_assets() -> Router {
    with_page_headers(serve(&[ASSETS], "/dashboard", ""))
}

/// The same under `/owner`. `prefix` is the path below which a proxy serves Longarm.
pub fn remote_assets(prefix: &str) -> Router {
    serve(&[ASSETS, PASSKEY_ASSETS], "/owner", prefix)
}

/// Keeps the routes' responses out of caches, frames and other sites' scripts.
pub fn with_page_headers(router: Router) -> Router {
    let set_header = |name, value: &'static str| {
        SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value))
    };
    router
        .route_layer(set_header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
        .route_layer(set_header(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .route_layer(set_header(header::REFERRER_POLICY, "no-referrer"))
        .route_layer(set_header(header::CACHE_CONTROL, "no-store"))
}

fn serve(lists: &[&[Asset]], route: &str, prefix: &str) -> Router {
    let base = format!("{prefix}{route}");
    let mut router = Router::new();
    for asset in lists.iter().copied().flatten() {
        let path = match asset.name {
            "index.html" => route.to_owned(),
            "enrol.html" => format!("{route}/enrol"),
            name => format!("{route}/{name}"),
        };
        let headers = [(header::CONTENT_TYPE, asset.mime)];
        let file = if asset.mime.starts_with("text/html") {
            get((headers, asset.body.replace("{base}", &base)))
        } else {
            get((headers, asset.body))
        };
        router = router.route(&path, file);
    }
    router
}
