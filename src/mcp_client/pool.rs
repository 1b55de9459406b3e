//! The open connections of one kind: made on first use, replaced when dead or hung, and closed when
//! idle.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{Connection, Fault, Handshake, ToolInfo};
use crate::config::{Endpoint, EndpointKind, Home};
use crate::failure::{Failure, Result, fail, failure};
use crate::text;

const IDLE_LIMIT: Duration = Duration::from_secs(15 * 60);
const SHORTEST_IDLE_CHECK: Duration = Duration::from_millis(100);
/// A list gets this long, even from a server that took all of the call's time to start.
const SHORTEST_LISTING: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

type Open = Mutex<HashMap<String, Arc<Connection>>>;

/// The owner's servers or machines, and the connections to those in use.
pub struct Pool {
    kind: EndpointKind,
    home: Home,
    open: Arc<Open>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

/// A connection that did not finish its handshake.
pub struct Unreached {
    pub connection: Arc<Connection>,
    /// There is none if it may still be starting.
    pub cause: Option<String>,
}

impl Pool {
    pub fn new(kind: EndpointKind, home: &Home, stopping: &CancellationToken) -> Self {
        Self {
            kind,
            home: home.clone(),
            open: Arc::default(),
            stopping: stopping.child_token(),
            tasks: TaskTracker::new(),
        }
    }

    /// What the settings hold now. Connections to anything else close once their calls are over.
    pub fn endpoints(&self) -> Result<BTreeMap<String, Endpoint>> {
        let endpoints = self.kind.load(&self.home).map_err(|error| {
            failure!(
                Unavailable,
                "the list of {}s cannot be read: {error:#} The owner must correct that.",
                self.kind.noun()
            )
        })?;
        let mut open = self.open.lock();
        open.retain(|name, connection| endpoints.get(name) == Some(&connection.endpoint));
        Ok(endpoints)
    }

    pub fn endpoint(&self, name: &str) -> Result<Endpoint> {
        let noun = self.kind.noun();
        let mut endpoints = self.endpoints()?;
        let Some(endpoint) = endpoints.remove(name) else {
            let names: Vec<&str> = endpoints.keys().map(String::as_str).collect();
            let known = match names.as_slice() {
                [] => String::new(),
                _ => format!(" The {noun}s are {}.", names.join(", ")),
            };
            fail!(
                NotFound,
                "there is no {noun} {}.{}{known} Only the owner can add one, with `{} add`.",
                text::quoted(name, 64),
                text::suggestion(name, names),
                self.kind.command()
            );
        };
        if let Err(error) = endpoint.check(self.kind, name) {
            fail!(
                Unavailable,
                "the {noun} {name} is set up wrongly: {error}. The owner must correct config.toml."
            );
        }
        Ok(endpoint)
    }

    /// The connection to `name`, if there is one that is open or starting.
    pub fn find(&self, name: &str) -> Option<Arc<Connection>> {
        let open = self.open.lock();
        open.get(name).filter(|found| found.is_open()).cloned()
    }

    /// A connection that has finished its handshake. A failure here means that nothing was sent.
    pub async fn connect(
        &self,
        name: &str,
        endpoint: &Endpoint,
        deadline: Instant,
    ) -> Result<Arc<Connection>> {
        let reached = self.try_connect(name, endpoint, deadline).await;
        reached.map_err(|unreached| self.explain(name, unreached))
    }

    /// As [`Self::find`], but not one that has hung.
    pub async fn find_unless_hung(&self, name: &str) -> Option<Arc<Connection>> {
        self.set_aside_if_hung(name).await;
        self.find(name)
    }

    /// As [`Self::connect`], for a connection that was found. It starts nothing if that has ended.
    pub async fn reuse(
        &self,
        name: &str,
        connection: Arc<Connection>,
        deadline: Instant,
    ) -> Result<Arc<Connection>> {
        *connection.last_used.lock() = Instant::now();
        let readiness = timeout_at(deadline, connection.ready()).await;
        let cause = match readiness {
            Ok(Ok(())) => return Ok(connection),
            Ok(Err(fault)) => Some(fault.cause().to_owned()),
            Err(_) => None,
        };
        Err(self.explain(name, Unreached { connection, cause }))
    }

    fn explain(&self, name: &str, unreached: Unreached) -> Failure {
        let Unreached { connection, cause } = unreached;
        let noun = self.kind.noun();
        connection.explain(match cause {
            Some(cause) => failure!(
                Unavailable,
                "nothing was done, because the {noun} {name} cannot be reached: {cause}. The owner \
                 can check it with `longarm doctor`."
            ),
            None => failure!(
                Timeout,
                "nothing was done, because the {noun} {name} has not answered yet. It may still \
                 be starting; send the call again."
            ),
        })
    }

