//! Packets over a socket, with as few system calls as the protocol allows.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::protocol::{Packet, ProtocolError, Reply};
use crate::gateways::listener::Stream;

const READ_BYTES: usize = 32 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    #[error("the client was silent for {0:?}")]
    Silent(Duration),
}

pub struct Connection {
    stream: Stream,
    input: BytesMut,
    output: Vec<u8>,
    /// Data has come in since we last sent any.
    owes_acknowledgement: bool,
}

impl Connection {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            input: BytesMut::new(),
            output: Vec::new(),
            owes_acknowledgement: false,
        }
    }

    pub fn next_buffered(&mut self) -> Result<Option<Packet>, ProtocolError> {
        Packet::take(&mut self.input)
    }

    /// Waits for more data. `false` if the client has hung up. Safe to cancel.
    pub async fn fill(&mut self, patience: Duration) -> Result<bool, ConnectionError> {
        if self.owes_acknowledgement {
            self.acknowledge()?;
        }
        if self.input.capacity() - self.input.len() < READ_BYTES / 2 {
            self.input.reserve(READ_BYTES);
        }
        let read = timeout(patience, self.stream.read_buf(&mut self.input)).await;
        self.owes_acknowledgement = true;
        Ok(read.map_err(|_| ConnectionError::Silent(patience))?? > 0)
    }

    /// Postfix holds back its next small write until the last is acknowledged (Nagle's algorithm),
    /// and with no reply to carry that, Linux would wait 40 ms. The option does not last.
    fn acknowledge(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Stream::Left(tcp) = &self.stream {
            tcp.set_quickack(true)?;
        }
        Ok(())
    }

    pub fn queue(&mut self, reply: Reply) {
        reply.write(&mut self.output);
    }

    /// Sends the queued replies in one write.
    pub async fn flush(&mut self, patience: Duration) -> Result<(), ConnectionError> {
        if !self.output.is_empty() {
            let written = timeout(patience, self.stream.write_all(&self.output)).await;
            written.map_err(|_| ConnectionError::Silent(patience))??;
            self.output.clear();
            self.owes_acknowledgement = false;
        }
        Ok(())
    }
}
