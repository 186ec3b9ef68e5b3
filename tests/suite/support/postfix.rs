//! Postfix, with mailboxes for alice, bob and carol at example.test, and an SMTP client for it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use super::daemon::Daemon;
use super::program::{Sandbox, run};
use super::rig::{Server, in_own_network};
use super::{PATIENCE, wait_for};

pub fn behind_postfix(settings: &str, test: impl FnOnce(&Postfix, &Daemon, &Sandbox)) {
    in_own_network(|| {
        let sandbox = Sandbox::with_settings(settings);
        let daemon = Daemon::start(&sandbox);
        test(&Postfix::before(&daemon, &sandbox), &daemon, &sandbox);
    });
}

pub struct Postfix(Server);

impl Postfix {
    pub fn before(daemon: &Daemon, sandbox: &Sandbox) -> Self {
        Self::start(sandbox, &[&format!("inet:{}", daemon.milter)], &[])
    }

    /// `tests/rig/postfix.sh` lists the variables.
    pub fn start(sandbox: &Sandbox, milters: &[&str], variables: &[(&str, &str)]) -> Self {
        Self(Server::up("postfix.sh", sandbox, milters, variables))
    }

    pub fn connect(&self) -> Smtp {
        let stream = TcpStream::connect("127.0.0.1:2525").unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut smtp = Smtp(BufReader::new(stream));
        smtp.reply();
        smtp.say("EHLO mail.sender.test");
        smtp
    }

    /// Sends a message to Alice over SMTP, and reads it from her mailbox.
    #[track_caller]
    pub fn deliver(&self, message: &[u8]) -> Delivered {
        let reply = self.connect().send(&["alice"], message);
        assert!(reply.starts_with("250"), "{reply}");
        self.take_mail("alice")
    }

    /// Hands a message to the `sendmail` command.
    pub fn submit(&self, user: &str, message: &[u8]) {
        let mut command = Command::new("/usr/sbin/sendmail");
        command.arg("-C").arg(self.0.dir.join("postfix/etc"));
        run(command.args(["-i", user]), message).success();
    }

    /// Waits until Postfix has nothing left to deliver, and removes all of the user's mail.
    pub fn take_all(&self, user: &str) -> Vec<Delivered> {
        let queues = ["incoming", "active"].map(|it| self.0.dir.join("postfix/queue").join(it));
        let is_empty = |folder: &std::path::PathBuf| folder.read_dir().unwrap().next().is_none();
        wait_for("the queue to empty", || {
            queues.iter().all(is_empty).then_some(())
        });
        let inbox = self.0.dir.join("mail").join(user).join("new");
        let count = inbox.read_dir().unwrap().count();
        (0..count).map(|_| self.take_mail(user)).collect()
    }

    /// Waits for a message in the user's mailbox, and removes it.
    #[track_caller]
    pub fn take_mail(&self, user: &str) -> Delivered {
        let inbox = self.0.dir.join("mail").join(user).join("new");
        let file = wait_for("a delivery", || inbox.read_dir().unwrap().next());
        let path = file.unwrap().path();
        let raw = std::fs::read(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        Delivered { raw }
    }
}

pub struct Smtp(BufReader<TcpStream>);

impl Smtp {
    /// Gives the last line of the reply.
    pub fn say(&mut self, line: &str) -> String {
        self.0
            .get_mut()
            .write_all(format!("{line}\r\n").as_bytes())
            .unwrap();
        self.reply()
    }

    /// Starts a message, and gives the reply to each recipient.
    pub fn address(&mut self, users: &[&str]) -> Vec<String> {
        self.say("MAIL FROM:<sam@sender.test>");
        let recipient = |user| self.say(&format!("RCPT TO:<{user}@example.test>"));
        users.iter().map(recipient).collect()
    }

    pub fn data(&mut self, message: &[u8]) -> String {
        let reply = self.say("DATA");
        assert!(reply.starts_with("354"), "{reply}");
        let mut data = Vec::new();
        for line in message.split_inclusive(|&byte| byte == b'\n') {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            data.extend(line.first().filter(|&&first| first == b'.'));
            data.extend(line.strip_suffix(b"\r").unwrap_or(line));
            data.extend(b"\r\n");
        }
        self.0.get_mut().write_all(&data).unwrap();
        self.say(".")
    }

    pub fn send(&mut self, users: &[&str], message: &[u8]) -> String {
        self.address(users);
        self.data(message)
    }

    fn reply(&mut self) -> String {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        lines.find(|line| line.get(3..4) != Some("-")).unwrap()
    }
}

pub struct Delivered {
    pub raw: Vec<u8>,
}

impl Delivered {
    /// The value of every header of this name, unfolded and decoded.
    pub fn headers(&self, name: &'static str) -> Vec<String> {
        let parser = mail_parser::MessageParser::new().default_header_text();
        let message = parser.header_text(name).parse_headers(&self.raw).unwrap();
        let named = message
            .headers()
            .iter()
            .filter(|it| it.name().eq_ignore_ascii_case(name));
        named
            .map(|it| it.value.as_text().unwrap_or_default().into())
            .collect()
    }

    /// The value of a header that must be there exactly once.
    #[track_caller]
    pub fn header(&self, name: &'static str) -> String {
        let mut values = self.headers(name);
        assert_eq!(values.len(), 1, "{}", String::from_utf8_lossy(&self.raw));
        values.remove(0)
    }

    #[track_caller]
    pub fn verdict(&self) -> String {
        self.header("X-Phishweir-Verdict")
    }
}
