//! What stays with a name when its namespace is dropped or renamed.

use std::collections::BTreeSet;

use graphfeed_actors::Seq;
use parking_lot::Mutex;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Namespace;
use super::definition::OperatorSettings;
use crate::problem::{Problem, Result};
use crate::storage::catalog::Edit;
use crate::storage::{self, Store};

pub const DEFAULT_NAMESPACE: &str = "default";

/// Who drops or renames a namespace.
#[derive(Clone, Copy, PartialEq)]
pub enum Admin {
    /// An admin of `*`.
    Operator,
    Tenant,
}

/// What a namespace inherits from the earlier namespaces of the same name.
pub struct Inheritance {
    /// The highest seq that they gave out.
    pub ambiguous_through: Seq,
    pub settings: OperatorSettings,
}

/// Finds names that look alike, since Unicode can write `ö` as one character or as two. It holds a
/// pair for each name in use that isn't in the composed form (NFC): that form, and the name.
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
    pub fn look_alikes(&self, name: &str) -> Vec<String> {
        let composed = String::from_iter(name.nfc());
        let spellings = self.0.lock();
        let others = spellings.range((composed.clone(), String::new())..);
        let others = others.take_while(|other| other.0 == composed).map(|other| other.1.clone());
        others.chain([composed.clone()]).collect()
    }
}

/// Returns what the earlier namespaces of this name have left. The name must be free.
pub async fn claim_name(store: &Store, name: &str, edit: &mut Edit) -> Result<Inheritance> {
    let key = settings_key(name);
    let settings = store.get(&key).await?.map(|json| OperatorSettings::parse(&json)).transpose()?;
    edit.statements.extend(settings.is_some().then(|| storage::delete(&key)));
    // The commits that a restore has lost may have made a namespace of any name.
    let dropped = store.dropped_name(name).await?.unwrap_or_default();
    let ambiguous_through = dropped.max(store.watermark().await?);
    Ok(Inheritance { ambiguous_through, settings: settings.unwrap_or_default() })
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
    // The stored head is the later one if other nodes have written. The head in memory is the later
    // one on a volatile server, which stores no commits.
    let stored = store.head(namespace.journal.id).await?.map(|head| head.point.seq);
    let head = namespace.published().summary()?.head.seq.max(stored.unwrap_or_default());
    edit.give_up_name(&definition.name, definition.highest_seq(head));
    if admin == Admin::Tenant && definition.settings != OperatorSettings::default() {
        let json = definition.settings.to_json();
        edit.statements.push(storage::put(&settings_key(&definition.name), json));
    }
    Ok(())
}

/// The key of a name's settings in the `meta` table. They aren't stored with the dropped names,
/// because that list is bounded, and a tenant could push them out by dropping many namespaces.
fn settings_key(name: &str) -> String {
    format!("settings/{name}")
}
