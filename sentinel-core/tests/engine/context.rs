use sentinel_core::Context;
use tokio::task::yield_now;

use crate::{limited, rig};

#[tokio::test]
async fn origin_and_entrance_follow_interleaved_requests_across_await() {
    let rig = limited("{ rate: 0/s, origin: batch }, { rate: 0/s, entrance: /report }");
    let request = async |origin, entrance| {
        let nested = async {
            yield_now().await;
            Ok::<_, ()>(rig.refusal("a").is_none())
        };
        rig.sentinel.prepare("outer").origin(origin).entrance(entrance).call(nested).await.unwrap()
    };
    let passed =
        tokio::join!(request("batch", "/"), request("web", "/report"), request("web", "/"));
    assert_eq!(passed, (false, false, true));
    assert_eq!(rig.passes("a", 1), 1);
}

#[test]
fn a_panic_restores_the_context() {
    let inside = || Context::new().with_origin("web").run(|| panic!("inside"));
    assert!(std::panic::catch_unwind(inside).is_err());
    assert_eq!(Context::current().origin(), None);
}

#[test]
fn javas_context_names_stand_for_web_requests_and_for_no_entrance() {
    let chain = |name| {
        rig(&format!(
            r#"{{"flow": [{{"resource": "a", "count": 0, "strategy": 2, "refResource": "{name}"}}]}}"#
        ))
    };
    for (name, expected) in
        [("sentinel_spring_web_context", (0, 1)), ("sentinel_default_context", (1, 0))]
    {
        let rig = chain(name);
        let mut web = rig.sentinel.prepare("/").route("/").context().unwrap();
        assert_eq!((web.run(|| rig.passes("a", 1)), rig.passes("a", 1)), expected);
    }
}
