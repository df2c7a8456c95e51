//! `graphfeed watch`.

mod board;
mod caret;
mod screen;
mod table;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::StreamExt;
use serde_json::value::{RawValue, to_raw_value};

use self::board::Board;
use self::screen::Screen;
use super::following::{self, MOST_PER_WRITE};
use super::remote::{Remote, advise};
use crate::client::{Error, Query, ViewUpdate};

/// The least time between two drawings of the table.
const REDRAW_PAUSE: Duration = Duration::from_millis(100);

type Parameters = BTreeMap<String, Box<RawValue>>;

#[derive(clap::Args)]
pub struct Args {
    /// The view, such as 'MATCH (p:person) RETURN p' [default: the whole graph, or a view token's]
    query: Option<String>,
    #[command(flatten)]
    remote: Remote,
    /// Give $NAME a value. It is read as JSON if it is JSON, and as text if not
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_parameter)]
    param: Vec<(String, Box<RawValue>)>,
    /// Parameters as one JSON object. --param wins over it
    #[arg(long, value_name = "JSON", value_parser = crate::json::parse::<Parameters>)]
    params: Option<Parameters>,
    /// Stop after this many updates. The first one is the whole view
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Print JSON Lines on a terminal too
    #[arg(long)]
    json: bool,
}

enum Output {
    Table(Box<Board>, Screen),
    /// The lines that are yet to be written.
    Lines(Vec<u8>),
}

pub async fn run(args: Args) -> Result<()> {
    let updates = args.remote.client()?.follow_view(&args.query()?);
    let mut updates = pin!(updates.ready_chunks(MOST_PER_WRITE));
    let mut stop = pin!(following::stop()?);
    let mut output = match io::stdout().is_terminal() && !console::is_dumb() && !args.json {
        true => Output::Table(Box::default(), Screen::default()),
        false => Output::Lines(Vec::new()),
    };
    let mut redraw = tokio::time::interval(REDRAW_PAUSE);

    let (mut left, mut refusal) = (args.count.unwrap_or(u64::MAX), Ok(()));
    while left > 0 && refusal.is_ok() {
        let is_table = matches!(output, Output::Table(..));
        let arrived = tokio::select! {
            Some(arrived) = updates.next() => arrived,
            _ = redraw.tick(), if is_table => {
                output.flush()?;
                // The pause starts now, so that a slow terminal leaves time to read the stream.
                redraw.reset();
                continue;
            }
            () = &mut stop => break,
        };
        for update in arrived {
            match update {
                _ if left == 0 => break,
                Ok(update) => {
                    left -= u64::from(matches!(update, ViewUpdate::Changed(_)));
                    output.take(update)?;
                }
                Err(error) => refusal = Err(args.explain(error)),
            }
        }
        if !is_table {
            output.flush()?;
        }
    }
    let finished = output.finish();
    refusal.and(finished.map_err(Into::into))
}

impl Args {
    fn query(&self) -> Result<Query, Error> {
        let query = self.query.as_ref().map(Query::new).unwrap_or_default();
        let singles = self.param.iter().map(|(name, value)| (name, value));
        let mut parameters = self.params.iter().flatten().chain(singles);
        parameters.try_fold(query, |query, (name, value)| query.param(name, value))
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        let excerpt = match (&error, &self.query) {
            (Error::Refused(refusal), Some(query)) => caret::point_at(query, &refusal.detail),
            _ => None,
        };
        match excerpt {
            Some(excerpt) => anyhow!("{}\n{excerpt}", advise(error)),
            None => advise(error),
        }
    }
}

impl Output {
    fn take(&mut self, update: ViewUpdate) -> Result<()> {
        match (self, update) {
            (Self::Table(board, _), update) => board.take(update, Instant::now()),
            (Self::Lines(lines), ViewUpdate::Changed(delta)) => {
                serde_json::to_writer(&mut *lines, &delta)?;
                lines.push(b'\n');
            }
            (Self::Lines(_), ViewUpdate::Interrupted { cause, pause }) => {
                following::report_interruption(&cause, pause);
            }
            (Self::Lines(_), ViewUpdate::Connected) => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Table(board, screen) => match board.redraw(screen.size(), Instant::now()) {
                Some(lines) => screen.show(&lines),
                None => Ok(()),
            },
            Self::Lines(lines) => io::stdout().write_all(&std::mem::take(lines)),
        }
    }

    fn finish(mut self) -> io::Result<()> {
        if let Self::Table(board, _) = &mut self {
            board.stop();
        }
        self.flush()
    }
}

fn parse_parameter(text: &str) -> Result<(String, Box<RawValue>), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let value = serde_json::from_str(value).or_else(|_| to_raw_value(value));
    Ok((name.into(), value.map_err(|cause| cause.to_string())?))
}
