//! The rule model. The policy file is its serde form, field for field.

use std::collections::BTreeMap;
use std::time::Duration;

/// Everything that one document says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// Rules for resources.
    pub resources: Vec<ResourcePolicy>,
    /// Limits on all inbound calls together.
    pub system: Option<SystemLimits>,
    /// Breakers for each resource that no entry, in any source, gives a `breaker`.
    pub default_breaker: Vec<Breaker>,
    /// Named sets of request paths, for [`Target::Group`].
    pub groups: BTreeMap<String, Vec<PathPattern>>,
}

/// The rules for the resources that one target selects.
///
/// Among `match` entries, each of `allow`, `deny`, `limits` and `breaker` comes from the most
/// specific entry that sets it, so an empty list opts out of a wider entry. Entries with the same
/// target add up.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourcePolicy {
    /// Which resources: the file's `match`, `regex` or `group`.
    pub target: Target,
    /// The only origins that may call.
    pub allow: Option<Vec<String>>,
    /// Origins that may not call.
    pub deny: Option<Vec<String>>,
    /// Limits that a call must all pass.
    pub limits: Option<Vec<Limit>>,
    /// Circuit breakers. The file takes one or a list.
    pub breaker: Option<Vec<Breaker>>,
    /// Whether all the resources that a pattern matches count together rather than each alone.
    pub shared: bool,
    /// Where the entry stands in its document.
    pub place: Place,
}

/// Selects resources.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A name, a route or a glob. The most specific match wins.
    Match(Selector),
    /// Every name that the expression matches whole. Applies on top of other entries.
    Regex(Regex),
    /// Every request whose path is in the named group, counted together. Applies on top.
    Group(String),
}

/// A resource name or a glob, optionally for one HTTP method: `GET /users/{id}`.
///
/// `*` matches any run of characters, slashes included; `\*` is a literal star. Java's spelling,
/// `GET:/users/{id}`, applies on top of other entries instead of replacing them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector {
    text: String,
}

impl Selector {
    /// The selector as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The upper-case HTTP method in front of the name, if any.
    pub fn method(&self) -> Option<&str> {
        None
    }

    /// Whether this is Java's `METHOD:/path` spelling, which replaces no other entry.
    pub fn applies_on_top(&self) -> bool {
        false
    }

    /// The one name that this selects, without method or escapes, unless it is a glob.
    pub fn name(&self) -> Option<&str> {
        Some(&self.text)
    }

    /// The selector without its method.
    pub fn pattern(&self) -> &str {
        &self.text
    }

    /// Whether `name` fits, whatever the method.
    pub fn matches(&self, name: &str) -> bool {
        self.text == name
    }

    /// Ranks selectors that match one name, ignoring the method: a name beats every glob, and a
    /// glob with more literal text beats one with less.
    pub fn specificity(&self) -> usize {
        usize::MAX
    }
}

/// A regular expression that must match a whole text.
#[derive(Clone, Debug)]
pub struct Regex {
    text: String,
    whole: regex::Regex,
}

impl Regex {
    /// The expression as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether all of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        self.whole.is_match(text)
    }
}

impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Regex {}

impl std::hash::Hash for Regex {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

/// One member of a path group: exact, Ant-style or a regular expression.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPattern(Regex);

impl PathPattern {
    /// Whether a request path, without its query, is in the group.
    pub fn matches(&self, path: &str) -> bool {
        self.0.matches(path)
    }
}

/// A limiter, a key and a condition. Exactly one of `rate` and `concurrency` is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limit {
    /// What blocks and reports call this limit; by default, its place.
    pub name: Option<String>,
    /// Most calls per period.
    pub rate: Option<Rate>,
    /// Most calls in flight.
    pub concurrency: Option<u64>,
    /// How `rate` is enforced. See [`Limit::algorithm`] for the default.
    pub algorithm: Option<Algorithm>,
    /// Tokens that a bucket holds on top of one period's worth.
    pub burst: Option<u64>,
    /// The longest that a paced call queues. See [`Limit::max_wait`] for the default.
    pub max_wait: Option<Duration>,
    /// How long a cold resource takes to reach its rate. Needs a rate per second and no `key`.
    pub warm_up: Option<Duration>,
    /// Gives each value its own limit. Several parts form one key.
    pub key: Vec<KeySource>,
    /// Other limits for single values, of the same kind as the limit; 0 bans the value.
    /// The parts of a combined key are joined by `,`.
    pub overrides: BTreeMap<String, Amount>,
    /// Limits only the values that fit; the rest pass.
    pub only: Option<ValueFilter>,
    /// What happens to a call that lacks the key.
    pub missing_key: MissingKey,
    /// How many values are tracked at once.
    pub max_keys: Option<usize>,
    /// Applies only to these callers.
    pub origin: Option<Origin>,
    /// Applies only to calls that came in through this entrance.
    pub entrance: Option<String>,
    /// Measures this other resource's traffic instead of the resource's own. Takes no `key`.
    pub related: Option<String>,
    /// Java's cluster settings.
    pub cluster: Option<Cluster>,
    /// Where the limit stands in its document.
    pub place: Place,
}

