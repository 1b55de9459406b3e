//! A safe hold on one element of the Accessibility API.

use std::ptr::NonNull;
use std::time::Duration;

use objc2_application_services::{AXError, AXUIElement, AXValue, AXValueType};
use objc2_core_foundation::{
    CFArray, CFBoolean, CFHash, CFRetained, CFString, CFType, CGPoint, CGSize, ConcreteType,
};

use crate::desktop::geometry::Rect;
use crate::process::Pid;

/// How long a program has to answer one question.
pub const TIMEOUT: Duration = Duration::from_secs(1);

#[link(name = "ApplicationServices", kind = "framework")]
unsafe extern "C" {
    /// The only link between an element and its window's number. Window managers for macOS all rely on it.
    fn _AXUIElementGetWindow(element: &AXUIElement, number: &mut u32) -> AXError;
}

#[derive(Clone)]
pub struct Handle(CFRetained<AXUIElement>);

impl Handle {
    pub fn everything() -> Self {
        // SAFETY: takes no arguments. A timeout on this element holds for all, so a hung program holds up little.
        unsafe {
            let everything = AXUIElement::new_system_wide();
            everything.set_messaging_timeout(TIMEOUT.as_secs_f32());
            Self(everything)
        }
    }

    pub fn application(pid: Pid) -> Self {
        // SAFETY: takes a number.
        Self(unsafe { AXUIElement::new_application(pid.cast_signed()) })
    }

    pub fn identity(&self) -> usize {
        CFHash(Some(&self.0))
    }

    pub fn window_number(&self) -> Option<u64> {
        let mut number = 0;
        // SAFETY: writes one number.
        (unsafe { _AXUIElementGetWindow(&self.0, &mut number) } == AXError::Success)
            .then_some(number.into())
    }

    pub fn get<T: ConcreteType>(&self, attribute: &str) -> Option<CFRetained<T>> {
        let mut value: *const CFType = std::ptr::null();
        // SAFETY: the call leaves the pointer null, or hands over a value that it has retained.
        let value = unsafe {
            self.0
                .copy_attribute_value(&CFString::from_str(attribute), NonNull::from(&mut value));
            CFRetained::from_raw(NonNull::new(value.cast_mut())?)
        };
        value.downcast().ok()
    }

    pub fn text(&self, attribute: &str) -> Option<String> {
        self.get::<CFString>(attribute)
            .map(|text| text.to_string())
            .filter(|text| !text.is_empty())
    }

    pub fn flag(&self, attribute: &str) -> Option<bool> {
        self.get::<CFBoolean>(attribute).map(|flag| flag.as_bool())
    }

    pub fn one(&self, attribute: &str) -> Option<Self> {
        self.get(attribute).map(Self)
    }

    /// The program is asked for no more than `limit`, since listing all of a long table would outlast the timeout.
    pub fn many(&self, attribute: &str, limit: usize) -> Vec<Self> {
        let mut array: *const CFArray = std::ptr::null();
        // SAFETY: the call leaves the pointer null, or hands over an array that it has retained.
        let array = unsafe {
            self.0.copy_attribute_values(
                &CFString::from_str(attribute),
                0,
                limit as _,
                NonNull::from(&mut array),
            );
            NonNull::new(array.cast_mut()).map(|array| CFRetained::from_raw(array))
        };
        let Some(array) = array else {
            return Vec::new();
        };
        // SAFETY: an attribute's array holds Core Foundation values.
        let items = unsafe { array.cast_unchecked::<CFType>() };
        items
            .iter()
            .filter_map(|item| item.downcast().ok().map(Self))
            .collect()
    }

    pub fn bounds(&self) -> Option<Rect> {
        let (mut origin, mut size) = (CGPoint::ZERO, CGSize::ZERO);
        // SAFETY: each pointer is to the type that is named beside it.
        let is_read = unsafe {
            self.get::<AXValue>("AXPosition")?
                .value(AXValueType::CGPoint, NonNull::from(&mut origin).cast())
                && self
                    .get::<AXValue>("AXSize")?
                    .value(AXValueType::CGSize, NonNull::from(&mut size).cast())
        };
        let [x, y, width, height] =
            [origin.x, origin.y, size.width, size.height].map(|points| points as i32);
        is_read.then_some(Rect {
            x,
            y,
            width,
            height,
        })
    }

    /// Like the other changes, this is a request; the caller looks at what came of it.
    pub fn set_bounds(&self, bounds: Rect) {
        let (origin, size) = (
            CGPoint::new(bounds.x.into(), bounds.y.into()),
            CGSize::new(bounds.width.into(), bounds.height.into()),
        );
        // SAFETY: each pointer is to the type that is named beside it.
        let (origin, size) = unsafe {
            (
                AXValue::new(AXValueType::CGPoint, NonNull::from(&origin).cast()),
                AXValue::new(AXValueType::CGSize, NonNull::from(&size).cast()),
            )
        };
        // A size is cut to fit the display that the window is on, so it is set on both sides of the move.
        for (attribute, value) in [
            ("AXSize", &size),
            ("AXPosition", &origin),
            ("AXSize", &size),
        ] {
            value.iter().for_each(|value| self.set(attribute, value));
        }
    }

    pub fn set_flag(&self, attribute: &str, is_on: bool) {
        self.set(attribute, CFBoolean::new(is_on));
    }

    pub fn perform(&self, action: &str) {
        // SAFETY: takes a string.
        unsafe { self.0.perform_action(&CFString::from_str(action)) };
    }

    fn set(&self, attribute: &str, value: &CFType) {
        // SAFETY: a value of the wrong type is refused.
        unsafe {
            self.0
                .set_attribute_value(&CFString::from_str(attribute), value)
        };
    }
}
