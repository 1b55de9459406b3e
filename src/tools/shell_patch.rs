//! The `apply_patch` command of a shell. It is a call of the tool like any other, with its own way
//! through the gate.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::json;
use tokio::time::Instant;

use super::change::ApplyPatch;
use super::perform::Invocation;
use super::{Call, ToolEntry};
use crate::app::App;
use crate::chat::ChatGuard;
use crate::failure::Result;
use crate::shell::{AppliedPatch, PatchRequest, Patcher};

static APPLY_PATCH: ToolEntry = ToolEntry::of::<ApplyPatch>();

/// Applies the patches of a command that `call` starts, on behalf of the same chat.
pub fn patcher(call: &Call) -> Patcher {
    let app = call.app.clone();
    let chat = call.chat.clone();
    Arc::new(move |request: PatchRequest| apply(app.clone(), chat.clone(), request).boxed())
}

async fn apply(app: Arc<App>, chat: ChatGuard, request: PatchRequest) -> Result<AppliedPatch> {
    let deadline = Instant::now() + app.max_wait();
    let invocation = Invocation {
        app,
        chat,
        tool: &APPLY_PATCH,
        arguments: json!({ "cwd": request.folder.to_string_lossy(), "patch": request.patch }),
        deadline,
        cancelled: request.cancelled,
    };
    let reply = invocation.perform().await.result?;
    Ok(AppliedPatch {
        change: reply.field("change").and_then(|id| id.parse().ok()),
        text: reply.text(),
    })
}
