//! Shows where in a query the server found a fault.

use console::{measure_text_width, truncate_str};

use crate::cli::terminal::escape;

/// A longer line is cut at both ends, since the caret would be misplaced if it wrapped.
const COLUMNS: usize = 76;
const MOST_COLUMNS_BEFORE: usize = 56;

/// The query's line with a caret under it, if `detail` starts with a position in the query.
pub fn point_at(query: &str, detail: &str) -> Option<String> {
    let (line, rest) = detail.strip_prefix("At line ")?.split_once(", column ")?;
    let index = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
    let (line, column) = (index(line)?, index(rest.split_once(':')?.0)?);

    let query = query.strip_prefix('\u{feff}').unwrap_or(query);
    let query = query.replace("\r\n", "\n").replace('\t', " ");
    let line = query.split(['\n', '\r']).nth(line)?;
    let at = line.char_indices().nth(column).map_or(line.len(), |(at, _)| at);
    let before = keep_end(&escape(&line[..at]));
    let indent = measure_text_width(&before);
    let after = escape(&line[at..]);
    Some(format!("  {before}{}\n  {:indent$}^", truncate_str(&after, COLUMNS - indent, "…"), ""))
}

fn keep_end(text: &str) -> String {
    let starts = text.char_indices().rev().map(|(at, _)| at);
    match starts.take_while(|&at| measure_text_width(&text[at..]) < MOST_COLUMNS_BEFORE).last() {
        Some(at @ 1..) => format!("…{}", &text[at..]),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stays_under_its_character_in_a_long_line() {
        let query = format!("{}!{}", "界".repeat(100), "x".repeat(100));
        let excerpt = point_at(&query, "At line 1, column 101: no.").unwrap();
        let (line, caret) = excerpt.split_once('\n').unwrap();
        assert_eq!(measure_text_width(line.split_once('!').unwrap().0), caret.len() - 1);
        assert!(line.starts_with("  …") && line.ends_with('…') && measure_text_width(line) < 80);
    }

    #[test]
    fn a_position_may_be_the_end_but_not_beyond_the_last_line() {
        assert_eq!(point_at("MATCH", "At line 1, column 6: no.").unwrap(), "  MATCH\n       ^");
        assert_eq!(point_at("MATCH", "At line 2, column 1: no."), None);
        assert_eq!(point_at("MATCH", "No position."), None);
    }
}
