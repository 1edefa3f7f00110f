//! `login` and `logout`.

use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::args::Login as Arguments;
use super::progress::list_all;
use super::{App, block_on};
use crate::base::error::{Error, Result};
use crate::opencode::{Endpoint, Server, View};
use crate::upstream::auth::{Login, SignIn};
use crate::upstream::{Gateway, ServerSpec};
use crate::workspace::Workspace;

const PATIENCE: Duration = Duration::from_secs(300);
const LISTING_TIME: Duration = Duration::from_secs(20);

/// The server's URL, and its entry unless `--url` names it.
fn target(app: &App, args: &Arguments) -> Result<(String, Option<Server>)> {
    let Some(name) = &args.server else { return Ok((args.url.clone().unwrap_or_default(), None)) };
    let server = Workspace::load(&app.env, View::Project)?.server(name)?.clone();
    match &server.endpoint {
        Endpoint::Remote { url, .. } => Ok((url.clone(), Some(server))),
        Endpoint::Local { .. } => {
            Err(Error::new(format!("`{name}` is a local server, so it has no sign-in")))
        }
    }
}

pub fn login(app: &App, args: &Arguments) -> Result<ExitCode> {
    let (url, server) = target(app, args)?;
    let unnamed =
        || Endpoint::Remote { url: url.clone(), headers: Default::default(), oauth: None };
    let spec = server.as_ref().map_or_else(
        || ServerSpec::wrapped(unnamed(), &app.env),
        |own| ServerSpec::configured(own, &app.env),
    );
    if matches!(spec.endpoint, Endpoint::Remote { oauth: Some(false), .. }) {
        return Err(Error::new(format!("`{}` has `\"oauth\": false`", spec.name))
            .hint("take that out of its entry to sign in"));
    }
    let settings = server.as_ref().map(|own| own.oauth.clone()).unwrap_or_default();
    let gateway = Gateway::new(Arc::clone(&app.env), Arc::clone(&app.cache));
    block_on(async {
        let sign_in = SignIn::begin(&gateway, &spec, &url, &settings).await?;
        app.out.diagnostic(
            super::output::PLAIN,
            "",
            &format!("To sign in to {}, open this page:", spec.name),
        );
        app.out.diagnostic(super::output::PLAIN, "", sign_in.address.as_str());
        open_browser(app, sign_in.address.as_str());
        let late =
            |_| Error::new("nobody signed in within five minutes").hint("run the command again");
        tokio::time::timeout(PATIENCE, sign_in.finish()).await.map_err(late)?
    })??;
    app.cache.forget_failure(&spec.key);
    if let Some(server) = &server {
        let failures = list_all(app, &[server], LISTING_TIME)?
            .into_iter()
            .flat_map(|listing| listing.failures);
        failures.for_each(|(name, failure)| {
            app.out.warn(&format!("{name} could not be listed: {}", failure.reason))
        });
    }
    app.out.report(&json!({ "signedIn": true }));
    app.out.say(&format!("Signed in to {}.", spec.name));
    Ok(ExitCode::SUCCESS)
}

pub fn logout(app: &App, args: &Arguments) -> Result<ExitCode> {
    let had_grant = Login::at(&app.env, &target(app, args)?.0).forget();
    let had_grant =
        had_grant.map_err(|cause| Error::new(format!("cannot delete the token: {cause}")))?;
    app.out.report(&json!({ "signedIn": false }));
    app.out.say(if had_grant { "Signed out." } else { "mcp-triage was not signed in there." });
    Ok(ExitCode::SUCCESS)
}

/// The address is printed too, so a failure here costs nothing.
fn open_browser(app: &App, address: &str) {
    let usual: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    let words = app.env.var("BROWSER").map_or(usual.to_vec(), |program| vec![program]);
    let mut command = Command::new(words[0]);
    let _ = command
        .args(&words[1..])
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
