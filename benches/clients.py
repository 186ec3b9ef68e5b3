"""Ways to hand a message to a filter. Each `send` returns what became of the message."""
import re
import smtplib
import socket
import struct
from collections.abc import Iterator

SENDER, RECIPIENT = "sender@sender.test", "load@discard.test"
HEADER = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)(?:\n|\Z)")
REMOVED_BY_POSTFIX = (b"bcc", b"content-length", b"resent-bcc", b"return-path")
BODY_CHUNK = 65535
LEADING_SPACE = 0x100000
# command: (flag for "do not send", flag for "no reply", the macros that Postfix sends first)
STEPS = {
    b"C": (0x001, 0x01000, b"j\0mx.example.test\0{daemon_name}\0mx.example.test\0v\0Postfix 3.7\0"),
    b"H": (0x002, 0x02000, b""),
    b"M": (0x004, 0x04000, b"{mail_addr}\0%s\0" % SENDER.encode()),
    b"R": (0x008, 0x08000, b"{rcpt_addr}\0%s\0" % RECIPIENT.encode()),
    b"T": (0x200, 0x10000, b"i\x004F2A1\0"),
    b"L": (0x020, 0x00080, b"i\x004F2A1\0"),
    b"N": (0x040, 0x40000, b"i\x004F2A1\0"),
    b"B": (0x010, 0x80000, b"i\x004F2A1\0"),
    b"E": (0, 0, b"i\x004F2A1\0"),
}
FINAL_REPLIES = {b"c": "accept", b"a": "accept", b"r": "reject", b"t": "defer", b"d": "discard"}


def packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data) + 1) + command + data


def steps(raw: bytes, flags: int) -> Iterator[tuple[bytes, bytes]]:
    """The commands by which Postfix 3.7 shows a message with LF line ends."""
    yield b"C", b"mail.sender.test\x004\x9c\x40192.0.2.1\0"
    yield b"H", b"mail.sender.test\0"
    yield b"M", b"<%s>\0" % SENDER.encode()
    yield b"R", b"<%s>\0" % RECIPIENT.encode()
    yield b"T", b""
    position = 0
    while header := HEADER.match(raw, position):
        position = header.end()
        value = header[2].partition(b"\0")[0][:60000]
        if header[1].lower() not in REMOVED_BY_POSTFIX:
            yield b"L", b"%s\0%s\0" % (header[1], value if flags & LEADING_SPACE else value.removeprefix(b" "))
    yield b"N", b""
    body = raw[position:].removeprefix(b"\n").replace(b"\n", b"\r\n")
    for start in range(0, len(body), BODY_CHUNK):
        yield b"B", body[start:start + BODY_CHUNK]
    yield b"E", b""


class MilterClient:
    """Opens a connection for each message, as most mail arrives."""

    def __init__(self, host: str, port: int) -> None:
        self.address = (host, port)

    def send(self, raw: bytes) -> str:
        with socket.create_connection(self.address, 300) as self.socket, self.socket.makefile("rb") as self.replies:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.unsent = [packet(b"O", struct.pack(">III", 6, 0x1FF, 0x1FFFFF))]
            _, _, flags = struct.unpack_from(">III", self.reply()[1])
            for command, data in steps(raw, flags):
                declined, no_reply, macros = STEPS[command]
                if flags & declined:
                    continue
                self.unsent += [packet(b"D", command + macros), packet(command, data)]
                if command != b"E" and not flags & no_reply and self.reply()[0] != b"c":
                    raise OSError(f"the milter stopped the message at {command!r}")
            outcome = self.outcome()
            self.socket.sendall(packet(b"A") + packet(b"Q"))
            return outcome

    def outcome(self) -> str:
        verdict = ""
        while True:
            code, data = self.reply()
            if found := re.search(rb"X-Phishweir-Verdict\0 ?(\w+)", data):
                verdict = found[1].decode()
            if code == b"y":
                return "defer" if data.startswith(b"4") else "reject"
            if code in FINAL_REPLIES:
                return verdict or FINAL_REPLIES[code]

    def reply(self) -> tuple[bytes, bytes]:
        if self.unsent:
            self.socket.sendall(b"".join(self.unsent))
            self.unsent = []
        # Lest our own delayed acknowledgements hold up a milter that answers in several writes.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        data = self.replies.read(int.from_bytes(self.replies.read(4), "big"))
        if not data:
            raise OSError("the milter closed the connection")
        return data[:1], data[1:]


class SmtpClient:
    """Sends all its messages in one session."""

    def __init__(self, host: str, port: int) -> None:
        self.session = smtplib.SMTP(host, port, "mail.sender.test", 300)
        self.session.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, raw: bytes) -> str:
        try:
            self.session.sendmail(SENDER, RECIPIENT, raw.replace(b"\n", b"\r\n"))
        except smtplib.SMTPDataError as refusal:
            return "defer" if refusal.smtp_code < 500 else "reject"
        return "accept"


class SpamdClient:
    """SpamAssassin's own protocol, since it is no milter."""

    def __init__(self, host: str, port: int) -> None:
        self.address = (host, port)

    def send(self, raw: bytes) -> str:
        with socket.create_connection(self.address, 300) as server, server.makefile("rb") as answer:
            server.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(raw), raw))
            server.shutdown(socket.SHUT_WR)
            verdict = re.search(rb"Spam: (True|False)", answer.read())
        if not verdict:
            raise OSError("spamd gave no verdict")
        return "spam" if verdict[1] == b"True" else "accept"
