//! The page on this machine to which the browser comes back.

use std::collections::HashMap;
use std::io;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::{Url, form_urlencoded};

use crate::base::error::{Error, Result};
use crate::opencode::{Major, OAuthSettings};

const MOST_REQUEST_BYTES: u64 = 32 << 10;
const LOOPBACK: &str = "127.0.0.1";
const ANY_PORT: u16 = 0;
const VERSION_1_PORT: u16 = 19876;

pub type Query = HashMap<String, String>;

/// The query of an address that the browser was sent to, if it answers the sign-in with this `state`.
pub fn answer_in(address: &str, state: &str) -> Option<Query> {
    let (_, query) = address.split_once('?')?;
    // A pasted address may come with quotes or a terminal's escapes around it.
    let query = query.split(['#', '"', '\'', '>', ' ', '\r', '\x1b']).next()?;
    let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    (query.get("state")? == state).then_some(query)
}

pub struct Callback {
    listener: TcpListener,
    /// A service compares the text, so the user's own spelling is kept.
    pub redirect_uri: String,
}

impl Callback {
    /// Listens where this version of OpenCode would, since a client that was registered for
    /// OpenCode is bound to that address.
    pub async fn listen(settings: &OAuthSettings, major: Major) -> Result<Self> {
        let port = settings.callback_port.map(u16::try_from).transpose();
        let port = port.map_err(|_| Error::new("the callback port in `oauth` is over 65535"))?;
        if let Some(redirect_uri) = &settings.redirect_uri {
            let listener = bind_for(redirect_uri, port.filter(|_| major == Major::V2)).await?;
            return Ok(Self { listener, redirect_uri: redirect_uri.clone() });
        }
        let listener = if port.is_none()
            && major == Major::V1
            && settings.client_id.is_some()
            && let Ok(usual) = bind(LOOPBACK, VERSION_1_PORT).await
        {
            usual
        } else {
            bind(LOOPBACK, port.unwrap_or(ANY_PORT)).await?
        };
        let address = listener.local_addr().map_err(|cause| Error::new(cause.to_string()))?;
        let path = if major == Major::V2 { "/callback" } else { "/mcp/oauth/callback" };
        Ok(Self { listener, redirect_uri: format!("http://{address}{path}") })
    }

    /// The query of the first visit that has this `state`. Browsers also open connections that
    /// they never use.
    pub async fn visit(&self, state: &str) -> io::Result<Query> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.push(serve(accepted?.0, state)),
                Some(visit) = visits.next() => if let Some(query) = visit {
                    return Ok(query);
                },
            }
        }
    }
}

/// `port` is where a tunnel delivers what the browser sends to `redirect_uri`.
async fn bind_for(redirect_uri: &str, port: Option<u16>) -> Result<TcpListener> {
    let url = Url::parse(redirect_uri).map_err(|cause| {
        Error::new(format!("the redirect URI in `oauth` is not valid: {cause}"))
    })?;
    let (host, url_port) = match url.host_str() {
        Some("[::1]") => ("::1", url.port_or_known_default()),
        Some("localhost" | LOOPBACK) => (LOOPBACK, url.port_or_known_default()),
        // The browser ends on another machine, and the user can paste that address.
        _ => (LOOPBACK, url.port()),
    };
    bind(host, port.or(url_port).unwrap_or(ANY_PORT)).await
}

async fn bind(host: &str, port: u16) -> Result<TcpListener> {
    TcpListener::bind((host, port)).await.map_err(|cause| {
        Error::new(format!("cannot listen for the browser on port {port}: {cause}"))
            .hint("close the program that has that port, or name another in the entry's `oauth`")
    })
}

async fn serve(mut stream: TcpStream, state: &str) -> Option<Query> {
    let mut lines = BufReader::new((&mut stream).take(MOST_REQUEST_BYTES)).lines();
    let request_line = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let answer = answer_in(request_line.split(' ').nth(1)?, state);
    let (status, page) = match answer {
        Some(_) => ("200 OK", "You can go back to the terminal."),
        None => ("404 Not Found", ""),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{page}",
        page.len()
    );
    let _ = stream.write_all(reply.as_bytes()).await;
    answer
}
