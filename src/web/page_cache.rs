//! Long documents, kept so that their later parts need no second fetch.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

const MAX_BYTES: usize = 48 << 20;
const MAX_PAGES: usize = 64;

/// A fetched document, as text.
pub struct CachedPage {
    pub status: u16,
    pub media_type: Option<String>,
    /// Set when redirects led elsewhere.
    pub final_url: Option<String>,
    /// Its scripts were run in the browser.
    pub is_rendered: bool,
    /// The browser gave only the start of the page.
    pub is_cut: bool,
    pub text: String,
    /// How many bytes of the page's text the conversion left out.
    pub left_out: usize,
}

/// The most recently fetched documents of all chats, within a limit on their number and size.
#[derive(Default)]
pub struct PageCache {
    /// The oldest is first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    key: String,
    page: Arc<CachedPage>,
}

impl PageCache {
    pub fn find(&self, key: &str) -> Option<Arc<CachedPage>> {
        let entries = self.entries.lock();
        let entry = entries.iter().find(|entry| entry.key == key)?;
        Some(entry.page.clone())
    }

    /// Keeps `page` as the newest, and drops the oldest to make room.
    pub fn keep(&self, key: String, page: Arc<CachedPage>) {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.key != key);
        let kept_bytes: usize = entries.iter().map(|entry| entry.page.text.len()).sum();
        let mut bytes = kept_bytes + page.text.len();
        while bytes > MAX_BYTES || entries.len() >= MAX_PAGES {
            let Some(oldest) = entries.pop_front() else {
                break;
            };
            bytes -= oldest.page.text.len();
        }
        entries.push_back(Entry { key, page });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> Arc<CachedPage> {
        Arc::new(CachedPage {
            status: 200,
            media_type: None,
            final_url: None,
            is_rendered: false,
            is_cut: false,
            text: String::new(),
            left_out: 0,
        })
    }

    #[test]
    fn a_full_cache_drops_the_page_that_was_kept_longest_ago() {
        let cache = PageCache::default();
        for number in 0..MAX_PAGES {
            cache.keep(number.to_string(), page());
        }
        cache.keep("0".to_owned(), page());
        cache.keep("new".to_owned(), page());
        let kept = ["0", "1", "2", "new"].map(|key| cache.find(key).is_some());
        assert_eq!(kept, [true, false, true, true]);
    }
}
