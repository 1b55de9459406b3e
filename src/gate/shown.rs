//! How much a request shows. Nobody is asked to approve a call whose text they cannot all see.

use std::borrow::Cow;

use crate::failure::{Result, failure};
use crate::text;

/// The most of a command, of arguments or of a diff that a request shows.
const SHOWN_LIMIT: usize = 256 * 1024;
/// These only name files, so their diffs are of text that is there already. They cannot be sent in
/// parts, and a refusal would leave no way to copy, delete or restore a long file.
const NAMING_TOOLS: [&str; 2] = ["file_manage", "file_undo"];

pub fn refuse_if_too_long(tool: &str, summary: &str, detail: &str) -> Result<()> {
    let length = if NAMING_TOOLS.contains(&tool) {
        summary.len()
    } else {
        summary.len().max(detail.len())
    };
    if length <= SHOWN_LIMIT {
        return Ok(());
    }
    Err(failure!(
        LimitExceeded,
        "nothing was done: this call needs the owner's approval, and is too long to show them \
         whole ({length} bytes of command, arguments or diff; the limit is {SHOWN_LIMIT}). Send \
         it in smaller parts, or put its data in a file first. file_manage can delete a long file."
    )
    .by_rule("too long to show"))
}

/// Only the diff of one of the [`NAMING_TOOLS`] can still be too long.
pub fn cut_if_too_long(detail: &str) -> Cow<'_, str> {
    if detail.len() <= SHOWN_LIMIT {
        return detail.into();
    }
    let start = text::clip(detail, SHOWN_LIMIT);
    let rest = detail.len() - start.trim_end_matches('…').len();
    format!("{start}\n[{rest} more bytes are not shown]").into()
}
