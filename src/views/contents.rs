//! The elements that a view has, and which of them have changed lately.

use std::ops::Bound;
use std::sync::Arc;

use graphfeed_actors::Seq;
use graphfeed_actors::graph::ElementId;
use imbl::OrdMap;

use crate::graph::Element;
use crate::tenants::Version;

/// The log has this many records, or one for each element of a larger view. Past that, a reset costs
/// less than catching up.
const LEAST_RECORDS: usize = 1024;
const RECORD_BYTES: usize = 48;
const MEMBER_BYTES: usize = 48;

/// A clone is free, and never changes. A *position* is a seq of the namespace's feed of views.
#[derive(Clone, Default)]
pub struct Contents {
    members: OrdMap<ElementId, Member>,
    /// For each position and element that changed there, whether the view had it before.
    log: OrdMap<(Seq, ElementId), bool>,
    /// The log has all changes after this position.
    floor: Seq,
    /// Where it last changed, and the graph's seq at that time.
    pub position: Seq,
    pub seq: Seq,
    /// The memory of all members, and of those that aren't shared with the graph.
    element_bytes: usize,
    copied_bytes: usize,
    replaced_bytes: usize,
}

#[derive(Clone)]
struct Member {
    element: Arc<Element>,
    is_copy: bool,
    /// Where it last changed while it stayed in the view. The next such change replaces that record.
    edited: Option<Seq>,
}

/// An element as the view has it now, if it does.
pub struct Change {
    pub id: ElementId,
    pub element: Option<Arc<Element>>,
    /// Whether the element is a projection, and not the graph's own.
    pub is_copy: bool,
}

pub type Elements = Box<dyn Iterator<Item = (ElementId, Arc<Element>)> + Send>;

impl Contents {
    pub fn of(changes: Vec<Change>, seq: Seq) -> Self {
        let mut contents = Self { seq, ..Self::default() };
        changes.into_iter().for_each(|change| contents.apply(change, None));
        contents
    }

    /// The memory that it has beside the graph and the matchers.
    pub fn own_bytes(&self) -> usize {
        self.log.len() * RECORD_BYTES + self.copied_bytes
    }

    /// What a reader that holds this clone may come to keep alive.
    pub fn version(&self) -> Version {
        let bytes = self.element_bytes + self.log.len() * RECORD_BYTES;
        Version { replaced_before: self.replaced_bytes, bytes }
    }

    pub fn is_changed_by(&self, change: &Change) -> bool {
        self.members.get(&change.id).map(|member| &member.element) != change.element.as_ref()
    }

    /// If `voids_ids`, those who hold an earlier position get a reset.
    pub fn advance(&mut self, changes: Vec<Change>, position: Seq, seq: Seq, voids_ids: bool) {
        let is_logged = !voids_ids && changes.len() <= self.log_capacity();
        if !is_logged {
            (self.log, self.floor) = (OrdMap::new(), position);
        }
        changes.into_iter().for_each(|change| self.apply(change, is_logged.then_some(position)));
        while self.log.len() > self.log_capacity() {
            let oldest = self.log.get_min().expect("it isn't empty").0;
            self.log.remove(&oldest);
            self.floor = oldest.0;
        }
        (self.position, self.seq) = (position, seq);
    }

    /// Swaps members for equal elements that the graph has now, so that the old ones can be freed.
    pub fn refresh(&mut self, equal: Vec<Change>) {
        for Change { id, element, is_copy } in equal {
            if let Some((member, element)) = self.members.get_mut(&id).zip(element) {
                self.replaced_bytes += member.bytes();
                self.element_bytes -= member.bytes();
                self.copied_bytes -= member.copied_bytes();
                *member = Member { element, is_copy, edited: member.edited };
                self.element_bytes += member.bytes();
                self.copied_bytes += member.copied_bytes();
            }
        }
    }

    pub fn reaches_back_to(&self, position: Seq) -> bool {
        position >= self.floor
    }

    /// Whether all that changed after this position, or else the whole view, takes at most `bytes`.
    pub fn is_within(&self, bytes: usize, after: Option<Seq>) -> bool {
        let Some(after) = after else { return self.element_bytes <= bytes };
        let size = |(id, _)| RECORD_BYTES + self.members.get(&id).map_or(0, Member::bytes);
        self.records_after(after).map(size).try_fold(bytes, usize::checked_sub).is_some()
    }

    pub fn elements(&self) -> Elements {
        Box::new(self.members.clone().into_iter().map(|(id, member)| (id, member.element)))
    }

    /// What a client must remove and put, to get here from a position that the log reaches back to.
    /// It also returns the memory that those two hold.
    pub fn changes_after(&self, position: Seq) -> (Vec<ElementId>, Elements, usize) {
        let mut records = Vec::from_iter(self.records_after(position));
        // An element's first record tells whether the client has it.
        records.sort_by_key(|(id, _)| *id);
        records.dedup_by_key(|(id, _)| *id);
        let left = records.iter().filter(|(id, had_it)| *had_it && !self.members.contains_key(id));
        let (removed, members) = (Vec::from_iter(left.map(|(id, _)| *id)), self.members.clone());
        let bytes = size_of_val(&removed[..]) + records.capacity() * size_of::<(ElementId, bool)>();
        let put = records
            .into_iter()
            .filter_map(move |(id, _)| Some((id, members.get(&id)?.element.clone())));
        (removed, Box::new(put), bytes)
    }

    fn records_after(&self, position: Seq) -> impl Iterator<Item = (ElementId, bool)> {
        let start = Bound::Excluded((position, ElementId(i32::MAX)));
        self.log.range((start, Bound::Unbounded)).map(|((_, id), had_it)| (*id, *had_it))
    }

    fn log_capacity(&self) -> usize {
        self.members.len().max(LEAST_RECORDS)
    }

    fn apply(&mut self, Change { id, element, is_copy }: Change, logged_at: Option<Seq>) {
        let stays = element.is_some();
        let new = element.map(|element| Member { element, is_copy, edited: None });
        self.element_bytes += new.as_ref().map_or(0, Member::bytes);
        self.copied_bytes += new.as_ref().map_or(0, Member::copied_bytes);
        let old = match (new, self.members.get_mut(&id)) {
            (Some(new), Some(old)) => {
                Some(std::mem::replace(old, Member { edited: logged_at, ..new }))
            }
            (Some(new), None) => self.members.insert(id, new),
            (None, _) => self.members.remove(&id),
        };
        if let Some(old) = &old {
            self.element_bytes -= old.bytes();
            self.copied_bytes -= old.copied_bytes();
            self.replaced_bytes += old.bytes();
            old.edited.iter().for_each(|earlier| _ = self.log.remove(&(*earlier, id)));
        }
        self.replaced_bytes += RECORD_BYTES + if stays { MEMBER_BYTES } else { 0 };
        self.log.extend(logged_at.map(|position| ((position, id), old.is_some())));
    }
}

impl Member {
    fn bytes(&self) -> usize {
        MEMBER_BYTES + self.element.bytes()
    }

    fn copied_bytes(&self) -> usize {
        if self.is_copy { self.element.copy_bytes() } else { 0 }
    }
}
