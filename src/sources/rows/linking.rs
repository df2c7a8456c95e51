//! Keeps the edges in step with the rows' keys.

use std::sync::Arc;

use graphfeed_actors::graph::{ElementId, Text};

use super::Rows;
use super::editing::{is_link, is_parked, table_of};
use super::index::{Lookup, folded};
use crate::graph::index::Class;
use crate::graph::{Direction, Element, Ends, Properties};
use crate::sources::halt::{Halt, Result};
use crate::sources::mapping::{Key, Link, Part, Table};

impl Rows {
    /// Adds a row to the graph and to the index.
    pub(super) fn place(&mut self, table: &Table, properties: Properties) -> Result<()> {
        let ends = self.ends_of(table, &properties);
        let label = ends.is_none().then(|| table.label.clone());
        let element = Arc::new(Element { label, ends, creation_date: None, properties });
        let row = if table.is_edge && element.ends.is_none() {
            let mut ids = std::iter::repeat_with(|| ElementId(fastrand::i32(..0)));
            let row = ids.find(|row| self.get(*row).is_none()).expect("the ids don't end");
            self.transaction.park(row, Some(element.clone()));
            row
        } else {
            self.create(element.clone())?
        };
        self.enter(table, row, &element.properties);
        Ok(())
    }

    /// Makes a row known under its keys. Its edges, and those of the rows that have waited for it, are
    /// then unsettled.
    pub(super) fn enter(&mut self, table: &Table, row: ElementId, properties: &Properties) {
        for key in &table.keys {
            let lookup = lookup_of(key, &key.parts, properties);
            self.index.insert(lookup, row);
            if key.is_referenced && !self.waiting.is_empty() {
                let start = self.unsettled.len();
                self.unsettled.extend(self.waiting.find(lookup));
                self.unsettled[start..].iter().for_each(|row| self.waiting.remove(lookup, *row));
            }
        }
        if !table.links.is_empty() {
            self.unsettled.push(row);
        }
    }

    pub(super) fn leave(&mut self, table: &Table, row: ElementId, properties: &Properties) {
        for key in &table.keys {
            self.index.remove(lookup_of(key, &key.parts, properties), row);
        }
        let has_waiting = !self.waiting.is_empty();
        for link in table.links.iter().filter(|_| has_waiting) {
            self.waiting.remove(self.lookup_of_target(link, properties), row);
        }
    }

    /// Marks the rows whose foreign keys have led to this vertex.
    pub(super) fn unsettle_referrers(&mut self, vertex: ElementId) {
        let graph = &self.transaction.graph;
        let referrers = graph.edges_of(vertex).filter_map(|(direction, id)| {
            let edge = graph.get(id)?;
            match is_link(edge) {
                true => (direction == Direction::In).then_some(edge.ends.as_ref()?.source),
                false => Some(id),
            }
        });
        self.unsettled.extend(referrers);
    }

    /// The rows that were its edges are parked, since they exist until they are deleted themselves.
    pub(super) fn remove_vertex(&mut self, vertex: ElementId) -> Result<()> {
        let (mapping, start) = (self.mapping.clone(), self.unsettled.len());
        self.unsettle_referrers(vertex);
        let edges =
            self.unsettled[start..].iter().filter_map(|row| Some((*row, self.get(*row)?.clone())));
        let mut edges = Vec::from_iter(edges.filter(|(_, element)| element.ends.is_some()));
        // A self loop is there twice.
        edges.sort_unstable_by_key(|(row, _)| *row);
        edges.dedup_by_key(|(row, _)| *row);
        self.remove(vertex)?;
        for (row, edge) in edges {
            if let Some(table) = table_of(&mapping, row, &edge) {
                self.leave(table, row, &edge.properties);
                self.place(table, edge.properties.clone())?;
            }
        }
        Ok(())
    }

    /// Gives up to `most` unsettled rows the right edges. Returns whether there were any.
    pub(super) fn settle(&mut self, most: usize) -> Result<bool> {
        if self.unsettled.is_empty() {
            return Ok(false);
        }
        let mut rows = self.unsettled.split_off(self.unsettled.len().saturating_sub(most));
        rows.sort_unstable();
        rows.dedup();
        let mapping = self.mapping.clone();
        for row in rows {
            let Some(element) = self.get(row).cloned() else { continue };
            match table_of(&mapping, row, &element) {
                Some(table) if table.is_edge => self.settle_edge(table, row, &element)?,
                Some(table) => self.settle_vertex(table, row, &element.properties)?,
                None => {}
            }
        }
        Ok(true)
    }

