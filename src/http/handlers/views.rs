//! The routes of views and queries.

use std::sync::Arc;

use serde::Deserialize;
use utoipa::ToSchema;

use super::feed::respond_with_stream;
use crate::http::call::Call;
use crate::http::graph_reply;
use crate::http::query::Query as UrlQuery;
use crate::http::transport::reply::{self, Reply};
use crate::json;
use crate::offload::offload_if;
use crate::problem::{Problem, Result};
use crate::views::{self, Parameters, Query, ViewRequest};

/// A query with more parameters than this isn't read on the worker.
const BRIEF_PARAMETER_BYTES: usize = 1 << 10;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// A query in the subset of Cypher. Without one, the whole graph is selected.
    query: Option<String>,
    /// The values of the query's `$parameters`.
    #[schema(value_type = Option<std::collections::BTreeMap<String, json::Json>>)]
    params: Option<Parameters>,
}

pub async fn stream_by_url(call: &mut Call) -> Reply {
    let url = UrlQuery::of(&call.request)?;
    let parse =
        |text| json::parse(text).map_err(|cause| views::invalid(format!("`params`: {cause}")));
    if url.pairs().any(|(name, _)| is_part_of_question(name)) {
        call.caller.check_may_choose_query()?;
    }
    let params = url.text("params")?.map(parse).transpose()?.flatten();
    // An empty `query` is a client's mistake, and mustn't select everything.
    let is_named = url.pairs().any(|(name, _)| name.eq_ignore_ascii_case("query"));
    let query = url.text("query")?.or(is_named.then_some("")).map(String::from);
    stream(call, Question { query, params }).await
}

pub async fn stream_by_body(call: &mut Call) -> Reply {
    let question = read_body(call).await?;
    stream(call, question).await
}

pub async fn query(call: &mut Call) -> Reply {
    let question = read_body(call).await?;
    let query = Arc::new(interpret(call, question).await?);
    let namespace = call.read_graph_namespace().await?;
    let (found, answer) = views::answer(&namespace, query).await?;
    graph_reply::send_found(call, reply::JSON, &namespace, found, Ok(answer)).await
}

async fn stream(call: &mut Call, question: Question) -> Reply {
    let query = interpret(call, question).await?;
    let url = UrlQuery::of(&call.request)?;
    let (since, markers) = (url.cursor("since")?, url.markers()?);
    let request = ViewRequest { query, since, markers, subject: call.caller.view_subject() };
    let namespace = call.read_graph_namespace().await?;
    let stream = call.app.views.subscribe(&namespace, request).await?;
    Ok(respond_with_stream(call, stream))
}

async fn read_body(call: &mut Call) -> Result<Question> {
    if UrlQuery::of(&call.request)?.pairs().any(|(name, _)| is_part_of_question(name)) {
        call.caller.check_may_choose_query()?;
        return Err(Problem::invalid(
            "A POST takes `query` and `params` in its body, not in its URL.",
        ));
    }
    call.object_or_default().await
}

/// A view token brings the query, and any other caller's request does.
async fn interpret(call: &Call, mut question: Question) -> Result<Query> {
    if question.query.is_some() || question.params.is_some() {
        call.caller.check_may_choose_query()?;
    }
    if let Some((query, params)) = call.caller.granted_view() {
        let params = json::parse(params)
            .map_err(|cause| views::invalid(format!("The token's `params`: {cause}")))?;
        question = Question { query: Some(query.into()), params };
    }
    let Question { query, params } = question;
    let params = params.unwrap_or_default();
    let bytes: usize = params.values().map(|value| value.0.as_str().len()).sum();
    offload_if(bytes > BRIEF_PARAMETER_BYTES, move || Query::parse(query.as_deref(), &params)).await
}

fn is_part_of_question(parameter: &str) -> bool {
    ["query", "params"].iter().any(|own| parameter.eq_ignore_ascii_case(own))
}
