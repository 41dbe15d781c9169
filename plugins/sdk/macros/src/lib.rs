//! The `#[tool]` attribute. Use it through `openstation-sdk`.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{ItemFn, LitStr, Meta, parse_macro_input};

const HINTS: [&str; 4] = ["read_only", "destructive", "idempotent", "open_world"];

/// Makes a function a tool, described by its doc comment.
///
/// The function takes nothing, or one argument that is `Deserialize + JsonSchema`. It returns a `Result` of `String`,
/// `Json<T>`, `serde_json::Value`, `RawJson` or `Output`. Options: `name = "..."` (default: the function's name), and the
/// hints `read_only`, `destructive`, `idempotent` and `open_world`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item as ItemFn);
    let (visibility, ident) = (&function.vis, &function.sig.ident);

    let mut name = ident.to_string();
    let mut hints = Vec::new();
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("name") {
            name = option.value()?.parse::<LitStr>()?.value();
        } else if let Some(hint) = HINTS.iter().find(|hint| option.path.is_ident(hint)) {
            hints.push(format_ident!("{}", hint.to_uppercase()));
        } else {
            return Err(option.error(format!("expected `name` or one of {HINTS:?}")));
        }
        Ok(())
    });
    parse_macro_input!(options with parser);

    let doc_lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => Some(&pair.value),
        _ => None,
    });

    let handler = match function.sig.inputs.len() {
        0 => quote!(|_: ::openstation_sdk::__private::NoArguments| #ident()),
        1 => quote!(#ident),
        _ => {
            let advice = "a tool takes one argument; make a struct of these, deriving `Deserialize` and `JsonSchema`";
            return syn::Error::new_spanned(&function.sig.inputs, advice).to_compile_error().into();
        }
    };

    // A braced struct can share the function's name, so `export_tools!` needs only that name.
    quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #ident {}

        impl ::openstation_sdk::__private::Declared for #ident {
            fn entry() -> ::openstation_sdk::__private::Entry {
                use ::openstation_sdk::__private::{Entry, Hints};
                Entry::new(#name, &[#(#doc_lines),*], Hints::empty() #(| Hints::#hints)*, #handler)
            }
        }
    }
    .into()
}
