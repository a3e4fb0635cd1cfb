//! An OpenAPI description, and the requests that are made from it.
#![no_main]

#[path = "../../adapters/rest/src/description.rs"]
mod description;
#[path = "../../adapters/rest/src/operation.rs"]
mod operation;
#[path = "../../adapters/rest/src/request.rs"]
mod request;
#[path = "../../adapters/rest/src/schema.rs"]
mod schema;
#[path = "../../adapters/rest/src/style.rs"]
mod style;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(document) = serde_json::from_slice::<serde_json::Value>(bytes) else { return };
    let (base, headers) = (
        url::Url::parse("http://127.0.0.1/base").unwrap(),
        sandgate_net::Headers::new([], Default::default()).unwrap(),
    );
    let client = sandgate_net::client_for(&base).unwrap();
    for operation in operation::Operation::all_in(&document, &headers) {
        // The request is built, and never sent.
        if let Ok(Ok(request)) =
            request::build(&client, &base, &operation, document["arguments"].clone()).map(|request| request.build())
        {
            assert_eq!(request.url().origin(), base.origin());
        }
    }
});
