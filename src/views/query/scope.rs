//! Builds a pattern from its clauses, and checks that it is a tree.

use std::collections::BTreeSet;
use std::sync::Arc;

use graphfeed_actors::graph::{self as feed, Text};

use super::condition::{Condition, Selector};
use super::lexer::{Fault, Parsed};
use super::pattern::{Edge, Link, Part, Pattern, Projection};
use super::tokens::Mention;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Vertex(usize),
    /// The index of a link.
    Edge(usize),
}

#[derive(Default)]
pub struct Scope {
    pattern: Pattern,
    variables: Vec<(Text, Binding)>,
    /// One for each vertex.
    origins: Vec<Origin>,
    /// The `OPTIONAL MATCH` that is being read.
    optional: Option<Optional>,
}

struct Origin {
    /// Where the vertex was written.
    at: usize,
    /// A number that it shares with all that it is joined to.
    tree: usize,
}

struct Optional {
    at: usize,
    first_vertex: usize,
    first_link: usize,
    /// The earlier vertex that it hangs on, and the vertex that stands for that one within it.
    anchor: Option<(usize, usize)>,
}

impl Part {
    pub(super) fn new(kind: feed::Element) -> Self {
        Self { selector: Arc::new(Selector::any(kind)), returned: None }
    }
}

impl Scope {
    pub fn is_optional(&self) -> bool {
        self.optional.is_some()
    }

    pub fn knows(&self, variable: &Mention) -> bool {
        self.find(variable).is_ok()
    }

    pub fn begin_optional(&mut self, at: usize) -> Parsed<()> {
        self.end_tree()?;
        let (first_vertex, first_link) = (self.pattern.vertices.len(), self.pattern.links.len());
        self.optional = Some(Optional { at, first_vertex, first_link, anchor: None });
        Ok(())
    }

    /// The vertex that is written at `at`. It is a new one unless its variable is known.
    pub fn vertex(&mut self, variable: Option<Mention>, at: usize) -> Parsed<usize> {
        let Some(known) = variable.as_ref().filter(|variable| self.knows(variable)) else {
            let vertex = self.add_vertex(at);
            self.variables.extend(variable.map(|new| (new.name, Binding::Vertex(vertex))));
            return Ok(vertex);
        };
        let Binding::Vertex(vertex) = self.find(known)? else {
            return Err(known.fault("is an edge, so it can't be a vertex too"));
        };
        match self.optional.as_ref().filter(|it| vertex < it.first_vertex).map(|it| it.anchor) {
            None => Ok(vertex),
            Some(Some((anchor, stand_in))) if anchor == vertex => Ok(stand_in),
            Some(Some(_)) => Err(known.fault(
                "is a second vertex from an earlier clause, but an OPTIONAL MATCH hangs on only one",
            )),
            Some(None) => {
                let stand_in = self.add_vertex(at);
                self.pattern.links.push(Link { ends: [vertex, stand_in], edge: None });
                self.optional.iter_mut().for_each(|it| it.anchor = Some((vertex, stand_in)));
                Ok(stand_in)
            }
        }
    }

    /// Joins two vertices by the edge that is written at `at`.
    pub fn link(
        &mut self,
        ends: [usize; 2],
        edge: Edge,
        variable: Option<Mention>,
        at: usize,
    ) -> Parsed<Binding> {
        let [kept, merged] = ends.map(|end| self.origins[end].tree);
        if kept == merged {
            return Err(Fault::new(at, "this edge closes a cycle, but a pattern must be a tree"));
        }
        self.origins.iter_mut().filter(|it| it.tree == merged).for_each(|it| it.tree = kept);
        let binding = Binding::Edge(self.pattern.links.len());
        if let Some(variable) = variable {
            if self.knows(&variable) {
                return Err(variable.fault("is in use already, but an edge needs a new variable"));
            }
            self.variables.push((variable.name, binding));
        }
        self.pattern.links.push(Link { ends, edge: Some(edge) });
        Ok(binding)
    }

