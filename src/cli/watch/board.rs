//! What `watch` shows on a terminal: the view's tables, their marks, and a status line.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use console::{style, truncate_str};
use indicatif::HumanCount;

use super::screen::Size;
use super::table;
use crate::cli::terminal::escape;
use crate::client::{Delta, Element, ViewCopy, ViewUpdate};

const MARK_TIME: Duration = Duration::from_secs(3);
const MARK_COLUMNS: usize = 2;
/// A table's heading, and the line after it, which is blank or counts the rows that are left out.
const FRAME_ROWS: usize = 2;

#[derive(Default)]
pub struct Board {
    copy: ViewCopy,
    /// By id, with the time at which each one goes.
    marks: BTreeMap<i32, (Mark, Instant)>,
    /// How many elements entered, changed and left in the last update after the first.
    last_update: Option<[usize; 3]>,
    /// Nothing is drawn until there is one, so a refused query leaves the screen alone.
    connection: Option<Connection>,
    /// The size of the last drawing, for as long as that is up to date.
    drawn: Option<Size>,
}

enum Connection {
    Open,
    /// With the cause.
    Lost(String),
    Stopped,
}

enum Mark {
    Entered,
    Changed,
}

impl Board {
    pub fn take(&mut self, update: ViewUpdate, now: Instant) {
        self.drawn = None;
        self.connection = Some(match update {
            ViewUpdate::Changed(delta) => {
                self.apply(delta, now);
                Connection::Open
            }
            ViewUpdate::Connected => Connection::Open,
            ViewUpdate::Interrupted { cause, .. } => Connection::Lost(escape(&cause.to_string())),
        });
    }

    /// The last drawing stays on the screen, and mustn't claim to be live.
    pub fn stop(&mut self) {
        self.drawn = None;
        self.connection.iter_mut().for_each(|connection| *connection = Connection::Stopped);
    }

    /// The lines to show, unless they are the same as last time.
    pub fn redraw(&mut self, size: Size, now: Instant) -> Option<Vec<String>> {
        let marks = self.marks.len();
        self.marks.retain(|_, (_, end)| now < *end);
        if self.drawn.replace(size) == Some(size) && self.marks.len() == marks {
            return None;
        }
        let status = style(self.status()?).reverse().to_string();
        let mut lines = self.tables(Size { rows: size.rows.saturating_sub(1), ..size });
        lines.push(status);
        Some(lines.iter().map(|line| truncate_str(line, size.columns, "…").into_owned()).collect())
    }

    fn apply(&mut self, delta: Delta, now: Instant) {
        if self.copy.seq().is_none() {
            return self.copy.apply(delta);
        }
        let (before, mut entered, mut changed) = (self.copy.len(), 0, 0);
        for element in &delta.put {
            let (mark, count) = match self.copy.get(element.id()) {
                None => (Mark::Entered, &mut entered),
                Some(old) if old != element => (Mark::Changed, &mut changed),
                // A reset repeats what hasn't changed.
                Some(_) => continue,
            };
            *count += 1;
            self.marks.insert(element.id(), (mark, now + MARK_TIME));
        }
        self.copy.apply(delta);
        self.last_update = Some([entered, changed, before + entered - self.copy.len()]);
    }

    fn status(&self) -> Option<String> {
        let last_update = self
            .last_update
            .map(|[entered, changed, left]| format!("last update +{entered} ~{changed} -{left}"));
        let (state, detail) = match self.connection.as_ref()? {
            Connection::Open if self.copy.seq().is_none() => ("loading", None),
            Connection::Open => ("live", last_update),
            Connection::Lost(cause) => ("reconnecting", Some(cause.clone())),
            Connection::Stopped => ("stopped", last_update),
        };
        let vertices = counted(self.copy.vertices().len(), "vertex", "vertices");
        let edges = counted(self.copy.edges().len(), "edge", "edges");
        let contents = self.copy.seq().map(|seq| format!("seq {seq} | {vertices}, {edges}"));
        Some(
            Vec::from_iter([state.to_owned()].into_iter().chain(contents).chain(detail))
                .join(" | "),
        )
    }

    /// Each table gets half of the rows, and what the other one doesn't need.
    fn tables(&self, size: Size) -> Vec<String> {
        let edge_rows = match self.copy.edges().len() {
            0 => 0,
            edges => edges + FRAME_ROWS,
        };
        let rows = size.rows - edge_rows.min(size.rows / 2);
        let mut lines = self.table(self.copy.vertices(), false, Size { rows, ..size });
        let rows = size.rows - lines.len();
        lines.extend(self.table(self.copy.edges(), true, Size { rows, ..size }));
        lines
    }

