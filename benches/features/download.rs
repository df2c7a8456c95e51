//! Reads a response without parsing it.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// A response that is only counted, so that the reader isn't what is timed.
pub struct Download(TcpStream);

impl Download {
    pub fn start(api: &Api, path: &str) -> Self {
        let mut socket = TcpStream::connect(&api.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        Self(socket)
    }

    /// Reads until `word` has come this many times.
    pub fn count(&mut self, word: &str, times: usize) {
        let (mut buffer, mut kept, mut found) =
            (vec![0; if times > 100 { 1 << 20 } else { 4096 }], 0, 0);
        while found < times {
            let read = self.0.read(&mut buffer[kept..]).unwrap();
            assert!(read > 0, "{found} of {times} came");
            let filled = kept + read;
            found += memchr::memmem::find_iter(&buffer[..filled], word).count();
            kept = filled.min(word.len() - 1);
            buffer.copy_within(filled - kept..filled, 0);
        }
    }
}
