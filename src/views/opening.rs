//! Runs a query for the first time: on the worker if that is brief, and on another thread if not.

use std::sync::{Arc, Weak};

use super::contents::{Change, Contents};
use super::matching::{self, Effort, Halt, Selection};
use super::query::Query;
use crate::graph::Graph;
use crate::graph::index::Indexes;
use crate::graph::render::Answer;
use crate::namespaces::catalog::{GraphAt, Namespace};
use crate::offload::offload_in;
use crate::problem::Result;
use crate::tenants::{Holding, Purpose, Tenant, Turn};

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

#[derive(Clone)]
struct Job {
    query: Arc<Query>,
    graph: Graph,
    indexes: Arc<Indexes>,
    tenant: Arc<Tenant>,
}

/// The query's result, once. It is what a view's first update would have.
pub async fn answer(namespace: &Namespace, query: Arc<Query>, graph: Graph) -> Result<Answer> {
    run(namespace, query, graph, |_, changes, _| {
        let copies = changes.iter().filter(|change| change.is_copy).flat_map(|it| &it.element);
        let copied_bytes = copies.map(|element| element.copy_bytes()).sum();
        let elements = changes.into_iter().filter_map(|change| Some((change.id, change.element?)));
        Answer::subgraph(elements.collect(), copied_bytes)
    })
    .await
}

pub async fn open(namespace: &Namespace, query: Arc<Query>, found: GraphAt) -> Result<Opened> {
    let (graph, seq) = (found.graph.clone(), found.cursor.seq);
    run(namespace, query, found.graph, move |selection, changes, holding| Opened {
        selection,
        contents: Contents::of(changes, seq),
        holding,
        graph,
    })
    .await
}

/// What a view holds, other than for its contents.
pub fn bytes_of(query: &Query, selection: &Selection) -> usize {
    VIEW_BYTES + query.bytes() + selection.bytes()
}

async fn run<T: Send + 'static>(
    namespace: &Namespace,
    query: Arc<Query>,
    graph: Graph,
    finish: impl FnOnce(Selection, Vec<Change>, Holding) -> T + Send + 'static,
) -> Result<T> {
    let (indexes, tenant) = (namespace.published().indexes(), namespace.journal.tenant().clone());
    let job = Job { query, graph, indexes, tenant };
    if job.query.bytes() <= BRIEF_QUERY_BYTES {
        match job.run(BRIEF_STEPS, None) {
            Ok((selection, changes, holding)) => return Ok(finish(selection, changes, holding)),
            Err(Halt::OutOfSteps) => {}
            Err(halt) => return Err(halt.into()),
        }
    }
    // If the client leaves, this is dropped, and that stops the work.
    let waiting = Arc::new(());
    let client = Arc::downgrade(&waiting);
    offload_in(Turn::View, move || {
        let (selection, changes, holding) = job.run(Effort::UNLIMITED, Some(client))?;
        Ok(finish(selection, changes, holding))
    })
    .await
}

impl Job {
    fn run(
        &self,
        steps: usize,
        client: Option<Weak<()>>,
    ) -> Result<(Selection, Vec<Change>, Holding), Halt> {
        let mut holding = Holding::new(self.tenant.clone(), Purpose::View);
        let mut effort = Effort::new(steps, &mut holding, client);
        let mut selection = matching::open(&self.query, &self.graph, &self.indexes, &mut effort)?;
        let (mut changes, mut bytes) = (Vec::new(), bytes_of(&self.query, &selection));
        effort.other_bytes = 0;
        for change in selection.take_changes(&self.graph) {
            let copy = change.element.as_ref().filter(|_| change.is_copy);
            bytes += copy.map_or(0, |copy| copy.copy_bytes());
            effort.spend(copy.map_or(0, |copy| 1 + copy.properties.iter().len() / 4), || bytes)?;
            changes.push(change);
        }
        holding.resize(bytes)?;
        Ok((selection, changes, holding))
    }
}
