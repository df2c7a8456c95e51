//! An address in front of PostgreSQL, which a test can point elsewhere or freeze.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

struct State {
    target: u16,
    clients: Vec<TcpStream>,
    /// For requests and for answers. They are shared by the connections since the last thaw.
    is_frozen: [Arc<AtomicBool>; 2],
}

impl Relay {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { target, clients: Vec::new(), is_frozen: Default::default() };
        let relay =
            Self { port: listener.local_addr().unwrap().port(), state: Arc::new(state.into()) };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = state.lock().unwrap();
                let Ok(server) = TcpStream::connect(("127.0.0.1", state.target)) else { continue };
                let directions = [(&client, &server), (&server, &client)];
                for ((from, to), is_frozen) in directions.into_iter().zip(state.is_frozen.clone()) {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || pump(from, to, &is_frozen));
                }
                state.clients.push(client);
            }
        });
        relay
    }

    /// Breaks the open connections, and sends new ones to another server.
    pub fn switch_to(&self, target: u16) {
        let mut state = self.state.lock().unwrap();
        state.target = target;
        state.clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    /// From now on packets are acknowledged, and nothing is passed on.
    pub fn freeze(&self) {
        self.state.lock().unwrap().is_frozen.iter().for_each(|it| it.store(true, Ordering::SeqCst));
    }

    /// As [`Relay::freeze`], but requests still reach the server.
    pub fn withhold_answers(&self) {
        self.state.lock().unwrap().is_frozen[1].store(true, Ordering::SeqCst);
    }

    /// New connections work again. The frozen ones stay silent for good.
    pub fn thaw(&self) {
        self.state.lock().unwrap().is_frozen = Default::default();
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, is_frozen: &AtomicBool) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(read @ 1..) = from.read(&mut buffer)
        && (is_frozen.load(Ordering::SeqCst) || to.write_all(&buffer[..read]).is_ok())
    {}
    let _ = to.shutdown(Shutdown::Both);
}
