//! Has rmcp's OAuth use our certificates and proxy settings.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::LOCATION;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};

use crate::mcp::catalog::Verbatim;
use crate::mcp::stateless::Members;
use crate::upstream::transport::http::MOST_REDIRECTS;

const MOST_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// It follows no redirect to another origin, since these requests carry secrets.
struct Client(reqwest::Client);

pub async fn manager(url: &str, http: reqwest::Client) -> Result<AuthorizationManager, AuthError> {
    AuthorizationManager::new_with_oauth_http_client(url, Arc::new(Client(http))).await
}

impl Client {
    async fn send(&self, mut request: reqwest::Request) -> reqwest::Result<reqwest::Response> {
        *request.timeout_mut() = Some(PATIENCE);
        for _ in 0..MOST_REDIRECTS {
            let Some(copy) = request.try_clone() else { break };
            let (response, url) = (self.0.execute(copy).await?, request.url());
            let target =
                response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            let is_moved = matches!(response.status().as_u16(), 307 | 308);
            match target.filter(|to| is_moved && to.origin() == url.origin()) {
                Some(target) => *request.url_mut() = target,
                None => return Ok(response),
            }
        }
        self.0.execute(request).await
    }
}

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = reqwest::Request::try_from(request.request)?;
            let mut response = self.send(request).await.map_err(reqwest::Error::without_url)?;
            let mut answer = http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) =
                (response.status(), response.headers().clone());
            while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
                answer.body_mut().extend(chunk);
                if answer.body().len() > MOST_BYTES {
                    return Err("its answer is over 1 MiB".into());
                }
            }
            Ok(answer.map(|body| with_whole_seconds(&body).unwrap_or(body)))
        })
    }
}

/// Some services give a token's `expires_in` as text or as a fraction, which rmcp refuses.
fn with_whole_seconds(body: &[u8]) -> Option<Vec<u8>> {
    let mut members: Members = serde_json::from_slice(body).ok()?;
    let lifetime = members.get_mut("expires_in")?;
    *lifetime = Verbatim::of(&(lifetime.text().trim_matches('"').parse::<f64>().ok()? as u64));
    serde_json::to_vec(&members).ok()
}
