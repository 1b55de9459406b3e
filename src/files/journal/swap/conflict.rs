//! The error by which a swap says that someone else got there first.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::failure::{Failure, failure};

/// A path that is no longer as it was when the change was planned.
#[derive(Debug)]
struct Changed(PathBuf);

impl fmt::Display for Changed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.0.display();
        write!(formatter, "another program has just changed {path}")
    }
}

impl std::error::Error for Changed {}

pub fn changed(real: &Path) -> io::Error {
    io::Error::other(Changed(real.to_owned()))
}

/// As [`Failure::io`], except that an error from [`changed`] is a conflict.
pub fn to_failure(verb: &str, real: &Path, error: &io::Error) -> Failure {
    if error.get_ref().is_some_and(|cause| cause.is::<Changed>()) {
        return failure!(Conflict, "{error}. Read it again.");
    }
    Failure::io(verb, real, error)
}
