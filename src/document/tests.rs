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

/// A patch for `text`, and the paths of the leaves that it adds.
fn sample_patch(text: &str) -> (Patch, Vec<KeyPath>) {
    let leaves = [
        (key_path(&["a", "b", "tools", "w_*"]), json!(false)),
        (key_path(&["a", "b", "tools", "y_*"]), json!(false)),
        (key_path(&["a", "c", "text"]), json!("{env:NOT_A_PLACEHOLDER}")),
        (key_path(&["a", "d", "list"]), json!(["p", "q"])),
        (key_path(&["a", "tools", "z"]), json!(true)),
        (key_path(&["added"]), json!(1)),
    ];
    let mut patch = Patch::default();
    leaves.iter().for_each(|(path, value)| patch.set(path, value.clone()));
    if text.len().is_multiple_of(2) {
        patch.add_in_front_of(&["a", "b", "tools"]);
    }
    (patch, leaves.into_iter().map(|(path, _)| path).collect())
}

fn with_rules(text: &str, keys: &[&str]) -> String {
    let mut document = Document::new(text, JSONC);
    let mut patch = Patch::default();
    keys.iter().for_each(|key| patch.set(&["tools", key], false));
    document.apply(&patch).unwrap();
    document.text
}

fn without_rule(text: &str) -> String {
    let mut document = Document::new(text, JSONC);
    document.take_out(&[&key_path(&["tools", "x_*"])], &EmptyMaps::new()).unwrap();
    document.text
}

fn undone(text: &str, syntax: Syntax, edits: &[Edit]) -> String {
    let mut document = Document::new(text, syntax);
    document.undo(&document.outline().unwrap(), edits).unwrap();
    document.text
}

fn added(at: &[&str], members: serde_json::Value) -> Edit {
    let members = members.as_object().unwrap().clone();
    Edit { at: key_path(at), change: Change::Add { members, gap: None } }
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

/// What was added to it stands between `«` and `»`.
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
        "«tools:\n  \"x_*\": false\n»",
        "tools:\n  'k': true  \n«  \"x_*\": false\n»  # end\n",
        "tools: {\n  k: true, # c\n«  \"x_*\": false,\n» }\n",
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
    fn taking_out_restores_jsonc_of_any_layout(text in any_jsonc()) {
        let (mut document, (patch, paths)) = (Document::new(&text, JSONC), sample_patch(&text));
        let empty_maps = match document.apply(&patch) {
            Ok(empty_maps) => empty_maps,
            Err(fault) => {
                prop_assert!(fault.cause.ends_with("must be an object"), "{fault:?}");
                return Ok(());
            }
        };
        let root = document.outline().unwrap();
        prop_assert!(paths.iter().all(|path| root.at(path).is_some()), "{}", document.text);
        prop_assert_eq!(document.text.find("{env:NOT"), None);
        document.take_out(&Vec::from_iter(&paths), &empty_maps).unwrap();
        prop_assert_eq!(document.text, text);
    }

    #[test]
    fn blanking_keeps_every_offset(text in any_jsonc()) {
        let (mut document, (patch, paths)) = (Document::new(&text, JSONC), sample_patch(&text));
        if document.apply(&patch).is_ok() {
            let blanked = document.blanked(&document.outline().unwrap(), &Vec::from_iter(&paths), &[]);
            let breaks = |text: &str| text.match_indices('\n').map(|(at, _)| at).collect::<Vec<_>>();
            prop_assert_eq!(breaks(&blanked), breaks(&document.text));
            let root = Document::new(blanked, JSONC).outline().unwrap();
            prop_assert!(paths.iter().all(|path| root.at(path).is_none()));
        }
    }

    #[test]
    fn undo_restores_front_matter_of_any_layout(marked in any_front_matter()) {
        let start = marked.find('«').unwrap();
        let end = marked.find('»').unwrap();
        let original = [&marked[..start], &marked[end + '»'.len_utf8()..]].concat();
        let edit = added(&[], json!({ "tools": { "x_*": false } }));
        let edited = marked.replace(['«', '»'], "");
        prop_assert_eq!(undone(&edited, Syntax::FrontMatter, &[edit]), original);
    }

    #[test]
    fn scraps_are_refused_or_edited_without_a_panic(
        scrap in scraps(&["{", "}", "[", "]", "\"", "'", "\\", ":", ": ", ",", "\n", "\r", " ", "#", "/", "*", "é", "tools", "a", "{env:", "\\ud800", "- "]),
    ) {
        let mut json = Document::new(format!("{{{scrap}}}"), JSONC);
        let (patch, paths) = sample_patch(&scrap);
        match json.apply(&patch) {
            Ok(empty_maps) => prop_assert!(json.take_out(&Vec::from_iter(&paths), &empty_maps).is_ok()),
            Err(fault) => prop_assert!(fault.offset <= json.text.len()),
        }
        let mut yaml = Document::new(format!("---\n{scrap}"), Syntax::FrontMatter);
        let root = yaml.outline().unwrap();
        let edit = added(&["tools"], json!({ "a": false }));
        prop_assert!(yaml.undo(&root, &[edit]).is_ok());
    }
}

