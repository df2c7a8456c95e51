//! All views of one namespace, and the work that takes them from one version of its graph to the next.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphfeed_actors::Closing;
use slab::Slab;

use super::host::{Arrival, Host};
use super::matching::{Effort, Interests, Interruption, Selection, ViewSlot};
use super::opening::{Opened, bytes_of};
use super::view::View;
use crate::graph::{Difference, Element, Graph};
use crate::namespaces::catalog::GraphAt;
use crate::problem::{BUSY, Problem, Result};
use crate::tenants::{Holding, Purpose, VIEW_TOO_LARGE};

/// A view is kept for this long after its last stream has ended, so that clients can resume.
const LINGER: Duration = Duration::from_secs(60);

/// A view that nobody reads is dropped if one version of the graph costs it more steps than this.
const UNWATCHED_STEPS: usize = 1 << 15;

/// Looking at this much of elements takes well under a millisecond.
const BRIEF_BYTES: usize = 256 << 10;

const TOO_LARGE: Closing = Closing {
    title: VIEW_TOO_LARGE,
    status: 422,
    detail: "The view has outgrown the memory that GraphMiB allows, or the limit on what it compares.",
};
const NO_ROOM: Closing = Closing {
    title: BUSY,
    status: 503,
    detail: "The server needed the memory that this view held. Try again later.",
};

pub struct KeptViews {
    host: Arc<Host>,
    /// What all views reflect. It is absent while there are none.
    at: Option<GraphAt>,
    views: Slab<Kept>,
    interests: Interests,
    /// The views that have taken note of differences, and have yet to settle.
    touched: Vec<ViewSlot>,
}

struct Kept {
    view: Arc<View>,
    selection: Selection,
    holding: Holding,
    watched: Instant,
    /// The steps that it has taken since it last settled. It is absent until it takes note of a
    /// difference.
    spent: Option<usize>,
}

impl KeptViews {
    pub fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            at: None,
            views: Slab::new(),
            interests: Interests::default(),
            touched: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    /// Does what [`KeptViews::advance`] does, as far as that can't hold up a worker. Returns whether
    /// that was all. It is for a few writes that move nothing in or out, which saves two thread switches.
    pub fn advance_briefly(&mut self, now: &GraphAt) -> bool {
        let Some(before) = self.at.take_if(|at| at.last_void == now.last_void) else {
            return false;
        };
        let Some(notes) = self.few_notes(&before.graph, &now.graph) else {
            self.at = Some(before);
            return false;
        };
        notes.iter().for_each(|(slot, difference)| self.note(*slot, difference, &now.graph));
        self.at = Some(now.clone());
        let is_settled = |slot: &ViewSlot| {
            self.views.get(*slot as usize).is_none_or(|it| it.selection.is_settled())
        };
        if !self.touched.iter().all(is_settled) {
            return false;
        }
        self.settle_touched(now, false);
        !self.host.tenant().must_give_way(Purpose::View)
    }

    /// Brings the views to this version, and then takes in the new ones.
    pub fn advance(&mut self, now: GraphAt, arrivals: Vec<Arrival>) {
        let before = self.at.take().unwrap_or_else(|| now.clone());
        let mut concerned = Vec::new();
        for difference in now.graph.differences_from(&before.graph) {
            self.interests.concerned_by(&difference, &mut concerned);
            concerned.iter().for_each(|slot| self.note(*slot, &difference, &now.graph));
        }
        self.settle_touched(&now, now.last_void != before.last_void);
        for Arrival { view, opened, answer } in arrivals {
            _ = answer.send(self.admit(view, opened, &now));
        }
        self.give_way();
        self.at = (!self.is_empty()).then_some(now);
    }

    /// Frees the views that nobody has read for a while, and those that there is no room for.
    pub fn tidy(&mut self) {
        let now = Instant::now();
        for (_, kept) in &mut self.views {
            kept.holding.set(kept.bytes());
            if kept.view.is_watched() {
                kept.watched = now;
            }
        }
        let limit = self.host.tenant().quota().view_streams;
        self.drop_unwatched(|this, kept| now - kept.watched > LINGER || this.len() > 2 * limit);
        self.give_way();
        self.host.forget_abandoned();
        self.at.take_if(|_| self.views.is_empty());
    }

