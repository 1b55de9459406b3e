//! A Windows pseudo-console, with a Job Object holding all that runs on it. The job ends them when Longarm ends.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read as _, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use portable_pty::{CommandBuilder, PtyPair, PtySize, native_pty_system};
use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::JobObjects::TerminateJobObject;
use windows_sys::Win32::System::Pipes::{
    CreateNamedPipeW, PIPE_NOWAIT, PIPE_REJECT_REMOTE_CLIENTS,
};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

use super::{Force, InputMode, Read, TtyWaitState};
use crate::process::{self, Pid};
use crate::shell::terminal::{COLUMNS, ROWS};

const CHUNK: usize = 4096;
/// The statuses that a hangup and a kill have elsewhere.
const HUNG_UP: u32 = 129;
const KILLED: u32 = 137;

pub struct Pty {
    /// A pseudo-console has none.
    pub path: PathBuf,
    console: Mutex<Option<PtyPair>>,
    output: Mutex<Receiver<Vec<u8>>>,
    input: SyncSender<Vec<u8>>,
    job: Arc<Job>,
    /// The shell, and whatever its start-up left running.
    own: OnceLock<Vec<Pid>>,
}

impl Pty {
    /// The console's pipes can only block, so a thread serves each.
    pub fn open() -> io::Result<Self> {
        let size = PtySize {
            rows: ROWS as u16,
            cols: COLUMNS as u16,
            ..PtySize::default()
        };
        let console = native_pty_system()
            .openpty(size)
            .map_err(io::Error::other)?;
        let mut reader = console
            .master
            .try_clone_reader()
            .map_err(io::Error::other)?;
        let mut writer = console.master.take_writer().map_err(io::Error::other)?;
        let ((printed, output), (input, typed)) = (sync_channel(16), sync_channel::<Vec<u8>>(16));
        std::thread::Builder::new().spawn(move || {
            let mut buffer = [0; CHUNK];
            // Closing the console waits until its output has been read, whether or not anyone wants it.
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                drop(printed.send(buffer[..count].to_vec()));
            }
        })?;
        std::thread::Builder::new()
            .spawn(move || typed.iter().try_for_each(|bytes| writer.write_all(&bytes)))?;
        let job = Arc::new(Job::create_with_limit_info(
            ExtendedLimitInfo::new().limit_kill_on_job_close(),
        )?);
        let (console, output) = (Mutex::new(Some(console)), Mutex::new(output));
        Ok(Self {
            path: PathBuf::new(),
            console,
            output,
            input,
            job,
            own: OnceLock::new(),
        })
    }

    /// The result waits until nothing of `command` is left, and gives its status.
    pub fn spawn(
        &self,
        command: Vec<OsString>,
        environment: &BTreeMap<OsString, OsString>,
        folder: &Path,
        _scratch: &Path,
    ) -> io::Result<impl FnOnce() -> i32 + Send + use<>> {
        let mut builder = CommandBuilder::from_argv(command);
        builder.env_clear();
        environment
            .iter()
            .for_each(|(name, value)| builder.env(name, value));
        // No process can start in a folder with a long path. The first command moves the shell there.
        builder.cwd(
            folder
                .ancestors()
                .find(|folder| folder.as_os_str().len() < 240)
                .unwrap_or(folder),
        );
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
        let joined = self
            .job
            .assign_process(child.as_raw_handle().unwrap_or_default() as isize);
        joined.inspect_err(|_| drop(child.kill()))?;
        let job = self.job.clone();
        Ok(move || {
            let status = child.wait().map_or(KILLED, |status| status.exit_code());
            end_all(&job);
            // Output ends only once the console is closed.
            drop(console);
            status.cast_signed()
        })
    }

    /// Waits for output, for at most `patience` if that is given.
    pub fn read(&self, buffer: &mut [u8], patience: Option<Duration>) -> Read {
        match self
            .output
            .lock()
            .recv_timeout(patience.unwrap_or(Duration::MAX))
        {
            Ok(bytes) => Read::Bytes(bytes.as_slice().read(buffer).unwrap_or(0)),
            Err(RecvTimeoutError::Timeout) => Read::Quiet,
            Err(RecvTimeoutError::Disconnected) => Read::Closed,
        }
    }

    /// The console paces a flood by itself.
    pub fn give_way(&self) {}

    /// Never blocks: gives how much the console took, which is nothing when its buffer is full.
    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(CHUNK)];
        match self.input.try_send(taken.to_vec()) {
            Ok(()) => Ok(taken.len()),
            Err(TrySendError::Full(_)) => Ok(0),
            Err(TrySendError::Disconnected(_)) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// The console queues keys, not lines.
    pub fn fit_to_line_buffer(&self, typed: Vec<u8>) -> Vec<u8> {
        typed
    }

    /// Only the shell can drop unread input, and it does.
    pub fn reset(&self) -> io::Result<()> {
        Ok(())
    }

    pub fn input_mode(&self) -> InputMode {
        InputMode::Unknown
    }

    pub fn wait_state(&self) -> TtyWaitState {
        TtyWaitState::Unknown
    }

    /// To be called once the shell is ready.
    pub fn note_shell(&self) {
        self.own.get_or_init(|| self.members());
    }

    /// The processes that run beside the shell, less those of `earlier` and their descendants.
    pub fn processes_since(&self, earlier: &[Pid]) -> Vec<Pid> {
        let mut found = self.members();
        found.retain(|pid| !self.own.get().is_some_and(|own| own.contains(pid)));
        let line = |pid: Pid| {
            std::iter::successors(Some(pid), |pid| {
                process::parent(*pid).filter(|up| found.contains(up))
            })
        };
        let is_new = |pid: &Pid| {
            earlier.is_empty()
                || !line(*pid)
                    .take(found.len())
                    .any(|pid| earlier.contains(&pid))
        };
        found.iter().copied().filter(is_new).collect()
    }

    /// Ends the processes that are newer than `earlier`. An interrupt has reached them through the console.
    pub fn signal_since(&self, earlier: &[Pid], force: Force) {
        for pid in self
            .processes_since(earlier)
            .into_iter()
            .filter(|_| force != Force::Interrupt)
        {
            // SAFETY: a handle that is not null is this function's to own. The process may have ended already.
            unsafe {
                let process = OpenProcess(PROCESS_TERMINATE, 0, pid);
                if !process.is_null() {
                    TerminateProcess(
                        OwnedHandle::from_raw_handle(process).as_raw_handle(),
                        KILLED,
                    );
                }
            }
        }
    }

    pub fn interrupt_shell(&self) {
        // A console that takes no input is closed soon after.
        drop(self.write(b"\x03"));
    }

    pub fn hang_up(&self) {
        end_all(&self.job);
    }

    fn members(&self) -> Vec<Pid> {
        self.job
            .query_process_id_list()
            .unwrap_or_default()
            .into_iter()
            .map(|pid| pid as Pid)
            .collect()
    }
}

fn end_all(job: &Job) {
    // SAFETY: the job's handle is open for as long as `job` lives.
    unsafe { TerminateJobObject(job.handle() as _, HUNG_UP) };
}

/// Makes a named pipe for one reader, and writes its name at `path`. No write blocks.
pub fn make_pipe(path: &Path) -> io::Result<File> {
    let name = format!(
        "longarm-{:016x}",
        getrandom::u64().map_err(io::Error::other)?
    );
    std::fs::write(path, &name)?;
    let wide: Vec<u16> = format!("\\\\.\\pipe\\{name}\0").encode_utf16().collect();
    let (access, mode) = (
        PIPE_ACCESS_OUTBOUND | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_NOWAIT | PIPE_REJECT_REMOTE_CLIENTS,
    );
    // SAFETY: the name ends with a NUL, and a handle that is valid is this function's to own.
    unsafe {
        match CreateNamedPipeW(
            wide.as_ptr(),
            access,
            mode,
            1,
            128 * 1024,
            0,
            0,
            std::ptr::null(),
        ) {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            pipe => Ok(File::from_raw_handle(pipe)),
        }
    }
}
