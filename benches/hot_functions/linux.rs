//! Finding which functions of a program run, in all the processes that it starts.
//!
//! Each function gets a breakpoint, which is taken out when it is first reached. A sampling
//! profiler would miss most of them, and Valgrind cannot follow a process into a sandbox.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use libc::{c_int, c_long, c_uint, pid_t};

const BREAKPOINT: u8 = 0xcc;
const INSTRUCTION_POINTER: u64 = libc::RIP as u64 * 8;
const OPTIONS: c_int = libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_EXITKILL;

/// It must stay on one thread.
pub struct Tracer {
    inode: u64,
    /// By their distance from where the program is loaded.
    functions: BTreeMap<u64, Function>,
}

struct Function {
    name: String,
    first_byte: u8,
}

impl Tracer {
    pub fn new(program: &str) -> Self {
        let listing = Command::new("nm").arg(program).output().unwrap().stdout;
        let mut functions = BTreeMap::new();
        for line in String::from_utf8(listing).unwrap().lines() {
            if let [address, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
                let function = Function {
                    name: name.to_owned(),
                    first_byte: 0,
                };
                functions.insert(u64::from_str_radix(address, 16).unwrap(), function);
            }
        }
        assert!(
            !functions.is_empty(),
            "the program has no symbols; set CARGO_PROFILE_RELEASE_STRIP=false"
        );
        let inode = fs::metadata(program).unwrap().ino();
        Self { inode, functions }
    }

    pub fn spawn(&self, command: &mut Command) -> Child {
        let ask_to_be_traced = || {
            ptrace(libc::PTRACE_TRACEME, 0, 0, 0);
            Ok(())
        };
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(ask_to_be_traced) };
        command.spawn().unwrap()
    }

    /// Returns once all the processes have ended.
    pub fn functions_run(mut self) -> BTreeSet<String> {
        let (first, _) = next_stop().unwrap();
        ptrace(libc::PTRACE_SETOPTIONS, first, 0, OPTIONS as u64);
        self.set_breakpoints(first);
        ptrace(libc::PTRACE_CONT, first, 0, 0);

        let mut names = BTreeSet::new();
        while let Some((pid, status)) = next_stop() {
            let mut signal = 0;
            match (status >> 16, libc::WSTOPSIG(status)) {
                (libc::PTRACE_EVENT_EXEC, _) => self.set_breakpoints(pid),
                (0, libc::SIGTRAP) => names.extend(self.clear_breakpoint(pid)),
                // A new thread or process begins with SIGSTOP.
                (0, other) if other != libc::SIGSTOP => signal = other as u64,
                _ => {}
            }
            ptrace(libc::PTRACE_CONT, pid, 0, signal);
        }
        names
    }

    fn set_breakpoints(&mut self, pid: pid_t) {
        if fs::metadata(format!("/proc/{pid}/exe")).unwrap().ino() != self.inode {
            return;
        }
        let base = load_address(pid).unwrap();
        let path = format!("/proc/{pid}/mem");
        let memory = File::options().read(true).write(true).open(path).unwrap();
        for (offset, function) in &mut self.functions {
            let first_byte = std::slice::from_mut(&mut function.first_byte);
            memory.read_exact_at(first_byte, base + offset).unwrap();
            memory.write_all_at(&[BREAKPOINT], base + offset).unwrap();
        }
    }

    /// Gives the function's name, unless the process has just been killed.
    fn clear_breakpoint(&self, pid: pid_t) -> Option<String> {
        let after = ptrace(libc::PTRACE_PEEKUSER, pid, INSTRUCTION_POINTER, 0) as u64;
        let address = after.checked_sub(1)?;
        let offset = address.checked_sub(load_address(pid)?)?;
        let function = self.functions.get(&offset)?;
        let word = ptrace(libc::PTRACE_PEEKTEXT, pid, address, 0) as u64;
        let restored = (word & !0xff) | u64::from(function.first_byte);
        ptrace(libc::PTRACE_POKETEXT, pid, address, restored);
        ptrace(libc::PTRACE_POKEUSER, pid, INSTRUCTION_POINTER, address);
        Some(function.name.clone())
    }
}

/// A program is the first thing in its process's map.
fn load_address(pid: pid_t) -> Option<u64> {
    let map = fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
    u64::from_str_radix(map.split_once('-')?.0, 16).ok()
}

/// The next traced thread that stops, with its status. `None` once there are none left.
fn next_stop() -> Option<(pid_t, c_int)> {
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD) };
        if pid < 0 {
            return None;
        }
        if libc::WIFSTOPPED(status) {
            return Some((pid, status));
        }
    }
}

fn ptrace(request: c_uint, pid: pid_t, address: u64, data: u64) -> c_long {
    // SAFETY: none of the requests made here touches this process's memory.
    unsafe { libc::ptrace(request, pid, address, data) }
}
