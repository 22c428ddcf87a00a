use sentinel_core::{Blocked, sentinel_resource};

struct DbError;

#[sentinel_resource]
fn no_result() -> u64 {
    7
}

#[sentinel_resource]
async fn no_conversion() -> Result<u64, DbError> {
    Ok(7)
}

#[sentinel_resource]
fn mistake_in_the_body() -> Result<u64, Blocked> {
    let id: u64 = "seven";
    Ok(id)
}

#[sentinel_resource(block_handler = busy, ignore = 0)]
fn nothing_to_ignore() -> u64 {
    7
}

fn busy(_: Blocked) -> u64 {
    0
}

fn main() {}
