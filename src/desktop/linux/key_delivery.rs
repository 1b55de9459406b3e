//! Finding out when the focused program has read the keys that were sent to it.

use std::time::{Duration, Instant};

use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{ChangeWindowAttributesAux, ConnectionExt as _, EventMask};

use super::connection::XConnection;
use crate::desktop::wait::wait_until;
use crate::failure::Result;
use crate::process::{self, Pid};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How many times in a row a program must be found idle.
const IDLE_POLLS: u32 = 4;

/// Says whether the program caught up in time.
pub fn wait_until_read(x11: &XConnection) -> Result<bool> {
    let window = x11.focused_window()?;
    let protocols = x11.property_numbers(window, x11.atoms.WM_PROTOCOLS);
    if protocols.is_ok_and(|protocols| protocols.contains(&x11.atoms._NET_WM_PING)) {
        wait_for_ping(x11, window)
    } else {
        wait_until_idle(x11, x11.pid_of(window))
    }
}

/// A program handles its events in order, so it answers a ping only after it has read the keys.
fn wait_for_ping(x11: &XConnection, window: u32) -> Result<bool> {
    let ping = x11.atoms._NET_WM_PING;
    // The answer is sent to the root window: by GTK to the first kind of listener, and by Qt to the
    // second.
    let kinds = EventMask::SUBSTRUCTURE_NOTIFY | EventMask::STRUCTURE_NOTIFY;
    let listen = ChangeWindowAttributesAux::new().event_mask(kinds);
    x11.server.change_window_attributes(x11.root, &listen)?;
    // An answer to an earlier ping must not count.
    while x11.server.poll_for_event()?.is_some() {}
    if let Err(failure) = x11.send_protocol_message(window, ping) {
        tracing::debug!("cannot ping the focused window: {failure}");
    }
    wait_until(TIMEOUT, || {
        while let Some(event) = x11.server.poll_for_event()? {
            if let Event::ClientMessage(answer) = event
                && answer.data.as_data32()[0] == ping
            {
                return Ok(true);
            }
        }
        let has_closed = x11.content_bounds(window).is_err();
        Ok(has_closed)
    })
}

/// An idle program is asleep, and has not run since the last poll.
fn wait_until_idle(x11: &XConnection, pid: Option<Pid>) -> Result<bool> {
    let began = Instant::now();
    let mut previous_work = None;
    let mut idle_polls = 0;
    wait_until(TIMEOUT, || {
        // A round trip shows that the server was free, so the program is not just waiting for it.
        x11.server.get_input_focus()?.reply()?;
        let status = pid.and_then(process::status);
        let is_asleep = status.is_none_or(|status| matches!(status.state, 'S' | 'Z'));
        let work = pid.and_then(process::work_done);
        let has_run = work != previous_work;
        previous_work = work;
        // One that animates is never idle for long, so towards the end being asleep is enough.
        let is_late = began.elapsed() > TIMEOUT * 3 / 4;
        if is_asleep && (!has_run || is_late) {
            idle_polls += 1;
        } else {
            idle_polls = 0;
        }
        Ok(idle_polls >= IDLE_POLLS)
    })
}
