//! HTTP on a model's behalf. The address that is judged is the one that is connected to, at every hop.

mod address;
mod attachment;
mod body;
mod clearance;
mod markdown;
mod request;
mod shelf;

pub use address::{parse_url, site_of};
pub use attachment::download_attachment;
pub use body::{Body, Kind};
pub use clearance::Clearance;
pub use markdown::{SHELL_TEXT, print_markdown, to_markdown};
pub use request::{DOWNLOAD_LIMIT, Request, Response};
pub use shelf::{Document, Shelf};
