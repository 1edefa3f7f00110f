use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::seeded;

const JSONC: Syntax = Syntax::Jsonc(holes);

/// Each `{env:NAME}` and `{file:PATH}`.
fn holes(text: &str) -> Vec<Range<usize>> {
    let mut holes: Vec<Range<usize>> = Vec::new();
    for (start, _) in text
        .match_indices('{')
        .filter(|(at, _)| ["{env:", "{file:"].iter().any(|opener| text[*at..].starts_with(opener)))
    {
        let end =
            text[start..].find('}').filter(|_| holes.last().is_none_or(|last| last.end <= start));
        holes.extend(end.map(|length| start..start + length + 1));
    }
    holes
}

fn sample_patch() -> Patch {
    let mut patch = Patch::default();
    patch.add(&["a", "b", "tools"], "x_*", false);
    patch.add(&["a", "b", "tools"], "y_*", false);
    patch.add(&["a", "c"], "text", "{env:NOT_A_PLACEHOLDER}");
    patch.add(&["b"], "list", json!(["p", "q"]));
    patch.add(&[""; 0], "added", 1);
    patch.prefix(&["c"], vec!["wrap".into(), "--".into()]);
    patch.replace(&["tools"], json!({ "*": "ask" }));
    patch
}

fn applied(text: &str, syntax: Syntax, patch: &Patch) -> (Document, Vec<Edit>) {
    let mut document = Document::new(text, syntax);
    let edits = document.apply(patch).unwrap();
    (document, edits)
}

fn undone(text: &str, syntax: Syntax, edits: &[Edit]) -> String {
    let mut document = Document::new(text, syntax);
    document.undo(&document.outline().unwrap(), edits).unwrap();
    document.text
}

fn one_rule() -> Patch {
    let mut patch = Patch::default();
    patch.add(&["tools"], "x_*", false);
    patch
}

fn trivia() -> impl Strategy<Value = String> {
    let pieces = [
        "",
        " ",
        "\t",
        "\n",
        "\r\n",
        "\n    ",
        "\n\n",
        "/* } , é */",
        "/*\n*/",
        "// \"a\": {\n",
        " // c \r\n",
    ];
    prop::collection::vec(select(pieces.to_vec()), 0..3).prop_map(|parts| parts.concat())
}

fn container(open: char, close: char, item: BoxedStrategy<String>) -> BoxedStrategy<String> {
    let items = prop::collection::vec((trivia(), item, trivia()), 0..4);
    (items, any::<bool>(), trivia())
        .prop_map(move |(items, trailing, end)| {
            let comma = if trailing && !items.is_empty() { "," } else { "" };
            let items: Vec<String> = items.into_iter().map(|(a, b, c)| a + &b + &c).collect();
            format!("{open}{}{comma}{end}{close}", items.join(","))
        })
        .boxed()
}

fn object(value: BoxedStrategy<String>) -> BoxedStrategy<String> {
    let member = (select(vec!["a", "b", "c", "tools", "x_*", "日本"]), trivia(), trivia(), value);
    container(
        '{',
        '}',
        member.prop_map(|(key, a, b, value)| format!("\"{key}\"{a}:{b}{value}")).boxed(),
    )
}

fn any_jsonc() -> impl Strategy<Value = String> {
    let scalars =
        ["true", "1.5", "\"ask\"", "\"// \\\" }\"", "{env:N}", "\"{file:C:\\k}\"", "\"a #b\""];
    let value = select(scalars.to_vec()).prop_map(String::from).prop_recursive(
        3,
        24,
        4,
        |inner| prop_oneof![3 => object(inner.clone()), 1 => container('[', ']', inner)],
    );
    (select(vec!["", BOM]), trivia(), object(value.boxed()), trivia())
        .prop_map(|(bom, a, root, b)| format!("{bom}{a}{root}{b}"))
}

fn any_front_matter() -> impl Strategy<Value = String> {
    let entries = vec![
        "description: Reviews: code # why\n",
        "prompt: |\n  tools:\n  # text\n\n",
        "# comment\n\n",
        "list:\n- a\n- b: c\n",
        "a:\n    b:\n        tools:\n            k: false   # why\n",
        "b: { k: 'it''s', \"j\": { i: 1 } }\n",
    ];
    let tools = vec![
        "",
        "tools: {}\n",
        "tools: ask\n",
        "tools:\n  'k': true  \n  # end\n",
        "tools: {\n  k: true, # c\n }\n",
    ];
    let count = entries.len();
    let chosen = prop::sample::subsequence(entries, 0..=count);
    (chosen, select(tools))
        .prop_flat_map(|(mut chosen, tools)| {
            chosen.push(tools);
            (Just(chosen).prop_shuffle(), select(vec!["\n", "\r\n"]), select(vec!["", BOM]))
        })
        .prop_map(|(chosen, eol, bom)| {
            format!("{bom}---\n{}---\nBody\n---\n", chosen.concat()).replace('\n', eol)
        })
}

