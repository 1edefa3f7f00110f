//! Pins, groups and the subagents' model.

use serde_json::json;

use crate::support::{Sandbox, assert_same_files};
use crate::{CONFIG, GLOBAL_CONFIG, PERSONAL_CONFIG, assert_has, assert_lacks};

fn enabled() -> Sandbox {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    sandbox.ok("enable");
    sandbox
}

#[test]
fn a_pin_changes_no_config() {
    let sandbox = enabled();
    let config = sandbox.read(CONFIG);
    sandbox.ok("pin shop_read_item");
    assert_has(&sandbox.ok("status --check"), "shop_read_item");
    assert_eq!(sandbox.read(CONFIG), config);
}

#[test]
fn a_pin_counts_against_the_saving_until_unpin() {
    let sandbox = enabled();
    let remaining = || sandbox.report("status")["savings"]["remaining"]["tokens"].as_u64().unwrap();
    let before = remaining();
    sandbox.ok("pin shop_read_item");
    assert!(remaining() > before);
    sandbox.ok("unpin shop_read_item");
    assert_eq!(remaining(), before);
}

#[test]
fn a_pin_of_a_personal_server_stays_out_of_git() {
    let sandbox = enabled();
    sandbox.commit();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.ok_all(&["enable", "pin diary_read_item"]);
    assert_has(&sandbox.ok("status"), "diary_read_item");
    assert_eq!(sandbox.git("status --porcelain"), "");
}

#[test]
fn a_group_has_one_closed_subagent() {
    let sandbox = enabled();
    sandbox.ok_all(&["group travel maps trains", "status --check"]);
    assert_eq!(sandbox.subagents(CONFIG), ["travel", "shop"]);
    let tools = json!({ "*": false, "mcp-triage:maps": false, "mcp-triage:trains": false });
    assert_eq!(sandbox.json(CONFIG)["agent"]["travel"]["tools"], tools);
}

#[test]
fn ungroup_undoes_a_group() {
    let sandbox = enabled();
    let before = sandbox.tree();
    sandbox.ok_all(&["group travel maps trains", "ungroup travel"]);
    assert_same_files(&sandbox.tree(), &before, "ungrouped");
}

#[test]
fn every_subagent_gets_the_chosen_model_until_it_is_taken_back() {
    let sandbox = enabled();
    sandbox.ok_all(&["enable --model cheap/small", "group travel maps trains"]);
    let agents = sandbox.json(CONFIG)["agent"].take();
    assert_eq!([&agents["travel"]["model"], &agents["shop"]["model"]], ["cheap/small"; 2]);
    sandbox.ok("enable --model default");
    assert_lacks(&sandbox.read(CONFIG), "model");
}

#[test]
fn a_project_can_give_a_global_subagent_its_model() {
    let sandbox = Sandbox::with(&["maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.ok_all(&["enable --global", "enable --model cheap/small"]);
    assert_eq!(sandbox.json(PERSONAL_CONFIG)["agent"]["diary-mcp"]["model"], "cheap/small");
    assert_lacks(&sandbox.read(GLOBAL_CONFIG), "cheap/small");
}

#[test]
fn a_wrong_name_is_refused() {
    let sandbox = Sandbox::with(&["maps", "trains", "shop"], json!({}));
    sandbox.ok("group travel maps trains");
    for (command, cause) in [
        ("pin shop_raed_item", "`shop_read_item`"),
        ("group errands shpo", "`shop`"),
        ("group plan shop", "already an agent"),
        ("group errands shop maps", "already in the group `travel`"),
        ("ungroup travle", "`travel`"),
    ] {
        assert_has(&sandbox.refused(command), cause);
    }
}

#[test]
fn a_group_with_a_personal_server_is_personal() {
    let sandbox = Sandbox::with(&["wiki", "shop"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["mine"], json!({}));
    sandbox.ok("enable");
    sandbox.commit();
    sandbox.ok("enable");
    sandbox.commit();
    sandbox.ok("group trip wiki mine");
    assert_eq!(sandbox.git("status --porcelain"), "");
    let tools = &sandbox.json(PERSONAL_CONFIG)["agent"]["trip"]["tools"];
    assert_eq!([&tools["mcp-triage:wiki"], &tools["mcp-triage:mine"]], [false; 2]);
}

#[test]
fn a_group_does_not_replace_an_edited_subagent() {
    let sandbox = enabled();
    sandbox.edit(CONFIG, |config| {
        config["agent"]["shop"]["permission"] = json!({ "shop_delete_item": "deny" })
    });
    assert_has(&sandbox.refused("group errands shop maps"), "you have changed @shop");
}

#[test]
fn a_project_cannot_change_a_global_group() {
    let sandbox = Sandbox::with(&["maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["wiki", "notes"], json!({}));
    sandbox.ok_all(&["group trip wiki notes --global", "enable"]);
    assert_has(&sandbox.refused("ungroup trip"), "--global");
    assert_has(&sandbox.refused("group trip wiki notes maps"), "trip");
}
