//! What stands between the attribute's parentheses.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, Expr, ExprLit, ExprPath, Ident, Lit, LitStr, Pat, PatIdent, Path, Result, Token, UnOp,
};

use crate::argument::{is_variable, located_at};

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) name: Option<Expr>,
    pub(crate) block_handler: Option<Hook>,
    pub(crate) fallback: Option<Hook>,
    /// A match arm's pattern and guard, which borrow from the error.
    pub(crate) ignore: Option<TokenStream>,
    pub(crate) inbound: Option<bool>,
    pub(crate) sentinel: Option<Instance>,
    pub(crate) blocking: Option<Ident>,
    pub(crate) core: Option<Path>,
}

pub(crate) struct Hook {
    pub(crate) function: ExprPath,
    pub(crate) takes_arguments: bool,
}

impl Hook {
    pub(crate) fn takes_self(&self) -> bool {
        let first = self.function.path.segments.first();
        self.takes_arguments && first.is_some_and(|segment| segment.ident == "Self")
    }

    /// Where to report that the hook does not fit.
    pub(crate) fn span(&self) -> Span {
        located_at(self.function.path.segments.last().span())
    }
}

/// An expression for a `&Sentinel`.
pub(crate) enum Instance {
    /// The same for every call, so its resource can be remembered.
    Static(TokenStream),
    PerCall(TokenStream),
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        if input.peek(LitStr) {
            options.name = Some(name(input)?);
        } else if !input.is_empty() {
            options.parse_one(input)?;
        }
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                options.parse_one(input)?;
            }
        }
        Ok(options)
    }
}

impl Options {
    fn parse_one(&mut self, input: ParseStream<'_>) -> Result<()> {
        let key = Ident::parse_any(input).map_err(|error| Error::new(error.span(), EXPECTED))?;
        let fail = |message: String| Err(Error::new(key.span(), message));
        let value = |example: &str| {
            if input.parse::<Option<Token![=]>>()?.is_none() || ends(input) {
                fail(format!("`{key}` needs a value, as in `{key} = {example}`"))?;
            }
            Ok::<_, Error>(input)
        };
        let repeated = match key.to_string().as_str() {
            "name" => self.name.replace(name(value("\"getUser\"")?)?).map(|_| "one `name`"),
            "block_handler" => {
                let hook = hook(value("busy")?, true)?;
                self.block_handler.replace(hook).map(|_| "one `block_handler`")
            }
            "fallback" | "default_fallback" => {
                let hook = hook(value("cached")?, key == "fallback")?;
                self.fallback.replace(hook).map(|_| "one `fallback` or `default_fallback`")
            }
            "ignore" => {
                let arm = ignore(value("Error::NotFound")?)?;
                self.ignore.replace(arm).map(|_| "one `ignore`, and join its patterns with `|`")
            }
            "sentinel" => {
                let instance = Instance::new(&value("self.sentinel")?.parse()?);
                self.sentinel.replace(instance).map(|_| "one `sentinel`")
            }
            "crate" => {
                let path = value("sentinel_core")?.call(Path::parse_mod_style)?;
                self.core.replace(path).map(|_| "one `crate`")
            }
            "inbound" | "outbound" | "blocking" if !ends(input) => {
                return fail(format!("`{key}` takes no value: write it alone, or leave it out"));
            }
            "inbound" | "outbound" => {
                self.inbound.replace(key == "inbound").map(|_| "one of `inbound` and `outbound`")
            }
            "blocking" => self.blocking.replace(key.clone()).map(|_| "one `blocking`"),
            unknown => return fail(format!("unknown option `{unknown}`: {}", advice(unknown))),
        };
        repeated.map_or(Ok(()), |one| fail(format!("this is already set: keep {one}")))
    }
}

const EXPECTED: &str = "expected `name`, `block_handler`, `fallback`, `default_fallback`, \
                        `ignore`, `inbound`, `outbound`, `sentinel`, `blocking` or `crate`";

/// What to write instead of an option of Java's annotation.
fn advice(unknown: &str) -> &'static str {
    match unknown.replace('_', "").to_lowercase().as_str() {
        "value" | "resource" => "write `name`",
        "blockhandler" => "write `block_handler`",
        "defaultfallback" => "write `default_fallback`",
        "blockhandlerclass" | "fallbackclass" => "name the hook by its path, as in `hooks::busy`",
        "exceptionstoignore" | "exceptionstotrace" => "write `ignore = Error::NotFound`",
        "entrytype" => "write `inbound` or `outbound`",
        _ => EXPECTED,
    }
}

fn ends(input: ParseStream<'_>) -> bool {
    input.is_empty() || input.peek(Token![,])
}

fn name(input: ParseStream<'_>) -> Result<Expr> {
    match input.parse()? {
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) if name.value().trim().is_empty() => {
            Err(Error::new(name.span(), "the name is empty: leave it out to use the function's"))
        }
        name => Ok(name),
    }
}

fn hook(input: ParseStream<'_>, takes_arguments: bool) -> Result<Hook> {
    match ungrouped(&input.parse()?) {
        Expr::Path(function) => Ok(Hook { function: function.clone(), takes_arguments }),
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) => {
            Err(Error::new(name.span(), format!("write `{}` without quotes", name.value())))
        }
        other => Err(Error::new_spanned(other, "name a function, such as `busy` or `Self::busy`")),
    }
}

fn ignore(input: ParseStream<'_>) -> Result<TokenStream> {
    // Matching a reference to the error would do this too, but would not match constants.
    struct ByReference;

    impl VisitMut for ByReference {
        fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
            if is_variable(&pattern.ident) {
                pattern.by_ref.get_or_insert_default();
            }
            visit_mut::visit_pat_ident_mut(self, pattern);
        }
    }

    let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
    ByReference.visit_pat_mut(&mut pattern);
    let keyword = input.parse::<Option<Token![if]>>()?;
    let guard = keyword.as_ref().map(|_| input.parse::<Expr>()).transpose()?;
    Ok(quote!(#pattern #keyword #guard))
}

impl Instance {
    fn new(expression: &Expr) -> Self {
        let borrowed = quote_spanned!(located_at(expression.span())=> &(#expression));
        if names_a_static(expression) { Self::Static(borrowed) } else { Self::PerCall(borrowed) }
    }
}

/// Whether this reads `ENGINE` or `&crate::app::ENGINE`, as opposed to `engine` or `T::ENGINE`.
/// Were it wrong, the compiler would refuse the expression in the function's own static.
fn names_a_static(expression: &Expr) -> bool {
    match ungrouped(expression) {
        Expr::Reference(reference) => names_a_static(&reference.expr),
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)) && names_a_static(&unary.expr),
        Expr::Path(ExprPath { qself: None, path, .. }) => {
            let capitalised = path.segments.iter().position(|segment| !is_variable(&segment.ident));
            capitalised == Some(path.segments.len() - 1)
        }
        _ => false,
    }
}

/// Looks inside the invisible brackets that `macro_rules!` puts around a fragment.
fn ungrouped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => ungrouped(&group.expr),
        other => other,
    }
}
