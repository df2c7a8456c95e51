//! What keeps a database or a table from being mirrored safely.

use foldhash::{HashMap, HashSet};
use postgres_protocol::escape::escape_identifier;

use super::selection::Selected;
use crate::graph::{HiddenColumn, check_new_key};
use crate::sources::halt::Fault;
use crate::sources::postgres::catalog::{Catalog, Column, Leaf};

/// From this version on, an update fails if a published identity has a generated column.
const STRICT_ON_GENERATED: u32 = 180_000;

pub fn check_server(catalog: &Catalog, faults: &mut Vec<Fault>) {
    if !catalog.has_logical_log {
        let cause = "wal_level isn't `logical`. Restart PostgreSQL after this:";
        faults.push(Fault::new(cause).mended_by("ALTER SYSTEM SET wal_level = logical".into()));
    }
    if !catalog.role.may_replicate {
        let sql = format!("ALTER ROLE {} REPLICATION", catalog.role.sql_name);
        faults.push(Fault::new("The role may not use replication.").mended_by(sql));
    }
}

/// What would make PostgreSQL refuse to publish the table, or refuse the application's own updates
/// once it is published.
pub fn check_publishable(selected: &Selected, catalog: &Catalog) -> Vec<Fault> {
    let check = |leaf: &Leaf| {
        let name = &leaf.sql_name;
        if !leaf.is_logged_table {
            return Some(Fault::new(format!(
                "{name} is a view, a foreign table or an unlogged table, which PostgreSQL can't \
                 replicate."
            )));
        }
        if leaf.key.is_none() && !leaf.has_full_identity() {
            let fault = Fault::new(format!(
                "{name} has no replica identity, so publishing it would make its updates fail. Give \
                 it a primary key that isn't deferrable, or else:"
            ));
            return Some(fault.mended_by(format!("ALTER TABLE {name} REPLICA IDENTITY FULL")));
        }
        let is_strict = leaf.has_full_identity() && catalog.server_version >= STRICT_ON_GENERATED;
        let is_in_identity =
            |it: &&Column| is_strict || leaf.key.iter().flatten().any(|key| *key == it.name);
        let mut generated = selected.table.columns.iter().filter(|it| it.generation.is_some());
        generated.find(is_in_identity).map(|column| {
            Fault::new(format!(
                "{name} has the generated column {} in its replica identity, which the stream \
                 leaves out. Give it a replica identity of other columns.",
                column.name
            ))
        })
    };
    selected.table.leaves.iter().filter_map(check).collect()
}

/// Replication ignores privileges and policies, so they are checked here.
pub fn check_readable(selected: &Selected, catalog: &Catalog, faults: &mut Vec<Fault>) {
    let (Selected { table, label, .. }, role) = (selected, &catalog.role.sql_name);
    if table.has_row_security {
        let fault = Fault::new(format!(
            "{label} has row-level security that applies to the role, and replication would ignore \
             it. If the mirror may show all of its rows:"
        ));
        faults.push(fault.mended_by(format!("ALTER ROLE {role} BYPASSRLS")));
    }
    if !table.may_use_schema {
        let sql = format!("GRANT USAGE ON SCHEMA {} TO {role}", escape_identifier(&table.schema));
        faults.push(
            Fault::new(format!("The role may not use the schema of {label}.")).mended_by(sql),
        );
    }
    let unreadable =
        Vec::from_iter(selected.shown().filter(|it| !it.is_readable).map(|it| &it.name));
    let (cause, columns) = match unreadable.len() {
        0 => return,
        count if count == selected.shown().count() => {
            (format!("The role may not read {label}."), String::new())
        }
        _ => {
            let names =
                Vec::from_iter(unreadable.iter().map(|name| escape_identifier(name))).join(", ");
            (
                format!("The role may not read {names} of {label}. Put that in HideColumns, or:"),
                format!(" ({names})"),
            )
        }
    };
    let sql = format!("GRANT SELECT{columns} ON {} TO {role}", table.sql_name);
    faults.push(Fault::new(cause).mended_by(sql));
}

