//! Runs a query for the first time: on the worker if that is brief, and on another thread if not.

use std::sync::{Arc, Weak};

use super::contents::{Change, Contents};
use super::matching::{self, Effort, Interruption, Selection};
use super::query::Query;
use crate::graph::Graph;
use crate::graph::index::Indexes;
use crate::graph::render::Answer;
use crate::namespaces::catalog::{GraphAt, Namespace};
use crate::offload::offload_view;
use crate::problem::Result;
use crate::tenants::{Holding, Purpose, Tenant, Turn, take_turn};

/// Well under a millisecond.
const BRIEF_STEPS: usize = 1024;
/// Planning a query that takes more memory than this isn't brief.
const BRIEF_QUERY_BYTES: usize = 128 << 10;
/// What a view takes before it has any element.
const VIEW_BYTES: usize = 1024;

/// A view that is ready to be kept current.
pub struct Opened {
    pub selection: Selection,
    pub contents: Contents,
    pub holding: Holding,
    /// The version that it reflects.
    pub graph: Graph,
}

struct Job {
    query: Arc<Query>,
    found: GraphAt,
    indexes: Arc<Indexes>,
    tenant: Arc<Tenant>,
}

/// What a query selects in one version of the graph.
struct Matched {
    selection: Selection,
    elements: Vec<Change>,
    holding: Holding,
}

/// The query's result, once, and the graph that it is of. It is what a view's first update would have.
pub async fn answer(namespace: &Arc<Namespace>, query: Arc<Query>) -> Result<(GraphAt, Answer)> {
    run(namespace, query, |found, Matched { elements, .. }| {
        let copies = elements.iter().filter(|change| change.is_copy).flat_map(|it| &it.element);
        let copied_bytes = copies.map(|element| element.copy_bytes()).sum();
        let elements = elements.into_iter().filter_map(|change| Some((change.id, change.element?)));
        (found, Answer::subgraph(elements.collect(), copied_bytes))
    })
    .await
}

pub async fn open(namespace: &Arc<Namespace>, query: Arc<Query>) -> Result<Opened> {
    run(namespace, query, |found, Matched { selection, elements, holding }| {
        let contents = Contents::of(elements, found.cursor.seq);
        Opened { selection, contents, holding, graph: found.graph }
    })
    .await
}

/// What a view holds, other than for its contents.
pub fn bytes_of(query: &Query, selection: &Selection) -> usize {
    VIEW_BYTES + query.bytes() + selection.bytes()
}

async fn run<T: Send + 'static>(
    namespace: &Arc<Namespace>,
    query: Arc<Query>,
    finish: fn(GraphAt, Matched) -> T,
) -> Result<T> {
    if query.bytes() <= BRIEF_QUERY_BYTES {
        let job = Job::new(namespace, query.clone()).await?;
        match job.run(BRIEF_STEPS, None) {
            Ok(matched) => return Ok(finish(job.found, matched)),
            Err(Interruption::OutOfSteps) => {}
            Err(interruption) => return Err(interruption.into()),
        }
    }
    // The turn comes first, so that a query that waits keeps no old version of the graph alive.
    let turn = take_turn(Turn::View).await;
    let job = Job::new(namespace, query).await?;
    // If the client leaves, this is dropped, and that stops the work.
    let waiting = Arc::new(());
    let client = Arc::downgrade(&waiting);
    offload_view(turn, move || {
        let matched = job.run(Effort::UNLIMITED, Some(client))?;
        Ok(finish(job.found, matched))
    })
    .await
}

impl Job {
    async fn new(namespace: &Arc<Namespace>, query: Arc<Query>) -> Result<Self> {
        let (found, tenant) = (namespace.graph().await?, namespace.journal.tenant().clone());
        Ok(Self { query, found, indexes: namespace.published().indexes(), tenant })
    }

    fn run(&self, steps: usize, client: Option<Weak<()>>) -> Result<Matched, Interruption> {
        let mut holding = Holding::new(self.tenant.clone(), Purpose::View);
        let mut effort = Effort::new(steps, &mut holding, client);
        let mut selection =
            matching::open(&self.query, &self.found.graph, &self.indexes, &mut effort)?;
        let (mut changes, mut bytes) = (Vec::new(), bytes_of(&self.query, &selection));
        effort.other_bytes = 0;
        for change in selection.take_changes(&self.found.graph) {
            let copy = change.element.as_ref().filter(|_| change.is_copy);
            bytes += copy.map_or(0, |copy| copy.copy_bytes());
            effort.spend(copy.map_or(0, |copy| 1 + copy.properties.iter().len() / 4), || bytes)?;
            changes.push(change);
        }
        holding.resize(bytes)?;
        Ok(Matched { selection, elements: changes, holding })
    }
}
