//! A transaction as an application writes it: operations on elements that it names by id, by an
//! earlier operation, or by description.

mod checking;
mod finder;
mod input;
mod script;

pub use input::OperationInput;
pub use script::Script;
