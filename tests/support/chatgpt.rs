//! A stand-in for chatgpt.com. Its page is set by quirks, and each answer's route by the prompt's
//! first word.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::site::Site;
use super::{Value, json};

pub struct ChatGpt {
    pub site: Site,
    state: Arc<Account>,
}

#[derive(Default)]
struct Account {
    quirks: Mutex<String>,
    submissions: Mutex<Vec<Submission>>,
    /// Answers that are held wait for this.
    is_released: watch::Sender<bool>,
}

#[derive(Clone)]
pub struct Submission {
    pub prompt: String,
    pub conversation: String,
    /// The path of the page that sent it.
    pub page: String,
    id: String,
    number: usize,
}

impl ChatGpt {
    pub fn new(quirks: &str) -> Self {
        let state = Arc::new(Account {
            quirks: Mutex::new(quirks.to_owned()),
            ..Account::default()
        });
        let page = async |State(account): State<Arc<Account>>, uri: Uri| {
            let html = include_str!("chatgpt.html").replace("QUIRKS", &account.quirks.lock());
            Html(html.replace("START", &json!(uri.path()).to_string()))
        };
        let router = Router::new()
            .route("/backend-api/f/conversation", post(submit))
            .route("/backend-api/f/conversation/resume", post(resume))
            .route("/backend-api/f/conversation/prepare", post("{}"))
            .route("/backend-api/{endpoint}/{id}", get(history))
            .route(
                "/socket",
                get(async |State(account), upgrade: WebSocketUpgrade| {
                    upgrade.on_upgrade(|socket| publish(account, socket))
                }),
            )
            .fallback(page);
        Self {
            site: Site::serve(router.with_state(state.clone())),
            state,
        }
    }

    pub fn set_quirks(&self, quirks: &str) {
        quirks.clone_into(&mut self.state.quirks.lock());
    }

    pub fn release(&self) {
        self.state.is_released.send_replace(true);
    }

    pub fn submissions(&self) -> Vec<Submission> {
        self.state.submissions.lock().clone()
    }
}

/// To the submission with this number, from 1.
pub fn answer(number: usize) -> String {
    format!("## Answer {number}\n\n- **Grüße** 界\n\n```rust\nfn main() {{}}\n```")
}

fn message(role: &str, id: &str, text: &str, is_final: bool) -> Value {
    let status = if is_final {
        "finished_successfully"
    } else {
        "in_progress"
    };
    json!({
        "id": id,
        "author": { "role": role },
        "content": { "parts": [text] },
        "status": status,
        "end_turn": is_final,
    })
}

fn event(data: Value) -> String {
    let name = if data["type"].is_null() {
        "event: delta\n"
    } else {
        ""
    };
    format!("{name}data: {data}\n\n")
}

impl Submission {
    fn route(&self) -> &str {
        self.prompt.split_whitespace().next().unwrap()
    }

    /// The first four leave it searching the web.
    fn events(&self) -> Vec<String> {
        let text = answer(self.number);
        let mut search = message("assistant", "search", "", false);
        search["recipient"] = json!("web.run");
        let part = "/message/content/parts/0";
        let parts: Vec<&str> = text.split_inclusive("\n\n").collect();
        let context = json!({
            "message": message("system", "context", "", true),
            "conversation_id": self.conversation,
        });
        let prompt = message("user", &self.id, "rewritten", false);
        let events = [
            json!({ "p": "", "o": "add", "c": 0, "v": context }),
            json!({ "type": "input_message", "input_message": prompt }),
            json!({ "c": 1, "v": { "message": search } }),
            json!({ "c": 2, "v": { "message": message("assistant", "answer", "", false) } }),
            json!({ "p": part, "o": "append", "v": parts[0] }),
            json!({ "type": "never_seen_before" }),
            json!({ "v": parts[1] }),
            json!({ "p": "", "o": "patch", "v": [{ "p": part, "o": "append", "v": parts[2] }] }),
            json!({ "v": [
                { "p": "/message/status", "o": "replace", "v": "finished_successfully" },
                { "p": "/message/end_turn", "o": "replace", "v": self.route() != "unfinished" },
            ] }),
            json!({ "type": "message_stream_complete" }),
        ];
        std::iter::once("event: delta_encoding\ndata: \"v1\"\n\n".to_owned())
            .chain(events.map(event))
            .collect()
    }
}

