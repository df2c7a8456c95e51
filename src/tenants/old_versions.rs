//! The memory of the old versions of a graph that slow readers keep alive.
//!
//! Versions of a graph share whatever didn't change between them. So an old version costs only the
//! bytes that writes replaced between it and the next version that is still in memory, and never
//! more than its own size. For example, if a reader holds a graph of 100 MiB and writes then
//! replace 3 MiB of it, that reader costs 3 MiB.

use std::collections::BTreeMap;
use std::sync::Weak;

/// One version of a tenant's graph.
#[derive(Clone, Copy, Default)]
pub struct Version {
    /// A running total: how many bytes all writes up to this version have replaced or removed.
    pub replaced_before: usize,
    pub bytes: usize,
}

/// A reader's hold on a version. Revoking it frees the version and ends the read.
pub trait Revocable: Send + Sync {
    fn revoke(&self);
}

#[derive(Default)]
pub struct OldVersions {
    pub newest: Version,
    /// Each reader with the size of its version, oldest version first. The key is the version's
    /// `replaced_before` and a number that tells its readers apart.
    readers: BTreeMap<ReaderKey, (usize, Weak<dyn Revocable>)>,
    readers_added: usize,
}

pub type ReaderKey = (usize, usize);

impl OldVersions {
    pub fn add(&mut self, version: Version, reader: Weak<dyn Revocable>) -> ReaderKey {
        self.readers_added += 1;
        let key = (version.replaced_before, self.readers_added);
        self.readers.insert(key, (version.bytes, reader));
        key
    }

    pub fn remove(&mut self, reader: ReaderKey) {
        self.readers.remove(&reader);
    }

    pub fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }

    /// Forgets the readers that have been dropped without being removed.
    pub fn remove_gone(&mut self) {
        self.readers.retain(|_, (_, reader)| reader.strong_count() > 0);
    }

    /// Forgets the readers of all versions but the newest, and returns them.
    pub fn take_readers(&mut self) -> impl Iterator<Item = Weak<dyn Revocable>> + use<> {
        let current = self.readers.split_off(&(self.newest.replaced_before, 0));
        std::mem::replace(&mut self.readers, current).into_values().map(|(_, reader)| reader)
    }

    pub fn bytes(&self) -> usize {
        let starts = self.readers.keys().map(|(replaced_before, _)| *replaced_before);
        let ends = starts.clone().skip(1).chain([self.newest.replaced_before]);
        let sizes = self.readers.values().map(|(bytes, _)| *bytes);
        starts.zip(ends).zip(sizes).map(|((start, end), size)| size.min(end - start)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Revocable for () {
        fn revoke(&self) {}
    }

    #[test]
    fn a_version_costs_what_was_replaced_after_it_but_at_most_its_size() {
        let mut versions = OldVersions::default();
        let mut read_at = |replaced_before| {
            versions.add(Version { replaced_before, bytes: 100 }, Weak::<()>::new())
        };
        let [first, _twin, _second] = [0, 0, 30].map(&mut read_at);
        versions.newest.replaced_before = 30;
        assert_eq!(versions.bytes(), 30);
        versions.newest.replaced_before = 1000;
        assert_eq!(versions.bytes(), 130);
        versions.remove(first);
        assert_eq!(versions.bytes(), 130);
        assert_eq!((versions.take_readers().count(), versions.bytes()), (2, 0));
    }
}
