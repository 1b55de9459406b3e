//! `longarm serve`: putting the parts together, and taking them apart again.

use std::net::Ipv4Addr;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::approvals::parse_answer;
use super::context::{CliContext, describe};
use super::diagnostics::{self, supervise};
use super::logs::ServerLog;
use super::{banner, confirm, input_lines, print};
use crate::app::{App, OpenedApp};
use crate::auth::new_secret;
use crate::chat::Entrance;
use crate::config::{Flags, Settings, TunnelSettings};
use crate::failure::HOW_TO_REPORT;
use crate::owner::{self, Control, ControlRequest, Instance, ServerStatus};
use crate::redact::Redactor;
use crate::server::{self, Authority, Connection, Mcp, Remote};
use crate::tunnel::{self, TunnelState};
use crate::{console, power, process, sandbox, text};

/// Leaves time to spare within the ten seconds that a stop may take.
const STOP_LIMIT: Duration = Duration::from_secs(7);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    flags: Flags,
    /// Take the place of a server that `longarm stdio` started, even if commands are running
    #[arg(long)]
    yes: bool,
    #[arg(long, hide = true)]
    for_bridge: bool,
    #[arg(long, hide = true)]
    for_service: bool,
}

enum Ending {
    Stopped,
    Restart,
    /// Another server runs.
    NotNeeded,
}

pub async fn serve(context: &CliContext, options: Options) -> Result<ExitCode> {
    let (is_unwatched, is_service) = (
        options.for_bridge || options.for_service,
        options.for_service,
    );
    match run(context, options).await {
        Ok(Ending::Restart) => Ok(process::become_command(
            Command::new(process::own_program()?).args(std::env::args_os().skip(1)),
        )?),
        // After a failure, a service's manager would try again and again.
        Ok(Ending::NotNeeded) if !is_service => Ok(ExitCode::FAILURE),
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(error) if is_unwatched => {
            drop(
                ServerLog::new(&context.home)
                    .append(&text::visible(&format!("Cannot start: {error:#}"))),
            );
            Err(error)
        }
        Err(error) => Err(error),
    }
}

async fn run(context: &CliContext, mut options: Options) -> Result<Ending> {
    let home = &context.home;
    // Settings that cannot be used must not cost the owner a running server.
    let mut settings = match Instance::is_held(&home.state) {
        true => context.usable_settings(&options.flags)?,
        false => Settings::load(home, &options.flags)?,
    };
    settings.proxy_port.take_if(|_| options.for_bridge);
    options.flags.workspace = Some(settings.workspace.clone());
    let Some(instance) = take_place(context, &options).await? else {
        return Ok(Ending::NotNeeded);
    };
    let told_to_stop = process::told_to_stop()?;
    process::own_program()?;
    // With the usual limit, only the last of many shells would fail, and say why.
    let _ = process::raise_file_limit();
    diagnostics::start(
        ServerLog::new(home),
        Redactor::new(settings.secrets.clone()),
        settings.log.clone(),
    );
    home.note_server();
    let OpenedApp { app, news } =
        App::open(home, &options.flags, &settings, crate::tools::names())?;
    let policy = app.gate().policy();
    let probe = tokio::task::spawn_blocking(move || sandbox::in_use(&policy).is_some());

    let mcp = Mcp::new(app.clone());
    let local = listen(&app, settings.port, "--port").await?;
    let mut control = Control::new(app.clone());
    (control.port, control.started_by_bridge) = (local.local_addr()?.port(), options.for_bridge);
    let (mut entrances, mut background) = (JoinSet::new(), JoinSet::new());
    let stopping = || app.stopping().clone().cancelled_owned();
    control.is_oauth_only = !settings.takes_url_key;
    let (authority, remote) = (
        Authority::new(app.clone(), settings.takes_client_documents),
        |entrance| Remote::new(app.clone(), mcp.clone(), entrance),
    );
    if let Some(port) = settings.proxy_port {
        let listener = listen(&app, port, "--proxy-port").await?;
        let address = settings
            .public_url
            .clone()
            .unwrap_or(format!("http://{}", listener.local_addr()?));
        control.proxy_address = Some(address.clone());
        let router = remote(Entrance::Proxy).public_router(
            authority.at(move || address.clone()),
            settings.takes_url_key,
        );
        entrances.spawn(
            axum::serve(listener, router)
                .with_graceful_shutdown(stopping())
                .into_future(),
        );
    }
    let (state, watched) = watch::channel(TunnelState::Connecting);
    match settings.tunnel {
        TunnelSettings::Ngrok(ngrok) => {
            control.tunnel = watched.clone();
            let issuer =
                authority.at(move || watched.borrow().url().unwrap_or_default().to_owned());
            let router = remote(Entrance::Ngrok).public_router(issuer, settings.takes_url_key);
            background.spawn(supervise("the tunnel", move || {
                tunnel::ngrok::run(ngrok.clone(), router.clone(), state.clone())
            }));
        }
        TunnelSettings::OpenAi(openai) => {
            control.tunnel = watched;
            let router = remote(Entrance::OpenAi).tunnel_router();
            let stopping = app.stopping().clone();
            let run = move || {
                tunnel::openai::run(
                    openai.clone(),
                    router.clone(),
                    state.clone(),
                    stopping.clone(),
                )
            };
            entrances.spawn(supervise("the tunnel", run).map(Ok));
        }
        TunnelSettings::None(Some(fault)) => {
            control.tunnel = watch::channel(TunnelState::Failed {
                cause: format!("{fault}. Start Longarm again once it can be."),
            })
            .1;
        }
        TunnelSettings::None(None) => {}
    }
    let (control, token) = (Arc::new(control), new_secret()?);
    instance.publish(control.port, token.clone())?;
    let router = server::local_router(app.clone(), mcp.clone()).merge(owner::owner_router(
        control.clone(),
        mcp,
        &token,
    ));
    let service =
        server::guard_local_port(router).into_make_service_with_connect_info::<Connection>();
    start_chores(
        &mut background,
        &control,
        settings.keeps_awake,
        !options.for_bridge,
    );
    entrances.spawn(
        axum::serve(local, service)
            .with_graceful_shutdown(stopping())
            .into_future(),
    );

    let narrate = async {
        probe.await?;
        banner::greet(context, &control, &news);
        banner::follow_tunnel(context, &control).await;
        std::future::pending::<Result<()>>().await
    };
    tokio::select! {
        biased;
        () = stopping() => {}
        () = told_to_stop => {}
        failed = narrate => failed?,
        // Its port went with it, so only a new server can help. A service's manager starts one.
        Some(_) = entrances.join_next() => bail!("a listener died, which is a fault of Longarm's. {HOW_TO_REPORT}"),
    }
    let wind_down = async {
        app.shut_down().await;
        // Answers that are ready get a moment to leave; a client that never finishes its request does not.
        let _ = tokio::time::timeout(Duration::from_secs(1), entrances.join_all()).await;
    };
    // Past the limit, the keepers end the shells and the journal takes back an unfinished change.
    let _ = tokio::time::timeout(STOP_LIMIT, wind_down).await;
    Ok(if control.restarts.load(Ordering::SeqCst) {
        Ending::Restart
    } else {
        Ending::Stopped
    })
}

