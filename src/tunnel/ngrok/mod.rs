//! The ngrok tunnel.
//!
//! A *session* is one login at ngrok, and holds the public endpoint. A *link* is one TCP connection
//! that carries a session. Clients' connections arrive inside it, and are served like any other.
//!
//! ngrok holds a lost session's endpoint for some 18 seconds, and only that session's cookie can
//! claim it sooner. The SDK alone has the cookie, so it resumes the session over each new link that
//! `session.rs` gives it. The SDK's own pauses grow to hours, so after any refusal the session is
//! given up, and [`run`] starts another.
//!
//! Besides the SDK's tasks, each link has a task that relays its bytes, and ends with the session.

mod link;
mod remedy;
mod session;

use axum::Router;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use self::session::{ENDPOINT_HOLD, FIRST_PAUSE, NgrokSession, next_pause};
use super::state::TunnelState;
use crate::config::NgrokSettings;
use crate::server::HttpServer;

/// Serves `router` through ngrok for as long as this is polled.
pub async fn run(settings: NgrokSettings, router: Router, state: watch::Sender<TunnelState>) {
    let server = HttpServer::new(router);
    let mut pause = FIRST_PAUSE;
    let mut link_lost_at = None;
    loop {
        let session = NgrokSession::new(settings.clone(), state.clone(), link_lost_at);
        let began = Instant::now();
        let Err(error) = session.serve(&server).await;
        link_lost_at = session.link_lost_at();
        session.report_error(&error);
        pause = if began.elapsed() > ENDPOINT_HOLD {
            FIRST_PAUSE
        } else {
            next_pause(pause)
        };
        sleep(error.long_pause.unwrap_or(pause)).await;
    }
}
