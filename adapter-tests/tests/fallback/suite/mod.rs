mod answers;
mod cached;
mod remote;
mod timeouts;

use super::{Options, serve_with};
use crate::client::{Client, Reply};
use crate::rig::{HANG, QUERY, Rig, SHUT, until};

fn serve(fields: &str) -> (Rig, Client) {
    let rig = Rig::new(fields);
    let client = serve_with(&rig, Options::new);
    (rig, client)
}

/// The kind of fallback that answered, or else the status.
fn kind(reply: &Reply) -> String {
    let kind = reply.headers.get("x-sentinel-fallback");
    kind.map_or(reply.status.to_string(), |kind| kind.to_str().unwrap().into())
}
