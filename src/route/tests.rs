//! Routing and search from end to end.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::samples::{Setup, catalog, target};
use super::*;

fn route(setup: &Setup, query: &str) -> Routing {
    setup.index().route(query, &setup.targets())
}

fn agents(routing: &Routing) -> Vec<&str> {
    routing.candidates.iter().map(|one| &*one.agent).collect()
}

#[track_caller]
fn assert_routes(setup: &Setup, query: &str, agent: &str) {
    let routing = route(setup, query);
    let outcome = (routing.decision, agents(&routing)[0]);
    assert_eq!(outcome, (Decision::Routed, agent), "{query}: {routing:#?}");
}

fn search(query: &str, server: Option<&str>) -> Vec<String> {
    let hits = Setup::cached().index().search(query, server, 10).into_iter();
    hits.map(|hit| format!("{}/{}", hit.server, hit.name)).collect()
}

#[test]
fn keyword_points_are_three_three_and_one() {
    let targets = [target("zulip", "Zulip streams", &["zulip"])];
    let points = |query| {
        let routing = Index::build(&[]).route(query, &targets);
        let points = routing.candidates[0].points.iter();
        points.map(|part| part.points).collect::<Vec<_>>()
    };
    assert_eq!(points("zulip"), [45.0, 45.0, 15.0]);
    assert_eq!(points("zulpi"), [30.0, 30.0]);
    assert_eq!(points("stream"), [10.0]);
}

#[test]
fn it_takes_a_lead_of_thirty_to_route() {
    let targets = [target("a1", "quokka wombat", &[]), target("b1", "dingo", &[])];
    let decision = |query| Index::build(&[]).route(query, &targets).decision;
    assert_eq!(decision("quokka wombat"), Decision::Routed);
    assert_eq!(decision("quokka wombats"), Decision::Choose);
    assert_eq!(decision("quokka wombat dingo"), Decision::Choose);
}

#[test]
fn a_mention_routes_with_an_empty_cache_and_similar_names() {
    let mut setup = Setup::uncached(&["git", "github", "gitlab", "linear", "terraform"]);
    for use_profiles in [true, false] {
        setup.use_profiles = use_profiles;
        assert_routes(&setup, "manage GitHub issues", "github");
        assert_routes(&setup, "manage gihub issues", "github");
        assert_routes(&setup, "open a git hub issue", "github");
        assert_routes(&setup, "run git status for me", "git");
        assert_routes(&setup, "terra plan", "terraform");
    }
}

#[test]
fn profiles_serve_for_an_uncached_server() {
    let setup = Setup::uncached(&["atlassian", "kubernetes", "slack"]);
    assert_routes(&setup, "open a Jira ticket", "atlassian");
    assert_eq!(agents(&route(&setup, "why is the pod failing"))[0], "kubernetes");
}

#[test]
fn a_server_named_with_an_everyday_word_can_be_named() {
    let mut setup = Setup::cached();
    setup.servers.extend(Setup::uncached(&["notes", "render", "db", "now"]).servers);
    for query in ["notes", "search my notes", "@notes list issues", "notes: list issues"] {
        assert_routes(&setup, query, "notes");
    }
    for query in ["read the logs on render", "list Render services", "ask the render server"] {
        assert_routes(&setup, query, "render");
    }
    assert_routes(&setup, "use db", "db");
    assert_routes(&setup, "use now", "now");
    assert_routes(&Setup::uncached(&["github", "notes"]), "list notes", "notes");
}

#[test]
fn an_everyday_word_is_not_taken_for_a_name() {
    assert_routes(&Setup::cached(), "what time did the GitHub issue open", "github");
}

#[test]
fn a_task_that_names_two_servers_gets_both_first() {
    let mut setup = Setup::cached();
    setup.servers.extend(Setup::uncached(&["zulip"]).servers);
    let routing = route(&setup, "merge the GitHub pull request, list issues, and tell zulpi");
    assert_eq!(routing.decision, Decision::Choose);
    assert_eq!(agents(&routing)[..2], ["github", "zulip"]);
    assert!(routing.candidates[..2].iter().all(|one| one.named));
}

#[test]
fn the_longer_of_two_overlapping_names_wins() {
    let setup = Setup::uncached(&["acme", "acme-billing"]);
    assert_routes(&setup, "open acme-billing", "acme-billing");
    assert_routes(&setup, "open acme", "acme");
}

#[test]
fn a_name_in_passing_is_not_routed() {
    let setup = Setup::cached();
    for query in ["screenshot the GitHub logo page", "take a page screenshot about GitHub"] {
        let routing = route(&setup, query);
        let routed_to_github =
            routing.decision == Decision::Routed && agents(&routing)[0] == "github";
        assert!(!routed_to_github, "{query}");
    }
}

#[test]
fn catalogs_find_a_server_that_the_task_does_not_name() {
    let routing = route(&Setup::cached(), "why did the pod crash? read its logs");
    assert_eq!(routing.decision, Decision::Routed);
    assert_eq!(routing.candidates[0].tools[0].name, "getPodLogs");
    assert!(routing.candidates[0].matched.contains(&"crash".to_owned()));
}

#[test]
fn one_stray_word_is_only_a_suggestion() {
    let routing = route(&Setup::cached(), "compose a sonnet on whales swimming in a pod");
    assert_eq!(routing.decision, Decision::Choose);
}

#[test]
fn greetings_and_coding_chores_match_no_server() {
    let targets = [target("zulip", "hello, unit, rename, streams", &["zulip"])];
    let decision = |query| Index::build(&[]).route(query, &targets).decision;
    for query in [
        "hello there",
        "fix the failing unit test",
        "rename this variable",
        "split the unit parser into smaller streams",
    ] {
        assert_eq!(decision(query), Decision::None, "{query}");
    }
    for query in ["hello zulip", "fix the zulip unit test", "rename the stream", "rename"] {
        assert_ne!(decision(query), Decision::None, "{query}");
    }
}

