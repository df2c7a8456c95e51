//! One request that has passed the access check. Every handler gets a `Call`, and reads its input
//! and reaches its namespace through it.

use std::sync::Arc;

use actix_web::HttpRequest;
use graphfeed_actors::graph::{ElementId, Text};
use graphfeed_actors::{Closing, Cursor};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;

use super::conditions;
use super::transport::body::Body;
use crate::access::{Caller, Need};
use crate::app::Graphfeed;
use crate::graph::Transaction;
use crate::json::{self, Input, Object};
use crate::namespaces::catalog::{Namespace, Source};
use crate::namespaces::commit::{Outcome, Terms, Written};
use crate::namespaces::journal::{IdsFrom, Summary};
use crate::offload::offload_if;
use crate::problem::{Problem, Result};
use crate::tenants::Ticket;

/// The values in a route's path, by name. actix has decoded all in them but `%`, `/` and `+`, and
/// has replaced what isn't UTF-8.
pub type PathParameters = Vec<(&'static str, Text)>;

pub struct Call {
    pub app: Arc<Graphfeed>,
    pub request: HttpRequest,
    pub caller: Caller,
    pub need: Need,
    /// The namespace in the path, or `default`.
    pub name: Text,
    pub ticket: Arc<Ticket>,
    pub body: Body,
    /// Becomes the `Feed-Cursor` header. It is also sent with a refusal, such as a 404, so that the
    /// client knows at which position the element was missing.
    pub cursor: Option<Cursor>,
    pub parameters: PathParameters,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Result<Text> {
        path_parameter(&self.request, &self.parameters, name)
            .unwrap_or_else(|| unreachable!("the route has no {name}"))
    }

    pub fn element_id(&self) -> Result<ElementId> {
        let id = self.parameter("id")?;
        (id.parse().map(ElementId)).map_err(|_| {
            Problem::invalid(format!("{id:?} is not an element id, which is an int32."))
        })
    }

    pub async fn json<T: Input>(&mut self) -> Result<T> {
        let missing = || Problem::invalid("The request needs a JSON body.");
        self.optional_json().await?.ok_or_else(missing)
    }

    /// For a body that may be left out.
    pub async fn object_or_default<T: Default>(&mut self) -> Result<T>
    where
        Object<T>: Input,
    {
        Ok(self.optional_json().await?.map(|Object(body)| body).unwrap_or_default())
    }

    /// Any content type will do, as `curl -d` sets a wrong one.
    async fn optional_json<T: Input>(&mut self) -> Result<Option<T>> {
        let bytes = self.body.read(&self.request, &self.ticket).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        let ticket = self.ticket.clone();
        offload_if(self.body.is_large(), move || {
            let parsed = json::decode(&bytes).and_then(|text| json::parse::<T>(&text));
            let input = parsed.map_err(Problem::invalid)?;
            ticket.hold(input.overhead()).map(|()| Some(input))
        })
        .await
    }

    /// For a stream that belongs to no namespace. It refuses if the credential has too many.
    pub fn become_stream_of_credential(&self) -> Result<()> {
        let limit = self.app.settings.borrow().limits.audit_streams;
        if self.ticket.become_stream() <= limit.get() as usize {
            return Ok(());
        }
        let detail = format!(
            "This credential has {limit} streams of the audit log and of /heads, as AuditStreams \
             allows."
        );
        Err(Problem { detail, ..Closing::SUBSCRIBER_LIMIT.into() })
    }

    pub async fn namespace(&self) -> Result<Arc<Namespace>> {
        self.app.catalog.registry.find(&self.name).await
    }

    pub async fn namespace_with(&self, source: Source) -> Result<Arc<Namespace>> {
        let namespace = self.namespace().await?;
        namespace.definition().require(source)?;
        Ok(namespace)
    }

    /// The namespace, if clients may write to its graph.
    pub async fn write_graph_namespace(&self) -> Result<Arc<Namespace>> {
        writable(self.namespace().await?)
    }

    /// The namespace, with all that any node has committed to its graph. That graph isn't loaded.
    pub async fn read_graph_namespace(&mut self) -> Result<Arc<Namespace>> {
        let namespace = self.namespace_with(Source::Graph).await?;
        namespace.refresh().await?;
        namespace.published().check_ready()?;
        self.check_ids(&namespace)?;
        Ok(namespace)
    }

    /// Refuses a read if the ids that the client has are void by now.
    pub fn check_ids(&self, namespace: &Namespace) -> Result<()> {
        match self.ids_from(namespace)? {
            None => Ok(()),
            from => namespace.published().summary()?.check_ids(from),
        }
    }

    fn ids_from(&self, namespace: &Namespace) -> Result<Option<IdsFrom>> {
        Ok(conditions::ids_from(&self.request)?.map(|since| namespace.published().locate(since)))
    }

    /// What can be known of the graph without loading it.
    pub async fn summary(&mut self) -> Result<Summary> {
        let namespace = self.read_graph_namespace().await?;
        let mut published = namespace.published();
        self.cursor = Some(published.cursor()?);
        Ok(published.summary()?.clone())
    }

    /// Runs one transaction on the graph.
    pub async fn write<T: Outcome>(
        &mut self,
        work: impl FnMut(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let known = self.app.catalog.registry.known(&self.name);
        let own = known.filter(|it| it.journal.is_written_only_here() && !self.body.is_large());
        if let Some(Ok(namespace)) = own.map(writable) {
            return Box::pin(self.write_to_last_known(&namespace, work)).await;
        }
        self.write_to(&self.write_graph_namespace().await?, work).await
    }

    /// Saves a cluster node from asking who has the name now, since the commit checks that anyway.
    async fn write_to_last_known<T: Outcome>(
        &mut self,
        namespace: &Arc<Namespace>,
        work: impl FnMut(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = Arc::new(Mutex::new(work));
        let attempt = move |transaction: &mut Transaction| work.lock()(transaction);
        match self.write_to(namespace, attempt.clone()).await {
            Err(problem)
                if [Closing::DROPPED.title, Closing::FAULTED.title].contains(&problem.title) =>
            {
                self.write_to(&self.write_graph_namespace().await?, attempt).await
            }
            outcome => outcome,
        }
    }

    /// As [`Call::write`], for a handler that has found the namespace already. Looking its name up
    /// again might find another tenant.
    pub async fn write_to<T: Outcome>(
        &mut self,
        namespace: &Arc<Namespace>,
        mut work: impl FnMut(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = move |transaction: &mut Transaction, _: &_| work(transaction);
        let written = self.app.writer.write(namespace, self.terms(namespace)?, work).await?;
        self.conclude(written)
    }

    /// For a write that has failed before its commit. If it is a repeat, it gets the first answer
    /// all the same: the first may itself have used up the room or the checkpoint that it lacks.
    pub async fn repeat_or<T: Outcome>(
        &mut self,
        namespace: &Arc<Namespace>,
        problem: Problem,
    ) -> Result<T> {
        match self.body.digest {
            Some(_) => self.write_to(namespace, move |_| Err(problem.clone())).await,
            None => Err(problem),
        }
    }

    /// The body must have been read.
    pub fn terms(&self, namespace: &Namespace) -> Result<Terms> {
        let credential = self.caller.credential();
        let idempotency = match &self.body.digest {
            Some(digest) => conditions::idempotency(&self.request, credential.as_ref(), digest)?,
            None => None,
        };
        Ok(Terms {
            credential,
            idempotency,
            ids_from: self.ids_from(namespace)?,
            ..Terms::default()
        })
    }

    pub fn conclude<T>(&mut self, written: Written<T>) -> Result<T> {
        self.cursor = Some(written.cursor);
        written.result
    }
}

fn writable(namespace: Arc<Namespace>) -> Result<Arc<Namespace>> {
    namespace.definition().require(Source::Graph)?;
    namespace.published().refuse_if_mirror()?;
    Ok(namespace)
}

pub fn path_parameter(
    request: &HttpRequest,
    parameters: &[(&str, Text)],
    name: &str,
) -> Option<Result<Text>> {
    let (_, value) = parameters.iter().find(|(known, _)| *known == name)?;
    if value.bytes().all(|byte| byte.is_ascii() && byte != b'%') {
        return Some(Ok(value.clone()));
    }
    if value.contains('\u{fffd}') && percent_decode_str(request.uri().path()).decode_utf8().is_err()
    {
        return Some(Err(Problem::invalid("The path is not percent-encoded UTF-8.")));
    }
    Some(Ok(Text::new(percent_decode_str(value).decode_utf8_lossy())))
}
