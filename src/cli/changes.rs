//! `longarm diff` and `longarm undo`, which work whether or not a server runs.

use anyhow::{Result, ensure};

use super::context::CliContext;
use super::terminal::print;
use crate::files::ChangeId;
use crate::owner::DiffPage;
use crate::owner::requests::{GetDiff, Undo, UndoChat};

pub async fn show_diff(
    context: &CliContext,
    change: Option<ChangeId>,
    chat: Option<String>,
) -> Result<()> {
    let request = |chat: Option<String>, skip: usize| GetDiff { chat, change, skip };
    let first = context.send_even_offline(request(chat, 0)).await?;
    print(&title(&first))?;
    print_files(&first)?;

    // Another chat may have become the latest since the first page.
    let chat = first.chat.clone().filter(|_| change.is_none());
    let mut shown = first.review.files.len();
    while shown < first.review.total {
        let next = request(chat.clone(), shown);
        let page = context.send_even_offline(next).await?;
        ensure!(
            page.last == first.last && !page.review.files.is_empty(),
            "more was changed while this was being printed; run it again"
        );
        print_files(&page)?;
        shown += page.review.files.len();
    }
    for remark in &first.review.remarks {
        print(&format!("\n{remark}"))?;
    }
    Ok(())
}

pub async fn undo(
    context: &CliContext,
    change: Option<ChangeId>,
    chat: Option<String>,
) -> Result<()> {
    let report = match chat {
        Some(chat) => {
            let request = UndoChat { chat, last: None };
            context.send_even_offline(request).await?
        }
        None => context.send_even_offline(Undo { change }).await?,
    };
    print(&report)
}

fn title(page: &DiffPage) -> String {
    let chat = page.chat.as_deref().unwrap_or("that made it");
    let Some(change) = &page.change else {
        return match page.review.total {
            0 => format!("The chat {chat} has no change in effect."),
            total => format!("All that the chat {chat} has changed (paths: {total})."),
        };
    };
    let mut title = if change.by_owner {
        format!("Change {}, by you.", change.id)
    } else {
        format!(
            "Change {}, by {} in the chat {chat}.",
            change.id, change.tool
        )
    };
    if !change.undoes.is_empty() {
        let numbers: Vec<String> = change.undoes.iter().map(ChangeId::to_string).collect();
        title += &format!(" It is an undo of change {}.", numbers.join(", "));
    }
    if change.undone {
        title += " It has been undone.";
    }
    if let Some(doubt) = &change.doubt {
        title += &format!(" It is uncertain, since {doubt}.");
    }
    title
}

fn print_files(page: &DiffPage) -> Result<()> {
    for file in &page.review.files {
        print(&format!("\n{}", file.heading))?;
        if let Some(hunks) = file.hunks.strip_suffix('\n') {
            print(hunks)?;
        }
        if let Some(remark) = &file.remark {
            print(&format!("[{remark}]"))?;
        }
    }
    Ok(())
}
