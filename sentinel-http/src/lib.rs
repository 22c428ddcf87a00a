//! The HTTP logic that `sentinel-tower` and `sentinel-actix` share: naming resources, finding keys
//! and the client's address, judging responses, answering blocks and carrying out fallbacks.
//!
//! Applications need only [`Options`], which both adapters re-export. To adapt another framework,
//! implement [`RequestView`] and [`Adapter`], let a [`Guard`] decide and return a [`Serving`].

mod client_ip;
mod deadline;
mod exchange;
mod fallback;
mod guard;
mod keys;
mod naming;
mod options;
mod quota_headers;
mod rejection;
mod request_id;
mod serving;
mod template;
mod view;

pub use ipnet::IpNet;

pub use self::client_ip::Proxies;
pub use self::deadline::Deadline;
pub use self::exchange::{Ending, Exchange, Judged};
pub use self::fallback::{Reply, Rescue, Trouble};
pub use self::guard::{Decision, Guard, is_grpc};
pub use self::options::Options;
pub use self::quota_headers::QuotaHeaders;
pub use self::rejection::{HeaderText, Rejection};
pub use self::request_id::RequestId;
pub use self::serving::{Adapter, Returned, Serving, Setback};
pub use self::view::{RequestView, Route};
