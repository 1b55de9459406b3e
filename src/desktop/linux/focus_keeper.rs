//! What stands in for a window manager on the private display: it gives the keyboard to the
//! frontmost window whenever one appears or goes.

use x11rb::CURRENT_TIME;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    ChangeWindowAttributesAux, ConfigureWindowAux, ConnectionExt as _, EventMask, InputFocus,
    MapState, StackMode,
};

use super::connection::XConnection;
use crate::failure::Result;

/// Starts a thread, which ends with the display.
pub fn start(x11: XConnection) -> Result<()> {
    let listen = ChangeWindowAttributesAux::new().event_mask(EventMask::SUBSTRUCTURE_NOTIFY);
    let request = x11.server.change_window_attributes(x11.root, &listen)?;
    request.check()?;
    std::thread::spawn(move || {
        while let Ok(event) = x11.server.wait_for_event() {
            if let Err(failure) = handle(&x11, &event) {
                tracing::debug!("cannot pass the focus on: {failure}");
            }
        }
    });
    Ok(())
}

/// Menus and tooltips are marked `override_redirect`, and never take the focus.
fn handle(x11: &XConnection, event: &Event) -> Result<()> {
    match event {
        Event::MapNotify(mapped) if !mapped.override_redirect => {
            let on_top = ConfigureWindowAux::new().stack_mode(StackMode::ABOVE);
            x11.server.configure_window(mapped.window, &on_top)?;
            focus_frontmost(x11)
        }
        Event::UnmapNotify(_) => focus_frontmost(x11),
        _ => Ok(()),
    }
}

fn focus_frontmost(x11: &XConnection) -> Result<()> {
    let server = &x11.server;
    let back_to_front = server.query_tree(x11.root)?.reply()?.children;
    for window in back_to_front.into_iter().rev() {
        if let Ok(attributes) = server.get_window_attributes(window)?.reply()
            && attributes.map_state == MapState::VIEWABLE
            && !attributes.override_redirect
        {
            let request = server.set_input_focus(InputFocus::POINTER_ROOT, window, CURRENT_TIME)?;
            return Ok(request.check()?);
        }
    }
    Ok(())
}
