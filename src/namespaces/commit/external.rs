//! Transactions from a host that keeps its own graph.

use graphfeed_actors::graph::{Change, Element, ElementId, Kind, Reason, Subject};
use serde::Deserialize;

use crate::graph::{Mutation, Step, Transaction};
use crate::json::{Input, Items, Key, Label, Object};
use crate::namespaces::journal::{Summary, digest_of_events};
use crate::problem::Result;

/// An event of the feed, without `seq` and `ts`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ExternalEvent {
    kind: Kind,
    /// Needed for property events; the other kinds imply it.
    element: Option<Element>,
    id: Option<i32>,
    label: Option<Label>,
    key: Option<Key>,
    edge_property_id: Option<Key>,
    source: Option<i32>,
    target: Option<i32>,
    reason: Option<Reason>,
}

#[derive(Deserialize)]
#[serde(try_from = "Object<ExternalEvent>")]
struct Checked(Change);

impl TryFrom<Object<ExternalEvent>> for Checked {
    type Error = String;

    fn try_from(Object(mut event): Object<ExternalEvent>) -> Result<Self, String> {
        let change = event.take_change()?;
        let implied = change.facts().map(|facts| facts.element);
        let left_over = [
            ("element", event.element.is_some_and(|element| Some(element) != implied)),
            ("id", event.id.is_some()),
            ("label", event.label.is_some()),
            ("key", event.key.is_some()),
            ("edgePropertyId", event.edge_property_id.is_some()),
            ("source", event.source.is_some()),
            ("target", event.target.is_some()),
            ("reason", event.reason.is_some()),
        ];
        match left_over.into_iter().find(|(_, is_left)| *is_left) {
            Some((field, _)) => Err(format!("`{field}` doesn't fit a {} event", event.kind.name())),
            None => Ok(Self(change)),
        }
    }
}

impl ExternalEvent {
    /// Takes out the fields that the kind has.
    fn take_change(&mut self) -> Result<Change, String> {
        fn take<T>(field: &mut Option<T>, name: &str) -> Result<T, String> {
            field.take().ok_or_else(|| format!("missing field `{name}`"))
        }
        if self.kind == Kind::Resync {
            return take(&mut self.reason, "reason").map(Change::Resync);
        }
        let id = ElementId(take(&mut self.id, "id")?);
        let label = self.label.take().map(|label| label.0);
        Ok(match self.kind {
            Kind::VertexCreated => Change::VertexCreated { id, label },
            Kind::VertexRemoved => Change::VertexRemoved { id, label },
            Kind::EdgeCreated => Change::EdgeCreated {
                id,
                label,
                edge_type: take(&mut self.edge_property_id, "edgePropertyId")?.0,
                source: ElementId(take(&mut self.source, "source")?),
                target: ElementId(take(&mut self.target, "target")?),
            },
            Kind::EdgeRemoved => Change::EdgeRemoved { id, label, edge_type: None },
            kind => {
                let element = take(&mut self.element, "element")?;
                let of = Subject { element, id, label, edge_type: None };
                let key = take(&mut self.key, "key")?.0;
                if kind == Kind::PropertySet {
                    Change::PropertySet { of, key }
                } else {
                    Change::PropertyRemoved { of, key }
                }
            }
        })
    }
}

/// One transaction of the host.
#[derive(Deserialize)]
#[serde(from = "Items<Checked>")]
pub struct Publication(Vec<Change>);

impl From<Items<Checked>> for Publication {
    fn from(Items(events): Items<Checked>) -> Self {
        Self(events.into_iter().map(|event| event.0).collect())
    }
}

impl Input for Publication {
    fn overhead(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

impl Publication {
    /// `sequence` is the host's own counter, if it keeps one.
    pub fn add_to(
        &self,
        transaction: &mut Transaction,
        before: &Summary,
        sequence: Option<u64>,
    ) -> Result<()> {
        if let Some(number) = sequence {
            transaction.spend(self.0.len() * 16)?;
            // The digest is of the events and not of their text, so that a retry may be spelled
            // another way.
            let digest = digest_of_events(&self.0);
            match before.host_sequence {
                Some(last) if last == (number, digest) => return Ok(()),
                Some((last, _)) if last.checked_add(1) != Some(number) => {
                    transaction.announce(Change::Resync(Reason::Overflow))?;
                }
                _ => {}
            }
            transaction.steps.push(Step::silent(Mutation::HostSequence { number, digest }));
        }
        self.0.iter().try_for_each(|change| transaction.announce(change.clone()))
    }
}