    fn settle_edge(&mut self, table: &Table, row: ElementId, element: &Element) -> Result<()> {
        if self.ends_of(table, &element.properties) != element.ends {
            self.leave(table, row, &element.properties);
            self.remove(row)?;
            return self.place(table, element.properties.clone());
        }
        for link in table.links.iter().filter(|_| is_parked(row)) {
            self.target_or_wait(link, row, &element.properties);
        }
        Ok(())
    }

    fn settle_vertex(
        &mut self,
        table: &Table,
        vertex: ElementId,
        properties: &Properties,
    ) -> Result<()> {
        let mut missing: Vec<(&Text, ElementId)> = Vec::with_capacity(table.links.len());
        for link in &table.links {
            missing.extend(
                self.target_or_wait(link, vertex, properties).map(|it| (&link.edge_type, it)),
            );
        }
        let (graph, mut wrong) = (&self.transaction.graph, Vec::new());
        for (index, Link { edge_type, .. }) in table.links.iter().enumerate() {
            // Two foreign keys may have the same columns.
            if table.links[..index].iter().any(|earlier| earlier.edge_type == *edge_type) {
                continue;
            }
            for id in graph.edges_along(vertex, Direction::Out, Some(Class::of(edge_type))) {
                let ends =
                    graph.get(id).filter(|edge| is_link(edge)).and_then(|it| it.ends.as_ref());
                let Some(ends) = ends.filter(|ends| ends.edge_type == *edge_type) else { continue };
                match missing.iter().position(|it| *it == (edge_type, ends.target)) {
                    Some(place) => _ = missing.remove(place),
                    None => wrong.push(id),
                }
            }
        }
        self.transaction.remove(&wrong)?;
        for (edge_type, target) in missing {
            let ends = Some(Ends { edge_type: edge_type.clone(), source: vertex, target });
            self.create(Element { ends, ..Element::default() }.into())?;
        }
        Ok(())
    }

    fn create(&mut self, element: Arc<Element>) -> Result<ElementId> {
        let used_up =
            |_| Halt::Outdated("the elements need new ids, since all have been used".into());
        self.transaction.create_checked(element).map_err(used_up)
    }

    /// `None` for a vertex, and for an edge that lacks an end.
    fn ends_of(&self, table: &Table, properties: &Properties) -> Option<Ends> {
        let [source, target] = table.links.first_chunk().filter(|_| table.is_edge)?;
        let (source, target) = (self.target(source, properties)?, self.target(target, properties)?);
        Some(Ends { edge_type: table.label.clone(), source, target })
    }

    fn target_or_wait(
        &mut self,
        link: &Link,
        row: ElementId,
        properties: &Properties,
    ) -> Option<ElementId> {
        let target = self.target(link, properties);
        if target.is_none() && refers(link, properties) {
            self.waiting.insert(self.lookup_of_target(link, properties), row);
        }
        target
    }

    /// The row that has the same values, or else one whose values PostgreSQL takes for the same.
    fn target(&self, link: &Link, properties: &Properties) -> Option<ElementId> {
        let key = &self.mapping.tables[link.target].keys[link.key];
        let mut alike = None;
        for row in self
            .index
            .find(refers(link, properties).then(|| self.lookup_of_target(link, properties))?)
        {
            let theirs = &self.get(row)?.properties;
            let pairs = link.parts.iter().zip(&key.parts);
            let mut values = pairs.map(|(own, other)| {
                Some((
                    (properties.get(&own.name)?, own.fold),
                    (theirs.get(&other.name)?, other.fold),
                ))
            });
            if values.clone().all(|pair| pair.is_some_and(|(own, other)| own.0 == other.0)) {
                return Some(row);
            }
            let is_alike =
                |((a, a_fold), (b, b_fold))| folded(a, a_fold).is_same_as(&folded(b, b_fold));
            alike = alike.or(values.all(|pair| pair.is_some_and(is_alike)).then_some(row));
        }
        alike
    }

    fn lookup_of_target(&self, link: &Link, properties: &Properties) -> Lookup {
        lookup_of(&self.mapping.tables[link.target].keys[link.key], &link.parts, properties)
    }
}

pub(super) fn lookup_of(key: &Key, parts: &[Part], properties: &Properties) -> Lookup {
    Lookup::of(key, parts, |part| properties.get(&part.name))
}

/// A foreign key with a NULL in it refers to nothing.
fn refers(link: &Link, properties: &Properties) -> bool {
    link.parts.iter().all(|part| properties.get(&part.name).is_some())
}
