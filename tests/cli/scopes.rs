//! Which files are read and written: layers, subfolders, links, git, and the global scope.

use std::env::consts::EXE_SUFFIX;
use std::fs;

use serde_json::json;

use crate::support::{BINARY, Run, Sandbox, assert_same_files, local, wait_until};
use crate::{CONFIG, GLOBAL_CONFIG, LOCK, PERSONAL_CONFIG, assert_has, assert_lacks};

#[test]
fn layers_apply_in_opencodes_order() {
    let mut sandbox = Sandbox::new();
    sandbox.cwd = sandbox.path("project/sub");
    sandbox.set("OPENCODE_CONFIG", sandbox.path("custom.json"));
    sandbox.set("OPENCODE_CONFIG_DIR", sandbox.path("extra"));
    fs::create_dir_all(&sandbox.cwd).unwrap();
    let weakest_first = [
        "home/.config/opencode/config.json",
        "home/.config/opencode/opencode.jsonc",
        "custom.json",
        "project/opencode.json",
        "project/opencode.jsonc",
        "project/sub/opencode.json",
        "project/sub/.opencode/opencode.json",
        "project/.opencode/opencode.json",
        "home/.opencode/opencode.json",
        "extra/opencode.json",
        "managed/opencode.json",
    ];
    for (rank, file) in weakest_first.iter().enumerate() {
        sandbox.write(
            file,
            json!({ "mcp": { "s": { "type": "local", "command": [format!("p{rank}")] } } })
                .to_string(),
        );
        assert_eq!(sandbox.report("list")["servers"][0]["location"], format!("p{rank}"), "{file}");
    }
}

#[test]
fn a_switch_in_any_shape_decides_whether_a_server_is_on() {
    let with = |key: &str, value: serde_json::Value| {
        let mut entry = local("x");
        entry[key] = value;
        entry
    };
    let grouped = json!({ "a": local("a"), "b": with("disabled", true.into()), "broken": { "type": "local" } });
    let sandbox = Sandbox::with(
        &[],
        json!({ "mcp": { "servers": grouped, "c": with("disabled", true.into()), "d": { "enabled": false } } }),
    );
    sandbox.configure(GLOBAL_CONFIG, &["d", "e"], json!({}));
    let report = sandbox.report("list");
    assert_eq!(report["disabled"], json!(["d", "c", "b"]));
    assert_eq!(report["servers"].as_array().unwrap().len(), 5);
}

#[test]
fn a_subfolder_uses_the_projects_files_with_or_without_git() {
    for in_git in [true, false] {
        let mut sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.write("project/src/deep/main.rs", "");
        if !in_git {
            fs::remove_dir_all(sandbox.path("project/.git")).unwrap();
        }
        let original = sandbox.tree();
        sandbox.cwd = sandbox.path("project/src/deep");
        sandbox.ok("enable");
        assert!(sandbox.path(LOCK).exists());
        sandbox.ok("uninstall --yes");
        assert_eq!(sandbox.tree(), original);
    }
}

#[test]
fn a_subproject_with_its_own_servers_builds_on_the_root() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.configure("project/app/opencode.json", &["maps"], json!({}));
    for folder in ["project", "project/app"] {
        sandbox.cwd = sandbox.path(folder);
        sandbox.ok("enable");
    }
    assert_eq!(sandbox.hidden(), json!(["notes", "maps"]));
    assert_eq!(sandbox.disables(CONFIG), ["notes"]);
    assert_eq!(sandbox.disables("project/app/opencode.json"), ["maps"]);
}

#[test]
#[cfg(unix)]
fn a_chain_of_links_inside_the_project_is_written_through() {
    let sandbox = Sandbox::new();
    sandbox.configure("project/team/oc.json", &["notes"], json!({}));
    sandbox.link("project/team/hop.json", "oc.json");
    sandbox.link(CONFIG, "team/hop.json");
    let original = sandbox.tree();
    sandbox.ok("enable");
    assert_eq!(sandbox.disables("project/team/oc.json"), ["notes"]);
    sandbox.ok("uninstall --yes");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
#[cfg(unix)]
fn a_config_keeps_its_file_mode() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::with(&["notes"], json!({}));
    fs::set_permissions(sandbox.path(CONFIG), fs::Permissions::from_mode(0o640)).unwrap();
    sandbox.ok("enable");
    assert_eq!(fs::metadata(sandbox.path(CONFIG)).unwrap().permissions().mode() & 0o777, 0o640);
}

fn in_both_scopes() -> Sandbox {
    let sandbox = Sandbox::with(&["maps"], json!({}));
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox
}

#[test]
fn two_installs_give_the_same_files_in_either_order() {
    let [first, second] =
        [["enable --global", "enable"], ["enable", "enable --global"]].map(|order| {
            let sandbox = in_both_scopes();
            sandbox.ok_all(&order);
            sandbox
        });
    assert_eq!(first.subagents(GLOBAL_CONFIG), ["notes-mcp"]);
    assert_same_files(&first.tree(), &second.tree(), "the two orders");
}

