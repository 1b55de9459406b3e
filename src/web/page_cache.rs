//! Long documents, kept so that their later pages need no second fetch.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

const MAX_BYTES: usize = 48 << 20;
const MAX_DOCUMENTS: usize = 64;

pub struct CachedPage {
    pub status: u16,
    pub media_type: Option<String>,
    /// Set when redirects led elsewhere.
    pub final_url: Option<String>,
    pub is_rendered: bool,
    pub text: String,
}

/// The oldest document is first.
#[derive(Default)]
pub struct PageCache(Mutex<VecDeque<(String, Arc<CachedPage>)>>);

impl PageCache {
    pub fn find(&self, key: &str) -> Option<Arc<CachedPage>> {
        self.0
            .lock()
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, document)| document.clone())
    }

    pub fn keep(&self, key: String, document: Arc<CachedPage>) {
        let mut kept = self.0.lock();
        kept.retain(|(own, _)| *own != key);
        let mut bytes =
            kept.iter().map(|(_, old)| old.text.len()).sum::<usize>() + document.text.len();
        while let Some((_, oldest)) = kept.pop_front_if(|_| bytes > MAX_BYTES) {
            bytes -= oldest.text.len();
        }
        if kept.len() >= MAX_DOCUMENTS {
            kept.pop_front();
        }
        kept.push_back((key, document));
    }
}
