//! Inserts, updates and deletes rows.

use std::mem::take;
use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};

use super::index::{Lookup, RowIndex};
use super::{Cell, derived};
use crate::graph::{Budget, Element, Graph, Prepared, Properties, Step, Transaction};
use crate::json::Value;
use crate::problem::Problem;
use crate::sources::halt::{Halt, Result};
use crate::sources::mapping::{Key, Mapping, Table};
use crate::sources::mirror::Changes;
use crate::sources::postgres::Evaluator;
use crate::tenants::{Arrival, Holding, Purpose, Reservation, Tenant};

/// Uncommitted changes that take less memory than this need no reservation.
const UNRESERVED_BYTES: usize = 16 << 20;

pub struct Rows {
    pub(super) mapping: Arc<Mapping>,
    /// The graph with the changes that are yet to be committed.
    pub(super) transaction: Transaction,
    /// Every row, under each key of its table.
    pub(super) index: RowIndex,
    /// The rows that refer to a row that isn't there, under the key that that would have.
    pub(super) waiting: RowIndex,
    /// The rows whose edges may be wrong. Some may be gone.
    pub(super) unsettled: Vec<ElementId>,
    /// Set once the steps have been given up, so that the changes go out as a load.
    pub(super) is_load: bool,
    /// The graph's size and its total of replaced memory, before the uncommitted changes.
    committed: (usize, usize),
    tenant: Arc<Tenant>,
    reservation: Option<Reservation>,
    index_memory: Holding,
}

impl Rows {
    /// It knows none of the graph's rows yet.
    pub(super) fn new(mapping: Arc<Mapping>, graph: Graph, tenant: Arc<Tenant>) -> Self {
        Self {
            mapping,
            committed: (graph.bytes(), graph.replaced_bytes()),
            transaction: Transaction::new(graph, Budget::UNLIMITED),
            index: RowIndex::default(),
            waiting: RowIndex::default(),
            unsettled: Vec::new(),
            is_load: false,
            index_memory: Holding::new(tenant.clone(), Purpose::Index),
            tenant,
            reservation: None,
        }
    }

    /// For a graph that was made with this mapping.
    pub fn open(mapping: Arc<Mapping>, graph: Graph, tenant: Arc<Tenant>) -> Result<Self> {
        let mut rows = Self::new(mapping.clone(), graph.clone(), tenant);
        for (row, element) in all_of(&graph) {
            if let Some(table) = table_of(&mapping, row, element) {
                rows.enter(table, row, &element.properties);
            }
        }
        rows.end_transaction()?;
        rows.index_memory.set(rows.index.bytes() + rows.waiting.bytes());
        Ok(rows)
    }

    pub fn mapping(&self) -> &Arc<Mapping> {
        &self.mapping
    }

    /// The row whose values for one of the table's keys are those in `cells`.
    pub fn identify(&self, table: &Table, key: usize, cells: &[Cell]) -> Result<ElementId> {
        let key = &table.keys[key];
        let mut found = self.matching(&self.index, key, cells);
        match (found.next(), key.is_unique && found.next().is_some()) {
            (Some(row), false) => Ok(row),
            (None, _) => {
                Err(Halt::Outdated(format!("a changed row of {} is missing", table.label)))
            }
            // Partitions may each have a key of their own.
            (_, true) => Err(Halt::Outdated(format!("two rows of {} have one key", table.label))),
        }
    }

    pub(super) fn matching(
        &self,
        index: &RowIndex,
        key: &Key,
        cells: &[Cell],
    ) -> impl Iterator<Item = ElementId> {
        let lookup = Lookup::of(key, &key.parts, |part| cells[part.column].value());
        index.find(lookup).filter(move |row| {
            let Some(element) = self.get(*row) else { return false };
            key.parts.iter().all(|it| element.properties.get(&it.name) == cells[it.column].value())
        })
    }

    pub fn insert(&mut self, table: &Table, cells: Vec<Cell>) -> Result<()> {
        let mut pairs = Vec::with_capacity(cells.len());
        for (cell, column) in cells.into_iter().zip(&table.columns) {
            match cell {
                Cell::Value(value) => pairs.push((column.name.clone(), value)),
                Cell::Null => {}
                _ => {
                    return Err(Halt::Outdated(format!(
                        "a new row of {} lacks a value",
                        table.label
                    )));
                }
            }
        }
        self.place(table, Properties::from_sorted(pairs))
    }

    /// Also works out the generated columns, if that needed values that the stream left out.
    pub fn update_from_stream(
        &mut self,
        table: &Table,
        row: ElementId,
        mut cells: Vec<Cell>,
        evaluator: &Evaluator,
    ) -> Result<()> {
        let generated =
            table.generated.as_ref().filter(|it| cells[it.outputs[0]] == Cell::Unchanged);
        if let Some((generated, old)) = generated.zip(self.get(row)) {
            let mut has_changed = false;
            for input in &generated.inputs {
                let old = Cell::of_property(old.properties.get(&table.columns[*input].name));
                match &mut cells[*input] {
                    cell @ Cell::Unchanged => *cell = old,
                    cell => has_changed |= *cell != old,
                }
            }
            if has_changed {
                derived::generate(evaluator, table, vec![&mut cells])?;
            }
        }
        self.update(table, row, &cells)
    }

