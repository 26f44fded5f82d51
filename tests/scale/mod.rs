//! Work and memory at large sizes. Valgrind would distort them, so it leaves this folder out.

mod crowds;
mod eviction;
mod inboxes;
mod large_values;
mod pending_work;
mod stalls;
