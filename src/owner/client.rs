//! The command line's end of the control channel.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::instance::{Instance, ServerRecord};
use super::requests::{ControlRequest, Request};

/// How long a server that holds the lock is given to say where it listens.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);
/// For the requests that do next to no work, and that the owner tries when the server is stuck.
const PROMPT_RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Talks to the server of one state folder. It looks the server up afresh for each request.
#[derive(Clone)]
pub struct ControlClient {
    state: PathBuf,
    http: reqwest::Client,
}

/// The body of a refusal.
#[derive(Deserialize)]
struct ErrorBody {
    error: ErrorDetail,
}

#[derive(Deserialize)]
struct ErrorDetail {
    message: String,
}

impl ControlClient {
    pub fn new(state: &Path) -> Result<Self> {
        // Plain HTTP to loopback needs neither a proxy nor the system's certificates.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()?;
        Ok(Self {
            state: state.to_owned(),
            http,
        })
    }

    pub async fn send<R>(&self, request: R) -> Result<R::Response>
    where
        R: Request,
        R::Response: DeserializeOwned,
    {
        let response = self.post(request.into()).await?;
        response
            .json()
            .await
            .context("the server is another version of Longarm; stop it and start it again")
    }

    /// How to reach the server that runs now, if one does.
    pub fn server(&self) -> Option<ServerRecord> {
        Instance::find(&self.state)
    }

    pub fn has_server(&self) -> bool {
        Instance::find(&self.state).is_some()
    }

    /// Differs for each start of a server.
    pub fn run_id(&self) -> Option<String> {
        Instance::find(&self.state).map(|server| server.token)
    }

    pub fn server_is_another_version(&self) -> bool {
        Instance::find(&self.state)
            .is_some_and(|server| server.release != env!("CARGO_PKG_VERSION"))
    }

    /// Whether a server runs, or comes up within `timeout`.
    pub async fn await_server(&self, timeout: Duration) -> bool {
        self.await_other_run(None, timeout).await
    }

    /// As [`Self::await_server`], for a server whose [`Self::run_id`] is not `known`.
    pub async fn await_other_run(&self, known: Option<&str>, timeout: Duration) -> bool {
        let appears = async {
            while self.run_id().is_none_or(|run| Some(run.as_str()) == known) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::time::timeout(timeout, appears).await.is_ok()
    }

    /// A refusal becomes an error with the server's message.
    async fn post(&self, request: ControlRequest) -> Result<reqwest::Response> {
        if Instance::is_held(&self.state) {
            self.await_server(PUBLISH_TIMEOUT).await;
        }
        let ServerRecord {
            pid, port, token, ..
        } = self
            .server()
            .context("no server is running; start one with `longarm`")?;
        let timeout = match request {
            ControlRequest::GetStatus(_) | ControlRequest::Stop(_) => PROMPT_RESPONSE_TIMEOUT,
            _ => RESPONSE_TIMEOUT,
        };
        let response = self
            .http
            .post(format!("http://127.0.0.1:{port}/control"))
            .bearer_auth(token)
            .json(&request)
            .timeout(timeout)
            .send()
            .await
            .with_context(|| {
                format!(
                    "the server does not answer; if it is suspended or stuck, resume or end \
                     process {pid}"
                )
            })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        match response.json::<ErrorBody>().await {
            Ok(body) => bail!("{}", body.error.message),
            Err(_) => bail!(
                "the server answered {status}; if it is another version of Longarm, stop it and \
                 start it again"
            ),
        }
    }
}
