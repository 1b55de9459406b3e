//! A bounded set of values, each of which is kept for a while under a secret.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use crate::auth::{new_secret, same_secret};
use crate::clock::age;

/// Values that only the holder of their secret can get back.
pub struct Expiring<T> {
    /// The oldest first.
    entries: Mutex<VecDeque<Entry<T>>>,
    capacity: usize,
    lifetime: Duration,
}

struct Entry<T> {
    secret: String,
    made: Timestamp,
    value: T,
}

impl<T> Expiring<T> {
    pub fn new(capacity: usize, lifetime: Duration) -> Self {
        Self {
            entries: Mutex::default(),
            capacity,
            lifetime,
        }
    }

    /// Gives the value's secret. It may push out the oldest value.
    pub fn add(&self, value: T) -> io::Result<String> {
        let secret = new_secret()?;
        let mut entries = self.live();
        if entries.len() >= self.capacity {
            entries.pop_front();
        }
        entries.push_back(Entry {
            secret: secret.clone(),
            made: Timestamp::now(),
            value,
        });
        Ok(secret)
    }

    /// Uses the secret up.
    pub fn take(&self, offered: &str) -> Option<T> {
        let mut entries = self.live();
        let index = entries
            .iter()
            .position(|entry| same_secret(offered, &entry.secret))?;
        entries.remove(index).map(|entry| entry.value)
    }

    pub fn get(&self, offered: &str) -> Option<T>
    where
        T: Copy,
    {
        self.live()
            .iter()
            .find(|entry| same_secret(offered, &entry.secret))
            .map(|entry| entry.value)
    }

    fn live(&self) -> MutexGuard<'_, VecDeque<Entry<T>>> {
        let mut entries = self.entries.lock();
        entries.retain(|entry| age(entry.made) < self.lifetime);
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_taken_once_and_the_oldest_makes_room() {
        let values = Expiring::new(2, Duration::from_secs(60));
        let secrets = [1, 2, 3].map(|value| values.add(value).unwrap());
        let take_all = || secrets.each_ref().map(|secret| values.take(secret));
        assert_eq!(take_all(), [None, Some(2), Some(3)]);
        assert_eq!(take_all(), [None; 3]);
    }

    #[test]
    fn a_value_expires() {
        let values = Expiring::new(2, Duration::ZERO);
        let secret = values.add(1).unwrap();
        assert_eq!(values.get(&secret), None);
    }
}
