//! HTTP on a model's behalf.
//!
//! A tool parses a URL and finds its site (`address`), which the gate judges. A [`Request`] then
//! follows redirects itself. At every hop a [`NetworkAllowlist`] looks the host up and judges its
//! addresses, and the connection goes to exactly those. A name that only the owner's proxy can look
//! up is judged by its form (`proxy`). The [`Response`] is streamed into a temporary file, and a
//! page may then be turned into Markdown (`html`).
//!
//! Everything runs in the caller's task, except that Markdown is made in a child process. The only
//! shared state is the [`PageCache`], whose lock is never held over I/O.

mod address;
mod allowlist;
mod attachment;
mod body;
mod html;
mod markdown;
mod page_cache;
mod proxy;
mod request;
mod response;

pub use address::{display_url, host_and_port, parse_url, public_site, site_of};
pub use allowlist::NetworkAllowlist;
pub use attachment::download_attachment;
pub use body::BodyKind;
pub use html::{Converted, Extent, SHELL_TEXT};
pub use markdown::{print_markdown, to_markdown};
pub use page_cache::{CachedPage, PageCache};
pub use request::{MAX_REDIRECTS, Request};
pub use response::{DOWNLOAD_LIMIT, Response};
