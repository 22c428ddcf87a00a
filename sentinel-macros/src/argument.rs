//! The function's arguments, as keys, for the body and for hooks.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, FnArg, Ident, Pat, PatIdent, ReceiverKind, Result, Signature, Type, parse_quote};

/// An argument other than `self`.
pub(crate) struct Argument {
    /// The whole value, which hooks get. It takes the pattern's place in the signature.
    pub(crate) whole: Ident,
    passing: Passing,
    pattern: Pat,
    /// The pattern without `&`, `ref` and `mut`, which matches a reference to the value.
    borrowing: Pat,
    bindings: Vec<PatIdent>,
    /// Whether the pattern has no `&` or `ref`, so that clones of its bindings can stand for it.
    moves_bindings: bool,
}

/// The `self` of a method.
pub(crate) struct Receiver {
    pub(crate) token: Ident,
    pub(crate) passing: Passing,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passing {
    Owned,
    Shared,
    Exclusive,
}

impl Passing {
    fn of(declared: &Type) -> Self {
        match declared {
            Type::Group(group) => Self::of(&group.elem),
            Type::Reference(reference) if reference.mutability.is_some() => Self::Exclusive,
            Type::Reference(_) => Self::Shared,
            _ => Self::Owned,
        }
    }
}

impl Receiver {
    pub(crate) fn of(signature: &Signature) -> Option<Self> {
        let receiver = signature.receiver()?;
        let passing = match &receiver.kind {
            ReceiverKind::Reference(_, _, None) => Passing::Shared,
            ReceiverKind::Reference(_, _, Some(_)) => Passing::Exclusive,
            ReceiverKind::Typed(_, declared) => Passing::of(declared),
            _ => Passing::Owned,
        };
        Some(Self { token: Ident::new("self", receiver.self_token.span), passing })
    }
}

/// How an argument reaches both the body and, afterwards, a fallback.
pub(crate) struct Sharing {
    /// Runs before the body is made.
    pub(crate) kept: TokenStream,
    /// Shadows names for the body alone.
    pub(crate) lent: TokenStream,
    /// Starts the body.
    pub(crate) bound: TokenStream,
    /// What the fallback gets.
    pub(crate) left: Ident,
}

impl Argument {
    /// Takes the patterns out of `signature`, leaving a plain name for each.
    pub(crate) fn take_all(signature: &mut Signature) -> Result<Vec<Self>> {
        let typed = signature.inputs.iter_mut().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(typed),
            FnArg::Receiver(_) => None,
        });
        let arguments = typed.enumerate().map(|(position, typed)| {
            if let Some(cfg) = typed.attrs.iter().find(|it| it.path().is_ident("cfg")) {
                let message = "rules count arguments by position: put `cfg` on the whole function";
                return Err(Error::new_spanned(cfg, message));
            }
            let argument = Self::new(position, Pat::clone(&typed.pat), Passing::of(&typed.ty));
            let whole = &argument.whole;
            *typed.pat = parse_quote!(#whole);
            Ok(argument)
        });
        arguments.collect()
    }

    fn new(position: usize, pattern: Pat, passing: Passing) -> Self {
        let mut borrowing = pattern.clone();
        let mut found = Borrowing { bindings: Vec::new(), moves_bindings: true };
        found.visit_pat_mut(&mut borrowing);
        let Borrowing { bindings, moves_bindings } = found;
        // `Path(id)` stays `id` for rustdoc and for other attributes.
        let whole = match &bindings[..] {
            [only] => only.ident.clone(),
            _ => format_ident!("arg{position}", span = Span::mixed_site()),
        };
        Self { whole, passing, pattern, borrowing, bindings, moves_bindings }
    }

    fn is_destructured(&self) -> bool {
        !matches!(self.pattern, Pat::Ident(_))
    }

