//! One connection to an MCP server, over a command's pipes or Streamable HTTP. Of the client's
//! files, only this and `http.rs` know `rmcp`.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ClientConfig,
    ClientRequest, ContentBlock, CustomRequest, ElicitationCapability, FormElicitationCapability,
    Implementation, InputRequiredResult, ProtocolVersion, ResourceContents,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::http::HttpClient;
use super::output::{Block, ToolOutput};
use super::program::{self, Health};
use crate::config::{Endpoint, EndpointKind};
use crate::failure::Failure;
use crate::redact::Redactor;
use crate::text;

/// A server's first start may download it.
const SERVER_START_LIMIT: Duration = Duration::from_secs(120);
const LINK_START_LIMIT: Duration = Duration::from_secs(40);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 3;
const NEEDS_SIGN_IN: &str =
    "it wants credentials, which the owner can give with --header; Longarm does no OAuth sign-in";

type Service = RunningService<RoleClient, ClientConfig>;

/// One run of a server, or one link to a machine. Dropping it ends that.
pub struct Connection {
    pub(super) endpoint: Endpoint,
    pub(super) last_used: Mutex<Instant>,
    /// A request has outlasted its wait, so the other end may be hung.
    pub(super) is_suspect: AtomicBool,
    /// As last listed.
    tool_names: Mutex<Vec<String>>,
    kind: EndpointKind,
    health: Arc<Health>,
    service: Shared<BoxFuture<'static, Result<Arc<Service>, Fault>>>,
    _stop: DropGuard,
}

/// How a connection begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handshake {
    /// As before revision 2026-07-28. Some servers exit at any other first message.
    Initialize,
    Discover,
}

/// Why a request has no result. Each text is a clause about the other end.
#[derive(Clone, Debug)]
pub enum Fault {
    /// It answered with an error, or with something unusable.
    Refused(String),
    /// The connection could not be made, or is gone.
    Lost(String),
}

/// A tool as its server lists it, without the hints, which earn no trust.
pub struct ToolInfo {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
}

/// What one sending of a call comes to.
pub enum Step {
    Done(ToolOutput),
    Asks(Question),
}

/// A form that must be answered before a call goes on.
pub struct Question {
    pub message: String,
    key: String,
    state: Option<String>,
}

impl Fault {
    pub fn cause(&self) -> &str {
        match self {
            Self::Refused(cause) | Self::Lost(cause) => cause,
        }
    }
}

impl Connection {
    /// The handshake has a task of its own, so a slow start outlives the call that caused it.
    pub(super) fn open(
        kind: EndpointKind,
        endpoint: Endpoint,
        handshake: Handshake,
        stop: CancellationToken,
        tasks: &TaskTracker,
    ) -> Self {
        let health = Arc::new(Health::new(stop.clone()));
        let starting = start(
            kind,
            endpoint.clone(),
            handshake,
            health.clone(),
            tasks.clone(),
        );
        let service = tasks.spawn(starting).map(|joined| {
            joined.unwrap_or_else(|_| Err(Fault::Lost("Longarm met an internal error".to_owned())))
        });
        Self {
            endpoint,
            last_used: Mutex::new(Instant::now()),
            is_suspect: AtomicBool::new(false),
            tool_names: Mutex::default(),
            kind,
            health,
            service: service.boxed().shared(),
            _stop: stop.drop_guard(),
        }
    }

    /// Waits for the handshake.
    pub(super) async fn ready(&self) -> Result<(), Fault> {
        self.service.clone().await.map(drop)
    }

    /// True also while it is starting.
    pub(super) fn is_open(&self) -> bool {
        let is_closed = match self.service.peek() {
            Some(Ok(service)) => service.is_transport_closed(),
            Some(Err(_)) => true,
            None => false,
        };
        !is_closed && !self.health.is_over()
    }

    /// Fails every request that waits on it.
    pub fn close(&self) {
        self.health.stop.cancel();
    }

    /// What the server says of itself as a whole.
    pub fn instructions(&self) -> Option<String> {
        let service = self.service.peek()?.as_ref().ok()?;
        service.peer_info()?.instructions.clone()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tool_names.lock().clone()
    }

