//! The milter protocol's packets: a 32-bit length, a letter, then data. Names in capitals are
//! those of Sendmail's `libmilter/mfdef.h`.

use std::net::IpAddr;

use bytes::{Buf, BufMut, BytesMut};

/// Mail servers send at most 64 KiB unless asked for more; `SMFIP_MDS_1M` is the protocol's limit.
const MAX_PACKET_BYTES: usize = 1 << 20;
/// `MILTER_CHUNK_SIZE`: the most of a body that a packet of ours may hold.
const CHUNK_BYTES: usize = 65_535;
const OLDEST_VERSION: u32 = 2;
const NEWEST_VERSION: u32 = 6;

const SMFIF_ADDHDRS: u32 = 0x1;
const SMFIF_CHGBODY: u32 = 0x2;
const SMFIF_CHGHDRS: u32 = 0x10;
const SMFIF_SETSYMLIST: u32 = 0x100;

const SMFIP_NOEOH: u32 = 0x40;
const SMFIP_NOUNKNOWN: u32 = 0x100;
const SMFIP_NODATA: u32 = 0x200;
const SMFIP_HDR_LEADSPC: u32 = 0x10_0000;
/// The `SMFIP_NR_*` flag that spares us the reply to each command.
const NO_REPLY: [(u8, u32); 9] = [
    (b'L', 0x80),
    (b'C', 0x1000),
    (b'H', 0x2000),
    (b'M', 0x4000),
    (b'R', 0x8000),
    (b'T', 0x1_0000),
    (b'U', 0x2_0000),
    (b'N', 0x4_0000),
    (b'B', 0x8_0000),
];

pub const LOGIN_MACRO: &str = "auth_authen";
pub const QUEUE_ID_MACRO: &str = "i";
/// Asked for by name, at `SMFIM_ENVFROM` and `SMFIM_EOM`, in case the server's lists omit them.
const WANTED_MACROS: [(u32, &str); 2] = [(2, "{auth_authen}"), (5, "i")];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ProtocolError {
    #[error("a packet claims {0} bytes, so the client is not speaking the milter protocol")]
    Length(usize),
    #[error("command {:?} is unknown, malformed or out of turn", char::from(*.0))]
    Command(u8),
    #[error(
        "the mail server must offer milter protocol 2 or later, and let us edit headers, and for a banner the body"
    )]
    Offer,
}

#[derive(Debug, PartialEq)]
pub struct Packet {
    pub letter: u8,
    data: BytesMut,
}

impl Packet {
    /// Takes the first packet out of `buffer`, if all of it is there.
    pub fn take(buffer: &mut BytesMut) -> Result<Option<Self>, ProtocolError> {
        let Some(length) = buffer.first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*length) as usize;
        if !(1..=MAX_PACKET_BYTES).contains(&length) {
            return Err(ProtocolError::Length(length));
        }
        if buffer.len() < 4 + length {
            return Ok(None);
        }
        buffer.advance(4);
        Ok(Some(Self {
            letter: buffer.get_u8(),
            data: buffer.split_to(length - 1),
        }))
    }

    pub fn command(&self) -> Result<Command<'_>, ProtocolError> {
        let malformed = ProtocolError::Command(self.letter);
        let (first, rest) = split_string(&self.data);
        Ok(match self.letter {
            b'O' => Command::Negotiate(Options::read(&self.data).ok_or(malformed)?),
            b'D' => Command::Macros(Macros(self.data.get(1..).ok_or(malformed)?)),
            b'C' => Command::Connect(Peer::read(rest)),
            b'H' => Command::Helo(first),
            b'M' => Command::Mail(first),
            b'R' => Command::Recipient(first),
            b'L' => Command::Header(first, split_string(rest).0),
            b'B' => Command::Body(&self.data),
            b'E' => Command::End(&self.data),
            b'T' | b'N' | b'U' => Command::Unneeded,
            b'A' => Command::Abort,
            b'K' => Command::NextClient,
            b'Q' => Command::Quit,
            _ => return Err(malformed),
        })
    }
}

/// The bytes before the first NUL, and those after it.
fn split_string(data: &[u8]) -> (&[u8], &[u8]) {
    match memchr::memchr(0, data) {
        Some(end) => (&data[..end], &data[end + 1..]),
        None => (data, &[]),
    }
}