    pub(super) fn update(&mut self, table: &Table, row: ElementId, cells: &[Cell]) -> Result<()> {
        let Some(old) = self.get(row).cloned() else { return Ok(()) };
        let changed = Vec::from_iter(table.columns.iter().zip(cells).filter(|(column, cell)| {
            **cell != Cell::Unchanged && old.properties.get(&column.name) != cell.value()
        }));
        let is_relinked = changed.iter().any(|(column, _)| column.is_linking);
        if is_relinked {
            self.leave(table, row, &old.properties);
            let mut referenced =
                table.keys.iter().filter(|key| key.is_referenced).flat_map(|key| &key.parts);
            if referenced.any(|part| changed.iter().any(|(column, _)| column.name == part.name)) {
                self.unsettle_referrers(row);
            }
        }
        drop(old);
        self.set_properties(
            row,
            changed.iter().map(|(column, cell)| (&column.name, cell.value())),
        )?;
        if is_relinked && let Some(new) = self.get(row).cloned() {
            self.enter(table, row, &new.properties);
        }
        Ok(())
    }

    pub fn delete(&mut self, table: &Table, row: ElementId) -> Result<()> {
        let Some(old) = self.get(row).cloned() else { return Ok(()) };
        self.leave(table, row, &old.properties);
        if table.is_edge { self.remove(row) } else { self.remove_vertex(row) }
    }

    pub fn clear(&mut self, table: &Table) -> Result<()> {
        self.index.rows_of(&table.keys[0]).into_iter().try_for_each(|row| self.delete(table, row))
    }

    pub fn end_transaction(&mut self) -> Result<()> {
        while self.settle(usize::MAX)? {}
        self.transaction.boundaries.push(self.transaction.steps.len());
        Ok(())
    }

    /// Charges the tenant for the uncommitted changes. It fails once those can't fit.
    pub fn reserve(&mut self) -> Result<(), Problem> {
        self.index_memory.set(self.index.bytes() + self.waiting.bytes());
        let (Transaction { graph, steps, .. }, (size, replaced)) =
            (&self.transaction, self.committed);
        let new_bytes = (graph.bytes() + graph.replaced_bytes()).saturating_sub(size + replaced);
        let bytes = new_bytes.min(graph.bytes())
            + size_of::<Step>() * steps.len() * usize::from(!self.is_load);
        if bytes > UNRESERVED_BYTES.min(self.tenant.quota().graph_bytes)
            || self.reservation.is_some()
        {
            let begin = || Reservation::new(self.tenant.clone(), Arrival::Checkpoint);
            self.reservation.get_or_insert_with(begin).resize(bytes)?;
        }
        Ok(())
    }

    /// No transaction may be unfinished.
    pub fn take_changes(&mut self) -> Changes {
        let Transaction { graph, steps, boundaries, .. } = &mut self.transaction;
        let (_, replaced) =
            std::mem::replace(&mut self.committed, (graph.bytes(), graph.replaced_bytes()));
        let prepared = Prepared {
            graph: graph.clone(),
            replaced_bytes: graph.replaced_bytes() - replaced,
            steps: (!take(&mut self.is_load)).then_some(take(steps)),
            boundaries: take(boundaries),
        };
        Changes { prepared, reservation: self.reservation.take() }
    }

    pub(super) fn get(&self, row: ElementId) -> Option<&Arc<Element>> {
        let graph = &self.transaction.graph;
        if is_parked(row) { graph.parked().get(&row) } else { graph.get(row) }
    }

    /// No value removes the key.
    pub(super) fn set_properties<'a>(
        &mut self,
        row: ElementId,
        changes: impl Iterator<Item = (&'a Text, Option<&'a Value>)>,
    ) -> Result<()> {
        let mut changes = changes.peekable();
        if !is_parked(row) {
            return Ok(changes
                .try_for_each(|(key, value)| self.transaction.set_property(row, key, value))?);
        }
        if let Some(old) = self.get(row).filter(|_| changes.peek().is_some()) {
            let mut new = Element::clone(old);
            changes.for_each(|(key, value)| new.properties.set(key, value.cloned()));
            self.transaction.park(row, Some(new.into()));
        }
        Ok(())
    }

    /// Takes it out of the graph, and out of no index.
    pub(super) fn remove(&mut self, row: ElementId) -> Result<()> {
        match is_parked(row) {
            true => self.transaction.park(row, None),
            false => self.transaction.remove(&[row])?,
        }
        Ok(())
    }
}

pub(super) fn is_parked(row: ElementId) -> bool {
    row.0 < 0
}

/// The elements and the parked rows.
pub(super) fn all_of(graph: &Graph) -> impl Iterator<Item = (ElementId, &Element)> {
    graph.elements().chain(graph.parked().iter().map(|(row, element)| (*row, &**element)))
}

/// The edge of a foreign key has no properties. A row has at least its foreign keys.
pub(super) fn is_link(element: &Element) -> bool {
    element.ends.is_some() && element.properties.iter().len() == 0
}

/// `None` for the edge of a foreign key, and for what an earlier mapping has left.
pub(super) fn table_of<'a>(
    mapping: &'a Mapping,
    row: ElementId,
    element: &Element,
) -> Option<&'a Table> {
    let name = element.class_name().filter(|_| !is_link(element))?;
    let table = &mapping.tables[*mapping.by_label.get(name)?];
    (table.is_edge == (is_parked(row) || element.ends.is_some())).then_some(table)
}
