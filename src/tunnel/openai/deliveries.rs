//! Recognising a command that is delivered twice, so that it acts once.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::watch;

const REMEMBERED: usize = 4096;
const ANSWERS_KEPT: usize = 64;

type Awaited = watch::Receiver<Option<Bytes>>;

pub enum Delivery {
    First(watch::Sender<Option<Bytes>>),
    /// With the first delivery's answer, unless that is long gone.
    Again(Option<Awaited>),
}

/// Newest first.
#[derive(Default)]
pub struct Deliveries(VecDeque<(blake3::Hash, Option<Awaited>)>);

impl Deliveries {
    pub fn receive(&mut self, request_id: &str) -> Delivery {
        let id = blake3::hash(request_id.as_bytes());
        if let Some((_, answer)) = self
            .0
            .iter()
            .find(|(known, _)| known.as_bytes() == id.as_bytes())
        {
            return Delivery::Again(answer.clone());
        }
        let (publish, answer) = watch::channel(None);
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((id, Some(answer)));
        if let Some((_, old)) = self.0.get_mut(ANSWERS_KEPT) {
            *old = None;
        }
        Delivery::First(publish)
    }
}
