//! The proof that a call passed the gate, and of what it passed with.
//!
//! Every function that acts takes a [`Permit`] and checks it against what it is about to do. A tool
//! that declared one effect and attempts another fails there, before anything happens.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::{Effect, is_within};
use crate::failure::{Failure, Result};

/// Proof that these effects were allowed, and are in the audit log.
#[derive(Clone, Debug)]
pub struct Permit {
    effects: Arc<HashSet<Effect>>,
}

impl Permit {
    pub(super) fn issue(effects: &[Effect]) -> Self {
        Self {
            effects: Arc::new(effects.iter().cloned().collect()),
        }
    }

    /// This permit with further effects.
    pub(super) fn extended(&self, further: &[Effect]) -> Self {
        Self {
            effects: Arc::new(self.effects.iter().chain(further).cloned().collect()),
        }
    }

    #[cfg(test)]
    pub fn for_tests(effects: &[Effect]) -> Self {
        Self::issue(effects)
    }

    pub fn covers(&self, effect: &Effect) -> bool {
        self.effects.contains(effect)
    }

    /// Fails unless exactly this effect was passed.
    pub fn require(&self, effect: &Effect) -> Result<()> {
        if self.covers(effect) {
            Ok(())
        } else {
            Err(not_passed(effect))
        }
    }

    /// Fails unless some effect that was passed `matches`. `action` names what was attempted, for
    /// the log.
    pub fn require_any(&self, action: &str, matches: impl Fn(&Effect) -> bool) -> Result<()> {
        if self.effects.iter().any(matches) {
            Ok(())
        } else {
            Err(not_passed(action))
        }
    }

    /// A read of a folder covers all below it.
    pub fn require_read(&self, path: &Path) -> Result<()> {
        self.require_any("a read", |effect| match effect {
            Effect::Read(root) => is_within(path, root),
            // A project's instructions and skills may be above its folder. The scope still judges
            // each file.
            Effect::Enter(_) | Effect::ReadSkills(_) => true,
            _ => false,
        })
    }
}

fn not_passed(action: impl std::fmt::Display) -> Failure {
    tracing::error!("a tool attempted what the gate had not passed: {action}");
    Failure::own_fault()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Confinement;

    #[test]
    fn a_permit_for_a_sandboxed_command_runs_no_other() {
        let command = |text: &str, confinement| Effect::Command(text.to_owned(), confinement);
        let permit = Permit::issue(&[command("ls", Confinement::Sandboxed)]);
        assert!(
            permit
                .require(&command("ls", Confinement::Sandboxed))
                .is_ok()
        );
        assert!(
            permit
                .require(&command("ls", Confinement::Escaping))
                .is_err()
        );
        assert!(
            permit
                .require(&command("rm", Confinement::Sandboxed))
                .is_err()
        );
    }

    #[test]
    fn a_permit_to_read_a_folder_covers_only_what_is_below_it() {
        let permit = Permit::issue(&[Effect::Read("/work/src".into())]);
        assert!(permit.require_read(Path::new("/work/src/main.rs")).is_ok());
        assert!(permit.require_read(Path::new("/work/srcs")).is_err());
        assert!(permit.require(&Effect::Write("/work/src".into())).is_err());
    }
}
