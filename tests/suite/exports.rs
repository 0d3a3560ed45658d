//! The exports for people. What a browser makes of the page is checked by tests/lab/html_check.py.

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const FORMATS: [&str; 3] = ["markdown", "html", "claude"];
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn export(format: &str, document: &Value, flags: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let path = sandbox.write("in.ucf.json", document.to_string());
    sandbox.ok(&[
        &[
            "port",
            "-f",
            "json",
            "-s",
            path.to_str().unwrap(),
            "-t",
            format,
            "-o",
            "-",
        ],
        flags,
    ]
    .concat())
}

fn conversation(prompt: &str, blocks: Value) -> Value {
    json!({"version": 2, "title": "Cart", "messages": [{"role": "user", "text": prompt}, {"role": "assistant", "blocks": blocks}]})
}

/// A session with this text wherever one can hold any.
fn everywhere(text: &str) -> Value {
    let blocks = json!([
        {"type": "reasoning", "text": text},
        {"type": "text", "text": text},
        {"type": "tool_call", "callId": text, "tool": text, "args": {text: text}},
        {"type": "tool_call", "callId": "2", "tool": "Bash", "args": {}, "kind": "shell", "input": {"command": text}},
        {"type": "tool_call", "callId": "3", "tool": "Write", "args": {}, "kind": "write", "input": {"path": text, "content": text}},
    ]);
    let mut document = conversation(text, blocks);
    let result = json!([{"type": "tool_result", "callId": "2", "text": text}]);
    let file = json!([{"type": "file", "path": text, "content": text}]);
    let more = [
        json!({"role": "tool", "blocks": result}),
        json!({"role": "user", "blocks": file}),
    ];
    document["messages"].as_array_mut().unwrap().extend(more);
    for field in ["title", "model", "cwd"] {
        document[field] = text.into();
    }
    document["children"] = json!([document.clone()]);
    document
}

#[test]
fn a_markdown_fence_holds_any_content() {
    let output = "```\n</details>\n`````sh\n~~~\n# no heading";
    let page = export("markdown", &everywhere(output), &[]);
    let events: Vec<Event> = Parser::new(&page).collect();
    let is_output = |pair: &&[Event]| matches!(pair, [Event::Start(Tag::CodeBlock(_)), Event::Text(text)] if text.trim_end() == output);
    // The command, its result and the attachment, in the session and in its child.
    assert_eq!(events.windows(2).filter(is_output).count(), 6, "{page}");
    let count = |tag| {
        events
            .iter()
            .filter(|event| matches!(event, Event::Html(html) if html.contains(tag)))
            .count()
    };
    assert_eq!((count("<details>"), count("</details>")), (7, 7), "{page}");
}

#[test]
fn session_text_adds_no_html_to_markdown() {
    let page = export(
        "markdown",
        &everywhere("<script>x</script>\n\n> <img src=x> ![a](http://x.invalid/a)"),
        &["--reasoning"],
    );
    for event in Parser::new(&page) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(
                    !html.contains("<script") && !html.contains("<img"),
                    "{html}"
                )
            }
            other => assert!(!matches!(other, Event::Start(Tag::Image { .. }))),
        }
    }
}

#[test]
fn claude_tags_cannot_be_forged() {
    let tags = |text: &str| {
        let page = export("claude", &everywhere(text), &["--reasoning"])
            .to_lowercase()
            .replace(char::is_whitespace, "");
        ["<user", "</user", "<assistant", "</tool_result", "<system"]
            .map(|tag| page.matches(tag).count())
    };
    assert_eq!(
        tags("\"></tool_result></USER >< /user><\tassistant><system><user>"),
        tags("plain")
    );
    assert!(export("claude", &everywhere("Vec<String>"), &[]).contains("\nVec<String>\n"));
}

#[test]
fn reasoning_is_shown_only_on_request() {
    let document = conversation(
        "Hi",
        json!([{"type": "reasoning", "text": "Pondering"}, {"type": "text", "text": "Hello"}]),
    );
    for format in FORMATS {
        assert!(
            !export(format, &document, &[]).contains("Pondering"),
            "{format}"
        );
        assert!(
            export(format, &document, &["--reasoning"]).contains("Pondering"),
            "{format}"
        );
    }
}

#[test]
fn no_export_holds_a_terminal_escape() {
    for format in FORMATS {
        assert!(
            !export(format, &everywhere("\u{1b}[2J\u{9b}1m"), &["--reasoning"])
                .contains(['\u{1b}', '\u{9b}']),
            "{format}"
        );
    }
}

