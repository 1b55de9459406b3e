//! The library's three calls. They use the system's pseudo-console, and put frames between it and
//! its reader.

#![allow(
    unsafe_code,
    non_snake_case,
    reason = "these are the system's own calls"
)]

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::sync::mpsc;
use std::time::Duration;

use windows_sys::Win32::Foundation::{E_FAIL, FARPROC, HANDLE, S_OK};
use windows_sys::Win32::System::Console::{COORD, HPCON};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

use crate::frames::Painter;

const FRAME_TIME: Duration = Duration::from_millis(8);

/// Wine knows none of the flags.
#[unsafe(no_mangle)]
unsafe extern "system" fn CreatePseudoConsole(
    size: COORD,
    input: HANDLE,
    output: HANDLE,
    _: u32,
    made: *mut HPCON,
) -> i32 {
    // SAFETY: the caller keeps `output` open during the call.
    let output = unsafe { BorrowedHandle::borrow_raw(output) }.try_clone_to_owned();
    let cells = |count: i16| NonZeroU16::new(count.cast_unsigned());
    let (Ok(output), Ok((printed, inlet)), Some(rows), Some(columns)) =
        (output, io::pipe(), cells(size.Y), cells(size.X))
    else {
        return E_FAIL;
    };
    std::thread::spawn(move || send_frames(printed, output.into(), Painter::new(rows, columns)));
    type Create = unsafe extern "system" fn(COORD, HANDLE, HANDLE, u32, *mut HPCON) -> i32;
    // SAFETY: that is the call's signature. The system makes its own copy of the pipe's handle.
    unsafe {
        let create: Option<Create> = std::mem::transmute(of_the_system(c"CreatePseudoConsole"));
        create.map_or(E_FAIL, |create| {
            create(size, input, inlet.as_raw_handle(), 0, made)
        })
    }
}

/// Wine cannot resize.
#[unsafe(no_mangle)]
extern "system" fn ResizePseudoConsole(_: HPCON, _: COORD) -> i32 {
    S_OK
}

#[unsafe(no_mangle)]
unsafe extern "system" fn ClosePseudoConsole(console: HPCON) {
    type Close = unsafe extern "system" fn(HPCON);
    // SAFETY: that is the call's signature.
    unsafe {
        let close: Option<Close> = std::mem::transmute(of_the_system(c"ClosePseudoConsole"));
        if let Some(close) = close {
            close(console);
        }
    }
}

/// The linker would bind these names to this library's own functions.
fn of_the_system(name: &CStr) -> FARPROC {
    // SAFETY: both names end with a NUL.
    unsafe {
        GetProcAddress(
            GetModuleHandleA(c"kernel32.dll".as_ptr().cast()),
            name.as_ptr().cast(),
        )
    }
}

fn send_frames(
    mut printed: io::PipeReader,
    mut output: File,
    mut painter: Painter,
) -> io::Result<()> {
    let (sender, reads) = mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = printed.read(&mut buffer) {
            drop(sender.send(buffer[..count].to_vec()));
        }
    });
    while let Ok(first) = reads.recv() {
        std::thread::sleep(FRAME_TIME);
        for bytes in [first].into_iter().chain(reads.try_iter()) {
            painter.feed(&bytes);
        }
        output.write_all(painter.frame().as_bytes())?;
    }
    Ok(())
}
