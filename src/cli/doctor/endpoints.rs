//! The checks of the owner's other MCP servers and machines, each of which is started afresh.

use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::finding::{Finding, Findings};
use crate::config::{EndpointKind, Home};
use crate::failure::{Failure, failure};
use crate::machines::Link;
use crate::mcp_client::Pool;

const TIME_LIMIT: Duration = Duration::from_secs(45);

/// Prints nothing if the owner has none.
pub async fn check(home: &Home, kind: EndpointKind, findings: &mut Findings) -> Result<()> {
    let label = match kind {
        EndpointKind::Server => "mcp",
        EndpointKind::Machine => "machine",
    };
    let names: Vec<String> = match kind.load(home) {
        Ok(all) => all.into_keys().collect(),
        Err(error) => return findings.add(label, Err(error)),
    };
    let pool = Pool::new(kind, home, &CancellationToken::new());
    let outcomes = join_all(names.iter().map(|name| count_tools(&pool, kind, name))).await;
    pool.close().await;
    for (name, outcome) in names.iter().zip(outcomes) {
        let finding = match outcome {
            Ok(count) => Ok(Finding::Works(format!("{name}: {count} tools"))),
            Err(failure) => Err(anyhow!("{name}: {}", failure.message)),
        };
        findings.add(label, finding)?;
    }
    Ok(())
}

async fn count_tools(pool: &Pool, kind: EndpointKind, name: &str) -> Result<usize, Failure> {
    let deadline = Instant::now() + TIME_LIMIT;
    let endpoint = pool.endpoint(name)?;
    let connection = pool.try_connect(name, &endpoint, deadline).await;
    let connection = connection.map_err(|unreached| {
        let cause = unreached
            .cause
            .unwrap_or_else(|| "it does not answer".to_owned());
        unreached
            .connection
            .explain(failure!(Unavailable, "{cause}"))
    })?;
    let count = pool.list_tools(name, &connection, deadline).await?.len();
    if kind == EndpointKind::Machine {
        Link::check_far_end(name, &connection.tool_names())?;
    }
    Ok(count)
}
