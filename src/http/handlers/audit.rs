//! The routes of the audit log.

use std::num::NonZeroUsize;
use std::sync::Arc;

use actix_web::http::StatusCode;
use graphfeed_actors::graph::Text;
use graphfeed_actors::{Epoch, FrameWriter, Request, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::audit::{
    AuditFilter, Content, NewEvent, PeerEvent, Profile, Wanted, expired, peer_rows,
};
use crate::http::call::Call;
use crate::http::guard::guard;
use crate::http::query::{Query, page_size};
use crate::http::transport::reply::{self, Reply};
use crate::http::transport::sse;
use crate::json::{Items, Object};
use crate::offload::offload_if;
use crate::problem::{Problem, Result};
use crate::storage::audit::{Fields, Order, Page, Selection, parse_time};

pub async fn stream(call: &mut Call) -> Reply {
    let (profile, query) = (profile_of(call)?, Query::of(&call.request)?);
    let (since, mut wanted) = (query.cursor::<Seq>("since_seq")?, wanted(&query)?);
    for name in ["since_time", "until_time", "before_seq", "order"] {
        let is_ascending = |value: &str| name == "order" && value.eq_ignore_ascii_case("asc");
        if query.text(name)?.is_some_and(|value| !is_ascending(value)) {
            return Err(Problem::invalid(format!(
                "A stream takes no `{name}`. GET /api/v1/audit does."
            )));
        }
    }
    call.become_stream_of_credential()?;
    let log = call.app.audit.clone();
    log.check_cursor(since.unwrap_or_default()).await?;
    let filter = AuditFilter::new(&profile, wanted.clone());
    let erased = match since {
        Some(since) => log.erased_after(&filter.selection(), since).await?,
        None => None,
    };
    check_known(&filter, erased)?;
    // A higher `erased` must not hide the erasures that are yet to come.
    wanted.erased = erased.unwrap_or_default();
    let request = Request {
        filter: AuditFilter::new(&profile, wanted.clone()),
        since: since.map(Into::into),
        markers: query.markers()?,
        label: call.caller.label(),
    };
    let subscription = log.feed().subscribe(request).await?;
    let guard = guard(call, move |caller| {
        let profile = caller.profile(&log.lanes(), Some(&profile.name))?;
        Ok(Some(AuditFilter::new(&profile, wanted.clone())))
    });
    let ping = call.app.settings.borrow().audit.ping_seconds;
    Ok(sse::respond(&call.request, subscription, Some(ping), Some(guard)))
}

#[derive(Serialize, ToSchema)]
#[schema(as = AuditReceipt)]
pub struct Receipt {
    log_id: String,
    seq: u64,
}

pub async fn append(call: &mut Call) -> Reply {
    let profile = profile_of(call)?;
    let Items::<Object<NewEvent>>(events) = call.json().await?;
    let (mut appending, credential) =
        (call.app.audit.begin(Timestamp::now()), call.caller.credential());
    let has_chosen_ids = events.iter().any(|Object(event)| event.log_id.is_some());
    let prepared = offload_if(call.body.is_large(), move || {
        let (mut log_ids, mut to_check) = (Vec::with_capacity(events.len()), Vec::new());
        for Object(event) in events {
            let lane_uuid = match &event.lane {
                Some(None) => None,
                lane => {
                    Some(Text::new(profile.writable(lane.as_ref().and_then(Option::as_deref))?))
                }
            };
            let (log_id, content) = event.split();
            let (actor_profile, credential) = (Some(Text::new(&profile.name)), credential.clone());
            let row = appending
                .own_row(log_id, Content { lane_uuid, actor_profile, credential, ..content });
            log_ids.push(row.log_id.clone());
            if has_chosen_ids { to_check.push(row) } else { appending.add(row) }
        }
        Result::<_>::Ok((appending, to_check, log_ids))
    });
    let (appending, to_check, log_ids) = prepared.await?;
    let log = &call.app.audit;
    let seqs = if has_chosen_ids {
        log.commit_once(to_check).await?;
        log.seqs_of_own(&log_ids).await?
    } else {
        log.commit_new(appending, &log_ids).await?
    };
    let receipts =
        log_ids.into_iter().zip(seqs).map(|(log_id, seq)| Receipt { log_id, seq: seq.0 });
    let write = move || serde_json::to_vec(&Vec::from_iter(receipts)).expect("answers serialize");
    reply::bytes(StatusCode::CREATED, reply::JSON, offload_if(call.body.is_large(), write).await)
}

pub async fn query(call: &mut Call) -> Reply {
    let (profile, query) = (profile_of(call)?, Query::of(&call.request)?);
    let filter = AuditFilter::new(&profile, wanted(&query)?);
    let selection = Selection {
        since_time: time(&query, "since_time")?,
        until_time: time(&query, "until_time")?,
        order: query.parse("order", "asc or desc")?.unwrap_or_default(),
        ..filter.selection()
    };
    let since = query.cursor("since_seq")?;
    call.app.audit.check_cursor(since.unwrap_or_default()).await?;
    let before = query.parse::<Seq>("before_seq", "a seq")?;
    let mut unread = call.app.audit.seqs_after(since.unwrap_or_default());
    unread.end = before.map_or(unread.end, |before| before.minus(1).min(unread.end));
    let page = call.app.audit.read(&selection, &mut unread, query.limit()?).await?;
    check_known(&filter, since.and(page.erased))?;
    let cursor = match selection.order {
        Order::OldestFirst => unread.start,
        Order::NewestFirst => unread.end.plus(1),
    };
    answer(&filter, &page, "cursor", &cursor)
}

#[derive(Serialize, ToSchema)]
pub struct Erased {
    /// The seq of the newest event that this has erased, or 0 if the lane had none.
    erased: u64,
}

pub async fn erase(call: &mut Call) -> Reply {
    let query = Query::of(&call.request)?;
    // A filter that was ignored would erase more than its sender meant.
    if let Some((name, _)) = query.pairs().find(|(name, _)| !name.eq_ignore_ascii_case("lane")) {
        return Err(Problem::invalid(format!("This erases a whole lane, and takes no {name:?}.")));
    }
    let lane = query.text("lane")?.ok_or_else(|| Problem::invalid("Name the `lane` to erase."))?;
    let erased = call.app.audit.erase_lane(lane, call.caller.credential()).await?;
    reply::ok(&Erased { erased: erased.0 })
}

#[derive(Serialize, ToSchema)]
pub struct Profiles {
    #[schema(value_type = Vec<Profile>)]
    profiles: Vec<Arc<Profile>>,
    /// The one that a request gets if it names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    default: Option<String>,
    /// The seq of the newest event.
    head: u64,
}

pub async fn profiles(call: &mut Call) -> Reply {
    call.app.audit.refresh().await?;
    let lanes = call.app.audit.lanes();
    let in_scope = lanes.profiles.iter().filter(|profile| call.caller.may_act_as(&profile.name));
    let profiles: Vec<_> = in_scope.cloned().collect();
    let default = call.caller.profile(&lanes, None).ok().map(|profile| profile.name.clone());
    let head = if profiles.is_empty() { 0 } else { call.app.audit.feed().head().seq.0 };
    reply::ok(&Profiles { profiles, default, head })
}

#[derive(Serialize, ToSchema)]
pub struct Pushed {
    /// All but the ignored ones are now stored, whether or not they were before.
    received: usize,
    /// How many are older than what their lanes are erased through, if any are.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<usize>, nullable = false)]
    ignored: Option<NonZeroUsize>,
}

pub async fn push(call: &mut Call) -> Reply {
    let profile = profile_of(call)?;
    let Items::<Object<PeerEvent>>(events) = call.json().await?;
    let (credential, received) = (call.caller.credential(), events.len());
    let rows = offload_if(call.body.is_large(), move || {
        for Object(event) in &events {
            profile.check_writes(event.lane_uuid.as_ref().map(|lane| lane.0.as_str()))?;
        }
        peer_rows(events, credential.as_ref()).map_err(Problem::invalid)
    });
    let (rows, arrivals) = rows.await?;
    call.app.audit.commit_once(rows).await?;
    let ignored = NonZeroUsize::new(call.app.audit.count_erased(&arrivals).await?);
    reply::ok(&Pushed { received, ignored })
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pull {
    /// From the last pull. Without it, the pull starts at the first event.
    bookmark: Option<String>,
    #[schema(value_type = Option<u32>, minimum = 1)]
    limit: Option<NonZeroUsize>,
}

pub async fn pull(call: &mut Call) -> Reply {
    let filter = AuditFilter::new(&*profile_of(call)?, Wanted::default());
    let Pull { bookmark, limit } = call.object_or_default().await?;
    let (page, bookmark) =
        call.app.audit.pull(&filter, bookmark.as_deref(), page_size(limit)).await?;
    answer(&filter, &page, "bookmark", &bookmark)
}

fn profile_of(call: &Call) -> Result<Arc<Profile>> {
    call.caller.profile(&call.app.audit.lanes(), Query::of(&call.request)?.text("agent_profile")?)
}

fn wanted(query: &Query) -> Result<Wanted> {
    let text = |name| query.text(name).map(|value| value.map(String::from));
    Ok(Wanted {
        lane: text("lane")?,
        fields: Fields {
            sr_id: text("sr_id")?,
            target_id: text("target_id")?,
            event_type: text("event_type")?,
            actor_profile: text("actor_profile")?,
        },
        erased: query.parse("erased", "the `erased` of an earlier answer")?.unwrap_or_default(),
    })
}

/// A date alone is its midnight in UTC.
fn time(query: &Query, name: &str) -> Result<Option<Timestamp>> {
    let parse = |text: &str| {
        parse_time(text).or_else(|| parse_time(&format!("{text}T00:00:00Z"))).ok_or_else(|| {
            Problem::invalid(format!(
                "`{name}` is {text:?}, but it must be a date, or a time such as \
                 2026-05-31T14:30:00Z. In a URL, write a + as %2B."
            ))
        })
    };
    query.text(name)?.map(parse).transpose()
}

fn check_known(filter: &AuditFilter, erased: Option<Seq>) -> Result<()> {
    filter.unknown_erasure(erased).map_or(Ok(()), |erased| Err(expired(erased)))
}

fn answer(filter: &AuditFilter, page: &Page, name: &str, next: &impl Serialize) -> Reply {
    let bytes = page.rows.iter().map(|row| row.body.len() + 64).sum();
    let mut out = FrameWriter::new(Epoch::NONE, bytes);
    filter.write_array(&page.rows, out.raw("{\"events\":"));
    out.raw(",").json(name).raw(":").json(next);
    if let Some(erased) = page.erased {
        out.raw(",\"erased\":").number(erased.0);
    }
    out.raw("}");
    reply::bytes(StatusCode::OK, reply::JSON, out.into_bytes())
}