#[test]
fn additions_follow_the_style_of_the_file() {
    let cases = [
        ("{\"a\":1}", "{\"a\":1,\"tools\":{\"x_*\":false}}"),
        ("{ \"tools\": {} }", "{ \"tools\": { \"x_*\": false } }"),
        (
            "{\r\n\t\"a\": 1 // c\r\n}",
            "{\r\n\t\"a\": 1, // c\r\n\t\"tools\": {\r\n\t\t\"x_*\": false\r\n\t}\r\n}",
        ),
        ("{\n  \"a\": 1,\n}", "{\n  \"a\": 1,\n  \"tools\": {\n    \"x_*\": false\n  },\n}"),
        ("{}\n", "{\n  \"tools\": {\n    \"x_*\": false\n  }\n}\n"),
    ];
    for (before, after) in cases {
        assert_eq!(with_rules(before, &["x_*"]), after);
    }
}

#[test]
fn a_new_member_goes_beside_its_neighbours_in_the_patch() {
    let before = r#"{"tools":{"mine":true,"b":false,"d":false,"also":true}}"#;
    let after =
        r#"{"tools":{"mine":true,"a":false,"b":false,"c":false,"d":false,"e":false,"also":true}}"#;
    assert_eq!(with_rules(before, &["a", "b", "c", "d", "e"]), after);
}

#[test]
fn taking_out_keeps_what_the_user_added() {
    let cases = [
        ("{ \"tools\": { \"x_*\": false, \"k\": true } }", "{ \"tools\": { \"k\": true } }"),
        ("{ \"tools\": { /* mine */ \"x_*\": false } }", "{ \"tools\": { /* mine */ } }"),
        ("{ \"tools\": { // mine\n \"x_*\": false } }", "{ \"tools\": { // mine\n  } }"),
    ];
    for (edited, expected) in cases {
        assert_eq!(without_rule(edited), expected);
    }
}

#[test]
fn undo_keeps_a_value_that_the_user_changed() {
    let text = "{ \"tools\": { \"x_*\": true } }";
    assert_eq!(undone(text, JSONC, &[added(&["tools"], json!({ "x_*": false }))]), text);
}

#[test]
fn an_emptied_yaml_map_stays_a_map() {
    let edit = added(&["tools"], json!({ "x_*": false }));
    let text = undone("---\ntools:\n  x_*: false\n---\n", Syntax::FrontMatter, &[edit]);
    assert_eq!(text, "---\ntools: {}\n---\n");
}

#[test]
fn a_merge_conflict_is_named() {
    let fault = jsonc::parse("{\n<<<<<<< HEAD\n}").unwrap_err();
    assert_eq!((fault.offset, fault.cause.contains("merge conflict")), (2, true));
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
    assert_eq!(without_rule(&with_rules(text, &["x_*"])), text);
}
