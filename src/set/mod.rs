//! Looking at an expiring set. Nothing here can write: it has only a [`Key`](crate::server::Key).
//!
//! Every answer comes from the stored data and the clock alone, so none can depend on the schedule.

mod calls;
mod holders;
mod operand;
mod order;
mod read;
mod records;
mod scan;
mod shape;
mod sorted_set;
mod view;

pub use calls::{first_call, is_record_name};
pub use holders::{Holders, UNNAMED};
pub use operand::Operand;
pub use order::{Order, Positions, Run};
pub use records::{Values, holder_in, value_in};
pub use shape::{Recognised, Shape};
pub use sorted_set::{Ranks, rank_texts, score_text};
pub use view::SetView;
