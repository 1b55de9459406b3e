//! The steps that a call can take in the browser, and the effects that each needs.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::tab::Viewport;
use crate::chrome::{Chord, ClickKind, Point};
use crate::failure::Result;
use crate::gate::{Effect, Permit, Site};
use crate::web;

/// One thing to do in a tab. A `u64` is an element's reference: the 12 of `e12` in a snapshot.
pub enum Step {
    Open(Url),
    NewTab(Option<Url>),
    CloseTab,
    /// Goes this many pages forward in the tab's history, or back if negative.
    Go(i64),
    Reload,
    Resize(Viewport),
    Click(Target, ClickKind),
    Hover(Target),
    Drag {
        from: Target,
        to: Target,
    },
    /// Replaces a field's content. With no field, the text goes in at the cursor.
    Type(Option<u64>, String),
    Press(Option<u64>, Chord),
    Select(u64, String),
    /// With an element and no direction, brings the element into view.
    Scroll(Option<u64>, Option<Direction>),
    Upload(u64, Vec<Upload>),
    /// Waits for some text to show, or else for the whole time.
    Wait(Option<String>, Duration),
    Dialog {
        accept: bool,
        text: Option<String>,
    },
    Evaluate(Option<u64>, String),
}

/// Where the mouse is to go.
#[derive(Clone, Copy)]
pub enum Target {
    Element(u64),
    /// Of the tab's latest screenshot, or else of its viewport.
    Pixel(Point),
}

/// Which way to scroll.
#[derive(Clone, Copy)]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

/// A file to give to a page, already opened under the file policy.
pub struct Upload {
    pub path: PathBuf,
    pub file: File,
}

impl Step {
    /// The element that the step acts on.
    pub fn reference(&self) -> Option<u64> {
        match self {
            Self::Click(Target::Element(reference), _)
            | Self::Hover(Target::Element(reference))
            | Self::Drag {
                from: Target::Element(reference),
                ..
            }
            | Self::Select(reference, _)
            | Self::Upload(reference, _) => Some(*reference),
            Self::Type(reference, _)
            | Self::Press(reference, _)
            | Self::Scroll(reference, _)
            | Self::Evaluate(reference, _) => *reference,
            _ => None,
        }
    }

    pub(super) fn check_permit(&self, permit: &Permit) -> Result<()> {
        permit.require(&Effect::Browse)?;
        if let Self::Open(url) | Self::NewTab(Some(url)) = self {
            permit.require_any(
                "opening an address in the browser",
                |effect| matches!(effect, Effect::Contact(site) if is_site_of(site, url)),
            )?;
        }
        Ok(())
    }
}

/// Compares host and port. The zone is the allowlist's to check, when the name is looked up.
pub fn is_site_of(site: &Site, url: &Url) -> bool {
    let wanted = web::public_site(url);
    site.host == wanted.host && site.port == wanted.port
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Zone;

    #[test]
    fn a_step_needs_a_permit_to_browse() {
        let permit = Permit::for_tests(&[]);
        assert!(Step::Reload.check_permit(&permit).is_err());
    }

    #[test]
    fn only_an_address_that_was_passed_can_be_opened() {
        let site = Site {
            host: "localhost".to_owned(),
            port: 3000,
            zone: Zone::Local,
        };
        let permit = Permit::for_tests(&[Effect::Browse, Effect::Contact(site)]);
        let open = |url: &str| Step::Open(Url::parse(url).unwrap()).check_permit(&permit);
        assert!(open("http://localhost:3000/page").is_ok());
        assert!(open("http://localhost:3001/").is_err());
        assert!(open("http://other.localhost:3000/").is_err());
    }
}