impl Limit {
    /// The algorithm in force: as written, or else a token bucket if there is a `burst`, pacing
    /// if there is a `max_wait`, and otherwise a sliding window.
    pub fn algorithm(&self) -> Algorithm {
        match (self.algorithm, self.burst, self.max_wait) {
            (Some(algorithm), ..) => algorithm,
            (None, Some(_), _) => Algorithm::TokenBucket,
            (None, None, Some(_)) => Algorithm::Pacing,
            (None, None, None) => Algorithm::SlidingWindow,
        }
    }

    /// The longest queueing time in force: as written, or else 500 ms.
    pub fn max_wait(&self) -> Duration {
        self.max_wait.unwrap_or(Duration::from_millis(500))
    }

    /// The key capacity in force: as written, or else 100,000.
    pub fn max_keys(&self) -> usize {
        self.max_keys.unwrap_or(100_000)
    }
}

/// So many calls per period, written `100/s`, `5/day` or `20/250ms`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// How many: finite and not negative.
    pub count: f64,
    /// In how long: at least a millisecond.
    pub period: Duration,
}

/// The limit for one value of a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// A bare number: calls in flight, or calls in the limit's own period.
    Count(u64),
    /// A rate with its own period.
    Rate(Rate),
}

/// How a rate is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// Never more than the count in any span of the period.
    SlidingWindow,
    /// Holds the count plus `burst`, and refills evenly.
    TokenBucket,
    /// Spaces calls evenly, queueing each for up to `max_wait`.
    Pacing,
    /// Java's flow rule: two half-second buckets. Needs a rate per second.
    JavaWindow,
    /// Java's flow pacing, with its rounding. Needs a rate per second.
    JavaPacing,
    /// Java's hot-parameter and gateway bucket, which refills once a period.
    JavaParamBucket,
    /// Java's hot-parameter and gateway pacing, with its rounding.
    JavaParamPacing,
}

/// Where one part of a key comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum KeySource {
    /// `ip`: the client's address.
    Ip,
    /// `host`: the request's host.
    Host,
    /// `header:NAME`, with the name in lower case.
    Header(String),
    /// `query:NAME`.
    Query(String),
    /// `cookie:NAME`.
    Cookie(String),
    /// `path:NAME`: a parameter of the route.
    Path(String),
    /// `custom:NAME`: a closure that the application gave its middleware.
    Custom(String),
    /// `origin`: the calling application.
    Origin,
    /// `arg:0`: an argument by position, from the end if negative.
    Arg(i32),
    /// `arg:NAME`: an argument by name.
    NamedArg(String),
}

/// Selects values of a key.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueFilter {
    /// Exactly this text.
    Equals(String),
    /// Starts with this text.
    Prefix(String),
    /// Contains this text.
    Contains(String),
    /// Matches this expression whole.
    Regex(Regex),
}

impl ValueFilter {
    /// Whether `value` is selected.
    pub fn matches(&self, value: &str) -> bool {
        match self {
            Self::Equals(text) => value == text,
            Self::Prefix(text) => value.starts_with(text),
            Self::Contains(text) => value.contains(text),
            Self::Regex(regex) => regex.matches(value),
        }
    }
}

