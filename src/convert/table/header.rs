//! What a table's columns mean together, in the style of Neo4j, Gremlin or Gephi.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use super::column::{Column, Role};
use crate::convert::quoted;
use crate::convert::value::Kind;

const WANTED: &str = "The first row of a CSV file names its columns. Vertices need Id, :ID or ~id. \
    Edges need Source and Target, :START_ID and :END_ID, or ~from and ~to";

#[derive(Default)]
pub struct Header {
    pub columns: Vec<Column>,
    pub is_of_edges: bool,
}

impl Header {
    /// Whether these are the headings of vertices or edges, though they may have faults.
    pub fn is_known(headings: &StringRecord) -> bool {
        Self::with_roles(headings).0.is_usable()
    }

    pub fn parse(headings: &StringRecord) -> Result<Self> {
        let (mut header, is_declared) = Self::with_roles(headings);
        let found = || quoted(&Vec::from_iter(headings).join(","));
        ensure!(header.is_usable(), "{} is not a header of vertices or edges. {WANTED}", found());
        for column in &mut header.columns {
            let checked = if is_declared { column.check_declaration() } else { Ok(()) };
            checked.and_then(|()| column.apply_options()).with_context(|| column.mention())?;
        }
        header.check_repeats()?;
        Ok(header)
    }

    /// Also tells whether the headings declare their roles, as those of Neo4j and Gremlin do.
    fn with_roles(headings: &StringRecord) -> (Self, bool) {
        let has = |name| headings.iter().any(|heading| heading.trim().eq_ignore_ascii_case(name));
        let has_plain_ids = has("id") || (has("source") && has("target"));
        let columns = Vec::from_iter(headings.iter().map(|it| Column::parse(it, has_plain_ids)));
        let mut header = Self { columns, is_of_edges: false };
        let is_declared = [Role::Id, Role::Source, Role::Target].iter().any(|it| header.has(*it));
        if !is_declared {
            header.add_gephi_roles();
        }
        header.is_of_edges = header.has(Role::Source) || header.has(Role::Target);
        header.ignore_index();
        (header, is_declared)
    }

    fn add_gephi_roles(&mut self) {
        let is_named = |name| self.columns.iter().any(|it| it.name.eq_ignore_ascii_case(name));
        let is_of_edges = is_named("source") && is_named("target");
        for column in self.columns.iter_mut().filter(|it| it.role == Role::Property && !it.is_array)
        {
            // A declared type makes an ordinary property of a column that the file can do without.
            let is_plain = column.kind.is_none();
            column.role = match column.name.to_ascii_lowercase().as_str() {
                "id" if is_plain || !is_of_edges => {
                    column.name.clear();
                    Role::Id
                }
                "source" if is_of_edges => Role::Source,
                "target" if is_of_edges => Role::Target,
                "label" if is_plain => Role::Label,
                "type" if is_plain && is_of_edges => Role::DirectionOrType,
                "weight" if is_plain && is_of_edges => {
                    column.kind = Some(Kind::Real);
                    Role::Property
                }
                _ => Role::Property,
            };
        }
    }

    /// pandas writes its index first, with no name, and calls that `Unnamed: 0` once it has read it.
    fn ignore_index(&mut self) {
        for (index, column) in self.columns.iter_mut().enumerate() {
            if (index == 0 && column.heading.is_empty()) || column.heading.starts_with("Unnamed: 0")
            {
                (column.role, column.unknown_type) = (Role::Ignored, None);
            }
        }
    }

    fn has(&self, role: Role) -> bool {
        self.columns.iter().any(|column| column.role == role)
    }

    fn is_usable(&self) -> bool {
        match self.is_of_edges {
            true => self.has(Role::Source) && self.has(Role::Target),
            false => !self.has(Role::Type) && (self.has(Role::Id) || self.has(Role::Labels)),
        }
    }

    fn check_repeats(&self) -> Result<()> {
        let mut seen = foldhash::HashMap::default();
        for column in &self.columns {
            let meaning = match column.role {
                Role::Ignored => continue,
                Role::Labels if !self.is_of_edges => continue,
                Role::Property if column.name.is_empty() => continue,
                Role::Property => (Role::Property, column.name.as_str()),
                Role::Labels | Role::Label if self.is_of_edges => (Role::Label, ""),
                Role::DirectionOrType => (Role::Type, ""),
                role => (role, ""),
            };
            let is_named_id = column.role == Role::Id && !column.name.is_empty();
            for meaning in
                [meaning].into_iter().chain(is_named_id.then_some((Role::Property, &*column.name)))
            {
                if let Some(earlier) = seen.insert(meaning, column) {
                    bail!("{} repeats {}", column.mention(), earlier.mention());
                }
            }
        }
        Ok(())
    }
}