#[test]
fn either_install_can_be_removed_alone() {
    for (leaves, stays) in [(" --global", ""), ("", " --global")] {
        let sandbox = in_both_scopes();
        let original = sandbox.tree();
        sandbox.ok_all(&["enable --global", "enable", &format!("uninstall --yes{leaves}")]);
        assert_eq!(sandbox.hidden(), json!(["notes", "maps"]), "without{leaves}");
        sandbox.ok(&format!("uninstall --yes{stays}"));
        assert_same_files(&sandbox.tree(), &original, "uninstalled");
    }
}

#[test]
fn disable_in_a_project_shows_its_servers_under_a_global_install() {
    let sandbox = in_both_scopes();
    sandbox.ok_all(&["enable --global", "enable", "disable"]);
    assert_eq!(sandbox.exposed(), json!(["maps"]));
}

#[test]
fn a_stricter_project_needs_nothing_beside_a_global_install() {
    let plan = json!({ "permission": { "notes_write_item": "deny" } });
    let sandbox = Sandbox::with(&[], json!({ "agent": { "plan": plan } }));
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.ok_all(&["enable --global", "status --check"]);
    assert_has(&sandbox.ok("route read my notes"), "@notes-mcp");
}

#[test]
fn a_config_never_points_into_a_package_runners_folder() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    let lent = &format!("npm/_npx/1a2b/node_modules/.bin/mcp-triage{EXE_SUFFIX}");
    sandbox.write(lent, "");
    fs::copy(BINARY, sandbox.path(lent)).unwrap();
    sandbox.set("PATH", sandbox.path(lent).parent().unwrap());
    wait_until("the copy runs", || {
        sandbox.program(sandbox.path(lent)).args(["enable", "--offline"]).output().is_ok()
    });
    fs::remove_dir_all(sandbox.path("npm")).unwrap();

    let program =
        sandbox.json(PERSONAL_CONFIG)["mcp"]["triage"]["command"][0].as_str().unwrap().to_owned();
    assert_lacks(&program, "_npx");
    assert_eq!(Run::of(sandbox.program(&program).args(["uninstall", "--yes"])).code, Some(0));
    assert!(!std::path::Path::new(&program).exists());
}

#[test]
#[cfg(unix)]
fn a_home_behind_a_link_is_not_taken_for_a_project() {
    let mut sandbox = Sandbox::new();
    sandbox.write("home/.opencode/bin/opencode", "");
    sandbox.configure(GLOBAL_CONFIG, &["notes"], json!({}));
    sandbox.write("home/work/notes.txt", "");
    sandbox.link("linked-home", "home");
    sandbox.set("HOME", sandbox.path("linked-home"));
    sandbox.cwd = sandbox.path("home/work");
    sandbox.ok("enable --offline");
    assert!(sandbox.path("home/work/.opencode/mcp-triage.json").exists());
}

#[test]
fn another_program_of_our_name_is_not_written_into_the_config() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.remove_program("mcp-triage");
    sandbox.add_program("mcp-triage", crate::support::mock_server());
    sandbox.ok("enable --offline");
    assert_eq!(
        sandbox.json(PERSONAL_CONFIG)["mcp"]["triage"]["command"][0],
        json!(sandbox.program_path("data/mcp-triage/mcp-triage"))
    );
}

#[test]
#[cfg(unix)]
fn a_tracked_config_is_recognised_through_a_link() {
    let sandbox = Sandbox::new();
    sandbox.configure("project/team/oc.json", &["maps"], json!({}));
    sandbox.link(CONFIG, "team/oc.json");
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    sandbox.commit();
    sandbox.ok("enable --offline");
    assert_has(&sandbox.read("project/team/oc.json"), "maps_**");
    assert_lacks(&sandbox.read("project/team/oc.json"), "diary");
}

#[test]
fn the_copy_of_the_binary_outlives_the_uninstall_of_another_project() {
    let mut sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.remove_program("mcp-triage");
    sandbox.configure("other/opencode.json", &["maps"], json!({}));
    let copy = sandbox.program_path("data/mcp-triage/mcp-triage");
    let steps = [
        ("project", "enable --offline", true),
        ("project", "disable", true),
        ("other", "enable --offline", true),
        ("other", "uninstall --yes", true),
        ("project", "uninstall --yes", false),
    ];
    for (folder, command, is_there) in steps {
        sandbox.cwd = sandbox.path(folder);
        sandbox.ok(command);
        assert_eq!(copy.exists(), is_there, "{folder}: {command}");
    }
}

#[test]
fn a_namesakes_server_is_one_like_any_other() {
    let commands = [
        json!(["npx", "-y", "@acme/mcp-triage", "serve"]),
        json!(["uvx", "mcp-triage", "serve"]),
        json!(["node", "tools/mcp-triage.js", "serve"]),
        json!([".venv/bin/mcp-triage", "serve"]),
    ];
    for command in commands {
        let sandbox = Sandbox::with(
            &[],
            json!({ "mcp": { "bugs": { "type": "local", "command": command } } }),
        );
        sandbox.ok("enable --offline");
        assert_eq!(
            sandbox.report("status")["mcpVisibility"]["hidden"],
            json!(["bugs"]),
            "{command}"
        );
    }
}
