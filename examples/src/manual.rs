//! Makes doctests of the manual's Rust blocks. This package has every crate and feature.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

pages!(access admin cluster fallbacks http sources);

#[doc = include_str!("../../docs/macro.md")]
mod r#macro {}
