//! The mock over streamable HTTP, or over legacy SSE.

#[allow(dead_code)]
#[path = "../support/http.rs"]
mod http;

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use serde_json::json;

use crate::protocol::Mock;

pub fn listen(mock: &Mock) {
    let listener = TcpListener::bind(format!("127.0.0.1:{}", mock.value("port").unwrap_or("0")))
        .expect("a port");
    println!("{}", listener.local_addr().expect("an address").port());
    let events = &Mutex::new(None);
    std::thread::scope(|scope| {
        for stream in listener.incoming().map_while(Result::ok) {
            scope.spawn(move || answer(mock, stream, events));
        }
    });
}

fn answer(mock: &Mock, mut stream: TcpStream, events: &Mutex<Option<TcpStream>>) {
    let Some(request) = http::read(&stream) else { return };
    let authorization = request.headers.get("authorization");
    mock.log("http", json!({ "line": request.line, "authorization": authorization }));
    if mock.value("token").is_some_and(|token| authorization != Some(&format!("Bearer {token}"))) {
        return http::respond(&stream, 401);
    }
    let session = std::process::id().to_string();
    if mock.has("http")
        && request.body["method"] != "initialize"
        && request.headers.get("mcp-session-id") != Some(&session)
    {
        return http::respond(&stream, 400);
    }
    let is_request = request.body.get("id").is_some() && request.body.get("method").is_some();
    match (mock.has("sse"), request.line.split(' ').next()) {
        (false, Some("POST")) if request.body["method"] == "initialize" => mock.handle(&request.body, &|reply| {
let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json\r\nmcp-session-id: {session}");
let _ = write!(&stream, "{head}\r\n\r\n{reply:#}");
}),
(false, Some("POST")) if is_request => {
            http::open_events(&stream);
            mock.handle(&request.body, &|reply| http::send_event(&stream, &reply));
        }
        (false, Some("POST")) => {
            mock.handle(&request.body, &drop);
            http::respond(&stream, 202);
        }
        (true, Some("GET")) => {
            let mut current = events.lock().expect("lock");
            http::open_events(&stream);
            let _ = stream.write_all(b": hello\r\n\r\nevent: endpoint\r\ndata: /messages\r\n\r\n");
            *current = Some(stream);
        }
        (true, _) if request.line.contains("/messages") => {
            http::respond(&stream, 202);
            mock.handle(&request.body, &|reply| {
                events
                    .lock()
                    .expect("lock")
                    .iter()
                    .for_each(|events| http::send_event(events, &reply))
            });
        }
        _ => http::respond(&stream, 405),
    }
}
