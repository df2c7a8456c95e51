//! A load whose subscribers follow views: each follows one team, while commits change the scores of
//! its members.

mod account;
mod frames;
mod teams;

pub use account::ViewAccount;
pub use teams::{SCORE, Teams};
