//! The derives and attributes that every table and every choice shares.

/// Declares tables whose keys are all optional, each with its default unless that is its type's.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $key:ident: $kind:ty $(= $default:expr)?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, expecting = "a table")]
        pub(crate) struct $name { $($(#[$about])* pub(crate) $key: $kind,)* }

        #[allow(clippy::derivable_impls, reason = "only for some tables")]
        impl Default for $name {
            fn default() -> Self {
                Self { $($key: tables!(@default $($default)?),)* }
            }
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

/// Declares keys that take one of a few words.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$named:meta])* $case:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum $name { $($(#[$named])* $case),* }
    )*};
}
