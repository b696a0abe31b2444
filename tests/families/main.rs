//! The scenario families: each passes the shipped drivers, and each oracle catches a faulty one.

#[path = "../support/mod.rs"]
mod support;

mod board;
mod cage;
mod failures;
mod fault;
mod filter;
mod link;
mod lro;
mod monitor;
mod offload;
mod random;
mod replay;
mod stats;
mod traffic;
