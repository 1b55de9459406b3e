//! MCP over stateless Streamable HTTP. This is the only file that knows `rmcp`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, Implementation, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::cancellation::Cancellation;
use super::refusal;
use crate::app::App;
use crate::chat::{Caller, Entrance};
use crate::failure::Result;
use crate::reply::Reply;
use crate::tools::{self, ToolEntry};

pub const CHAT_HEADER: &str = "x-longarm-chat";
const BODY_LIMIT: usize = 16 * 1024 * 1024;

type Context = RequestContext<RoleServer>;

/// Decides on a tool call's caller. A refusal becomes HTTP 403.
pub type Admit = Box<dyn Fn(&Caller, &str) -> Result<()> + Send + Sync>;

/// On a request whose caller listens only until then.
#[derive(Clone, Copy)]
pub struct AnswerBy(pub tokio::time::Instant);

#[derive(Clone)]
pub struct Mcp {
    app: Arc<App>,
    service: Arc<StreamableHttpService<Handler, NeverSessionManager>>,
}

/// What the entrance knows of a request, on its way through `rmcp` to the handler.
struct EntranceContext {
    caller: Caller,
    /// Present at remote entrances.
    admit: Option<Admit>,
    refused: AtomicBool,
}

#[derive(Clone)]
struct Handler(Arc<App>);

impl Mcp {
    pub fn new(app: Arc<App>) -> Self {
        // Each entrance checks `Host` and `Origin` for itself.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(BODY_LIMIT)
            .disable_allowed_hosts();
        let handler = Handler(app.clone());
        Self {
            app,
            service: Arc::new(StreamableHttpService::new(
                move || Ok(handler.clone()),
                Arc::default(),
                config,
            )),
        }
    }

    pub async fn serve(&self, request: Request, caller: Caller, admit: Option<Admit>) -> Response {
        let (mut parts, body) = request.into_parts();
        if parts.method != Method::POST {
            let message =
                "Longarm is stateless and has no event stream; send each message with POST.";
            return (
                [(header::ALLOW, "POST")],
                refusal(StatusCode::METHOD_NOT_ALLOWED, message),
            )
                .into_response();
        }
        let body = match read_body(&parts, body).await {
            Ok(body) => body,
            Err((status, message)) => return refusal(status, &message),
        };
        // A stateless `rmcp` passes no notification on.
        if let Some(cancellation) = Cancellation::parse(&body) {
            let meta = |key: &str| cancellation.meta(key);
            self.app.cancel_call(
                &identify(caller, admit.is_some(), &parts.headers, meta),
                &cancellation.rpc_id(),
            );
            return StatusCode::ACCEPTED.into_response();
        }
        // Replies are always JSON, so a client need not also accept an event stream.
        parts.headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        let visit = Arc::new(EntranceContext {
            caller,
            admit,
            refused: AtomicBool::new(false),
        });
        parts.extensions.insert(visit.clone());
        let mut response = self
            .service
            .handle(Request::from_parts(parts, Body::from(body)))
            .await
            .into_response();
        if visit.refused.load(Ordering::SeqCst) {
            *response.status_mut() = StatusCode::FORBIDDEN;
        }
        response
    }
}

