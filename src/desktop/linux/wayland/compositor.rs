//! The connection to the compositor, and waiting for its answers with a timeout.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use wayland_client::backend::WaylandError;
use wayland_client::protocol::wl_registry::WlRegistry;
use wayland_client::protocol::wl_seat::WlSeat;
use wayland_client::protocol::wl_shm::WlShm;
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle};
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_manager_v1::ZxdgOutputManagerV1;
use wayland_protocols_wlr::foreign_toplevel::v1::client as toplevel;

use super::super::session;
use super::events::{Output, State};
use crate::desktop::backend::Variables;
use crate::failure::{Failure, Result, fail, failure};

type ToplevelManager = toplevel::zwlr_foreign_toplevel_manager_v1::ZwlrForeignToplevelManagerV1;

const TIMEOUT: Duration = Duration::from_secs(3);
const POLL_TIME: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// A connection to a compositor. No borrow of `state` may last across a wait.
pub struct Compositor {
    pub state: RefCell<State>,
    pub handle: QueueHandle<State>,
    connection: Connection,
    queue: RefCell<EventQueue<State>>,
    registry: WlRegistry,
    syncs: Cell<u64>,
    // These cannot be released, so each is bound once.
    seat: Option<WlSeat>,
    shm: Option<WlShm>,
    output_manager: Option<ZxdgOutputManagerV1>,
    toplevel_manager: Option<ToplevelManager>,
}

impl Compositor {
    pub fn connect(variables: &Variables) -> Result<Self> {
        let name = variables.get("WAYLAND_DISPLAY");
        let name = name.map_or("wayland-0", String::as_str);
        let socket = Path::new(&session::runtime_folder(variables)).join(name);
        let stream = UnixStream::connect(socket).map_err(|error| {
            failure!(
                Unavailable,
                "cannot open the Wayland display {name}: {error}. It is picked up as soon as it \
                 runs."
            )
        })?;
        let connection = Connection::from_socket(stream).map_err(broken)?;
        let queue: EventQueue<State> = connection.new_event_queue();
        let handle = queue.handle();
        let mut compositor = Self {
            state: RefCell::default(),
            registry: connection.display().get_registry(&handle, ()),
            handle,
            connection,
            queue: RefCell::new(queue),
            syncs: Cell::new(0),
            seat: None,
            shm: None,
            output_manager: None,
            toplevel_manager: None,
        };
        compositor.sync()?;
        compositor.seat = compositor.bind(3).ok();
        compositor.shm = compositor.bind(1).ok();
        compositor.output_manager = compositor.bind(1).ok();
        compositor.toplevel_manager = compositor.bind(2).ok();
        compositor.sync()?;
        Ok(compositor)
    }

    pub fn offers(&self, interface: &str) -> bool {
        let state = self.state.borrow();
        state
            .globals
            .values()
            .any(|global| global.interface == interface)
    }

    pub fn lists_windows(&self) -> bool {
        self.toplevel_manager.is_some()
    }

    pub fn seat(&self) -> Result<&WlSeat> {
        self.seat.as_ref().ok_or_else(lacks::<WlSeat>)
    }

    pub fn shm(&self) -> Result<&WlShm> {
        self.shm.as_ref().ok_or_else(lacks::<WlShm>)
    }

    /// At `version`, or at the compositor's own if that is older.
    pub fn bind<I: Proxy + 'static>(&self, version: u32) -> Result<I>
    where
        State: Dispatch<I, ()>,
    {
        let state = self.state.borrow();
        let mut globals = state.globals.iter();
        let (name, global) = globals
            .find(|(_, global)| global.interface == I::interface().name)
            .ok_or_else(lacks::<I>)?;
        let version = version.min(global.version);
        Ok(self
            .registry
            .bind::<I, (), State>(*name, version, &self.handle, ()))
    }

    /// At least one. Wayland has no main display, so the one nearest the origin comes first.
    pub fn outputs(&self) -> Result<Vec<Output>> {
        let manager = self.output_manager.as_ref();
        let manager = manager.ok_or_else(lacks::<ZxdgOutputManagerV1>)?;
        for (name, output) in &mut self.state.borrow_mut().outputs {
            if output.xdg_output.is_none() {
                let xdg_output = manager.get_xdg_output(&output.handle, &self.handle, *name);
                output.xdg_output = Some(xdg_output);
            }
        }
        self.sync()?;
        let mut outputs: Vec<Output> = self.state.borrow().outputs.values().cloned().collect();
        outputs.retain(|output| output.bounds.width > 0 && output.bounds.height > 0);
        outputs.sort_by_key(|output| (output.bounds.x.abs(), output.bounds.y.abs()));
        if outputs.is_empty() {
            fail!(
                Unavailable,
                "the Wayland compositor has no display turned on. The owner can connect one."
            );
        }
        Ok(outputs)
    }

    /// Waits until the compositor has handled all that was sent, and takes in its events.
    pub fn sync(&self) -> Result<()> {
        let number = self.syncs.get() + 1;
        self.syncs.set(number);
        self.connection.display().sync(&self.handle, number);
        self.wait_until(|state| state.last_sync == number)
    }

    pub fn wait_until(&self, condition: impl Fn(&State) -> bool) -> Result<()> {
        let mut queue = self.queue.borrow_mut();
        let mut state = self.state.borrow_mut();
        let began = Instant::now();
        loop {
            unless_blocked(queue.flush())?;
            queue.dispatch_pending(&mut state).map_err(broken)?;
            if condition(&state) {
                return Ok(());
            }
            if began.elapsed() > TIMEOUT {
                fail!(
                    Timeout,
                    "the Wayland compositor does not answer. Its display may be asleep."
                );
            }
            if let Some(reader) = queue.prepare_read() {
                let is_readable = {
                    let socket = reader.connection_fd();
                    let mut watched = [PollFd::new(&socket, PollFlags::IN)];
                    poll(&mut watched, Some(&POLL_TIME)).is_ok_and(|count| count > 0)
                };
                if is_readable {
                    unless_blocked(reader.read().map(drop))?;
                }
            }
        }
    }
}

/// A file in memory, for sharing with the compositor.
pub fn shared_file() -> Result<File> {
    let descriptor = memfd_create("longarm", MemfdFlags::CLOEXEC).map_err(broken)?;
    Ok(File::from(descriptor))
}

pub fn broken(cause: impl fmt::Display) -> Failure {
    failure!(
        Unavailable,
        "the exchange with the Wayland compositor failed: {cause}. Try again."
    )
}

fn lacks<I: Proxy>() -> Failure {
    failure!(
        Unavailable,
        "this Wayland compositor does not offer {}, which this needs.",
        I::interface().name
    )
}

fn unless_blocked(result: Result<(), WaylandError>) -> Result<()> {
    match result {
        Err(WaylandError::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        other => other.map_err(broken),
    }
}
