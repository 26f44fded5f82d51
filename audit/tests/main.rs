//! The built command, against real servers.

mod access;
mod deployments;
mod names;
mod safety;
mod support;
mod verdicts;
mod with_module;
