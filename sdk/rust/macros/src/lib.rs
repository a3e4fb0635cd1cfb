//! The `#[tool]` attribute of `sandgate-sdk`. Use it through that crate.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Expr, FnArg, Ident, ItemFn, Lit, Pat, ReturnType, Token, Type, punctuated::Punctuated};

/// Makes a function a tool, for `skill!` to export.
///
/// Its doc comment is the description, and its parameters, with their doc comments, are the arguments. It returns
/// anything that serializes, a `Content`, or a `Result` of either. `#[tool(read_only)]` and `#[tool(idempotent)]` set
/// the hints that policies go by.
#[proc_macro_attribute]
pub fn tool(hints: proc_macro::TokenStream, function: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let hints = syn::parse_macro_input!(hints with Punctuated::<Ident, Token![,]>::parse_terminated);
    let function = syn::parse_macro_input!(function as ItemFn);
    expand(hints.iter(), function).unwrap_or_else(Error::into_compile_error).into()
}

fn expand<'a>(hints: impl Iterator<Item = &'a Ident>, mut function: ItemFn) -> syn::Result<TokenStream> {
    let hints = hints.map(|hint| match hint.to_string().as_str() {
        "read_only" => Ok("readOnlyHint"),
        "idempotent" => Ok("idempotentHint"),
        _ => Err(Error::new_spanned(hint, "a tool's hints are `read_only` and `idempotent`")),
    });
    let hints = hints.collect::<syn::Result<Vec<_>>>()?;
    let parameters = function.sig.inputs.iter_mut().map(parameter).collect::<syn::Result<Vec<_>>>()?;
    let (fields, values): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
    let (visibility, name, description) = (&function.vis, &function.sig.ident, description(&function)?);
    let unwrap = returns_result(&function.sig.output).then(|| quote!(?));
    let shown = syn::ext::IdentExt::unraw(name).to_string();

    // A braced struct is only a type, so it can share the function's name.
    Ok(quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #name {}

        const _: () = {
            use ::sandgate_sdk::__private as sdk;

            #[derive(::sandgate_sdk::serde::Deserialize, ::sandgate_sdk::schemars::JsonSchema)]
            #[serde(crate = "::sandgate_sdk::serde", deny_unknown_fields)]
            #[schemars(crate = "::sandgate_sdk::schemars")]
            struct ToolArguments { #(#fields),* }

            impl sdk::ToolFunction for #name {
                const NAME: &str = #shown;

                fn describe() -> ::sandgate_sdk::Tool {
                    sdk::describe::<ToolArguments>(#shown, #description, &[#(#hints),*])
                }

                #[allow(unused_variables, clippy::unit_arg)]
                fn call(json: &str) -> ::sandgate_sdk::Result<::sandgate_sdk::Content> {
                    let arguments: ToolArguments = sdk::parse_arguments(json)?;
                    sdk::IntoContent::into_content(#name(#(#values),*) #unwrap)
                }
            }
        };
    })
}

/// The parameter as a field of the arguments, and as a value taken from them. Its attributes move to the field.
fn parameter(input: &mut FnArg) -> syn::Result<(TokenStream, TokenStream)> {
    let FnArg::Typed(typed) = input else { return Err(Error::new_spanned(input, "a tool is a free function")) };
    let Pat::Ident(pattern) = &*typed.pat else {
        return Err(Error::new_spanned(&typed.pat, "an argument needs a plain name"));
    };
    let (attributes, name) = (std::mem::take(&mut typed.attrs), &pattern.ident);
    Ok(match &*typed.ty {
        Type::Reference(reference) => {
            let borrowed = &reference.elem;
            (quote!(#(#attributes)* #name: Box<#borrowed>), quote!(&arguments.#name))
        }
        owned => (quote!(#(#attributes)* #name: #owned), quote!(arguments.#name)),
    })
}

fn description(function: &ItemFn) -> syn::Result<String> {
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = docs.filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
        _ => None,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() {
        return Err(Error::new_spanned(
            &function.sig.ident,
            "a tool needs a doc comment: the model chooses it by that",
        ));
    }
    Ok(text)
}

fn returns_result(output: &ReturnType) -> bool {
    let ReturnType::Type(_, returned) = output else { return false };
    matches!(&**returned, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Result"))
}
