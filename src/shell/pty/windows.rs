//! A Windows pseudo-console, with a Job Object that holds all that runs on it, and ends them when
//! Longarm ends.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use portable_pty::{CommandBuilder, PtyPair, PtySize, native_pty_system};
use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::Foundation::{ERROR_PIPE_LISTENING, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::JobObjects::TerminateJobObject;
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, PIPE_NOWAIT, PIPE_REJECT_REMOTE_CLIENTS, PIPE_WAIT,
};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

use super::contract::{
    Force, InboundPipe, InputMode, PseudoTerminal, ReadOutcome, TtyWaitState, WaitForExit,
};
use crate::process::{self, Pid};
use crate::sandbox::Container;
use crate::shell::terminal::{COLUMNS, ROWS};

const CHUNK_SIZE: usize = 4096;
const QUEUED_CHUNKS: usize = 16;
const PIPE_BUFFER_SIZE: u32 = 128 * 1024;
const CONNECTION_PAUSE: Duration = Duration::from_millis(20);
/// No process can start in a folder with a path as long as this.
const LONG_PATH: usize = 240;
/// The statuses that a hangup and a kill have elsewhere.
const HUNG_UP: u32 = 129;
const KILLED: u32 = 137;

/// A pseudo-console, and the Job Object of the shell that runs on it.
pub struct Pty {
    /// Until the shell is spawned.
    console: Mutex<Option<PtyPair>>,
    output: Mutex<Receiver<Vec<u8>>>,
    input: SyncSender<Vec<u8>>,
    job: Arc<Job>,
    /// The shell, and whatever its start-up left running.
    shell_processes: OnceLock<Vec<Pid>>,
}

/// A pipe from a shell, which may not have opened it yet.
struct PipeReader {
    pipe: File,
    keep_open: Weak<()>,
}

impl PseudoTerminal for Pty {
    /// The console's pipes can only block, so a thread serves each.
    fn open(_: Option<&dyn Container>) -> io::Result<Self> {
        let size = PtySize {
            rows: ROWS as u16,
            cols: COLUMNS as u16,
            ..PtySize::default()
        };
        let console = native_pty_system()
            .openpty(size)
            .map_err(io::Error::other)?;
        let reader = console
            .master
            .try_clone_reader()
            .map_err(io::Error::other)?;
        let writer = console.master.take_writer().map_err(io::Error::other)?;
        let output = read_on_thread(reader)?;
        let input = write_on_thread(writer)?;
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        Ok(Self {
            console: Mutex::new(Some(console)),
            output: Mutex::new(output),
            input,
            job: Arc::new(job),
            shell_processes: OnceLock::new(),
        })
    }

    fn make_pipe(path: &Path) -> io::Result<File> {
        make_named_pipe(path, PIPE_ACCESS_OUTBOUND, PIPE_NOWAIT)
    }

    fn make_inbound_pipe(path: &Path) -> io::Result<InboundPipe> {
        let keep_open = Arc::new(());
        let reader = PipeReader {
            pipe: make_named_pipe(path, PIPE_ACCESS_INBOUND, PIPE_WAIT)?,
            keep_open: Arc::downgrade(&keep_open),
        };
        Ok(InboundPipe {
            reader: Box::new(reader),
            keep_open: Box::new(keep_open),
        })
    }

    fn path(&self) -> Option<&Path> {
        None
    }

    fn spawn(
        &self,
        _: Option<&dyn Container>,
        command_line: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
        folder: &Path,
        _scratch: &Path,
    ) -> io::Result<WaitForExit> {
        let mut builder = CommandBuilder::from_argv(command_line);
        builder.env_clear();
        for (name, value) in environment {
            builder.env(name, value);
        }
        // The first command moves the shell the rest of the way.
        let short_enough = folder
            .ancestors()
            .find(|folder| folder.as_os_str().len() < LONG_PATH);
        builder.cwd(short_enough.unwrap_or(folder));
        let console = self
            .console
            .lock()
            .take()
            .ok_or(io::ErrorKind::AlreadyExists)?;
        let mut child = console
            .slave
            .spawn_command(builder)
            .map_err(io::Error::other)?;
        // PowerShell takes far longer than this to start any process of its own.
        let handle = child.as_raw_handle().unwrap_or_default();
        if let Err(error) = self.job.assign_process(handle as isize) {
            // The error that matters is the first.
            drop(child.kill());
            return Err(error.into());
        }
        let job = self.job.clone();
        Ok(Box::new(move || {
            let status = child.wait().map_or(KILLED, |status| status.exit_code());
            terminate_all(&job);
            // Output ends only once the console is closed.
            drop(console);
            status.cast_signed()
        }))
    }

    fn read(&self, buffer: &mut [u8], timeout: Option<Duration>) -> ReadOutcome {
        let timeout = timeout.unwrap_or(Duration::MAX);
        match self.output.lock().recv_timeout(timeout) {
            Ok(bytes) => ReadOutcome::Bytes(bytes.as_slice().read(buffer).unwrap_or(0)),
            Err(RecvTimeoutError::Timeout) => ReadOutcome::TimedOut,
            Err(RecvTimeoutError::Disconnected) => ReadOutcome::Closed,
        }
    }

