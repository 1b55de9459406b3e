//! MCP over stateless Streamable HTTP. No other file of the server knows `rmcp`.
//!
//! [`Mcp::serve`] checks a request and passes it to `rmcp`, which calls [`Handler`] back. What the
//! entrance knows of the caller travels between the two in the request's extensions.
//! A bridge's [`PlainCall`] goes straight to the handler, since `rmcp` starts a whole service for
//! each request, which takes longer than a small read.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, Implementation, JsonRpcResponse, JsonRpcVersion2_0, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, RequestId, Resource,
    ResourceContents, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::body::{self, BODY_LIMIT};
use super::cancellation::Cancellation;
use super::card;
use super::elicitation::{self, FormMessage, Forms, Round, ToolCall};
use super::identity::Identity;
use super::refusal::refusal;
use super::{event_stream, form};
use crate::app::App;
use crate::blocking::may_block;
use crate::chat::{Caller, Entrance};
use crate::failure::Result;
use crate::reply::Reply;
use crate::tools::{self, ToolEntry};

type Context = RequestContext<RoleServer>;

/// The first revision in which a form takes the place of a call's result.
const INPUT_REQUIRED_SINCE: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// Decides whether a caller may call the named tool. It may use the disk. A refusal becomes
/// HTTP 403.
pub type Admit = Box<dyn Fn(&Caller, &str) -> Result<()> + Send + Sync>;

/// A request extension: the time at which the caller stops listening for the answer.
#[derive(Clone, Copy)]
pub struct AnswerBy(pub tokio::time::Instant);

/// The MCP endpoint, which all entrances share.
#[derive(Clone)]
pub struct Mcp {
    handler: Handler,
    service: Arc<StreamableHttpService<Handler, NeverSessionManager>>,
}

/// What the entrance knows of a request, on its way through `rmcp` to the handler.
struct EntranceContext {
    caller: Caller,
    /// Present at remote entrances.
    admit: Option<Admit>,
    /// Set by the handler, which `rmcp` gives no say in the HTTP status.
    is_refused: AtomicBool,
    /// The request's event stream, for a local client whose handshake offered to show forms.
    to_client: Option<UnboundedSender<Value>>,
}

/// A well-formed tool call of a revision with a handshake, which leaves nothing to negotiate.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainCall {
    jsonrpc: JsonRpcVersion2_0,
    id: RequestId,
    method: String,
    params: CallToolRequestParams,
}

/// Answers the MCP methods.
#[derive(Clone)]
struct Handler {
    app: Arc<App>,
    forms: Arc<Forms>,
}

impl Mcp {
    pub fn new(app: Arc<App>) -> Self {
        // Each entrance checks `Host` and `Origin` for itself.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(BODY_LIMIT)
            .disable_allowed_hosts();
        let forms = Arc::new(Forms::new(app.clone()));
        let handler = Handler { app, forms };
        let copy = handler.clone();
        let service = StreamableHttpService::new(move || Ok(copy.clone()), Arc::default(), config);
        Self {
            handler,
            service: Arc::new(service),
        }
    }

