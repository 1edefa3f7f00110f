//! `login` and `logout`.

use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::io::BufReader;

use super::args::Login as Arguments;
use super::output::PLAIN;
use super::progress::list_all;
use super::{App, block_on};
use crate::base::error::{Error, Result};
use crate::opencode::{Endpoint, Major, OAuthSettings, Server, View};
use crate::upstream::auth::{BrowserAnswer, Login, SignIn};
use crate::upstream::{Gateway, Line, Lines, ServerSpec};
use crate::workspace::Workspace;

const PATIENCE: Duration = Duration::from_secs(300);
const LISTING_TIME: Duration = Duration::from_secs(20);

/// The server that the command names.
struct Target {
    spec: ServerSpec,
    login: Login,
    /// `None` for `--url`.
    entry: Option<Server>,
    oauth: OAuthSettings,
    /// The version whose callback address is used.
    major: Major,
}

impl Target {
    fn of(app: &App, args: &Arguments) -> Result<Self> {
        match &args.server {
            Some(name) => Self::of_entry(app, name),
            None => Ok(Self::of_url(app, args.url.as_deref().unwrap_or_default())),
        }
    }

    /// A service that takes no new clients needs the `oauth` of an entry with this URL.
    fn of_url(app: &App, url: &str) -> Self {
        let borrowed = Workspace::load(&app.env, View::Project).ok().and_then(|workspace| {
            let mut servers = workspace.baseline.servers.values();
            let lender = servers.find(|server| {
                server.endpoint.url() == Some(url) && server.oauth.client_id.is_some()
            })?;
            Some((lender.oauth.clone(), workspace.running.major()))
        });
        let (oauth, major) = borrowed.unwrap_or((OAuthSettings::default(), Major::V1));
        let endpoint =
            Endpoint::Remote { url: url.to_owned(), headers: Default::default(), oauth: None };
        Self {
            spec: ServerSpec::wrapped(endpoint, &app.env),
            login: Login::of_url(&app.env, url),
            entry: None,
            oauth,
            major,
        }
    }

    fn of_entry(app: &App, name: &str) -> Result<Self> {
        let workspace = Workspace::load(&app.env, View::Project)?;
        let server = workspace.server(name)?;
        let Some(url) = server.endpoint.url() else {
            return Err(Error::new(format!("`{name}` is a local server, so it has no sign-in")));
        };
        Ok(Self {
            spec: ServerSpec::configured(server, &app.env),
            login: Login::of_entry(&app.env, name, url),
            entry: Some(server.clone()),
            oauth: server.oauth.clone(),
            major: workspace.running.major(),
        })
    }

    /// Whether the cached catalog is that of a login of ours, and so ends with it.
    fn has_accounts_catalog(&self) -> bool {
        self.spec.endpoint.sign_in_url().is_some() && self.login.is_signed_in()
    }
}

pub fn login(app: &App, args: &Arguments) -> Result<ExitCode> {
    let target = Target::of(app, args)?;
    let name = &target.spec.name;
    if matches!(target.spec.endpoint, Endpoint::Remote { oauth: Some(false), .. }) {
        return Err(Error::new(format!("`{name}` has `\"oauth\": false`"))
            .hint("take that out of its entry to sign in"));
    }
    let had_accounts_catalog = target.has_accounts_catalog();
    block_on(sign_in(app, &target))??;
    if had_accounts_catalog {
        app.cache.forget(&target.spec.key);
    }
    if target.spec.endpoint.sign_in_url().is_none() {
        app.out.warn(&format!("{name} has an `Authorization` header, which is sent instead"));
    }
    if let Some(server) = &target.entry
        && let Some(listing) = list_all(app, &[server], LISTING_TIME)?
    {
        for (name, failure) in listing.failures {
            app.out.warn(&format!("{name} could not be listed: {}", failure.reason));
        }
    }
    app.out.report(&json!({ "signedIn": true }));
    app.out.say(&format!("Signed in to {name}."));
    Ok(ExitCode::SUCCESS)
}

pub fn logout(app: &App, args: &Arguments) -> Result<ExitCode> {
    let target = Target::of(app, args)?;
    if target.has_accounts_catalog() {
        app.cache.forget(&target.spec.key);
    }
    let had_login = target.login.forget();
    let had_login =
        had_login.map_err(|cause| Error::new(format!("cannot delete the token: {cause}")))?;
    app.out.report(&json!({ "signedIn": false }));
    app.out.say(if had_login { "Signed out." } else { "mcp-triage was not signed in there." });
    Ok(ExitCode::SUCCESS)
}

async fn sign_in(app: &App, target: &Target) -> Result<()> {
    let Target { spec, login, oauth, major, .. } = target;
    let gateway = Gateway::new(Arc::clone(&app.env), Arc::clone(&app.cache));
    let sign_in = SignIn::begin(&gateway, spec, login.clone(), oauth, *major).await?;
    tell(app, &format!("To sign in to {}, open this page:", spec.name));
    tell(app, sign_in.page.as_str());
    tell(app, "If your browser is on another machine, paste the address that it ends on here.");
    open_browser(app, sign_in.page.as_str());
    let answer = tokio::select! {
        answer = sign_in.browser_answer() => answer?,
        Some(answer) = pasted_answer(app, &sign_in) => answer,
        () = tokio::time::sleep(PATIENCE) => {
            let late = Error::new("nobody signed in within five minutes");
            return Err(late.hint("run the command again"));
        }
    };
    sign_in.finish(answer).await
}

fn tell(app: &App, text: &str) {
    app.out.diagnostic(PLAIN, "", text);
}

/// `None` once nothing more can be pasted.
async fn pasted_answer(app: &App, sign_in: &SignIn) -> Option<BrowserAnswer> {
    if is_background_job() {
        return None;
    }
    let mut lines = Lines::new(BufReader::new(tokio::io::stdin()));
    loop {
        let Line::Whole(line) = lines.next().await? else { continue };
        let address = String::from_utf8_lossy(&line);
        if let Some(answer) = sign_in.pasted_answer(&address) {
            return Some(answer);
        }
        if !address.trim().is_empty() {
            tell(app, "That is not where this sign-in ends. Paste the browser's whole address.");
        }
    }
}

/// The system stops a job such as `mcp-triage login linear &` if it reads the terminal.
fn is_background_job() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetpgrp(std::io::stdin())
        .is_ok_and(|foreground| foreground != rustix::process::getpgrp());
    #[cfg(not(unix))]
    false
}

/// The address is printed too, so a failure here costs nothing.
fn open_browser(app: &App, address: &str) {
    let (program, arguments): (&str, &[&str]) = match (app.env.var("BROWSER"), std::env::consts::OS)
    {
        (Some(program), _) => (program, &[]),
        (None, "macos") => ("open", &[]),
        (None, "windows") => ("rundll32", &["url.dll,FileProtocolHandler"]),
        (None, _) => ("xdg-open", &[]),
    };
    let _ = Command::new(program)
        .args(arguments)
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