    /// The console paces a flood by itself.
    fn lower_reader_priority(&self) {}

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(CHUNK_SIZE)];
        match self.input.try_send(taken.to_vec()) {
            Ok(()) => Ok(taken.len()),
            Err(TrySendError::Full(_)) => Ok(0),
            Err(TrySendError::Disconnected(_)) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// The console queues keys, not lines.
    fn fit_to_line_buffer(&self, typed: Vec<u8>) -> Vec<u8> {
        typed
    }

    /// Only the shell can drop unread input, and it does.
    fn reset(&self) -> io::Result<()> {
        Ok(())
    }

    fn input_mode(&self) -> InputMode {
        InputMode::Unknown
    }

    fn wait_state(&self) -> TtyWaitState {
        TtyWaitState::Unknown
    }

    fn record_shell_processes(&self) {
        self.shell_processes.get_or_init(|| self.members());
    }

    fn processes_since(&self, earlier: &[Pid]) -> Vec<Pid> {
        let mut members = self.members();
        if let Some(own) = self.shell_processes.get() {
            members.retain(|pid| !own.contains(pid));
        }
        if earlier.is_empty() {
            return members;
        }
        let parent = process::parent_lookup();
        let is_new = |pid: &Pid| !descends_from(*pid, earlier, &members, &parent);
        members.iter().copied().filter(is_new).collect()
    }

    fn signal_since(&self, earlier: &[Pid], force: Force) {
        // An interrupt has reached them through the console.
        if force == Force::Interrupt {
            return;
        }
        for pid in self.processes_since(earlier) {
            terminate(pid);
        }
    }

    fn interrupt_shell(&self) {
        // A console that takes no input is closed soon after.
        if let Err(error) = self.write(b"\x03") {
            tracing::debug!("cannot send Ctrl-C to a shell: {error}");
        }
    }

    fn hang_up(&self) {
        terminate_all(&self.job);
    }
}

impl Pty {
    /// Every process in the Job Object.
    fn members(&self) -> Vec<Pid> {
        let pids = self.job.query_process_id_list().unwrap_or_default();
        pids.into_iter().map(|pid| pid as Pid).collect()
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_unopened =
            |error: &io::Error| error.raw_os_error() == Some(ERROR_PIPE_LISTENING.cast_signed());
        loop {
            match self.pipe.read(buffer) {
                // A wait for the connection could not be ended if the shell never made it.
                Err(error) if is_unopened(&error) && self.keep_open.strong_count() > 0 => {
                    std::thread::sleep(CONNECTION_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }
}

/// Makes a named pipe for one client, and writes its name at `path`.
fn make_named_pipe(path: &Path, access: u32, wait_mode: u32) -> io::Result<File> {
    let random = getrandom::u64().map_err(io::Error::other)?;
    let name = format!("longarm-{random:016x}");
    std::fs::write(path, &name)?;
    let wide_name: Vec<u16> = format!("\\\\.\\pipe\\{name}\0").encode_utf16().collect();
    // SAFETY: the name ends with a NUL, and outlives the call.
    let pipe = unsafe {
        CreateNamedPipeW(
            wide_name.as_ptr(),
            access | FILE_FLAG_FIRST_PIPE_INSTANCE,
            wait_mode | PIPE_REJECT_REMOTE_CLIENTS,
            1,
            PIPE_BUFFER_SIZE,
            PIPE_BUFFER_SIZE,
            0,
            std::ptr::null(),
        )
    };
    if pipe == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is valid, and nothing else owns it.
    Ok(unsafe { File::from_raw_handle(pipe) })
}

fn read_on_thread(mut reader: Box<dyn Read + Send>) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = sync_channel(QUEUED_CHUNKS);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = [0; CHUNK_SIZE];
        // Closing the console waits until its output has been read, whether or not it is wanted.
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            drop(sender.send(buffer[..count].to_vec()));
        }
    })?;
    Ok(receiver)
}

fn write_on_thread(mut writer: Box<dyn Write + Send>) -> io::Result<SyncSender<Vec<u8>>> {
    let (sender, receiver) = sync_channel::<Vec<u8>>(QUEUED_CHUNKS);
    std::thread::Builder::new().spawn(move || {
        receiver
            .iter()
            .try_for_each(|bytes| writer.write_all(&bytes))
    })?;
    Ok(sender)
}

/// Whether `pid` is one of `ancestors`, or below one by a line of parents that are all `members`.
fn descends_from(
    pid: Pid,
    ancestors: &[Pid],
    members: &[Pid],
    parent: impl Fn(Pid) -> Option<Pid>,
) -> bool {
    let parent_of = |pid: &Pid| parent(*pid).filter(|parent| members.contains(parent));
    // Ids are reused, so a line of parents can loop.
    std::iter::successors(Some(pid), parent_of)
        .take(members.len())
        .any(|pid| ancestors.contains(&pid))
}

fn terminate(pid: Pid) {
    // SAFETY: the call takes no pointers.
    let handle = unsafe { OpenProcess(PROCESS_TERMINATE, 0, pid) };
    // The process may have ended already.
    if handle.is_null() {
        return;
    }
    // SAFETY: the handle is valid, and nothing else owns it.
    let owned = unsafe { OwnedHandle::from_raw_handle(handle) };
    // SAFETY: `owned` keeps the handle open.
    unsafe { TerminateProcess(owned.as_raw_handle(), KILLED) };
}

fn terminate_all(job: &Job) {
    // SAFETY: the job's handle is open for as long as `job` lives.
    unsafe { TerminateJobObject(job.handle() as _, HUNG_UP) };
}
