//! Times Sentinel beside its peers. Build it with `--release`.

mod engine;
mod http;
mod peers;
mod policies;

use clap::Parser;
use sentinel_benches::{Contestant, interleave, median};

#[derive(Parser)]
#[command(about = "Times Sentinel beside its peers, in nanoseconds per call")]
struct Args {
    /// Print a JSON line per row instead of a table
    #[arg(long)]
    json: bool,
    /// Run only these cases
    #[arg(value_parser = CASES.map(|(name, _)| name))]
    cases: Vec<String>,
}

/// One kind of work, done by Sentinel and by its peers.
struct Case {
    threads: &'static [usize],
    ours: Contestant<'static>,
    peers: Vec<(&'static str, Contestant<'static>)>,
    /// Work that all have in common, whose time is taken off.
    bare: Option<Contestant<'static>>,
}

type SetUp = fn() -> Case;

const CASES: [(&str, SetUp); 29] = [
    ("rate", engine::rate),
    ("keyed", engine::keyed),
    ("full", engine::full),
    ("tower", http::tower),
    ("actix", http::actix),
    ("refused", engine::refused),
    ("keyed-refused", engine::keyed_refused),
    ("tower-429", http::tower_refusing),
    ("actix-429", http::actix_refusing),
    ("macro", engine::annotated),
    ("by-name", engine::by_name),
    ("concurrency", engine::concurrency),
    ("pacing", engine::pacing),
    ("keyed-window", engine::keyed_window),
    ("crowded", engine::crowded),
    ("exit-elsewhere", engine::exit_elsewhere),
    ("schedule", policies::schedule),
    ("tiers", policies::tiers),
    ("dry-run", policies::dry_run),
    ("canary", policies::canary),
    ("all", policies::all),
    ("ramp", policies::ramp),
    ("adaptive", policies::adaptive),
    ("axum", http::axum),
    ("tower-headers", http::tower_with_quota_headers),
    ("tower-timeout", http::tower_with_timeout),
    ("tower-fallback", http::tower_with_fallback),
    ("tower-beside", http::tower_beside_fallback),
    ("tower-cached", http::tower_with_cache),
];

fn main() {
    let args = Args::parse();
    if !args.json {
        println!(
            "{:<15} {:>7}  {:<20} {:>9} {:>9} {:>8}",
            "case", "threads", "peer", "peer ns", "ours ns", "ratio"
        );
    }
    for (name, case) in CASES {
        if args.cases.is_empty() || args.cases.iter().any(|wanted| wanted == name) {
            run(name, &case(), args.json);
        }
    }
}

fn run(name: &str, case: &Case, json: bool) {
    let peers = case.peers.iter().map(|(_, peer)| peer);
    let contestants: Vec<_> = [&case.ours].into_iter().chain(peers).chain(&case.bare).collect();
    for &threads in case.threads {
        let times = interleave(threads, &contestants);
        let bare = |round: usize| case.bare.as_ref().map_or(0.0, |_| times[times.len() - 1][round]);
        let added = |index: usize| {
            median(times[index].iter().enumerate().map(|(round, time)| time - bare(round)))
        };
        for (index, (peer, _)) in case.peers.iter().enumerate() {
            let (peer_ns, ours_ns) = (added(index + 1), added(0));
            if json {
                let row = serde_json::json!({
                    "case": name, "threads": threads, "peer": peer, "peer_ns": peer_ns, "ours_ns": ours_ns,
                });
                println!("{row}");
            } else {
                let ratio = peer_ns / ours_ns;
                println!(
                    "{name:<15} {threads:>7}  {peer:<20} {peer_ns:>9.1} {ours_ns:>9.1} {ratio:>7.2}x"
                );
            }
        }
    }
}
