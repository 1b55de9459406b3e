//! The refs, such as `e12`, by which a chat names the elements that it has seen in outlines.

use std::collections::HashMap;

use super::window::WindowId;

const MAX_REFERENCES: usize = 12_000;

/// One chat's refs. An element keeps its number for as long as it keeps its role and name, and a
/// number is never used for another. `H` is the system's handle for an element.
pub struct References<H> {
    last_number: u64,
    numbers: HashMap<ElementKey, u64>,
    referents: HashMap<u64, Referent<H>>,
}

/// The element that a ref stands for.
pub struct Referent<H> {
    pub handle: H,
    pub window: WindowId,
    /// The element's role and name, as the chat saw them.
    pub caption: String,
}

#[derive(PartialEq, Eq, Hash)]
struct ElementKey {
    identity: String,
    caption: String,
}

impl<H> References<H> {
    pub fn get(&self, number: u64) -> Option<&Referent<H>> {
        self.referents.get(&number)
    }

    /// Gives the element's number, which is a new one unless it has been seen before.
    pub fn assign(&mut self, identity: String, referent: Referent<H>) -> u64 {
        let caption = referent.caption.clone();
        let entry = self.numbers.entry(ElementKey { identity, caption });
        let number = *entry.or_insert(self.last_number + 1);
        self.last_number = self.last_number.max(number);
        self.referents.insert(number, referent);
        number
    }

    /// Forgets every ref if `count` more would be too many.
    pub fn make_room(&mut self, count: usize) {
        if self.referents.len() + count > MAX_REFERENCES {
            self.numbers.clear();
            self.referents.clear();
        }
    }
}

// A derived one would need a default handle.
impl<H> Default for References<H> {
    fn default() -> Self {
        Self {
            last_number: 0,
            numbers: HashMap::new(),
            referents: HashMap::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assign(references: &mut References<()>, caption: &str) -> u64 {
        let referent = Referent {
            handle: (),
            window: WindowId(1),
            caption: caption.to_owned(),
        };
        references.assign("the same element".to_owned(), referent)
    }

    #[test]
    fn an_element_keeps_its_ref_until_it_is_renamed() {
        let mut references = References::default();
        let numbers = ["Play", "Play", "Pause"].map(|name| assign(&mut references, name));
        assert_eq!(numbers, [1, 1, 2]);
    }

    #[test]
    fn a_forgotten_number_is_not_used_again() {
        let mut references = References::default();
        let forgotten = assign(&mut references, "Save");
        references.make_room(MAX_REFERENCES);
        assign(&mut references, "Delete");
        assert!(references.get(forgotten).is_none());
    }
}
