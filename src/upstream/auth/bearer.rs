//! Puts a live token of ours on each request of one connection.

use reqwest::{Response, StatusCode};
use tokio_util::task::TaskTracker;

use super::grant::Grant;
use super::token::{self, NoToken};
use super::{Login, Service};
use crate::upstream::{Cause, Failure};

pub struct Bearer {
    login: Login,
    /// Who was signed in when the connection was made.
    account: Option<String>,
    service: Service,
    renewals: TaskTracker,
    login_command: String,
}

impl Bearer {
    pub fn new(
        login: Login,
        service: Service,
        renewals: TaskTracker,
        login_command: String,
    ) -> Self {
        Self { account: login.account(), login, service, renewals, login_command }
    }

    /// For a request that is not worth a renewal.
    pub fn stored_token(&self) -> Result<Option<String>, Failure> {
        Ok(self.grant()?.map(|grant| grant.tokens.access))
    }

    /// Calls `send` with our token, if we have one. The token is renewed first if its time is up,
    /// since some servers never answer 401. A 401 proves that nothing ran, so after one the
    /// request is sent again with a renewed token.
    pub async fn authorize<Sent: Future<Output = Result<Response, Failure>>>(
        &self,
        send: impl Fn(Option<String>) -> Sent,
    ) -> Result<Response, Failure> {
        let Some(mut grant) = self.grant()? else { return send(None).await };
        if grant.tokens.refresh.is_none() {
            return send(Some(grant.tokens.access)).await;
        }
        let mut failed_renewal = None;
        if grant.tokens.is_due_for_renewal() {
            match self.renew(&grant).await {
                Ok(()) => grant = self.renewed_grant()?,
                Err(fault) if fault.is_refusal && grant.tokens.has_expired() => {
                    return Err(self.failure(&fault));
                }
                // The server may still take the old one.
                Err(fault) => failed_renewal = Some(fault),
            }
        }
        let response = send(Some(grant.tokens.access.clone())).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        if let Some(fault) = failed_renewal {
            return Err(self.failure(&fault));
        }
        self.renew(&grant).await.map_err(|fault| self.failure(&fault))?;
        send(Some(self.renewed_grant()?.tokens.access)).await
    }

    /// Read for each request, so that a running process sees a `login` or a `logout`. After one,
    /// the request goes to a new session: this one belongs to the account from before.
    fn grant(&self) -> Result<Option<Grant>, Failure> {
        let grant = self.login.grant();
        if grant.as_ref().map(|grant| &grant.id) != self.account.as_ref() {
            return Err(login_changed());
        }
        if let Some(grant) = &grant {
            grant.add_secrets_to(&self.service.secrets);
        }
        Ok(grant)
    }

    fn renewed_grant(&self) -> Result<Grant, Failure> {
        self.grant()?.ok_or_else(login_changed)
    }

    /// A refresh token may work only once, so a renewal runs to its end even if the call that
    /// needed it is cancelled.
    async fn renew(&self, stale: &Grant) -> Result<(), NoToken> {
        let renewal = renew(self.login.clone(), self.service.clone(), stale.clone());
        self.renewals.spawn(renewal).await.map_err(trouble)?
    }

    fn failure(&self, NoToken { reason, is_refusal }: &NoToken) -> Failure {
        let command = &self.login_command;
        let failure = Failure::needs_login(command);
        let reason = if *is_refusal {
            format!("{}. The token was not renewed: {reason}", failure.reason)
        } else {
            format!("its token could not be renewed: {reason}; try again, or run `{command}`")
        };
        Failure { reason, ..failure }
    }
}

fn login_changed() -> Failure {
    Failure::new("its login has changed").because(Cause::NotRun)
}

fn trouble(cause: impl std::fmt::Display) -> NoToken {
    NoToken { reason: format!("cannot store it: {cause}"), is_refusal: false }
}

/// Processes take turns, and one that finds `stale` replaced has nothing left to do.
async fn renew(login: Login, service: Service, stale: Grant) -> Result<(), NoToken> {
    let locker = login.clone();
    let locking = tokio::task::spawn_blocking(move || locker.lock());
    let _lock = locking.await.map_err(trouble)?.map_err(trouble)?;
    let Some(mut grant) = login.grant().filter(|grant| grant.tokens == stale.tokens) else {
        return Ok(());
    };
    let Some(refresh_token) = grant.tokens.refresh.take() else { return Ok(()) };
    let proof = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
    grant.tokens = token::request(&service, &grant.recipient, &proof).await?.tokens;
    // A service that does not rotate refresh tokens sends none.
    grant.tokens.refresh.get_or_insert(refresh_token);
    // One that says 0 even of a fresh token would have us renew before every request.
    grant.tokens.expires_in.take_if(|seconds| *seconds == 0);
    login.save(&grant).map_err(trouble)
}
