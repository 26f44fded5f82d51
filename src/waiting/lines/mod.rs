//! Who waits for what, and whose turn it is. No server calls.
//!
//! A waiter stands in one **line**, for what keeps it out: a member, room under a `MAXCARD`, or a
//! key's budget. Lines are in order of arrival. What keeps the head out keeps out the rest, so only
//! heads are tried, and a long line costs no more than a short one.
//!
//! A call on several budgets could starve if it only moved from line to line, and would close keys
//! that have room if it kept a place in each. So:
//!
//! - Calls that name the same keys form a **queue**, and only its first stands in a line.
//! - That is the line of the key that keeps it out longest. A line closes its key to later calls.
//! - While it heads its line, it has a **claim** on each key whose line it has left. A key's oldest
//!   claim refuses only those later calls that would keep the claimant out when it is due.
//!
//! | File | Job |
//! |---|---|
//! | `waiter.rs` | one waiter and its request |
//! | `table.rs` | coming, standing in a line, and leaving |
//! | `turns.rs` | what a change wakes, and whose turn it is then |
//! | `fairness.rs` | whom a call must not overtake |
//! | `agenda.rs`, `index.rs` | the alarms, and the lists that all of this is kept in |

mod agenda;
mod fairness;
mod index;
mod table;
mod turns;
mod waiter;

pub use fairness::{NEWCOMER, Rivals};
pub use table::Lines;
pub use turns::Step;
pub use waiter::{Budget, CallName, InboxId, Lease, Obstacle, Recipient, Refusal, Request, Waiter};
