//! Recognising a command that is delivered twice, so that it acts once.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::watch;

const IDS_KEPT: usize = 4096;
/// Answers can be large, so far fewer are kept.
const ANSWERS_KEPT: usize = 64;

/// Whether a command has been delivered before.
pub enum Delivery {
    /// It is new. Its answer is to be published, for any repeat.
    First(AnswerSender),
    /// It is to get the same answer as the first time.
    Repeat(AnswerReceiver),
    /// It was delivered so long ago that its answer is gone.
    LateRepeat,
}

/// Passes a command's answer on to its repeats.
pub struct AnswerSender(watch::Sender<Option<Bytes>>);

/// The answer to a command's first delivery, which may still be under way.
#[derive(Clone)]
pub struct AnswerReceiver(watch::Receiver<Option<Bytes>>);

/// The commands that were delivered most recently.
#[derive(Default)]
pub struct Deliveries {
    newest_first: VecDeque<Delivered>,
}

struct Delivered {
    /// A hash, since an id can be of any length.
    id: [u8; 32],
    answer: Option<AnswerReceiver>,
}

impl Deliveries {
    /// Notes a delivery, and says what kind it is.
    pub fn receive(&mut self, request_id: &str) -> Delivery {
        let id = *blake3::hash(request_id.as_bytes()).as_bytes();
        if let Some(earlier) = self.newest_first.iter().find(|earlier| earlier.id == id) {
            return match &earlier.answer {
                Some(answer) => Delivery::Repeat(answer.clone()),
                None => Delivery::LateRepeat,
            };
        }
        let (sender, receiver) = watch::channel(None);
        self.newest_first.truncate(IDS_KEPT - 1);
        self.newest_first.push_front(Delivered {
            id,
            answer: Some(AnswerReceiver(receiver)),
        });
        if let Some(old) = self.newest_first.get_mut(ANSWERS_KEPT) {
            old.answer = None;
        }
        Delivery::First(AnswerSender(sender))
    }
}

impl AnswerSender {
    pub fn publish(self, answer: Bytes) {
        self.0.send_replace(Some(answer));
    }
}

impl AnswerReceiver {
    /// Nothing if the first delivery ended without an answer.
    pub async fn wait(mut self) -> Option<Bytes> {
        let answer = self.0.wait_for(Option::is_some).await.ok()?;
        Option::clone(&answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_repeat_gets_the_first_answer() {
        let mut deliveries = Deliveries::default();
        let Delivery::First(sender) = deliveries.receive("a") else {
            panic!("a new command passed for a repeat")
        };
        let Delivery::Repeat(receiver) = deliveries.receive("a") else {
            panic!("a repeat was not recognised")
        };
        sender.publish(Bytes::from_static(b"done"));
        assert_eq!(receiver.wait().await, Some(Bytes::from_static(b"done")));
    }

    #[test]
    fn a_command_is_remembered_for_longer_than_its_answer() {
        let mut deliveries = Deliveries::default();
        for id in 0..=ANSWERS_KEPT {
            deliveries.receive(&id.to_string());
        }
        assert!(matches!(deliveries.receive("0"), Delivery::LateRepeat));
        assert!(matches!(deliveries.receive("1"), Delivery::Repeat(_)));
    }
}
