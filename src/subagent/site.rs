//! Everything that is assumed about chatgpt.com's pages and addresses. When the site changes, this is what to mend.

use serde_json::{Value, json};
use url::Url;

pub const SEND_PATH: &str = "/backend-api/f/conversation";
pub const RESUME_PATH: &str = "/backend-api/f/conversation/resume";
const HISTORY_PATHS: [&str; 2] = ["/backend-api/conversation/", "/backend-api/conversations/"];
const TOPIC_PREFIXES: [&str; 2] = ["conversation-turn-", "conv-turn-low-ttl-"];

/// For `page.js`. In each list, the first selector with a visible match wins. Labels are translated, so structure
/// comes before wording.
pub fn selectors() -> Value {
    json!({
        "editor": [
            "form[data-chatgpt-composer] [contenteditable=true]",
            "#prompt-textarea",
            "[data-testid=prompt-textarea]",
            "form [contenteditable=true][role=textbox]",
            "form textarea",
        ],
        "send": ["[data-testid=send-button]", "#composer-submit-button", "button[type=submit]", "button[aria-label*=Send i]"],
        "stop": [
            "[data-testid=stop-button]",
            "[data-testid=composer-stop-button]",
            "form[data-chatgpt-composer] button[aria-label^=Stop]",
        ],
        "inactive": "[data-app-shell-active-page=false]",
        "messages": "[data-message-author-role], [data-turn-key]",
        "modeGroup": "[role=group][aria-label='Composer mode']",
        "groups": "[role=group], [role=radiogroup]",
        "radios": "button[role=radio]",
        "toggles": "[role=group] button[aria-pressed], button[role=radio]",
        "chat": "[data-tpp-toggle-value=chatgpt], [data-tpp-toggle-value=chat]",
        "chatWords": "^chat$",
        "work": "[data-tpp-toggle-value=work]",
        "workWords": "^work$",
        "chosen": "[aria-pressed=true], [aria-checked=true], [data-state=on]",
        "announcement": ["#modal-beacon", "[data-testid=modal-beacon]"],
        "signIn": ["a[href*='/auth/login']", "[data-testid=login-button]"],
        "signInAddress": "//auth\\.openai\\.com/|/auth/(login|signin)",
        "signInWords": "^log in$",
        "limit": ["[data-testid=modal-conversation-history-rate-limit]"],
        "limitWords": "too many requests|rate limit",
        "alerts": "[role=alert], [role=dialog], [role=status]",
        "faultWords": "something went wrong",
        "retryWords": "^try again$",
        "humanCheckWords": "just a moment|verify (that )?you are (a )?human",
    })
}

/// The id in a saved conversation's address. A draft has none.
pub fn conversation_in(address: &str) -> Option<String> {
    let address = Url::parse(address).ok()?;
    let id = address.path().rsplit_once("/c/")?.1.trim_end_matches('/');
    (!id.is_empty() && !id.contains([':', '%', '/'])).then(|| id.to_owned())
}

/// The site redirects this to the conversation's project, if it has one.
pub fn conversation_address(start: &Url, id: &str) -> Url {
    let mut address = start.clone();
    address.set_query(None);
    if let Ok(mut path) = address.path_segments_mut() {
        path.clear().extend(["c", id]);
    }
    address
}

pub fn is_history_of(path: &str, conversation: &str) -> bool {
    HISTORY_PATHS
        .iter()
        .any(|prefix| path.strip_prefix(prefix) == Some(conversation))
}

pub fn is_turn_topic(topic: &str) -> bool {
    TOPIC_PREFIXES
        .iter()
        .any(|prefix| topic.starts_with(prefix))
}
