//! A safe wrapper for one element of the Accessibility API.

use std::ptr::NonNull;
use std::time::Duration;

use objc2_application_services::{AXError, AXUIElement, AXValue, AXValueType};
use objc2_core_foundation::{
    CFArray, CFBoolean, CFHash, CFRetained, CFString, CFType, CGPoint, CGSize, ConcreteType,
};

use crate::desktop::geometry::Rect;
use crate::desktop::window::WindowId;
use crate::process::Pid;

/// How long a program has to answer one question.
pub const TIMEOUT: Duration = Duration::from_secs(1);

#[link(name = "ApplicationServices", kind = "framework")]
unsafe extern "C" {
    /// The only link between an element and its window's number. Window managers for macOS all rely
    /// on it.
    fn _AXUIElementGetWindow(element: &AXUIElement, number: &mut u32) -> AXError;
}

/// A program, a window or a control. An attribute that cannot be read gives `None`. A change is
/// only a request, so the caller looks at what came of it.
#[derive(Clone)]
pub struct ElementHandle(CFRetained<AXUIElement>);

impl ElementHandle {
    /// The element that stands for the whole desktop.
    pub fn system_wide() -> Self {
        // SAFETY: takes no arguments.
        let element = unsafe { AXUIElement::new_system_wide() };
        // A timeout on this element holds for all, so that a hung program holds up little.
        // SAFETY: takes a number.
        unsafe { element.set_messaging_timeout(TIMEOUT.as_secs_f32()) };
        Self(element)
    }

    pub fn application(pid: Pid) -> Self {
        // SAFETY: takes a number.
        Self(unsafe { AXUIElement::new_application(pid.cast_signed()) })
    }

    pub fn identity(&self) -> usize {
        CFHash(Some(&self.0))
    }

    /// The id of the window that this element is.
    pub fn window_id(&self) -> Option<WindowId> {
        let mut number = 0_u32;
        // SAFETY: writes one number.
        let status = unsafe { _AXUIElementGetWindow(&self.0, &mut number) };
        (status == AXError::Success).then_some(WindowId(number.into()))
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

    /// `None` for an empty text too.
    pub fn text(&self, attribute: &str) -> Option<String> {
        let text = self.get::<CFString>(attribute)?.to_string();
        (!text.is_empty()).then_some(text)
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.text("AXRole").as_deref() == Some(role)
    }

    pub fn flag(&self, attribute: &str) -> Option<bool> {
        self.get::<CFBoolean>(attribute).map(|flag| flag.as_bool())
    }

    /// Whether the element has this flag, and it is on.
    pub fn is_set(&self, attribute: &str) -> bool {
        self.flag(attribute) == Some(true)
    }

    pub fn element(&self, attribute: &str) -> Option<Self> {
        self.get(attribute).map(Self)
    }

    /// The program is asked for no more than `limit`, since listing all of a long table would
    /// outlast the timeout.
    pub fn elements(&self, attribute: &str, limit: usize) -> Vec<Self> {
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
        let mut origin = CGPoint::ZERO;
        let value = self.get::<AXValue>("AXPosition")?;
        // SAFETY: the pointer is to the type that is named beside it.
        if !unsafe { value.value(AXValueType::CGPoint, NonNull::from(&mut origin).cast()) } {
            return None;
        }
        let mut size = CGSize::ZERO;
        let value = self.get::<AXValue>("AXSize")?;
        // SAFETY: the pointer is to the type that is named beside it.
        if !unsafe { value.value(AXValueType::CGSize, NonNull::from(&mut size).cast()) } {
            return None;
        }
        Some(Rect {
            x: origin.x as i32,
            y: origin.y as i32,
            width: size.width as i32,
            height: size.height as i32,
        })
    }

    pub fn set_bounds(&self, bounds: Rect) {
        let origin = CGPoint::new(bounds.x.into(), bounds.y.into());
        // SAFETY: the pointer is to the type that is named beside it.
        let origin = unsafe { AXValue::new(AXValueType::CGPoint, NonNull::from(&origin).cast()) };
        let size = CGSize::new(bounds.width.into(), bounds.height.into());
        // SAFETY: the pointer is to the type that is named beside it.
        let size = unsafe { AXValue::new(AXValueType::CGSize, NonNull::from(&size).cast()) };
        let (Some(origin), Some(size)) = (origin, size) else {
            return;
        };
        // A size is cut to fit the window's display, so it is set on both sides of the move.
        self.set("AXSize", &size);
        self.set("AXPosition", &origin);
        self.set("AXSize", &size);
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
