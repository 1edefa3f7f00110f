//! Just enough HTTP for loopback: one request a connection.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

/// By name in lower case.
pub type Headers = HashMap<String, String>;

pub struct Request {
    /// Such as `POST /mcp HTTP/1.1`.
    pub line: String,
    pub headers: Headers,
    pub body: Value,
}

pub fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let (line, headers) = read_head(&mut reader)?;
    let body = read_sized(&mut reader, &headers)?;
    Some(Request { line, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

/// The first line of a request or a reply, and its headers.
pub fn read_head(reader: &mut impl BufRead) -> Option<(String, Headers)> {
    let mut head = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = head.next()?;
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    Some((line, head.filter_map(header).collect()))
}

pub fn read_sized(reader: &mut impl Read, headers: &Headers) -> Option<Vec<u8>> {
    let length = headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some(body)
}

pub fn read_chunks(reader: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let size = u64::from_str_radix(&reader.lines().next()?.ok()?, 16).ok()?;
        if size == 0 {
            return Some(body);
        }
        reader.take(size).read_to_end(&mut body).ok()?;
        reader.lines().next()?.ok()?;
    }
}

pub fn respond(mut stream: &TcpStream, status: u16) {
    let _ = write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
}

pub fn open_events(mut stream: &TcpStream) {
    let _ = write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n"
    );
}

pub fn send_event(mut stream: &TcpStream, data: &dyn std::fmt::Display) {
    let _ = stream.write_all(format!("data: {data}\n\n").as_bytes());
}
