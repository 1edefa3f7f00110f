//! Our stdin and stdout, served by the event loop where the system allows it.
//!
//! Otherwise each read and write is handed to another thread, which doubles what we add to a call.
//! rmcp avoids that for pipes, but OpenCode and Node give a child sockets.

use tokio::io::{AsyncRead, AsyncWrite};

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub fn streams() -> (Input, Output) {
    let (input, output) = rmcp::transport::stdio_pipes();
    let input: Input = match as_socket(&std::io::stdin()) {
        Some(socket) => Box::new(socket),
        None => Box::new(input),
    };
    let output: Output = match as_socket(&std::io::stdout()) {
        Some(socket) => Box::new(socket),
        None => Box::new(output),
    };
    (input, output)
}

#[cfg(unix)]
fn as_socket(stream: &impl std::os::fd::AsFd) -> Option<tokio::net::UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned().ok()?);
    // A pipe, a file or a terminal has no address.
    socket.local_addr().ok()?;
    socket.set_nonblocking(true).ok()?;
    tokio::net::UnixStream::from_std(socket).ok()
}

#[cfg(not(unix))]
fn as_socket<T>(_: &T) -> Option<tokio::net::TcpStream> {
    None
}
