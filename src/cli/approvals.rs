//! Listing requests, and taking the owner's typed answers to them.

use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use super::context::CliContext;
use super::{input_lines, print, print_json};
use crate::gate::{Answer, ApprovalRequest};
use crate::owner::{ControlRequest, describe_request};

#[derive(clap::Args)]
pub struct Approve {
    id: crate::gate::RequestId,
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
enum Typed {
    Approve(Approve),
    Deny { id: crate::gate::RequestId },
}

impl Approve {
    pub fn order(&self) -> ControlRequest {
        let answer = match (self.chat, self.always) {
            (true, _) => Answer::Chat,
            (_, true) => Answer::Always,
            _ => Answer::Once,
        };
        ControlRequest::Answer {
            id: self.id,
            answer,
        }
    }
}

/// The order in a typed line, or how to type one.
pub fn parse_answer(line: &str) -> Result<ControlRequest, &'static str> {
    match Typed::try_parse_from(
        line.split_whitespace()
            .skip_while(|word| *word == "longarm"),
    ) {
        Ok(Typed::Approve(approve)) => Ok(approve.order()),
        Ok(Typed::Deny { id }) => Ok(ControlRequest::Answer {
            id,
            answer: Answer::Deny,
        }),
        Err(_) => {
            Err("Type `approve ID`, `approve ID --chat`, `approve ID --always` or `deny ID`.")
        }
    }
}

pub async fn list(context: &CliContext, json: bool) -> Result<()> {
    let requests: Vec<ApprovalRequest> = context.client.order(&ControlRequest::Approvals).await?;
    match (json, requests.is_empty()) {
        (true, _) => print_json(&requests),
        (false, true) => print("No call is waiting for approval."),
        (false, false) => requests
            .iter()
            .try_for_each(|request| print(&describe_request(request))),
    }
}

pub async fn watch(context: &CliContext, json: bool) -> Result<()> {
    context
        .client
        .order::<Vec<ApprovalRequest>>(&ControlRequest::Approvals)
        .await?;
    eprintln!(
        "Watching for requests. Answer here with `approve ID` or `deny ID`; Ctrl-C ends this."
    );
    let (mut typed, mut known) = (input_lines(), Vec::new());
    loop {
        let order = ControlRequest::WatchApprovals {
            known: known.clone(),
        };
        tokio::select! {
            pending = context.client.order::<Vec<ApprovalRequest>>(&order) => {
                // The server may be restarting.
                let Ok(pending) = pending else {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                };
                let new: Vec<&ApprovalRequest> = pending.iter().filter(|request| !known.contains(&request.id)).collect();
                if json && !new.is_empty() {
                    print_json(&new)?;
                } else {
                    new.into_iter().try_for_each(|request| print(&describe_request(request)))?;
                }
                known = pending.iter().map(|request| request.id).collect();
            }
            Some(line) = typed.recv() => match parse_answer(&line) {
                Ok(order) => print(&context.client.order(&order).await.unwrap_or_else(|error| error.to_string()))?,
                Err(help) => print(help)?,
            },
        }
    }
}
