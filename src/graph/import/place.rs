//! Where an import's element came from, for errors.

use graphfeed_actors::graph::Text;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// For an import that was converted from other files, an index into their names.
    file: Option<u32>,
    line: u32,
}

/// A line's `at`: the index of a file, and a line of it.
pub type Origin = (u32, u32);

impl Place {
    /// `number` is that of the line in the import itself.
    pub fn new(number: usize, origin: Option<Origin>) -> Self {
        match origin {
            Some((file, line)) => Self { file: Some(file), line },
            None => Self { file: None, line: number as u32 },
        }
    }

    /// For a line that was refused, and so may be readable only in part.
    pub fn of_text(text: &str, number: usize) -> Self {
        #[derive(Deserialize)]
        struct Located {
            at: Origin,
        }

        Self::new(number, serde_json::from_str(text).ok().map(|Located { at }| at))
    }

    pub fn explain(self, files: &[Text], cause: &str) -> String {
        let Self { file, line } = self;
        let Some(file) = file else { return format!("line {line}: {cause}") };
        // The parser's column is one of the converted line, which the user never sees.
        let column = cause.rsplit_once(" at column ").filter(|it| it.1.parse::<usize>().is_ok());
        let cause = column.map_or(cause, |(cause, _)| cause);
        match files.get(file as usize) {
            Some(name) => format!("{name}, line {line}: {cause}"),
            None => format!("file {file}, line {line}: {cause}"),
        }
    }
}
