//! No bytes make a decoder panic, and what it accepts is written back as a frame that reads alike.

#![no_main]

use sentinel_cluster::protocol::{MAX_FRAME, Request, Response, split_frame};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    let mut stream = bytes;
    while let Ok(Some(payload)) = split_frame(&mut stream) {
        assert!(payload.len() + 2 <= MAX_FRAME);
        check(payload);
    }
});

fn check(payload: &[u8]) {
    // Frames are compared, since a NaN is not equal to itself.
    let rewritten = |payload: &[u8]| {
        let mut frame = Vec::new();
        Request::decode(payload).and_then(|request| request.encode(&mut frame)).map(|()| frame)
    };
    if let Ok(frame) = rewritten(payload) {
        assert_eq!(rewritten(only_payload(&frame)).as_ref(), Ok(&frame));
    }
    if let Ok(response) = Response::decode(payload) {
        let mut frame = Vec::new();
        response.encode(&mut frame);
        assert_eq!(Response::decode(only_payload(&frame)), Ok(response));
    }
}

fn only_payload(mut frame: &[u8]) -> &[u8] {
    let payload = split_frame(&mut frame).unwrap().unwrap();
    assert!(frame.is_empty());
    payload
}
