//! Runs the operations of one transaction, in order.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};
use serde::Deserialize;

use super::finder::Finder;
use super::input::{OperationInput, Verb};
use crate::graph::index::Indexes;
use crate::graph::{Element, Ends, Properties, Transaction, keys, not_found, properties};
use crate::json::{Datum, Input, Items, Object, Value};
use crate::problem::{Problem, Result};

#[derive(Deserialize)]
#[serde(try_from = "Items<Object<OperationInput>>")]
pub struct Script(pub(super) Vec<Operation>);

pub(super) struct Operation {
    pub verb: Verb,
    pub element: Reference,
    pub expect: Properties,
    pub set: Properties,
    pub unset: Vec<Text>,
}

pub(super) enum Reference {
    Id(ElementId),
    /// The element of the operation with this index.
    Earlier(usize),
    Description(Box<Description>),
}

pub(super) struct Description {
    /// All but an edge's type and ends.
    pub fields: Arc<Element>,
    pub edge: Option<(Text, [Reference; 2])>,
}

struct Run<'a> {
    transaction: &'a mut Transaction,
    finder: Finder<'a>,
    /// The element of each operation so far.
    ids: Vec<ElementId>,
}

impl Script {
    /// Returns each operation's element.
    pub fn run(&self, transaction: &mut Transaction, indexes: &Indexes) -> Result<Vec<ElementId>> {
        let mut run = Run { transaction, finder: Finder::new(indexes), ids: Vec::new() };
        for (index, operation) in self.0.iter().enumerate() {
            let id =
                run.perform(operation).map_err(|Problem { status, title, detail, .. }| {
                    Problem::new(status, title, format!("Operation {index}: {detail}"))
                })?;
            run.ids.push(id);
        }
        Ok(run.ids)
    }
}

impl Input for Script {
    fn overhead(&self) -> usize {
        let of = |it: &Operation| {
            it.element.overhead()
                + it.expect.overhead()
                + it.set.overhead()
                + size_of_val(&it.unset[..])
        };
        size_of_val(&self.0[..]) + self.0.iter().map(of).sum::<usize>()
    }
}

impl Reference {
    fn overhead(&self) -> usize {
        let Self::Description(description) = self else { return 0 };
        let ends = description.edge.iter().flat_map(|(_, ends)| ends);
        size_of::<Description>()
            + description.fields.overhead()
            + ends.map(Self::overhead).sum::<usize>()
    }
}

impl Run<'_> {
    fn perform(&mut self, operation: &Operation) -> Result<ElementId> {
        let id = match (operation.verb, &operation.element) {
            (Verb::Create | Verb::Merge, Reference::Description(description)) => {
                let wanted = self.element_of(description)?;
                let found = match operation.verb {
                    Verb::Merge => self.finder.find(&wanted, "`element`", self.transaction)?,
                    _ => None,
                };
                match found {
                    Some(id) => id,
                    None => return self.create(wanted, operation),
                }
            }
            (_, reference) => self.resolve(reference, "`element`")?,
        };
        let element = self.transaction.element(id)?.clone();
        self.check(&operation.expect, Some(&element))?;
        if operation.verb == Verb::Remove {
            self.transaction.remove(&[id])?;
        }
        for (key, value) in operation.changes() {
            self.transaction.set_property(id, key, value)?;
        }
        Ok(id)
    }

    /// The element gets its properties at once, so that it has one event.
    fn create(&mut self, mut element: Arc<Element>, operation: &Operation) -> Result<ElementId> {
        self.check(&operation.expect, None)?;
        for (key, value) in operation.changes() {
            self.transaction.spend(key.len())?;
            value.map_or(Ok(()), |_| keys::check_new_key(key)).map_err(Problem::invalid)?;
            Arc::make_mut(&mut element).properties.set(key, value.cloned());
        }
        self.transaction.create(element)
    }

    fn check(&mut self, expected: &Properties, element: Option<&Element>) -> Result<()> {
        for (key, wanted) in expected.iter() {
            let actual = element.and_then(|element| element.properties.get(key));
            self.finder.count_compared(
                properties::weight(key, wanted) + actual.map_or(0, |it| it.as_str().len()),
                self.transaction,
            )?;
            let [wanted, actual] =
                [Some(wanted), actual].map(|it| it.map_or("null", Value::as_str));
            if !Datum::of(wanted).is_same_as(&Datum::of(actual)) {
                let found = match (element, actual) {
                    (None, _) => "no element matches".into(),
                    (_, "null") => "the element has none".into(),
                    _ => format!("the element has {}", excerpt(actual)),
                };
                let detail = format!("`expect` has {} for {key:?}, but {found}.", excerpt(wanted));
                return Err(Problem::new(412, "Precondition failed", detail));
            }
        }
        Ok(())
    }

    /// `field` names the reference in a refusal.
    fn resolve(&mut self, reference: &Reference, field: &str) -> Result<ElementId> {
        match reference {
            Reference::Id(id) => Ok(*id),
            Reference::Earlier(index) => Ok(self.ids[*index]),
            Reference::Description(description) => {
                let wanted = self.element_of(description)?;
                let found = self.finder.find(&wanted, field, self.transaction)?;
                found.ok_or_else(|| {
                    not_found(format!("No element matches the description in {field}."))
                })
            }
        }
    }

    fn element_of(&mut self, Description { fields, edge }: &Description) -> Result<Arc<Element>> {
        let Some((edge_type, [source, target])) = edge else { return Ok(fields.clone()) };
        let (source, target) =
            (self.resolve(source, "`sourceVertex`")?, self.resolve(target, "`targetVertex`")?);
        let ends = Some(Ends { edge_type: edge_type.clone(), source, target });
        Ok(Arc::new(Element { ends, ..Element::clone(fields) }))
    }
}

impl Operation {
    /// No value removes the key.
    fn changes(&self) -> impl Iterator<Item = (&Text, Option<&Value>)> {
        let set = self.set.iter().map(|(key, value)| (key, Some(value)));
        set.chain(self.unset.iter().map(|key| (key, None)))
    }
}

fn excerpt(json: &str) -> String {
    let shown = &json[..json.floor_char_boundary(100)];
    format!("{shown}{}", if shown.len() < json.len() { "…" } else { "" })
}
