//! The form in which a local client shows its user a request for approval.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::gate::{Answer, ApprovalRequest, Permission};
use crate::text;

/// What a client says of a form.
#[derive(Deserialize)]
struct FormResult {
    action: String,
    content: FormContent,
}

#[derive(Deserialize)]
struct FormContent {
    answer: Answer,
}

/// Whether a client with these capabilities shows forms. One that names no mode does.
pub fn is_offered(capabilities: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// The `elicitation/create` request, without an id.
///
/// Clients accept a form by themselves if it needs nothing from their user. So the one field is
/// required, and has no default.
pub fn ask(request: &ApprovalRequest) -> Value {
    let answer = json!({
        "type": "string",
        "title": "Answer",
        "description": "Approve it once, approve the like for this chat, or deny it",
        "enum": ["once", "chat", "deny"],
    });
    let schema = json!({
        "type": "object",
        "properties": { "answer": answer },
        "required": ["answer"],
    });
    json!({
        "method": "elicitation/create",
        "params": { "mode": "form", "message": message(request), "requestedSchema": schema },
    })
}

/// The user's choice. A decline is none, since some clients decline every form unseen.
pub fn answer_in(result: &Value) -> Option<Answer> {
    let FormResult { action, content } = FormResult::deserialize(result).ok()?;
    (action == "accept" && content.answer != Answer::Always).then_some(content.answer)
}

/// It stands by itself, for a reader who sees nothing else of this computer. Every line from the
/// model is behind a bar, so none can pass for Longarm's own.
fn message(request: &ApprovalRequest) -> String {
    let ApprovalRequest { id, tool, .. } = request;
    let folder = text::one_line(&request.project.to_string_lossy());
    let mut lines = vec![format!("Longarm's request {id}: {tool}, in {folder}")];
    for line in request.summary.lines().chain(request.detail.lines()) {
        lines.push(format!("│ {line}"));
    }
    for reason in &request.reasons {
        lines.push(format!("Needs approval: {reason}"));
    }
    let is_folder = |permission: &Permission| matches!(permission, Permission::Folder(_));
    if request.opens_far_folder || request.standing.iter().any(is_folder) {
        lines.push("once: allows this call, and the folder for the rest of this chat.".to_owned());
    } else {
        lines.push("once: allows this call only.".to_owned());
    }
    let covered: Vec<String> = request.standing.iter().map(ToString::to_string).collect();
    if covered.is_empty() {
        lines.push("chat: the same as once, since it is not one plain command.".to_owned());
    } else {
        let covered = text::one_line(&covered.join("; "));
        lines.push(format!(
            "chat: also allows, for the rest of this chat, {covered}."
        ));
    }
    lines.push("deny: refuses it.".to_owned());
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_choice_that_the_form_offers_is_an_answer() {
        let accepted = |answer| json!({ "action": "accept", "content": { "answer": answer } });
        assert_eq!(answer_in(&accepted("chat")), Some(Answer::Chat));
        for result in [
            accepted("always"),
            accepted("yes"),
            json!({ "action": "accept" }),
            json!({ "action": "accept", "content": {} }),
            json!({ "action": "decline", "content": { "answer": "once" } }),
            Value::Null,
        ] {
            assert_eq!(answer_in(&result), None, "{result}");
        }
    }

    #[test]
    fn a_client_that_only_opens_links_gets_no_form() {
        let offers = |modes| is_offered(&json!({ "elicitation": modes }));
        assert!(offers(json!({})));
        assert!(offers(json!({ "form": {}, "url": {} })));
        assert!(!offers(json!({ "url": {} })));
        assert!(!offers(Value::Null));
    }
}
