//! Shells are not ported to Windows: no terminal can be opened, so none of the methods can be reached.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Force, InputMode, Read, Stance};
use crate::process::Pid;

pub struct Pty {
    pub path: PathBuf,
    never: Infallible,
}

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "this version of Longarm has no shells on Windows; it has them in WSL2")
}

pub fn make_pipe(_: &Path) -> io::Result<File> {
    Err(unsupported())
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        Err(unsupported())
    }

    pub fn spawn(
        &self,
        _: Vec<OsString>,
        _: &BTreeMap<OsString, OsString>,
        _: &Path,
        _: &Path,
    ) -> io::Result<fn() -> i32> {
        match self.never {}
    }

    pub fn read(&self, _: &mut [u8], _: Option<Duration>) -> Read {
        match self.never {}
    }

    pub fn give_way(&self) {
        match self.never {}
    }

    pub fn write(&self, _: &[u8]) -> io::Result<usize> {
        match self.never {}
    }

    pub fn fit_to_line_buffer(&self, _: Vec<u8>) -> Vec<u8> {
        match self.never {}
    }

    pub fn reset(&self) -> io::Result<()> {
        match self.never {}
    }

    pub fn input_mode(&self) -> InputMode {
        match self.never {}
    }

    pub fn stance(&self) -> Stance {
        match self.never {}
    }

    pub fn note_shell(&self) {
        match self.never {}
    }

    pub fn processes_since(&self, _: &[Pid]) -> Vec<Pid> {
        match self.never {}
    }

    pub fn signal_since(&self, _: &[Pid], _: Force) {
        match self.never {}
    }

    pub fn interrupt_shell(&self) {
        match self.never {}
    }

    pub fn hang_up(&self) {
        match self.never {}
    }
}
