//! The checks, without a framework. Those through the adapters are in `adapter-tests`.

mod addresses;
mod audit;
mod bans;
mod directory;
mod documents;
mod grants;
mod rig;
