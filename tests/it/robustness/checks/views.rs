//! After each complete update, a view's client holds exactly the view at that update's seq.

use std::collections::HashMap;

use super::names::Names;
use super::{Verdict, require};
use crate::robustness::timeline::{History, Place};
use crate::robustness::views::graph::Graph;
use crate::robustness::views::queries::Query;
use crate::robustness::views::reader::ViewConnection;
use crate::robustness::views::replay::Versions;

/// A view's ids don't show their history. So one of the histories that may have had the name must
/// explain the whole connection.
pub fn check(
    graphs: &HashMap<History, Versions>,
    names: &Names,
    query: &Query,
    ViewConnection { name, opening, updates }: &ViewConnection,
) -> Verdict {
    let Some((last, _)) = updates.last() else { return Ok(()) };
    require(updates.is_sorted_by_key(|(seq, _)| seq), || "ordered: an update goes back".into())?;
    let mut faults = Vec::new();
    for (&history, versions) in graphs {
        if names.check(name, opening, Place { history, seq: *last }).is_ok() {
            match updates.iter().try_for_each(|(seq, copy)| check_copy(versions, query, *seq, copy))
            {
                Ok(()) => return Ok(()),
                Err(fault) => faults.push(format!("{fault}, in {history:?}")),
            }
        }
    }
    require(!faults.is_empty(), || format!("isolated: {name} had no tenant with seq {last} then"))?;
    Err(faults.join("; or "))
}

pub fn check_copy(versions: &Versions, query: &Query, seq: u64, copy: &Graph) -> Verdict {
    let graph = versions.get(&seq).ok_or_else(|| format!("whole: no commit ends at seq {seq}"))?;
    let view = (query.select)(graph);
    require(view.iter().eq(copy), || {
        let id = view.keys().chain(copy.keys()).find(|&id| view.get(id) != copy.get(id)).unwrap();
        let [held, real] = [copy.get(id), view.get(id)].map(|element| format!("{element:?}"));
        format!("exact: at seq {seq}, element {id} is {held:.300} and not {real:.300}")
    })
}