    /// What a variable in the current clause's `WHERE` is about.
    pub fn subject(&self, variable: &Mention) -> Parsed<Binding> {
        let binding = self.find(variable)?;
        if let Binding::Edge(link) = binding
            && self.pattern.links[link].edge.as_ref().is_some_and(|edge| edge.length.is_some())
        {
            return Err(variable.fault(
                "is a walk, which WHERE can't test. Put `{key: value}` in the walk instead",
            ));
        }
        let Some(Optional { first_vertex, first_link, anchor, .. }) = self.optional else {
            return Ok(binding);
        };
        match (binding, anchor) {
            (Binding::Vertex(vertex), Some((anchor, stand_in))) if vertex == anchor => {
                Ok(Binding::Vertex(stand_in))
            }
            (Binding::Vertex(vertex), _) if vertex >= first_vertex => Ok(binding),
            (Binding::Edge(link), _) if link >= first_link => Ok(binding),
            _ => {
                Err(variable.fault("isn't part of this OPTIONAL MATCH, so its WHERE can't test it"))
            }
        }
    }

    /// A condition with no subject holds for the whole clause or not at all, so any part can have it.
    pub fn require(&mut self, subject: Option<Binding>, condition: Condition) {
        let first = Binding::Vertex(self.optional.as_ref().map_or(0, |it| it.first_vertex));
        self.selector(subject.unwrap_or(first)).require(condition);
    }

    /// Limits a vertex to these labels, or an edge to these types.
    pub fn limit(&mut self, subject: Binding, names: BTreeSet<Text>) {
        self.selector(subject).limit(names);
    }

    pub fn returns(&mut self, variable: &Mention, projection: Projection) -> Parsed<()> {
        match &mut self.part(self.find(variable)?).returned {
            Some(earlier) => earlier.widen(&projection),
            none => *none = Some(projection),
        }
        Ok(())
    }

    pub fn returns_all(&mut self, at: usize) -> Parsed<()> {
        if self.variables.is_empty() {
            return Err(Fault::new(at, "`*` returns nothing, since the pattern has no variable"));
        }
        for (_, binding) in self.variables.clone() {
            self.part(binding).returned = Some(Projection::All);
        }
        Ok(())
    }

    /// Checks the `MATCH` clauses, or the `OPTIONAL MATCH`, that have just been read.
    pub fn end_tree(&mut self) -> Parsed<()> {
        let first = match &self.optional {
            None => {
                self.pattern.required = self.pattern.vertices.len();
                0
            }
            Some(Optional { anchor: None, at, .. }) => {
                return Err(Fault::new(
                    *at,
                    "an OPTIONAL MATCH must be connected to a vertex of an earlier clause",
                ));
            }
            Some(Optional { at, first_link, .. }) if self.pattern.links.len() == first_link + 1 => {
                return Err(Fault::new(*at, "an OPTIONAL MATCH needs an edge"));
            }
            Some(optional) => optional.first_vertex,
        };
        match self.origins[first..].iter().find(|it| it.tree != self.origins[first].tree) {
            None => Ok(()),
            Some(Origin { at, .. }) => Err(Fault::new(
                *at,
                "this part isn't connected to the rest of the pattern. Use UNION for separate parts",
            )),
        }
    }

    pub fn into_pattern(self) -> Pattern {
        self.pattern
    }

    fn add_vertex(&mut self, at: usize) -> usize {
        let vertex = self.pattern.vertices.len();
        self.pattern.vertices.push(Part::new(feed::Element::Vertex));
        self.origins.push(Origin { at, tree: vertex });
        vertex
    }

    fn find(&self, variable: &Mention) -> Parsed<Binding> {
        let found = self.variables.iter().find(|(name, _)| *name == variable.name);
        found.map(|(_, binding)| *binding).ok_or_else(|| variable.fault("isn't in the pattern"))
    }

    fn selector(&mut self, binding: Binding) -> &mut Selector {
        Arc::make_mut(&mut self.part(binding).selector)
    }

    fn part(&mut self, binding: Binding) -> &mut Part {
        match binding {
            Binding::Vertex(vertex) => &mut self.pattern.vertices[vertex],
            Binding::Edge(link) => {
                &mut self.pattern.links[link].edge.as_mut().expect("only edges are bound").part
            }
        }
    }
}