/// The database is asked for the JSON of some values, and for generated columns.
pub fn check_evaluable(selected: &Selected, catalog: &Catalog, faults: &mut Vec<Fault>) {
    let Selected { table, label, .. } = selected;
    let is_input = |column| selected.generated_from(column).is_some();
    let mut evaluated =
        selected.shown().filter(|it| it.is_structured || it.generation.is_some() || is_input(it));
    if let Some(schema) = evaluated.find_map(|column| column.closed_schema.as_ref()) {
        let fault = Fault::new(format!("The role may not use the schema of a type in {label}."));
        faults.push(
            fault.mended_by(format!("GRANT USAGE ON SCHEMA {schema} TO {}", catalog.role.sql_name)),
        );
    }
    for (Column { name, .. }, how) in selected.generated() {
        let mut expressions = table.leaves.iter().flat_map(|leaf| &leaf.expressions);
        let differs = |(own, it): &(String, Option<String>)| {
            own == name && it.as_ref() != Some(&how.expression)
        };
        if how.inputs.iter().any(|number| *number < 0) || expressions.any(differs) {
            faults.push(Fault::new(format!(
                "{label}.{name} is generated from more than its row, or in another way in a \
                 partition, and the stream leaves it out. Put it in HideColumns."
            )));
        }
    }
}

pub fn check_hidden(selected: &Selected, all: &[Selected], faults: &mut Vec<Fault>) {
    let table = selected.table;
    for (column, entry) in &selected.hidden {
        let has_it = |names: &[String]| names.contains(&column.name);
        let mut references = all.iter().flat_map(|other| &other.table.foreign_keys);
        let cause = if has_it(&table.primary_key)
            || table.foreign_keys.iter().any(|key| has_it(&key.columns))
            || references.any(|key| key.target == table.id && has_it(&key.target_columns))
        {
            "it is in a key, which the mirror needs".into()
        } else if table
            .leaves
            .iter()
            .any(|it| it.has_full_identity() || it.key.as_deref().is_some_and(has_it))
        {
            "it is in the table's replica identity, which finds a changed row".into()
        } else if let Some(shown) = selected.generated_from(column) {
            format!("the column {} is generated from it, and must be hidden too", shown.name)
        } else {
            continue;
        };
        faults.push(Fault::new(format!("{entry} can't be hidden: {cause}.")));
    }
    let ancestors = all.iter().filter(|other| table.ancestors.contains(&other.table.id));
    for (Column { name, .. }, entry) in ancestors.flat_map(|ancestor| &ancestor.hidden) {
        if !selected.hides(name) {
            let label = &selected.label;
            faults.push(Fault::new(format!(
                "{label} inherits {entry}. Put {label}.{name} in HideColumns too."
            )));
        }
    }
    for column in selected.shown() {
        if let Err(cause) = check_new_key(&column.name) {
            faults.push(Fault::new(format!("In {}, {cause}. Rename or hide it.", selected.label)));
        }
    }
}

/// Finds a column that was hidden, and is now shown under another name or in another table.
pub fn check_still_hidden(before: &[&HiddenColumn], all: &[Selected], faults: &mut Vec<Fault>) {
    let places = before.iter().flat_map(|it| it.places.iter().map(|place| (*place, &it.name)));
    let places = HashMap::from_iter(places);
    for selected in all.iter().filter(|_| !places.is_empty()) {
        let mut columns = selected.table.leaves.iter().flat_map(|leaf| {
            let hidden_as = |number: &i16| places.get(&(leaf.id, *number));
            leaf.columns
                .iter()
                .filter_map(move |(name, number, _)| Some((name, hidden_as(number)?)))
        });
        if let Some((name, entry)) = columns.find(|(name, _)| !selected.hides(name)) {
            faults.push(Fault::new(format!(
                "What was hidden as {entry} is now {}.{name}. Put that in HideColumns too.",
                selected.label
            )));
        }
    }
}

pub fn check_distinct(all: &[Selected], faults: &mut Vec<Fault>) {
    let (mut labels, mut leaves) = (HashSet::default(), HashSet::default());
    for Selected { table, label, .. } in all {
        if !labels.insert(label) {
            faults.push(Fault::new(format!("Two tables would both have the label {label}.")));
        }
        if let Some(leaf) = table.leaves.iter().find(|leaf| !leaves.insert(leaf.id)) {
            let cause =
                format!("{} is mirrored both by its name and as a partition.", leaf.sql_name);
            faults.push(Fault::new(cause));
        }
    }
}