    /// Binds the pattern's names to references, for keys and for the `sentinel` option.
    pub(crate) fn borrowed(&self) -> Option<TokenStream> {
        let Self { whole, borrowing, .. } = self;
        self.is_destructured().then(|| quote!(let #borrowing = &#whole;))
    }

    /// The name and value that rules find at this position, after [`borrowed`](Self::borrowed).
    pub(crate) fn key(&self) -> (String, TokenStream) {
        let whole = &self.whole;
        match &self.bindings[..] {
            [only] if self.is_destructured() => named_key(only),
            [_] => (rule_name(whole), quote!(&#whole)),
            _ => ("_".to_owned(), quote!(&#whole)),
        }
    }

    /// The keys that have a name but no position.
    pub(crate) fn inner_keys(&self) -> impl Iterator<Item = (String, TokenStream)> {
        self.bindings.iter().filter(|_| self.bindings.len() > 1).map(named_key)
    }

    /// Gives the argument to the body for good.
    pub(crate) fn given(&self) -> Sharing {
        let Self { whole, pattern, .. } = self;
        // A name that the body has no use for is still used, as a key.
        let bound = quote!(#[allow(unused_variables)] let #pattern = #whole;);
        Sharing { kept: quote!(), lent: quote!(), bound, left: whole.clone() }
    }

    /// Gives the argument to the body, cloning no more than the body could consume.
    pub(crate) fn shared(&self, private: &TokenStream) -> Sharing {
        let Self { whole, borrowing, bindings, .. } = self;
        let given = self.given();
        match self.passing {
            _ if bindings.is_empty() => Sharing { bound: quote!(), ..given },
            Passing::Shared => given,
            Passing::Exclusive => Sharing { lent: quote!(let #whole = &mut *#whole;), ..given },
            // What a pattern takes apart, such as axum's `Path`, is often not `Clone` itself.
            Passing::Owned if self.is_destructured() && self.moves_bindings => {
                let names: Vec<_> = bindings.iter().map(|binding| &binding.ident).collect();
                let copies = names.iter().map(|name| copy(private, name, &quote!(#name)));
                let lent = quote!(let #borrowing = &#whole; #(let #names = #copies;)*);
                let bound = quote!(#(#[allow(unused_variables)] let #bindings = #names;)*);
                Sharing { lent, bound, ..given }
            }
            Passing::Owned => {
                let (kept, left) = keep(private, whole);
                Sharing { kept, left, ..given }
            }
        }
    }
}

/// A statement that keeps a copy of `value`, and the copy's name.
pub(crate) fn keep(private: &TokenStream, value: &Ident) -> (TokenStream, Ident) {
    let name = format_ident!("kept_{value}", span = Span::mixed_site());
    let copy = copy(private, value, &quote!(&#value));
    (quote!(let #name = #copy;), name)
}

fn copy(private: &TokenStream, blamed: &Ident, reference: &TokenStream) -> TokenStream {
    let keep = quote_spanned!(located_at(blamed.span())=> keep());
    quote!({ use #private::probes::*; (&&&#private::Probe(#reference)).#keep })
}

fn named_key(binding: &PatIdent) -> (String, TokenStream) {
    let ident = &binding.ident;
    (rule_name(ident), quote!(#ident))
}

/// `_user` is `user` to rules: the body may have no use for an argument that is there as a key.
fn rule_name(ident: &Ident) -> String {
    ident.unraw().to_string().trim_start_matches('_').to_owned()
}

/// A span for generated code whose errors belong at `user`, but whose lints do not.
pub(crate) fn located_at(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

/// Whether a name is spelt as a variable or module is, rather than as a type or constant.
pub(crate) fn is_variable(ident: &Ident) -> bool {
    !ident.to_string().starts_with(char::is_uppercase)
}

struct Borrowing {
    bindings: Vec<PatIdent>,
    moves_bindings: bool,
}

impl VisitMut for Borrowing {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        while let Pat::Reference(reference) = pattern {
            self.moves_bindings = false;
            *pattern = Pat::clone(&reference.pat);
        }
        if let Pat::Ident(binding) = pattern {
            self.moves_bindings &= binding.by_ref.is_none() && binding.subpat.is_none();
            // The alternatives of `Ok(id) | Err(id)` bind one name.
            if is_variable(&binding.ident)
                && self.bindings.iter().all(|known| known.ident != binding.ident)
            {
                self.bindings.push(binding.clone());
            }
            (binding.by_ref, binding.mutability) = (None, None);
        }
        visit_mut::visit_pat_mut(self, pattern);
    }
}