    fn table<'a>(
        &'a self,
        elements: impl ExactSizeIterator<Item = &'a Element>,
        are_edges: bool,
        size: Size,
    ) -> Vec<String> {
        let count = elements.len();
        if count == 0 || size.rows == 0 {
            return Vec::new();
        }
        // Marked rows get their places first, or a change far down would never be seen.
        let marked = self.marks.keys().filter_map(|id| self.copy.get(*id));
        let marked = marked.filter(|element| element.ends().is_some() == are_edges);
        let others = elements.filter(|element| !self.marks.contains_key(&element.id()));
        let mut shown =
            Vec::from_iter(marked.chain(others).take(size.rows.saturating_sub(FRAME_ROWS)));
        shown.sort_by_key(|element| element.id());

        let mut lines = Vec::new();
        if !shown.is_empty() {
            let mut rows = table::lines(&shown, size.columns.saturating_sub(MARK_COLUMNS));
            lines.push(format!("  {}", style(rows.remove(0)).bold()));
            lines.extend(shown.iter().zip(rows).map(|(element, row)| self.marked(element, &row)));
        }
        let (one, many) = if are_edges { ("edge", "edges") } else { ("vertex", "vertices") };
        lines.push(match count - shown.len() {
            0 => String::new(),
            rest => {
                format!("  {}", style(format!("… {} not shown", counted(rest, one, many))).dim())
            }
        });
        lines
    }

    fn marked(&self, element: &Element, row: &str) -> String {
        match self.marks.get(&element.id()) {
            Some((Mark::Entered, _)) => style(format!("+ {row}")).green().to_string(),
            Some((Mark::Changed, _)) => style(format!("~ {row}")).yellow().to_string(),
            None => format!("  {row}"),
        }
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(count as u64), if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use console::{measure_text_width, strip_ansi_codes};
    use serde_json::{Value, json};

    use super::*;

    fn update(reset: bool, put: impl IntoIterator<Item = Value>) -> ViewUpdate {
        let put = serde_json::from_str(&Value::from_iter(put).to_string()).unwrap();
        ViewUpdate::Changed(Delta { seq: 7, reset, remove: Vec::new(), put })
    }

    fn vertex(id: i32, name: &str) -> Value {
        json!({ "id": id, "label": "city", "properties": { "name": name } })
    }

    #[test]
    fn a_drawing_fits_any_size() {
        let (mut board, now) = (Board::default(), Instant::now());
        let edge = |id| json!({ "id": id, "edgePropertyId": "道", "sourceVertex": 1, "targetVertex": 2, "properties": { "a": 1, "b": [id] } });
        let vertices = (0..9).map(|id| vertex(id, &"東京\n".repeat(id as usize * 40)));
        board.take(update(true, vertices.chain((9..14).map(edge))), now);
        for (rows, columns) in (1..22).flat_map(|rows| (1..50).map(move |columns| (rows, columns)))
        {
            let lines = board.redraw(Size { rows, columns }, now).unwrap();
            assert!(lines.len() <= rows, "{lines:?}");
            assert!(lines.iter().all(|line| measure_text_width(line) <= columns), "{lines:?}");
        }
    }

    #[test]
    fn a_reset_marks_only_what_differs_and_marks_go_after_a_while() {
        let (mut board, now, size) =
            (Board::default(), Instant::now(), Size { rows: 5, columns: 80 });
        board.take(update(true, (0..4).map(|id| vertex(id, "old"))), now);
        board.take(update(true, [vertex(0, "old"), vertex(3, "7"), vertex(4, "new")]), now);
        let mut drawing =
            |at| Some(strip_ansi_codes(&board.redraw(size, at)?.join("\n")).to_string());
        assert_eq!(
            drawing(now).unwrap(),
            "  VERTEX  LABEL  name\n~ 3       city   \"7\"\n+ 4       city   new\n  \
             … 1 vertex not shown\nlive | seq 7 | 3 vertices, 0 edges | last update +1 ~1 -2"
        );
        assert_eq!(drawing(now), None);
        assert!(drawing(now + MARK_TIME).unwrap().contains("\n  0       city   old\n  3  "));
    }
}
