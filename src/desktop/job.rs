//! What a job on the desktop's thread works with.

use std::time::Instant;

use super::batch::Batch;
use super::platform::{ElementHandle, Screen};
use super::references::References;
use super::view::CaptureView;
use super::window::Window;

/// One turn on the desktop's thread, on behalf of one chat.
pub struct Job<'a> {
    pub screen: &'a Screen,
    pub chat: &'a mut ChatState,
    pub deadline: Instant,
}

/// What one chat knows of the desktop, which is kept between its jobs.
#[derive(Default)]
pub struct ChatState {
    /// The chat's coordinates are pixels of this capture.
    pub latest_view: Option<CaptureView>,
    pub references: References<ElementHandle>,
    pub planned: Option<PlannedBatch>,
}

/// A batch that was checked and has not run.
pub struct PlannedBatch {
    pub batch: Batch,
    /// The window that had the focus when the batch was first checked.
    pub focused: Option<Window>,
    /// Whether it was checked more than once, as it is before and after an approval.
    pub has_waited: bool,
}