    /// Adds the end of the program's standard error, below the line that the audit log keeps, and
    /// takes out the credentials that it was given.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        let stderr = self.health.end_of_stderr();
        if !stderr.is_empty() {
            failure.message += &format!("\nThe end of its stderr:\n{}", text::visible(&stderr));
        }
        failure.message = Redactor::new(self.endpoint.secrets()).redact(&failure.message);
        failure
    }

    /// Whether the other end still answers. An error is an answer too.
    pub async fn responds_within(&self, limit: Duration) -> bool {
        // A link's revision has no ping.
        let method = match self.kind {
            EndpointKind::Server => "ping",
            EndpointKind::Machine => "prompts/list",
        };
        let probe = async {
            let service = self.service.clone().await?;
            let ping = CustomRequest::new(method, Some(json!({})));
            self.request(service.send_request(ClientRequest::CustomRequest(ping)))
                .await
        };
        matches!(
            timeout(limit, probe).await,
            Ok(Ok(_) | Err(Fault::Refused(_)))
        )
    }

    pub(super) async fn tools(&self) -> Result<Vec<ToolInfo>, Fault> {
        let service = self.service.clone().await?;
        let listed = self.request(service.list_all_tools()).await?;
        let tools: Vec<ToolInfo> = listed
            .into_iter()
            .map(|tool| ToolInfo {
                name: tool.name.into_owned(),
                description: tool.description.unwrap_or_default().into_owned(),
                schema: Arc::unwrap_or_clone(tool.input_schema),
            })
            .collect();
        *self.tool_names.lock() = tools.iter().map(|tool| tool.name.clone()).collect();
        Ok(tools)
    }

    /// Dropping this tells the server that the call is cancelled.
    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolOutput, Fault> {
        let service = self.service.clone().await?;
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        self.request(service.call_tool(params)).await.map(output_of)
    }

    /// Sends a call once, perhaps with the filled form for the question that it last led to.
    pub async fn step(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        meta: Map<String, Value>,
        answered: Option<(Question, Value)>,
    ) -> Result<Step, Fault> {
        let service = self.service.clone().await?;
        let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        params.meta = Some(meta.into());
        if let Some((question, form)) = answered {
            let response = json!({ "action": "accept", "content": form });
            params.input_responses = Some([(question.key, response)].into_iter().collect());
            params.request_state = question.state;
        }
        let step = match self.request(service.call_tool_once(params)).await? {
            CallToolResponse::Complete(result) => Some(Step::Done(output_of(result))),
            CallToolResponse::InputRequired(result) => question_of(result).map(Step::Asks),
            _ => None,
        };
        step.ok_or_else(|| Fault::Refused("its answer was of an unknown kind".to_owned()))
    }

    async fn request<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Fault> {
        self.health.note_progress();
        let result = self.health.stop.run_until_cancelled(request).await;
        self.health.note_progress();
        *self.last_used.lock() = Instant::now();
        let cause = match result.unwrap_or(Err(ServiceError::TransportClosed)) {
            Ok(result) => return Ok(result),
            Err(error) if error.is_authorization_required() => NEEDS_SIGN_IN.to_owned(),
            Err(ServiceError::TransportClosed) => "the connection closed".to_owned(),
            Err(ServiceError::TransportSend(error)) => with_sources(&*error.error),
            Err(error) => return Err(Fault::Refused(describe_refusal(error))),
        };
        Err(lost(&self.endpoint, &self.health, cause).await)
    }
}

async fn start(
    kind: EndpointKind,
    endpoint: Endpoint,
    handshake: Handshake,
    health: Arc<Health>,
    tasks: TaskTracker,
) -> Result<Arc<Service>, Fault> {
    let limit = match kind {
        EndpointKind::Server => SERVER_START_LIMIT,
        EndpointKind::Machine => LINK_START_LIMIT,
    };
    let attempt = timeout(limit, connect(kind, &endpoint, handshake, &health, &tasks));
    let started = attempt.await.unwrap_or_else(|_| {
        let seconds = limit.as_secs();
        Err(Fault::Lost(format!("it did not answer in {seconds} s")))
    });
    if started.is_err() {
        health.stop.cancel();
    }
    started.map(Arc::new)
}

async fn connect(
    kind: EndpointKind,
    endpoint: &Endpoint,
    handshake: Handshake,
    health: &Arc<Health>,
    tasks: &TaskTracker,
) -> Result<Service, Fault> {
    let mode = match handshake {
        Handshake::Initialize => ClientLifecycleMode::Initialize,
        Handshake::Discover => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
    };
    let client = client_config(kind);
    let stop = health.stop.child_token();
    let unusable = |error: anyhow::Error| Fault::Lost(format!("{error:#}"));
    let served = if let Some(url) = &endpoint.url {
        let transport = http_transport(url, endpoint).map_err(unusable)?;
        serve_client_with_lifecycle_and_ct(client, transport, mode, stop)
            .boxed()
            .await
    } else {
        let pipes = program::start(kind, endpoint, health, tasks).map_err(unusable)?;
        // Unboxed, the compiler cannot prove that these futures are `Send`.
        serve_client_with_lifecycle_and_ct(client, (pipes.output, pipes.input), mode, stop)
            .boxed()
            .await
    };
    let cause = match served {
        Ok(service) => return Ok(service),
        Err(error) if error.is_authorization_required() => NEEDS_SIGN_IN.to_owned(),
        Err(ClientInitializeError::TransportError { error, .. }) => with_sources(&*error.error),
        Err(ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled) => {
            "the connection closed".to_owned()
        }
        Err(error) => return Err(Fault::Refused(clause(&error.to_string()))),
    };
    Err(lost(endpoint, health, cause).await)
}

