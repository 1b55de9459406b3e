//! Listing and calling the tools of the owner's other MCP servers.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::calls::{CallKey, Calls, ServerCall};
use super::{Connection, Fault, Flattened, Pool, ToolInfo};
use crate::config::{Endpoint, EndpointKind, Home};
use crate::failure::{Result, fail, failure};
use crate::gate::{Effect, Permit};
use crate::text;

const CALL_LIMIT: Duration = Duration::from_secs(15 * 60);
const RESULT_LIFETIME: Duration = Duration::from_secs(30 * 60);

/// The owner's other MCP servers. All chats share each one.
pub struct Servers {
    pub pool: Pool,
    pub calls: Arc<Calls>,
}

/// What a server offers.
pub struct Catalogue {
    pub instructions: Option<String>,
    /// Where its command runs, if it has one.
    pub folder: Option<PathBuf>,
    pub tools: Vec<ToolInfo>,
}

/// A call that is to be made.
pub struct NewCall {
    pub key: CallKey,
    pub server: String,
    pub endpoint: Endpoint,
    pub tool: String,
    pub arguments: Map<String, Value>,
}

impl Servers {
    pub fn new(home: &Home, stopping: &CancellationToken) -> Self {
        Self {
            pool: Pool::new(EndpointKind::Server, home, stopping),
            calls: Arc::default(),
        }
    }

    /// With `running`, only that connection is asked, and nothing is started.
    pub async fn catalogue(
        &self,
        name: &str,
        endpoint: &Endpoint,
        running: Option<Arc<Connection>>,
        deadline: Instant,
        permit: &Permit,
    ) -> Result<Catalogue> {
        permit.require_any(
            "a listing",
            |effect| matches!(effect, Effect::ListServer { server, .. } if server == name),
        )?;
        let connection = match running {
            Some(running) => self.pool.reuse(name, running, deadline).await?,
            None => self.pool.connect(name, endpoint, deadline).await?,
        };
        Ok(Catalogue {
            tools: self.pool.list_tools(name, &connection, deadline).await?,
            instructions: connection.instructions(),
            folder: endpoint.url.is_none().then(|| endpoint.folder()),
        })
    }

    /// Spares the owner a request for a tool that a running server lacks. It starts nothing.
    pub async fn check_tool(&self, server: &str, tool: &str) -> Result<()> {
        match self.pool.find(server) {
            Some(connection)
                if !connection.tool_names().is_empty()
                    && !connection.is_suspect.load(Ordering::SeqCst) =>
            {
                require_tool(&self.pool, server, &connection, tool, Instant::now()).await
            }
            _ => Ok(()),
        }
    }

    /// Sends the call, which then goes on in a task of its own. `deadline` is for the server's
    /// start.
    pub async fn begin(
        &self,
        new: NewCall,
        deadline: Instant,
        permit: &Permit,
    ) -> Result<Arc<ServerCall>> {
        let label = format!("{}/{}", new.server, new.tool);
        permit.require(&Effect::CallServer(label.clone()))?;
        let connection = self
            .pool
            .connect(&new.server, &new.endpoint, deadline)
            .await?;
        require_tool(&self.pool, &new.server, &connection, &new.tool, deadline).await?;

        let label = text::one_line(&label);
        let call = self.calls.add(new.key, label.clone(), connection.clone())?;
        let calls = self.calls.clone();
        let running = RunningCall(call.clone());
        let NewCall {
            tool, arguments, ..
        } = new;
        self.pool.spawn(async move {
            let call = running.finish(run(&label, connection, &tool, arguments).await);
            if timeout(RESULT_LIFETIME, call.forgotten.cancelled())
                .await
                .is_err()
            {
                calls.forget(&call);
            }
        });
        Ok(call)
    }
}

/// Ends a call whose task is dropped as Longarm stops, so that nobody waits for it.
struct RunningCall(Arc<ServerCall>);

impl RunningCall {
    fn finish(self, result: Result<Arc<Flattened>>) -> Arc<ServerCall> {
        self.0.end(result);
        self.0.clone()
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        self.0.end(Err(failure!(
            Unavailable,
            "Longarm stopped during the call. Check what it did before repeating it."
        )));
    }
}

async fn run(
    label: &str,
    connection: Arc<Connection>,
    tool: &str,
    arguments: Map<String, Value>,
) -> Result<Arc<Flattened>> {
    let failure = match timeout(CALL_LIMIT, connection.call(tool, arguments)).await {
        Ok(Ok(output)) => return Ok(Arc::new(output.into())),
        // The server's words may quote the arguments, so they go below the audit log's line.
        Ok(Err(Fault::Refused(cause))) => failure!(
            Failed,
            "{label} gave no result, and was not tried again.\nThe cause: {cause}."
        ),
        Ok(Err(Fault::Lost(cause))) => failure!(
            Failed,
            "the server was lost during {label}: {cause}. The call may have acted, and was not \
             tried again. The next call reaches the server afresh."
        ),
        Err(_) => {
            connection.is_suspect.store(true, Ordering::SeqCst);
            failure!(
                Timeout,
                "{label} was cancelled after {} minutes. Check what it did before repeating it.",
                CALL_LIMIT.as_secs() / 60
            )
        }
    };
    Err(connection.explain(failure))
}

/// A server's tools may change as it runs, so a name that is not known has them listed again.
async fn require_tool(
    pool: &Pool,
    server: &str,
    connection: &Connection,
    tool: &str,
    deadline: Instant,
) -> Result<()> {
    if connection.tool_names().iter().any(|name| name == tool) {
        return Ok(());
    }
    let tools = pool.list_tools(server, connection, deadline).await?;
    if tools.iter().all(|listed| listed.name != tool) {
        let names = tools.iter().map(|listed| listed.name.as_str());
        fail!(
            NotFound,
            "{server} has no tool {}.{} mcp_list with server={server} shows its tools.",
            text::quoted(tool, 128),
            text::one_line(&text::suggestion(tool, names))
        );
    }
    Ok(())
}
