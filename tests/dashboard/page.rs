//! The dashboard's tab, used as a person would: by real clicks and keys.

use std::ops::{Deref, DerefMut};

use crate::support::chrome::Tab;
use crate::support::*;

pub struct Page(Tab);

/// A place in the window, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    x: f64,
    y: f64,
}

impl Page {
    /// Wide enough for every part to be in sight. Returns once it has heard from the server.
    pub fn open(machine: &Machine) -> Self {
        let mut page = Self::other(machine, &machine.cli(&["dashboard"]));
        page.resize(1280);
        page.await_true("document.body.dataset.health === 'up'");
        page
    }

    /// The consent page, or any other.
    pub fn other(machine: &Machine, url: &str) -> Self {
        Self(Tab::open(machine, url))
    }

    pub fn resize(&mut self, width: u32) {
        let size =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", size);
        self.send(
            "Emulation.setFocusEmulationEnabled",
            json!({ "enabled": true }),
        );
    }

    #[track_caller]
    pub fn await_true(&mut self, script: &str) {
        until(script, || self.evaluate(script) == true);
    }

    /// All the text of an element, in sight or not.
    pub fn text(&mut self, id: &str) -> String {
        let text = self.evaluate(&format!("{}.textContent", element(id)));
        text.as_str().unwrap().to_owned()
    }

    /// The middle of a control, once it is in sight and enabled.
    #[track_caller]
    pub fn middle_of(&mut self, id: &str) -> Point {
        let script = format!(
            "(control => {{
                const {{ x, y, width, height }} = control.getBoundingClientRect();
                const middle = [x + width / 2, y + height / 2];
                const isHit = control.contains(document.elementFromPoint(...middle));
                return isHit && !control.disabled && middle;
            }})({})",
            element(id)
        );
        eventually(&format!("#{id} can be clicked"), || {
            let middle = self.evaluate(&script);
            Some(Point {
                x: middle[0].as_f64()?,
                y: middle[1].as_f64()?,
            })
        })
    }

    #[track_caller]
    pub fn hover(&mut self, id: &str) -> Point {
        let point = self.middle_of(id);
        self.mouse("mouseMoved", point, 0);
        point
    }

    /// Moves the pointer to the page's corner, where there is no list.
    pub fn look_away(&mut self) {
        self.mouse("mouseMoved", Point { x: 2.0, y: 2.0 }, 0);
    }

    #[track_caller]
    pub fn click(&mut self, id: &str) -> Point {
        let point = self.hover(id);
        self.click_at(point, 1);
        point
    }

    /// `count` is 2 for the second click of a double click.
    pub fn click_at(&mut self, point: Point, count: u32) {
        self.mouse("mousePressed", point, count);
        self.mouse("mouseReleased", point, count);
    }

    #[track_caller]
    pub fn type_into(&mut self, id: &str, text: &str) {
        let field = element(id);
        self.await_true(&format!(
            "{field}.focus(), document.activeElement === {field}"
        ));
        self.send("Input.insertText", json!({ "text": text }));
    }

    /// Long enough for the page's own timers to have done whatever they are going to do. Only a
    /// test that something does not happen needs this.
    pub fn pass_time(&mut self) {
        let pause = "new Promise((resolve) => setTimeout(resolve, 3200))";
        self.send(
            "Runtime.evaluate",
            json!({ "expression": pause, "awaitPromise": true }),
        );
    }

    /// Nothing is cut off at the side, or needs scrolling that way.
    #[track_caller]
    pub fn assert_fits(&mut self, width: u32) {
        let script = format!(
            "[...document.querySelectorAll('body, aside, .scroller')]
                .filter((part) => part.scrollWidth > Math.min(part.clientWidth, {width}))
                .map((part) => part.id)"
        );
        assert_eq!(self.evaluate(&script), json!([]));
    }

    fn mouse(&mut self, kind: &str, point: Point, count: u32) {
        let button = if count == 0 { "none" } else { "left" };
        let event = json!({
            "type": kind, "x": point.x, "y": point.y, "button": button, "clickCount": count,
        });
        self.send("Input.dispatchMouseEvent", event);
    }
}

/// A script for the element with this id.
pub fn element(id: &str) -> String {
    format!("document.getElementById({})", json!(id))
}

impl Deref for Page {
    type Target = Tab;

    fn deref(&self) -> &Tab {
        &self.0
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Tab {
        &mut self.0
    }
}
