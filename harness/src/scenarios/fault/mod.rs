//! `fault/`: what a driver does when things go wrong.

pub(super) mod software;
