//! Makes the tables of a mapping from their definitions.

use foldhash::HashMap;
use graphfeed_actors::graph::Text;
use postgres_protocol::escape::escape_identifier;

use super::selection::Selected;
use super::types::{Column, Leaf};
use super::{Fold, Generated, Key, Kind, Link, Part, Table};
use crate::sources::halt::Fault;
use crate::sources::postgres::catalog::{self, ForeignKey};

/// The tables are in the order of `all`.
pub fn build(all: &[Selected], faults: &mut Vec<Fault>) -> (Vec<Table>, HashMap<u32, Leaf>) {
    let mut tables = Vec::from_iter(all.iter().map(table_of));
    let mut leaves = HashMap::default();
    for (index, (selected, table)) in all.iter().zip(&mut tables).enumerate() {
        for leaf in &selected.table.leaves {
            let key = add_key(table, selected, leaf.key.as_deref());
            leaves.insert(leaf.id, leaf_of(leaf, selected, index, key));
        }
        if table.keys.is_empty() {
            add_key(table, selected, None);
        }
    }
    let vertices = all.iter().enumerate().filter(|(_, it)| !it.is_edge);
    let vertices = HashMap::from_iter(vertices.map(|(index, it)| (it.table.id, index)));
    for (index, selected) in all.iter().enumerate() {
        for foreign_key in &selected.table.foreign_keys {
            let Some(&target) = vertices.get(&foreign_key.target) else { continue };
            match add_link(&mut tables, all, [index, target], foreign_key) {
                Ok(link) if tables[index].links.contains(&link) => {}
                Ok(link) => tables[index].links.push(link),
                Err(fault) => faults.push(fault),
            }
        }
        let (label, count) = (&selected.label, tables[index].links.len());
        if selected.is_edge && count != 2 {
            faults.push(Fault::new(format!(
                "{label} is in EdgeTables, so it needs exactly two foreign keys to tables that are \
                 in Tables. It has {count}."
            )));
        }
    }
    tables.iter_mut().flat_map(|table| &mut table.keys).zip(0..).for_each(|(key, id)| key.id = id);
    (tables, leaves)
}

fn table_of(selected: &Selected) -> Table {
    let mut columns = Vec::from_iter(selected.shown().map(|column| Column {
        name: Text::new(&column.name),
        kind: kind_of(column),
        sql_base_type: column.sql_base_type.clone(),
        is_linking: false,
    }));
    columns.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let mut table = Table {
        label: Text::new(&selected.label),
        is_edge: selected.is_edge,
        columns,
        keys: Vec::new(),
        links: Vec::new(),
        generated: None,
        estimated_rows: selected.table.estimated_rows,
        sql_name: selected.table.sql_name.clone(),
        is_partitioned: selected.table.is_partitioned,
        leaf_count: selected.table.leaves.len(),
    };
    table.generated = generated_of(&table, selected);
    table
}

fn kind_of(column: &catalog::Column) -> Kind {
    match column.base_type.as_str() {
        _ if column.is_structured || column.generation.is_some() => Kind::Evaluated,
        "bool" => Kind::Boolean,
        "int2" | "int4" | "int8" | "float4" | "float8" | "numeric" => Kind::Number,
        "json" | "jsonb" => Kind::Json,
        "timestamp" | "timestamptz" => Kind::Timestamp,
        _ => Kind::Text,
    }
}

fn fold_of(column: &catalog::Column) -> Fold {
    match column.base_type.as_str() {
        "bpchar" => Fold::TrailingSpaces,
        "citext" => Fold::Case,
        _ => Fold::Nothing,
    }
}

fn generated_of(table: &Table, selected: &Selected) -> Option<Generated> {
    let outputs = Vec::from_iter(selected.generated());
    let inputs =
        Vec::from_iter(selected.shown().filter(|it| selected.generated_from(it).is_some()));
    let values = outputs
        .iter()
        .map(|(it, how)| format!("to_jsonb(({})::{})::text", how.expression, it.sql_type));
    // A record needs a field, even if no expression has an input.
    let (mut fields, mut columns) = (vec!["nothing int".to_owned()], Vec::new());
    for (at, catalog::Column { name, sql_base_type, sql_collation, .. }) in
        inputs.iter().enumerate()
    {
        let collation =
            String::from_iter(sql_collation.iter().map(|name| format!("COLLATE {name}")));
        let name = escape_identifier(name);
        fields.push(format!("text{at} text, json{at} {sql_base_type}"));
        columns
            .push(format!("coalesce(text{at}::{sql_base_type}, json{at}) {collation} AS {name}"));
    }
    let query = format!(
        "SELECT {} FROM (SELECT {} FROM jsonb_to_recordset($1::jsonb) AS given ({})) AS inputs",
        Vec::from_iter(values).join(", "),
        columns.join(", "),
        fields.join(", ")
    );
    (!outputs.is_empty()).then(|| Generated {
        query,
        inputs: inputs.iter().filter_map(|it| table.place_of(&it.name)).collect(),
        outputs: outputs.iter().filter_map(|(it, _)| table.place_of(&it.name)).collect(),
    })
}

