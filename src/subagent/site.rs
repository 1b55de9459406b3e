//! Everything that is assumed about chatgpt.com's pages and addresses. When the site changes, this
//! is what to mend.

use serde_json::{Value, json};
use url::Url;

/// The page posts a prompt here, and the response streams the answer.
pub const SEND_PATH: &str = "/backend-api/f/conversation";
/// The page posts here for the rest of a stream that has broken off.
pub const RESUME_PATH: &str = "/backend-api/f/conversation/resume";
const HISTORY_PATHS: [&str; 2] = ["/backend-api/conversation/", "/backend-api/conversations/"];
const TOPIC_PREFIXES: [&str; 2] = ["conversation-turn-", "conv-turn-low-ttl-"];

/// For `page.js`. In each list, the first selector with a visible match wins. Labels are
/// translated, so structure comes before wording.
pub fn selectors() -> Value {
    json!({
        "editor": [
            "form[data-chatgpt-composer] [contenteditable=true]",
            "#prompt-textarea",
            "[data-testid=prompt-textarea]",
            "form [contenteditable=true][role=textbox]",
            "form textarea",
        ],
        "send": [
            "[data-testid=send-button]",
            "#composer-submit-button",
            "button[type=submit]",
            "button[aria-label*=Send i]",
        ],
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
    let is_saved = !id.is_empty() && !id.contains([':', '%', '/']);
    is_saved.then(|| id.to_owned())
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

pub fn has_path(address: &str, path: &str) -> bool {
    Url::parse(address).is_ok_and(|address| address.path() == path)
}

/// Whether the page loads this conversation's messages from `address`.
pub fn is_history_of(address: &str, conversation: &str) -> bool {
    HISTORY_PATHS
        .iter()
        .any(|prefix| has_path(address, &format!("{prefix}{conversation}")))
}

/// Whether a topic on the WebSocket carries some turn's answer.
pub fn is_turn_topic(topic: &str) -> bool {
    TOPIC_PREFIXES
        .iter()
        .any(|prefix| topic.starts_with(prefix))
}
