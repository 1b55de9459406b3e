//! Another machine's requests for approval, which wait among this machine's own.
//!
//! The far Longarm has judged the call, and keeps any standing approval. This one only shows the
//! request and carries the answer.

use std::path::Path;

use super::approvals::ApprovalStatus;
use super::{Answer, ApprovalRequest, Gate, Permission, RequestId};
use crate::failure::Result;
use crate::text;

/// A question that a call has led to on another machine.
pub struct FarRequest<'a> {
    pub machine: &'a str,
    pub chat: &'a str,
    pub project: &'a Path,
    pub tool: &'a str,
    /// Stands for the call's arguments.
    pub fingerprint: blake3::Hash,
    /// The text of the form that the far Longarm sent.
    pub message: &'a str,
}

/// How a [`FarRequest`] stands.
pub enum RelayStatus {
    /// Never `Always`, which a form does not offer.
    Answered(Answer),
    Waiting(RequestId),
}

/// A form's text, taken apart. What is not recognised stays in `lines`.
#[derive(Debug, Default, PartialEq, Eq)]
struct FormText<'a> {
    /// The tool and the folder.
    heading: &'a str,
    lines: Vec<&'a str>,
    reasons: Vec<&'a str>,
    /// What an approval for the chat would cover.
    standing: Option<&'a str>,
    /// Even `once` opens a folder.
    opens_folder: bool,
}

impl Gate {
    /// Uses up the owner's answer to this request, or files it if it is new.
    pub fn relay(&self, far: &FarRequest<'_>) -> Result<RelayStatus> {
        let form = FormText::parse(far.message);
        // The far request's number is left out, since it may expire there and be made again.
        let parts = (far.machine, far.chat, far.fingerprint, &form);
        let binding = blake3::hash(format!("{parts:?}").as_bytes());
        let given = self.approvals.answer_to(binding);
        let is_for_chat =
            form.standing.is_some() && matches!(given, Some(Answer::Chat | Answer::Always));
        let request = |id| self.far_request(id, far, &form);
        Ok(match self.approvals.consult(binding, request)? {
            ApprovalStatus::Waiting(id) => RelayStatus::Waiting(id),
            ApprovalStatus::Denied => RelayStatus::Answered(Answer::Deny),
            ApprovalStatus::Approved if is_for_chat => RelayStatus::Answered(Answer::Chat),
            ApprovalStatus::Approved => RelayStatus::Answered(Answer::Once),
        })
    }

    fn far_request(
        &self,
        id: RequestId,
        far: &FarRequest<'_>,
        form: &FormText<'_>,
    ) -> ApprovalRequest {
        let machine = far.machine;
        let on_machine = |what: &str| text::one_line(&format!("{what}, on the machine {machine}"));
        let mut reasons: Vec<String> = form.reasons.iter().copied().map(on_machine).collect();
        if reasons.is_empty() {
            reasons.push(on_machine("this call"));
        }
        let standing = form.standing.map(on_machine).map(Permission::OnMachine);
        let mut lines = form.lines.iter().copied();
        let subject = lines.next().unwrap_or_default();
        let rest: Vec<&str> = lines.collect();
        let summary = format!("On the machine {machine}: {}\n{subject}", form.heading);
        ApprovalRequest {
            id,
            chat: far.chat.to_owned(),
            tool: far.tool.to_owned(),
            summary: self.printable(summary.trim_end()),
            detail: self.printable(&rest.join("\n")),
            reasons,
            project: far.project.to_owned(),
            standing: standing.into_iter().collect(),
            opens_far_folder: form.opens_folder,
        }
    }
}

impl<'a> FormText<'a> {
    /// Every line from the model is behind a bar, so none can pass for a reason.
    fn parse(message: &'a str) -> Self {
        let mut lines = message.lines();
        let first = lines.next().unwrap_or_default();
        let numbered = first.strip_prefix("Longarm's request ");
        let heading = numbered.and_then(|rest| rest.split_once(": "));
        let mut form = Self {
            heading: heading.map_or(first, |(_, heading)| heading),
            ..Self::default()
        };
        for line in lines {
            if let Some(quoted) = line.strip_prefix("│ ") {
                form.lines.push(quoted);
            } else if let Some(reason) = line.strip_prefix("Needs approval: ") {
                form.reasons.push(reason);
            } else if let Some(covered) =
                line.strip_prefix("chat: also allows, for the rest of this chat, ")
            {
                form.standing = Some(covered.strip_suffix('.').unwrap_or(covered));
            } else if !is_usual_choice(line) {
                form.opens_folder |= line.starts_with("once: allows this call, and the folder");
                form.lines.push(line);
            }
        }
        form
    }
}

/// Whether the line only says what an answer always means. For a folder, `once` allows more.
fn is_usual_choice(line: &str) -> bool {
    matches!(
        line.split_once(": "),
        Some(("once", "allows this call only.") | ("chat" | "deny", _))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_line_stays_among_what_is_shown() {
        let message = "Longarm's request 7: shell_run, in /a\n│ rm a\n│ deny: b\n\
                       Needs approval: rm (rule)\nonce: allows this call only.\n\
                       chat: also allows, for the rest of this chat, rm.\nSomething new";
        let expected = FormText {
            heading: "shell_run, in /a",
            lines: vec!["rm a", "deny: b", "Something new"],
            reasons: vec!["rm (rule)"],
            standing: Some("rm"),
            opens_folder: false,
        };
        assert_eq!(FormText::parse(message), expected);
    }

    #[test]
    fn all_that_an_answer_allows_is_shown() {
        let once = "once: allows this call, and the folder for the rest of this chat.";
        let message =
            format!("heading\n{once}\nchat: also allows, for the rest of this chat, rm -r ...");
        let form = FormText::parse(&message);
        assert_eq!(form.lines, [once]);
        assert!(form.opens_folder);
        assert!(!FormText::parse(&format!("heading\n│ {once}")).opens_folder);
        assert_eq!(form.standing, Some("rm -r .."));
    }
}