/// The tasks that run beside the calls, each started again if it dies.
fn start_chores(
    tasks: &mut JoinSet<()>,
    control: &Arc<Control>,
    keeps_awake: bool,
    has_terminal: bool,
) {
    let mut start = |name: &'static str, chore: fn(Arc<Control>) -> BoxFuture<'static, ()>| {
        let control = control.clone();
        tasks.spawn(supervise(name, move || chore(control.clone())));
    };
    start("upkeep", |control| {
        control.app.clone().housekeeping().boxed()
    });
    start("notifications", |control| owner::attend(control).boxed());
    if keeps_awake {
        start("staying awake", |control| {
            power::keep_awake(control.app.is_wanted()).boxed()
        });
    }
    if has_terminal {
        start("showing calls", |control| {
            banner::show_calls(control.app.gate().audit.subscribe()).boxed()
        });
        start("typed answers", |control| take_answers(control).boxed());
    }
}

/// `None` when another server runs that is not to be replaced.
async fn take_place(context: &CliContext, options: &Options) -> Result<Option<Instance>> {
    for _ in 0..3 {
        if let Some(instance) = Instance::claim(&context.home.state)? {
            return Ok(Some(instance));
        }
        // The other may be just stopping.
        let Ok(other) = context
            .client
            .order::<ServerStatus>(&ControlRequest::Status)
            .await
        else {
            continue;
        };
        if options.for_bridge || !other.started_by_bridge {
            let remote = context.remote_url(&other).and_then(Result::ok);
            let remote = remote
                .map(|url| format!("\n  Remote URL {url}"))
                .unwrap_or_default();
            print(&format!(
                "{}{remote}\nThis server is already running. `longarm restart` restarts it; for other flags, run `longarm stop` first.",
                describe(&other)
            ))?;
            return Ok(None);
        }
        let question = format!(
            "A server that `longarm stdio` started is running {} commands. End them and take its place?",
            other.running_commands
        );
        confirm(
            &question,
            options.yes || options.for_service || other.running_commands == 0,
        )?;
        context.stop().await?;
    }
    bail!(
        "another Longarm holds {} and does not answer; end that process",
        context.home.state.display()
    )
}

async fn listen(app: &App, port: u16, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.with_context(|| {
        format!("cannot listen on port {port}; if another program uses it, end that or choose another with {flag}")
    })?;
    app.gate().ports.close(listener.local_addr()?.port());
    Ok(listener)
}

/// The terminal is left alone until there is something to answer: reading it would stop a background job.
async fn take_answers(control: Arc<Control>) {
    let mut requests = control.app.gate().approvals.changes();
    while requests.changed().await.is_ok() && !process::owns_terminal() {}
    let mut typed = input_lines();
    while let Some(line) = typed.recv().await {
        console::say(match parse_answer(&line) {
            Ok(order) => control.handle(order).await.map_or_else(
                |failure| failure.message,
                |said| said.as_str().unwrap_or_default().to_owned(),
            ),
            Err(help) => help.to_owned(),
        });
    }
}
