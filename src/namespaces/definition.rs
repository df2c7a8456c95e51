//! What the catalog knows of a namespace, and the requests that set it.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use graphfeed_actors::Seq;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::audit::Lanes;
use crate::config::ChangeFeed;
use crate::json::{Object, present};
use crate::problem::{Problem, Result};
use crate::storage::StorageError;

/// Stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    pub source: Source,
    pub audit_lane: Option<AuditLane>,
    pub feed: FeedOverrides,
    /// The highest seq that an earlier namespace gave out under this name.
    pub ambiguous_through: Seq,
    /// For each restore, the seqs that the commits which it lost may have had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_seqs: Vec<RangeInclusive<Seq>>,
}

/// What only an operator may set. It stays with a name that a lesser admin gives up.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorSettings {
    audit_lane: Option<AuditLane>,
    feed: FeedOverrides,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditLane {
    /// The name or uuid that was asked for.
    pub given: String,
    pub uuid: String,
}

impl AuditLane {
    pub fn resolve(given: String, lanes: &Lanes) -> Result<Self> {
        let uuid = lanes
            .uuid_of(&given)
            .map_err(|cause| Problem::invalid(format!("auditLane: {cause}")))?;
        Ok(Self { uuid: uuid.into(), given })
    }
}

/// Where a namespace's events come from: its own graph, or a host that keeps one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    #[default]
    Graph,
    External,
}

/// One tenant's values for the settings in `[ChangeFeed]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FeedOverrides {
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    buffer_size: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    subscriber_queue_size: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    max_subscribers: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history_events: Option<u64>,
}

impl FeedOverrides {
    /// Takes from `other` the values that aren't set here.
    fn or(self, other: Self) -> Self {
        Self {
            enabled: self.enabled.or(other.enabled),
            buffer_size: self.buffer_size.or(other.buffer_size),
            subscriber_queue_size: self.subscriber_queue_size.or(other.subscriber_queue_size),
            max_subscribers: self.max_subscribers.or(other.max_subscribers),
            history_events: self.history_events.or(other.history_events),
        }
    }

    /// The feed's settings, and how many events of history it has.
    pub fn over(&self, all: &ChangeFeed) -> (graphfeed_actors::Settings, usize) {
        let count = |own: Option<NonZeroU32>, all: NonZeroU32| own.unwrap_or(all).get() as usize;
        let settings = graphfeed_actors::Settings {
            enabled: all.enabled && self.enabled.unwrap_or(true),
            buffer_size: count(self.buffer_size, all.buffer_size),
            subscriber_queue_size: count(self.subscriber_queue_size, all.subscriber_queue_size),
            max_subscribers: count(self.max_subscribers, all.max_subscribers),
            keep_alive: Duration::from_secs(all.keep_alive_seconds.get().into()),
        };
        (settings, self.history_events.unwrap_or(all.history_events) as usize)
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Creation {
    pub source: Option<Source>,
    /// The name or uuid of the lane that also gets this namespace's writes.
    pub audit_lane: Option<String>,
    #[schema(value_type = Option<FeedOverrides>)]
    pub feed: Option<Object<FeedOverrides>>,
}

/// A merge patch: what is absent stays, and `null` resets.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Patch {
    pub name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub audit_lane: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<FeedOverrides>)]
    pub feed: Option<Option<serde_json::Map<String, serde_json::Value>>>,
}

impl OperatorSettings {
    /// Takes from `other` the settings that aren't set here.
    pub fn or(self, other: Self) -> Self {
        Self { audit_lane: self.audit_lane.or(other.audit_lane), feed: self.feed.or(other.feed) }
    }

    pub fn is_empty(&self) -> bool {
        self.audit_lane.is_none() && self.feed == FeedOverrides::default()
    }
}

impl Definition {
    pub fn parse(json: &str) -> Result<Self, StorageError> {
        serde_json::from_str(json)
            .map_err(|error| StorageError::Damaged(format!("a namespace's entry: {error}")))
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn operator_settings(&self) -> OperatorSettings {
        OperatorSettings { audit_lane: self.audit_lane.clone(), feed: self.feed }
    }

    pub fn with(self, OperatorSettings { audit_lane, feed }: OperatorSettings) -> Self {
        Self { audit_lane, feed, ..self }
    }

    pub fn patched(&self, patch: Patch, lanes: &Lanes) -> Result<Self> {
        let feed = match patch.feed {
            None => self.feed,
            Some(None) => FeedOverrides::default(),
            Some(Some(changes)) => {
                let mut merged = serde_json::json!(self.feed);
                changes.into_iter().for_each(|(name, value)| merged[name] = value);
                serde_path_to_error::deserialize(merged)
                    .map_err(|error| Problem::invalid(format!("feed.{error}")))?
            }
        };
        let audit_lane = match patch.audit_lane {
            None => self.audit_lane.clone(),
            Some(given) => given.map(|given| AuditLane::resolve(given, lanes)).transpose()?,
        };
        Ok(Self {
            name: patch.name.unwrap_or_else(|| self.name.clone()),
            audit_lane,
            feed,
            ..self.clone()
        })
    }

    pub fn require(&self, source: Source) -> Result<()> {
        match self.source {
            own if own == source => Ok(()),
            Source::Graph => Err(Problem::conflict(
                "This namespace has its own graph. Only an `external` one takes published events.",
            )),
            Source::External => Err(Problem::conflict(
                "This namespace is `external`, so it has no graph. POST events to its /changefeed.",
            )),
        }
    }
}
