//! Ends or narrows an open stream when its credential changes.

use futures_util::StreamExt;
use graphfeed_actors::Closing;

use super::call::Call;
use super::transport::sse::Guard;
use crate::access::Caller;
use crate::problem::Result;

const SCOPE_LOST: Closing = Closing {
    title: "Forbidden",
    status: 403,
    detail: "The stream is no longer within its credential's scope.",
};

/// Repeats the route's access check, and then `review`, for as long as the stream is open.
pub fn guard<F: 'static>(
    call: &Call,
    review: impl Fn(&Caller) -> Result<Option<F>> + 'static,
) -> Guard<F> {
    let (need, name) = (call.need, call.name.clone());
    let verdicts = call.app.gate.follow(call.caller.clone()).map(move |caller| {
        let caller = caller?;
        caller.check(need, &name).and_then(|()| review(&caller)).map_err(|_| SCOPE_LOST)
    });
    verdicts.boxed_local()
}
