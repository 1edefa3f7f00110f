//! The page on this machine to which the browser comes back.

use std::collections::HashMap;
use std::io;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

const MOST_REQUEST_BYTES: u64 = 32 << 10;

pub type Query = HashMap<String, String>;

pub struct Callback {
    listener: TcpListener,
    pub address: Url,
}

impl Callback {
    /// Port 0 in `address` takes any free one.
    pub async fn listen(mut address: Url) -> io::Result<Self> {
        let host = if address.host_str() == Some("[::1]") { "::1" } else { "127.0.0.1" };
        let listener =
            TcpListener::bind((host, address.port_or_known_default().unwrap_or(0))).await?;
        let _ = address.set_port(Some(listener.local_addr()?.port()));
        Ok(Self { listener, address })
    }

    /// The query of the first visit that has this `state`. Browsers also open connections that they never use.
    pub async fn visit(&self, state: &str) -> io::Result<Query> {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.push(self.answer(accepted?.0, state)),
                Some(visit) = visits.next() => if let Some(query) = visit {
                    return Ok(query);
                },
            }
        }
    }

    async fn answer(&self, mut stream: TcpStream, state: &str) -> Option<Query> {
        let mut lines = BufReader::new((&mut stream).take(MOST_REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let query: Query =
            self.address.join(first.split(' ').nth(1)?).ok()?.query_pairs().into_owned().collect();
        let is_ours = query.get("state").is_some_and(|own| own == state);
        let (status, page) = if is_ours {
            ("200 OK", "You can go back to the terminal.")
        } else {
            ("404 Not Found", "")
        };
        let reply = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{page}",
            page.len()
        );
        let _ = stream.write_all(reply.as_bytes()).await;
        is_ours.then_some(query)
    }
}
