//! The frames in `token-frames.json` were written by Java Sentinel's own encoders.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sentinel_cluster::protocol::{
    Ask, Code, FrameError, Reply, Request, Response, Value, Verdict, split_frame,
};
use serde_json::Value as Json;

fn cases(kind: &str) -> impl Iterator<Item = (Json, Vec<u8>)> {
    let file: Json = serde_json::from_str(include_str!("../token-frames.json")).unwrap();
    file[kind].as_array().unwrap().clone().into_iter().map(|case| {
        let frame = bytes(case["hex"].as_str().unwrap());
        (case, frame)
    })
}

pub(crate) fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn field<T: serde::de::DeserializeOwned>(case: &Json, name: &str) -> T {
    serde_json::from_value(case[name].clone()).unwrap()
}

fn value(param: &Json) -> Value<'static> {
    match param["type"].as_str().unwrap() {
        "int" => Value::Int(field(param, "value")),
        "long" => Value::Long(field(param, "value")),
        "byte" => Value::Byte(field(param, "value")),
        "double" => Value::Double(field(param, "value")),
        "float" => Value::Float(field(param, "value")),
        "short" => Value::Short(field(param, "value")),
        "boolean" => Value::Boolean(field(param, "value")),
        _ => Value::String(field(param, "value")),
    }
}

fn payload(frame: &[u8]) -> &[u8] {
    for cut in 0..frame.len() {
        assert_eq!(split_frame(&mut &frame[..cut]), Ok(None));
    }
    let mut rest = frame;
    let payload = split_frame(&mut rest).unwrap().unwrap();
    assert!(rest.is_empty());
    payload
}

#[test]
fn requests_are_read_and_written_as_in_java() {
    assert_eq!(cases("requests").count(), 28);
    for (case, frame) in cases("requests") {
        let ask = match case["type"].as_str().unwrap() {
            "ping" => Ask::Ping { namespace: field(&case, "namespace") },
            "flow" => Ask::Flow {
                id: field(&case, "flowId"),
                count: field(&case, "count"),
                prioritized: field(&case, "prioritized"),
            },
            _ => Ask::Param {
                id: field(&case, "flowId"),
                count: field(&case, "count"),
                values: case["params"].as_array().unwrap().iter().map(value).collect(),
            },
        };
        let (request, mut written) = (Request { xid: field(&case, "xid"), ask }, Vec::new());
        request.encode(&mut written).unwrap();
        assert_eq!(written, frame, "{}", case["name"]);
        assert_eq!(Request::decode(payload(&frame)), Ok(request));
    }
}

#[test]
fn responses_are_read_and_written_as_in_java() {
    assert_eq!(cases("responses").count(), 23);
    for (case, frame) in cases("responses") {
        let code = Code(field(&case, "status"));
        let verdict = || Verdict {
            code,
            remaining: field(&case, "remaining"),
            wait_ms: field(&case, "waitInMs"),
        };
        let reply = match case["type"].as_str().unwrap() {
            "ping" => Reply::Ping { code, nodes: field(&case, "connectedCount") },
            "flow" => Reply::Flow(verdict()),
            _ => Reply::Param(verdict()),
        };
        let (response, mut written) = (Response { xid: field(&case, "xid"), reply }, Vec::new());
        response.encode(&mut written);
        assert_eq!(written, frame, "{}", case["name"]);
        assert_eq!(Response::decode(payload(&frame)), Ok(response));
    }
}

#[test]
fn the_shorter_frames_of_older_releases_are_read() {
    let flow = bytes("00000001 01 000000000000006f 00000002");
    let ask = Ask::Flow { id: 111, count: 2, prioritized: false };
    assert_eq!(Request::decode(&flow).unwrap().ask, ask);
    let reply = Reply::Ping { code: Code::OK, nodes: Some(3) };
    assert_eq!(Response::decode(&bytes("00000000 00 00 03")).unwrap().reply, reply);
}

#[test]
fn lengths_are_not_believed() {
    assert_eq!(split_frame(&mut &bytes("03ff")[..]), Err(FrameError::TooLong(1025)));
    for hex in ["00000000 00 7fffffff 61", "00000001 02 0000000000000001 00000001 7fffffff 0601"] {
        assert_eq!(Request::decode(&bytes(hex)), Err(FrameError::Truncated));
    }
    let (ask, mut out) = (Ask::Ping { namespace: "x".repeat(70_000).into() }, vec![1]);
    assert_eq!(Request { xid: 0, ask }.encode(&mut out), Err(FrameError::TooLong(70_011)));
    assert_eq!(out, [1]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_damaged_request_is_refused_or_reads_back(
        mut frame in prop::sample::select(cases("requests").map(|(_, it)| it).collect::<Vec<_>>()),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut frame) = *byte);
        let (mut once, mut twice) = (Vec::new(), Vec::new());
        if Request::decode(&frame[2..]).and_then(|request| request.encode(&mut once)).is_ok() {
            Request::decode(&once[2..]).unwrap().encode(&mut twice).unwrap();
        }
        prop_assert_eq!(once, twice);
    }
}
