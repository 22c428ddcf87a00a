use sentinel_core::{Blocked, sentinel_resource};

#[sentinel_resource]
struct NotAFunction;

#[sentinel_resource]
const fn constant() {}

trait Store {
    #[sentinel_resource]
    fn without_a_body(&self);
}

#[sentinel_resource]
fn makes_a_future() -> impl Future<Output = Result<(), Blocked>> {
    std::future::ready(Ok(()))
}

#[sentinel_resource]
fn conditional_argument(#[cfg(all())] _id: u64) {}

fn main() {}
