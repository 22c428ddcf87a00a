//! Java Sentinel's rule JSON.

mod degrade;
mod fields;
mod flow;
mod gateway;
mod param;
mod read;
mod system;
mod write;

pub(super) use self::flow::CARRIED_CLUSTER_FIELDS;
pub(super) use self::read::{is_java, read};
pub use self::write::JavaBundle;
use super::spelling::keywords;

/// Which rules a Java array holds. Parses from Spring's `rule-type` names and from bundle keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum JavaKind {
    /// `flow`.
    Flow,
    /// `degrade`: circuit breakers.
    Degrade,
    /// `default-degrade`: breakers for the resources that have none.
    DefaultDegrade,
    /// `param-flow`: hot parameters.
    ParamFlow,
    /// `system`.
    System,
    /// `authority`.
    Authority,
    /// `gw-flow`, in a bundle `gatewayFlow`.
    GatewayFlow,
    /// `gw-api-group`, in a bundle `gatewayApi`.
    GatewayApi,
}

keywords!(JavaKind {
    Flow = "flow",
    Degrade = "degrade",
    DefaultDegrade = "default-degrade",
    ParamFlow = "param-flow",
    System = "system",
    Authority = "authority",
    GatewayFlow = "gw-flow" | "gatewayFlow",
    GatewayApi = "gw-api-group" | "gatewayApi",
});

impl JavaKind {
    /// Every kind, in the order in which Java checks a call.
    pub const ALL: [Self; 8] = [
        Self::Authority,
        Self::System,
        Self::GatewayApi,
        Self::GatewayFlow,
        Self::ParamFlow,
        Self::Flow,
        Self::DefaultDegrade,
        Self::Degrade,
    ];

    /// The key under which a bundle holds rules of this kind, such as `paramFlow`.
    pub fn bundle_key(self) -> &'static str {
        match self {
            Self::DefaultDegrade => "defaultDegrade",
            Self::ParamFlow => "paramFlow",
            Self::GatewayFlow => "gatewayFlow",
            Self::GatewayApi => "gatewayApi",
            other => other.as_str(),
        }
    }

    /// The fields that give a rule of this kind its meaning.
    #[rustfmt::skip]
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Flow => &[
                "resource", "regex", "limitApp", "grade", "count", "strategy", "refResource",
                "controlBehavior", "warmUpPeriodSec", "maxQueueingTimeMs", "clusterMode",
                "clusterConfig",
            ],
            Self::Degrade | Self::DefaultDegrade => &[
                "resource", "regex", "grade", "count", "timeWindow", "minRequestAmount",
                "slowRatioThreshold", "statIntervalMs",
            ],
            Self::ParamFlow => &[
                "resource", "regex", "grade", "paramIdx", "count", "durationInSec", "burstCount",
                "controlBehavior", "maxQueueingTimeMs", "paramFlowItemList", "clusterMode",
                "clusterConfig",
            ],
            Self::System => &["highestSystemLoad", "highestCpuUsage", "qps", "avgRt", "maxThread"],
            Self::Authority => &["resource", "regex", "limitApp", "strategy"],
            Self::GatewayFlow => &[
                "resource", "resourceMode", "grade", "count", "intervalSec", "interval",
                "intervalUnit", "controlBehavior", "burst", "maxQueueingTimeoutMs", "paramItem",
            ],
            Self::GatewayApi => &["apiName", "predicateItems"],
        }
    }
}
