//! `graphfeed tail --all`: `/heads` tells which namespaces have moved, and pages bring the events.

use std::io::{self, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use graphfeed_actors::{Closing, Cursor};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::Args;
use super::positions::{Gap, Positions};
use crate::cli::remote::advise;
use crate::cli::{following, terminal};
use crate::client::heads::{HeadsUpdate, cursor_from_text};
use crate::client::{Client, Error, Event, send};

const PAGES_AT_ONCE: usize = 4;
const PAGE_EVENTS: u64 = 1000;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A namespace whose page has failed is asked again after this.
const RETRY: Duration = Duration::from_secs(2);
/// Failed pages are reported no more often than this.
const REPORT_PAUSE: Duration = Duration::from_secs(10);
/// The cursor file has every namespace, so it isn't written for each page.
const SAVING_PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Page {
    events: Vec<Box<RawValue>>,
    #[serde(deserialize_with = "cursor_from_text")]
    cursor: Cursor,
}

/// When to ask for a namespace's next page.
enum Next {
    Now,
    Later,
    Never,
}

struct Tail {
    args: Args,
    client: Client,
    positions: Positions,
    /// How many more lines `--count` allows.
    left: u64,
    is_for_people: bool,
    last_report: Option<Instant>,
}

pub async fn run(args: Args) -> Result<()> {
    let mut tail = Tail {
        client: args.remote.client()?,
        positions: args
            .cursor_file
            .as_deref()
            .map(Positions::load)
            .transpose()?
            .unwrap_or_default(),
        left: args.count.unwrap_or(u64::MAX),
        is_for_people: args.is_for_people(),
        last_report: None,
        args,
    };
    let followed = tail.follow().await;
    // After a failed write, the positions are ahead of what was printed.
    if !followed.as_ref().is_err_and(|error| error.is::<io::Error>()) {
        tail.save()?;
    }
    followed
}

impl Tail {
    async fn follow(&mut self) -> Result<()> {
        let (mut heads, mut stop) = (pin!(self.client.follow_heads()), pin!(following::stop()?));
        let (mut pages, mut pauses) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut saving = interval(SAVING_PAUSE);
        saving.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.left > 0 {
            while pages.len() < PAGES_AT_ONCE
                && let Some(gap) = self.positions.claim()
            {
                let page = fetch(self.request(&gap));
                pages.push(async move { (gap, page.await) });
            }
            tokio::select! {
                () = &mut stop => break,
                Some(update) = heads.next() => self.take_heads(update.map_err(advise)?)?,
                Some((gap, page)) = pages.next() => match self.take_page(&gap, page)? {
                    Next::Now => self.positions.release(gap.id),
                    Next::Never => {}
                    Next::Later => pauses.push(async move {
                        sleep(RETRY).await;
                        gap.id
                    }),
                },
                Some(id) = pauses.next() => self.positions.release(id),
                _ = saving.tick() => self.save()?,
            }
        }
        Ok(())
    }

    fn request(&self, Gap { from, .. }: &Gap) -> RequestBuilder {
        let path = ["ns", &from.namespace, "changefeed", "events"];
        let request = self.client.request(Method::GET, &path).timeout(PAGE_TIMEOUT);
        let request = request.query(&self.args.filter.parameters());
        request
            .query(&[("since", from.cursor.to_string())])
            .query(&[("limit", self.left.min(PAGE_EVENTS))])
    }

    fn take_heads(&mut self, update: HeadsUpdate) -> Result<()> {
        match update {
            HeadsUpdate::Connected => self.positions.forget_heads(),
            HeadsUpdate::Moved(head) => self.positions.note_head(head),
            HeadsUpdate::Live => {
                self.positions.unheard_of().iter().try_for_each(|id| self.print_gone(id))?;
            }
            HeadsUpdate::Dropped(head) => self.print_gone(&head.id)?,
            HeadsUpdate::Interrupted { cause, pause } => {
                self.positions.forget_heads();
                following::report_interruption(&cause, pause);
            }
        }
        Ok(())
    }

    fn take_page(&mut self, gap: &Gap, page: Result<Page, Error>) -> Result<Next> {
        let Page { events, cursor } = match page {
            Ok(page) => page,
            Err(error) => return self.note_failure(gap, error),
        };
        // With another epoch, the name may be another namespace's by now. `/heads` will tell.
        if cursor.epoch != gap.head.epoch || cursor == gap.from.cursor {
            return Ok(Next::Later);
        }
        // Other pages may have used up `--count` meanwhile. Then a shorter one is asked for.
        if events.len() as u64 <= self.left && self.positions.advance(gap, cursor) {
            let namespace = &gap.from.namespace;
            self.print(events.iter().map(|event| self.line(namespace, event.get())).collect())?;
        }
        Ok(Next::Now)
    }

    fn note_failure(&mut self, gap: &Gap, error: Error) -> Result<Next> {
        // It has been renamed or dropped, or has left the scope, and `/heads` will tell which.
        if let Error::Refused(refusal) = &error
            && (matches!(refusal.status, 403 | 404) || refusal.title == Closing::DROPPED.title)
        {
            return Ok(Next::Later);
        }
        let namespace = format!("namespace {}", terminal::escape(&gap.from.namespace));
        // An external namespace refuses `--edge-types`, and must not stop the others.
        if let Error::Refused(refusal) = &error
            && refusal.external
        {
            eprintln!("graphfeed: leaving out {namespace}: {}", terminal::escape(&refusal.detail));
            return Ok(Next::Never);
        }
        if error.is_final() {
            return Err(advise(error).context(namespace));
        }
        if self.last_report.is_none_or(|last| last.elapsed() > REPORT_PAUSE) {
            self.last_report = Some(Instant::now());
            following::report_interruption(&format!("{namespace}: {error}"), RETRY);
        }
        Ok(Next::Later)
    }

    fn print_gone(&mut self, id: &str) -> Result<()> {
        if self.left == 0 {
            return Ok(());
        }
        let Some(namespace) = self.positions.remove(id) else { return Ok(()) };
        self.print(vec![match self.is_for_people {
            true => format!("{}  ---- dropped, or out of scope ----", terminal::escape(&namespace)),
            false => self.line(&namespace, r#"{"kind":"namespaceDropped"}"#),
        }])
    }

    fn line(&self, namespace: &str, event: &str) -> String {
        if !self.is_for_people {
            let fields = event.strip_prefix('{').unwrap_or(event);
            return format!("{{\"namespace\":{},{fields}", json!(namespace));
        }
        let fields: serde_json::Value = serde_json::from_str(event).unwrap_or_default();
        let kind = fields["kind"].as_str().map(String::from);
        let event = Event { cursor: String::new(), kind, json: event.into() };
        format!("{}  {}", terminal::escape(namespace), terminal::describe(&event))
    }

    fn print(&mut self, lines: Vec<String>) -> Result<()> {
        self.left -= lines.len() as u64;
        let text = String::from_iter(lines.iter().flat_map(|line| [line.as_str(), "\n"]));
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    fn save(&mut self) -> Result<()> {
        self.args.cursor_file.iter().try_for_each(|path| self.positions.save(path))
    }
}

async fn fetch(request: RequestBuilder) -> Result<Page, Error> {
    Ok(send(request).await?.json().await?)
}
