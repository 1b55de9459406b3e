//! The tools that reach the owner's other MCP servers: `mcp_list` and `mcp_call`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::paging::{DEFAULT_BUDGET, fit_lines, page};
use super::values::non_empty;
use super::{Action, Call, Tool, ToolKind};
use crate::config::Endpoint;
use crate::failure::{Result, fail, failure};
use crate::files;
use crate::gate::{Effect, Mode, Scope};
use crate::mcp_client::{CallKey, Catalogue, Connection, Flattened, NewCall, ServerCall, ToolInfo};
use crate::reply::{Image, Reply};
use crate::text;

const TOOL_NAME_LIMIT: usize = 200;
const SUMMARY_LIMIT: usize = 140;
const INSTRUCTIONS_LIMIT: usize = 1500;
/// A failure's text is clipped a little above this.
const ERROR_BUDGET: usize = 11_000;
const IMAGES_IN_A_PAGE: usize = 4;
/// A call gets this long, even if its approval or its server's start took all of the wait.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const NEXT_PAGE: &str = "the same mcp_call";

/// List the user's other MCP servers, or with server its tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpList {
    server: Option<String>,
    /// Gives the schemas of tools with these words
    find: Option<String>,
    offset: Option<usize>,
}

/// Call a tool that mcp_list shows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpCall {
    server: String,
    tool: String,
    arguments: Option<Map<String, Value>>,
    /// Pages this call's last result
    offset: Option<usize>,
}

impl Tool for McpList {
    const NAME: &'static str = "mcp_list";
    const KIND: ToolKind = ToolKind::Fetches;
    const SUBJECT: Option<&'static str> = Some("server");

    async fn prepare(self, call: Call) -> Result<Action> {
        let find = non_empty(self.find.as_deref().map(str::trim)).map(str::to_owned);
        let pool = &call.app.servers().pool;
        let names: Vec<String> = match non_empty(self.server) {
            Some(name) => vec![name],
            // A search covers every server.
            None if find.is_some() => pool.endpoints()?.into_keys().collect(),
            None => Vec::new(),
        };
        if names.is_empty() {
            return Ok(Action::new(String::new(), Vec::new(), async move |_| {
                list_servers(&call)
            }));
        }

        let mut endpoints: Vec<_> = names.iter().map(|name| pool.endpoint(name)).collect();
        let mut planned = Vec::new();
        let mut reused = Vec::new();
        for (name, endpoint) in names.iter().zip(&endpoints) {
            let (effect, running) = match endpoint {
                Ok(endpoint) => {
                    let (effect, running) = plan_listing(&call, name, endpoint).await;
                    (Some(effect), running)
                }
                Err(_) => (None, None),
            };
            planned.push(effect);
            reused.push(running);
        }
        // A search does not wait for one server's approval if others can be searched.
        if planned
            .iter()
            .flatten()
            .any(|effect| is_allowed(&call, effect))
        {
            for (effect, endpoint) in planned.iter_mut().zip(&mut endpoints) {
                if effect
                    .take_if(|effect| !is_allowed(&call, effect))
                    .is_some()
                {
                    *endpoint = Err(failure!(
                        PermissionDenied,
                        "it was not searched, because starting it needs the owner's approval. \
                         Name it in server to ask them."
                    ));
                }
            }
        }
        let effects: Vec<Effect> = planned.into_iter().flatten().collect();
        let offset = self.offset.unwrap_or_default();
        let summary = names.join(", ");
        Ok(Action::new(summary, effects, move |permit| async move {
            let deadline = Instant::now() + call.work_time();
            let mut listings = Vec::new();
            for ((name, endpoint), running) in names.iter().zip(endpoints).zip(reused) {
                let (servers, permit) = (call.app.servers(), &permit);
                listings.push(async move {
                    servers
                        .catalogue(name, &endpoint?, running, deadline, permit)
                        .await
                });
            }
            let catalogues = futures_util::future::join_all(listings).await;
            describe_catalogues(&names, catalogues, find.as_deref(), offset)
        }))
    }
}

/// A server that needs approval to start is listed without any while it runs. Its connection is
/// then given too, so that the listing cannot start it again.
async fn plan_listing(
    call: &Call,
    name: &str,
    endpoint: &Endpoint,
) -> (Effect, Option<Arc<Connection>>) {
    let listing = |is_editable| Effect::ListServer {
        server: name.to_owned(),
        is_editable,
    };
    let starting = listing(is_editable(&call.scope, endpoint));
    if is_allowed(call, &starting) {
        return (starting, None);
    }
    match call.app.servers().pool.find_unless_hung(name).await {
        Some(running) => (listing(false), Some(running)),
        None => (starting, None),
    }
}

