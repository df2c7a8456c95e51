//! Who is calling, and what they may do. The [`Gate`] turns a request's credential into a
//! [`Caller`], and [`Caller::check`] is the one place that decides what that caller may do.

mod browser;
mod caller;
mod claims;
mod clock;
mod cookies;
mod gate;
mod policy;
mod rechecks;
mod session;
mod sign_outs;
mod token;

pub use browser::Visit;
pub use caller::{Caller, Need};
pub use gate::{Gate, Presented, SESSION_SECRET_KEY};
pub use policy::Policy;
