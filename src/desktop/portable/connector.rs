//! Connecting on a system that has one desktop, and needs nothing kept between jobs.

use std::path::Path;

use crate::desktop::backend::ConnectorBackend;
use crate::desktop::platform::Screen;
use crate::failure::Result;

/// Opens the screen afresh for each job.
pub struct Connector;

impl ConnectorBackend for Connector {
    type Screen = Screen;

    fn new(_state: &Path) -> Self {
        Self
    }

    fn connect(&mut self) -> Result<Screen> {
        Screen::open()
    }
}
