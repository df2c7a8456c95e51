//! The bodies of the requests that create and change a namespace.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::definition::OperatorSettings;
use super::{AuditLane, Definition, FeedOverrides, Source};
use crate::audit::Lanes;
use crate::json::{Object, present};
use crate::problem::{Problem, Result};
use crate::tenants::QuotaOverrides;

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = NewNamespace)]
pub struct Creation {
    source: Option<Source>,
    /// The name or uuid of the lane that also gets this namespace's writes.
    audit_lane: Option<String>,
    #[schema(value_type = Option<FeedOverrides>)]
    feed: Option<Object<FeedOverrides>>,
    #[schema(value_type = Option<QuotaOverrides>)]
    quota: Option<Object<QuotaOverrides>>,
}

/// A merge patch: what is absent stays, and `null` resets.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = NamespacePatch)]
pub struct Patch {
    pub name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    audit_lane: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<FeedOverrides>)]
    feed: Option<Option<Map<String, Value>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<QuotaOverrides>)]
    quota: Option<Option<Map<String, Value>>>,
}

impl Creation {
    pub fn needs_an_operator(&self) -> bool {
        self.audit_lane.is_some() || self.feed.is_some() || self.quota.is_some()
    }

    pub fn into_definition(self, name: String, lanes: &Lanes) -> Result<Definition> {
        let settings = OperatorSettings {
            audit_lane: resolve_lane(self.audit_lane, lanes)?,
            feed: self.feed.map(|Object(feed)| feed).unwrap_or_default(),
            quota: self.quota.map(|Object(quota)| quota).unwrap_or_default(),
        };
        let source = self.source.unwrap_or_default();
        Ok(Definition { name, source, settings, ..Definition::default() })
    }
}

impl Patch {
    pub fn needs_an_operator(&self) -> bool {
        self.audit_lane.is_some() || self.feed.is_some() || self.quota.is_some()
    }

    pub(super) fn apply_to(self, definition: &mut Definition, lanes: &Lanes) -> Result<()> {
        merge("feed", self.feed, &mut definition.settings.feed)?;
        merge("quota", self.quota, &mut definition.settings.quota)?;
        if let Some(given) = self.audit_lane {
            definition.settings.audit_lane = resolve_lane(given, lanes)?;
        }
        if let Some(name) = self.name {
            definition.name = name;
        }
        Ok(())
    }
}

/// Applies the merge patch of the object `field`.
fn merge<T: Default + serde::Serialize + DeserializeOwned>(
    field: &str,
    patch: Option<Option<Map<String, Value>>>,
    target: &mut T,
) -> Result<()> {
    match patch {
        None => {}
        Some(None) => *target = T::default(),
        Some(Some(changes)) => {
            let mut merged = serde_json::json!(target);
            changes.into_iter().for_each(|(name, value)| merged[name] = value);
            *target = serde_path_to_error::deserialize(merged)
                .map_err(|error| Problem::invalid(format!("{field}.{error}")))?;
        }
    }
    Ok(())
}

fn resolve_lane(given: Option<String>, lanes: &Lanes) -> Result<Option<AuditLane>> {
    let Some(given) = given else { return Ok(None) };
    let invalid = |cause| Problem::invalid(format!("auditLane: {cause}"));
    Ok(Some(AuditLane { uuid: lanes.uuid_of(&given).map_err(invalid)?.into(), given }))
}
