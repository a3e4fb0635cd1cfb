//! An OpenAPI description, and the requests that are made from it.
#![no_main]

#[path = "../../adapters/rest/src/api.rs"]
mod api;
#[path = "../../adapters/rest/src/body.rs"]
mod body;
#[path = "../../adapters/rest/src/description.rs"]
mod description;
#[path = "../../adapters/rest/src/documents.rs"]
mod documents;
#[path = "../../adapters/rest/src/form.rs"]
mod form;
#[path = "../../adapters/rest/src/listing.rs"]
mod listing;
#[path = "../../adapters/rest/src/operation.rs"]
mod operation;
#[path = "../../adapters/rest/src/output.rs"]
mod output;
#[path = "../../adapters/rest/src/reply.rs"]
mod reply;
#[path = "../../adapters/rest/src/request.rs"]
mod request;
#[path = "../../adapters/rest/src/schema.rs"]
mod schema;
#[path = "../../adapters/rest/src/security.rs"]
mod security;
#[path = "../../adapters/rest/src/sending.rs"]
mod sending;
#[path = "../../adapters/rest/src/servers.rs"]
mod servers;
#[path = "../../adapters/rest/src/style.rs"]
mod style;
#[path = "../../adapters/rest/src/swagger.rs"]
mod swagger;
#[path = "../../adapters/rest/src/syntax.rs"]
mod syntax;

use crate::{api::Options, description::Description, security::Credentials};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut root) = syntax::parse(bytes) else { return };
    let (file, base) = (url::Url::parse("file:///a.json").unwrap(), url::Url::parse("http://127.0.0.1/base").unwrap());
    documents::make_absolute(&mut root, &file, &mut Vec::new());
    let Ok(documents) = documents::Documents::new(file.clone(), [(file.into(), Ok(root))].into()) else { return };
    let options = Options {
        base_url: Some(base.clone()),
        headers: sandgate_net::Headers::new([], Default::default()).unwrap(),
        credentials: Credentials::default(),
        operations: Vec::new(),
        downloads: Vec::new(),
    };
    let Ok((listing, _)) = listing::Listing::new(&documents, &options, &Default::default()) else { return };
    let client = sandgate_net::client_for(&base).unwrap();
    for operation in listing.operations.values() {
        // The request is built, and never sent.
        if let Ok(request) = request::build(&client, operation, documents.root()["arguments"].clone(), &[]) {
            assert_eq!(request.url().origin(), base.origin());
        }
    }
});
