use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use crate::support::daemon::Daemon;
use crate::support::milter::{MilterClient, packet};
use crate::support::program::{Sandbox, run};
use crate::support::{genuine, phishing, wait_for};

#[test]
fn a_message_needs_one_reply_and_gets_one_log_line() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    client.begin("sam@sender.test", "alice@example.test");
    client.content(&phishing());
    client.define('E', "i", "4F2A1");
    let answer = client.end();
    assert_eq!(client.waits, 0);

    let line = daemon.logged("queue_id", "4F2A1");
    assert_eq!(line["id"], answer.header("Id"));
    assert_eq!(line["verdict"], "phishing");
    assert_eq!(line["action"], "tag");
    assert_eq!(line["client"], "192.0.2.1");
    assert_eq!(daemon.log().matches("4F2A1").count(), 1);
}

#[test]
fn an_old_server_that_awaits_every_reply_is_served() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::open(&daemon);
    client.negotiate(2, 0x3f, 0x7f);
    client.introduce("IPv6:2001:db8::1", 40_000);
    let answer = client.send(&phishing());
    // Such a server puts the space after the colon itself.
    let verdict = ("X-Phishweir-Verdict".into(), "phishing".into());
    assert_eq!(answer.added.last(), Some(&verdict));
    assert_eq!(
        daemon.logged("id", &answer.header("Id"))["client"],
        "2001:db8::1"
    );
}

#[test]
fn nothing_of_an_aborted_message_reaches_the_next() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    for user in ["", "sam"] {
        client.define('M', "{auth_authen}", user);
        client.begin("first@sender.test", "bob@example.test");
        client.define('L', "i", "ABORTED");
        client.content(&[b"X-Phishweir-Score: 0\n", &*phishing()].concat());
        client.tell(b'A', b"");
        client.tell(b'A', b"");

        let answer = client.send(&genuine());
        assert_eq!(
            (answer.verdict().as_str(), answer.changed.len()),
            ("clean", 0)
        );
        let line = daemon.logged("id", &answer.header("Id"));
        assert_eq!(line["from"], "sam@sender.test");
        assert_eq!(line["recipients"], 1);
        assert_eq!(line["client"], "192.0.2.1");
        assert_eq!(line.get("queue_id"), None);
    }
}

#[test]
fn sendmail_may_keep_the_connection_for_another_client() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect_from(&daemon, "127.0.0.1", 0);
    assert_eq!(client.send(&phishing()).added, []);
    client.tell(b'K', b"");
    client.introduce("192.0.2.9", 40_000);
    assert_eq!(client.send(&phishing()).verdict(), "phishing");
}

#[test]
fn packets_may_arrive_a_byte_at_a_time() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    client.begin("sam@sender.test", "alice@example.test");
    for byte in packet(b'L', b"X-Phishweir-Id\0 1\0") {
        client.stream.write_all(&[byte]).unwrap();
    }
    assert_eq!(
        client.end().changed,
        [("x-phishweir-id".into(), 1, "".into())]
    );
}

#[test]
fn the_text_log_keeps_a_senders_text_on_one_line() {
    let sandbox = Sandbox::new();
    let mut command = Daemon::command(&sandbox);
    let daemon = Daemon::spawn(&sandbox, command.env("PHISHWEIR_LOG__FORMAT", "text"));
    let mut client = MilterClient::connect(&daemon);
    client.define('M', "i", "4F2A1");
    client.begin("a\nforged\x1b[2J@sender.test", "alice@example.test");
    client.content(&genuine());
    client.end();
    let log = daemon.log();
    let line = log.lines().last().unwrap();
    assert!(
        line.contains(r#"queue_id="4F2A1""#) && line.contains("forged"),
        "{log}"
    );
    assert!(!log.contains('\x1b'));
}

#[test]
fn a_stop_lets_the_message_under_way_finish() {
    let sandbox = Sandbox::with_settings("limits.deadline_ms = 120000");
    let daemon = Daemon::start(&sandbox);
    let idle = MilterClient::connect(&daemon);
    let mut busy = MilterClient::open(&daemon);
    // With a reply to every step, we know that the daemon has seen the message begin.
    busy.negotiate(6, 0x1ff, 0);
    busy.begin("sam@sender.test", "alice@example.test");

    daemon.ask_to_stop();
    idle.expect_hang_up();
    wait_for("the port to close", || {
        std::net::TcpStream::connect(&daemon.milter).err()
    });
    busy.content(&phishing());
    assert_eq!(busy.end().verdict(), "phishing");
    daemon.await_end();
}

#[test]
fn a_unix_socket_replaces_a_stale_one_and_nothing_else() {
    let sandbox = Sandbox::with_settings("milter.socket_mode = '606'");
    let socket = sandbox.dir().join("milter.sock");
    let command = || {
        let mut command = Daemon::command(&sandbox);
        command.env("PHISHWEIR_MILTER__LISTEN", "unix:milter.sock");
        command
    };
    let refusal = || run(command().env("PHISHWEIR_STATE_DIR", "other"), b"").failure();

    let killed = Daemon::spawn(&sandbox, &mut command());
    assert_eq!(
        socket.metadata().unwrap().permissions().mode() & 0o777,
        0o606
    );
    assert!(refusal().contains("cannot listen on unix:milter.sock (`milter.listen`)"));
    drop(killed);
    assert!(socket.exists());
    Daemon::spawn(&sandbox, &mut command()).stop();
    assert!(!socket.exists());

    sandbox.write("milter.sock", "someone's file");
    assert!(refusal().contains("cannot listen"));
    assert_eq!(std::fs::read(socket).unwrap(), b"someone's file");
}
