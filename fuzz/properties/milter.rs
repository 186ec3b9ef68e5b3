//! The milter codec. An input is what a mail server sends.

use bytes::BytesMut;
use phishweir::gateways::milter::protocol::{Command, Options, Packet, ProtocolError, Reply};

pub fn check(input: &[u8]) {
    let (packets, rest) = take_all(input, input.len().max(1));
    let piece = input.last().map_or(1, |&byte| 1 + usize::from(byte % 16));
    let (in_pieces, rest_in_pieces) = take_all(input, piece);
    assert_eq!(packets, in_pieces, "the size of reads matters");
    assert_eq!(rest, rest_in_pieces, "the size of reads matters");

    let mut unread = input;
    for packet in &packets {
        let (length, after) = unread.split_first_chunk().unwrap();
        let (sent, after) = after.split_at(u32::from_be_bytes(*length) as usize);
        assert_eq!(packet.letter, sent[0]);
        check_command(packet, &sent[1..]);
        unread = after;
    }
    assert!(rest.is_err() || rest == Ok(unread.len()), "bytes were lost");
}

/// The packets, and the number of bytes left over.
fn take_all(input: &[u8], piece: usize) -> (Vec<Packet>, Result<usize, ProtocolError>) {
    let (mut buffer, mut packets) = (BytesMut::new(), Vec::new());
    for piece in input.chunks(piece) {
        buffer.extend_from_slice(piece);
        while let Some(packet) = Packet::take(&mut buffer).transpose() {
            match packet {
                Ok(packet) => packets.push(packet),
                Err(error) => return (packets, Err(error)),
            }
        }
    }
    (packets, Ok(buffer.len()))
}

fn check_command(packet: &Packet, data: &[u8]) {
    match packet.command() {
        Ok(Command::Negotiate(offer)) => check_agreement(offer, data),
        Ok(Command::Body(chunk) | Command::End(chunk)) => assert_eq!(chunk, data),
        Ok(Command::Helo(text) | Command::Mail(text) | Command::Recipient(text)) => {
            assert!(data.starts_with(text) && !text.contains(&0));
        }
        Ok(Command::Macros(macros)) => {
            let values = ["i", "auth_authen"].map(|name| macros.get(name));
            let mut values = values.iter().flatten();
            assert!(values.all(|value| !value.is_empty() && !value.contains(&0)));
        }
        // A header that we send back stays one name and one value.
        Ok(Command::Header(name, value)) => {
            let data = written(Reply::ChangeHeader(1, name, value));
            let strings: Vec<_> = data[4..].split(|&byte| byte == 0).collect();
            assert_eq!(strings, [name, value, b""]);
        }
        Ok(_) => {}
        Err(error) => assert_eq!(error, ProtocolError::Command(packet.letter)),
    }
}

/// We ask for nothing that was not offered, and agreeing twice changes nothing.
fn check_agreement(offer: Options, offered: &[u8]) {
    for (answers_recipients, edits_body) in [(false, false), (true, false), (true, true)] {
        let Ok(agreed) = offer.agree(answers_recipients, edits_body) else {
            continue;
        };
        let asked = written(Reply::Negotiate(agreed));
        assert!(asked[..4] <= offered[..4], "a later version than offered");
        assert!((4..12).all(|at| asked[at] & !offered[at] == 0));
        assert!(!answers_recipients || agreed.awaits_reply(b'R'));
        let again = agreed.agree(answers_recipients, edits_body).unwrap();
        assert_eq!(written(Reply::Negotiate(again)), asked);
    }
}

/// The data of a reply, which must be exactly one packet.
fn written(reply: Reply<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    reply.write(&mut out);
    let (length, rest) = out.split_first_chunk().unwrap();
    assert_eq!(u32::from_be_bytes(*length) as usize, rest.len());
    rest[1..].to_vec()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let conversation: [&[u8]; 12] = [
        b"O\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff",
        b"DM{auth_authen}\0ana\0i\x004F2A\0",
        b"Cmail.example\x004\x9c\x40192.0.2.1\0",
        b"Cmail.example\x006\0\0IPv6:::ffff:127.0.0.1\0",
        b"Hmail.example\0",
        b"M<ana@example.org>\0SIZE=10\0",
        b"R<bo@example.net>\0",
        b"LSubject\0 Hello\n\tthere\0",
        b"BHello\r\n",
        b"E",
        b"A",
        b"Q",
    ];
    let framed = conversation.map(|data| [&(data.len() as u32).to_be_bytes(), data].concat());
    [framed.concat()].into_iter().chain(framed).collect()
}
