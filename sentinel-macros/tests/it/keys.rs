use std::fmt::{self, Display, Write};
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use sentinel_core::{Blocked, Sentinel, sentinel_resource};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::{Result, instance, limit};

struct Pointer<T>(T);

impl<T> Deref for Pointer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Like a UUID or a hash: `Display`, and a pointer to its bytes.
struct Hex([u8; 2]);

impl Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02x}{:02x}", self.0[0], self.0[1])
    }
}

impl Deref for Hex {
    type Target = [u8; 2];

    fn deref(&self) -> &[u8; 2] {
        &self.0
    }
}

struct Opaque;

/// The key that `call` is refused for, where each value of `key` is allowed once.
fn key_of(key: &str, call: impl Fn(&Sentinel) -> Result<(), Blocked>) -> Option<String> {
    let limit = format!("{{ rate: 1/day, key: '{key}' }}");
    let (sentinel, _) = instance(&format!("resources: [{{ match: keyed, limits: [{limit}] }}]"));
    call(&sentinel).unwrap();
    call(&sentinel).unwrap_err().key().map(String::from)
}

/// The key that `$key` gives for a function with these arguments.
macro_rules! key {
    ($key:literal of $($pattern:pat => $type:ty = $value:expr),+) => {{
        struct On<'a>(&'a Sentinel);

        impl On<'_> {
            #[sentinel_resource(sentinel = self.0)]
            fn keyed(&self, $($pattern: $type),+) -> Result<(), Blocked> {
                Ok(())
            }
        }

        key_of($key, |sentinel| On(sentinel).keyed($($value),+))
    }.as_deref()};
    ($type:ty = $value:expr) => {
        key!("arg:0" of value => $type = $value)
    };
}

#[test]
fn keys_and_displayed_values_count_by_their_text() {
    assert_eq!(key!(u64 = 7), Some("7"));
    assert_eq!(key!(&str = "a,b"), Some("a,b"));
    assert_eq!(key!(&Path = Path::new("a/b")), Some("a/b"));
    assert_eq!(key!(SocketAddr = "192.0.2.1:5000".parse().unwrap()), Some("192.0.2.1"));
    assert_eq!(key!(Hex = Hex([1, 255])), Some("01ff"));
    assert_eq!(key!(Rc<str> = "a,b".into()), Some("a,b"));
    assert_eq!(key!(impl Display = Rc::new(7)), Some("7"));
}

#[test]
fn pointers_collections_and_tuples_give_the_keys_inside() {
    assert_eq!(key!(Pointer<u64> = Pointer(7)), Some("7"));
    assert_eq!(key!(Pointer<Hex> = Pointer(Hex([1, 2]))), Some("0102"));
    assert_eq!(key!(Option<Hex> = Some(Hex([1, 2]))), Some("0102"));
    assert_eq!(key!(Option<Hex> = None), None);
    assert_eq!(key!(&[Hex] = &[Hex([1, 2]), Hex([3, 4])]), Some("0102"));
    assert_eq!(key!(Pointer<(u8, Hex)> = Pointer((7, Hex([1, 2])))), Some("7,0102"));
    assert_eq!(key!((&str, &str) = ("a,b", "c\\")), Some(r"a\,b,c\\"));
}

#[test]
fn rules_find_arguments_by_position_and_by_name() {
    macro_rules! among_three {
        ($key:literal) => {
            key!($key of _ => Opaque = Opaque, _user => u8 = 1,
                Pointer((a, mut _b)) => Pointer<(u8, u8)> = Pointer((2, 3)))
        };
    }

    assert_eq!(among_three!("arg:0"), None);
    assert_eq!(among_three!("arg:1"), Some("1"));
    assert_eq!(among_three!("arg:2"), Some("2,3"));
    assert_eq!(among_three!("arg:3"), None);
    assert_eq!(among_three!("arg:-1"), Some("2,3"));
    assert_eq!(among_three!("arg:-4"), None);
    assert_eq!(among_three!("arg:user"), Some("1"));
    assert_eq!(among_three!("arg:a"), Some("2"));
    assert_eq!(among_three!("arg:b"), Some("3"));
}

#[test]
fn a_pattern_with_one_name_is_that_value() {
    struct Query {
        user: u8,
    }

    assert_eq!(key!("arg:0" of Query { user } => Query = Query { user: 7 }), Some("7"));
    assert_eq!(key!("arg:user" of &Query { user } => &Query = &Query { user: 7 }), Some("7"));
    assert_eq!(key!("arg:0" of _ => Pointer<u8> = Pointer(7)), Some("7"));
}

#[test]
fn javas_param_idx_does_not_count_self() {
    struct Shop;

    impl Shop {
        #[sentinel_resource]
        fn buy(&self, item: &str, user: u64) -> Result {
            Ok(())
        }
    }

    let rule = r#"{ "resource": "buy", "paramIdx": 1, "count": 1, "durationInSec": 3600 }"#;
    Sentinel::global().load_from("buy", format!(r#"{{ "paramFlow": [{rule}] }}"#).parse().unwrap());
    let passed =
        [("tea", 1), ("tea", 2), ("jam", 1)].map(|(item, user)| Shop.buy(item, user).is_ok());
    assert_eq!(passed, [true, true, false]);
}

#[test]
fn a_rule_whose_key_can_never_be_found_is_reported_once() {
    #[sentinel_resource]
    fn unusable(filter: Opaque) -> Result {
        Ok(())
    }

    #[sentinel_resource]
    fn misspelt(user: u8) -> Result {
        Ok(())
    }

    limit("unusable", "rate: 9/day, key: 'arg:filter'");
    limit("misspelt", "rate: 9/day, key: 'arg:usr'");
    let log = Arc::new(Log::default());
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    for _ in 0..3 {
        assert_eq!((unusable(Opaque), misspelt(1)), (Ok(()), Ok(())));
    }

    let log = log.0.lock().unwrap();
    let about = |name| log.iter().filter(|line| line.contains(name)).collect::<Vec<_>>();
    assert!(matches!(about("unusable")[..], [line] if line.contains("keys::Opaque")));
    assert!(matches!(about("misspelt")[..], [line] if line.contains(r#"arg:usr ["user"]"#)));
}

#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Subscriber for Log {
    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| write!(line, "{value:?} ").unwrap());
        self.0.lock().unwrap().push(line);
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
