use std::sync::Arc;

use sentinel_core::{Caller, Context};
use sentinel_http::RequestId;

use crate::Scope;

/// What a handler knows of a request that passed the check. It is an extension of the request:
/// `Extension<Permit>` in axum and `ReqData<Permit>` in actix-web.
#[derive(Clone, Debug)]
pub struct Permit {
    pub(crate) caller: Arc<Caller>,
    pub(crate) scope: Scope,
    pub(crate) request_id: Option<RequestId>,
}

impl Permit {
    /// The app and its attributes. The id is empty on a public route that is called with no key.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The data that the caller may reach through this route.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The id in the request's audit record, if there is an audit.
    pub fn request_id(&self) -> Option<&RequestId> {
        self.request_id.as_ref()
    }

    /// The context to serve the request in, which makes the caller the origin of its calls.
    #[inline]
    pub fn context(&self) -> Context {
        Context::current().with_caller(self.caller.clone())
    }
}
