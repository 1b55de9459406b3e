//! The command line's end of the control channel.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ControlRequest, Instance};

#[derive(Clone)]
pub struct ControlClient {
    state: PathBuf,
    http: reqwest::Client,
}

impl ControlClient {
    pub fn new(state: &Path) -> Result<Self> {
        // It speaks plain HTTP to loopback, so it needs neither a proxy nor the system's certificates.
        Ok(Self {
            state: state.to_owned(),
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()?,
        })
    }

    /// A request to the server that runs now, if one does.
    pub fn request(&self, method: Method, route: &str) -> Option<RequestBuilder> {
        let address = Instance::find(&self.state)?;
        Some(
            self.http
                .request(method, format!("http://127.0.0.1:{}{route}", address.port))
                .bearer_auth(address.token),
        )
    }

    pub fn has_server(&self) -> bool {
        Instance::find(&self.state).is_some()
    }

    /// Differs for each start of a server.
    pub fn run_id(&self) -> Option<String> {
        Instance::find(&self.state).map(|address| address.token)
    }

    pub fn server_is_another_version(&self) -> bool {
        Instance::find(&self.state)
            .is_some_and(|address| address.release != env!("CARGO_PKG_VERSION"))
    }

    /// Whether a server runs, or comes up within `patience`.
    pub async fn await_server(&self, patience: Duration) -> bool {
        self.await_other_run(None, patience).await
    }

    pub async fn await_other_run(&self, known: Option<&str>, patience: Duration) -> bool {
        let appears = async {
            while self.run_id().is_none_or(|run| Some(run.as_str()) == known) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(patience, appears).await.is_ok()
    }

    pub async fn order<T: DeserializeOwned>(&self, order: &ControlRequest) -> Result<T> {
        if Instance::is_held(&self.state) {
            self.await_server(Duration::from_secs(2)).await;
        }
        let request = self
            .request(Method::POST, "/control")
            .context("no server is running; start one with `longarm`")?;
        let response = request
            .json(order)
            .timeout(Duration::from_secs(120))
            .send()
            .await
            .context("the server does not answer")?;
        if response.status().is_success() {
            return response
                .json()
                .await
                .context("the server is another version of Longarm; stop it and start it again");
        }
        let (status, body) = (
            response.status(),
            response.json::<Value>().await.unwrap_or_default(),
        );
        match body["error"]["message"].as_str() {
            Some(message) => bail!("{message}"),
            None => {
                bail!(
                    "the server answered {status}; if it is another version of Longarm, stop it and start it again"
                )
            }
        }
    }
}
