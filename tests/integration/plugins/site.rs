//! A download site on loopback, with or without TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::servers::crypto;

pub struct Request {
    pub path: String,
    /// `localhost:<port>`
    pub host: String,
    pub token: Option<String>,
}

pub enum Answer {
    Whole(Vec<u8>),
    /// The connection ends half-way through the body.
    Half(Vec<u8>),
    Status(u16),
}

pub struct Site {
    pub host: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// `tls` is a folder with `server.crt` and `server.key`.
    pub fn start(
        tls: Option<&Path>,
        mut answer: impl FnMut(&Request) -> Answer + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = format!("localhost:{}", listener.local_addr().unwrap().port());
        let (paths, tls) = (Arc::<Mutex<Vec<String>>>::default(), tls.map(tls_settings));
        let log = paths.clone();
        std::thread::spawn(move || {
            let mut answer = |request: &Request| {
                log.lock().unwrap().push(request.path.clone());
                answer(request)
            };
            for stream in listener.incoming().flatten() {
                match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(session) => serve(StreamOwned::new(session, stream), &mut answer),
                    None => serve(stream, &mut answer),
                }
            }
        });
        Self { host, paths }
    }

    /// Of the requests so far.
    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}

fn tls_settings(folder: &Path) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(folder.join("server.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let builder = ServerConfig::builder_with_provider(crypto().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(builder.with_single_cert(vec![certificate], key).unwrap())
}

fn serve(mut stream: impl Read + Write, answer: &mut impl FnMut(&Request) -> Answer) {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let header = |start| head.iter().find_map(|line| line.strip_prefix(start).map(String::from));
    let (host, token) = (header("host: ").unwrap(), header("authorization: Bearer "));
    let (status, sent, body) = match answer(&Request { path: path.into(), host, token }) {
        Answer::Whole(body) => (200, body.len(), body),
        Answer::Half(body) => (200, body.len() / 2, body),
        Answer::Status(status) => (status, 0, Vec::new()),
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n");
    stream.write_all(&[head.as_bytes(), &body[..sent]].concat()).and_then(|()| stream.flush()).ok();
}
