//! Audit events: as clients and peers send them, and as they are stored.

use graphfeed_actors::graph::Text;
use graphfeed_actors::{Epoch, FrameWriter, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::json::{Json, Key, Label, Value, present};
use crate::limits;
use crate::storage::audit::{NewRow, parse_time};

pub const FORMAT_VERSION: u32 = 1;

/// `log_` and 32 hex digits.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(as = LogId, pattern = "^log_[0-9a-fA-F]{32}$")]
pub struct EventId(pub String);

impl EventId {
    /// It rises with time, which keeps the index of ids compact.
    pub fn generate() -> Self {
        Self(format!("log_{}", Uuid::now_v7().simple()))
    }
}

impl TryFrom<String> for EventId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("log_") {
            Some(hex) if hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self(text.to_ascii_lowercase()))
            }
            _ => Err(format!("{text:?} is not `log_` and 32 hex digits")),
        }
    }
}

/// Any JSON value of at most 64 KiB.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "Json")]
#[schema(value_type = Value)]
pub struct Details(Value);

impl TryFrom<Json> for Details {
    type Error = String;

    fn try_from(Json(value): Json) -> Result<Self, String> {
        // Storing escapes some characters, and that must not put a peer's copy past the limit.
        let text = value.as_str();
        match text.len().saturating_sub(5 * text.matches("\\u").count()) {
            0..=limits::AUDIT_DETAILS_BYTES => Ok(Self(value)),
            bytes => Err(format!("{bytes} bytes is past the limit of 64 KiB")),
        }
    }
}

/// What an event says, apart from its identity and time.
#[derive(Default)]
pub struct Content {
    pub event_type: Text,
    pub sr_id: Option<Text>,
    pub lane_uuid: Option<Text>,
    pub actor_profile: Option<Text>,
    pub source_system: Option<Text>,
    pub credential: Option<Text>,
    pub target_type: Option<Text>,
    pub target_id: Option<Text>,
    pub details: Option<Value>,
}

/// An event that a client appends.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewAuditEvent)]
pub struct NewEvent {
    event_type: Key,
    /// A lane's label or uuid. Absent, it is the profile's home lane; `null` is no lane.
    #[serde(default, deserialize_with = "present")]
    pub lane: Option<Option<String>>,
    sr_id: Option<Label>,
    source_system: Option<Label>,
    target_type: Option<Label>,
    target_id: Option<Label>,
    #[schema(nullable = false)]
    details: Option<Details>,
    /// Makes a retry safe: the same event with a known id isn't stored again.
    pub log_id: Option<EventId>,
}

impl NewEvent {
    /// The content has no lane, profile or credential yet.
    pub fn split(self) -> (Option<EventId>, Content) {
        let content = Content {
            event_type: self.event_type.0,
            sr_id: text(self.sr_id),
            source_system: text(self.source_system),
            target_type: text(self.target_type),
            target_id: text(self.target_id),
            details: self.details.map(|details| details.0),
            ..Content::default()
        };
        (self.log_id, content)
    }
}

/// A peer's event, as its feed sends it. Its `seq` and `lane` mean nothing here.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PeerEvent {
    v: Option<u32>,
    log_id: EventId,
    #[serde(rename = "seq")]
    #[schema(value_type = Option<u64>)]
    _seq: Option<IgnoredAny>,
    origin_instance_id: Key,
    timestamp: Key,
    event_type: Key,
    sr_id: Option<Label>,
    #[serde(rename = "lane")]
    _lane: Option<String>,
    pub lane_uuid: Option<Label>,
    actor_profile: Option<Label>,
    source_system: Option<Label>,
    credential: Option<Label>,
    target_type: Option<Label>,
    target_id: Option<Label>,
    #[schema(nullable = false)]
    details: Option<Details>,
}

impl PeerEvent {
    /// Its lane and its time, if it has both.
    pub(super) fn arrival(&self) -> Option<(String, Timestamp)> {
        Some((self.lane_uuid.as_ref()?.0.to_string(), parse_time(&self.timestamp.0)?))
    }

    /// `credential` replaces the one that the event claims.
    pub fn into_row(self, credential: Option<&Text>) -> Result<NewRow, String> {
        if let Some(version) = self.v.filter(|version| *version != FORMAT_VERSION) {
            return Err(format!("`v` is {version}, and this server reads {FORMAT_VERSION}"));
        }
        let lane_uuid = text(self.lane_uuid);
        if lane_uuid.iter().chain([&self.origin_instance_id.0]).any(|id| id.contains('\0')) {
            return Err("`origin_instance_id` and `lane_uuid` can't hold a NUL".into());
        }
        let content = Content {
            event_type: self.event_type.0,
            sr_id: text(self.sr_id),
            lane_uuid,
            actor_profile: text(self.actor_profile),
            source_system: text(self.source_system),
            credential: credential.cloned().or(text(self.credential)),
            target_type: text(self.target_type),
            target_id: text(self.target_id),
            details: self.details.map(|details| details.0),
        };
        let stamp = (&*self.timestamp.0, parse_time(&self.timestamp.0));
        let row = content.into_row(self.log_id, &self.origin_instance_id.0, stamp);
        Ok(NewRow { from_peer: true, ..row })
    }
}

fn text(label: Option<Label>) -> Option<Text> {
    label.map(|label| label.0)
}

impl Content {
    /// For what the server has done at the request of `credential`.
    pub fn of_server(event_type: &'static str, lane_uuid: &str, credential: Option<Text>) -> Self {
        Self {
            event_type: Text::new_static(event_type),
            lane_uuid: Some(Text::new(lane_uuid)),
            source_system: Some(Text::new_static("graphfeed")),
            credential,
            ..Self::default()
        }
    }

    /// The body is the event's JSON without `v`, `seq` and `lane`, which are added on the way out.
    /// `time` is what `timestamp` says, unless a peer has written that in an unknown form.
    pub(super) fn into_row(
        self,
        log_id: EventId,
        origin: &str,
        (timestamp, time): (&str, Option<Timestamp>),
    ) -> NewRow {
        let mut out = FrameWriter::new(Epoch::NONE, 384);
        out.raw("{\"log_id\":").json(&log_id.0).raw(",\"origin_instance_id\":").json(origin);
        out.raw(",\"timestamp\":").json(timestamp).raw(",\"event_type\":").json(&self.event_type);
        for (name, value) in [
            ("sr_id", &self.sr_id),
            ("lane_uuid", &self.lane_uuid),
            ("actor_profile", &self.actor_profile),
            ("source_system", &self.source_system),
            ("credential", &self.credential),
            ("target_type", &self.target_type),
            ("target_id", &self.target_id),
        ] {
            if let Some(value) = value {
                out.raw(",\"").raw(name).raw("\":").json(value);
            }
        }
        if let Some(details) = &self.details {
            let details: &RawValue =
                serde_json::from_str(details.as_str()).expect("a value is JSON");
            out.raw(",\"details\":").json(details);
        }
        out.raw("}");
        NewRow {
            log_id: log_id.0,
            origin: origin.into(),
            lane: self.lane_uuid.map(String::from),
            sr_id: self.sr_id.map(String::from),
            event_type: self.event_type.into(),
            actor_profile: self.actor_profile.map(String::from),
            from_peer: false,
            target_and_time: time.map(|time| (self.target_id.map(String::from), time)),
            body: String::from_utf8(out.into_bytes()).expect("JSON is UTF-8"),
        }
    }
}
