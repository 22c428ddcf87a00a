//! What the `sentinel` command does: reads rule files and replays traces through the real engine.
//!
//! ```
//! use sentinel_cli::{Simulator, Trace};
//!
//! let rules = "resources: [{ match: db, limits: [{ rate: 1/s }] }]".parse()?;
//! let mut trace = Trace::new(&br#"{"t": 0, "resource": "db"}
//!                                 {"t": 999, "resource": "db"}"#[..]);
//! let mut simulator = Simulator::new([("rules.yaml".into(), rules)]);
//!
//! assert_eq!(simulator.step(&mut trace)?.unwrap().to_string(), "pass");
//! assert_eq!(simulator.step(&mut trace)?.unwrap().to_string(), "block flow");
//! assert!(simulator.step(&mut trace)?.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod field;
mod input;
mod rule_file;
mod simulator;
mod summary;
mod trace;

pub use self::input::{Diagnostic, Input};
pub use self::rule_file::{RuleFile, check_access};
pub use self::simulator::{Decision, Simulator};
pub use self::summary::Summary;
pub use self::trace::{Trace, TraceError};
