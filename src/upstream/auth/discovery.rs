//! Finds a server's sign-in service: the server's own description (RFC 9728) names an issuer, and
//! the issuer's metadata (RFC 8414, or OpenID Connect) names the endpoints.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Challenge, Service};
use crate::base::error::{Error, Result};

const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";
const MOST_ISSUERS: usize = 5;

pub struct Discovered {
    /// The server's name for itself, which each request for a token repeats.
    pub resource: String,
    pub resource_scopes: Vec<String>,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
struct Description {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    /// A draft of the standard had this in place of the list.
    authorization_server: Option<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub struct Metadata {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub response_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

/// `metadata_url` is the entry's `auth_server_metadata_url`. The user vouches for what is there.
pub async fn discover(
    service: &Service,
    challenge: &Challenge,
    metadata_url: Option<&str>,
) -> Result<Discovered> {
    let mut search = Search { service, fault: None, may_guess: true };
    let description = search.description(challenge).await?;
    let metadata = match metadata_url {
        Some(url) => search.metadata_at(url).await?,
        None => search.metadata(description.as_ref()).await?,
    };
    let (resource, scopes) = match description {
        Some(description) => (description.resource, description.scopes_supported),
        None => (bare_url(&service.server), None),
    };
    Ok(Discovered { resource, resource_scopes: scopes.unwrap_or_default(), metadata })
}

/// Each document has several places, and a fault at one counts only if no other has it.
struct Search<'a> {
    service: &'a Service,
    /// The most telling one so far.
    fault: Option<Error>,
    /// Nothing suggests that the server publishes metadata, so it may be from before there was any.
    may_guess: bool,
}

impl Search<'_> {
    async fn description(&mut self, challenge: &Challenge) -> Result<Option<Description>> {
        let server = &self.service.server;
        if let Some(named) = &challenge.resource_metadata {
            self.may_guess = false;
            let url = server.join(named).map_or_else(|_| named.clone(), String::from);
            if let Some(description) = self.fetch(&self.service.address(&url)?).await? {
                self.check_resource(&description)?;
                return Ok(Some(description));
            }
        }
        let path = server.path().trim_end_matches('/');
        let paths = [format!("{RESOURCE}{path}"), format!("{path}{RESOURCE}"), RESOURCE.to_owned()];
        for url in places(server, paths) {
            let Some(description) = self.fetch(&url).await? else { continue };
            match self.check_resource(&description) {
                Ok(()) => return Ok(Some(description)),
                // It may describe another server on this host.
                Err(fault) => self.note_fault(fault),
            }
        }
        Ok(None)
    }

    /// A server that passed itself off as another would get that one's tokens.
    fn check_resource(&self, description: &Description) -> Result<()> {
        let server = &self.service.server;
        let as_folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
        let covers_server = Url::parse(&description.resource).is_ok_and(|resource| {
            resource.origin() == server.origin()
                && resource.fragment().is_none()
                && as_folder(server).starts_with(&as_folder(&resource))
        });
        if covers_server {
            return Ok(());
        }
        let named = self.service.shown(&description.resource);
        let ours = bare_url(server);
        let ours = self.service.shown(&ours);
        Err(Error::new(format!("the server at {ours} describes itself as {named}"))
            .hint("if that is the server you mean, use that address as its URL"))
    }

    async fn metadata_at(&mut self, url: &str) -> Result<Metadata> {
        let url = Url::parse(url)
            .map_err(|_| Error::new("`oauth.auth_server_metadata_url` is not a web address"))?;
        self.fault = None;
        let found = self.fetch(&url).await?;
        found.ok_or_else(|| self.fault_or("nothing is at `oauth.auth_server_metadata_url`"))
    }

