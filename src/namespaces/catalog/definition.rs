//! What the catalog knows of a namespace.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use graphfeed_actors::Seq;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::config::ChangeFeed;
use crate::namespaces::journal::stored;
use crate::problem::{Problem, Result};
use crate::storage::StorageError;
use crate::tenants::QuotaOverrides;

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    pub source: Source,
    pub settings: OperatorSettings,
    /// The highest seq that an earlier namespace may have given out under this name. A bare seq up
    /// to here gets a resync.
    pub ambiguous_through: Seq,
    /// For each restore, the seqs that the commits which it lost may have had.
    pub lost_seqs: Vec<RangeInclusive<Seq>>,
}

/// The settings that only an admin of `*` may set. If a tenant's own admin drops or renames the
/// namespace, they stay with its name, so that admin can't get rid of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorSettings {
    pub audit_lane: Option<AuditLane>,
    pub feed: FeedOverrides,
    pub quota: QuotaOverrides,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AuditLane {
    /// The name or uuid that was asked for.
    pub given: String,
    pub uuid: String,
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
            ..graphfeed_actors::Settings::default()
        };
        (settings, self.history_events.unwrap_or(all.history_events) as usize)
    }
}

impl OperatorSettings {
    /// Takes from `other` the settings that aren't set here.
    pub fn or(self, other: Self) -> Self {
        Self {
            audit_lane: self.audit_lane.or(other.audit_lane),
            feed: self.feed.or(other.feed),
            quota: self.quota.or(other.quota),
        }
    }

    pub fn parse(json: &str) -> Result<Self, StorageError> {
        parse_stored::<stored::OperatorSettings>(json).map(Self::from)
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(stored::OperatorSettings::from(self.clone())).to_string()
    }
}

impl Definition {
    pub fn parse(json: &str) -> Result<Self, StorageError> {
        let stored: stored::Definition = parse_stored(json)?;
        let lost_seqs = stored.lost_seqs.iter().map(|seqs| Seq(*seqs.start())..=Seq(*seqs.end()));
        Ok(Self {
            name: stored.name,
            source: match stored.source {
                stored::Source::Graph => Source::Graph,
                stored::Source::External => Source::External,
            },
            settings: stored.settings.into(),
            ambiguous_through: Seq(stored.ambiguous_through),
            lost_seqs: lost_seqs.collect(),
        })
    }

    pub fn to_json(&self) -> String {
        let stored = stored::Definition {
            name: self.name.clone(),
            source: match self.source {
                Source::Graph => stored::Source::Graph,
                Source::External => stored::Source::External,
            },
            settings: self.settings.clone().into(),
            ambiguous_through: self.ambiguous_through.0,
            lost_seqs: self.lost_seqs.iter().map(|seqs| seqs.start().0..=seqs.end().0).collect(),
        };
        serde_json::json!(stored).to_string()
    }

    /// Notes that a restore has left the namespace at `head`, so the seqs from there to `watermark`
    /// may have been given out and lost. If the namespace hasn't yet passed the range of the last
    /// restore, the two ranges become one.
    pub(super) fn note_restore(&mut self, head: Seq, watermark: Seq) {
        let unreached = self.lost_seqs.pop_if(|lost| *lost.end() > head);
        let start = unreached.map_or(head.plus(1), |lost| *lost.start());
        self.lost_seqs.push(start..=watermark);
    }

    /// The seqs that may have named other events under this name.
    pub fn ambiguous_seqs(&self) -> impl Iterator<Item = RangeInclusive<Seq>> {
        self.lost_seqs.iter().cloned().chain([Seq(1)..=self.ambiguous_through])
    }

    /// The highest seq that has ever been given out under this name.
    pub fn highest_seq(&self, head: Seq) -> Seq {
        self.ambiguous_seqs().map(|seqs| *seqs.end()).fold(head, Seq::max)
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

fn parse_stored<T: DeserializeOwned>(json: &str) -> Result<T, StorageError> {
    serde_json::from_str(json)
        .map_err(|error| StorageError::Damaged(format!("a namespace's entry: {error}")))
}

impl From<stored::OperatorSettings> for OperatorSettings {
    fn from(
        stored::OperatorSettings { audit_lane, feed, quota }: stored::OperatorSettings,
    ) -> Self {
        Self {
            audit_lane: audit_lane.map(|lane| AuditLane { given: lane.given, uuid: lane.uuid }),
            feed: FeedOverrides {
                enabled: feed.enabled,
                buffer_size: feed.buffer_size,
                subscriber_queue_size: feed.subscriber_queue_size,
                max_subscribers: feed.max_subscribers,
                history_events: feed.history_events,
            },
            quota: QuotaOverrides {
                graph_mib: quota.graph_mib,
                disk_mib: quota.disk_mib,
                writes_per_second: quota.writes_per_second,
                view_streams: quota.view_streams,
            },
        }
    }
}

impl From<OperatorSettings> for stored::OperatorSettings {
    fn from(OperatorSettings { audit_lane, feed, quota }: OperatorSettings) -> Self {
        Self {
            audit_lane: audit_lane
                .map(|AuditLane { given, uuid }| stored::AuditLane { given, uuid }),
            feed: stored::Feed {
                enabled: feed.enabled,
                buffer_size: feed.buffer_size,
                subscriber_queue_size: feed.subscriber_queue_size,
                max_subscribers: feed.max_subscribers,
                history_events: feed.history_events,
            },
            quota: stored::Quota {
                graph_mib: quota.graph_mib,
                disk_mib: quota.disk_mib,
                writes_per_second: quota.writes_per_second,
                view_streams: quota.view_streams,
            },
        }
    }
}
