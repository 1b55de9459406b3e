//! An element of an accessibility tree, as every system describes it.

use crate::text;

/// How many of one element's children are read.
pub const MAX_CHILDREN: usize = 1000;
/// How many characters of a name or a value are shown.
pub const VALUE_LIMIT: usize = 500;

/// An element that is on screen. `H` is the system's handle for an element.
pub struct Element<H> {
    /// The same for as long as the element lives.
    pub identity: String,
    pub role: String,
    pub name: String,
    /// Never a password.
    pub value: Option<String>,
    pub states: Vec<ElementState>,
    /// At most [`MAX_CHILDREN`].
    pub children: Vec<H>,
}

/// A state of an element that an outline mentions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementState {
    Checked,
    Expanded,
    Focused,
    #[cfg(target_os = "linux")]
    Pressed,
    Selected,
    Disabled,
    /// Its value was not read, since it may be a password.
    #[cfg(target_os = "linux")]
    Withheld,
}

impl<H> Element<H> {
    /// The role and the name, as in `button "Save"`.
    pub fn caption(&self) -> String {
        match self.name.trim() {
            "" => self.role.clone(),
            name => format!("{} {}", self.role, text::quoted(name, VALUE_LIMIT)),
        }
    }
}

impl ElementState {
    /// The states that are paired with `true`.
    pub fn those_set(flags: &[(Self, bool)]) -> Vec<Self> {
        let set = flags.iter().filter(|(_, is_set)| *is_set);
        set.map(|(state, _)| *state).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Checked => "checked",
            Self::Expanded => "expanded",
            Self::Focused => "focused",
            #[cfg(target_os = "linux")]
            Self::Pressed => "pressed",
            Self::Selected => "selected",
            Self::Disabled => "disabled",
            #[cfg(target_os = "linux")]
            Self::Withheld => "value-withheld",
        }
    }
}
