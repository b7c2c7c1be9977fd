//! The bytes of one request and its answer, as libcurl asks for them and hands them over.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::os::fd::{IntoRawFd, RawFd};
use std::time::{Duration, Instant};

use bytes::Bytes;
use curl::easy::{Handler, ReadError, SeekResult, WriteError};
use socket2::Socket;

use crate::Progress;

/// With megabytes waiting in the kernel, an upload that is slow but moving would look stalled.
const MOST_UNSENT_BYTES: u32 = 64 << 10;

trait Rewindable: Read + Seek {}
impl<T: Read + Seek> Rewindable for T {}

/// What a request sends.
pub struct Body {
    source: Box<dyn Rewindable>,
    /// Unknown for a pipe.
    pub(super) length: Option<u64>,
    position: u64,
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self { length: Some(bytes.len() as u64), source: Box::new(Cursor::new(bytes)), position: 0 }
    }
}

impl Default for Body {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl Body {
    /// The rest of `file`.
    pub fn of_file(mut file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let length = match metadata.is_file() {
            true => Some(metadata.len().saturating_sub(file.stream_position()?)),
            false => None,
        };
        Ok(Self { source: Box::new(file), length, position: 0 })
    }

    /// False for a pipe that has been read from.
    pub(super) fn rewind(&mut self) -> bool {
        let back = SeekFrom::Current(-self.position.cast_signed());
        if self.position > 0 && self.source.seek(back).is_err() {
            return false;
        }
        self.position = 0;
        true
    }
}

pub(super) struct Exchange {
    pub(super) body: Body,
    /// Takes a successful answer in the place of `answer`, until it has had a byte.
    pub(super) sink: Option<Box<dyn Write>>,
    pub(super) has_used_sink: bool,
    pub(super) answer: Vec<u8>,
    pub(super) retry_after: Option<Duration>,
    /// The last status line, less the protocol.
    pub(super) status: String,
    /// Why `body` or `sink` stopped the exchange.
    pub(super) own_error: Option<io::Error>,
    pub(super) progress: Progress,
    patience: Duration,
    bytes_moved: f64,
    last_moved: Instant,
}

impl Exchange {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            body: Body::default(),
            sink: None,
            has_used_sink: false,
            answer: Vec::new(),
            retry_after: None,
            status: String::new(),
            own_error: None,
            progress: Box::new(|_, _| ()),
            patience,
            bytes_moved: 0.0,
            last_moved: Instant::now(),
        }
    }
}

impl Handler for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ReadError> {
        let read = self.body.source.read(buffer).map_err(|error| {
            self.own_error = Some(error);
            ReadError::Abort
        })?;
        self.body.position += read as u64;
        self.last_moved = Instant::now();
        Ok(read)
    }

    /// libcurl starts again by itself if a connection that it kept turns out to be closed.
    fn seek(&mut self, to: SeekFrom) -> SeekResult {
        if to == SeekFrom::Start(0) && self.body.rewind() {
            SeekResult::Ok
        } else {
            SeekResult::Fail
        }
    }

    fn header(&mut self, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        if let Some((_, status)) = line.strip_prefix("HTTP/").and_then(|rest| rest.split_once(' '))
        {
            self.status = status.trim().to_owned();
        } else if let Some((name, value)) = line.split_once(':')
            && name.eq_ignore_ascii_case("retry-after")
        {
            self.retry_after = value.trim().parse().ok().map(Duration::from_secs);
        }
        true
    }

    fn write(&mut self, bytes: &[u8]) -> Result<usize, WriteError> {
        match self.sink.as_mut().filter(|_| self.status.starts_with('2')) {
            None => self.answer.extend_from_slice(bytes),
            Some(sink) => {
                self.has_used_sink = true;
                if let Err(error) = sink.write_all(bytes) {
                    self.own_error = Some(error);
                    return Ok(0);
                }
            }
        }
        self.last_moved = Instant::now();
        Ok(bytes.len())
    }

    fn progress(&mut self, to_receive: f64, received: f64, to_send: f64, sent: f64) -> bool {
        if received + sent != self.bytes_moved {
            (self.bytes_moved, self.last_moved) = (received + sent, Instant::now());
            (self.progress)(self.bytes_moved as u64, (to_receive + to_send) as u64);
        }
        self.last_moved.elapsed() < self.patience
    }

    fn open_socket(&mut self, family: i32, kind: i32, protocol: i32) -> Option<RawFd> {
        let socket = Socket::new(family.into(), kind.into(), Some(protocol.into())).ok()?;
        let _ = socket.set_tcp_notsent_lowat(MOST_UNSENT_BYTES);
        Some(socket.into_raw_fd())
    }
}
