//! The table that says how an upstream's or a plugin's tokens are got.

tables! {
    /// How a service's tokens are got.
    OAuth {
        /// By default, client credentials if there is a secret and no `per_caller`, and otherwise the code flow.
        grant: Option<Grant>,
        /// Each person connects their own account.
        per_caller: bool,
        /// With none, the client registers itself.
        client_id: Option<String>,
        client_secret: Option<String>,
        scope: Option<String>,
        /// The issuer's name for the service.
        audience: Option<String>,
        /// Where a person agrees, if the service does not say.
        authorization_url: Option<String>,
        /// Where tokens come from, if the service or its description does not say.
        token_url: Option<String>,
        /// A document that describes the client, and stands for its id.
        client_metadata_url: Option<String>,
    }
}

choices! {
    /// An OAuth grant.
    Grant {
        Code,
        #[serde(rename = "client_credentials")] ClientCredentials,
        #[serde(rename = "token_exchange")] TokenExchange
    }
}

impl OAuth {
    pub(crate) fn grant(&self) -> Grant {
        let usual =
            if self.client_secret.is_some() && !self.per_caller { Grant::ClientCredentials } else { Grant::Code };
        self.grant.unwrap_or(usual)
    }

    /// Whether each person has tokens of their own.
    pub(crate) fn is_personal(&self) -> bool {
        self.per_caller || self.grant() == Grant::TokenExchange
    }
}
