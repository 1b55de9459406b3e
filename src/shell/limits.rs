//! Keeping the number of open shells within bounds.

use std::sync::Arc;

use parking_lot::Mutex;

use super::chat_shells::ChatShells;
use super::session::ShellSession;
use super::shells::Shells;
use super::slot::ShellSlot;
use crate::failure::{Result, fail};

const SHELLS_PER_CHAT: usize = 16;
const SHELLS_IN_ALL: usize = 64;

/// An open shell with no command. None can start in it while this is held.
struct IdleShell<'a> {
    slot: &'a ShellSlot,
    session: Arc<ShellSession>,
    _reservation: tokio::sync::MutexGuard<'a, ()>,
}

/// Closes an idle shell if one in `new` would be too many. A running command is never ended for it.
pub fn make_room(shells: &Shells, chat_shells: &ChatShells, new: &Arc<ShellSlot>) -> Result<()> {
    // A call that looks for an idle shell reserves each, and another would take them all for busy.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();

    let in_chat = others_in_use(chat_shells.slots(), new);
    if in_chat.len() >= SHELLS_PER_CHAT {
        return close_an_idle_one(&in_chat, "a chat", SHELLS_PER_CHAT);
    }
    let in_all = others_in_use(shells.all_slots(), new);
    if in_all.len() >= SHELLS_IN_ALL {
        return close_an_idle_one(&in_all, "Longarm", SHELLS_IN_ALL);
    }
    Ok(())
}

fn others_in_use(mut slots: Vec<Arc<ShellSlot>>, new: &Arc<ShellSlot>) -> Vec<Arc<ShellSlot>> {
    slots.retain(|slot| !Arc::ptr_eq(slot, new));
    slots.retain(|slot| slot.open_session().is_some() || slot.is_reserved());
    slots
}

/// Prefers a shell that has left nothing running, and then the one that was used longest ago.
fn close_an_idle_one(slots: &[Arc<ShellSlot>], whose: &str, limit: usize) -> Result<()> {
    let idle_shells = slots.iter().filter_map(|slot| reserve_if_idle(slot));
    let least_wanted = idle_shells.min_by_key(|shell| {
        let last_used = *shell.slot.last_used.lock();
        (shell.session.has_background_processes(), last_used)
    });
    let Some(shell) = least_wanted else {
        fail!(
            LimitExceeded,
            "{whose} may have {limit} shells, and all are running commands. End one with \
             shell_stop; shell_list shows them."
        );
    };
    shell
        .session
        .close("it was idle, and another shell needed its place");
    Ok(())
}

fn reserve_if_idle(slot: &ShellSlot) -> Option<IdleShell<'_>> {
    let reservation = slot.reservation.try_lock().ok()?;
    let session = slot.open_session()?;
    if session.running().is_some() {
        return None;
    }
    Some(IdleShell {
        slot,
        session,
        _reservation: reservation,
    })
}
