//! What belongs to a name, and not to the namespace that bears it.

use std::collections::BTreeSet;

use graphfeed_actors::Seq;
use parking_lot::Mutex;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::definition::OperatorSettings;
use super::{Catalog, DEFAULT_NAMESPACE, Namespace};
use crate::config::check_name;
use crate::problem::{Problem, Result};
use crate::storage::catalog::Edit;
use crate::storage::{self, StorageError, Store};

/// Who drops or renames a namespace.
#[derive(Clone, Copy, PartialEq)]
pub enum Admin {
    /// An admin of `*`.
    Operator,
    Tenant,
}

/// What a name's earlier bearers have left to the next.
pub struct Legacy {
    /// The highest seq that they gave out.
    pub ambiguous_through: Seq,
    pub settings: OperatorSettings,
}

/// Unicode can write `ö` as one character or as two. This holds the names in use that aren't in
/// the composed form, each with that form in front.
#[derive(Default)]
pub struct Spellings(Mutex<BTreeSet<(String, String)>>);

impl Spellings {
    pub fn add(&self, name: &str) {
        if !is_nfc(name) {
            self.0.lock().insert((name.nfc().collect(), name.into()));
        }
    }

    pub fn remove(&self, name: &str) {
        self.0.lock().remove(&(name.nfc().collect(), name.into()));
    }

    /// The names that look the same as `name` and may be in use.
    fn look_alikes(&self, name: &str) -> Vec<String> {
        let composed = String::from_iter(name.nfc());
        let spellings = self.0.lock();
        let others = spellings.range((composed.clone(), String::new())..);
        let others = others.take_while(|other| other.0 == composed).map(|other| other.1.clone());
        others.chain([composed.clone()]).collect()
    }
}

impl Catalog {
    /// `former` is the name that the namespace gives up for this one.
    pub(super) async fn claim_name(
        &self,
        store: &Store,
        name: &str,
        former: Option<&str>,
        edit: &mut Edit,
    ) -> Result<Legacy> {
        check_name(name).map_err(Problem::invalid)?;
        if self.by_name.contains_key(name) {
            return Err(Problem::conflict(format!("The namespace {name:?} exists already.")));
        }
        let is_taken = |other: &String| former != Some(other) && self.by_name.contains_key(other);
        if self.spellings.look_alikes(name).iter().any(is_taken) {
            return Err(Problem::conflict(format!(
                "A namespace exists whose name looks the same as {name:?}, but is composed of other \
                 Unicode characters."
            )));
        }
        let key = settings_key(name);
        let settings = store.get(&key).await?.map(|json| serde_json::from_str(&json)).transpose();
        let settings =
            settings.map_err(|error| StorageError::Damaged(format!("{key}: {error}")))?;
        edit.statements.extend(settings.is_some().then(|| storage::delete(&key)));
        // A history that a restore has lost may have had a namespace of any name.
        let dropped = store.dropped_name(name).await?.unwrap_or_default();
        let ambiguous_through = dropped.max(store.watermark().await?);
        Ok(Legacy { ambiguous_through, settings: settings.unwrap_or_default() })
    }
}

pub async fn give_up_name(
    store: &Store,
    namespace: &Namespace,
    admin: Admin,
    edit: &mut Edit,
) -> Result<()> {
    let definition = namespace.definition();
    if definition.name == DEFAULT_NAMESPACE {
        return Err(Problem::conflict("The namespace `default` can't be dropped or renamed."));
    }
    // The log is ahead if other nodes write to it, and memory is if commits skip the log.
    let stored = store.head(namespace.log).await?.map(|head| head.point.seq);
    let head = namespace.view()?.cursor.seq.max(stored.unwrap_or_default());
    edit.give_up_name(&definition.name, definition.highest_seq(head));
    let settings = definition.operator_settings();
    if admin == Admin::Tenant && !settings.is_empty() {
        let json = serde_json::json!(settings).to_string();
        edit.statements.push(storage::put(&settings_key(&definition.name), json));
    }
    Ok(())
}

/// They are kept apart from the dropped names, which a tenant could push out by dropping many.
fn settings_key(name: &str) -> String {
    format!("settings/{name}")
}
