//! One request that has passed the access check. Every handler gets a `Call`, and reads its input
//! and reaches its namespace through it.

use std::sync::Arc;

use actix_web::HttpRequest;
use graphfeed_actors::Cursor;
use graphfeed_actors::graph::{ElementId, Text};
use percent_encoding::percent_decode_str;

use super::transport::body::Body;
use crate::access::{Caller, Need};
use crate::app::Graphfeed;
use crate::graph::Transaction;
use crate::json::{self, Input};
use crate::namespaces::catalog::{Namespace, Source};
use crate::namespaces::commit::{Terms, Written};
use crate::namespaces::journal::Summary;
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

    /// Any content type will do, as `curl -d` sets a wrong one.
    pub async fn optional_json<T: Input>(&mut self) -> Result<Option<T>> {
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

    pub async fn namespace(&self) -> Result<Arc<Namespace>> {
        self.app.catalog.registry.find(&self.name).await
    }

    pub async fn namespace_with(&self, source: Source) -> Result<Arc<Namespace>> {
        let namespace = self.namespace().await?;
        namespace.definition().require(source)?;
        Ok(namespace)
    }

    /// The namespace, with all that any node has committed to its graph. That graph isn't loaded.
    pub async fn read_graph_namespace(&mut self) -> Result<Arc<Namespace>> {
        let namespace = self.namespace_with(Source::Graph).await?;
        namespace.refresh().await?;
        Ok(namespace)
    }

    /// What can be known of the graph without loading it.
    pub async fn summary(&mut self) -> Result<Summary> {
        let namespace = self.read_graph_namespace().await?;
        let mut published = namespace.published();
        self.cursor = Some(published.cursor()?);
        Ok(published.summary()?.clone())
    }

    /// Runs one transaction on the graph.
    pub async fn write<T: Send + 'static>(
        &mut self,
        mut work: impl FnMut(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let written = self.commit(Source::Graph, move |transaction, _| work(transaction)).await?;
        self.conclude(written)
    }

    pub async fn commit<T: Send + 'static>(
        &mut self,
        source: Source,
        work: impl FnMut(&mut Transaction, &Summary) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        self.app.writer.write(&self.namespace_with(source).await?, self.terms(), work).await
    }

    pub fn terms(&self) -> Terms {
        Terms { credential: self.caller.credential(), ..Terms::default() }
    }

    pub fn conclude<T>(&mut self, written: Written<T>) -> Result<T> {
        self.cursor = Some(written.cursor);
        written.result
    }
}

pub fn path_parameter(
    request: &HttpRequest,
    parameters: &[(&str, Text)],
    name: &str,
) -> Option<Result<Text>> {
    let (_, value) = parameters.iter().find(|(known, _)| *known == name)?;
    if value.contains('\u{fffd}') && percent_decode_str(request.uri().path()).decode_utf8().is_err()
    {
        return Some(Err(Problem::invalid("The path is not percent-encoded UTF-8.")));
    }
    Some(Ok(Text::new(percent_decode_str(value).decode_utf8_lossy())))
}