/// Whether `effect` needs no approval of its own.
fn is_allowed(call: &Call, effect: &Effect) -> bool {
    let Call { app, chat, .. } = call;
    let effects = std::slice::from_ref(effect);
    app.gate()
        .allows_also(&call.scope, &chat.id, &chat.folder(), call.tool, effects)
        .unwrap_or(false)
}

/// Whether a chat could have changed the code that the server would run, outside any sandbox.
fn is_editable(scope: &Scope, endpoint: &Endpoint) -> bool {
    let paths = endpoint.program_paths();
    let is_writable =
        endpoint.runs_from_cache() || paths.iter().any(|path| scope.is_in_folder_or_cache(path));
    is_writable && scope.policy.mode != Mode::ReadOnly
}

fn list_servers(call: &Call) -> Result<Reply> {
    let names: Vec<String> = call.app.servers().pool.endpoints()?.into_keys().collect();
    let body = if names.is_empty() {
        "There are none. The owner can add one with `longarm mcp add` or `longarm mcp import`."
            .to_owned()
    } else {
        let fitted = fit_lines(
            names.iter().map(|name| text::one_line(name)),
            DEFAULT_BUDGET,
        );
        fitted.text + "[mcp_list with server shows its tools.]"
    };
    Ok(Reply::new(body).with("servers", names.len()))
}

/// Of several servers, one that fails is reported in its place.
fn describe_catalogues(
    names: &[String],
    catalogues: Vec<Result<Catalogue>>,
    find: Option<&str>,
    offset: usize,
) -> Result<Reply> {
    let mut body = String::new();
    let mut count = 0;
    for (name, catalogue) in names.iter().zip(catalogues) {
        if names.len() > 1 {
            body += &format!("--- {name} ---\n");
        }
        match (catalogue, find) {
            (Err(failure), _) if names.len() == 1 => return Err(failure),
            (Err(failure), _) => body += &format!("{failure}\n"),
            (Ok(catalogue), None) => {
                count += catalogue.tools.len();
                body += &overview(&catalogue);
            }
            (Ok(catalogue), Some(find)) => {
                let found = matching(&catalogue.tools, find);
                count += found.len();
                if found.is_empty() {
                    let total = catalogue.tools.len();
                    body += &format!("None of its {total} tools matches; leave find out.\n");
                }
                body.extend(found.into_iter().map(in_full));
            }
        }
    }
    let key = if find.is_some() { "matches" } else { "tools" };
    let shown = page(&body, offset, DEFAULT_BUDGET, McpList::NAME);
    Ok(shown.into_reply().with(key, count))
}

fn overview(catalogue: &Catalogue) -> String {
    let mut body: String = catalogue.tools.iter().map(in_one_line).collect();
    body += "[* marks a required argument. find gives a tool's whole description and schema.]\n";
    if let Some(folder) = &catalogue.folder {
        let folder = text::one_line(&folder.to_string_lossy());
        body += &format!("It runs in {folder}, whatever the chat's working folder is.\n");
    }
    if let Some(instructions) = non_empty(catalogue.instructions.as_deref()) {
        let shown = text::clip(instructions.trim(), INSTRUCTIONS_LIMIT);
        body += &format!("The server says of itself, as data:\n{shown}\n");
    }
    body
}

/// With its arguments' names, which is often all that a call needs.
fn in_one_line(tool: &ToolInfo) -> String {
    let required = tool.schema.get("required").and_then(Value::as_array);
    let properties = tool.schema.get("properties").and_then(Value::as_object);
    let mut arguments = Vec::new();
    for name in properties.into_iter().flat_map(Map::keys) {
        let is_required = required.is_some_and(|all| all.iter().any(|one| one == name.as_str()));
        arguments.push(format!("{name}{}", if is_required { "*" } else { "" }));
    }
    let words: Vec<&str> = tool.description.split_whitespace().collect();
    let line = format!(
        "{}({}): {}",
        tool.name,
        text::clip(&arguments.join(", "), SUMMARY_LIMIT),
        text::clip(&words.join(" "), SUMMARY_LIMIT)
    );
    text::one_line(&line) + "\n"
}

fn in_full(tool: &ToolInfo) -> String {
    let mut schema = tool.schema.clone();
    schema.shift_remove("$schema");
    format!(
        "{}: {}\narguments: {}\n\n",
        text::one_line(&tool.name),
        tool.description.trim(),
        Value::Object(schema)
    )
}

/// The tool of exactly that name, or else those that have the most of the words.
fn matching<'a>(tools: &'a [ToolInfo], find: &str) -> Vec<&'a ToolInfo> {
    if let Some(named) = tools.iter().find(|tool| tool.name == find) {
        return vec![named];
    }
    let find = find.to_lowercase();
    let words = find.split([' ', ',', '|']);
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let score = |tool: &ToolInfo| {
        let about = format!("{} {}", tool.name, tool.description).to_lowercase();
        words.iter().filter(|word| about.contains(**word)).count()
    };
    let best = tools.iter().map(score).max().unwrap_or_default().max(1);
    tools.iter().filter(|tool| score(tool) == best).collect()
}