async fn submit(State(account): State<Arc<Account>>, request: String) -> Response {
    let request: Value = serde_json::from_str(&request).unwrap();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let submission = {
        let mut submissions = account.submissions.lock();
        let number = submissions.len() + 1;
        submissions.push(Submission {
            prompt: text(&request["messages"][0]["content"]["parts"][0]).unwrap(),
            conversation: text(&request["conversation_id"])
                .unwrap_or(format!("conversation-{number}")),
            page: text(&request["start"]).unwrap(),
            id: text(&request["messages"][0]["id"]).unwrap(),
            number,
        });
        submissions[number - 1].clone()
    };
    let events = submission.events();
    let route = submission.route();
    let handoff = |option: Value| {
        event(json!({
            "type": "stream_handoff",
            "conversation_id": submission.conversation,
            "options": [option],
        }))
    };
    let start = stream::iter([events[..4].concat()]);
    let rest = events[4..].concat();
    let chunks = match route {
        "429" | "500" => {
            return StatusCode::from_bytes(route.as_bytes())
                .unwrap()
                .into_response();
        }
        "conversation-turn-" | "conv-turn-low-ttl-" => stream::iter([handoff(
            json!({ "topic_id": format!("{route}{}", submission.number) }),
        )])
        .boxed(),
        "resume-all" => stream::iter([handoff(json!({ "type": "resume_sse_endpoint" }))]).boxed(),
        "resume-rest" | "cut" => {
            stream::iter([events[..6].concat() + "data: {\"v\":\"torn"]).boxed()
        }
        "hold" => start
            .chain(stream::once(async move {
                account
                    .is_released
                    .subscribe()
                    .wait_for(|is| *is)
                    .await
                    .map(|_| rest)
                    .unwrap()
            }))
            .boxed(),
        "stall" => start
            .chain(stream::repeat(()).then(async |()| {
                tokio::time::sleep(Duration::from_millis(20)).await;
                ": ping\n\n".to_owned()
            }))
            .boxed(),
        _ => {
            let bytes = events.concat().replace('\n', "\r\n").into_bytes();
            let pieces: Vec<Vec<u8>> = bytes.chunks(7).map(Vec::from).collect();
            return Body::from_stream(stream::iter(pieces).then(async |piece| {
                tokio::task::yield_now().await;
                Ok::<_, Infallible>(piece)
            }))
            .into_response();
        }
    };
    (
        [("content-type", "text/event-stream")],
        Body::from_stream(chunks.map(Ok::<_, Infallible>)),
    )
        .into_response()
}

async fn resume(State(account): State<Arc<Account>>, request: String) -> String {
    let request: Value = serde_json::from_str(&request).unwrap();
    let submissions = account.submissions.lock();
    let submission = submissions
        .iter()
        .rfind(|submission| request["conversation_id"] == submission.conversation)
        .unwrap();
    submission.events()[request["offset"].as_u64().unwrap() as usize..].concat()
}

/// Sends a turn's items partly as catch-ups, each of the rest twice, among another turn's, in text
/// and binary frames.
async fn publish(account: Arc<Account>, mut socket: WebSocket) {
    while let Some(Ok(Message::Text(topic))) = socket.recv().await {
        let number: usize = topic.rsplit('-').next().unwrap().parse().unwrap();
        let submission = account.submissions.lock()[number - 1].clone();
        let items = |topic: &str, submission: &Submission| -> Vec<Value> {
            let item = |(index, event)| {
                json!({
                    "type": "stream-item",
                    "stream_item_id": format!("i-{index}"),
                    "encoded_item": event,
                })
            };
            let payloads = submission
                .events()
                .into_iter()
                .take(10)
                .enumerate()
                .map(item)
                .chain([json!({ "type": "done" })]);
            payloads
                .map(|payload| {
                    json!({
                        "type": "message",
                        "topic_id": topic,
                        "payload": { "payload": payload },
                    })
                })
                .collect()
        };
        let foreign = items(
            "conversation-turn-other",
            &Submission {
                id: "other".into(),
                number: 999,
                ..submission.clone()
            },
        );
        let own = items(&topic, &submission);
        socket
            .send(Message::text(json!(foreign).to_string()))
            .await
            .unwrap();
        socket
            .send(Message::text(
                json!([{ "type": "reply", "reply": { "catchups": own[..3] } }]).to_string(),
            ))
            .await
            .unwrap();
        for item in &own[3..] {
            socket
                .send(Message::binary(json!([item, item]).to_string()))
                .await
                .unwrap();
        }
    }
}

async fn history(
    State(account): State<Arc<Account>>,
    Path((endpoint, id)): Path<(String, String)>,
) -> Json<Value> {
    let mut messages = Vec::new();
    for turn in account
        .submissions
        .lock()
        .iter()
        .filter(|submission| submission.conversation == id)
    {
        let is_final = turn.route() != "unfinished"
            && (turn.route() != "hold" || *account.is_released.borrow());
        messages.push(message("user", &turn.id, &turn.prompt, false));
        messages.push(message(
            "assistant",
            &format!("answer-{}", turn.number),
            &answer(turn.number),
            is_final,
        ));
    }
    if endpoint == "conversations" {
        return Json(json!({ "messages": messages }));
    }
    let node = |(index, message): (usize, &Value)| {
        (
            (index + 1).to_string(),
            json!({ "parent": index.to_string(), "message": message }),
        )
    };
    let mapping: serde_json::Map<_, _> = messages.iter().enumerate().rev().map(node).collect();
    Json(json!({ "current_node": messages.len().to_string(), "mapping": mapping }))
}