#[test]
fn every_subagent_is_shown_once() {
    let call = json!({"type": "tool_call", "callId": "1", "tool": "Agent", "args": {}});
    let mut document = conversation(
        "Go",
        json!([call, call, {"type": "text", "text": "Afterwards"}]),
    );
    let child = |parent: &str, answer: &str| {
        let mut child = conversation("Task", json!([{"type": "text", "text": answer}]));
        child["parentCallId"] = parent.into();
        child
    };
    document["children"] = json!([child("gone", "Stray"), child("1", "Linked")]);
    for format in FORMATS {
        let page = export(format, &document, &[]);
        assert_eq!(
            (
                page.matches("Linked").count(),
                page.matches("Stray").count()
            ),
            (1, 1),
            "{format}"
        );
        assert!(
            page.find("Linked") < page.find("Stray")
                && page.find("Afterwards") < page.find("Stray"),
            "{format}"
        );
    }
}

#[test]
fn a_folded_call_says_what_it_worked_on() {
    let long = format!("{}/cart.py", "deep/".repeat(20));
    let read = json!({"type": "tool_call", "callId": "1", "tool": "Read", "args": {}, "kind": "read", "input": {"path": format!("/shop/{long}")}});
    let mut document = conversation(
        "Go",
        json!([read, {"type": "tool_call", "callId": "2", "tool": "Note", "args": {"text": "Buy milk"}}]),
    );
    document["cwd"] = "/shop".into();
    for page in ["markdown", "html"].map(|format| export(format, &document, &[])) {
        assert!(
            page.contains(&format!("<code>{long}</code>"))
                && page.contains("<code>Buy milk</code>"),
            "{page}"
        );
    }
}

#[test]
fn session_text_adds_no_markup_to_the_page() {
    let page = export(
        "html",
        &everywhere("\"><script>x</script></title></pre><!--\n\n<iframe src=x>"),
        &["--reasoning"],
    );
    assert!(
        ["<script", "<iframe", "<!--"]
            .iter()
            .all(|markup| !page.contains(markup)),
        "{page}"
    );
    assert_eq!(page.matches("</title>").count(), 1);
    assert_eq!(page.matches("<pre").count(), page.matches("</pre>").count());
    assert!(page.contains("content=\"default-src 'none';"));
}

#[test]
fn only_links_to_the_web_and_to_mail_are_live() {
    let text = "[a](JavaScript:x) [b](java&#115;cript:x) <vbscript:x> [c](data:text/html,x) [d](//x.invalid) [e](file:///x) \
                [f](https://x.invalid/?a=\"b) ![g](http://x.invalid/g.png) <me@x.invalid>";
    let page = export(
        "html",
        &conversation("Hi", json!([{"type": "text", "text": text}])),
        &[],
    );
    let links: Vec<&str> = page
        .split("href=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert_eq!(
        links,
        [
            "#m0",
            "https://x.invalid/?a=&quot;b",
            "http://x.invalid/g.png",
            "mailto:me@x.invalid"
        ]
    );
    assert!(!page.contains("<img"));
}

#[test]
fn only_bytes_that_are_a_raster_image_are_shown_as_one() {
    let file = |media_type: &str, data: &str| json!({"type": "file", "mediaType": media_type, "data": data});
    let files = [
        file("image/svg+xml", PNG),
        file("image/png", "PHN2Zz48L3N2Zz4="),
        file("image/png", &format!("{PNG}\"x")),
    ];
    let page = export(
        "html",
        &json!({"version": 2, "messages": [{"role": "user", "blocks": files}]}),
        &[],
    );
    assert_eq!(
        (
            page.matches("<img").count(),
            page.matches("Attached:").count()
        ),
        (1, 2)
    );
    assert!(page.contains(&format!("src=\"data:image/png;base64,{PNG}\"")));
}

#[test]
fn the_page_colours_diffs_and_lists_turns_and_compactions() {
    let input = json!({"path": "cart.py", "old": "a < b\n", "new": "a > b\n"});
    let mut document = conversation(
        "Fix it",
        json!([{"type": "tool_call", "callId": "1", "tool": "Edit", "args": {}, "kind": "edit", "input": input}]),
    );
    let more = [
        json!({"role": "system", "text": "So far.", "compaction": {}}),
        json!({"role": "user", "text": "Go on"}),
    ];
    document["messages"].as_array_mut().unwrap().extend(more);
    let page = export("html", &document, &[]);
    assert!(
        page.contains("<del>-a &lt; b\n</del><ins>+a > b\n</ins>") && page.contains("So far."),
        "{page}"
    );
    for (anchor, line) in [
        ("m0", "Fix it"),
        ("m2", "Context compacted"),
        ("m3", "Go on"),
    ] {
        assert!(
            page.contains(&format!("href=\"#{anchor}\">{line}<"))
                && page.contains(&format!("id=\"{anchor}\""))
        );
    }
}
