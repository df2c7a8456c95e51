//! A tiny topic for unit tests, whose events are letters.
//!
//! Event 3 with the letter `a` is written `3a`. A `!` voids ids. The resyncs are `O` for
//! overflow, `R` for out of range and `U` for an unknown cursor.

use std::sync::Arc;

use crate::events::{Run, Segment, Span};
use crate::{Batch, Entry, Filter, FrameWriter, Gap, Seq, Timestamp, Topic};

pub struct Letters;

impl Topic for Letters {
    type Event = char;
    type Filter = LetterFilter;

    const RESYNC: Option<fn(Gap) -> char> = Some(|gap| match gap {
        Gap::Overflow => 'O',
        Gap::OutOfRange => 'R',
        Gap::UnknownHistory => 'U',
    });
    const HEARTBEAT: &'static str = "beat";

    /// The frame of an `x` is padded to over 100 kB, and that of a `z` to over 300 kB.
    fn encode(entry: &Entry<char>, out: &mut FrameWriter) {
        let padding = match entry.event {
            'x' => 100_000,
            'z' => 300_000,
            _ => 0,
        };
        out.raw(&format!("{}{}{}\n\n", entry.seq, entry.event, " ".repeat(padding)));
    }

    fn encode_position(seq: Seq, out: &mut FrameWriter) {
        out.number(seq.0);
    }

    /// An `h` is heavy.
    fn event_bytes(letter: &char) -> usize {
        if *letter == 'h' { 60_000 } else { 0 }
    }

    fn voids_ids(letter: &char) -> bool {
        *letter == '!'
    }

    /// A letter has its key twice, as when two of an event's keys lead to one filter.
    fn index_keys(letter: &char) -> Option<impl Iterator<Item = u64>> {
        letter.is_lowercase().then(|| [u64::from(*letter); 2].into_iter())
    }
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct LetterFilter {
    /// The letters wanted, or none for all. What is no lowercase letter always passes.
    pub letters: &'static str,
    pub commits: bool,
}

impl Filter<Letters> for LetterFilter {
    fn matches(&self, letter: &char) -> bool {
        self.matches_all() || !letter.is_lowercase() || self.letters.contains(*letter)
    }

    fn matches_all(&self) -> bool {
        self.letters.is_empty()
    }

    fn index_keys(&self) -> Option<Vec<u64>> {
        (!self.matches_all()).then(|| self.letters.chars().map(u64::from).collect())
    }

    fn wants_commits(&self) -> bool {
        self.commits
    }
}

/// Each word is a transaction: `batch(0, "ab c")` has events 1 and 2 in one, and 3 in another.
pub fn batch(after: u64, transactions: &str) -> Batch<Letters> {
    let mut batch = Batch::after(Seq(after));
    for word in transactions.split_whitespace() {
        batch.push(Timestamp(0), word.bytes().map(char::from));
    }
    batch
}

pub fn segments(after: u64, transactions: &str) -> Vec<Arc<Segment<Letters>>> {
    batch(after, transactions).into_segments(&Arc::default())
}

pub fn segment(after: u64, transactions: &str) -> Arc<Segment<Letters>> {
    segments(after, transactions).remove(0)
}

pub fn run(after: u64, transactions: &str) -> Run<Letters> {
    let batch = batch(after, transactions);
    let head = batch.head();
    Run::new(
        Vec::from_iter(batch.into_segments(&Arc::default()).into_iter().map(Span::whole)),
        head,
    )
}

pub fn describe(spans: &[Span<Letters>]) -> String {
    let entries = spans.iter().flat_map(Span::entries);
    Vec::from_iter(entries.map(|entry| format!("{}{}", entry.seq, entry.event))).join(" ")
}

/// The frames on one line, with a `commit` frame shortened to the likes of `commit(3)`.
pub fn frames(bytes: &[u8]) -> String {
    let text = str::from_utf8(bytes).unwrap();
    let text = text.replace("event: commit\ndata: {\"seq\":", "commit(").replace("}\n", ")\n");
    Vec::from_iter(text.split_whitespace()).join(" ")
}
