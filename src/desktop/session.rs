//! What a tool can do during its turn on the desktop. Each method checks the call's permit first.

use super::backend::ScreenBackend;
use super::batch::Batch;
use super::capture::{self, Capture};
use super::geometry::{Display, Rect};
use super::job::Job;
use super::view::Subject;
use super::window::{self, Window, WindowAction, WindowId};
use super::{arrange, input, outline, permits};
use crate::failure::{Result, fail};
use crate::gate::{Effect, Permit};

/// One call's exclusive use of the desktop, limited to what its permit covers.
pub struct DesktopSession<'a> {
    job: Job<'a>,
    permit: Permit,
}

impl<'a> DesktopSession<'a> {
    pub(super) fn new(job: Job<'a>, permit: Permit) -> Self {
        Self { job, permit }
    }

    /// Captures `subject`, which is the main display by default, or a `region` of it.
    ///
    /// `region` is in pixels of the capture that `subject` would give or, with no subject, of the
    /// chat's latest capture.
    pub fn capture(&mut self, subject: Option<Subject>, region: Option<Rect>) -> Result<Capture> {
        permits::require_sensitive_read(&self.permit)?;
        capture::capture(&mut self.job, subject, region)
    }

    /// A window, which is the focused one by default, and its accessibility tree as text.
    pub fn outline(&mut self, id: Option<WindowId>) -> Result<(Window, String)> {
        permits::require_sensitive_read(&self.permit)?;
        let windows = self.job.screen.windows()?;
        let Some(id) = id.or_else(|| window::focused_id(&windows)) else {
            fail!(
                NotFound,
                "no window has the focus. Name one from window_list."
            );
        };
        let window = window::find_shown(&windows, id)?;
        let tree = self.job.screen.open_tree()?;
        let deadline = self.job.deadline;
        let text = outline::outline(&tree, window, &mut self.job.chat.references, deadline)?;
        Ok((window.clone(), text))
    }

    /// The displays, the main one first.
    pub fn displays(&self) -> Result<Vec<Display>> {
        permits::require_sensitive_read(&self.permit)?;
        self.job.screen.displays()
    }

    /// All windows, the frontmost first.
    pub fn windows(&self) -> Result<Vec<Window>> {
        permits::require_sensitive_read(&self.permit)?;
        self.job.screen.windows()
    }

    /// What this desktop leaves out of that list, as a sentence.
    pub fn window_list_limits(&self) -> Option<&'static str> {
        self.job.screen.window_list_limits()
    }

    pub fn window(&self, id: WindowId) -> Result<Window> {
        permits::require_window_lookup(&self.permit)?;
        window::find(&self.job.screen.windows()?, id).cloned()
    }

    /// Acts on a window, and gives it as it is afterwards, or `None` if it has gone.
    pub fn arrange(&mut self, window: &Window, action: WindowAction) -> Result<Option<Window>> {
        self.permit.require(&Effect::Arrange)?;
        let after = arrange::arrange(self.job.screen, window, action)?;
        // A batch that did not run is, if it is sent again, meant for the window now chosen.
        if action == WindowAction::Focus {
            self.job.chat.planned = None;
        }
        Ok(after)
    }

    /// Runs a batch of input, asking `is_allowed` before every event. If it `may_capture`, it gives
    /// a capture of the result.
    pub fn perform(
        &mut self,
        batch: &Batch,
        is_allowed: &dyn Fn() -> Result<()>,
        may_capture: bool,
    ) -> Result<Option<Capture>> {
        self.permit.require(&Effect::Operate)?;
        input::perform(&mut self.job, batch, is_allowed, may_capture)
    }
}
