//! What a primary has sent of its rules, and what a replica has received.

use crate::format::time::Millis;

#[derive(Default)]
pub struct PrimaryRules {
    /// Whether a replica may lack them.
    pub is_owed: bool,
    pub sent_at: Millis,
    /// Only on a replica.
    pub received: Option<Received>,
    /// It outlasts a promotion, which is when the wrong rules begin to do harm.
    pub differ: bool,
}

pub struct Received {
    pub text: Vec<u8>,
    /// `None` if this node cannot parse the text.
    pub digest: Option<u64>,
}
