//! Turning a change of files into an action: planned before the gate, and committed after it.

use super::{Action, Call};
use crate::blocking::blocking;
use crate::failure::{Result, fail};
use crate::files::{Author, CheckedPath, Content, Plan};
use crate::reply::Reply;

/// What a write does with the content that a file already has.
#[derive(Clone, Copy)]
pub enum WriteMode {
    Overwrite,
    Append,
}

/// Plans a change, and gives the action that commits it. `build` adds the steps to the plan, and
/// gives the start of the result's head.
///
/// The action holds the journal's lock until it has run or is dropped.
pub async fn plan_change(
    call: &Call,
    build: impl FnOnce(&mut Plan) -> Result<Reply> + Send + 'static,
) -> Result<Action> {
    let planning = call.app.journal().plan(call.scope.clone());
    let Ok(mut plan) = tokio::time::timeout(call.work_time(), planning).await else {
        fail!(
            Timeout,
            "nothing was changed, since another change has not finished; its disk may not be \
             answering. Try again later."
        );
    };
    let author = Author {
        chat: call.chat.id.clone(),
        tool: call.tool.to_owned(),
    };
    let seen = call.chat.seen.clone();
    blocking(move || {
        let head = build(&mut plan)?;
        plan.check_against(seen)?;
        let diff = plan.diff();
        let detail = diff.full();
        let action = Action::blocking(diff.summary(), plan.effects(), move |permit| {
            let change = plan.commit(author, &diff, &permit)?;
            let mut reply = head.with("change", change);
            reply.body = diff.brief();
            Ok(reply)
        });
        Ok(action.with_detail(detail))
    })
    .await
}

/// As [`plan_change`], for one write to one file.
pub async fn plan_write(
    call: &Call,
    target: CheckedPath,
    mode: WriteMode,
    content: Content,
) -> Result<Action> {
    plan_change(call, move |plan| {
        match mode {
            WriteMode::Overwrite => plan.overwrite(&target, content)?,
            WriteMode::Append => plan.append(&target, content)?,
        }
        Ok(Reply::default().at("path", target.path()))
    })
    .await
}
