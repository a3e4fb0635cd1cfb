use sandgate_sdk::{Tool, json, serde_json};

use super::{Action::*, *};

fn decide(config: Value, argument: Value) -> Action {
    let config: Config = serde_json::from_str(&config.to_string()).unwrap();
    let entry = Entry { id: "files__read".into(), tool: Tool::new("files__read", "", json!({})) };
    config.decide(&entry, &json!({ "it": argument })).0
}

fn allowing(test: impl Into<Value>) -> Value {
    json!({"rules": [{"arguments": {"it": test.into()}, "action": "allow"}], "default": "deny"})
}

fn denying(test: impl Into<Value>) -> Value {
    json!({"rules": [{"arguments": {"it": test.into()}, "action": "deny"}]})
}

#[track_caller]
fn expect(config: Value, action: Action, arguments: &[&str]) {
    for argument in arguments {
        assert_eq!(decide(config.clone(), json!(argument)), action, "{argument:?} under {config}");
    }
}

#[test]
fn no_spelling_leaves_an_allowed_folder() {
    let outside = [
        "/srv/public/../private/a",
        "/srv/public/..",
        "/srv/public/a/../../private",
        "/srv/public//../private/a",
        "/srv/public/..\\private\\a",
        "/srv/public/%2e%2e/private/a",
        "/srv/public/%252e%252e%252fprivate",
        "/srv/public/..;/private/a",
        "/srv/public/.. ",
    ];
    expect(allowing("/srv/public/*"), Deny, &outside);
    let inside = ["/srv/public/a", "/srv/public/", "/srv/public/a/../B", "/srv/public/..a", "/srv/public/100% é.txt"];
    expect(allowing("/srv/public/*"), Allow, &inside);
    expect(allowing("./docs/*"), Allow, &["./docs/a"]);
    expect(allowing("docs/*"), Deny, &["docs/../../a"]);
    expect(allowing("C:\\Users\\ann\\*"), Allow, &["C:\\Users\\ann\\a.txt"]);
    expect(allowing("C:\\Users\\ann\\*"), Deny, &["C:\\Users\\ann\\..\\bob\\a.txt"]);
}

#[test]
fn no_spelling_enters_a_denied_folder() {
    let inside = [
        "/etc/hosts",
        "/srv/../etc/hosts",
        "//etc/hosts",
        "/./etc/hosts",
        "/../etc/hosts",
        " /etc/hosts",
        "/ETC/hosts",
        "\\etc\\hosts",
        "/%65tc/hosts",
        "file:///etc/hosts",
        "file://localhost/etc/hosts",
        "etc/hosts",
        "../../etc/hosts",
    ];
    expect(denying("/etc/*"), Deny, &inside);
    expect(denying("/etc/*"), Allow, &["/srv/etc/hosts", "/etcetera", "notes.txt", "https://example.com/etc/a"]);
    expect(denying("/etc/passwd"), Deny, &["/etc/passwd/", "/etc/passwd/.", "/etc/passwd\0.txt"]);
    expect(denying("/home/ann/.ssh/*"), Deny, &["~/.ssh/id", ".ssh/id"]);
    expect(denying("~/.ssh/*"), Deny, &["/home/ann/.ssh/id"]);
    expect(denying("*/.env"), Deny, &[".env", "./.env", "app/.env"]);
    expect(denying(".env"), Deny, &["./.env", "a/../.env"]);
}

#[test]
fn no_spelling_of_a_url_gets_more_than_its_plain_form() {
    let admin = [
        "HTTPS://EXAMPLE.com/admin/a",
        "https://example.com:443/admin/a",
        "https://example.com./admin/a",
        "https://ann:x@example.com/admin/a",
        "https://example.com/docs/../admin/a",
        "https://example.com//admin/a",
        "https://example.com/%61dmin/a",
        "https://example.com/docs%2f..%2fadmin/a",
        "https:\\\\example.com\\admin\\a",
        "https:example.com/admin/a",
        "https://exam\tple.com/admin/a",
        "https://ｅxample.com/admin/a",
    ];
    expect(denying("https://example.com/admin/*"), Deny, &admin);
    expect(denying("https://example.com/admin/*"), Allow, &["https://example.com/docs/a"]);
    expect(denying("https://example.com/*"), Deny, &["https://example.com", "https://example.com#a"]);
    expect(denying("http://127.0.0.1/*"), Deny, &["http://2130706433/", "http://0x7f.1/a"]);

    let elsewhere =
        ["https://other.test/.example.com/", "https://other.test#.example.com/", "https://other.test\\.example.com/"];
    expect(allowing("https://*.example.com/*"), Deny, &elsewhere);
    expect(
        allowing("https://*.example.com/*"),
        Allow,
        &["https://a.example.com/", "https://a.example.com/A%2Fb?c=/../#d"],
    );
    expect(allowing("https://example.com:*"), Deny, &["https://example.com:1@other.test/"]);
    expect(allowing("https://*"), Allow, &["https://example.com", "https://example.com/a/b"]);
}

