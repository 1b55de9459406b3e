//! The one-time code by which the owner consents.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::secret::digest;
use crate::clock::age;

/// 32 symbols, none of which looks like another.
const ALPHABET: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const LIFETIME: Duration = Duration::from_secs(10 * 60);
const GUESSES: u8 = 5;

/// A code that was given out, and how many more tries it allows.
#[derive(Serialize, Deserialize)]
pub struct Pairing {
    digest: String,
    made: Timestamp,
    guesses_left: u8,
}

impl Pairing {
    /// Also gives the code, as the owner is shown it.
    pub fn new() -> io::Result<(Self, String)> {
        let mut bytes = [0_u8; 10];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        let code: String = bytes
            .iter()
            .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
            .collect();
        let pairing = Self {
            digest: digest(&code),
            made: Timestamp::now(),
            guesses_left: GUESSES,
        };
        Ok((pairing, format!("{}-{}", &code[..5], &code[5..])))
    }

    /// Whether the code can still be used.
    pub fn is_open(&self) -> bool {
        self.guesses_left > 0 && age(self.made) < LIFETIME
    }

    /// Letter case, spaces and dashes do not matter.
    pub fn redeem(&mut self, offered: &str) -> bool {
        let offered: String = offered
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let is_right = self.is_open() && digest(&offered.to_ascii_uppercase()) == self.digest;
        self.guesses_left = if is_right {
            0
        } else {
            self.guesses_left.saturating_sub(1)
        };
        is_right
    }
}
