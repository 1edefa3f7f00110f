//! Has rmcp's OAuth use our certificates and proxy settings.

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};

const MOST_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// It follows no redirect, since these requests carry secrets.
struct Client(reqwest::Client);

pub async fn manager(url: &str, http: reqwest::Client) -> Result<AuthorizationManager, AuthError> {
    AuthorizationManager::new_with_oauth_http_client(url, Arc::new(Client(http))).await
}

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request.request)?;
            *request.timeout_mut() = Some(PATIENCE);
            let mut response =
                self.0.execute(request).await.map_err(reqwest::Error::without_url)?;
            let mut answer = http::Response::new(Vec::new());
            (*answer.status_mut(), *answer.headers_mut()) =
                (response.status(), response.headers().clone());
            while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
                answer.body_mut().extend(chunk);
                if answer.body().len() > MOST_BYTES {
                    return Err("its answer is over 1 MiB".into());
                }
            }
            Ok(answer)
        })
    }
}