#[test]
fn a_group_answers_for_just_its_servers() {
    let targets =
        [target("work", "", &["github", "tracker"]), target("browser-mcp", "", &["browser"])];
    let index = Setup::cached().index();
    let routing = index.route("delete the sprint", &targets);
    assert_eq!(routing.candidates[0].target, 0);
    assert_eq!(routing.candidates[0].tools[0].name, "delete_sprint");
    assert_eq!(index.route("github", &targets).decision, Decision::Routed);
    assert_eq!(index.route("replicas", &targets).decision, Decision::None);
    assert_eq!(index.route("mcp", &targets).decision, Decision::None);
    assert_eq!(index.route("github", &[]).decision, Decision::None);
}

#[test]
fn a_query_without_usable_words_lists_every_target_and_no_tool() {
    let setup = Setup::cached();
    for query in ["", "  ", "?!… --- ***", "what is the", "xyzzyq"] {
        let routing = route(&setup, query);
        assert_eq!(routing.decision, Decision::None, "{query}");
        assert_eq!(routing.candidates.len(), setup.servers.len());
        assert!(agents(&routing).is_sorted());
        assert!(search(query, None).is_empty(), "{query}");
    }
}

#[test]
fn a_huge_query_is_answered_from_its_start() {
    for filler in ["lorem ipsum ", "x", "!", "天"] {
        let query = format!("manage GitHub issues {}", filler.repeat(200_000));
        assert_eq!(agents(&route(&Setup::cached(), &query))[0], "github");
    }
}

#[test]
fn search_reads_words_in_many_forms() {
    for (query, tool) in [
        ("pod logs", "cluster/getPodLogs"),
        ("scaleWorkload", "cluster/scale-workload"),
        ("canary", "cluster/scale-workload"),
        ("shifting traffic", "cluster/scale-workload"),
        ("screnshot", "browser/take_screenshot"),
        ("screen shot", "browser/take_screenshot"),
        ("https://example.com/a", "browser/navigate"),
        ("remove an iteration", "tracker/delete_sprint"),
        ("PR", "github/merge_pull_request"),
        ("北京天气怎么样", "tianqi/chaxun"),
        ("weather", "tianqi/chaxun"),
        ("creme brulee", "kueche/rezept"),
        ("ДЕСЕРТ", "kueche/rezept"),
    ] {
        assert_eq!(search(query, None).first().map(String::as_str), Some(tool), "{query}");
    }
    assert_eq!(search("Frankfurt", None).len(), 3, "instructions count for every tool");
}

#[test]
fn an_exact_tool_name_comes_first() {
    assert_eq!(search("tracker_create_issue", None)[0], "tracker/create_issue");
    assert_eq!(search(" Scale_Workload ", None)[0], "cluster/scale-workload");
    assert_eq!(search("list-issues", Some("github"))[0], "github/list_issues");
    let mut setup = Setup::cached();
    setup.servers.push(("odd", catalog(&[("do_it", "")])));
    assert_eq!(setup.index().search("do_it", None, 1)[0].name, "do_it");
}

#[test]
fn search_keeps_to_the_server() {
    assert!(search("issue", Some("tracker")).iter().all(|hit| hit.starts_with("tracker/")));
    assert!(search("issue", Some("missing")).is_empty());
}

#[test]
fn search_keeps_to_the_limit() {
    let index = Setup::cached().index();
    assert_eq!(index.search("issue", None, 2), index.search("issue", None, usize::MAX)[..2]);
    assert!(index.search("issue", None, 0).is_empty());
}

#[test]
fn an_index_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<Index>();
}

fn any_text() -> impl Strategy<Value = String> {
    let known = "github|time|pod|issues?|create|my|on|about|the|Browser|天气|é|#1|@|:|\\.\\n";
    let piece = prop_oneof![3 => known, 1 => "\\PC{0,8}", 1 => ".{0,4}"];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_query_gets_a_sound_answer_whatever_the_order_of_servers(query in any_text(), text in any_text()) {
        let mut setup = Setup::cached();
        setup.servers.push(("odd", catalog(&[(&format!("x{text}"), &text)])));
        let routing = route(&setup, &query);
        let hits = setup.index().search(&query, None, 10);
        for candidate in &routing.candidates {
            let sum: f64 = candidate.points.iter().map(|part| part.points).sum();
            prop_assert!((sum - candidate.score).abs() < 1e-9);
            prop_assert_eq!(candidate.score > 0.0, routing.decision != Decision::None);
            prop_assert!(candidate.tools.len() <= 3);
        }
        if routing.decision == Decision::Routed {
            let second = routing.candidates.get(1).map_or(0.0, |one| one.score);
            prop_assert!(routing.candidates[0].score - second >= 30.0);
        }

        setup.servers.reverse();
        let mut reversed = route(&setup, &query);
        for candidate in &mut reversed.candidates {
            candidate.target = setup.servers.len() - 1 - candidate.target;
        }
        prop_assert_eq!(routing, reversed);
        prop_assert_eq!(hits, setup.index().search(&query, None, 10));
    }

    #[test]
    fn any_description_is_one_short_line(name in any_text(), users_text in prop::option::of(".{0,150}"), text in any_text()) {
        let mut catalog = catalog(&[(&format!("x{text}"), &text.repeat(9))]);
        catalog.instructions = Some(text);
        let line = describe(&name, users_text.as_deref(), None, Some(&catalog));
        prop_assert!((1..=100).contains(&line.chars().count()));
        prop_assert!(!line.contains(char::is_control));
    }
}
