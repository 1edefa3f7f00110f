//! What `status` says was saved, against what went over the wire.

use serde_json::json;

use crate::CONFIG;
use crate::support::{OpenCode, Sandbox, wait_until};

#[test]
#[ignore = "needs OpenCode"]
fn the_observed_saving_is_within_a_tenth_of_the_wire() {
    let sandbox = Sandbox::new();
    sandbox.configure(CONFIG, &[&sandbox.with_tools("archive", 80)], json!({}));
    let opencode = OpenCode::new(&sandbox);
    let request_size = || opencode.start().turn([]).first_request().text().len() as f64;
    let before = request_size();
    sandbox.ok("enable");
    let saved = before - request_size();

    let observed = || sandbox.report("status")["observed"].take();
    wait_until("the request is recorded", || observed()["requests"] == 1);
    let claimed = observed()["charsSaved"].as_f64().unwrap();
    assert!((claimed - saved).abs() <= saved / 10.0, "{claimed} against {saved}");
}
