//! Settings: what there is, where it comes from, and when it changes.

mod load;
mod settings;
mod tree;
mod validate;
mod watch;

pub use load::{ConfigError, Sources};
pub use settings::*;
pub use validate::check_name;
pub use watch::Watcher;
