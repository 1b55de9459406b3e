//! ChatGPT's messages, in a stream or in a saved conversation. Pure.

use serde_json::Value;

pub fn is_from(message: &Value, role: &str) -> bool {
    message["author"]["role"] == role
}

pub fn text_of(message: &Value) -> String {
    message["content"]["parts"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The message's Markdown, if it is a finished answer to the user.
pub fn answer_in(message: &Value) -> Option<String> {
    let is_finished = message["status"] == "finished_successfully" && message["end_turn"] == true;
    let is_answer = is_from(message, "assistant") && is_finished && recipient(message) == "all";
    is_answer
        .then(|| text_of(message))
        .filter(|text| !text.trim().is_empty())
}

pub fn activity(message: &Value) -> &'static str {
    match recipient(message) {
        "all" if message["content"]["parts"].is_array() => "writing",
        "all" => "thinking",
        tool if tool.contains("web") || tool.contains("search") => "searching the web",
        _ => "using tools",
    }
}

/// The answer to one prompt, which is known by its id since its words may be those of an earlier turn.
pub fn answer_in_history(history: &Value, prompt_id: &str) -> Option<String> {
    let messages: Vec<&Value> = match (
        history["messages"].as_array(),
        history["mapping"].as_object(),
    ) {
        (Some(list), _) => list.iter().collect(),
        (None, tree) => {
            let (tree, node) = (tree?, |id: &Value| tree?.get(id.as_str()?));
            let branch = std::iter::successors(node(&history["current_node"]), |child| {
                node(&child["parent"])
            });
            let newest_first: Vec<&Value> = branch
                .take(tree.len())
                .map(|node| &node["message"])
                .collect();
            newest_first.into_iter().rev().collect()
        }
    };
    let later = messages
        .into_iter()
        .skip_while(|message| message["id"] != prompt_id)
        .skip(1);
    later
        .take_while(|message| !is_from(message, "user"))
        .filter_map(answer_in)
        .last()
}

fn recipient(message: &Value) -> &str {
    message["recipient"].as_str().unwrap_or("all")
}
