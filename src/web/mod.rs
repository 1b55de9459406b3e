//! HTTP on a model's behalf. The address that is judged is the one that is connected to, at every hop.

mod address;
mod allowlist;
mod attachment;
mod body;
mod markdown;
mod page_cache;
mod request;

pub use address::{parse_url, public_site, site_of};
pub use allowlist::NetworkAllowlist;
pub use attachment::download_attachment;
pub use body::{Body, BodyKind};
pub use markdown::{SHELL_TEXT, print_markdown, to_markdown};
pub use page_cache::{CachedPage, PageCache};
pub use request::{DOWNLOAD_LIMIT, Request, Response};
