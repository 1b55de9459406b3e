//! The files of the dashboard's page, which are compiled in.

/// One file of the page. It holds no data, and needs no credential.
pub struct Asset {
    pub name: &'static str,
    pub mime: &'static str,
    pub body: &'static str,
}

const HTML: &str = "text/html; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $mime:expr) => {
        Asset {
            name: $name,
            mime: $mime,
            body: include_str!($name),
        }
    };
}

/// `index.html` names the others as `{base}/NAME`.
pub const ASSETS: &[Asset] = &[
    asset!("index.html", HTML),
    asset!("style.css", STYLE),
    asset!("views.css", STYLE),
    asset!("actions.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("app.js", SCRIPT),
    asset!("changes.js", SCRIPT),
    asset!("chat-list.js", SCRIPT),
    asset!("chat.js", SCRIPT),
    asset!("command.js", SCRIPT),
    asset!("diff.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("http.js", SCRIPT),
    asset!("log.js", SCRIPT),
    asset!("navigation.js", SCRIPT),
    asset!("news.js", SCRIPT),
    asset!("places.js", SCRIPT),
    asset!("requests.js", SCRIPT),
    asset!("steady.js", SCRIPT),
    asset!("timeline.js", SCRIPT),
    asset!("words.js", SCRIPT),
];

/// What only the page under `/owner` needs.
pub const PASSKEY_ASSETS: &[Asset] = &[
    asset!("enrol.html", HTML),
    asset!("passkey.css", STYLE),
    asset!("enrol.js", SCRIPT),
    asset!("passkey.js", SCRIPT),
];
