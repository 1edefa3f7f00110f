//! Our own OAuth grants: one private file for each server's URL, shared by all our processes.
//! OpenCode's tokens are never refreshed or written.

mod callback;
mod client;
mod sign_in;

use std::path::PathBuf;

use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
pub use sign_in::SignIn;

use super::{Cause, Failure};
use crate::base::env::Env;
use crate::base::fs;
use crate::base::text::fingerprint;

#[derive(Clone)]
pub struct Login {
    file: PathBuf,
}

#[derive(Deserialize, Serialize)]
struct Grant {
    credentials: StoredCredentials,
    client_secret: Option<String>,
    /// Kept, so that a refresh token only ever goes to the service that issued it.
    metadata: AuthorizationMetadata,
    resource: String,
    /// The server's last demand for more scope, which the next `login` asks for.
    challenge: Option<String>,
}

impl Grant {
    fn access_token(&self) -> Option<String> {
        let tokens = serde_json::to_value(self.credentials.token_response.as_ref()?).ok()?;
        tokens["access_token"].as_str().map(str::to_owned)
    }
}

impl Login {
    pub fn at(env: &Env, url: &str) -> Self {
        Self {
            file: env
                .data_home()
                .join("mcp-triage")
                .join("logins")
                .join(format!("{}.json", fingerprint(url))),
        }
    }

    /// A damaged file means that nobody is signed in.
    fn grant(&self) -> Option<Grant> {
        serde_json::from_slice(&fs::read_bytes(&self.file, fs::MAX_FILE_BYTES).ok()??).ok()
    }

    fn save(&self, grant: &Grant) -> std::io::Result<()> {
        fs::write_privately(&self.file, &serde_json::to_vec(grant)?)
    }

    /// Read for each request, so that a running process sees a `login` or a `logout`.
    pub fn access_token(&self) -> Option<String> {
        self.grant()?.access_token()
    }

    /// Returns whether there was one.
    pub fn forget(&self) -> std::io::Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let _lock = self.lock()?;
        std::fs::remove_file(&self.file).map(|()| true)
    }

    fn lock(&self) -> std::io::Result<std::fs::File> {
        let lock = std::fs::File::create(self.file.with_extension("lock"))?;
        lock.lock().map(|()| lock)
    }

    pub(super) fn note_challenge(&self, challenge: &str) {
        // Whoever has the lock is renewing the grant, and must not be overwritten.
        let lock = std::fs::File::create(self.file.with_extension("lock"))
            .ok()
            .filter(|own| own.try_lock().is_ok());
        if let Some(grant) = lock.as_ref().and_then(|_| self.grant()) {
            let _ = self.save(&Grant { challenge: Some(challenge.to_owned()), ..grant });
        }
    }

    /// A token in place of `rejected`. A refresh token may work only once, so processes take turns,
    /// and a refresh runs to its end even if the call that needed it is cancelled.
    /// `None` if only a new sign-in would help.
    pub(super) async fn renew(
        &self,
        http: &reqwest::Client,
        rejected: String,
    ) -> Result<Option<String>, Failure> {
        let (login, http) = (self.clone(), http.clone());
        let renewal = async move {
            let locker = login.clone();
            let _lock = tokio::task::spawn_blocking(move || locker.lock()).await.ok()?.ok()?;
            let mut grant = login.grant()?;
            if grant.access_token()? == rejected {
                grant.credentials = match refreshed(&grant, http).await {
                    // The service's own words could hold a token.
                    Err(AuthError::TokenRefreshFailed(_)) => {
                        let reason = "its sign-in service failed to renew the token; try again, or run `mcp-triage login`";
                        return Some(Err(Failure::new(reason)
                            .conclusive()
                            .because(Cause::NeedsLogin)));
                    }
                    outcome => outcome.ok()??,
                };
                login.save(&grant).ok()?;
            }
            grant.access_token().map(Ok)
        };
        tokio::spawn(renewal).await.ok().flatten().transpose()
    }
}

async fn refreshed(
    grant: &Grant,
    http: reqwest::Client,
) -> Result<Option<StoredCredentials>, AuthError> {
    let store = InMemoryCredentialStore::new();
    store.save(grant.credentials.clone()).await?;
    let mut manager = client::manager(&grant.resource, http).await?;
    manager.set_metadata(grant.metadata.clone());
    manager.set_credential_store(store.clone());
    let mut config = OAuthClientConfig::new(&grant.credentials.client_id, &grant.resource);
    config.client_secret.clone_from(&grant.client_secret);
    manager.configure_client(config)?;
    manager.refresh_token().await?;
    store.load().await
}
