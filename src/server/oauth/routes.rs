//! The OAuth routes, and what holds for all of them.

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use super::authority::Issuer;
use super::{consent, metadata, registration, token};
use crate::blocking::may_block;

const BODY_LIMIT: usize = 16 * 1024;

pub fn router(issuer: Issuer, takes_url_key: bool) -> Router {
    let no_store = SetResponseHeaderLayer::overriding(
        header::CACHE_CONTROL,
        HeaderValue::from_static("no-store"),
    );
    routes_for_programs(takes_url_key)
        // This one has no CORS, because no other site may read the consent page.
        .route("/oauth/authorize", get(consent::ask).post(consent::answer))
        .route_layer(middleware::from_fn(allow_disk_access))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(no_store)
        .with_state(issuer)
}

fn routes_for_programs(takes_url_key: bool) -> Router<Issuer> {
    let mut routes: Router<Issuer> = Router::new()
        .route(
            "/.well-known/oauth-protected-resource",
            get(metadata::describe_resource),
        )
        .route(
            "/.well-known/oauth-protected-resource/mcp",
            get(metadata::describe_resource),
        )
        .route(
            "/.well-known/oauth-authorization-server",
            get(metadata::describe_server),
        )
        .route("/oauth/register", post(registration::register))
        .route("/oauth/token", post(token::issue))
        .route("/oauth/revoke", post(token::revoke));
    if takes_url_key {
        routes = routes.route(
            "/.well-known/oauth-protected-resource/mcp/{key}",
            get(metadata::describe_keyed_resource),
        );
    }
    // These routes trust no cookie or network position, so any page may call them.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request());
    routes.route_layer(cors)
}

async fn allow_disk_access(request: Request, next: Next) -> Response {
    may_block(next.run(request)).await
}
