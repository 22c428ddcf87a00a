use std::io;

use sentinel_core::{Blocked, CallError, sentinel_resource};

#[sentinel_resource(block_handler = forgets_the_id)]
fn wrong_parameters(id: u64) -> u64 {
    id
}

fn forgets_the_id(_: Blocked) -> u64 {
    0
}

#[sentinel_resource(block_handler = takes_text)]
fn wrong_parameter_types(id: u64) -> u64 {
    id
}

fn takes_text(_: char, _: char) -> u64 {
    0
}

#[sentinel_resource(block_handler = gives_text)]
async fn wrong_return() -> u64 {
    7
}

fn gives_text(_: Blocked) -> &'static str {
    "busy"
}

#[sentinel_resource(block_handler = later)]
fn async_hook_of_a_sync_function() -> u64 {
    7
}

async fn later(_: Blocked) -> u64 {
    0
}

#[sentinel_resource(block_handler = busy, fallback = takes_a_number)]
fn wrong_error() -> io::Result<()> {
    Ok(())
}

fn busy(_: Blocked) -> io::Result<()> {
    Ok(())
}

fn takes_a_number(_: u16) -> io::Result<()> {
    Ok(())
}

struct Upload;

#[sentinel_resource(fallback = spool)]
fn argument_without_clone(_upload: Upload) -> io::Result<()> {
    Ok(())
}

fn spool(_: Upload, _: CallError<io::Error>) -> io::Result<()> {
    Ok(())
}

fn main() {}