#[test]
fn a_spelling_does_not_trade_a_denial_for_an_earlier_and_milder_rule() {
    let rules = json!([
        {"arguments": {"it": "/srv/*"}, "action": "confirm"},
        {"arguments": {"it": "/etc/*"}, "action": "deny"},
    ]);
    expect(json!({ "rules": rules }), Deny, &["/srv/../etc/hosts"]);
    expect(json!({ "rules": rules }), Confirm, &["/srv/a"]);
}

#[test]
fn text_that_is_no_path_is_compared_as_it_is() {
    expect(allowing("Note: *"), Allow, &["Note: see https://example.com/a and/or 50%", "Note: "]);
    expect(allowing("*"), Allow, &["", ".", "../a", "https://example.com"]);
    expect(denying("secret*"), Allow, &["Secretary", "a/secret"]);
}

#[test]
fn a_large_integer_is_not_taken_for_its_neighbour() {
    assert_eq!(decide(allowing(9007199254740993_u64), json!(9007199254740993_u64)), Allow);
    assert_eq!(decide(allowing(9007199254740993_u64), json!(9007199254740992_u64)), Deny);
    assert_eq!(decide(denying(json!({"above": 9007199254740992_u64})), json!(9007199254740993_u64)), Deny);
    assert_eq!(decide(denying(json!({"above": 0.5})), json!("0.75")), Deny);
    assert_eq!(decide(denying(json!({"above": 0.5})), json!(0.25)), Allow);
    assert_eq!(decide(denying(json!({"above": 0.5})), json!("many")), Deny);
}

#[test]
fn a_path_is_judged_after_each_number_of_decodings() {
    let private = [
        "https://example.com/public/a%252fb%252fc/..%2f..%2fprivate",
        "https://example.com/public/a%2fb%2fc/..;/..;/private",
    ];
    expect(allowing("https://example.com/public/*"), Deny, &private);
    expect(denying("/etc/*"), Deny, &["file:///x%252fy/..%2fetc/hosts"]);
    expect(denying("https://example.com/api?op=delete*"), Deny, &["https://example.com/api?op=%64elete"]);
}

#[test]
fn a_denied_folder_is_denied_from_outside_by_its_bare_name_and_with_loose_accents() {
    expect(denying("secrets/*"), Deny, &["../shared/secrets/a"]);
    expect(denying("~/.ssh/*"), Deny, &["../ann/.ssh/id"]);
    expect(denying("/etc/*"), Deny, &["/etc"]);
    expect(denying("/srv/caf\u{e9}/*"), Deny, &["/srv/cafe\u{301}/a"]);
}

#[test]
fn a_host_pattern_with_no_path_does_not_fit_another_hosts_path() {
    expect(allowing("https://*.example.com"), Deny, &["https://other.test/.example.com"]);
    expect(allowing("https://*.example.com"), Allow, &["https://a.example.com"]);
}

#[test]
fn a_nested_argument_is_found_in_each_item_of_a_list() {
    let rule = |action| json!({"rules": [{"arguments": {"it.path": "/a/*"}, "action": action}], "default": "confirm"});
    let mixed = json!([{"path": "/a/1"}, {"path": "/b/2"}]);
    assert_eq!(decide(rule("deny"), mixed.clone()), Deny);
    assert_eq!(decide(rule("allow"), mixed), Confirm);
    assert_eq!(decide(rule("allow"), json!([{"path": "/a/1"}])), Allow);
}
