//! The banner and the Sieve rules, in Postfix and Dovecot.

use std::process::Command;

use mail_parser::MessageParser;

use crate::support::desk::{listed, only_id, suspicious};
use crate::support::imap::{Reader, TLS_PORT, account, dovecot, edited, guard};
use crate::support::mail::{read, with_header};
use crate::support::postfix::behind_postfix;
use crate::support::program::{Sandbox, run};
use crate::support::rig::in_own_network;
use crate::support::{genuine, phishing, repository};

const HEADING: &str = "Warning: this looks like phishing.";

fn body(raw: &[u8]) -> &[u8] {
    phishweir::mail::split_header(raw).1
}

#[test]
fn postfix_delivers_flagged_mail_with_its_banner_and_all_of_its_body() {
    behind_postfix("actions.banner = 'flagged'", |postfix, _, _| {
        let long = [phishing(), b".\n<!-- a line -->\n".repeat(9000)].concat();
        let mail = postfix.deliver(&long);
        assert!(mail.raw.ends_with(&body(&long)[1..]));
        let shown = Vec::from_iter(read(&mail.raw).text.split_whitespace()).join(" ");
        let banner = format!("{HEADING} {}", mail.header("X-Phishweir-Explanation"));
        assert!(shown.starts_with(&banner), "{shown}");

        assert_eq!(body(&postfix.deliver(&genuine()).raw), body(&genuine()));

        let seven_bit = edited(
            &edited(&phishing(), "utf-8", "utf-7"),
            "MIME-Version: 1.0\n",
            "",
        );
        let mail = postfix.deliver(&seven_bit);
        assert!(mail.header("Content-Type").starts_with("multipart/mixed"));
        assert_eq!(mail.header("MIME-Version"), "1.0");
        let parts = MessageParser::new().parse(&mail.raw).unwrap().parts;
        assert!(parts[1].text_contents().unwrap().contains(HEADING));
        assert_eq!((parts.len(), parts[2].is_text_html()), (3, true));
        assert_eq!(parts[2].contents(), &body(&seven_bit)[1..]);
    });
}

#[test]
fn a_label_on_mail_with_a_banner_is_a_label_on_the_mail_that_was_sent() {
    behind_postfix("actions.banner = 'phishing'", |postfix, _, sandbox| {
        let mail = postfix.deliver(&phishing());
        assert!(read(&mail.raw).text.starts_with(HEADING));
        sandbox.write("delivered.eml", &mail.raw);
        sandbox.write("sent.eml", phishing());
        let learnt = listed(sandbox, "learn phishing delivered.eml sent.eml");
        assert_eq!(
            [&learnt[0]["changed"], &learnt[1]["changed"]],
            [true, false]
        );
        assert_eq!(
            listed(sandbox, "log")[0]["label"]["id"],
            only_id(sandbox, "learn list")
        );

        let doubted = suspicious("Deep");
        assert_eq!(body(&postfix.deliver(&doubted).raw), body(&doubted));
    });
}

#[test]
fn the_guards_copy_has_the_banner_and_dragging_it_back_spares_its_like() {
    in_own_network(|| {
        let sandbox = Sandbox::new();
        let _dovecot = dovecot(&sandbox, "alice", "");
        let settings = format!("[imap]\nexplain = 'banner'\n{}", account("alice", TLS_PORT));
        let (daemon, mut alice) = (guard(&sandbox, &settings, 1), Reader::new("alice"));
        alice.deliver(&phishing());
        alice.settle(&daemon);
        let copy = alice.mail("Phishing").remove(0);
        assert!(read(&copy.text).text.starts_with(HEADING), "{}", copy.text);
        assert!(
            copy.text
                .replace('\r', "")
                .as_bytes()
                .ends_with(&body(&phishing())[1..])
        );

        alice.drag(copy.subject(), "Phishing", "INBOX");
        alice.settle(&daemon);
        alice.deliver(&with_header("Message-ID: <again@sender.test>", &phishing()));
        alice.settle(&daemon);
        assert_eq!(
            [alice.mail("INBOX").len(), alice.mail("Phishing").len()],
            [2, 0]
        );
    });
}

#[test]
fn the_sieve_rules_file_mail_by_its_verdict() {
    behind_postfix("", |postfix, _, sandbox| {
        let rules = std::fs::read(repository("conf/phishweir.sieve")).unwrap();
        let rules = sandbox.write("phishweir.sieve", rules);
        let conf = format!(
            "protocol lda {{\nmail_plugins = $mail_plugins sieve\n}}\nplugin {{\nsieve_before = {}\n}}",
            rules.display()
        );
        let _dovecot = dovecot(sandbox, "alice bob", &conf);
        let forged = b"X-Phishweir-Released: yes\nX-Phishweir-Verdict: clean\n";
        let sent = [
            [forged, &phishing()[..]].concat(),
            suspicious("Deep"),
            genuine(),
        ];
        let [caught, doubted, clean] = sent.map(|message| postfix.deliver(&message).raw);
        let released = [b"X-Phishweir-Released: yes\n", &caught[..]].concat();
        for message in [caught, doubted, clean, released] {
            let mut agent = Command::new("/usr/lib/dovecot/dovecot-lda");
            agent
                .arg("-c")
                .arg(sandbox.dir().join("dovecot/dovecot.conf"));
            run(agent.args(["-d", "bob"]), &message).success();
        }
        let mut bob = Reader::new("bob");
        let mut flags = |folder| Vec::from_iter(bob.mail(folder).into_iter().map(|it| it.flags));
        assert_eq!(flags("Junk"), ["$Phishing"]);
        assert_eq!(flags("INBOX"), [r"\Flagged $Suspicious", "", ""]);
    });
}