    async fn metadata(&mut self, description: Option<&Description>) -> Result<Metadata> {
        let origin = self.service.server.origin().ascii_serialization();
        let mut issuers = Vec::new();
        if let Some(description) = description {
            issuers.extend(description.authorization_servers.iter().flatten().cloned());
            issuers.extend(description.authorization_server.clone());
        }
        if issuers.is_empty() {
            issuers = vec![bare_url(&self.service.server), origin.clone()];
        } else {
            self.fault = None;
            self.may_guess = false;
        }
        issuers.dedup();
        for issuer in issuers.iter().take(MOST_ISSUERS) {
            match self.metadata_of(issuer.trim()).await {
                Ok(Some(metadata)) => return Ok(metadata),
                Ok(None) => {}
                Err(fault) => self.note_fault(fault),
            }
        }
        if !self.may_guess {
            let issuer = self.service.shown(issuers.first().unwrap_or(&origin));
            return Err(self.fault_or(&format!("{issuer} publishes no OAuth metadata")));
        }
        // The endpoints of MCP's revision 2025-03-26.
        Ok(Metadata {
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            issuer: origin,
            ..Metadata::default()
        })
    }

    async fn metadata_of(&mut self, issuer: &str) -> Result<Option<Metadata>> {
        // Some servers name the metadata's address in place of the issuer.
        let issuer = issuer.replace(OAUTH, "").replace(OPENID, "");
        let base = self.service.address(&issuer)?;
        let path = base.path().trim_end_matches('/');
        let paths = [
            format!("{OAUTH}{path}"),
            format!("{OPENID}{path}"),
            format!("{path}{OPENID}"),
            OAUTH.to_owned(),
        ];
        let mut mismatch = None;
        for url in places(&base, paths) {
            let Some(metadata) = self.fetch::<Metadata>(&url).await? else { continue };
            let is_same = metadata.issuer == issuer
                || (path.is_empty()
                    && metadata.issuer.trim_end_matches('/') == issuer.trim_end_matches('/'));
            if is_same {
                return Ok(Some(metadata));
            }
            mismatch.get_or_insert_with(|| self.mismatch(&issuer, &metadata.issuer, &url));
        }
        mismatch.map_or(Ok(None), Err)
    }

    fn mismatch(&self, expected: &str, found: &str, url: &Url) -> Error {
        let [expected, found, url] =
            [expected, found, url.as_str()].map(|text| self.service.shown(text));
        Error::new(format!("the issuer should be {expected}, but its metadata says {found}")).hint(
            format!(
                "if you trust {found}, set `oauth.auth_server_metadata_url` in the server's entry \
                 to {url}; or give it a token in an `Authorization` header"
            ),
        )
    }

    /// `None` if the document is not at this place.
    async fn fetch<T: DeserializeOwned>(&mut self, url: &Url) -> Result<Option<T>> {
        let place = self.service.shown(url.as_str());
        let at_place = |cause: &str| Error::new(format!("{place}: {cause}"));
        let answer = self.service.get(url).await.map_err(|fault| at_place(&fault.message))?;
        let cause = match answer.json() {
            Ok(document) if answer.is_success() => return Ok(Some(document)),
            Err(fault) if answer.is_success() && fault.is_data() => {
                format!("it is not OAuth metadata: {}", self.service.quoted(&fault.to_string()))
            }
            _ => self.service.refusal(&answer, "metadata"),
        };
        if answer.is_outage() {
            self.may_guess = false;
        }
        if answer.status != 404 {
            self.fault.get_or_insert_with(|| at_place(&cause));
        }
        Ok(None)
    }

    fn note_fault(&mut self, fault: Error) {
        self.fault = Some(fault);
        self.may_guess = false;
    }

    fn fault_or(&mut self, otherwise: &str) -> Error {
        self.fault.take().unwrap_or_else(|| Error::new(otherwise))
    }
}

/// These paths at the origin of `base`, each once.
fn places(base: &Url, paths: impl IntoIterator<Item = String>) -> Vec<Url> {
    let origin = base.origin().ascii_serialization();
    let mut places = Vec::new();
    for url in paths.into_iter().filter_map(|path| Url::parse(&format!("{origin}{path}")).ok()) {
        if !places.contains(&url) {
            places.push(url);
        }
    }
    places
}

/// Without the password and the query, which are no part of a server's name and may be secret.
fn bare_url(url: &Url) -> String {
    let path = if url.path() == "/" { "" } else { url.path() };
    format!("{}{path}", url.origin().ascii_serialization())
}
