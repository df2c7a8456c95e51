//! Cuts an import into lines, and tells a faulty line from a file that isn't JSON Lines at all.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Import;
use super::elements::Elements;
use super::place::Place;
use crate::json::LineReader;
use crate::problem::{Problem, Result};

const WANTED_FORMAT: &str = "this looks like a JSON document, but the format is JSON Lines: one \
    whole object on each line, such as {\"type\":\"vertex\",\"id\":1}, with no array around them. \
    /bulk/export writes such a file";

/// Reads a file as it arrives, so that its text is never in memory all at once.
#[derive(Default)]
pub struct ImportReader {
    lines: LineReader,
    elements: Elements,
    /// The number of a line whose JSON doesn't end, and why it was refused. The next line tells
    /// whether it begins a document.
    unfinished: Option<(usize, String)>,
}

impl ImportReader {
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        self.read_lines(bytes, false)
    }

    /// Roughly the memory that what has been read takes, and will take in a graph.
    pub fn bytes(&self) -> usize {
        let cause = self.unfinished.as_ref().map_or(0, |(_, cause)| cause.len());
        self.elements.bytes() + self.lines.held_bytes() + cause
    }

    pub fn finish(mut self) -> Result<Import> {
        self.read_lines(&[], true)?;
        if let Some((number, cause)) = self.unfinished {
            return Err(invalid(explain(number, &cause, false)));
        }
        self.elements.finish().map_err(invalid)
    }

    fn read_lines(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        let Self { lines, elements, unfinished } = self;
        let read = |line: &str, number| {
            if line.trim().is_empty() {
                return Ok(());
            }
            if let Some((number, cause)) = unfinished {
                return Err(explain(*number, cause, !line.starts_with('{')));
            }
            let Err(cause) = elements.read(line, number) else { return Ok(()) };
            if is_document(line) {
                return Err(explain(number, &cause, true));
            }
            if !is_unfinished(line) {
                return Err(Place::of_text(line, number).explain(elements.files(), &cause));
            }
            *unfinished = Some((number, cause));
            Ok(())
        };
        lines.feed(bytes, is_last, read).map_err(invalid)
    }
}

fn explain(number: usize, cause: &str, is_document: bool) -> String {
    Place::new(number, None).explain(&[], if is_document { WANTED_FORMAT } else { cause })
}

fn invalid(detail: String) -> Problem {
    Problem::new(400, "Invalid import", detail)
}

/// Whether a line that was refused is the start of a JSON document, and not an element with a
/// fault.
fn is_document(line: &str) -> bool {
    #[derive(Deserialize)]
    struct WholeGraph {
        #[serde(rename = "vertices", alias = "nodes")]
        _vertices: IgnoredAny,
    }

    line.trim_start().starts_with('[') || serde_json::from_str::<WholeGraph>(line).is_ok()
}

fn is_unfinished(line: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(line).is_err_and(|error| error.is_eof())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::graph::{Budget, Graph, Transaction};

    const FILE: &str = r#"{"type":"meta","format":"fallen8-jsonl","version":2,"vertexCount":2,"edgeCount":1}
{"type":"edge","id":9,"edgePropertyId":"knows","source":7,"target":3}
{"type":"vertex","id":3,"label":"é","properties":{"v":{"type":"System.Single[]","value":"1,2.5"}}}
{"type":"vertex","id":7,"properties":{"n":{"type":"System.Int32","value":"4"},"o":[{"a":null}]}}"#;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(ProptestConfig::default().cases.max(5000)))]
        #[test]
        fn a_mangled_file_is_imported_whole_or_refused_by_line(
            edits in prop::collection::vec((0..FILE.len(), 0..4usize, "[ -~\n]{0,3}"), 0..4),
        ) {
            let mut file = FILE.as_bytes().to_vec();
            for (at, length, text) in edits {
                file.splice(at.min(file.len())..(at + length).min(file.len()), text.bytes());
            }
            let mut reader = ImportReader::default();
            match reader.feed(&file).and_then(|()| reader.finish()) {
                Err(problem) => prop_assert!(problem.detail.starts_with("line "), "{}", problem),
                Ok(mut import) => {
                    let (vertices, edges) = (import.vertex_count(), import.edge_count());
                    let mut transaction = Transaction::new(Graph::default(), Budget::UNLIMITED);
                    import.add_to(&mut transaction).unwrap();
                    prop_assert_eq!(transaction.graph.vertex_count(), vertices);
                    prop_assert_eq!(transaction.graph.edge_count(), edges);
                }
            }
        }
    }
}
