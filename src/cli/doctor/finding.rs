//! The outcomes of the doctor's checks, and printing them.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::terminal::print;
use crate::config::{self, Home};
use crate::redact::Redactor;

/// The outcome of a check that did not fail.
pub enum Finding {
    Works(String),
    /// Not there or not wanted, which is no fault.
    Off(String),
    /// No fault, but likely to surprise the owner.
    Note(String),
}

/// Prints each outcome as it comes, without secrets, and counts the failures.
pub struct Findings {
    failures: usize,
    redactor: Redactor,
}

impl Finding {
    pub fn works(detail: &str) -> Self {
        Self::Works(detail.to_owned())
    }

    pub fn off(detail: &str) -> Self {
        Self::Off(detail.to_owned())
    }
}

impl Findings {
    pub fn new(home: &Home) -> Self {
        Self {
            failures: 0,
            redactor: Redactor::new(config::written_secrets(home)),
        }
    }

    pub fn add(&mut self, check: &str, outcome: Result<Finding>) -> Result<()> {
        if outcome.is_err() {
            self.failures += 1;
        }
        let (verdict, detail) = match outcome {
            Ok(Finding::Works(detail)) => ("ok", detail),
            Ok(Finding::Off(detail)) => ("off", detail),
            Ok(Finding::Note(detail)) => ("note", detail),
            Err(error) => ("FAILED", format!("{error:#}")),
        };
        self.print(&format!("{verdict:<7}{check:<11}{detail}"))
    }

    pub fn print(&self, text: &str) -> Result<()> {
        print(&self.redactor.redact(text))
    }

    pub fn print_summary(&self) -> Result<()> {
        match self.failures {
            0 => print("Nothing failed."),
            count => print(&format!("{count} of the checks failed.")),
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        match self.failures {
            0 => ExitCode::SUCCESS,
            _ => ExitCode::FAILURE,
        }
    }
}
