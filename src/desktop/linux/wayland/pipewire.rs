//! One frame of a display that the portal shares, read from PipeWire.
//!
//! A child process does that, with the system's own libpipewire, which it loads only then. So
//! Longarm starts without that library, and the server never holds its threads or its memory.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::process::{Stdio, exit};
use std::ptr::null_mut;
use std::slice;
use std::time::Duration;

use anyhow::{bail, ensure};
use image::RgbaImage;
use libloading::Library;
use tokio::process::Command;

use super::super::bus;
use super::frame::FrameShape;
use super::pods;
use crate::config::owner_environment;
use crate::failure::{Failure, Result, failure};
use crate::process;
use crate::text::{self, MIB};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Enough for an 8K display.
const FRAME_LIMIT: u64 = 256 * MIB;

const LIBRARY: &str = "libpipewire-0.3.so.0";
const PROPERTIES: &CStr = c"media.type=Video media.category=Capture media.role=Screen";
const STANDARD_INPUT: c_int = 0;
const DIRECTION_INPUT: c_int = 0;
/// Connect by itself, map the buffers, and never turn to another source, such as a camera.
const STREAM_FLAGS: c_int = 1 | (1 << 2) | (1 << 7);
const STATE_UNCONNECTED: c_int = 0;
const CHUNK_CORRUPTED: i32 = 1;

/// An object of the library's, whose inside is its own.
type Handle = *mut c_void;

/// `remote` is the portal's connection to PipeWire, and `node` the display's stream.
pub fn grab(remote: OwnedFd, node: u32) -> Result<RgbaImage> {
    let mut command = Command::new(process::own_program().map_err(unavailable)?);
    command
        .args(["print-frame", node.to_string().as_str()])
        .env_clear()
        .envs(owner_environment());
    let reading = process::run_helper(&mut command, Stdio::from(remote), TIMEOUT, FRAME_LIMIT);
    let output = bus::block_on(reading).map_err(unavailable)?;
    decode(&output.stdout).ok_or_else(|| unavailable(&output.stderr))
}

/// The child prints four numbers, and then the pixels.
fn decode(printed: &[u8]) -> Option<RgbaImage> {
    let (header, pixels) = printed.split_first_chunk::<16>()?;
    let (numbers, _) = header.as_chunks::<4>();
    let number = |index: usize| u32::from_ne_bytes(numbers[index]);
    let shape = FrameShape {
        format: pods::pixel_format(number(0))?,
        width: number(1),
        height: number(2),
        stride: number(3),
    };
    shape.decode(pixels)
}

fn unavailable(cause: impl ToString) -> Failure {
    failure!(
        Unavailable,
        "PipeWire gave no picture of the shared display ({}). The screen may be asleep; or the \
         owner can check that PipeWire and WirePlumber run.",
        text::one_line(&cause.to_string())
    )
}

/// `struct pw_stream_events`, as of its version 0.
#[repr(C)]
struct StreamEvents {
    version: u32,
    destroy: usize,
    state_changed: extern "C" fn(&Reader, c_int, c_int, *const c_char),
    control_info: usize,
    io_changed: usize,
    param_changed: extern "C" fn(&Reader, u32, *const u32),
    add_buffer: usize,
    remove_buffer: usize,
    process: extern "C" fn(&Reader),
    drained: usize,
}

/// The start of `struct pw_buffer`.
#[repr(C)]
struct StreamBuffer {
    buffer: *const Buffer,
}

/// `struct spa_buffer`.
#[repr(C)]
struct Buffer {
    meta_count: u32,
    plane_count: u32,
    metas: Handle,
    planes: *const Plane,
}

/// `struct spa_data`.
#[repr(C)]
struct Plane {
    kind: u32,
    flags: u32,
    descriptor: i64,
    map_offset: u32,
    size: u32,
    data: *const u8,
    chunk: *const Chunk,
}

/// `struct spa_chunk`: the part of a plane that is filled.
#[repr(C)]
struct Chunk {
    offset: u32,
    size: u32,
    stride: u32,
    flags: i32,
}

/// What the callbacks share. They all run on the main loop's thread.
struct Reader {
    stream: Handle,
    dequeue: unsafe extern "C" fn(Handle) -> *mut StreamBuffer,
    queue: unsafe extern "C" fn(Handle, *mut StreamBuffer) -> c_int,
    /// The pixels' format, the width and the height, once they are agreed.
    format: Cell<Option<[u32; 3]>>,
}

