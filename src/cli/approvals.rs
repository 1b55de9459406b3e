//! Listing the calls that wait for approval, and taking the owner's typed answers to them.

use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use super::context::CliContext;
use super::terminal::{input_lines, print, print_aside, print_json};
use crate::gate::{Answer, ApprovalRequest, RequestId};
use crate::owner::describe_request;
use crate::owner::requests::{AnswerApproval, ListApprovals, WatchApprovals};

pub const HOW_TO_ANSWER: &str =
    "Type `approve ID`, `approve ID --chat`, `approve ID --always` or `deny ID`.";
const RETRY_DELAY: Duration = Duration::from_secs(1);

// The arguments of `approve`. A doc comment here would be help text.
#[derive(clap::Args)]
pub struct Approve {
    id: RequestId,
    /// Also allow the like for the rest of that chat
    #[arg(long, conflicts_with = "always")]
    chat: bool,
    /// Also allow the like for good in that project
    #[arg(long)]
    always: bool,
}

/// An answer is a word and an id, never one key: a stray keystroke must approve nothing.
#[derive(Parser)]
#[command(no_binary_name = true)]
enum TypedAnswer {
    Approve(Approve),
    Deny { id: RequestId },
}

impl Approve {
    pub fn request(&self) -> AnswerApproval {
        let answer = if self.chat {
            Answer::Chat
        } else if self.always {
            Answer::Always
        } else {
            Answer::Once
        };
        AnswerApproval {
            id: self.id,
            answer,
        }
    }
}

pub fn denial(id: RequestId) -> AnswerApproval {
    AnswerApproval {
        id,
        answer: Answer::Deny,
    }
}

/// Takes the whole command too, since the owner may paste it from the request's text.
pub fn parse_answer(line: &str) -> Option<AnswerApproval> {
    let words = line
        .split_whitespace()
        .skip_while(|word| *word == "longarm");
    match TypedAnswer::try_parse_from(words).ok()? {
        TypedAnswer::Approve(approve) => Some(approve.request()),
        TypedAnswer::Deny { id } => Some(denial(id)),
    }
}

pub async fn list(context: &CliContext, json: bool) -> Result<()> {
    let pending = context.client.send(ListApprovals {}).await?;
    if pending.is_empty() && !json {
        return print("No call is waiting for approval.");
    }
    print_requests(&pending, json)
}

/// Runs until it is interrupted.
pub async fn watch(context: &CliContext, json: bool) -> Result<()> {
    // With no server, fail now. Later failures are taken for a restart.
    context.client.send(ListApprovals {}).await?;
    eprintln!(
        "Watching for requests. Answer here with `approve ID` or `deny ID`; Ctrl-C ends this."
    );
    let print_reply = if json { print_aside } else { print };
    let mut typed = input_lines();
    let mut known: Vec<RequestId> = Vec::new();
    loop {
        let request = WatchApprovals {
            known: known.clone(),
        };
        let response = tokio::select! {
            response = context.client.send(request) => response,
            Some(line) = typed.recv() => {
                print_reply(&send_answer(context, &line).await)?;
                continue;
            }
        };
        let Ok(mut pending) = response else {
            tokio::time::sleep(RETRY_DELAY).await;
            continue;
        };
        let pending_ids: Vec<RequestId> = pending.iter().map(|request| request.id).collect();
        pending.retain(|request| !known.contains(&request.id));
        if !pending.is_empty() {
            print_requests(&pending, json)?;
        }
        known = pending_ids;
    }
}

/// Says what came of a typed line.
async fn send_answer(context: &CliContext, line: &str) -> String {
    let Some(answer) = parse_answer(line) else {
        return HOW_TO_ANSWER.to_owned();
    };
    let response = context.client.send(answer).await;
    response.unwrap_or_else(|error| error.to_string())
}

fn print_requests(requests: &[ApprovalRequest], json: bool) -> Result<()> {
    if json {
        return print_json(&requests);
    }
    for request in requests {
        print(&describe_request(request))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_command_is_an_answer() {
        let request = parse_answer("longarm approve 1001 --chat").unwrap();
        assert_eq!(request.id, RequestId(1001));
        assert_eq!(request.answer, Answer::Chat);
    }

    #[test]
    fn a_stray_line_approves_nothing() {
        for line in ["y", "1001", "approve", "approve 1001 --chat --always"] {
            assert!(parse_answer(line).is_none(), "{line}");
        }
    }
}