async fn read_body(parts: &Parts, body: Body) -> Result<Bytes, (StatusCode, String)> {
    let announced = parts
        .headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while announced.unwrap_or(0).max(bytes.len()) <= BODY_LIMIT {
        match chunks.next().await {
            Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
            Some(Err(error)) => {
                return Err((
                    StatusCode::BAD_REQUEST,
                    format!("The body broke off ({error}); send it again."),
                ));
            }
            None => {
                let not_json = |error| {
                    (
                        StatusCode::BAD_REQUEST,
                        format!("The body is not JSON ({error}); send one JSON-RPC message."),
                    )
                };
                return serde_json::from_slice::<serde::de::IgnoredAny>(&bytes)
                    .map_err(not_json)
                    .map(|_| bytes.into());
            }
        }
    }
    // A client that is still sending would otherwise see a reset connection in place of the answer.
    tokio::spawn(tokio::time::timeout(
        Duration::from_secs(2),
        chunks
            .take_while(|chunk| std::future::ready(chunk.is_ok()))
            .count(),
    ));
    Err((
        StatusCode::PAYLOAD_TOO_LARGE,
        "The body is over 16 MiB; write a large file in parts with append=true.".to_owned(),
    ))
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("longarm", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        static TOOLS: LazyLock<Vec<Tool>> =
            LazyLock::new(|| tools::REGISTRY.iter().map(advertise).collect());
        Ok(ListToolsResult::with_all_items(TOOLS.clone()))
    }

    // Some clients ask for the next five whatever a server offers, and show a refusal as a fault.

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::default())
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::default())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::default())
    }

    async fn complete(
        &self,
        _: CompleteRequestParams,
        _: Context,
    ) -> Result<CompleteResult, ErrorData> {
        Ok(CompleteResult::default())
    }

    #[allow(deprecated, reason = "clients of the earlier revisions still send it")]
    async fn set_level(
        &self,
        _: rmcp::model::SetLevelRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let parts = context.extensions.get::<Parts>();
        let Some((parts, visit)) =
            parts.and_then(|parts| Some((parts, parts.extensions.get::<Arc<EntranceContext>>()?)))
        else {
            return Err(ErrorData::internal_error(
                "the request came by no entrance",
                None,
            ));
        };
        let meta = |key: &str| context.meta.get(key)?.as_str().map(str::to_owned);
        let mut caller = identify(
            visit.caller.clone(),
            visit.admit.is_some(),
            &parts.headers,
            meta,
        );
        caller.rpc_id = Some(context.id.to_string());
        caller.answer_by = parts.extensions.get::<AnswerBy>().map(|limit| limit.0);
        if let Some(admit) = &visit.admit {
            admit(&caller, &request.name).map_err(|failure| {
                visit.refused.store(true, Ordering::SeqCst);
                ErrorData::invalid_request(failure.to_string(), None)
            })?;
        }
        let call = tools::call(
            &self.0,
            &caller,
            &request.name,
            request.arguments.unwrap_or_default(),
        );
        let tools::Response { result, notices } = context
            .ct
            .run_until_cancelled(call)
            .await
            .ok_or_else(|| ErrorData::internal_error("the caller hung up", None))?;
        Ok(render(result, notices).into())
    }
}

/// Adds the conversation, and at a remote entrance the user, that a message's `meta` or its headers name.
fn identify(
    mut caller: Caller,
    is_remote: bool,
    headers: &HeaderMap,
    meta: impl Fn(&str) -> Option<String>,
) -> Caller {
    let meta = |key: &str| meta(key).filter(|text| !text.is_empty());
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    if caller.entrance != Entrance::Stdio {
        let in_meta = meta("openai/session").or_else(|| meta("com.anthropic/session"));
        caller.session = in_meta
            .or_else(|| header("x-openai-session"))
            .or_else(|| header(CHAT_HEADER));
    }
    if is_remote {
        caller.subject = match (meta("openai/subject"), header("x-openai-subject")) {
            // Blank, which no entrance admits.
            (Some(one), Some(other)) if one != other => Some(String::new()),
            (one, other) => one.or(other),
        };
    }
    caller
}

fn advertise(entry: &ToolEntry) -> Tool {
    let (description, schema) = (entry.describe)();
    let hints = ToolAnnotations::new()
        .read_only(entry.is_read_only())
        .destructive(entry.is_destructive())
        .open_world(entry.is_open_world());
    let mut tool = Tool::new(entry.name, description, schema).with_annotations(hints);
    if let Some(argument) = entry.attachment {
        tool.meta
            .get_or_insert_default()
            .insert("openai/fileParams".to_owned(), vec![argument].into());
    }
    tool
}

fn render(result: Result<Reply>, notices: Vec<String>) -> CallToolResult {
    let notices = notices.into_iter().map(ContentBlock::text);
    match result {
        Ok(reply) => {
            let first = ContentBlock::text(reply.text());
            let image = reply
                .image
                .map(|image| ContentBlock::image(image.base64, image.mime_type));
            let own_notices = reply.notices.into_iter().map(ContentBlock::text);
            CallToolResult::success(
                [first]
                    .into_iter()
                    .chain(image)
                    .chain(own_notices)
                    .chain(notices)
                    .collect(),
            )
        }
        Err(failure) => CallToolResult::error(
            [ContentBlock::text(failure.to_string())]
                .into_iter()
                .chain(notices)
                .collect(),
        ),
    }
}