/// Only another Longarm may ask questions. A server gets no roots, sampling or forms.
fn client_config(kind: EndpointKind) -> ClientConfig {
    let mut capabilities = ClientCapabilities::default();
    if kind == EndpointKind::Machine {
        let forms = ElicitationCapability::new().with_form(FormElicitationCapability::new());
        capabilities.elicitation = Some(forms);
    }
    let longarm = Implementation::new("longarm", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(capabilities, longarm)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

fn http_transport(
    url: &str,
    endpoint: &Endpoint,
) -> anyhow::Result<StreamableHttpClientTransport<HttpClient>> {
    let mut headers: HashMap<HeaderName, HeaderValue> = HashMap::new();
    for (name, text) in &endpoint.headers {
        let mut value: HeaderValue = text.parse()?;
        value.set_sensitive(true);
        headers.insert(name.parse()?, value);
    }
    let mut client = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        // A kept connection that has gone stale would fail a call, which is never sent again.
        .pool_max_idle_per_host(0)
        .redirect(redirect::Policy::custom(follow_within_origin));
    if url::Url::parse(url)?.scheme() == "http" {
        client = client.no_proxy();
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    Ok(StreamableHttpClientTransport::with_client(
        HttpClient(client.build()?),
        config,
    ))
}

/// Many servers redirect `/mcp` to `/mcp/`. The headers must reach no other site.
fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let origin = attempt.url().origin();
    let earlier = attempt.previous();
    let is_within = earlier.iter().all(|url| url.origin() == origin);
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    if is_within && keeps_body && earlier.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// A program's exit says more than its closed pipe does.
async fn lost(endpoint: &Endpoint, health: &Health, cause: String) -> Fault {
    if endpoint.url.is_some() {
        return Fault::Lost(cause);
    }
    let cause = health.cause_of_end().await.unwrap_or(cause);
    health.stop.cancel();
    Fault::Lost(cause)
}

fn describe_refusal(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => format!("it said: {}", clause(&error.message)),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer was over {}", text::size(max_line_length as u64))
        }
        other => clause(&other.to_string()),
    }
}

fn with_sources(error: &(dyn Error + 'static)) -> String {
    let mut message = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        let said = cause.to_string();
        if !message.contains(&said) {
            message += &format!(": {said}");
        }
        source = cause.source();
    }
    clause(&message)
}

fn clause(message: &str) -> String {
    text::one_line(text::clip(message, 2000).trim_end_matches(['.', '\n']))
}

fn question_of(result: InputRequiredResult) -> Option<Question> {
    let (key, request) = result.input_requests?.into_iter().next()?;
    let request = serde_json::to_value(request).ok()?;
    Some(Question {
        message: request["params"]["message"].as_str()?.to_owned(),
        key,
        state: result.request_state,
    })
}

fn output_of(result: CallToolResult) -> ToolOutput {
    ToolOutput {
        blocks: result.content.into_iter().map(block_of).collect(),
        structured: result.structured_content,
        is_error: result.is_error == Some(true),
    }
}

fn block_of(content: ContentBlock) -> Block {
    match content {
        ContentBlock::Text(content) => Block::Text(content.text),
        ContentBlock::Image(image) => Block::Image {
            base64: image.data,
            mime_type: image.mime_type,
        },
        ContentBlock::Audio(audio) => Block::left_out(&audio.mime_type, &audio.data),
        ContentBlock::ResourceLink(link) => {
            let about = link.description.unwrap_or(link.name);
            Block::Text(format!("[resource {}: {about}]", link.uri))
        }
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Block::Text(format!("[resource {uri}]\n{text}"))
            }
            ResourceContents::BlobResourceContents {
                uri,
                mime_type,
                blob,
                ..
            } => Block::of_blob(&uri, mime_type.unwrap_or_default(), blob),
            _ => Block::Text("[a resource of an unknown kind is left out]".to_owned()),
        },
        _ => Block::Text("[content of an unknown kind is left out]".to_owned()),
    }
}
