//! Lets subscribers with equal filters share one copy.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// Many subscribers tend to have a few filters between them, or else one each.
const REMEMBERED: usize = 8;

/// The filters that were last asked for, newest first.
pub(crate) struct RecentFilters<F>(Mutex<[Weak<F>; REMEMBERED]>);

impl<F: Eq> RecentFilters<F> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn share(&self, filter: F) -> Arc<F> {
        let mut recent = self.0.lock();
        let is_equal = |known: &Arc<F>| **known == filter;
        let found = (recent.iter().enumerate())
            .find_map(|(place, known)| Some((place, known.upgrade().filter(is_equal)?)));
        let (place, shared) = found.unwrap_or_else(|| (REMEMBERED - 1, Arc::new(filter)));
        recent[place] = Arc::downgrade(&shared);
        recent[..=place].rotate_right(1);
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_filter_stays_shared_among_many_rare_ones() {
        let filters = RecentFilters::new();
        let common = filters.share(0);
        for rare in 1..100 {
            assert_eq!(*filters.share(rare), rare);
            assert!(Arc::ptr_eq(&filters.share(0), &common));
        }
    }

    #[test]
    fn a_filter_is_freed_with_its_last_subscriber() {
        let (filters, contents) = (RecentFilters::new(), Arc::new(()));
        drop(filters.share(contents.clone()));
        assert_eq!(Arc::strong_count(&contents), 1);
    }
}
