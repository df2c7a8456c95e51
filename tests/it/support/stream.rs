use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::{Api, PATIENCE};

/// Small, so that a reader that stops soon holds up the server's writes.
const RECEIVE_BUFFER_BYTES: usize = 64 << 10;

/// An event stream on a bare socket: it takes bytes only while a test asks for frames.
pub struct Stream {
    /// The status line and headers, in lower case.
    pub head: String,
    /// The latest `id:` of a whole frame.
    pub last_id: Option<String>,
    body: BufReader<io::Take<Body>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub id: Option<String>,
    pub event: Option<String>,
    pub data: Option<String>,
    pub retry: Option<String>,
    pub comment: Option<String>,
}

impl Frame {
    pub fn is_marker(&self) -> bool {
        self.id.is_some() && (self.data.is_none() || self.event.as_deref() == Some("progress"))
    }

    /// The data of a real event.
    pub fn json(&self) -> Option<Value> {
        let data = self.data.as_ref().filter(|_| self.id.is_some() && !self.is_marker())?;
        Some(serde_json::from_str(data).unwrap())
    }
}

impl Stream {
    /// Fails with the status, or with 0 if there is no answer.
    pub fn open(api: &Api, path: &str) -> Result<Self, u16> {
        Self::open_with(api, path, "HTTP/1.1")
    }

    pub fn open_with(api: &Api, path: &str, version: &str) -> Result<Self, u16> {
        let stream = Self::request(api, path, version).map_err(|_| 0u16)?;
        match stream.head.split(' ').nth(1).and_then(|status| status.parse().ok()) {
            Some(200) => Ok(stream),
            status => Err(status.unwrap_or(0)),
        }
    }

    fn request(api: &Api, path: &str, version: &str) -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.connect(&api.address.parse::<SocketAddr>().unwrap().into())?;
        let mut socket = BufReader::new(TcpStream::from(socket));
        let headers: String =
            api.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request =
            format!("GET {}{path} {version}\r\nHost: {}\r\n{headers}\r\n", api.prefix, api.address);
        socket.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while socket.read_line(&mut head)? > 2 {}
        let head = head.to_lowercase();
        let chunk_left = head.contains("transfer-encoding: chunked").then_some(0);
        Ok(Self {
            head,
            last_id: None,
            body: BufReader::new(Body { socket, chunk_left, is_over: false }.take(u64::MAX)),
        })
    }

    /// Makes the connection seem to break after this many more bytes.
    pub fn cut_after(&mut self, bytes: usize) {
        self.body.get_mut().set_limit(bytes as u64);
    }

    /// `None` at the end. As in a browser, a frame that is cut short doesn't count.
    #[track_caller]
    pub fn try_frame(&mut self) -> Option<Frame> {
        let mut frame = Frame::default();
        loop {
            let mut line = Vec::new();
            match self.body.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    panic!("the stream is silent")
                }
                Ok(_) if line.pop() == Some(b'\n') => {}
                _ => return None,
            }
            let line = String::from_utf8(line).unwrap();
            assert!(!line.contains('\r'), "{line:?}");
            let Some((name, value)) = line.split_once(": ") else {
                assert_eq!(line, "");
                self.last_id = frame.id.clone().or(self.last_id.take());
                return Some(frame);
            };
            let field = match name {
                "id" => &mut frame.id,
                "event" => &mut frame.event,
                "data" => &mut frame.data,
                "retry" => &mut frame.retry,
                "" => &mut frame.comment,
                _ => panic!("unknown field in {line:?}"),
            };
            assert!(field.replace(value.into()).is_none(), "{name} is there twice");
        }
    }

    #[track_caller]
    pub fn frame(&mut self) -> Frame {
        self.try_frame().expect("the stream ended")
    }

    /// The next event, past any markers and comments.
    #[track_caller]
    pub fn event(&mut self) -> Value {
        self.events(1).remove(0)
    }

    #[track_caller]
    pub fn events(&mut self, count: usize) -> Vec<Value> {
        let (mut events, mut wait) = (Vec::new(), Wait::start());
        while events.len() < count {
            events.extend(wait.event_in(&self.frame()));
        }
        events
    }

    /// The events up to the next position marker.
    #[track_caller]
    pub fn until_marker(&mut self) -> Vec<Value> {
        self.events_until(Frame::is_marker)
    }

    /// The events up to and including the frame that `is_last` picks.
    #[track_caller]
    pub fn events_until(&mut self, is_last: impl Fn(&Frame) -> bool) -> Vec<Value> {
        let (mut events, mut wait) = (Vec::new(), Wait::start());
        loop {
            let frame = self.frame();
            events.extend(wait.event_in(&frame));
            if is_last(&frame) {
                return events;
            }
        }
    }

    /// Reads to a clean end, checks the last comment, and returns the events on the way.
    #[track_caller]
    pub fn ends_with(mut self, comment: &str) -> Vec<Value> {
        let (mut events, mut wait, mut last_comment) = (Vec::new(), Wait::start(), None);
        while let Some(frame) = self.try_frame() {
            events.extend(wait.event_in(&frame));
            last_comment = frame.comment;
        }
        assert_eq!(last_comment.as_deref(), Some(comment));
        assert!(self.body.get_ref().get_ref().is_over, "the connection was cut");
        events
    }
}

/// Ends a wait in which no event comes. Keep-alives stop the socket's own timeout from doing so.
struct Wait(Instant);

impl Wait {
    fn start() -> Self {
        Self(Instant::now())
    }

    #[track_caller]
    fn event_in(&mut self, frame: &Frame) -> Option<Value> {
        let event = frame.json().inspect(|_| *self = Self::start());
        assert!(self.0.elapsed() < PATIENCE, "the stream stays open, and no event comes");
        event
    }
}

/// Undoes the chunked encoding, if there is one.
struct Body {
    socket: BufReader<TcpStream>,
    chunk_left: Option<usize>,
    is_over: bool,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(left) = &mut self.chunk_left else { return self.socket.read(buffer) };
        while *left == 0 && !self.is_over {
            let mut line = String::new();
            self.socket.read_line(&mut line)?;
            if line != "\r\n" {
                let size = line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
                *left = usize::from_str_radix(size, 16).unwrap();
                self.is_over = *left == 0;
            }
        }
        let wanted = buffer.len().min(*left);
        let read = if wanted == 0 { 0 } else { self.socket.read(&mut buffer[..wanted])? };
        *left -= read;
        Ok(read)
    }
}