pub enum Command<'a> {
    Negotiate(Options),
    Macros(Macros<'a>),
    Connect(Peer),
    Helo(&'a [u8]),
    Mail(&'a [u8]),
    Recipient(&'a [u8]),
    /// A name and a value.
    Header(&'a [u8], &'a [u8]),
    Body(&'a [u8]),
    /// The end of the message, perhaps with the last of its body.
    End(&'a [u8]),
    /// A step that we decline where the server lets us.
    Unneeded,
    Abort,
    /// Sendmail keeps the connection for another SMTP client.
    NextClient,
    Quit,
}

pub struct Macros<'a>(&'a [u8]);

impl<'a> Macros<'a> {
    pub fn get(&self, wanted: &str) -> Option<&'a [u8]> {
        let mut strings = self.0.split(|&byte| byte == 0);
        loop {
            let (name, value) = (strings.next()?, strings.next()?);
            let bare = name.strip_prefix(b"{").and_then(|it| it.strip_suffix(b"}"));
            if bare.unwrap_or(name) == wanted.as_bytes() && !value.is_empty() {
                return Some(value);
            }
        }
    }
}

/// The SMTP client.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peer {
    pub address: Option<IpAddr>,
    port: u16,
}

impl Peer {
    fn read(data: &[u8]) -> Self {
        let [b'4' | b'6', high, low, address @ ..] = data else {
            return Self::default();
        };
        let text = String::from_utf8_lossy(split_string(address).0);
        let address = text.trim_start_matches("IPv6:").parse().ok();
        Self {
            address: address.map(|address: IpAddr| address.to_canonical()),
            port: u16::from_be_bytes([*high, *low]),
        }
    }

    /// The `sendmail` command appears as localhost, port 0.
    pub fn is_local_submission(self) -> bool {
        self.port == 0 && self.address.is_some_and(|address| address.is_loopback())
    }
}

/// What the server offers, or what was agreed.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    version: u32,
    actions: u32,
    steps: u32,
}

impl Options {
    fn read(mut data: &[u8]) -> Option<Self> {
        Some(Self {
            version: data.try_get_u32().ok()?,
            actions: data.try_get_u32().ok()?,
            steps: data.try_get_u32().ok()?,
        })
    }

    /// Chooses from an offer so that a message needs one reply, at its end.
    pub fn agree(self, answer_recipients: bool, edit_body: bool) -> Result<Self, ProtocolError> {
        let needed = SMFIF_ADDHDRS | SMFIF_CHGHDRS | if edit_body { SMFIF_CHGBODY } else { 0 };
        if self.version < OLDEST_VERSION || self.actions & needed != needed {
            return Err(ProtocolError::Offer);
        }
        let silences = NO_REPLY
            .iter()
            .filter(|(letter, _)| !(answer_recipients && *letter == b'R'))
            .fold(0, |all, (_, flag)| all | flag);
        let wanted = SMFIP_NOEOH | SMFIP_NOUNKNOWN | SMFIP_NODATA | SMFIP_HDR_LEADSPC | silences;
        Ok(Self {
            version: self.version.min(NEWEST_VERSION),
            actions: self.actions & (needed | SMFIF_SETSYMLIST),
            steps: self.steps & wanted,
        })
    }

    /// Whether the server waits for our word after this step of a message.
    pub fn awaits_reply(self, letter: u8) -> bool {
        let mut steps = NO_REPLY.iter();
        steps.any(|&(step, flag)| step == letter && self.steps & flag == 0)
    }

    /// Whether header values include the white space after the colon, in both directions.
    pub fn keeps_leading_space(self) -> bool {
        self.steps & SMFIP_HDR_LEADSPC != 0
    }
}

pub enum Reply<'a> {
    Negotiate(Options),
    Continue,
    /// Tells the sender that the message was accepted, and drops it.
    Discard,
    /// An SMTP reply, with its codes.
    Refuse(&'a str),
    /// A name and a value, put above all other headers.
    PrependHeader(&'a [u8], &'a [u8]),
    /// Replaces the header at this position among those of its name, counted from 1.
    ChangeHeader(u32, &'a [u8], &'a [u8]),
    DeleteHeader(u32, &'a [u8]),
    /// With CRLF. A long one takes several packets.
    ReplaceBody(&'a [u8]),
}

impl Reply<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        if let Self::ReplaceBody(body) = *self
            && body.len() > CHUNK_BYTES
        {
            return body
                .chunks(CHUNK_BYTES)
                .for_each(|chunk| Self::ReplaceBody(chunk).write(out));
        }
        let start = out.len();
        out.put_u32(0);
        let mut put = |letter: &[u8], numbers: &[u32], strings: &[&[u8]]| {
            out.extend(letter);
            out.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
            for string in strings {
                out.extend(*string);
                out.push(0);
            }
        };
        match *self {
            Self::Negotiate(agreed) => {
                put(b"O", &[agreed.version, agreed.actions, agreed.steps], &[]);
                if agreed.actions & SMFIF_SETSYMLIST != 0 {
                    for (stage, names) in WANTED_MACROS {
                        put(b"", &[stage], &[names.as_bytes()]);
                    }
                }
            }
            Self::Continue => put(b"c", &[], &[]),
            Self::Discard => put(b"d", &[], &[]),
            Self::Refuse(text) => put(b"y", &[], &[text.as_bytes()]),
            Self::PrependHeader(name, value) => put(b"i", &[0], &[name, value]),
            Self::ChangeHeader(index, name, value) => put(b"m", &[index], &[name, value]),
            Self::DeleteHeader(index, name) => put(b"m", &[index], &[name, b""]),
            Self::ReplaceBody(body) => {
                put(b"b", &[], &[]);
                put(body, &[], &[]);
            }
        }
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}
