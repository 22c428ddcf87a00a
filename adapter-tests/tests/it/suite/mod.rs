mod blocks;
mod failures;
mod keys;
mod naming;
mod slots;

use super::{Middleware, Options, path_of, reply, serve, user_of};
use crate::client::Client;
use crate::rig::Rig;

fn serve_with(rig: &Rig, options: Options) -> Client {
    serve(rig, Middleware::new(&rig.sentinel).options(options))
}

fn serve_plain(rig: &Rig) -> Client {
    serve(rig, Middleware::new(&rig.sentinel))
}