    /// As [`Self::connect`], with the failure not yet worded for a model.
    pub async fn try_connect(
        &self,
        name: &str,
        endpoint: &Endpoint,
        deadline: Instant,
    ) -> Result<Arc<Connection>, Unreached> {
        self.set_aside_if_hung(name).await;
        let first = match self.kind {
            EndpointKind::Server => Handshake::Initialize,
            EndpointKind::Machine => Handshake::Discover,
        };
        let mut connection = self.find_or_open(name, endpoint, first);
        let mut readiness = timeout_at(deadline, connection.ready()).await;
        if first == Handshake::Initialize && matches!(readiness, Ok(Err(Fault::Refused(_)))) {
            connection = self.find_or_open(name, endpoint, Handshake::Discover);
            let second = timeout_at(deadline, connection.ready()).await;
            // If both are refused, the first refusal is the likelier to name the cause.
            if !matches!(second, Ok(Err(_))) {
                readiness = second;
            }
        }
        let cause = match readiness {
            Ok(Ok(())) => return Ok(connection),
            Ok(Err(fault)) => Some(fault.cause().to_owned()),
            Err(_) => None,
        };
        Err(Unreached { connection, cause })
    }

    pub async fn list_tools(
        &self,
        name: &str,
        connection: &Connection,
        deadline: Instant,
    ) -> Result<Vec<ToolInfo>> {
        let deadline = deadline.max(Instant::now() + SHORTEST_LISTING);
        let cause = match timeout_at(deadline, connection.tools()).await {
            Ok(Ok(tools)) => return Ok(tools),
            Ok(Err(fault)) => fault.cause().to_owned(),
            Err(_) => {
                connection.is_suspect.store(true, Ordering::SeqCst);
                "it did not answer in time".to_owned()
            }
        };
        Err(connection.explain(failure!(
            Unavailable,
            "nothing was done, because the {} {name} did not list its tools: {cause}. Try once \
             more, then tell the owner.",
            self.kind.noun()
        )))
    }

    /// Runs `work` until it is done or Longarm stops.
    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.tasks.spawn(stopping.run_until_cancelled_owned(work));
    }

    /// Returns once every program has ended.
    pub async fn close(&self) {
        self.stopping.cancel();
        self.open.lock().clear();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Many servers do one thing at a time. One that is stuck keeps the call that it has, in case
    /// that ends, and later calls get a new one.
    async fn set_aside_if_hung(&self, name: &str) {
        let Some(connection) = self.find(name) else {
            return;
        };
        if !connection.is_suspect.load(Ordering::SeqCst) {
            return;
        }
        if connection.responds_within(PROBE_TIMEOUT).await {
            connection.is_suspect.store(false, Ordering::SeqCst);
            return;
        }
        let mut open = self.open.lock();
        open.retain(|_, other| !Arc::ptr_eq(other, &connection));
    }

    fn find_or_open(&self, name: &str, endpoint: &Endpoint, how: Handshake) -> Arc<Connection> {
        let mut open = self.open.lock();
        if let Some(found) = open.get(name)
            && found.is_open()
            && found.endpoint == *endpoint
        {
            *found.last_used.lock() = Instant::now();
            return found.clone();
        }
        let stop = self.stopping.child_token();
        let connection =
            Connection::open(self.kind, endpoint.clone(), how, stop.clone(), &self.tasks);
        let connection = Arc::new(connection);
        open.insert(name.to_owned(), connection.clone());

        let limit = endpoint.idle_ms.map(u64::from).map(Duration::from_millis);
        let watch = close_when_idle(
            self.open.clone(),
            Arc::downgrade(&connection),
            limit.unwrap_or(IDLE_LIMIT),
        );
        self.tasks.spawn(stop.run_until_cancelled_owned(watch));
        connection
    }
}

async fn close_when_idle(open: Arc<Open>, watched: Weak<Connection>, limit: Duration) {
    let mut pause = limit;
    loop {
        sleep(pause.max(SHORTEST_IDLE_CHECK)).await;
        let mut open = open.lock();
        let Some(connection) = watched.upgrade() else {
            return;
        };
        // The list and this function hold one each, and any other is a call's.
        let is_in_use = Arc::strong_count(&connection) > 2;
        let idle_time = connection.last_used.lock().elapsed();
        if is_in_use {
            pause = limit;
        } else if idle_time < limit {
            pause = limit - idle_time;
        } else {
            open.retain(|_, other| !Arc::ptr_eq(other, &connection));
            return;
        }
    }
}
