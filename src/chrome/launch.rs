//! Starting a Chrome or attaching to one, and closing it.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::{CloseParams, GetVersionParams};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::Mutex;
use tokio::time::timeout;
use url::Url;

use super::event::Event;
use super::platform::Native;
use super::session::CdpSession;
use super::system::System;
use super::transport::Transport;
use crate::config::{owner_environment, store};
use crate::failure::{IoContext, Result, fail};
use crate::{process, text};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(3);

/// No greetings, and no traffic that nobody asked for.
const QUIET_FLAGS: &[&str] = &[
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--hide-crash-restore-bubble",
];

const AUTOMATION_FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    // A tab that nobody looks at must keep running.
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-backgrounding-occluded-windows",
    "--disable-hang-monitor",
    "--mute-audio",
    "--window-size=1280,900",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,\
     AutofillServerCommunication,OptimizationHints,NetworkTimeServiceQuerying,\
     Translate,MediaRouter",
    // No flag stops Chrome calling these two services, so they get a port that it refuses to use.
    "--gaia-url=http://127.0.0.1:1",
    "--component-updater=url-source=http://127.0.0.1:1",
];

const HEADLESS_FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    // A screenshot of a whole page removes them anyway, which would move what is in the page.
    "--hide-scrollbars",
    // With no mouse reported, sites serve their widgets for phones.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,\
     availablePointerTypes=4",
];

/// A Chrome that Longarm started, or one of the owner's that it has attached to.
pub struct Chrome {
    pub session: CdpSession,
    /// `None` for the owner's Chrome, and after closing.
    process: Mutex<Option<Child>>,
}

/// What a Chrome with a debugging port serves at `/json/version`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionPage {
    web_socket_debugger_url: String,
}

/// The command for a Chrome with its data in `folder`, as a person would use it.
pub fn plain_command(program: &Path, folder: &Path) -> Result<Command> {
    store::create_private_folder(folder).context("create", folder)?;
    let mut data_flag = OsString::from("--user-data-dir=");
    data_flag.push(folder);
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(owner_environment())
        .env("PATH", process::trusted_path())
        .current_dir(folder)
        .arg(data_flag)
        .args(QUIET_FLAGS)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if Native::needs_no_sandbox() {
        command.arg("--no-sandbox");
    }
    Ok(command)
}

impl Chrome {
    /// Starts `command`, which is from [`plain_command`], and waits until it answers.
    pub async fn launch(
        mut command: Command,
        on_event: impl FnMut(&CdpSession, Event) + Send + 'static,
    ) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        command.args(AUTOMATION_FLAGS).stderr(Stdio::piped());
        if !process::has_desktop() {
            command.args(HEADLESS_FLAGS);
        }
        let (mut child, transport) = spawn(command).context("start", &program)?;
        let last_error = tokio::spawn(last_error_line(child.stderr.take()));
        let chrome = Self {
            session: CdpSession::start(transport, on_event),
            process: Mutex::new(Some(child)),
        };
        if chrome.answers_within(START_TIMEOUT).await {
            return Ok(chrome);
        }
        chrome.close().await;
        let reason = match timeout(CLOSE_TIMEOUT, last_error).await {
            Ok(Ok(Some(line))) => line,
            _ => "it gave no reason".to_owned(),
        };
        fail!(
            Unavailable,
            "{} did not start ({reason}). If the Chrome from `longarm browser login` is running, \
             the owner must quit it; otherwise they can name another Chrome in LONGARM_CHROME.",
            program.display()
        )
    }

    /// `address` is that of a Chrome which was started with `--remote-debugging-port`.
    pub async fn attach(
        address: &Url,
        on_event: impl FnMut(&CdpSession, Event) + Send + 'static,
    ) -> Result<Self> {
        let url = match find_websocket_url(address).await {
            Ok(url) => url,
            Err(error) => {
                let error = error.without_url();
                tracing::debug!("cannot ask Chrome for its WebSocket: {error:?}");
                fail!(
                    Unavailable,
                    "no Chrome answers at {address}. The owner must start it with \
                     --remote-debugging-port and a --user-data-dir of its own, or unset \
                     LONGARM_CHATGPT_CDP."
                );
            }
        };
        let transport = Transport::over_websocket(&url).await?;
        Ok(Self {
            session: CdpSession::start(transport, on_event),
            process: Mutex::new(None),
        })
    }

    /// Ends a Chrome of Longarm's own, which first saves its cookies. The owner's keeps running.
    pub async fn close(&self) {
        let mut process = self.process.lock().await;
        if let Some(mut child) = process.take() {
            self.session.send_no_wait(CloseParams {});
            let has_exited = timeout(CLOSE_TIMEOUT, child.wait()).await.is_ok();
            if !has_exited && let Err(error) = child.kill().await {
                tracing::warn!("cannot kill a Chrome that did not close: {error}");
            }
        } else {
            // Disconnecting drops the commands that have not yet left, such as those that close
            // Longarm's tabs. Once a later one is answered, they have.
            self.answers_within(CLOSE_TIMEOUT).await;
        }
        self.session.disconnect();
    }

    async fn answers_within(&self, time: Duration) -> bool {
        let reply = self.session.send_as::<IgnoredAny, _>(GetVersionParams {});
        matches!(timeout(time, reply).await, Ok(Ok(_)))
    }
}

impl Drop for Chrome {
    fn drop(&mut self) {
        self.session.disconnect();
    }
}

fn spawn(command: Command) -> io::Result<(Child, Transport)> {
    let (input, to_chrome) = io::pipe()?;
    let (from_chrome, output) = io::pipe()?;
    let transport = Transport::over_pipes(from_chrome, to_chrome)?;
    let child = Native::spawn_with_pipes(command, input, output)?;
    Ok((child, transport))
}

async fn find_websocket_url(address: &Url) -> reqwest::Result<String> {
    let mut url = address.clone();
    url.set_path("/json/version");
    url.set_query(None);
    let client = reqwest::Client::builder()
        .no_proxy()
        .timeout(DISCOVERY_TIMEOUT)
        .build()?;
    let page: VersionPage = client.get(url).send().await?.json().await?;
    Ok(page.web_socket_debugger_url)
}

/// Reads to the end, since Chrome would stall on a full pipe.
async fn last_error_line(errors: Option<ChildStderr>) -> Option<String> {
    let mut lines = BufReader::new(errors?).split(b'\n');
    let mut last = None;
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        // Chrome starts a line with its time and source in brackets.
        let message = match line.split_once("] ") {
            Some((_, message)) => message.trim(),
            None => line.trim(),
        };
        if !message.is_empty() {
            last = Some(text::clip(message, 300).into_owned());
        }
    }
    last
}
