//! The annotated function. Its body stays unparsed, which is quick and survives half-typed code.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Error, GenericArgument, Path, PathArguments, Result, ReturnType, Signature, Token,
    Type, TypeImplTrait, TypeParamBound, TypeTraitObject, Visibility, braced, parenthesized,
    parse_quote, parse_quote_spanned,
};

pub(crate) struct Function {
    attributes: Vec<Attribute>,
    inner_attributes: Vec<Attribute>,
    visibility: Visibility,
    pub(crate) signature: Signature,
    pub(crate) kind: Kind,
    /// What the guarded code evaluates to, with `_` for each part that cannot be named.
    pub(crate) output: Type,
    /// The statements to guard.
    pub(crate) body: TokenStream,
    braces: Span,
}

pub(crate) enum Kind {
    Sync,
    Async,
    /// Its whole body is one async block, perhaps in a `Box::pin`, as `#[async_trait]` leaves it.
    AsyncBlock {
        pin: Option<Path>,
    },
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let signature: Signature = input.parse().map_err(|error| {
            Error::new(error.span(), "`#[sentinel_resource]` goes on a function or a method")
        })?;
        if let Some(keyword) = &signature.constness {
            return Err(Error::new_spanned(
                keyword,
                "rules are checked at run time: remove `const`",
            ));
        }
        if input.peek(Token![;]) {
            let message = "this method has no body to guard: annotate its implementations";
            return Err(Error::new(signature.ident.span(), message));
        }
        let content;
        let braces = braced!(content in input).span.join();
        let inner_attributes = content.call(Attribute::parse_inner)?;
        let (kind, mut output, body) = shape(&signature, content.parse()?)?;
        Nameable.visit_type_mut(&mut output);
        Ok(Self { attributes, inner_attributes, visibility, signature, kind, output, body, braces })
    }
}

impl Function {
    pub(crate) fn is_async(&self) -> bool {
        !matches!(self.kind, Kind::Sync)
    }

    /// Braces around `statements` that stand where the user's do, for the compiler to point at.
    pub(crate) fn block(&self, statements: TokenStream) -> Group {
        let mut block = Group::new(Delimiter::Brace, statements);
        block.set_span(self.braces);
        block
    }

    /// The function, running `guarded` where it ran its body.
    pub(crate) fn around(&self, guarded: TokenStream) -> TokenStream {
        let Self { attributes, inner_attributes, visibility, signature, .. } = self;
        let body = match &self.kind {
            Kind::Sync | Kind::Async => guarded,
            Kind::AsyncBlock { pin: None } => quote!(async move { #guarded }),
            Kind::AsyncBlock { pin: Some(pin) } => quote!(#pin(async move { #guarded })),
        };
        let block = self.block(quote!(#(#inner_attributes)* #body));
        quote!(#(#attributes)* #visibility #signature #block)
    }

    /// Has `#[async_trait]`'s `let __self = self;` leave a `&mut self` for the fallback to use.
    pub(crate) fn reborrow_renamed_self(&mut self) {
        let mut tokens: Vec<TokenTree> = self.body.clone().into_iter().collect();
        let is = |token: &TokenTree, name| matches!(token, TokenTree::Ident(it) if it == name);
        if let Some(at) = tokens.windows(3).position(|w| is(&w[0], "__self") && is(&w[2], "self")) {
            tokens.splice(at + 2..at + 2, quote!(&mut *));
            self.body = tokens.into_iter().collect();
        }
    }
}

fn shape(signature: &Signature, body: TokenStream) -> Result<(Kind, Type, TokenStream)> {
    let returned = match &signature.output {
        ReturnType::Type(_, returned) => Type::clone(returned),
        ReturnType::Default => parse_quote_spanned!(signature.ident.span()=> ()),
    };
    if signature.asyncness.is_some() {
        return Ok((Kind::Async, returned, body));
    }
    match (sole_async_block.parse2(body.clone()), future_output(&returned)) {
        (Ok((pin, body)), output) => {
            Ok((Kind::AsyncBlock { pin }, output.cloned().unwrap_or(parse_quote!(_)), body))
        }
        (Err(_), None) => Ok((Kind::Sync, returned, body)),
        (Err(_), Some(_)) => Err(Error::new_spanned(
            &returned,
            "only the making of this future would be guarded: write an `async fn`, or make the \
             whole body `async move { ... }` or `Box::pin(async move { ... })`",
        )),
    }
}

fn sole_async_block(input: ParseStream<'_>) -> Result<(Option<Path>, TokenStream)> {
    fn statements(input: ParseStream<'_>) -> Result<TokenStream> {
        input.parse::<Token![async]>()?;
        input.parse::<Option<Token![move]>>()?;
        let content;
        braced!(content in input);
        input.parse::<Option<Token![,]>>()?;
        content.parse()
    }

    if input.peek(Token![async]) {
        return Ok((None, statements(input)?));
    }
    let pin = input.call(Path::parse_mod_style)?;
    if !pin.to_token_stream().to_string().replace(' ', "").ends_with("Box::pin") {
        return Err(input.error("not `Box::pin`"));
    }
    let content;
    parenthesized!(content in input);
    Ok((Some(pin), statements(&content)?))
}

/// The `T` of `impl Future<Output = T>`, `Pin<Box<dyn Future<Output = T>>>` or `BoxFuture<T>`.
fn future_output(returned: &Type) -> Option<&Type> {
    match returned {
        Type::Group(group) => future_output(&group.elem),
        Type::ImplTrait(TypeImplTrait { bounds, .. })
        | Type::TraitObject(TypeTraitObject { bounds, .. }) => {
            bounds.iter().find_map(|bound| match bound {
                TypeParamBound::Trait(bound) => match last_argument(&bound.path)? {
                    (name, GenericArgument::AssocType(output)) if name == "Future" => {
                        Some(&output.ty)
                    }
                    _ => None,
                },
                _ => None,
            })
        }
        Type::Path(path) => match last_argument(&path.path)? {
            (name, GenericArgument::Type(inner)) => match name.as_str() {
                "Pin" | "Box" => future_output(inner),
                "BoxFuture" | "LocalBoxFuture" => Some(inner),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}

/// For `a::Name<B, C>`, `Name` and `C`.
fn last_argument(path: &Path) -> Option<(String, &GenericArgument)> {
    let segment = path.segments.last()?;
    let PathArguments::AngleBracketed(generics) = &segment.arguments else { return None };
    Some((segment.ident.to_string(), generics.args.last()?))
}

/// Puts `_` for the types that only a signature can name.
struct Nameable;

impl VisitMut for Nameable {
    fn visit_type_mut(&mut self, found: &mut Type) {
        match found {
            Type::ImplTrait(hidden) => *found = parse_quote_spanned!(hidden.impl_token.span=> _),
            _ => visit_mut::visit_type_mut(self, found),
        }
    }
}
