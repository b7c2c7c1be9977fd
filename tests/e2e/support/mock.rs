//! A loopback server that plays a proxy, or a daemon that misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub(crate) struct Mock {
    pub(crate) address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

/// A request whose headers have been read.
pub(crate) struct Incoming {
    pub(crate) stream: BufReader<TcpStream>,
    /// The number of requests before it.
    pub(crate) number: usize,
    pub(crate) length: u64,
    pub(crate) route: String,
}

impl Incoming {
    pub(crate) fn read_body(&mut self) -> Vec<u8> {
        let mut body = Vec::new();
        let _ = self.stream.by_ref().take(self.length).read_to_end(&mut body);
        body
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) {
        let _ = self.stream.get_mut().write_all(bytes);
    }
}

pub(crate) fn response(status: &str, body: &str) -> Vec<u8> {
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .into()
}

impl Mock {
    /// Takes one request on each connection, one at a time.
    pub(crate) fn serving(mut serve: impl FnMut(Incoming) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let lines = stream.by_ref().lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                let route =
                    head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().into();
                requests.lock().unwrap().extend(head.into_iter().next());
                serve(Incoming { stream, number, length: length.unwrap_or(0), route });
            }
        });
        mock
    }

    pub(crate) fn answering(answer: Vec<u8>) -> Self {
        Self::serving(move |mut request| {
            request.read_body();
            request.send(&answer);
        })
    }

    /// The first line of each request so far.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