    /// Each view that must take note of a difference, with that difference, if all that is little work.
    fn few_notes<'a>(
        &self,
        old: &'a Graph,
        new: &'a Graph,
    ) -> Option<Vec<(ViewSlot, Difference<'a>)>> {
        let (mut notes, mut concerned) = (Vec::new(), Vec::new());
        let mut bytes_left = BRIEF_BYTES.checked_sub(old.distance_to(new))?;
        for difference in new.differences_from(old) {
            let size: usize =
                difference.old.into_iter().chain(difference.new).map(Element::bytes).sum();
            bytes_left = bytes_left.checked_sub(size)?;
            self.interests.concerned_by(&difference, &mut concerned);
            for slot in &concerned {
                let query_bytes = self.views[*slot as usize].view.query.bytes();
                bytes_left = bytes_left.checked_sub(size * query_bytes.div_ceil(1024))?;
                notes.push((*slot, difference));
            }
        }
        Some(notes)
    }

    fn settle_touched(&mut self, now: &GraphAt, voids_ids: bool) {
        let mut touched = std::mem::take(&mut self.touched);
        touched.retain(|slot| self.views.contains(*slot as usize));
        // A large view may take long, and so doesn't go first.
        touched.sort_by_key(|slot| self.views[*slot as usize].holding.bytes());
        for slot in touched {
            if let Err(problem) = self.settle(slot, now, voids_ids) {
                self.close(slot, closing_for(&problem));
            }
        }
        self.host.seq.send_replace(now.cursor.seq);
    }

    fn note(&mut self, slot: ViewSlot, difference: &Difference, graph: &Graph) {
        let Some(kept) = self.views.get_mut(slot as usize) else { return };
        self.touched.extend(kept.spent.is_none().then_some(slot));
        let noted = kept.work(|selection, effort| selection.note(difference, graph, effort));
        // One difference is too little work for the effort to look at the memory.
        let bytes = kept.selection.bytes().max(kept.holding.bytes());
        if let Err(problem) = noted.and_then(|()| kept.holding.resize(bytes)) {
            self.close(slot, closing_for(&problem));
        }
    }

    fn settle(&mut self, slot: ViewSlot, now: &GraphAt, voids_ids: bool) -> Result<()> {
        let kept = &mut self.views[slot as usize];
        kept.work(|selection, effort| selection.settle(&now.graph, effort))?;
        kept.spent = None;
        self.interests.follow(slot, &mut kept.selection);
        kept.holding.resize(kept.bytes())?;
        let changes = kept.selection.take_changes(&now.graph);
        kept.view.update(changes, now.cursor.seq, voids_ids, &self.host.feed);
        Ok(())
    }

    fn admit(&mut self, view: Arc<View>, opened: Opened, now: &GraphAt) -> Result<()> {
        // A client that left may have had it sent here already.
        if view.is_filled() {
            return view.closed().map_or(Ok(()), |closing| Err(closing.into()));
        }
        let Opened { mut selection, contents, mut holding, graph } = opened;
        let mut effort = Effort::new(Effort::UNLIMITED, &mut holding, None);
        let mut differences = now.graph.differences_from(&graph);
        differences.try_for_each(|it| -> Result<(), Interruption> {
            selection.note(&it, &now.graph, &mut effort)
        })?;
        view.fill(contents);
        let slot = self.views.vacant_key() as ViewSlot;
        self.interests.add(slot, &mut selection);
        self.views.insert(Kept { view, selection, holding, watched: Instant::now(), spent: None });
        let admitted = self.settle(slot, now, false).and_then(|()| {
            self.drop_unwatched_if_short();
            // It mustn't push out views that are being read.
            let tenant = self.host.tenant();
            if tenant.is_over_quota_for(Purpose::View) && self.is_over_quota() {
                return Err(tenant.view_too_large());
            }
            Ok(())
        });
        admitted.inspect_err(|problem| self.close(slot, closing_for(problem)))
    }

    /// Until there is room, it frees the views that nobody reads, then the old contents that slow
    /// streams hold, and then the largest views.
    fn give_way(&mut self) {
        self.drop_unwatched_if_short();
        if self.shortage().is_none() {
            return;
        }
        for (_, kept) in &mut self.views {
            kept.view.revoke_old_contents();
            kept.holding.set(kept.bytes());
        }
        let sizes = self.views.iter().map(|(slot, kept)| (Reverse(kept.holding.bytes()), slot));
        let mut largest_first = Vec::from_iter(sizes);
        largest_first.sort_unstable();
        for (_, slot) in largest_first {
            let Some(closing) = self.shortage() else { return };
            self.close(slot as ViewSlot, closing);
        }
    }

    fn shortage(&self) -> Option<Closing> {
        let tenant = self.host.tenant();
        match tenant.is_over_quota_for(Purpose::View) {
            true => self.is_over_quota().then_some(TOO_LARGE),
            false => tenant.must_give_way(Purpose::View).then_some(NO_ROOM),
        }
    }

    /// Leaves out the queries that are still running, which are refused if they don't fit.
    fn is_over_quota(&self) -> bool {
        let bytes: usize = self.views.iter().map(|(_, kept)| kept.holding.bytes()).sum();
        bytes > self.host.tenant().room_for(Purpose::View)
    }

    fn drop_unwatched_if_short(&mut self) {
        let is_short = |this: &Self| this.host.tenant().must_give_way(Purpose::View);
        if is_short(self) {
            self.drop_unwatched(|this, _| is_short(this));
        }
    }

    /// It goes through them from the one that has been unwatched for longest.
    fn drop_unwatched(&mut self, should_go: impl Fn(&Self, &Kept) -> bool) {
        let unwatched = self.views.iter().filter(|(_, kept)| !kept.view.is_watched());
        let mut unwatched = Vec::from_iter(unwatched.map(|(slot, kept)| (kept.watched, slot)));
        unwatched.sort_unstable();
        for (_, slot) in unwatched {
            let kept = &self.views[slot];
            if should_go(self, kept) && self.host.forget_if_unwatched(&kept.view) {
                self.close(slot as ViewSlot, Closing::FAULTED);
            }
        }
    }

    fn close(&mut self, slot: ViewSlot, closing: Closing) {
        if let Some(Kept { view, selection, .. }) = self.views.try_remove(slot as usize) {
            self.host.forget(&view);
            view.close(closing);
            self.interests.remove(slot, selection);
        }
    }
}

impl Kept {
    fn work(
        &mut self,
        work: impl FnOnce(&mut Selection, &mut Effort) -> Result<(), Interruption>,
    ) -> Result<()> {
        let spent = self.spent.get_or_insert(0);
        let steps = if self.view.is_watched() {
            Effort::UNLIMITED
        } else {
            UNWATCHED_STEPS.saturating_sub(*spent)
        };
        let mut effort = Effort::new(steps, &mut self.holding, None);
        work(&mut self.selection, &mut effort)?;
        *spent += steps - effort.steps_left;
        Ok(())
    }

    fn bytes(&self) -> usize {
        bytes_of(&self.view.query, &self.selection) + self.view.bytes()
    }
}

fn closing_for(problem: &Problem) -> Closing {
    if problem.title == VIEW_TOO_LARGE { TOO_LARGE } else { NO_ROOM }
}
