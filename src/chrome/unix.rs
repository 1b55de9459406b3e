//! Chrome on Linux and macOS.

use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::process::Command;

use command_fds::{CommandFdExt, FdMapping};
use tokio::process::Child;

use super::system::System;
use crate::config::user_home;

/// The system that this build is for.
pub struct Native;

impl System for Native {
    fn usual_programs() -> Vec<PathBuf> {
        let folders = [
            PathBuf::from("/Applications"),
            user_home().join("Applications"),
        ];
        let mut programs = Vec::new();
        for name in ["Google Chrome", "Chromium", "Microsoft Edge"] {
            let in_bundle = format!("{name}.app/Contents/MacOS/{name}");
            programs.extend(folders.iter().map(|folder| folder.join(&in_bundle)));
        }
        programs.push(PathBuf::from("/opt/google/chrome/chrome"));
        programs
    }

    fn user_data_folder(program: &str) -> PathBuf {
        let (on_macos, on_linux) = if program.contains("chromium") {
            ("Chromium", "chromium")
        } else if program.contains("edge") {
            ("Microsoft Edge", "microsoft-edge")
        } else {
            ("Google/Chrome", "google-chrome")
        };
        let home = user_home();
        if cfg!(target_os = "macos") {
            return home.join("Library/Application Support").join(on_macos);
        }
        let config =
            std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        config.join(on_linux)
    }

    fn needs_no_sandbox() -> bool {
        rustix::process::geteuid().is_root()
    }

    #[allow(unsafe_code)]
    fn keep_no_big_blocks() {
        // glibc raises these limits with each big block that is freed, and `malloc_trim` cannot
        // reach what each thread's heap then keeps. Limits that were set stay as they are.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: It takes no pointer, and sets numbers that the allocator itself changes in use.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
        }
    }

    #[allow(unsafe_code)]
    fn release_memory() {
        // The other allocators do it by themselves.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: It takes no pointer, locks the heaps, and touches only memory that is free.
        unsafe {
            libc::malloc_trim(0);
        }
    }

    /// Chrome expects the pipes as descriptors 3 and 4.
    fn spawn_with_pipes(
        mut command: Command,
        input: PipeReader,
        output: PipeWriter,
    ) -> io::Result<Child> {
        let pipes = vec![
            FdMapping {
                parent_fd: input.into(),
                child_fd: 3,
            },
            FdMapping {
                parent_fd: output.into(),
                child_fd: 4,
            },
        ];
        command.fd_mappings(pipes).map_err(io::Error::other)?;
        // Ctrl-C in the server's terminal must not reach Chrome before it has saved its cookies.
        crate::process::detach(&mut command);
        tokio::process::Command::from(command).spawn()
    }
}
