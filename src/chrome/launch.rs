//! A Chrome that Longarm started, or one of the owner's that it has attached to.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{CloseParams, GetVersionParams};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::Mutex;
use tokio::time::timeout;
use url::Url;

use super::{CdpSession, Event, platform, relay::relay};
use crate::config::owner_environment;
use crate::config::store;
use crate::failure::{IoContext, Result, fail, failure};
use crate::{process, text};

const START_TIME: Duration = Duration::from_secs(30);
const CLOSE_TIME: Duration = Duration::from_secs(3);
const QUIET: &str = "--no-first-run --no-default-browser-check --disable-background-networking --disable-component-update \
    --disable-sync --disable-quic --hide-crash-restore-bubble";
/// A tab that nobody looks at must keep running.
const DRIVEN: &str = "--remote-debugging-pipe --no-startup-window --disable-background-timer-throttling \
    --disable-renderer-backgrounding --disable-backgrounding-occluded-windows --disable-hang-monitor --mute-audio \
    --window-size=1280,900 --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,AutofillServerCommunication,\
    OptimizationHints,NetworkTimeServiceQuerying,Translate,MediaRouter";
/// Chrome asks these two services whatever else it is told, so they are given a port that it refuses to use.
const UNCALLED: [&str; 2] = [
    "--gaia-url=http://127.0.0.1:1",
    "--component-updater=url-source=http://127.0.0.1:1",
];

pub struct Chrome {
    pub session: CdpSession,
    process: Mutex<Option<Child>>,
}

/// Chrome with its data in `folder`, as a person would use it.
pub fn plain_command(program: &Path, folder: &Path) -> Result<Command> {
    store::create_private_folder(folder).context("create", folder)?;
    let mut data = OsString::from("--user-data-dir=");
    data.push(folder);
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(owner_environment())
        .current_dir(folder)
        .arg(data)
        .args(QUIET.split(' '));
    command.args(platform::needs_no_sandbox().then_some("--no-sandbox"));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command)
}

impl Chrome {
    /// `command` is from [`plain_command`].
    pub async fn launch(
        mut command: Command,
        on_event: impl FnMut(&CdpSession, Event) + Send + 'static,
    ) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        command
            .args(DRIVEN.split(' '))
            .args(UNCALLED)
            .stderr(Stdio::piped());
        if !process::has_desktop() {
            command.args(["--headless", "--disable-gpu"]);
        }
        let start = async {
            let ((input, to_chrome), (from_chrome, output)) = (std::io::pipe()?, std::io::pipe()?);
            Ok((
                platform::spawn_with_pipes(command, input, output)?,
                relay(from_chrome, to_chrome).await?,
            ))
        };
        let (mut child, url) = start.await.context("start", &program)?;
        let complaint = tokio::spawn(last_complaint(child.stderr.take()));
        let chrome = Self {
            session: CdpSession::connect(&url, on_event).await?,
            process: Mutex::new(Some(child)),
        };
        if let Ok(Ok(_)) = timeout(START_TIME, chrome.session.send(GetVersionParams {})).await {
            return Ok(chrome);
        }
        chrome.close().await;
        let said = timeout(CLOSE_TIME, complaint)
            .await
            .ok()
            .and_then(Result::ok)
            .flatten();
        fail!(
            Unavailable,
            "{} did not start ({}). If the Chrome from `longarm browser login` is running, the owner must quit it; \
             otherwise they can name another Chrome in LONGARM_CHROME.",
            program.display(),
            said.unwrap_or_else(|| "it gave no reason".to_owned())
        )
    }

    /// `address` is that of a Chrome which was started with `--remote-debugging-port`.
    pub async fn attach(
        address: &Url,
        on_event: impl FnMut(&CdpSession, Event) + Send + 'static,
    ) -> Result<Self> {
        let discover = async {
            let client = reqwest::Client::builder()
                .no_proxy()
                .timeout(CLOSE_TIME)
                .build()
                .ok()?;
            let version: Value = client
                .get(address.join("/json/version").ok()?)
                .send()
                .await
                .ok()?
                .json()
                .await
                .ok()?;
            version["webSocketDebuggerUrl"].as_str().map(str::to_owned)
        };
        let url = discover.await.ok_or_else(|| {
            failure!(
                Unavailable,
                "no Chrome answers at {address}. The owner must start it with --remote-debugging-port and a \
                 --user-data-dir of its own, or unset LONGARM_CHATGPT_CDP."
            )
        })?;
        Ok(Self {
            session: CdpSession::connect(&url, on_event).await?,
            process: Mutex::new(None),
        })
    }

    /// Ends a Chrome of Longarm's own, which first saves its cookies. The owner's is only left.
    pub async fn close(&self) {
        if let Some(mut child) = self.process.lock().await.take() {
            self.session.send_no_wait(CloseParams {});
            if timeout(CLOSE_TIME, child.wait()).await.is_err() {
                let _ = child.kill().await;
            }
        } else {
            // Hanging up drops the commands that have not yet left, such as those that close Longarm's tabs.
            let _ = timeout(CLOSE_TIME, self.session.send(GetVersionParams {})).await;
        }
        self.session.hang_up();
    }
}

impl Drop for Chrome {
    fn drop(&mut self) {
        self.session.hang_up();
    }
}

/// Reads to the end, since Chrome would stall on a full pipe.
async fn last_complaint(errors: Option<ChildStderr>) -> Option<String> {
    let (mut lines, mut last) = (BufReader::new(errors?).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let said = line
            .split_once("] ")
            .map_or(&*line, |(_, said)| said)
            .trim();
        if !said.is_empty() {
            last = Some(text::clip(said, 300).into_owned());
        }
    }
    last
}