fn scraps(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..24).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn undo_restores_jsonc_of_any_layout(text in any_jsonc()) {
        let mut document = Document::new(&text, JSONC);
        let edits = match document.apply(&sample_patch()) {
            Ok(edits) => edits,
            Err(fault) => {
                prop_assert!(fault.cause.ends_with("must be an object"), "{fault:?}");
                return Ok(());
            }
        };
        let root = document.outline().unwrap();
        for Edit { at, change } in &edits {
            if let Change::Add { members, .. } = change {
                let map = root.at(at).unwrap();
                prop_assert!(members.iter().all(|(key, value)| map.get(key).unwrap().equals(value)), "{}", document.text);
            }
        }
        prop_assert!(root.get("added").is_some());
        prop_assert_eq!(document.text.find("{env:NOT"), None);
        prop_assert_eq!(undone(&document.text, JSONC, &edits), text);
    }

    #[test]
    fn undo_restores_front_matter_of_any_layout(text in any_front_matter()) {
        let mut patch = one_rule();
        patch.add(&["a", "b", "tools"], "y_*", false);
        patch.add(&["b", "j"], "task", "deny");
        if text.contains("tools: ask") {
            patch.replace(&["tools"], json!({ "*": "ask" }));
        }
        let (document, edits) = applied(&text, Syntax::FrontMatter, &patch);
        let yaml = document.text[front_matter::locate(&document.text).unwrap()].replace("Reviews:", "");
        let meaning = front_matter::parse(&yaml, &document.outline().unwrap()).unwrap();
        prop_assert_eq!(meaning.at(&["tools", "x_*"]).and_then(Node::as_bool), Some(false));
        prop_assert_eq!(meaning.at(&["a", "b", "tools", "y_*"]).and_then(Node::as_bool), Some(false));
        prop_assert_eq!(meaning.at(&["b", "j", "task"]).and_then(Node::as_str), Some("deny"));
        prop_assert_eq!(undone(&document.text, Syntax::FrontMatter, &edits), text);
    }

    #[test]
    fn scraps_are_refused_or_edited_without_a_panic(
        scrap in scraps(&["{", "}", "[", "]", "\"", "'", "\\", ":", ": ", ",", "\n", "\r", " ", "#", "/", "*", "é", "tools", "a", "{env:", "\\ud800", "- "]),
    ) {
        let texts = [(format!("{{{scrap}}}"), JSONC), (format!("---\n{scrap}"), Syntax::FrontMatter)];
        for (text, syntax) in texts {
            let mut document = Document::new(&text, syntax);
            match document.apply(&sample_patch()) {
                Ok(edits) => drop(document.outline().map(|root| document.undo(&root, &edits))),
                Err(fault) => prop_assert!(fault.offset <= document.text.len()),
            }
        }
    }
}

#[test]
fn additions_follow_the_style_of_the_file() {
    let cases = [
        ("{\"a\":1}", "{\"a\":1,\"tools\":{\"x_*\":false}}"),
        ("{ \"tools\": {} }", "{ \"tools\": { \"x_*\": false } }"),
        (
            "{\r\n\t\"a\": 1 // c\r\n}",
            "{\r\n\t\"a\": 1, // c\r\n\t\"tools\": { \"x_*\": false }\r\n}",
        ),
        ("{\n  \"a\": 1,\n}", "{\n  \"a\": 1,\n  \"tools\": { \"x_*\": false },\n}"),
        ("{}\n", "{\n  \"tools\": { \"x_*\": false }\n}\n"),
    ];
    for (before, after) in cases {
        assert_eq!(applied(before, JSONC, &one_rule()).0.text, after);
    }
}

#[test]
fn undo_keeps_what_the_user_added_or_changed() {
    let (_, edits) = applied("{}", JSONC, &one_rule());
    let cases = [
        ("{ \"tools\": { \"x_*\": false, \"k\": true } }", "{ \"tools\": { \"k\": true } }"),
        ("{ \"tools\": { \"x_*\": true } }", "{ \"tools\": { \"x_*\": true } }"),
        ("{ \"tools\": { /* mine */ \"x_*\": false } }", "{ \"tools\": { /* mine */ } }"),
        ("{ \"tools\": { // mine\n \"x_*\": false } }", "{ \"tools\": { // mine\n  } }"),
    ];
    for (edited, expected) in cases {
        assert_eq!(undone(edited, JSONC, &edits), expected);
    }
}

#[test]
fn an_emptied_yaml_map_stays_a_map() {
    let (_, edits) = applied("---\ntools:\n  k: true\n---\n", Syntax::FrontMatter, &one_rule());
    let text = undone("---\ntools:\n  x_*: false\n---\n", Syntax::FrontMatter, &edits);
    assert_eq!(text, "---\ntools: {}\n---\n");
}

#[test]
fn the_parser_is_as_strict_as_opencodes() {
    let deep = "[".repeat(129) + &"]".repeat(129);
    for text in [
        "",
        "// c",
        "{a:1}",
        "{'a':1}",
        "{\"a\":1 \"b\":2}",
        "{\"a\":\"\t\"}",
        "{\u{a0}}",
        "[0x1]",
        "[.5]",
        "[,]",
        &deep,
    ] {
        assert!(jsonc::parse(text).is_err(), "{text}");
    }
    for text in
        ["\u{feff}{}", "[1,]", "[\"\\ud800\", \"\\ud83d\\ude00\"]", "// c\r{}", &deep[1..257]]
    {
        assert!(jsonc::parse(text).is_ok(), "{text}");
    }
}

#[test]
fn a_placeholder_after_the_last_member_stays_on_its_line() {
    let text = "{\n  \"a\": 1 {env:MORE}\n}";
    let (document, edits) = applied(text, JSONC, &one_rule());
    assert_eq!(undone(&document.text, JSONC, &edits), text);
}