    /// Answers one request from `caller`. A tool call must first pass `admit`, if there is one.
    pub async fn serve(&self, request: Request, caller: Caller, admit: Option<Admit>) -> Response {
        let Handler { app, forms } = &self.handler;
        let (mut parts, body) = request.into_parts();
        if parts.method != Method::POST {
            return method_not_allowed();
        }
        let message = match body::read_json(&parts.headers, body).await {
            Ok(message) => message,
            Err(error) => return error.into_response(),
        };
        // A stateless `rmcp` passes no notification on.
        if let Some(cancellation) = Cancellation::parse(&message) {
            let identity = Identity::read(&parts.headers, |key| cancellation.meta(key));
            let caller = identity.apply_to(caller);
            if cancellation.is_timeout() {
                app.stop_listening(&caller, &cancellation.rpc_id());
            } else {
                app.cancel_call(&caller, &cancellation.rpc_id());
            }
            return StatusCode::ACCEPTED.into_response();
        }
        let is_local = !caller.entrance.is_remote();
        let form_message = is_local.then(|| FormMessage::parse(&message)).flatten();
        if let Some(FormMessage::Response { ticket, result }) = &form_message {
            may_block(async { forms.answer(ticket, result) }).await;
            return StatusCode::ACCEPTED.into_response();
        }
        let shows_forms = is_local && elicitation::take_session_id(&mut parts.headers);
        let (to_client, messages) = mpsc::unbounded_channel();

        if caller.entrance == Entrance::Stdio
            && admit.is_none()
            && let Some(call) = PlainCall::parse(&parts.headers, &message)
        {
            let handler = self.handler.clone();
            let to_client = shows_forms.then_some(to_client);
            let answering = handler.answer_plain(call, caller, parts.headers, to_client);
            return event_stream::respond(answering.boxed(), messages).await;
        }

        // Answers are JSON unless a form goes first, so a client need not accept an event stream.
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        parts.headers.insert(header::ACCEPT, accepted);
        let entrance = Arc::new(EntranceContext {
            caller,
            admit,
            is_refused: AtomicBool::new(false),
            to_client: shows_forms.then_some(to_client),
        });
        parts.extensions.insert(entrance.clone());

        let request = Request::from_parts(parts, Body::from(message));
        let service = self.service.clone();
        let answering = async move { service.handle(request).await.into_response() };
        let mut response = event_stream::respond(answering, messages).await;
        if matches!(form_message, Some(FormMessage::Offer))
            && let Some(id) = elicitation::new_session_id()
        {
            let headers = response.headers_mut();
            headers.insert(elicitation::SESSION_HEADER, id);
        }
        if entrance.is_refused.load(Ordering::SeqCst) {
            *response.status_mut() = StatusCode::FORBIDDEN;
        }
        response
    }
}

fn method_not_allowed() -> Response {
    let message = "Longarm is stateless and has no event stream; send each message with POST.";
    let response = refusal(StatusCode::METHOD_NOT_ALLOWED, message);
    ([(header::ALLOW, "POST")], response).into_response()
}

impl PlainCall {
    fn parse(headers: &HeaderMap, message: &[u8]) -> Option<Self> {
        if headers.contains_key("mcp-protocol-version") {
            return None;
        }
        let call: Self = serde_json::from_slice(message).ok()?;
        (call.method == "tools/call" && call.meta(VERSION_KEY).is_none()).then_some(call)
    }

    fn meta(&self, key: &str) -> Option<&Value> {
        self.params.meta.as_ref()?.get(key)
    }
}

impl EntranceContext {
    async fn check_admission(&self, caller: &Caller, tool: &str) -> Result<(), ErrorData> {
        let Some(admit) = &self.admit else {
            return Ok(());
        };
        if let Err(failure) = may_block(async { admit(caller, tool) }).await {
            self.is_refused.store(true, Ordering::SeqCst);
            return Err(ErrorData::invalid_request(failure.to_string(), None));
        }
        Ok(())
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let with_tools = ServerCapabilities::builder().enable_tools();
        let capabilities = if self.app.shows_card() {
            with_tools.enable_resources().build()
        } else {
            with_tools.build()
        };
        ServerConfig::new(capabilities)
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
        let mut listed = TOOLS.clone();
        if self.app.shows_card()
            && let Some(tool) = listed.iter_mut().find(|tool| tool.name == card::TOOL)
        {
            let link = serde_json::json!({ "resourceUri": card::URI });
            let meta = tool.meta.get_or_insert_default();
            meta.insert("ui".to_owned(), link);
        }
        Ok(ListToolsResult::with_all_items(listed))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let mut listed = Vec::new();
        if self.app.shows_card() {
            listed.push(Resource::new(card::URI, "changes").with_mime_type(card::MIME_TYPE));
        }
        Ok(ListResourcesResult::with_all_items(listed))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != card::URI || !self.app.shows_card() {
            let message = "there is no such resource; resources/list names those that there are";
            return Err(ErrorData::resource_not_found(message, None));
        }
        let page = ResourceContents::text(card::PAGE, card::URI).with_mime_type(card::MIME_TYPE);
        Ok(ReadResourceResult::new(vec![page]).into())
    }

    // Some clients call the next four whatever a server offers, and show a refusal as a fault.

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
        let no_entrance = || ErrorData::internal_error("the request came by no entrance", None);
        let parts = context.extensions.get::<Parts>().ok_or_else(no_entrance)?;
        let entrance = parts.extensions.get::<Arc<EntranceContext>>();
        let entrance = entrance.ok_or_else(no_entrance)?;

