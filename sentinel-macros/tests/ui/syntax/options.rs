use sentinel_core::sentinel_resource;

#[sentinel_resource(nmae = "getUser")]
fn unknown() {}

#[sentinel_resource(blockHandler = busy)]
fn spelt_as_in_java() {}

#[sentinel_resource(name)]
fn no_value() {}

#[sentinel_resource(name = " ")]
fn blank_name() {}

#[sentinel_resource(inbound = true)]
fn flag_with_a_value() {}

#[sentinel_resource(inbound, outbound)]
fn both_directions() {}

#[sentinel_resource(fallback = cached, default_fallback = stale)]
fn two_fallbacks() {}

#[sentinel_resource(ignore = Error::NotFound, ignore = Error::Gone)]
fn two_ignores() {}

#[sentinel_resource(block_handler = "busy")]
fn quoted_hook() {}

#[sentinel_resource(block_handler = |_| ())]
fn closure_as_hook() {}

#[sentinel_resource(blocking)]
async fn blocking_and_async() {}

fn main() {
    // The function is still there, so its uses add no errors.
    unknown();
}
