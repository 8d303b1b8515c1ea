//! A TCP proxy in front of a test's own server, which spoils the requests that a rule picks.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The connection ends, and the server never sees the request.
    Cut,
    /// The server acts on the request, and the connection ends in place of its answer.
    LoseAnswer,
    /// Nothing happens until the client gives up.
    Hang,
    /// The proxy answers in HTTP with this status.
    Status(u16),
}

/// Gets the first bytes of each request, in lower case.
type Rule = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

pub struct Proxy {
    pub port: u16,
    rule: Arc<Mutex<Rule>>,
}

/// What the two directions of a connection share.
#[derive(Default)]
struct Exchange {
    /// The client has begun a request that the server has not begun to answer.
    asking: AtomicBool,
    doomed: AtomicBool,
}

impl Proxy {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| None)));
        let alive = Arc::downgrade(&rule);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(rule) = alive.upgrade() else { return };
                thread::spawn(move || relay(&client, server, &rule));
            }
        });
        Self { port, rule }
    }

    pub fn spoil(&self, rule: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn mend(&self) {
        self.spoil(|_| None);
    }
}

fn relay(client: &TcpStream, port: u16, rule: &Mutex<Rule>) -> io::Result<()> {
    let (server, exchange) = (TcpStream::connect(("127.0.0.1", port))?, Exchange::default());
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    thread::scope(|scope| {
        scope.spawn(|| {
            answers(&server, client, &exchange).ok();
            client.shutdown(Shutdown::Both).ok();
        });
        let outcome = requests(client, &server, &exchange, rule);
        server.shutdown(Shutdown::Both).ok();
        outcome
    })
}

fn requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    exchange: &Exchange,
    rule: &Mutex<Rule>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = client.read(&mut buffer)? {
        if !exchange.asking.swap(true, Ordering::SeqCst) {
            let start = String::from_utf8_lossy(&buffer[..length.min(2000)]).to_lowercase();
            let fault = rule.lock().unwrap()(&start);
            match fault {
                None => {}
                Some(Fault::LoseAnswer) => exchange.doomed.store(true, Ordering::SeqCst),
                Some(Fault::Cut) => return Ok(()),
                Some(Fault::Hang) => return io::copy(&mut client, &mut io::sink()).map(drop),
                Some(Fault::Status(code)) => {
                    let head = "Content-Length: 0\r\nConnection: close";
                    client
                        .write_all(format!("HTTP/1.1 {code} Fault\r\n{head}\r\n\r\n").as_bytes())?;
                    return io::copy(&mut client, &mut io::sink()).map(drop);
                }
            }
        }
        server.write_all(&buffer[..length])?;
    }
    Ok(())
}

fn answers(mut server: &TcpStream, mut client: &TcpStream, exchange: &Exchange) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    while let length @ 1.. = server.read(&mut buffer)? {
        if exchange.doomed.load(Ordering::SeqCst) {
            break;
        }
        exchange.asking.store(false, Ordering::SeqCst);
        client.write_all(&buffer[..length])?;
    }
    Ok(())
}