fn leaf_of(leaf: &catalog::Leaf, selected: &Selected, table: usize, key: usize) -> Leaf {
    let generated = selected.table.columns.iter().filter(|column| column.generation.is_some());
    let generated = Vec::from_iter(generated.map(|column| column.name.clone()));
    let streamed = leaf.columns.iter().filter(|(name, ..)| !generated.contains(name));
    Leaf {
        table,
        key,
        identity: leaf.identity,
        identity_columns: leaf.key.clone().filter(|_| !leaf.has_full_identity()),
        streamed: streamed.map(|(name, _, type_id)| (name.clone(), *type_id)).collect(),
        generated,
    }
}

/// A hidden column has no part. That is a fault, which the checks report.
fn add_part(table: &mut Table, name: &str, fold: Fold) -> Option<Part> {
    let column = table.place_of(name)?;
    table.columns[column].is_linking = true;
    Some(Part { name: Text::new(name), column, fold })
}

/// Returns the key's index. Without names, it is all the columns that the stream has.
fn add_key(table: &mut Table, selected: &Selected, names: Option<&[String]>) -> usize {
    let is_part = |column: &&catalog::Column| match names {
        Some(names) => names.contains(&column.name),
        None => column.generation.is_none(),
    };
    let columns = selected.table.columns.iter().filter(is_part);
    let parts = Vec::from_iter(columns.filter_map(|it| add_part(table, &it.name, fold_of(it))));
    let is_unique = names.is_some();
    let known = table.keys.iter().position(|key| key.parts == parts && key.is_unique == is_unique);
    known.unwrap_or_else(|| {
        table.keys.push(Key { id: 0, parts, is_unique, is_referenced: false });
        table.keys.len() - 1
    })
}

fn add_link(
    tables: &mut [Table],
    all: &[Selected],
    [own, target]: [usize; 2],
    foreign_key: &ForeignKey,
) -> Result<Link, Fault> {
    let key = add_key(&mut tables[target], &all[target], Some(&foreign_key.target_columns));
    tables[target].keys[key].is_referenced = true;
    let mut parts = Vec::new();
    for Part { name: target_name, fold, .. } in tables[target].keys[key].parts.clone() {
        let mut pairs = foreign_key.columns.iter().zip(&foreign_key.target_columns);
        let name = pairs.find(|(_, it)| **it == target_name).map_or("", |(name, _)| name);
        let columns = all[own].table.column(name).zip(all[target].table.column(&target_name));
        let Some((column, _)) =
            columns.filter(|(a, b)| !foreign_key.is_temporal && are_comparable(a, b))
        else {
            return Err(Fault::new(format!(
                "The foreign key of {}.{name} can't become an edge: only PostgreSQL can tell which \
                 row of {} a value refers to, because of its type or its collation.",
                all[own].label, all[target].label
            )));
        };
        // A char(n) loses its padding when it is compared with another type.
        let is_padded = fold_of(column) == Fold::TrailingSpaces && fold == Fold::Nothing;
        parts.extend(add_part(
            &mut tables[own],
            name,
            if is_padded { Fold::TrailingSpaces } else { fold },
        ));
    }
    Ok(Link { edge_type: Text::new(foreign_key.columns.join("_")), parts, target, key })
}

/// Whether values that PostgreSQL finds equal have equal JSON, but for a [`Fold`].
fn are_comparable(column: &catalog::Column, target: &catalog::Column) -> bool {
    let is_alike = column.category == target.category && matches!(target.category, 'N' | 'S');
    // 24 hours equal a day.
    target.is_deterministic
        && target.base_type != "interval"
        && (column.base_type == target.base_type || is_alike)
}
