//! A request on a bare socket of its own, which its sender may trickle, stall or abandon.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

/// Small, so that an answer that isn't read stays in the server.
const RECEIVE_BUFFER_BYTES: usize = 32 << 10;
/// As long as `HTTP/1.1 200`.
const STATUS_BYTES: usize = 12;

pub struct Request(TcpStream);

impl Request {
    /// Connects, and sends nothing. Each step may take as long as `patience`.
    pub fn connect(address: &str, patience: Duration) -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        socket.set_tcp_nodelay(true)?;
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(patience))?;
        socket.connect_timeout(&address.parse::<SocketAddr>().unwrap().into(), patience)?;
        Ok(Self(socket.into()))
    }

    pub fn wait_up_to(&mut self, patience: Duration) -> io::Result<&mut Self> {
        self.0.set_read_timeout(Some(patience))?;
        Ok(self)
    }

    /// The route is a method and a path, as in `GET /graph`.
    pub fn send_head(&mut self, route: &str, key: &str, body_bytes: usize) -> io::Result<()> {
        self.send(&format!(
            "{route} HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {key}\r\n\
             Content-Length: {body_bytes}\r\nConnection: close\r\n\r\n"
        ))
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes())
    }

    /// Waits for the status, and leaves the answer unread.
    pub fn status(&self) -> io::Result<u16> {
        let mut start = [0; STATUS_BYTES];
        self.0.peek(&mut start)?;
        let status = str::from_utf8(&start[STATUS_BYTES - 3..]).ok();
        status.and_then(|status| status.parse().ok()).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// Fails with `WouldBlock` if there is no answer yet.
    pub fn status_so_far(&self) -> io::Result<u16> {
        self.0.set_nonblocking(true)?;
        self.status()
    }

    /// Reads the whole answer, and returns its status.
    pub fn finish(&mut self) -> io::Result<u16> {
        let status = self.status()?;
        // A server that refuses a body may reset the connection after its answer.
        match io::copy(&mut self.0, &mut io::sink()) {
            Err(error) if status < 300 => Err(error),
            _ => Ok(status),
        }
    }

    /// Reads a stream until the word comes, and returns its status.
    pub fn read_until(&mut self, word: &str) -> io::Result<u16> {
        let (status, mut buffer, mut kept) = (self.status()?, vec![0; 64 << 10], 0);
        if status != 200 {
            return Ok(status);
        }
        loop {
            let filled = match self.0.read(&mut buffer[kept..])? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => kept + read,
            };
            if memchr::memmem::find(&buffer[..filled], word.as_bytes()).is_some() {
                return Ok(status);
            }
            kept = filled.min(word.len());
            buffer.copy_within(filled - kept..filled, 0);
        }
    }
}
