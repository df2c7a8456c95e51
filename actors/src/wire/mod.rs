//! What clients see of any feed: cursors, frames, and the reasons why a stream ends.

mod closing;
mod cursor;
mod frame;

pub use closing::Closing;
pub use cursor::{Cursor, Epoch, InvalidCursor, Seq, Since};
pub use frame::{FrameWriter, Timestamp, write_json_fragment};
