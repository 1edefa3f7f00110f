//! Our entries switch tools off until the plugin loads, so they never travel without its file.

use serde_json::json;

use crate::support::{Sandbox, assert_same_files};
use crate::{CONFIG, PERSONAL_CONFIG, PLUGIN, assert_has};

fn committed() -> Sandbox {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.commit();
    sandbox
}

#[track_caller]
fn run_git_add_from(sandbox: &Sandbox, output: &str) {
    let line = &output[output.find("git add ").expect(output) + "git ".len()..];
    sandbox.git(line.split(['\n', '`']).next().unwrap());
}

#[test]
fn the_line_that_enable_prints_stages_the_whole_install() {
    let sandbox = committed();
    run_git_add_from(&sandbox, &sandbox.ok("enable --offline"));
    assert_eq!(sandbox.git("ls-files --modified --others --exclude-standard"), "");
}

#[test]
fn the_check_fails_while_the_entries_are_committed_without_the_plugin() {
    let sandbox = committed();
    sandbox.ok("enable --offline");
    sandbox.git("commit -q -a -m entries");
    assert_has(&sandbox.refused("status --check"), ".opencode/plugins/mcp-triage.js");
    sandbox.commit();
    sandbox.ok("status --check");
}

#[test]
fn the_install_is_personal_where_git_ignores_the_plugin() {
    for pattern in [".opencode/", "*.js"] {
        let sandbox = Sandbox::with(&["notes"], json!({}));
        sandbox.write("project/.gitignore", pattern);
        sandbox.commit();
        sandbox.ok("enable --offline");
        assert_eq!(sandbox.git("status --porcelain"), "", "{pattern}");
        assert_eq!(sandbox.disables(PERSONAL_CONFIG), ["notes"]);
        assert!(sandbox.path(PLUGIN).exists());
    }
}

#[test]
#[cfg(unix)]
fn a_config_that_is_a_link_into_dotfiles_gets_a_real_file_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.configure("home/dotfiles/oc.json", &["notes"], json!({}));
    sandbox.link(crate::GLOBAL_CONFIG, "../../dotfiles/oc.json");
    let (original, dotfile) = (sandbox.tree(), sandbox.read("home/dotfiles/oc.json"));
    sandbox.ok("enable --offline --global");
    assert_eq!(sandbox.read("home/dotfiles/oc.json"), dotfile);
    assert_eq!(sandbox.disables("home/.config/opencode/opencode.jsonc"), ["notes"]);
    sandbox.ok("uninstall --yes --global");
    assert_same_files(&sandbox.tree(), &original, "uninstalled");
}

#[test]
#[cfg(unix)]
fn a_linked_folder_takes_the_plugin_along_with_the_entries() {
    let sandbox = Sandbox::new();
    sandbox.configure("home/dotfiles/opencode/opencode.json", &["notes"], json!({}));
    sandbox.link("home/.config/opencode", "../dotfiles/opencode");
    sandbox.ok("enable --offline --global");
    assert_eq!(sandbox.disables("home/dotfiles/opencode/opencode.json"), ["notes"]);
    assert!(sandbox.path("home/dotfiles/opencode/plugins/mcp-triage.js").exists());
}

#[test]
fn a_file_of_the_users_in_the_plugins_place_stops_enable() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.write(PLUGIN, "export default {};\n");
    assert_has(&sandbox.refused("enable --offline"), "plugins/mcp-triage.js");
}

#[test]
fn a_deleted_plugin_is_written_again() {
    let sandbox = Sandbox::with(&["notes"], json!({}));
    sandbox.ok("enable --offline");
    let enabled = sandbox.tree();
    sandbox.remove(PLUGIN);
    sandbox.refused("status --check");
    sandbox.ok("enable --offline");
    assert_same_files(&sandbox.tree(), &enabled, "enabled again");
}

#[test]
fn the_plugin_is_the_same_for_everyone() {
    let [first, second] = [(["notes"], "subagent"), (["maps"], "proxy")].map(|(servers, mode)| {
        let sandbox = Sandbox::with(&servers, json!({}));
        sandbox.ok(&format!("enable --offline --mode {mode}"));
        assert_eq!(sandbox.disables(CONFIG), servers);
        sandbox.read(PLUGIN)
    });
    assert!(first == second);
}

#[test]
fn the_line_that_status_prints_adds_a_plugin_that_git_has_come_to_ignore() {
    let sandbox = committed();
    sandbox.ok("enable --offline");
    sandbox.write("project/.gitignore", "plugins/\n");
    sandbox.commit();
    run_git_add_from(&sandbox, &sandbox.refused("status --check"));
    sandbox.ok("status --check");
}
