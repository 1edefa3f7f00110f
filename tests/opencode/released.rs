//! Today's plugin beside what an earlier release left, which has a plugin of its own.

use serde_json::json;

use crate::GLOBAL_CONFIG;
use crate::reach::Right::{Allow, Ask, Deny};
use crate::reach::{Subagents, Survey};
use crate::support::{OpenCode, released};

#[test]
#[ignore = "needs OpenCode"]
fn a_project_that_is_not_upgraded_keeps_its_rights_under_a_new_global_install() {
    let mut sandbox = released::after("lock-3-strict-agents");
    sandbox.commit();
    sandbox.configure(GLOBAL_CONFIG, &["diary"], json!({}));
    OpenCode::new(&sandbox);
    sandbox.cwd = sandbox.path("home");
    sandbox.ok("enable --global");
    sandbox.cwd = sandbox.path("project");
    let subagents = Subagents::from_iter(
        [("notes", "notes"), ("diary-mcp", "diary")]
            .map(|(name, server)| (name.to_owned(), vec![server.to_owned()])),
    );
    let survey = Survey::of(&sandbox, &["build", "plan"], &["notes", "diary"], &subagents);
    assert_eq!(survey.rights("build", "notes"), [Allow, Allow, Ask]);
    assert_eq!(survey.rights("plan", "notes"), [Allow, Deny, Ask]);
    assert_eq!(survey.rights("plan", "diary"), [Allow, Allow, Ask]);
}
