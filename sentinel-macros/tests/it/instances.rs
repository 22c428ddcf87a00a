use std::sync::{Arc, LazyLock};

use sentinel_core::{Sentinel, SystemUsage, sentinel_resource};

use crate::{Result, instance, outcomes};

const CLOSED: &str = "resources: [{ match: '*', limits: [{ rate: 0/s }] }]";

static OPEN: LazyLock<Sentinel> = LazyLock::new(Sentinel::new);
static SHUT: LazyLock<Sentinel> = LazyLock::new(|| instance(CLOSED).0);

struct Client(Arc<Sentinel>);

impl Client {
    #[sentinel_resource(sentinel = self.0)]
    fn fetch(&self) -> Result {
        Ok(())
    }
}

#[test]
fn a_static_instance_replaces_the_global_one_and_its_rules_stay_live() {
    static OWN: LazyLock<Sentinel> = LazyLock::new(Sentinel::new);

    #[sentinel_resource(sentinel = OWN)]
    fn elsewhere() -> Result {
        Ok(())
    }

    assert!(elsewhere().is_ok());
    OWN.load(CLOSED.parse().unwrap());
    assert!(elsewhere().is_err());
    assert_eq!(outcomes("elsewhere"), (0, 0, 0));
}

#[test]
fn each_call_goes_to_its_own_instance() {
    let clients = [Client(OPEN.clone().into()), Client(SHUT.clone().into())];
    assert_eq!(
        [0, 1, 0, 1].map(|which| clients[which].fetch().is_ok()),
        [true, false, true, false]
    );
}

#[test]
fn a_default_method_follows_the_instance_of_each_type() {
    trait Service {
        const SENTINEL: &LazyLock<Sentinel>;

        #[sentinel_resource(sentinel = Self::SENTINEL)]
        fn serve() -> Result {
            Ok(())
        }
    }

    impl Service for u8 {
        const SENTINEL: &LazyLock<Sentinel> = &OPEN;
    }

    impl Service for u16 {
        const SENTINEL: &LazyLock<Sentinel> = &SHUT;
    }

    assert!(u8::serve().is_ok() && u16::serve().is_err());
}

#[test]
fn a_function_does_not_keep_its_callers_instance_alive() {
    let witness = Arc::new(SystemUsage::default());
    let held = witness.clone();
    let client = Client(Sentinel::builder().system_usage(move || *held).build().into());
    assert!(client.fetch().is_ok());
    drop(client);
    assert_eq!(Arc::strong_count(&witness), 1);
}
