//! What version 0.1.0 promised to programs and left on disks: "What is stable" in docs/reference/cli.md.
//!
//! The fixtures here are what that version wrote. Add to these tests at each release, and never edit one to make it
//! pass. `ROOTBOUND_RELEASED=BINARY` runs them against another binary, to show that they describe a release truly.

mod command_line;
mod files;
mod history;
mod json;
mod overlay;
mod stores;

use serde_json::Value;

use crate::support::{Mode, Scratch};

/// A scratch directory whose `rootbound` is the binary under test.
fn scratch(mode: Mode) -> Scratch {
    let scratch = Scratch::new(mode);
    if let Ok(binary) = std::env::var("ROOTBOUND_RELEASED") {
        scratch.admin(&format!(r#"install '{binary}' "$ROOTBOUND""#));
    }
    scratch
}

/// Asserts that the JSON `text` holds all of `expected`. It may hold more: fields in objects, and items in arrays.
///
/// In `expected`, `"<string>"`, `"<number>"` and `"<object>"` stand for any value of that type.
#[track_caller]
fn assert_holds(text: &str, expected: Value) {
    let actual: Value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"));
    assert!(holds(&actual, &expected), "{actual:#}\nlacks some of\n{expected:#}");
}

fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(name, expected)| actual.get(name).is_some_and(|actual| holds(actual, expected))),
        (Value::Array(actual), Value::Array(expected)) => expected
            .iter()
            .all(|expected| actual.iter().any(|actual| holds(actual, expected))),
        _ => match expected.as_str() {
            Some("<string>") => actual.is_string(),
            Some("<number>") => actual.is_u64(),
            Some("<object>") => actual.is_object(),
            _ => actual == expected,
        },
    }
}

/// Turns JSON Lines into one array.
fn as_array(lines: &str) -> String {
    format!("[{}]", Vec::from_iter(lines.lines()).join(","))
}

#[test]
fn the_comparison_passes_additions_and_nothing_else() {
    use serde_json::json;

    let expected = json!([{"kind": "a", "size": "<number>", "from": null}]);
    let added = json!([{"kind": "b"}, {"kind": "a", "size": 1, "from": null, "new": true}]);
    assert!(holds(&added, &expected));
    for changed in [
        json!([]),
        json!([{"kind": "a", "size": 1}]),
        json!([{"kind": "a", "size": "1", "from": null}]),
        json!([{"kind": "b", "size": 1, "from": null}]),
        json!({"kind": "a", "size": 1, "from": null}),
    ] {
        assert!(!holds(&changed, &expected), "{changed}");
    }
}
