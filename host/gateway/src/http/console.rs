//! The console's files, which are part of the binary. It gets all that it shows from `/api/v1`.

use axum::{
    Router,
    http::header,
    response::{IntoResponse, Redirect},
    routing::get,
};

use super::App;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/ui.rs"));

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn routes() -> Router<App> {
    // Relative, since a proxy may serve the gateway below a path.
    let routes = Router::new().route("/ui", get(async || Redirect::temporary("ui/")));
    FILES.iter().fold(routes, |routes, (name, text)| {
        routes.route(&format!("/{}", name.trim_end_matches("index.html")), get(async || file(name, text)))
    })
}

fn file(name: &str, text: &'static str) -> impl IntoResponse + use<> {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}
