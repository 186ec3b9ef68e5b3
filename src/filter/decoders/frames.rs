//! What parent and child say to each other. Both are the same program, so it has no version.

use std::io::{self, Read, Write};
use std::time::Duration;

use postcard::ser_flavors::Size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::mail::{Job, MAX_MESSAGE_BYTES, Report};

/// Text may treble when it is decoded.
const MAX_FRAME_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub job: Job,
    pub cpu_left: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub report: Report,
    pub cpu_left: Duration,
    /// It holds more memory than an idle process should.
    pub has_grown: bool,
}

pub fn send(to: &mut impl Write, value: impl Serialize) -> io::Result<()> {
    // A buffer that grew as it went would hold a large file twice.
    let length = postcard::serialize_with_flavor(&value, Size::default());
    let length: usize = length.map_err(io::Error::other)?;
    let mut frame = vec![0; 4 + length];
    frame[..4].copy_from_slice(&(length as u32).to_ne_bytes());
    postcard::to_slice(&value, &mut frame[4..]).map_err(io::Error::other)?;
    drop(value);
    to.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = u32::from_ne_bytes(length) as usize;
    if length > MAX_FRAME_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut frame = vec![0; length];
    from.read_exact(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}