        let meta = |key: &str| context.meta.get(key)?.as_str().map(str::to_owned);
        let mut caller = Identity::read(&parts.headers, meta).apply_to(entrance.caller.clone());
        caller.rpc_id = Some(context.id.to_string());
        caller.answer_by = parts.extensions.get::<AnswerBy>().map(|limit| limit.0);
        entrance.check_admission(&caller, &request.name).await?;

        let asks = takes_input_requests(&context) && !caller.entrance.is_remote();
        let call = self.call(request, &caller, asks, entrance.to_client.as_ref());
        match context.ct.run_until_cancelled(call).await {
            Some(Round::Done(response)) => Ok(render(*response).into()),
            Some(Round::InputRequired(result)) => serde_json::from_value(result)
                .map(CallToolResponse::InputRequired)
                .map_err(|error| ErrorData::internal_error(error.to_string(), None)),
            None => Err(ErrorData::internal_error("the caller hung up", None)),
        }
    }
}

impl Handler {
    async fn answer_plain(
        self,
        call: PlainCall,
        caller: Caller,
        headers: HeaderMap,
        to_client: Option<UnboundedSender<Value>>,
    ) -> Response {
        let meta = |key: &str| call.meta(key)?.as_str().map(str::to_owned);
        let mut caller = Identity::read(&headers, meta).apply_to(caller);
        caller.rpc_id = Some(call.id.to_string());
        let tool_call = ToolCall {
            caller: &caller,
            name: &call.params.name,
            arguments: call.params.arguments.unwrap_or_default(),
        };
        let mut result = render(self.call_to_end(tool_call, to_client.as_ref()).await);
        // These revisions have no such field.
        result.result_type = None;
        let response = JsonRpcResponse {
            jsonrpc: call.jsonrpc,
            id: call.id,
            result,
        };
        Json(response).into_response()
    }

    /// With `asks`, a form may take the result's place.
    async fn call(
        &self,
        request: CallToolRequestParams,
        caller: &Caller,
        mut asks: bool,
        to_client: Option<&UnboundedSender<Value>>,
    ) -> Round {
        if asks && let Some(ticket) = &request.request_state {
            let mut results = request.input_responses.unwrap_or_default();
            let result = results.remove(elicitation::INPUT_NAME).unwrap_or_default();
            // A client that has declined would decline again, so the call waits for the owner.
            asks = may_block(async { self.forms.answer(ticket, &result) }).await;
        }
        let call = ToolCall {
            caller,
            name: &request.name,
            arguments: request.arguments.unwrap_or_default(),
        };
        if asks {
            return self.forms.call_or_ask(call).await;
        }
        Round::Done(Box::new(self.call_to_end(call, to_client).await))
    }

    /// Any form goes `to_client` while the call waits.
    async fn call_to_end(
        &self,
        call: ToolCall<'_>,
        to_client: Option<&UnboundedSender<Value>>,
    ) -> tools::Response {
        match to_client {
            Some(to_client) => self.forms.call_and_ask(call, to_client).await,
            None => tools::call(&self.app, call.caller, call.name, call.arguments).await,
        }
    }
}

/// Whether the call itself says that its client takes a form in place of a result.
fn takes_input_requests(context: &Context) -> bool {
    let version = context.meta.get(VERSION_KEY);
    let capabilities = context
        .meta
        .get("io.modelcontextprotocol/clientCapabilities");
    // Revisions are dates, which sort as text.
    version.and_then(Value::as_str) >= Some(INPUT_REQUIRED_SINCE)
        && capabilities.is_some_and(form::is_offered)
}

/// A tool as `tools/list` shows it.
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

/// The call's own outcome comes first, and then the notices that were waiting for its chat.
fn render(response: tools::Response) -> CallToolResult {
    let notices = response.notices.into_iter().map(ContentBlock::text);
    match response.result {
        Ok(reply) => {
            let mut content = content_of(reply);
            content.extend(notices);
            CallToolResult::success(content)
        }
        Err(failure) => {
            let mut content = vec![ContentBlock::text(failure.to_string())];
            content.extend(notices);
            CallToolResult::error(content)
        }
    }
}

fn content_of(reply: Reply) -> Vec<ContentBlock> {
    let mut content = vec![ContentBlock::text(reply.text())];
    for image in reply.image.into_iter().chain(reply.further_images) {
        content.push(ContentBlock::image(image.base64, image.mime_type));
    }
    content.extend(reply.notices.into_iter().map(ContentBlock::text));
    content
}
