//! Sends the test string through the milter, as a mail server would.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::running::RESTART;
use super::{Report, Topic};
use crate::filter::Verdict;
use crate::settings::{Listen, Settings};
use crate::signals::TEST_STRING;

/// Protocol 6, every action, and no step that may go unanswered.
const OFFER: [u32; 3] = [6, 0x1ff, 0];
const LONGEST_REPLY: usize = 1 << 16;
/// Added to a message's deadline.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn check(settings: &Settings, report: &mut Report) {
    let listen = &settings.milter.listen;
    match ask(listen, settings.limits.deadline() + PATIENCE) {
        Ok(Verdict::Phishing) => {
            report.ok(Topic::Milter, format!("{listen} caught the test message"));
        }
        Ok(verdict) => {
            let text = format!("the test message came back {verdict}");
            report.fault(Topic::Milter, text, "phishweir log gives the cause");
        }
        Err(error) => {
            let text = format!("{listen} did not judge the test message: {error:#}");
            let fix = format!("if milter.listen has changed: {RESTART}");
            report.fault(Topic::Milter, text, fix);
        }
    }
}

fn ask(listen: &Listen, patience: Duration) -> anyhow::Result<Verdict> {
    match listen {
        Listen::Tcp(address) => {
            let mut address = *address;
            if address.ip().is_unspecified() && address.is_ipv4() {
                address.set_ip(Ipv4Addr::LOCALHOST.into());
            }
            let stream = TcpStream::connect_timeout(&address, patience)?;
            stream.set_read_timeout(Some(patience))?;
            converse(stream)
        }
        Listen::Unix(path) => {
            let stream = UnixStream::connect(path)?;
            stream.set_read_timeout(Some(patience))?;
            converse(stream)
        }
    }
}

/// A client with no address is in none of the settings' networks, and mail for the postmaster is
/// tagged whatever the actions are.
fn converse(mut stream: impl Read + Write) -> anyhow::Result<Verdict> {
    let body = format!("This is a test.\r\n{TEST_STRING}\r\n");
    let offer = OFFER.map(u32::to_be_bytes);
    for (letter, data, expected) in [
        (b'O', offer.as_flattened(), b'O'),
        (b'C', b"unknown\0U", b'c'),
        (b'M', b"<>\0", b'c'),
        (b'R', b"<postmaster>\0", b'c'),
        (b'L', b"From\0doctor@phishweir.invalid\0", b'c'),
        (b'L', b"Subject\0Test by phishweir doctor\0", b'c'),
        (b'B', body.as_bytes(), b'c'),
    ] {
        send(&mut stream, letter, data)?;
        let reply = receive(&mut stream)?;
        ensure!(reply[0] == expected, "it refused a step");
    }
    send(&mut stream, b'E', b"")?;
    let mut verdict = None;
    loop {
        match receive(&mut stream)?.as_slice() {
            [b'i', _, _, _, _, header @ ..] => {
                if let Some(value) = header.strip_prefix(b"X-Phishweir-Verdict\0") {
                    verdict = str::from_utf8(value)?
                        .trim_matches([' ', '\0'])
                        .parse()
                        .ok();
                }
            }
            // A banner, or a tag in the subject.
            [b'b' | b'm', ..] => {}
            [b'c'] => return verdict.context("it added no verdict"),
            _ => bail!("it did not accept it"),
        }
    }
}

fn send(stream: &mut impl Write, letter: u8, data: &[u8]) -> std::io::Result<()> {
    let length = (data.len() as u32 + 1).to_be_bytes();
    stream.write_all(&[&length[..], &[letter], data].concat())
}

/// Never empty.
fn receive(stream: &mut impl Read) -> anyhow::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).context("no answer")?;
    let length = u32::from_be_bytes(length) as usize;
    ensure!((1..=LONGEST_REPLY).contains(&length), "that is no milter");
    let mut reply = vec![0; length];
    stream.read_exact(&mut reply)?;
    Ok(reply)
}
