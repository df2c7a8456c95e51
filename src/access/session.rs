//! What identifies a sign-in.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Whose session it is: one key, or all tokens with the same subject and scope.
pub type Holder = Uuid;
/// A session id starts with the time, so a holder's later sessions have greater ids.
pub type SessionId = Uuid;

/// One sign-in, which all copies of its cookie share.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Session {
    pub holder: Holder,
    pub id: SessionId,
    /// When the credential expires, in seconds since 1970. It is `u64::MAX` for a key.
    pub expires: u64,
}
