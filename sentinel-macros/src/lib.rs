//! The `#[sentinel_resource]` attribute. Use it through `sentinel-core`, which re-exports it.

mod argument;
mod expand;
mod function;
mod options;

use proc_macro2::TokenStream;

/// Guards a function or method: each call enters a resource, and its result counts for circuit
/// breakers.
///
/// ```
/// use sentinel_core::{Blocked, Sentinel, sentinel_resource};
///
/// #[sentinel_resource(name = "getUser", block_handler = busy)]
/// async fn get_user(id: u64) -> std::io::Result<String> {
///     Ok(format!("user {id}"))
/// }
///
/// fn busy(id: u64, _: Blocked) -> std::io::Result<String> {
///     Ok(format!("ask for {id} later"))
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let rules = "resources: [{ match: getUser, limits: [{ rate: 1/min, key: 'arg:id' }] }]";
/// Sentinel::global().load(rules.parse()?);
///
/// assert_eq!(get_user(7).await?, "user 7");
/// assert_eq!(get_user(7).await?, "ask for 7 later");
/// assert_eq!(get_user(8).await?, "user 8");
/// # Ok(()) }
/// ```
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "getUser"` | The resource. By default the function's name, without module or type |
/// | `block_handler = f` | Answers a refused call. Takes the arguments, then `Blocked` |
/// | `fallback = f` | Answers a failed call, and a refused one if there is no block handler. Takes the arguments, then the error or a `CallError` |
/// | `default_fallback = f` | A fallback that takes only the error |
/// | `ignore = Error::NotFound` | A pattern for errors that count as success and skip the fallback |
/// | `inbound`, `outbound` | Whether system rules apply. Outbound by default |
/// | `sentinel = expr` | The instance, instead of `Sentinel::global()` |
/// | `blocking` | Lets a sync function sleep in a queue even inside a tokio runtime |
/// | `crate = path` | Where `sentinel_core` is, if it is renamed or re-exported |
///
/// Without hooks the function returns a `Result` whose error converts from `Blocked`. Hooks return
/// what the function does, those of an async function may be async, and one that is named as
/// `Self::busy` gets `self` too.
///
/// Rules can count by any argument that is a `Key` or `Display`, or points to one as `Path` does.
#[proc_macro_attribute]
pub fn sentinel_resource(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let expanded = syn::parse(options)
        .and_then(|options| expand::expand(&options, syn::parse2(item.clone())?));
    // The item stays, so that a mistake here is not followed by an error at each of its uses.
    expanded.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect()).into()
}
