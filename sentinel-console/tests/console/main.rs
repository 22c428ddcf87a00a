//! The console through its HTTP interface, with real nodes and a clock that the tests move.

mod access;
mod alerts;
mod catalogue;
mod preview;
mod rig;
mod storage;
mod versions;
mod watching;
