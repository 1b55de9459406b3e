//! Putting a server's parts together, and taking them apart again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::entrances::{Entrances, first_tunnel_state};
use super::options::Options;
use super::{background, banner, diagnostics, takeover};
use crate::app::{App, OpenedApp};
use crate::auth::new_secret;
use crate::cli::context::CliContext;
use crate::cli::server_log::ServerLog;
use crate::config::{Flags, Home, Settings};
use crate::failure::HOW_TO_REPORT;
use crate::owner::{Control, Instance, ServerInfo};
use crate::redact::Redactor;
use crate::{console, process, tools};

/// Leaves time to spare within the ten seconds that a stop may take.
const STOP_TIMEOUT: Duration = Duration::from_secs(7);
/// How long answers that are ready get to leave. A client may never finish its request.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A server that is taking calls. Dropping it ends its tasks.
pub struct RunningServer {
    control: Arc<Control>,
    entrances: Entrances,
    stop_signal: LocalBoxFuture<'static, ()>,
    _background: JoinSet<()>,
    /// Dropped last: another server may start as soon as its lock is free.
    _instance: Instance,
}

/// What the process is to do once its server has shut down.
pub enum Ending {
    Stop,
    Restart,
}

impl RunningServer {
    /// `None` when another server runs that is not to be replaced.
    pub async fn start(context: &CliContext, options: &Options) -> Result<Option<Self>> {
        let home = &context.home;
        let settings = load_settings(context, options)?;
        let Some(instance) = takeover::claim_instance(context, options).await? else {
            return Ok(None);
        };
        let stop_signal = process::told_to_stop()?.boxed_local();
        prepare_process(home, &settings)?;
        // The settings are read again with these flags, and the workspace must not move then.
        let flags = Flags {
            workspace: Some(settings.workspace.clone()),
            ..options.flags.clone()
        };
        let OpenedApp { app, news } = App::open(home, &flags, &settings, tools::names())?;

        let mut entrances = Entrances::new(app.clone(), &settings);
        let local_listener = entrances
            .bind(settings.port, "--port or LONGARM_PORT")
            .await?;
        let port = local_listener.local_addr()?.port();
        let proxy_port = entrances.bind_proxy(&settings).await?;
        let (tunnel_sender, tunnel) = watch::channel(first_tunnel_state(&settings.tunnel));
        let info = ServerInfo {
            port,
            proxy_address: proxy_port.as_ref().map(|port| port.address.clone()),
            is_oauth_only: !settings.takes_url_key,
            tunnel,
            started_by_bridge: options.for_bridge,
        };
        let control = Arc::new(Control::new(app, info));
        if let Some(proxy_port) = proxy_port {
            entrances.open_proxy(proxy_port, control.clone());
        }
        entrances.open_tunnel(settings.tunnel.clone(), tunnel_sender, control.clone());
        let token = new_secret()?;
        instance.publish(port, token.clone())?;

        let mut tasks = background::start(&control, &settings);
        tasks.spawn(banner::show(context.clone(), control.clone(), news));
        entrances.open_local(local_listener, control.clone(), &token);
        Ok(Some(Self {
            control,
            entrances,
            stop_signal,
            _background: tasks,
            _instance: instance,
        }))
    }

    /// Serves until a signal or a control request says to stop, and then shuts down.
    pub async fn run(mut self) -> Result<Ending> {
        tokio::select! {
            biased;
            () = self.control.app.stopping().cancelled() => {}
            () = &mut self.stop_signal => {}
            // Its port went with it, so only a new server can help. A service's manager starts one.
            () = self.entrances.one_ended() => {
                let cause = "a listener died, which is a fault of Longarm's";
                console::log(format!("Stopped serving: {cause}. {HOW_TO_REPORT}"));
                bail!("{cause}. {HOW_TO_REPORT}");
            }
        }
        // Past the limit, the keepers end the shells and the journal takes back an unfinished
        // change. Logging that could hang on the same disk.
        let _ = timeout(STOP_TIMEOUT, self.shut_down()).await;
        Ok(if self.control.is_restarting() {
            Ending::Restart
        } else {
            Ending::Stop
        })
    }

    async fn shut_down(&mut self) {
        // On another thread, so that the caller's time limit holds even if this waits for a lock.
        let app = self.control.app.clone();
        let runtime = Handle::current();
        let closing = tokio::task::spawn_blocking(move || runtime.block_on(app.shut_down()));
        // It fails only by a panic, which is in the log already.
        let _ = closing.await;
        let _ = timeout(DRAIN_TIMEOUT, self.entrances.all_ended()).await;
    }
}

fn load_settings(context: &CliContext, options: &Options) -> Result<Settings> {
    let mut settings = if Instance::is_held(&context.home.state) {
        // Settings that cannot be used must not cost the owner a running server.
        context.usable_settings(&options.flags)?
    } else {
        Settings::load(&context.home, &options.flags)?
    };
    if options.for_bridge {
        settings.proxy_port = None;
    }
    Ok(settings)
}

fn prepare_process(home: &Home, settings: &Settings) -> Result<()> {
    // The path is remembered now, before an upgrade can replace the file.
    process::own_program()?;
    let redactor = Redactor::new(settings.secrets.clone());
    diagnostics::start(ServerLog::new(home), redactor, settings.log.clone());
    // With the usual limit, only the last of many shells would fail, and say why.
    if let Err(error) = process::raise_file_limit() {
        tracing::debug!("the limit on open files stays as it is: {error}");
    }
    home.note_server();
    Ok(())
}