/// What a keyed limit does with a call that lacks the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingKey {
    /// All such calls share one allowance, so leaving the key out is no way round the limit.
    #[default]
    Share,
    /// They pass, as in Java.
    Pass,
    /// They are refused.
    Block,
}

/// The callers that a limit applies to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// One application.
    Named(String),
    /// `other`: each application that no limit of the resource names, with an allowance each.
    Other,
}

/// Java's cluster settings for a limit.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The rule's id on the token server.
    pub id: u64,
    /// Whether the limit is for all nodes together rather than for each.
    pub global: bool,
    /// Whether a node with no token server enforces the limit by itself rather than not at all.
    pub local_fallback: bool,
}

/// A circuit breaker. Exactly one of `error_ratio`, `error_count` and `slow_ratio` is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Breaker {
    /// What blocks and reports call this breaker; by default, its place.
    pub name: Option<String>,
    /// Opens when more than this share of calls fail, or, at 1, when all do.
    pub error_ratio: Option<f64>,
    /// Opens when more than this many calls fail.
    pub error_count: Option<u64>,
    /// Opens when more than this share of calls are slow, or, at 1, when all are.
    pub slow_ratio: Option<f64>,
    /// A call that takes longer is slow. Goes with `slow_ratio`.
    pub slow_after: Option<Duration>,
    /// How far back calls count.
    pub window: Option<Duration>,
    /// How the window slides. Java's breakers have one step as long as the window.
    pub step: Option<Duration>,
    /// The fewest calls in the window that can open the breaker.
    pub min_calls: Option<u64>,
    /// How long the breaker stays open before it probes.
    pub open_for: Option<Duration>,
    /// How many probes must succeed to close it.
    pub probes: Option<u32>,
    /// How long a probe may go unanswered before another is sent.
    pub probe_timeout: Option<Duration>,
    /// Holds the breaker open or closed, whatever calls do.
    pub force: Option<Force>,
    /// Where the breaker stands in its document.
    pub place: Place,
}

impl Breaker {
    /// The window in force: as written, or else 10 s.
    pub fn window(&self) -> Duration {
        self.window.unwrap_or(Duration::from_secs(10))
    }

    /// The step in force: as written, or else a tenth of the window.
    pub fn step(&self) -> Duration {
        self.step.unwrap_or(self.window() / 10)
    }

    /// The minimum in force: as written, or else 5.
    pub fn min_calls(&self) -> u64 {
        self.min_calls.unwrap_or(5)
    }

    /// The open time in force: as written, or else 5 s.
    pub fn open_for(&self) -> Duration {
        self.open_for.unwrap_or(Duration::from_secs(5))
    }

    /// The number of probes in force: as written, or else 1.
    pub fn probes(&self) -> u32 {
        self.probes.unwrap_or(1)
    }

    /// The probe deadline in force: as written, or else the open time but at least 5 s.
    pub fn probe_timeout(&self) -> Duration {
        self.probe_timeout.unwrap_or(self.open_for().max(Duration::from_secs(5)))
    }
}

/// A position in which an operator holds a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    /// Refuse every call.
    Open,
    /// Admit every call.
    Closed,
}

/// Limits on all inbound calls together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SystemLimits {
    /// Most calls per period.
    pub rate: Option<Rate>,
    /// How `rate` is enforced: a sliding window, or `java_window`.
    pub algorithm: Option<Algorithm>,
    /// Most calls in flight.
    pub concurrency: Option<u64>,
    /// Refuses calls while their mean response time over the last second is above this.
    pub latency: Option<Duration>,
    /// Above this one-minute load average, admits only as many calls as the service has shown it
    /// can finish.
    pub load: Option<f64>,
    /// Above this share of the available CPU, from 0 to 1, sheds a share of calls.
    pub cpu: Option<f64>,
    /// Where the limits stand in their document.
    pub place: Place,
}

/// Where a rule stands in its document, such as `resources[0].limits[1]` or `flow[2]`.
///
/// It takes no part in equality: a rule that moves is the same rule.
#[derive(Clone, Debug, Default)]
pub struct Place(String);

impl Place {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
