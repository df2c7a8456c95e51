//! Writing Server-Sent Events.

use std::io;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;

use crate::Epoch;

/// A commit time, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The current time.
    pub fn now() -> Self {
        Self(Utc::now().timestamp_millis())
    }

    /// In UTC, always with three fraction digits.
    pub fn to_rfc3339(self) -> String {
        DateTime::from_timestamp_millis(self.0)
            .unwrap_or_default()
            .to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

/// A buffer that frames are written into.
pub struct FrameWriter {
    bytes: Vec<u8>,
    epoch: Epoch,
    /// Neighbouring events mostly share their time, and formatting it is slow.
    last_time: Option<(Timestamp, String)>,
}

impl FrameWriter {
    /// An empty buffer for frames of this epoch.
    pub fn new(epoch: Epoch, capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), epoch, last_time: None }
    }

    /// Writes text as it is, so the caller must know that it needs no escaping.
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    /// Writes a decimal number.
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// Writes the feed's epoch.
    pub fn epoch(&mut self) -> &mut Self {
        let mut text = uuid::Uuid::encode_buffer();
        self.raw(self.epoch.encode(&mut text))
    }

    /// Writes a time, without quotes.
    pub fn time(&mut self, time: Timestamp) -> &mut Self {
        self.last_time.take_if(|(last, _)| *last != time);
        let (_, text) = self.last_time.get_or_insert_with(|| (time, time.to_rfc3339()));
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    /// Writes a value as JSON that stays on one line.
    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        let mut serializer = serde_json::Serializer::with_formatter(&mut self.bytes, OneLine);
        value.serialize(&mut serializer).expect("events serialize to JSON");
        self
    }

    /// How many bytes have been written.
    pub fn bytes_written(&self) -> usize {
        self.bytes.len()
    }

    /// All that was written.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

struct OneLine;

impl Formatter for OneLine {
    fn write_string_fragment<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        write_json_fragment(out, fragment)
    }

    fn write_raw_fragment<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        write_json_fragment(out, fragment)
    }
}

/// Writes part of a JSON text, escaping what JSON allows but terminals act on and some clients
/// split lines at: DEL, the C1 controls, and the Unicode line and paragraph separators.
pub fn write_json_fragment(out: &mut (impl io::Write + ?Sized), fragment: &str) -> io::Result<()> {
    let mut rest = fragment;
    if !fragment.bytes().all(|byte| byte < 0x7f) {
        let is_hazard = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}');
        while let Some((at, hazard)) = rest.char_indices().find(|(_, c)| is_hazard(*c)) {
            write!(out, "{}\\u{:04x}", &rest[..at], hazard as u32)?;
            rest = &rest[at + hazard.len_utf8()..];
        }
    }
    out.write_all(rest.as_bytes())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_whole_second_keeps_its_fraction_digits() {
        assert_eq!(Timestamp(1_767_225_600_000).to_rfc3339(), "2026-01-01T00:00:00.000Z");
    }

    proptest! {
        #[test]
        fn any_text_stays_on_one_line(text in "[\\x00-\\xff\u{2028}\u{2029}🙂]*") {
            let mut out = FrameWriter::new(Epoch::random(), 0);
            out.json(&text);
            let json = String::from_utf8(out.into_bytes()).unwrap();
            let breaks_lines = |c: char| c.is_control() || ['\u{2028}', '\u{2029}'].contains(&c);
            prop_assert!(!json.contains(breaks_lines));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