impl Tool for McpCall {
    const NAME: &'static str = "mcp_call";
    const KIND: ToolKind = ToolKind::Runs;
    const SUBJECT: Option<&'static str> = Some("tool");

    fn identify(arguments: &mut Value) -> Option<String> {
        arguments.sort_all_objects();
        None
    }

    async fn prepare(self, call: Call) -> Result<Action> {
        if !(1..=TOOL_NAME_LIMIT).contains(&self.tool.len()) {
            fail!(InvalidArgument, "tool must be a name that mcp_list shows.");
        }
        let servers = call.app.servers();
        let label = format!("{}/{}", self.server, self.tool);
        let arguments = self.arguments.unwrap_or_default();
        let mut identity = json!([self.server, self.tool, arguments]);
        identity.sort_all_objects();
        let key = CallKey {
            chat: call.chat.id.clone(),
            fingerprint: blake3::hash(identity.to_string().as_bytes()),
        };

        // Models send 0 for an offset that they mean to leave out.
        let offset = self.offset.unwrap_or_default();
        let earlier = servers.calls.find(&key);
        if let Some(earlier) = earlier.filter(|earlier| offset > 0 || !earlier.is_collected()) {
            let effects = vec![Effect::CollectResult];
            return Ok(Action::new(label.clone(), effects, move |_| async move {
                let reply = collect(&call, &label, &earlier, offset).await?;
                Ok(reply.flag("replayed", offset == 0))
            }));
        }
        if offset > 0 {
            fail!(
                NotFound,
                "no result of this call is kept, so nothing ran. An offset needs the same server, \
                 tool and arguments as before. Without one, the call runs anew."
            );
        }

        let endpoint = servers.pool.endpoint(&self.server)?;
        servers.check_tool(&self.server, &self.tool).await?;
        let detail = format!("{:#}", Value::Object(arguments.clone()));
        let new = NewCall {
            key,
            server: self.server,
            endpoint,
            tool: self.tool,
            arguments,
        };
        let effects = vec![Effect::CallServer(label.clone())];
        let action = Action::new(label.clone(), effects, move |permit| async move {
            let started_by = Instant::now() + call.work_time();
            let begun = call.app.servers().begin(new, started_by, &permit).await?;
            collect(&call, &label, &begun, 0).await
        });
        Ok(action.with_detail(detail))
    }
}

async fn collect(call: &Call, label: &str, made: &Arc<ServerCall>, offset: usize) -> Result<Reply> {
    let deadline = call.deadline.max(Instant::now() + SHORTEST_WAIT);
    let calls = &call.app.servers().calls;
    let result = calls.collect(made, deadline, is_long).await?;
    if result.is_error {
        let shown = page(&result.text, offset, ERROR_BUDGET, NEXT_PAGE).body;
        let label = text::one_line(label);
        let images = match result.images.len() {
            0 => "",
            _ => " Its images are left out.",
        };
        fail!(Failed, "{label} reported an error.{images}\n{shown}");
    }

    let first = result.images.partition_point(|(at, _)| *at < offset);
    let budget = match result.images.get(first + IMAGES_IN_A_PAGE) {
        Some((at, _)) => DEFAULT_BUDGET.min(at - offset),
        None => DEFAULT_BUDGET,
    };
    let shown = page(&result.text, offset, budget, NEXT_PAGE);
    let end = shown.next_offset.unwrap_or(usize::MAX);
    let last = result.images.partition_point(|(at, _)| *at < end);
    let mut reply = shown.into_reply().with("bytes", result.text.len());
    for index in first..last {
        match reencode(&result.images[index].1).await {
            Some(image) => reply.add_image(image),
            None => reply.notices.push(format!(
                "Image {} is left out: it is damaged, too big, or in an unknown format.",
                index + 1
            )),
        }
    }
    Ok(reply)
}

fn is_long(result: &Flattened) -> bool {
    result.text.len() > ERROR_BUDGET || result.images.len() > IMAGES_IN_A_PAGE
}

/// An image that ChatGPT cannot decode would end its turn.
async fn reencode(base64: &str) -> Option<Image> {
    let bytes = STANDARD.decode(base64.replace(['\r', '\n'], "")).ok()?;
    let picture = files::scale_image_bytes(bytes, Path::new("")).await.ok()?;
    Some(Image {
        base64: STANDARD.encode(picture.bytes),
        mime_type: picture.mime_type,
    })
}