/// `longarm print-frame`: prints one frame of `node`, from the PipeWire connection that is its
/// standard input. A callback ends the process, so nothing is freed.
#[allow(unsafe_code)]
pub fn print_frame(node: u32) -> anyhow::Result<()> {
    // SAFETY: the library's start-up code asks nothing of its caller.
    let library = unsafe { Library::new(LIBRARY) }?;
    // Calls a function of the library's, by its name and its type.
    macro_rules! call {
        ($name:literal($($argument:expr => $kind:ty),*) -> $result:ty) => {
            library.get::<unsafe extern "C" fn($($kind),*) -> $result>($name)?($($argument),*)
        };
    }
    let events = StreamEvents {
        version: 0,
        destroy: 0,
        state_changed: on_state,
        control_info: 0,
        io_changed: 0,
        param_changed: on_parameter,
        add_buffer: 0,
        remove_buffer: 0,
        process: on_buffer,
        drained: 0,
    };
    // Room for a `struct spa_hook`, which is six pointers.
    let mut hook = [0_usize; 8];
    let formats = pods::wanted_formats();
    let mut parameters = [formats.0.as_ptr()];

    // SAFETY: the types are those in PipeWire's headers, whose ABI is stable. Each object is
    // checked before it is used, and all that the library is lent outlives the loop.
    unsafe {
        call!(b"pw_init"(null_mut() => Handle, null_mut() => Handle) -> ());
        let main_loop = call!(b"pw_main_loop_new"(null_mut() => Handle) -> Handle);
        ensure!(!main_loop.is_null(), "its loop did not start");
        let inner_loop = call!(b"pw_main_loop_get_loop"(main_loop => Handle) -> Handle);
        let context = call!(
            b"pw_context_new"(inner_loop => Handle, null_mut() => Handle, 0 => usize) -> Handle
        );
        ensure!(!context.is_null(), "its client's settings did not load");
        let core = call!(b"pw_context_connect_fd"(
            context => Handle, STANDARD_INPUT => c_int, null_mut() => Handle, 0 => usize
        ) -> Handle);
        ensure!(!core.is_null(), "it refused the connection");
        let properties =
            call!(b"pw_properties_new_string"(PROPERTIES.as_ptr() => *const c_char) -> Handle);
        let stream = call!(b"pw_stream_new"(
            core => Handle, c"Longarm".as_ptr() => *const c_char, properties => Handle
        ) -> Handle);
        ensure!(!stream.is_null(), "it made no stream");
        let reader = Reader {
            stream,
            dequeue: *library.get(b"pw_stream_dequeue_buffer")?,
            queue: *library.get(b"pw_stream_queue_buffer")?,
            format: Cell::new(None),
        };
        call!(b"pw_stream_add_listener"(
            stream => Handle,
            hook.as_mut_ptr() => *mut usize,
            &raw const events => *const StreamEvents,
            &raw const reader => *const Reader
        ) -> ());
        let status = call!(b"pw_stream_connect"(
            stream => Handle,
            DIRECTION_INPUT => c_int,
            node => u32,
            STREAM_FLAGS => c_int,
            parameters.as_mut_ptr() => *mut *const u32,
            1 => u32
        ) -> c_int);
        ensure!(status >= 0, "the stream did not connect");
        call!(b"pw_main_loop_run"(main_loop => Handle) -> c_int);
    }
    bail!("its loop ended")
}

#[allow(unsafe_code)]
extern "C" fn on_state(_: &Reader, _old: c_int, state: c_int, error: *const c_char) {
    if state > STATE_UNCONNECTED {
        return;
    }
    let cause = if error.is_null() {
        c"the stream ended"
    } else {
        // SAFETY: it is a C string that lasts for this call.
        unsafe { CStr::from_ptr(error) }
    };
    eprintln!("{}", cause.to_string_lossy());
    exit(1);
}

#[allow(unsafe_code)]
extern "C" fn on_parameter(reader: &Reader, id: u32, pod: *const u32) {
    if id != pods::AGREED_FORMAT || pod.is_null() {
        return;
    }
    // SAFETY: a pod is aligned, and starts with two words, the first of which is its body's size.
    let body = unsafe { slice::from_raw_parts(pod.add(2), *pod as usize / 4) };
    if let Some(code) = pods::format_code(body)
        && let Some([width, height]) = pods::size(body)
    {
        reader.format.set(Some([code, width, height]));
    }
}

#[allow(unsafe_code)]
extern "C" fn on_buffer(reader: &Reader) {
    // SAFETY: the stream is alive. A buffer is this process's own until it is queued again, and the
    // library has mapped `size` bytes at `data` unless that is null.
    unsafe {
        let taken = (reader.dequeue)(reader.stream);
        if taken.is_null() {
            return;
        }
        let buffer = &*(*taken).buffer;
        if buffer.plane_count > 0
            && let Some(format) = reader.format.get()
            && let Some(plane) = buffer.planes.as_ref()
            && let Some(chunk) = plane.chunk.as_ref()
            && !plane.data.is_null()
            // A buffer that only moves the pointer is empty, or marked.
            && chunk.size > 0
            && chunk.flags & CHUNK_CORRUPTED == 0
        {
            let memory = slice::from_raw_parts(plane.data, plane.size as usize);
            let pixels = memory.get(chunk.offset as usize..).unwrap_or_default();
            exit(i32::from(
                write_frame(format, chunk.stride, pixels).is_err(),
            ));
        }
        (reader.queue)(reader.stream, taken);
    }
}

fn write_frame(format: [u32; 3], stride: u32, pixels: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    for number in format.into_iter().chain([stride]) {
        stdout.write_all(&number.to_ne_bytes())?;
    }
    stdout.write_all(pixels)?;
    stdout.flush()
}
