//! The mail server's side of the milter protocol, for what a real one cannot be made to do.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::PATIENCE;
use super::daemon::Daemon;

/// The flag that lets a milter leave out its reply to each step.
const NO_REPLY: [(u8, u32); 8] = [
    (b'L', 0x80),
    (b'C', 0x1000),
    (b'H', 0x2000),
    (b'M', 0x4000),
    (b'R', 0x8000),
    (b'T', 0x1_0000),
    (b'N', 0x4_0000),
    (b'B', 0x8_0000),
];
const LEADING_SPACE: u32 = 0x10_0000;

pub fn packet(letter: u8, data: &[u8]) -> Vec<u8> {
    [&(data.len() as u32 + 1).to_be_bytes()[..], &[letter], data].concat()
}

pub struct MilterClient {
    pub stream: TcpStream,
    steps: u32,
    /// How many steps we have had to wait for a reply to.
    pub waits: usize,
}

impl MilterClient {
    /// Connected, with nothing said.
    pub fn open(daemon: &Daemon) -> Self {
        let stream = TcpStream::connect(&daemon.milter).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream,
            steps: 0,
            waits: 0,
        }
    }

    /// Like Postfix, with an SMTP client from outside.
    pub fn connect(daemon: &Daemon) -> Self {
        Self::connect_from(daemon, "192.0.2.1", 40_000)
    }

    pub fn connect_from(daemon: &Daemon, address: &str, port: u16) -> Self {
        let mut client = Self::open(daemon);
        client.negotiate(6, 0x1ff, 0x1f_ffff);
        client.introduce(address, port);
        client
    }

    pub fn negotiate(&mut self, version: u32, actions: u32, steps: u32) {
        self.tell(
            b'O',
            [version, actions, steps]
                .map(u32::to_be_bytes)
                .as_flattened(),
        );
        let (letter, data) = self.reply();
        let number = |at: usize| u32::from_be_bytes(*data[at..].first_chunk().unwrap());
        self.steps = number(8);
        let excess = (number(4) & !actions, self.steps & !steps);
        assert_eq!((letter, number(0), excess), (b'O', version, (0, 0)));
    }

    pub fn introduce(&mut self, address: &str, port: u16) {
        let family = if address.contains(':') {
            b"\x006"
        } else {
            b"\x004"
        };
        let peer = [
            &b"unknown"[..],
            family,
            &port.to_be_bytes(),
            address.as_bytes(),
            b"\0",
        ];
        self.step(b'C', &peer.concat());
        self.step(b'H', b"mail.sender.test\0");
    }

    pub fn define(&mut self, step: char, name: &str, value: &str) {
        self.tell(b'D', format!("{step}{name}\0{value}\0").as_bytes());
    }

    pub fn begin(&mut self, from: &str, to: &str) {
        self.step(b'M', format!("<{from}>\0SIZE=1\0").as_bytes());
        self.step(b'R', format!("<{to}>\0").as_bytes());
        self.step(b'T', b"");
    }

    pub fn content(&mut self, message: &[u8]) {
        let text = String::from_utf8_lossy(message).replace("\r\n", "\n");
        let (head, body) = text.split_once("\n\n").unwrap_or(("", &text));
        let mut headers: Vec<String> = Vec::new();
        for line in head.lines() {
            match headers.last_mut() {
                Some(last) if line.starts_with([' ', '\t']) => last.extend(["\n", line]),
                _ => headers.push(line.into()),
            }
        }
        let colon = if self.steps & LEADING_SPACE == 0 {
            ": "
        } else {
            ":"
        };
        for header in headers {
            self.step(b'L', (header.replacen(colon, "\0", 1) + "\0").as_bytes());
        }
        self.step(b'N', b"");
        for chunk in body.replace('\n', "\r\n").as_bytes().chunks(65_535) {
            self.step(b'B', chunk);
        }
    }

    pub fn end(&mut self) -> Answer {
        self.tell(b'E', b"");
        let mut answer = Answer::default();
        loop {
            let (letter, data) = self.reply();
            let text = |from| String::from_utf8_lossy(&data[from..data.len() - 1]).into_owned();
            if let b'c' | b'd' | b'y' = letter {
                answer.is_discarded = letter == b'd';
                answer.refusal = (letter == b'y').then(|| text(0));
                return answer;
            }
            let header = text(4);
            let (name, value) = header.split_once('\0').unwrap();
            let index = u32::from_be_bytes(*data.first_chunk().unwrap());
            match letter {
                b'i' => answer.added.push((name.into(), value.into())),
                b'm' => answer.changed.push((name.into(), index, value.into())),
                _ => panic!("unexpected reply {letter}"),
            }
        }
    }

    /// A whole message, from sam@sender.test to alice@example.test.
    pub fn send(&mut self, message: &[u8]) -> Answer {
        self.begin("sam@sender.test", "alice@example.test");
        self.content(message);
        self.end()
    }

    /// Sends a command that never has a reply.
    pub fn tell(&mut self, letter: u8, data: &[u8]) {
        self.stream.write_all(&packet(letter, data)).unwrap();
    }

    pub fn step(&mut self, letter: u8, data: &[u8]) {
        self.tell(letter, data);
        let (_, flag) = NO_REPLY.iter().find(|(step, _)| *step == letter).unwrap();
        if self.steps & flag == 0 {
            self.waits += 1;
            assert_eq!(self.reply(), (b'c', Vec::new()));
        }
    }

    /// Reads until the daemon hangs up.
    #[track_caller]
    pub fn expect_hang_up(mut self) {
        if let Err(error) = self.stream.read_to_end(&mut Vec::new()) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
    }

    fn reply(&mut self) -> (u8, Vec<u8>) {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length).unwrap();
        let mut data = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut data).unwrap();
        (data.remove(0), data)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    /// The SMTP reply, unless the message was accepted.
    pub refusal: Option<String>,
    pub is_discarded: bool,
    pub added: Vec<(String, String)>,
    /// A name, an index, and a value that is empty for a deletion.
    pub changed: Vec<(String, u32, String)>,
}

impl Answer {
    /// The unfolded value of the added `X-Phishweir-NAME`.
    #[track_caller]
    pub fn header(&self, name: &str) -> String {
        let name = format!("X-Phishweir-{name}");
        let Some((_, value)) = self.added.iter().find(|(added, _)| *added == name) else {
            panic!("no {name} in {self:?}");
        };
        value.trim().replace('\n', "")
    }

    #[track_caller]
    pub fn verdict(&self) -> String {
        self.header("Verdict")
    }
}
