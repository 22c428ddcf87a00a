//! The code that takes the place of the function's body.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Ident, Result};

use crate::argument::{Argument, Passing, Receiver, Sharing, keep, located_at};
use crate::function::Function;
use crate::options::{Hook, Instance, Options};

/// `quote!`, with local variables that the user's code can neither see nor shadow.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

pub(crate) fn expand(options: &Options, mut function: Function) -> Result<TokenStream> {
    if let Some(blocking) = options.blocking.as_ref().filter(|_| function.is_async()) {
        let message = "an async function waits without blocking its thread: remove `blocking`";
        return Err(Error::new(blocking.span(), message));
    }
    let arguments = Argument::take_all(&mut function.signature)?;
    let receiver = Receiver::of(&function.signature);
    let core = options.core.as_ref().map_or(quote!(::sentinel_core), ToTokens::to_token_stream);
    let private = quote!(#core::__private);
    let mut guard = Guard { options, function, arguments, receiver, core, private };
    if guard.lent_self().is_some() {
        guard.function.reborrow_renamed_self();
    }

    let (admission, admitted, refused) = (guard.admission(), guard.admitted(), guard.refused());
    let turn = guard.function.is_async().then(|| {
        hygienic! {
            let admission = match admission {
                ::core::result::Result::Ok(admission) => admission.entry().await,
                ::core::result::Result::Err(blocked) => ::core::result::Result::Err(blocked),
            };
        }
    });
    Ok(guard.function.around(hygienic! {
        let admission = #admission;
        #turn
        match admission {
            ::core::result::Result::Ok(entry) => { #admitted }
            ::core::result::Result::Err(blocked) => { #refused }
        }
    }))
}

struct Guard<'a> {
    options: &'a Options,
    function: Function,
    arguments: Vec<Argument>,
    receiver: Option<Receiver>,
    core: TokenStream,
    private: TokenStream,
}

impl Guard<'_> {
    /// Asks the rules. Its borrows end before any `.await`, so they cannot cost a future its `Send`.
    fn admission(&self) -> TokenStream {
        let Self { options, function, arguments, core, private, .. } = self;
        let default_name = function.signature.ident.unraw().to_string();
        let name = options.name.as_ref().map_or(quote!(#default_name), ToTokens::to_token_stream);
        let (global, none) =
            (quote!(#core::Sentinel::global), quote!(::core::option::Option::None));
        let (fixed, varying) = match &options.sentinel {
            None => (global, none),
            Some(Instance::Static(instance)) => (quote!(|| #instance), none),
            Some(Instance::PerCall(instance)) => {
                (global, quote!(::core::option::Option::Some(#instance)))
            }
        };
        let (inbound, arity) = (options.inbound == Some(true), arguments.len());

        let borrowed = arguments.iter().map(Argument::borrowed);
        let inner_keys = arguments.iter().flat_map(Argument::inner_keys);
        let (names, values): (Vec<_>, Vec<_>) =
            arguments.iter().map(Argument::key).chain(inner_keys).unzip();
        let indexes = 0..names.len();
        let keys = hygienic! {
            &|index, found| match index {
                #(#indexes => {
                    use #private::probes::*;
                    (&&&&&&&#private::Probe(#values)).key(found)
                })*
                _ => ::core::result::Result::Ok(()),
            }
        };
        let blocking = options.blocking.is_some();
        let ask = if function.is_async() {
            quote!(admit(#varying, #keys))
        } else {
            quote!(enter(#varying, #keys, #blocking))
        };
        quote!({
            static __SITE: #private::Site =
                #private::Site::new(#name, #fixed, #inbound, &[#(#names),*], #arity);
            #(#borrowed)*
            __SITE.#ask
        })
    }

    /// Runs the body under `entry`, and records how it turns out.
    fn admitted(&self) -> TokenStream {
        let Self { options, private, .. } = self;
        let shares = options.fallback.as_ref().is_some_and(|hook| hook.takes_arguments);
        let sharing: Vec<_> = (self.arguments.iter())
            .map(|argument| if shares { argument.shared(private) } else { argument.given() })
            .collect();
        let run = self.run(&sharing);
        if options.fallback.is_none() && options.ignore.is_none() {
            return hygienic! {
                #run
                entry.record({ use #private::probes::*; (&&#private::Probe(&result)).outcome() });
                result
            };
        }

        let ignored = options.ignore.iter();
        let is_ignored = hygienic!(|error| match *error { #(#ignored => true,)* _ => false });
        let finish = self.for_result("finish", &hygienic!(entry, result, #is_ignored));
        let finished = hygienic! {
            #run
            let error = match #finish {
                ::core::result::Result::Ok(result) => return result,
                ::core::result::Result::Err(error) => error,
            };
        };
        let Some(fallback) = &options.fallback else {
            return hygienic!(#finished ::core::result::Result::Err(error));
        };
        let (kept_self, left_self) = match self.receiver_of(fallback) {
            Some(Receiver { token, passing: Passing::Owned }) => {
                let (kept, left) = keep(private, token);
                (Some(kept), Some(left))
            }
            receiver => (None, receiver.map(|receiver| receiver.token.clone())),
        };
        let kept = sharing.iter().map(|sharing| &sharing.kept);
        let left = left_self.iter().chain(sharing.iter().map(|sharing| &sharing.left));
        let before = quote!(#kept_self #(#kept)* #finished);
        self.answer(fallback, &before, left, &self.cause(fallback, "failure_cause", "error"))
    }

    /// Leaves the body's value in `result`. A closure or async block catches its `return` and `?`.
    fn run(&self, sharing: &[Sharing]) -> TokenStream {
        let Self { function, private, .. } = self;
        let Function { output, body, .. } = function;
        let inbound = self.options.inbound == Some(true);
        let lent = sharing.iter().map(|sharing| &sharing.lent);
        let bound = sharing.iter().map(|sharing| &sharing.bound);
        // `self` cannot be shadowed by a reborrow, so a body that must give it back is not `move`.
        let (capture, lent_self) = match self.lent_self() {
            Some(token) => (None, Some(quote!(let _ = &mut *#token;))),
            None => (Some(quote!(move)), None),
        };
        let start = quote!(#lent_self #(#bound)*);

        if !function.is_async() {
            let block = function.block(quote!(#start #body));
            let mut work = quote!(#capture || -> #output #block);
            if inbound {
                work = quote!(|| #private::inbound().run(#work));
            }
            return hygienic! {
                let mut entry = entry;
                let result = { #(#lent)* entry.run(#work) };
            };
        }
        // An async block cannot declare its type, which `?` and coercions in the body need.
        let block = function.block(hygienic! {
            if let ::core::option::Option::Some(never) = ::core::option::Option::None::<#output> {
                return never;
            }
            #start
            #body
        });
        let mut work = quote!(async #capture #block);
        if inbound {
            work = quote!(#private::inbound().scope(#work));
        }
        // Pinning it here keeps `observe` from holding a second copy of the body's state.
        hygienic! {
            let mut entry = entry;
            let result = {
                #(#lent)*
                let work = ::core::pin::pin!(#work);
                entry.observe(work).await
            };
        }
    }

    /// Answers a call that was refused with `blocked`.
    fn refused(&self) -> TokenStream {
        let (hook, cause) = match (&self.options.block_handler, &self.options.fallback) {
            (Some(hook), _) => (hook, quote_spanned!(hook.span()=> blocked)),
            (None, Some(hook)) => (hook, self.cause(hook, "blocked_cause", "blocked")),
            (None, None) => return self.for_result("refuse", &hygienic!(blocked)),
        };
        let receiver = self.receiver_of(hook).map(|receiver| &receiver.token);
        let arguments = receiver.into_iter().chain(self.arguments.iter().map(|it| &it.whole));
        self.answer(hook, &quote!(), arguments, &cause)
    }

    /// Runs `before` and calls `hook`. Nothing of `before` is held while the hook is awaited.
    fn answer<'a>(
        &self,
        hook: &Hook,
        before: &TokenStream,
        arguments: impl Iterator<Item = &'a Ident>,
        cause: &TokenStream,
    ) -> TokenStream {
        let Self { function: Function { output, .. }, private, .. } = self;
        let arguments = Vec::from_iter(arguments.filter(|_| hook.takes_arguments));
        let (function, answer) = (&hook.function, Ident::new("answer", hook.span()));
        // With the number of arguments left open, the compiler would trust the hook and blame us.
        let holes = arguments.iter().map(|_| quote!(_));
        let called = quote_spanned! {hook.span()=>
            #before
            let #answer = {
                use #private::call as __call;
                __call::<_, (#(#holes,)*), _>(#function, (#(#arguments,)*), #cause)
            };
        };
        if !self.function.is_async() {
            return quote!(#called #private::returned::<#output>(#answer));
        }
        quote_spanned! {hook.span()=>
            let later = {
                #called
                match #private::settle::<#output, _>(#answer) {
                    ::core::ops::ControlFlow::Break(now) => return now,
                    ::core::ops::ControlFlow::Continue(later) => later,
                }
            };
            later.await
        }
    }

    /// Calls a helper that needs the function to return a `Result`, or else blames the return type.
    fn for_result(&self, helper: &str, arguments: &TokenStream) -> TokenStream {
        let Self { function: Function { output, .. }, private, .. } = self;
        let span = located_at(output.span());
        let helper = Ident::new(helper, span);
        quote_spanned!(span=> { use #private::#helper as __helper; __helper::<#output>(#arguments) })
    }

    /// Converts a local variable to a fallback's last parameter, or else blames the fallback.
    fn cause(&self, fallback: &Hook, conversion: &str, variable: &str) -> TokenStream {
        let span = fallback.span();
        let (conversion, variable) = (Ident::new(conversion, span), Ident::new(variable, span));
        let private = &self.private;
        quote_spanned!(span=> { use #private::#conversion; #conversion(#variable) })
    }

    fn receiver_of(&self, hook: &Hook) -> Option<&Receiver> {
        self.receiver.as_ref().filter(|_| hook.takes_self())
    }

    /// A `&mut self` that the fallback needs after the body.
    fn lent_self(&self) -> Option<&Ident> {
        let receiver = self.receiver_of(self.options.fallback.as_ref()?)?;
        (receiver.passing == Passing::Exclusive).then_some(&receiver.token)
    }
}
